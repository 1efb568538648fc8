// Package publish is the tool with which a Worker pushes its work and opens a
// draft pull request, which it then owns.
//
// Start at [Publisher.Tool]. The runner does the pushing and has the last word
// on which branches it may touch. Here it is decided whether the Worker may ask,
// and whether a person must approve first. Every step can be repeated.
package publish

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/approvals"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/intake"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

// A Publisher takes work to one code host.
type Publisher struct {
	DB      *store.DB
	Intake  *intake.Intake
	Runners *runners.Registry
	// Source is the name of the Forge's channel.
	Source string
	Forge  channel.Forge
	// Repos are preferred where a workspace has several remotes.
	Repos []string
}

const description = `Push your work and open a draft pull request, or push further work to the one that you have. ` +
	`Use it once your checks pass: for a fix of the default branch or of Earshot's own pull request, or when a person asked for a pull request. ` +
	`Then report; do not wait for CI. Review comments and failed checks will wake you, and your report on those is posted there.`

type arguments struct {
	Title   string `json:"title" doc:"A short imperative subject, for the commit and a new pull request."`
	Body    string `json:"body,omitempty" doc:"Markdown: the cause, the change and how you checked it. It may be public."`
	Base    string `json:"base,omitempty" doc:"The branch to merge into, if a person named one."`
	InPlace bool   `json:"in_place,omitempty" doc:"Push to the person's pull request that you were started on. Only if they asked for that."`
}

// Tool returns the tool publish.
func (p *Publisher) Tool() agent.Tool { return agent.NewTool("publish", description, p.publish) }

func (p *Publisher) publish(ctx context.Context, call *agent.Call, args arguments) (agent.Result, error) {
	if strings.TrimSpace(args.Title) == "" {
		return agent.Result{}, record.Refuse(record.ErrInvalid, "the title is empty; say in a few words what the change does")
	}
	w, err := crew.Get(p.DB.Read(ctx), call.Agent.ID)
	if err != nil {
		return agent.Result{}, err
	}
	to, err := p.target(ctx, w, args)
	if err != nil {
		return agent.Result{}, err
	}
	request := link.PushRequest{Fence: call.Fence(), Repo: to.repo, Branch: to.branch, Base: to.base}
	runner, err := p.Runners.Get(w.Runner)
	if err != nil {
		return agent.Result{}, explain(ctx, err)
	}
	local, err := runner.HandBack(ctx, link.HandBackRequest{Fence: call.Fence(), Message: record.Line(args.Title, 120) + "\n\n" + args.Body})
	if err != nil {
		return agent.Result{}, explain(ctx, err)
	}
	push, err := runner.PlanPush(ctx, request)
	if err != nil {
		return agent.Result{}, explain(ctx, err)
	}
	var held agent.Result
	err = call.Write(ctx, func(tx *store.Tx) (err error) {
		if err = crew.SetBranch(tx, w.ID, local); err == nil {
			held, err = hold(tx, w.ID, to, push)
		}
		return err
	})
	if err != nil || held.Text != "" {
		return held, err
	}
	if err := p.Forge.ExpectPush(ctx, to.repo, push.Commit); err != nil {
		return agent.Result{}, err
	}
	request.Commit = push.Commit
	if _, err := runner.Push(ctx, request); err != nil {
		return agent.Result{}, explain(ctx, err)
	}
	if to.pull.Number == 0 {
		draft := channel.Draft{Repo: to.repo, Branch: to.branch, Base: to.base, Title: p.redact(args.Title), Body: p.redact(args.Body)}
		if to.pull, err = p.Forge.OpenPull(ctx, draft); err != nil {
			return agent.Result{}, explain(ctx, fmt.Errorf("%s is pushed, but has no pull request yet: %w", to.branch, err))
		}
	}
	return call.Commit(ctx, func(tx *store.Tx) (agent.Result, error) { return p.adopt(tx, w, to.pull, push.Commit) })
}

func (p *Publisher) redact(text string) string { return string(p.Intake.Redact([]byte(text))) }

// hold returns a result for the Worker if the push must not go ahead yet.
func hold(tx *store.Tx, workerID string, to target, push link.Push) (agent.Result, error) {
	w, err := crew.Get(tx, workerID)
	if err != nil || push.UpToDate {
		return agent.Result{}, err
	}
	var reasons []string
	if push.CI != "" {
		reasons = append(reasons, fmt.Sprintf("it changes CI configuration (%.300q)", push.CI))
	}
	if w.Outside {
		reasons = append(reasons, "the Worker has read content from someone who is not trusted")
	}
	if len(reasons) == 0 {
		return agent.Result{}, nil
	}
	why := strings.Join(reasons, ", and ")
	fingerprint := store.Fingerprint("push", strings.ToLower(to.repo), to.branch, to.base, push.Commit)
	if approved, err := approvals.Use(tx, w.ID, fingerprint); approved || err != nil {
		return agent.Result{}, err
	}
	asked, err := approvals.Request(tx, approvals.Ask{
		Worker: w.ID, Fingerprint: fingerprint,
		Summary: fmt.Sprintf("Push %.12s (%s) to %s in %s. This needs approval because %s. See it with `earshot diff %s`.",
			push.Commit, push.Stat, to.branch, to.repo, why, w.ID),
	})
	if asked.State == approvals.Denied {
		return agent.Result{Text: "Not pushed: a person denied " + asked.ID + ". Do not look for a way around; say so in your report.", IsError: true}, err
	}
	return agent.Result{Text: fmt.Sprintf("Not pushed yet: it needs a person's approval, because %s. That has been asked for as %s. "+
		"Change nothing, and answer with no tool call. The answer will wake you; if it is yes, call publish again.", why, asked.ID)}, err
}

// adopt gives the Worker its pull request's Thread.
func (p *Publisher) adopt(tx *store.Tx, w record.Worker, pull channel.Pull, commit string) (agent.Result, error) {
	// The host's own word on the head lags behind a push.
	pull.Thread.Head, pull.Thread.Moved = commit, true
	if pull.Branch == ownBranch(w) {
		pull.Thread.Author = intake.OwnAuthor
	}
	thread, err := p.Intake.Place(tx, p.Source, pull.Thread)
	if err == nil {
		err = crew.Follow(tx, w, thread)
	}
	if err == nil {
		err = crew.SetPull(tx, w.ID, crew.Pull{
			ThreadID: thread.ID, URL: pull.URL, ReplyTo: record.Address{Channel: p.Source, To: pull.ReplyTo}, Commit: commit,
		})
	}
	return agent.Result{Text: fmt.Sprintf("Pushed %.7s to %s, which is %s (%s). Report now; CI has not run yet.", commit, pull.Branch, pull.URL, thread.ID)}, err
}

// explain sorts the errors of the runner and the host into those that hold the
// Worker up and those that the model should hear.
func explain(ctx context.Context, err error) error {
	if limit, limited := errors.AsType[channel.RateLimited](err); limited {
		return &agent.Wait{For: "code host", Problem: "the code host's rate limit is reached", AtLeast: limit.Wait}
	}
	switch {
	case ctx.Err() != nil || errors.Is(err, link.ErrStale):
		return err
	case errors.Is(err, link.ErrAway):
		return &agent.Wait{For: runners.WaitingFor, Problem: "waiting for its runner, which is away"}
	}
	return record.Refuse(record.ErrConflict, "%v", err)
}
