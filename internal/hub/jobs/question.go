package jobs

import (
	"fmt"

	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

// KindQuestion is the Trigger that says that a job waits for an answer.
const KindQuestion record.Kind = "job_question"

// asking opens the progress of a job with an open question.
const asking = "waiting for the answer to question "

func progressOf(state link.JobState) string {
	if state.Question != nil {
		return fmt.Sprint(asking, state.Question.Number)
	}
	return record.Line(state.Progress, record.MaxSummary)
}

// tellOfQuestion tells a job's Worker, once for each question. The server's own
// words stay in the output: in a Trigger, they could pass for a person's.
func tellOfQuestion(tx *store.Tx, id string, question link.Question) error {
	job, err := Get(tx, id)
	if err != nil {
		return err
	}
	summary := fmt.Sprintf("%s has question %d from its MCP server", id, question.Number)
	told, err := store.Exists(tx, `SELECT 1 FROM links l JOIN triggers t ON t.id = l.from_id
		WHERE l.to_id = $1 AND t.kind = $2 AND t.summary = $3`, id, KindQuestion, summary)
	if told || err != nil {
		return err
	}
	_, err = tell(tx, job, "a Worker's job asks a question", record.Trigger{Kind: KindQuestion, Summary: summary, Text: fmt.Sprintf(
		`To read it, call get_job_status for %s with the cursor "%d". Then call answer_job or, if only a person knows the answer, report blocked with the question.`,
		id, question.Offset)})
	return err
}

// Answered records that the runner has taken the answer to a job's question.
func Answered(tx *store.Tx, id string, question int) error {
	tx.Hint(Topic)
	return tx.Exec(`UPDATE jobs SET progress = 'answered', polls = 0 WHERE id = $1 AND progress = $2`, id, fmt.Sprint(asking, question))
}

// Expected reports whether a Worker has a job that will end with no word from it.
func Expected(r store.Reader, workerID string) (bool, error) {
	return store.Exists(r, `SELECT 1 FROM jobs WHERE worker_id = $1 AND ended IS NULL AND (stopping OR progress NOT LIKE $2)`, workerID, asking+"%")
}
