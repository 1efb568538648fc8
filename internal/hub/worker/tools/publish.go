package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/approvals"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/intake"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/store"
	"earshot/internal/hub/worker/workspace"
	"earshot/internal/link"
	"earshot/internal/record"
)

type publishArgs struct {
	Title   string `json:"title" doc:"A short imperative subject, for the commit and a new pull request."`
	Body    string `json:"body,omitempty" doc:"Markdown: the cause, the change and how you checked it. It may be public."`
	Base    string `json:"base,omitempty" doc:"The branch to merge into, if a person named one."`
	InPlace bool   `json:"in_place,omitempty" doc:"Push to the person's pull request that you were started on. Only if they asked for that."`
	hookArgs
}

// publish decides whether the Worker may ask, and whether a person must approve
// first. The runner does the pushing, and has the last word on which branches it
// may touch. Every step can be repeated.
func (s *Set) publish(ctx context.Context, call *agent.Call, args publishArgs) (agent.Result, error) {
	if strings.TrimSpace(args.Title) == "" {
		return agent.Result{}, record.Invalid("the title is empty; say in a few words what the change does")
	}
	if err := s.checkAgreed(s.DB.Read(ctx)); err != nil {
		return agent.Result{}, err
	}
	to, err := findTarget(ctx, s.DB.Read(ctx), s.Hosts, s.Worker, args)
	if err != nil {
		return agent.Result{}, err
	}
	request := link.PushRequest{Fence: call.Fence(), Repo: to.repo, Host: to.host.Link(), Branch: to.branch, Base: to.base}
	local, err := workspace.Call(ctx, s.Workspace, func(runner link.Runner) (link.Branch, error) {
		return runner.Deliver(ctx, link.DeliverRequest{
			Fence: call.Fence(), Message: record.Line(args.Title, 120) + "\n\n" + args.Body, Finished: true, SkipHooks: args.SkipHooks,
		})
	})
	if err != nil {
		return agent.Result{}, err
	}
	err = call.Write(ctx, func(tx *store.Tx) error {
		return errors.Join(crew.SetBranch(tx, s.Worker.ID, local), s.ClearDiskAlert(tx))
	})
	if err != nil {
		return agent.Result{}, err
	}
	push, err := workspace.Call(ctx, s.Workspace, func(runner link.Runner) (link.Push, error) { return runner.PlanPush(ctx, request) })
	if record.Refused(err) && local.Notice != "" {
		return agent.Result{}, fmt.Errorf("%w\n%s", err, local.Notice)
	} else if err != nil {
		return agent.Result{}, err
	}
	if push.LeftOut != "" {
		local.Notice = strings.TrimSpace(fmt.Sprintf("%s The push leaves out commits of the user's that %s lacks, which change: %s. "+
			"If your work needs them, say so in your report.", local.Notice, to.base, push.LeftOut))
	}
	var held agent.Result
	err = call.Write(ctx, func(tx *store.Tx) (err error) {
		held, err = holdPush(tx, s.Worker.ID, to, push)
		return err
	})
	if err != nil || held.Text != "" {
		return withNotice(held, local), err
	}
	if err := to.host.Forge.ExpectPush(ctx, to.repo, push.Commit); err != nil {
		return agent.Result{}, err
	}
	request.Commit = push.Commit
	_, err = workspace.Call(ctx, s.Workspace, func(runner link.Runner) (link.Push, error) { return runner.Push(ctx, request) })
	if err != nil {
		return agent.Result{}, err
	}
	if to.pull.Number == 0 {
		draft := channel.Draft{Repo: to.repo, Branch: to.branch, Base: to.base, Title: to.redact(args.Title), Body: to.redact(args.Body)}
		if to.pull, err = to.host.Forge.OpenPull(ctx, draft); err != nil {
			return agent.Result{}, fromForge(ctx, fmt.Errorf("%s is pushed, but has no pull request yet: %w", to.branch, err))
		}
	}
	return call.Commit(ctx, func(tx *store.Tx) (agent.Result, error) {
		// Spent only now, an approval outlasts a wait for the runner or the code host.
		if _, err := approvals.Use(tx, s.Worker.ID, to.fingerprint(push.Commit)); err != nil {
			return agent.Result{}, err
		}
		pushed, err := to.adopt(tx, s.Worker, push.Commit)
		return withNotice(pushed, local), err
	})
}

