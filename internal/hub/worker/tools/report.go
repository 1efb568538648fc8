package tools

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/store"
	"earshot/internal/hub/worker/workspace"
	"earshot/internal/link"
	"earshot/internal/record"
)

const maxCites = 50

type reportArgs struct {
	Status string   `json:"status" enum:"progress done blocked failed"`
	Text   string   `json:"text" doc:"Markdown, for the person who asked."`
	Cites  []string `json:"cites,omitempty" doc:"The IDs of the Triggers and jobs that this rests on."`
}

func (s *Set) report(ctx context.Context, call *agent.Call, args reportArgs) (agent.Result, error) {
	if err := s.checkReport(s.DB.Read(ctx), args); err != nil {
		return agent.Result{}, err
	}
	if args.Status == "progress" {
		return call.Commit(ctx, func(tx *store.Tx) (agent.Result, error) {
			posted, err := crew.Say(tx, s.Worker, record.KindReply, args.Text, args.Cites)
			return agent.Result{Text: "Posted as " + posted.ID + "."}, err
		})
	}
	ending := crew.Ending{State: record.WorkerState(args.Status), Cites: args.Cites}
	if len(ending.Cites) == 0 {
		ending.Cites = []string{s.Worker.Origin}
	}
	branch, err := workspace.Call(ctx, s.Workspace, func(runner link.Runner) (link.Branch, error) {
		branch, err := runner.Deliver(ctx, link.DeliverRequest{Fence: call.Fence(), Message: crew.CommitMessage(s.Worker, args.Text)})
		if errors.Is(err, link.ErrFull) && ending.State != record.WorkerDone {
			// Only finished work is worth waiting for room.
			err = errors.New(err.Error())
		}
		return branch, err
	})
	delivered, footer := err == nil, s.footer(branch)
	if record.Refused(err) && ending.State != record.WorkerDone {
		// A Worker must always be able to say that it is stuck.
		footer = "Its work could not be delivered: " + err.Error()
	} else if err != nil {
		return agent.Result{}, fmt.Errorf("not reported, because the work could not be delivered: %w", err)
	}
	ending.Text = strings.TrimSpace(args.Text) + "\n\n" + footer
	if branch.Name != "" {
		ending.LocalAdvice = fmt.Sprintf("Review it with `earshot diff %[1]s`, and take it with `earshot apply %[1]s`.", s.Worker.ID)
	}
	return call.Commit(ctx, func(tx *store.Tx) (agent.Result, error) {
		if err := crew.SetBranch(tx, s.Worker.ID, branch); err != nil {
			return agent.Result{}, err
		}
		if delivered {
			if err := s.ClearDiskAlert(tx); err != nil {
				return agent.Result{}, err
			}
		}
		posted, err := crew.Finish(tx, s.Worker, ending)
		return agent.Result{Text: "Reported as " + posted.ID + ".", Turn: window.End}, err
	})
}

func (s *Set) checkReport(r store.Reader, args reportArgs) error {
	switch {
	case !slices.Contains([]string{"progress", "done", "blocked", "failed"}, args.Status):
		return record.Invalid("%q is not a status; use progress, done, blocked or failed", record.Line(args.Status, 40))
	case strings.TrimSpace(args.Text) == "":
		return record.Invalid("the text is empty; say what came of the task")
	case len(args.Cites) > maxCites:
		return record.Invalid("cite at most %d IDs: those that matter most", maxCites)
	}
	for _, id := range args.Cites {
		if err := store.Check(r, store.Viewer(s.Worker.PrivateTo), id); err != nil {
			return fmt.Errorf("not reported; cite only IDs that you have been shown: %w", err)
		}
	}
	return nil
}

// footer is written by code, so that where the work lies is never a model's claim.
func (s *Set) footer(branch link.Branch) string {
	text := fmt.Sprintf("No files were changed. Base: %s.", s.Base)
	if s.InPlace {
		text = ""
	} else if branch.Name != "" {
		text = fmt.Sprintf("Branch `%s` (%s). Base: %s.", branch.Name, branch.Stat, s.Base)
	}
	return strings.TrimSpace(text + "\n" + s.Notice)
}
