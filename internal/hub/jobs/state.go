package jobs

import (
	"cmp"
	"strings"

	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

// A State is where a job stands. Callers see it as a [record.JobStatus], in which
// Sent counts as queued and Asking as running.
type State string

// The states, each with the move that leads to it. Until the end, [Stop] may be under way in any of them.
const (
	Queued  State = "queued"  // [Start]
	Sent    State = "sent"    // send: it is with its runner, which may hold it for approval
	Running State = "running" // advance, [Answered]
	Asking  State = "asking"  // ask: it waits for its Worker to answer a question
	Done    State = "done"    // end
	Failed  State = "failed"  // end
)

// SQL on jobs j.
const (
	// IsLive holds until the end, for the queries of other packages that join jobs.
	IsLive = `j.ended IS NULL`
	// IsServing holds for a service that nobody has asked to stop.
	IsServing   = IsLive + ` AND j.service AND NOT j.stopping`
	stateColumn = `CASE WHEN j.status = 'queued' AND j.dispatched THEN 'sent' WHEN j.asking THEN 'asking' ELSE j.status END`
)

// send moves a job to [Sent] before its runner hears of it, so that a stop from
// then on goes to the runner. It returns the stored spec, unless the job is not to start.
func send(tx *store.Tx, id, runner string) (spec string, sent bool, err error) {
	specs, err := store.Column[string](tx, `UPDATE jobs SET dispatched = TRUE, runner = $2
		WHERE id = $1 AND ended IS NULL AND NOT stopping AND runner IN ('', $2) RETURNING spec`, id, runner)
	return strings.Join(specs, ""), len(specs) > 0, err
}

// advance stores what a runner says of a job, and the move that this is. Output is
// taken only at the very offset that is stored, so a piece that comes twice is kept once.
func advance(tx *store.Tx, state link.JobState, offset int64, data store.Packed) error {
	status := state.Status
	if state.Reason == record.ReasonCancelled && state.Output == 0 {
		// It may never have started.
		return end(tx, state)
	} else if status.Ended() {
		status = record.JobRunning
	}
	current, err := tx.Changed(`UPDATE jobs SET status = $2, progress = $3, output_size = output_size + $5, asking = asking AND $6,
			started = CASE WHEN $2 = 'running' THEN COALESCE(started, now_ms()) END,
			spec = CASE WHEN $2 = 'running' THEN '' ELSE spec END
		WHERE id = $1 AND ended IS NULL AND output_size = $4`,
		state.ID, status, tx.Redact(progressOf(state)), offset, data.Size, state.Question != nil)
	if err != nil || !current {
		return err
	}
	if data.Size > 0 {
		if err := addPiece(tx, state.ID, offset, data); err != nil {
			return err
		}
	}
	switch whole := offset+data.Size >= state.Output; {
	case whole && state.Status.Ended():
		return end(tx, state)
	case whole && state.Question != nil:
		if err := ask(tx, state.ID, *state.Question); err != nil {
			return err
		}
	}
	return Announce(tx, state.ID)
}

// ask moves a job to [Asking], once for each question.
func ask(tx *store.Tx, id string, question link.Question) error {
	fresh, err := tx.Changed(`UPDATE jobs SET asking = TRUE, question = $2 WHERE id = $1 AND question < $2`, id, question.Number)
	if err != nil || !fresh {
		return err
	}
	return tellOfQuestion(tx, id, question)
}

// Answered moves a job back to [Running], once its runner has taken the answer to its question.
func Answered(tx *store.Tx, id string, question int) error {
	tx.Hint(Topic)
	return tx.Exec(`UPDATE jobs SET asking = FALSE, progress = 'answered', polls = 0 WHERE id = $1 AND asking AND question = $2`, id, question)
}

// Stop asks for a job to be stopped, which ends one that is [Queued] at once, and
// returns it as it stands. Asked is false if it had ended or been asked before.
func Stop(tx *store.Tx, id string) (job record.Job, asked bool, err error) {
	sent, err := store.Column[bool](tx, `UPDATE jobs SET stopping = TRUE
		WHERE id = $1 AND ended IS NULL AND NOT stopping RETURNING dispatched`, id)
	if asked = len(sent) > 0; asked && sent[0] {
		tx.Hint(Topic)
		err = Announce(tx, id)
	} else if asked {
		err = end(tx, cancelledUnstarted(id))
	}
	if err != nil {
		return job, false, err
	}
	job, err = Get(tx, id)
	return job, asked, err
}

// end moves a job to [Done] or [Failed] with all that follows from that, exactly once.
func end(tx *store.Tx, state link.JobState) error {
	var live, quick bool
	var callbackURL string
	err := store.Scan(tx, []any{&live, &quick, &callbackURL},
		`SELECT ended IS NULL, quick AND NOT service, callback_url FROM jobs WHERE id = $1`, state.ID)
	if err != nil || !live {
		return err
	}
	// The callback URL goes, as it may hold a token.
	err = tx.Exec(`UPDATE jobs SET status = $2, reason = $3, exit_code = $4, summary = $5, progress = $5, excerpt = $6,
			spec = '', callback_url = '', asking = FALSE, ended = now_ms(),
			output_joined = NOT EXISTS (SELECT 1 FROM job_output WHERE job_id = $1 AND (start > 0 OR packing = 0)) WHERE id = $1`,
		state.ID, state.Status, state.Reason, state.ExitCode,
		record.Line(tx.Redact(cmp.Or(state.Summary, string(state.Status))), record.MaxSummary),
		record.Head(tx.Redact(state.Excerpt), record.MaxExcerpt))
	if err != nil {
		return err
	}
	// An end that was learnt of late is dated by the runner's clock, as far as that is plausible.
	err = tx.Exec(`UPDATE jobs SET ended = $2, started = CASE WHEN started > $2 THEN $2 ELSE started END
		WHERE id = $1 AND $2 BETWEEN created AND ended`, state.ID, state.Ended.UnixMilli())
	if err != nil {
		return err
	}
	tx.Hint(Topic)
	return afterEnd(tx, state.ID, quick, callbackURL)
}
