package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/memory/earlier"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/hub/worker/workspace"
	"earshot/internal/link"
	"earshot/internal/record"
)

const maxCites = 50

type reportArgs struct {
	Status  string   `json:"status" enum:"progress done blocked failed silent"`
	Text    string   `json:"text,omitempty" doc:"Markdown, for the person who asked."`
	Cites   []string `json:"cites,omitempty" doc:"The IDs of the Triggers, jobs and pictures that this rests on."`
	Commit  string   `json:"commit,omitempty" doc:"A commit message for what is uncommitted."`
	Answers string   `json:"answers,omitempty" doc:"For progress: the trg_ ID that it answers."`
	hookArgs
}

type hookArgs struct {
	SkipHooks bool `json:"skip_hooks,omitempty" doc:"Skips git hooks that fail again. Only if they cannot work in the sandbox."`
}

func (args reportArgs) delivery(w record.Worker, fence link.Fence) link.DeliverRequest {
	message := record.Head(record.Storable(strings.TrimSpace(args.Commit)), 4000)
	// Anyone can read the repository, so words from a private conversation stay out of it.
	if message == "" || w.PrivateTo != "" {
		message = crew.CommitMessage(w, args.Text)
	}
	return link.DeliverRequest{Fence: fence, Message: message, Finished: args.Status == string(record.WorkerDone), SkipHooks: args.SkipHooks}
}

func (s *Set) report(ctx context.Context, call *agent.Call, args reportArgs) (agent.Result, error) {
	if args.Status == "silent" {
		return call.Commit(ctx, s.keepSilent)
	}
	if err := s.checkReport(s.DB.Read(ctx), args); err != nil {
		return agent.Result{}, err
	}
	if args.Status == "progress" {
		return call.Commit(ctx, func(tx *store.Tx) (agent.Result, error) {
			posted, err := s.sayProgress(tx, args)
			if err != nil {
				return agent.Result{}, err
			}
			fate, err := outbox.FateOf(tx, s.Config.Now(), posted)
			return agent.Result{Text: posted.ID + " " + fate.Words + "."}, err
		})
	}
	ending := crew.Ending{State: record.WorkerState(args.Status), Cites: args.Cites}
	if len(ending.Cites) == 0 {
		ending.Cites = []string{s.Worker.Origin}
	}
	branch, err := s.deliver(ctx, args.delivery(s.Worker, call.Fence()))
	delivered, footer := err == nil, s.footer(branch)
	if errors.Is(err, errNotAgreed) && ending.State != record.WorkerDone {
		footer = "Nothing is delivered until the plan is agreed."
	} else if record.Refused(err) && ending.State != record.WorkerDone {
		// A Worker must always be able to say that it is stuck.
		footer = "Its work could not be delivered: " + err.Error()
	} else if err != nil {
		return agent.Result{}, fmt.Errorf("not reported, because the work could not be delivered: %w", err)
	}
	ending.Text, ending.Footer = strings.TrimSpace(args.Text), footer
	if branch.Stat != "" {
		ending.LocalAdvice = fmt.Sprintf("Review it with `earshot diff %[1]s`, and take it with `earshot apply %[1]s`.", s.Worker.ID)
	}
	return call.Commit(ctx, func(tx *store.Tx) (agent.Result, error) {
		if delivered {
			if err := errors.Join(crew.SetBranch(tx, s.Worker.ID, branch), s.ClearDiskAlert(tx)); err != nil {
				return agent.Result{}, err
			}
		}
		posted, err := crew.Finish(tx, s.Worker, ending)
		if err != nil {
			return agent.Result{}, err
		}
		if err := earlier.AddReported(tx, s.Worker.ID); err != nil {
			return agent.Result{}, err
		}
		fate, err := outbox.FateOf(tx, s.Config.Now(), posted)
		return agent.Result{Text: fmt.Sprintf("Your report %s %s. %s", posted.ID, fate.Words, footer), Turn: window.End}, err
	})
}

func (s *Set) sayProgress(tx *store.Tx, args reportArgs) (record.Trigger, error) {
	if args.Answers == "" {
		return crew.Say(tx, s.Worker, record.KindReply, args.Text, args.Cites)
	}
	return crew.Answer(tx, s.Worker, record.Storable(args.Answers), args.Text, args.Cites)
}

func (s *Set) keepSilent(tx *store.Tx) (agent.Result, error) {
	lull, err := crew.LullOf(tx, s.Worker)
	if err != nil || lull.State == "" {
		return agent.Result{Text: "Nothing was posted. Your work still needs a final report: go on, or give it now. A line is enough."}, err
	}
	return agent.Result{Text: "Nothing was posted.", Turn: window.End}, lull.End(tx, s.Worker)
}

func (s *Set) deliver(ctx context.Context, request link.DeliverRequest) (link.Branch, error) {
	if err := s.checkAgreed(s.DB.Read(ctx)); err != nil {
		return link.Branch{}, err
	}
	return workspace.Call(ctx, s.Workspace, func(runner link.Runner) (link.Branch, error) {
		branch, err := runner.Deliver(ctx, request)
		if errors.Is(err, link.ErrFull) && !request.Finished {
			// Only finished work is worth waiting for room.
			err = errors.New(err.Error())
		}
		return branch, err
	})
}

func (s *Set) checkReport(r store.Reader, args reportArgs) error {
	switch {
	case !slices.Contains([]string{"progress", "done", "blocked", "failed"}, args.Status):
		return record.Invalid("%q is not a status; use progress, done, blocked, failed or silent", record.Line(args.Status, 40))
	case strings.TrimSpace(args.Text) == "":
		return record.Invalid("the text is empty; say what came of the task or, if nothing needs saying, use the status silent")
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
	text := "No files were changed."
	switch {
	case branch.Stat != "" && branch.Name != "":
		text = fmt.Sprintf("Branch `%s` (%s).", branch.Name, branch.Stat)
	case branch.Stat != "":
		text = fmt.Sprintf("Changes to apply, on no branch (%s).", branch.Stat)
	case branch.Notice != "":
		text = "There is nothing to apply."
	}
	text += " Base: " + cmp.Or(branch.Base, s.Base) + "."
	for _, notice := range slices.Compact([]string{s.Notice, branch.Notice}) {
		text = strings.TrimSpace(text + "\n" + notice)
	}
	return text
}
