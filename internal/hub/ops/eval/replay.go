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
	for store.Sleep(ctx, 5*time.Millisecond) {
		if decisions, err := mailbox.Decisions(r, triggerID); err != nil || len(decisions) > 0 {
			return outcomeOf(r, triggerID, decisions, err)
		}
		problem, err := store.Optional[string](r, `SELECT problem FROM agents
			WHERE role = 'router' AND (waiting_for NOT IN ('', 'provider') OR delays >= $1)`, maxDelays)
		if err != nil {
			return Outcome{}, err
		}
		if problem != "" {
			return Outcome{}, fmt.Errorf("the replay is held up: %s", problem)
		}
	}
	return Outcome{}, ctx.Err()
}

func outcomeOf(r store.Reader, triggerID string, decisions []record.Decision, err error) (Outcome, error) {
	var actions []string
	var outcome Outcome
	for i := 0; i < len(decisions) && err == nil; i++ {
		if actions = append(actions, decisions[i].Action); decisions[i].Action == "start" {
			var w record.Worker
			w, err = crew.Get(r, decisions[i].Worker)
			outcome.Detail = w.Task
		}
	}
	if err == nil && outcome.Detail == "" {
		outcome.Detail, err = store.Optional[string](r, `SELECT t.text FROM links l JOIN triggers t ON t.id = l.from_id
			WHERE l.to_id = $1 AND l.relation = $2 AND t.kind = 'reply'`, triggerID, store.Answers)
	}
	slices.Sort(actions)
	outcome.Action = strings.Join(slices.Compact(actions), "+")
	return outcome, err
}