func withNotice(result agent.Result, delivered link.Branch) agent.Result {
	result.Text = strings.TrimSpace(result.Text + "\n" + delivered.Notice)
	return result
}

func (to target) redact(text string) string { return string(to.host.Intake.Redact([]byte(text))) }

// holdPush returns a result for the Worker if the push must not go ahead yet.
func holdPush(tx *store.Tx, workerID string, to target, push link.Push) (agent.Result, error) {
	marked, err := crew.Marked(tx, workerID)
	if err != nil || push.UpToDate {
		return agent.Result{}, err
	}
	var reasons []string
	if push.CI != "" {
		reasons = append(reasons, fmt.Sprintf("it changes CI configuration (%.300q)", push.CI))
	}
	if marked {
		reasons = append(reasons, "the Worker has read content from someone who is not trusted")
	}
	if len(reasons) == 0 {
		return agent.Result{}, nil
	}
	why := strings.Join(reasons, ", and ")
	asked, err := approvals.Request(tx, approvals.Ask{
		Worker: workerID, Fingerprint: to.fingerprint(push.Commit),
		Summary: fmt.Sprintf("Push %.12s (%s) to %s in %s. This needs approval because %s. See it with `earshot diff %s`.",
			push.Commit, push.Stat, to.branch, to.repo, why, workerID),
	})
	if err != nil || asked.State == approvals.Approved {
		return agent.Result{}, err
	}
	if asked.State == approvals.Denied {
		text := "Not pushed: a person denied " + asked.ID + ". Do not look for a way around; say so in your report."
		return agent.Result{Text: text, IsError: true}, err
	}
	return agent.Result{Text: fmt.Sprintf("Not pushed yet: it needs a person's approval, because %s. That has been asked for as %s. "+
		"Change nothing, and `wait`. If the answer is yes, call publish again.", why, asked.ID)}, err
}

// adopt gives the Worker its pull request's Thread.
func (to target) adopt(tx *store.Tx, w record.Worker, commit string) (agent.Result, error) {
	pull := to.pull
	// The host's own word on the head lags behind a push.
	pull.Thread.Head, pull.Thread.Moved = commit, true
	if pull.Branch == ownBranch(w) {
		pull.Thread.Author = intake.OwnAuthor
	}
	thread, err := to.host.Intake.Place(tx, to.host.Source, pull.Thread)
	if err != nil {
		return agent.Result{}, err
	}
	if err := crew.Own(tx, w, thread.ID); err != nil {
		return agent.Result{}, err
	}
	text := fmt.Sprintf("Pushed %.7s to %s, which is %s (%s). Report now; CI has not run yet.", commit, pull.Branch, pull.URL, thread.ID)
	return agent.Result{Text: text}, crew.SetPull(tx, w.ID, crew.Pull{
		ThreadID: thread.ID, URL: pull.URL, ReplyTo: record.Address{Channel: to.host.Source, To: pull.ReplyTo}, Commit: commit,
	})
}

// fromForge has a Worker wait out a code host's rate limit, and tells the model of any other error.
func fromForge(ctx context.Context, err error) error {
	if limit, limited := errors.AsType[channel.RateLimited](err); limited {
		return &agent.Wait{For: mailbox.ForCodeHost, Problem: "the code host's rate limit is reached", AtLeast: limit.Wait}
	}
	return cmp.Or(ctx.Err(), record.Conflict("%v", err))
}
