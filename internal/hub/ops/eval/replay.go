package eval

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"earshot/internal/hub/crew"
	"earshot/internal/hub/intake"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/oversight/spend"
	"earshot/internal/hub/store"
	"earshot/internal/record"
	"earshot/internal/sleep"
)

// maxDelays is how often a call may fail in a row before the replay gives up.
const maxDelays = 4

// An Outcome is what one model made of one event.
type Outcome struct {
	// Action has the decisions' actions, sorted and joined by "+".
	Action string `json:"action"`
	// Detail is the task that it set, or what it replied.
	Detail  string        `json:"detail"`
	Latency time.Duration `json:"-"`
}

// A Run is one model's replay. Outcomes has one entry for each waking event.
type Run struct {
	Model    string
	Outcomes []Outcome
	Spent    spend.Row
}

// Replay submits events one at a time, each once the last is decided, so every
// model is asked the same questions in the same order.
func Replay(ctx context.Context, in *intake.Intake, events []Event, progress func()) (run Run, err error) {
	for _, event := range events {
		began := time.Now()
		receipt, err := in.Submit(ctx, event.submission())
		if err != nil {
			return run, err
		}
		if event.Tell {
			continue
		}
		outcome, err := await(ctx, in.DB, receipt.ID)
		if err != nil {
			return run, err
		}
		outcome.Latency = time.Since(began)
		run.Outcomes = append(run.Outcomes, outcome)
		progress()
	}
	rows, err := spend.Report(in.DB.Read(ctx), 2)
	for _, row := range rows {
		run.Spent = run.Spent.Plus(row)
	}
	return run, err
}

func await(ctx context.Context, db *store.DB, triggerID string) (Outcome, error) {
	r := db.Read(ctx)
	for sleep.For(ctx, 5*time.Millisecond) {
		if decisions, err := mailbox.Decisions(r, triggerID); err != nil {
			return Outcome{}, err
		} else if len(decisions) > 0 {
			return outcomeOf(r, triggerID, decisions)
		}
		router, err := mailbox.StatusOf(r, mailbox.RouterID(""))
		if err != nil {
			return Outcome{}, err
		}
		if router.Reason != "" && router.Reason != mailbox.ForProvider || router.Delays >= maxDelays {
			return Outcome{}, fmt.Errorf("the replay is held up: %s", router.Problem)
		}
	}
	return Outcome{}, ctx.Err()
}

func outcomeOf(r store.Reader, triggerID string, decisions []record.Decision) (outcome Outcome, err error) {
	var actions []string
	for _, d := range decisions {
		if actions = append(actions, d.Action); d.Action != "start" {
			continue
		}
		w, err := crew.Get(r, d.Worker)
		if err != nil {
			return outcome, err
		}
		outcome.Detail = w.Task
	}
	slices.Sort(actions)
	if outcome.Action = strings.Join(slices.Compact(actions), "+"); outcome.Detail == "" {
		outcome.Detail, err = store.Optional[string](r, `SELECT t.text FROM links l JOIN triggers t ON t.id = l.from_id
			WHERE l.to_id = $1 AND l.relation = $2 AND t.kind = 'reply'`, triggerID, store.Answers)
	}
	return outcome, err
}
