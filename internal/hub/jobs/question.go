package jobs

import (
	"fmt"

	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

// KindQuestion is the Trigger that says that a job waits for an answer.
const KindQuestion record.Kind = "job_question"

func progressOf(state link.JobState) string {
	if state.Question != nil {
		return fmt.Sprint("waiting for the answer to question ", state.Question.Number)
	}
	return record.Line(state.Progress, record.MaxSummary)
}

// tellOfQuestion leaves the server's own words in the output: in a Trigger, they
// could pass for a person's.
func tellOfQuestion(tx *store.Tx, id string, question link.Question) error {
	job, err := Get(tx, id)
	if err != nil {
		return err
	}
	_, err = tell(tx, job, "a Worker's job asks a question", record.Trigger{
		Kind: KindQuestion, Summary: fmt.Sprintf("%s has question %d from its MCP server", id, question.Number),
		Text: fmt.Sprintf(`To read it, call get_job_status for %s with the cursor "%d". `+
			`Then call answer_job or, if only a person knows the answer, report blocked with the question.`, id, question.Offset),
	})
	return err
}
