// Package watchdog notices Workers that get nowhere, and mailboxes that age.
//
// Code looks for the signs, which costs nothing. Only then does the Router's
// cheap model judge the Worker's progress against its task. A stuck Worker is
// nudged once; if that does not help, it is paused and the owner is told. Time
// alone is never a sign, so a Worker that waits six hours for a job is left be.
package watchdog

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"
	"time"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/agent/written"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/model"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/oversight/spend"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

//go:embed prompt.md
var prompt string

// Stuck is the alert that a Worker was paused, or that a mailbox is ageing.
const Stuck outbox.AlertKind = "stuck"

const (
	// name is the watchdog's own in the ledger.
	name = "watchdog"
	// trust is how many steps a Worker is left alone once it is found to be well.
	trust = 3 * span

	evidenceTokens = 3000
	judgeTimeout   = time.Minute
)

// A Watchdog watches every Worker.
type Watchdog struct {
	DB     *store.DB
	Models agent.Models
	Meter  *spend.Meter
}

// A watch is what is remembered of one Worker.
type watch struct {
	steps, quietUntil int64
	nudged            bool
	// sinceStep and sinceJudged are how long ago it made a step, and was judged.
	sinceStep, sinceJudged time.Duration
}

func watchOf(r store.Reader, workerID string) (w watch, err error) {
	if w.steps, w.sinceStep, err = agent.Progress(r, workerID); err != nil {
		return w, err
	}
	ms := rejudge.Milliseconds()
	err = store.Scan(r, []any{&w.quietUntil, &w.nudged, &ms},
		`SELECT quiet_until, nudged, now_ms() - judged FROM watches WHERE worker_id = $1`, workerID)
	w.sinceJudged = time.Duration(ms) * time.Millisecond
	return w, err
}

func remember(tx *store.Tx, workerID string, quietUntil int64, nudged bool) error {
	return tx.Exec(`INSERT INTO watches (worker_id, quiet_until, nudged, judged) VALUES ($1, $2, $3, now_ms())
		ON CONFLICT (worker_id) DO UPDATE SET quiet_until = $2, nudged = $3, judged = now_ms()`, workerID, quietUntil, nudged)
}

// Check is the [agent.Check] that looks at a Worker between its steps, since a
// loop spends money faster than any timer would notice.
func (d *Watchdog) Check(ctx context.Context, a agent.Agent) error {
	if !a.IsWorker() {
		return nil
	}
	r, workerID := d.DB.Read(ctx), a.ID
	w, err := watchOf(r, workerID)
	if err != nil || w.steps < max(w.quietUntil, errorRun) || w.steps%variety != 0 {
		return err
	}
	steps, err := agent.LatestSteps(r, workerID, span)
	if err != nil {
		return err
	}
	if sign := signOfTrouble(steps); sign != "" {
		if err := d.examine(ctx, workerID, sign); err != nil {
			return err
		}
		// The step starts over, to see the nudge or the pause.
		return agent.ErrAgain
	}
	if !w.nudged {
		return nil
	}
	return d.DB.Write(ctx, func(tx *store.Tx) error { return remember(tx, workerID, w.steps, false) })
}

// examine has a Worker judged, and acts on the verdict.
func (d *Watchdog) examine(ctx context.Context, workerID, sign string) error {
	worker, err := crew.Get(d.DB.Read(ctx), workerID)
	if err != nil {
		return err
	}
	verdict, stuck, err := d.judge(ctx, worker, sign)
	if err != nil {
		return err
	}
	return d.DB.Write(ctx, func(tx *store.Tx) error {
		w, err := watchOf(tx, workerID)
		if err != nil {
			return err
		}
		switch worker, err := crew.Get(tx, workerID); {
		case err != nil:
			return err
		case !worker.State.Live() || worker.State == record.WorkerPaused:
			// Unless this is noted, the same steps are judged again at once.
			return remember(tx, workerID, w.steps+1, w.nudged)
		case !stuck:
			return remember(tx, workerID, w.steps+trust, false)
		case !w.nudged:
			return errors.Join(nudge(tx, worker, sign, verdict), remember(tx, workerID, w.steps+span, true))
		}
		return errors.Join(halt(tx, worker, sign, verdict), remember(tx, workerID, w.steps+span, false))
	})
}

// judge goes by the sign alone when the model gives no verdict.
func (d *Watchdog) judge(ctx context.Context, worker record.Worker, sign string) (verdict string, stuck bool, err error) {
	steps, err := agent.LatestSteps(d.DB.Read(ctx), worker.ID, span)
	if err != nil {
		return "", false, err
	}
	evidence := window.Opening([]window.Section{
		{Title: "The sign", Text: sign, Source: worker.ID},
		{Title: "The task", Text: worker.Task, Source: worker.ID, Weight: 4},
	}, steps, evidenceTokens)
	answer, err := d.ask(ctx, worker, evidence)
	if err != nil {
		return "", true, ctx.Err()
	}
	verdict, _ = written.WithoutThoughts(answer.Message.Text)
	verdict = record.Line(verdict, 300)
	return verdict, !strings.HasPrefix(strings.ToUpper(strings.TrimLeft(verdict, "*# ")), "PROGRESS"), nil
}

func (d *Watchdog) ask(ctx context.Context, worker record.Worker, evidence string) (model.Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, judgeTimeout)
	defer cancel()
	self := agent.Agent{ID: name, Role: name}
	judge, err := agent.OpenModel(ctx, d.Models, self, "")
	if err != nil {
		return model.Answer{}, err
	}
	if judge, err = d.Meter.Wrap(ctx, self, judge); err != nil {
		return model.Answer{}, err
	}
	return judge.Complete(ctx, model.Request{
		System: prompt, Messages: []model.Message{{Role: model.User, Text: evidence}}, CacheKey: worker.ID,
	})
}

func nudge(tx *store.Tx, worker record.Worker, sign, verdict string) error {
	notice, err := outbox.Post(tx, outbox.Message{
		ThreadID: worker.ThreadID, Kind: record.KindNotice, SecondHand: worker.Outside,
		Text: strings.TrimSpace(fmt.Sprintf("%s seems stuck: %s. It should try another way, or report that it is blocked. %s",
			worker.ID, sign, verdict)),
	})
	if err != nil {
		return err
	}
	return mailbox.Deliver(tx, worker.ID, notice, true, "")
}

func halt(tx *store.Tx, worker record.Worker, sign, verdict string) error {
	if err := crew.Pause(tx, worker, strings.TrimSpace("by the watchdog, as "+sign+". "+verdict)); err != nil {
		return err
	}
	return outbox.TellOwner(tx, Stuck, record.StepPrefix.New(), "%[1]s is paused: %[2]s, even after a nudge. Its work is kept. "+
		"Write to it and run `earshot resume %[1]s`, or end it with `earshot stop %[1]s`.", worker.ID, sign)
}
