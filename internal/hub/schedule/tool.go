package schedule

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"

	"earshot/internal/config"
	"earshot/internal/hub/agent"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/places"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

//go:embed router.md
var forRouter string

//go:embed worker.md
var forWorker string

type arguments struct {
	Action string `json:"action" enum:"add list cancel"`
	ID     string `json:"id,omitempty" doc:"For cancel."`
	Wish
}

// RouterTool lets the Router keep schedules for people.
func RouterTool(cfg *config.Live) agent.Tool {
	type routerArguments struct {
		arguments
		Trigger string `json:"trigger,omitempty" doc:"For add: the trg_ that asks. The answer goes there by default."`
	}
	return agent.NewTool("schedule", forRouter,
		func(ctx context.Context, call *agent.Call, args routerArguments) (agent.Result, error) {
			return use(ctx, cfg.Now(), call, args.arguments, "", func(r store.Reader) (Schedule, error) {
				return forTrigger(r, call.Agent, args.Trigger, args.Wish)
			})
		})
}

// WorkerTool lets a Worker have itself woken.
func WorkerTool(cfg *config.Live) agent.Tool {
	tool := agent.NewTool("schedule", fmt.Sprintf(forWorker, crew.MaxRounds),
		func(ctx context.Context, call *agent.Call, args arguments) (agent.Result, error) {
			return use(ctx, cfg.Now(), call, args, call.Agent.ID, func(r store.Reader) (Schedule, error) {
				w, err := crew.Get(r, call.Agent.ID)
				return Schedule{ThreadID: w.ThreadID, Author: w.ID, Worker: w.ID, replyTo: w.ReplyTo, origin: w.Origin, depth: 1}, err
			})
		})
	return agent.Rare("be woken later", tool)
}

// use carries out a call. A Worker sees its own schedules alone.
func use(ctx context.Context, cfg *config.Config, call *agent.Call, args arguments, worker string,
	begin func(store.Reader) (Schedule, error)) (agent.Result, error) {
	return call.Commit(ctx, func(tx *store.Tx) (agent.Result, error) {
		switch args.Action {
		case "add":
			s, err := begin(tx)
			if err != nil {
				return agent.Result{}, err
			}
			if s.SecondHand, err = agent.Exposed(tx, call.Step); err != nil {
				return agent.Result{}, err
			}
			wish := args.Wish
			if wish.DeliverTo, err = places.Chosen(tx, cfg, call.Agent, call.Step, wish.DeliverTo); err != nil {
				return agent.Result{}, err
			}
			s, err = add(tx, s, wish)
			return agent.Result{Text: "Set " + s.ID + ": " + s.When() + s.where() + "."}, err
		case "cancel":
			s, err := Cancel(tx, call.Agent.Viewer, args.ID)
			if err == nil && worker != "" && s.Worker != worker {
				err = record.Forbidden("%s is not yours; a person can ask the Router to cancel it", s.ID)
			}
			return agent.Result{Text: "Cancelled " + s.ID + "."}, err
		case "list":
			return list(tx, call, worker)
		}
		return agent.Result{}, record.Invalid("%q is not an action; use add, list or cancel", record.Line(args.Action, 40))
	})
}

// where finishes [Schedule.When] for one that has a place.
func (s Schedule) where() string {
	switch {
	case s.DeliverTo == "":
		return ""
	case s.SecondHand:
		return ", for " + s.DeliverTo + " if a person approves of each answer"
	}
	return ", for " + s.DeliverTo
}

// list shows each schedule's words, and so marks an agent that is shown second-hand ones.
func list(tx *store.Tx, call *agent.Call, worker string) (agent.Result, error) {
	page, err := List(tx, call.Agent.Viewer, store.Span{Limit: store.MaxLimit})
	var lines []string
	for _, s := range page.Items {
		if worker != "" && s.Worker != worker {
			continue
		}
		line := fmt.Sprintf("%s in %s, by %s, %s: %q", s.ID, s.ThreadID, s.Author, s.When()+s.where(), record.Line(s.Text, 120))
		if s.SecondHand {
			line, err = line+" (written after reading outside data)", errors.Join(err, agent.Expose(tx, call.Agent.ID, call.Step))
		}
		lines = append(lines, line)
	}
	return agent.Result{Text: cmp.Or(strings.Join(lines, "\n"), "There are no schedules.")}, err
}

// forTrigger begins a schedule whose runs go where a Trigger came from. That
// must be one that woke this Router, or a private one could write in public.
func forTrigger(r store.Reader, router agent.Agent, id string, wish Wish) (Schedule, error) {
	woke, err := mailbox.Woke(r, router.ID, record.Storable(id))
	if err != nil {
		return Schedule{}, err
	}
	if !woke {
		return Schedule{}, record.Invalid(`add needs "trigger": the ID of the Trigger under "New" that asks for it`)
	}
	t, err := store.Trigger(r, id)
	s := Schedule{ThreadID: t.ThreadID, Author: t.Author, replyTo: t.ReplyTo, origin: t.ID}
	if err != nil || t.Kind == record.KindMessage {
		return s, err
	}
	s.DeliverTo = t.DeliverTo
	// With no person asking, the Router must not keep itself going for ever.
	before, err := store.Optional[int](r, `SELECT depth FROM schedules WHERE thread_id = $1 AND last_trigger = $2`, t.ThreadID, t.ID)
	if s.Author, s.depth = "router", before+1; err == nil && (wish.Cron != "" || s.depth > crew.MaxRounds) {
		err = record.Forbidden("only a person can ask for a cron, or for more than %d reminders in a row; "+
			"reply with how things stand", crew.MaxRounds)
	}
	return s, err
}
