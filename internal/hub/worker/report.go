package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

const maxCites = 50

type reportArgs struct {
	Status string   `json:"status" enum:"progress done blocked failed"`
	Text   string   `json:"text" doc:"Markdown, for the person who asked."`
	Cites  []string `json:"cites,omitempty" doc:"The IDs of the Triggers and jobs that this rests on."`
}

type followArgs struct {
	Thread string `json:"thread"`
}

type handBackArgs struct {
	Trigger string `json:"trigger"`
}

func (d *desk) reportTools() []agent.Tool {
	return []agent.Tool{
		agent.NewTool("report", "Tell the person who asked. Any status but progress ends your turn; done and failed also stop your jobs.", d.report),
		agent.NewTool("follow", "Be told of later events in another Thread.", d.follow),
		agent.NewTool("hand_back", "Return a Trigger that is not part of your task to the Router.", d.handBack),
	}
}

func (d *desk) report(ctx context.Context, call *agent.Call, args reportArgs) (agent.Result, error) {
	if err := d.checkReport(d.DB.Read(ctx), args); err != nil {
		return agent.Result{}, err
	}
	if args.Status == "progress" {
		return call.Commit(ctx, func(tx *store.Tx) (agent.Result, error) {
			posted, err := crew.Say(tx, d.worker, record.KindReply, "", args.Text, args.Cites)
			return agent.Result{Text: "Posted as " + posted.ID + "."}, err
		})
	}
	ending := crew.Ending{State: record.WorkerState(args.Status), Cites: args.Cites}
	if len(ending.Cites) == 0 {
		ending.Cites = []string{d.worker.Origin}
	}
	branch, err := onRunner(ctx, d, func(runner link.Runner) (link.Branch, error) {
		branch, err := runner.HandBack(ctx, link.HandBackRequest{Fence: call.Fence(), Message: crew.CommitMessage(d.worker, args.Text)})
		if errors.Is(err, link.ErrFull) && ending.State != record.WorkerDone {
			// Only finished work is worth waiting for room.
			err = errors.New(err.Error())
		}
		return branch, err
	})
	hadRoom := err == nil
	footer := d.footer(branch)
	if record.Refused(err) && ending.State != record.WorkerDone {
		// A Worker must always be able to say that it is stuck.
		footer = "Its work could not be handed back: " + err.Error()
	} else if err != nil {
		return agent.Result{}, fmt.Errorf("not reported, because the work could not be handed back: %w", err)
	}
	ending.Text = strings.TrimSpace(args.Text) + "\n\n" + footer
	if branch.Name != "" {
		ending.LocalAdvice = fmt.Sprintf("Review it with `earshot diff %[1]s`, and take it with `earshot apply %[1]s`.", d.worker.ID)
	}
	return call.Commit(ctx, func(tx *store.Tx) (agent.Result, error) {
		if err := crew.SetBranch(tx, d.worker.ID, branch); err != nil {
			return agent.Result{}, err
		}
		if hadRoom {
			if err := outbox.Resolve(tx, outbox.DiskFull, d.worker.Runner); err != nil {
				return agent.Result{}, err
			}
		}
		posted, err := crew.Finish(tx, d.worker, ending)
		return agent.Result{Text: "Reported as " + posted.ID + ".", Turn: window.End}, err
	})
}

func (d *desk) checkReport(r store.Reader, args reportArgs) error {
	switch {
	case !slices.Contains([]string{"progress", "done", "blocked", "failed"}, args.Status):
		return record.Refuse(record.ErrInvalid, "%q is not a status; use progress, done, blocked or failed", record.Line(args.Status, 40))
	case strings.TrimSpace(args.Text) == "":
		return record.Refuse(record.ErrInvalid, "the text is empty; say what came of the task")
	case len(args.Cites) > maxCites:
		return record.Refuse(record.ErrInvalid, "cite at most %d IDs: those that matter most", maxCites)
	}
	for _, id := range args.Cites {
		if err := store.Check(r, store.Viewer(d.worker.PrivateTo), id); err != nil {
			return fmt.Errorf("not reported; cite only IDs that you have been shown: %w", err)
		}
	}
	return nil
}

// footer is written by code, so that where the work lies is never a model's claim.
func (d *desk) footer(branch link.Branch) string {
	text := fmt.Sprintf("No files were changed. Base: %s.", d.checkout.Base)
	if d.checkout.InPlace {
		text = ""
	} else if branch.Name != "" {
		text = fmt.Sprintf("Branch `%s` (%s). Base: %s.", branch.Name, branch.Stat, d.checkout.Base)
	}
	return strings.TrimSpace(text + "\n" + d.checkout.Notice)
}

func (d *desk) follow(ctx context.Context, call *agent.Call, args followArgs) (agent.Result, error) {
	return call.Commit(ctx, func(tx *store.Tx) (agent.Result, error) {
		if err := store.CheckKind(tx, call.Agent.Viewer, record.ThreadPrefix, args.Thread); err != nil {
			return agent.Result{}, err
		}
		thread, err := store.Thread(tx, args.Thread)
		if err != nil {
			return agent.Result{}, err
		}
		if thread.General {
			return agent.Result{}, record.Refuse(record.ErrInvalid, "%s is a general conversation; the Router passes on what concerns you", thread.ID)
		}
		return agent.Result{Text: "You now follow " + thread.ID + "."}, crew.Follow(tx, d.worker, thread)
	})
}

func (d *desk) handBack(ctx context.Context, call *agent.Call, args handBackArgs) (agent.Result, error) {
	return call.Commit(ctx, func(tx *store.Tx) (agent.Result, error) {
		return agent.Result{Text: "The Router will decide about it."}, crew.HandBack(tx, d.worker, record.Storable(args.Trigger))
	})
}
