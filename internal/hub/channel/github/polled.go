package github

import (
	"context"
	"net/url"
	"path"
	"slices"
	"strconv"
	"time"

	"earshot/internal/hub/channel/forge"
)

// This file turns what polling finds into the events that a webhook would bring.

func (p *poll) arrival(ctx context.Context, name, action string, sender user, raw []byte) *arrival {
	return p.channel.arrival(ctx, name, envelope{Action: action, Sender: sender, Repository: p.Repository}, raw)
}

// submit runs the handler that a webhook would.
func (in *arrival) submit(p payload) error {
	_, err := handlers[in.name](in, p)
	return err
}

func (p *poll) pull(ctx context.Context, found item[pull]) error {
	pr := found.value
	in := p.arrival(ctx, "pull_request", "", user{}, found.raw)
	state := in.pullState(pr.Number)
	known := state.Head != ""
	opened := !known && !pr.CreatedAt.Before(p.Start)
	pushed := known && state.Head != pr.Head.SHA
	var pusher user
	if pushed || !known && !pr.closed() {
		// A pull request met for the first time may have had a push already.
		var at time.Time
		pusher, at = in.pushOf(pr)
		pushed = pushed || at.After(pr.CreatedAt) && !at.Before(p.Start)
	}
	changes := []struct {
		action   string
		happened bool
		by       func() user
	}{
		{"opened", opened, func() user { return pr.User }},
		{"reopened", state.Closed && !pr.closed(), func() user { return in.lastToAct(pr.Number, "reopened") }},
		{"synchronize", pushed, func() user { return pusher }},
		{"edited", state.Base != "" && state.Base != pr.Base.Ref, func() user { return user{} }},
		{"closed", pr.closed() && !state.Closed && !pr.ClosedAt.Before(p.Start), func() user { return in.lastToAct(pr.Number, "closed") }},
	}
	for _, change := range changes {
		if !change.happened || pr.UpdatedAt.Before(state.Updated) {
			continue
		}
		// Each event leaves only its own change behind, so a crash between two loses neither.
		step := pr
		if change.action != "closed" && !state.Closed {
			step.State = "open"
		}
		in.Action, in.Sender, known = change.action, change.by(), true
		if err := in.submit(payload{PullRequest: &step}); err != nil {
			return err
		}
	}
	if !known {
		in.memory.Save("pull", pr.Number, pullState{pr.Head.SHA, pr.closed(), pr.UpdatedAt, pr.Base.Ref})
	}
	if err := in.changedPull(pr).fromListing(p.ChangesStart); err != nil {
		return err
	}
	return p.reviews(ctx, pr)
}

func (p *poll) reviews(ctx context.Context, pr pull) error {
	reviews, err := list[review](ctx, p.channel, p.repo, "/pulls/"+strconv.Itoa(pr.Number)+"/reviews?per_page=100")
	if in := p.arrival(ctx, "", "", user{}, nil); !in.succeeded(err) && in.memory.Err != nil {
		return in.memory.Err
	}
	for _, v := range reviews {
		in := p.arrival(ctx, "pull_request_review", "submitted", v.User, nil)
		// A pending review has no time yet.
		if v.SubmittedAt.Before(p.Start) || v.State == "DISMISSED" || in.memory.Seen(in.memory.Key("/review/%d", v.ID)) {
			continue
		}
		if err := in.submit(payload{PullRequest: &pr, Review: &v}); err != nil {
			return err
		}
	}
	return nil
}

// pushOf returns who pushed a pull request's head, and when. The commit's own
// author is no evidence: anyone can write any name there.
func (in *arrival) pushOf(pr pull) (by user, at time.Time) {
	var pushes []struct {
		After     string
		Actor     user
		Timestamp time.Time
	}
	if from := pr.Head.Repo.FullName; from != "" {
		// No permission on this repository opens a fork.
		err := in.channel.get(in.lookups, from, "/activity?ref="+url.QueryEscape("refs/heads/"+pr.Head.Ref), &pushes)
		if !pr.fork() || !forge.IsPermanent(err) {
			in.succeeded(err)
		}
	}
	for _, push := range pushes {
		if push.After == pr.Head.SHA {
			return push.Actor, push.Timestamp
		}
	}
	return user{}, time.Time{}
}

// events returns what has happened to an issue or pull request, oldest first.
func (in *arrival) events(number int) []issueEvent {
	events, err := list[issueEvent](in.lookups, in.channel, in.repo, "/issues/"+strconv.Itoa(number)+"/events?per_page=100")
	in.succeeded(err)
	return events
}

// lastToAct returns who last closed or reopened an issue or pull request.
func (in *arrival) lastToAct(number int, action string) user {
	for _, event := range slices.Backward(in.events(number)) {
		if event.Event == action {
			return event.Actor
		}
	}
	return user{}
}

func (p *poll) issue(ctx context.Context, found item[issue]) error {
	i := found.value
	if i.PullRequest != nil {
		return nil
	}
	in := p.arrival(ctx, "issues", "opened", i.User, found.raw)
	steps := []func() error{func() error { return in.changedIssue(i).fromListing(p.ChangesStart) }}
	if !i.CreatedAt.Before(p.Start) {
		steps = slices.Insert(steps, 0, func() error { return in.submit(payload{Issue: &i}) })
	}
	// As with a webhook, a label goes before the mention that an issue was opened with.
	if in.mentioned(forge.Paragraphs(i.Title, i.Body)) {
		slices.Reverse(steps)
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	if !i.closed() || i.ClosedAt.Before(p.Start) || in.memory.Seen(in.memory.Key("#%d/closed/%d", i.Number, i.ClosedAt.Unix())) {
		return in.memory.Err
	}
	in.Action, in.Sender = "closed", in.lastToAct(i.Number, "closed")
	return in.submit(payload{Issue: &i})
}

func (p *poll) comment(ctx context.Context, found item[comment]) error {
	c := found.value
	in := p.arrival(ctx, "issue_comment", "created", c.User, found.raw)
	var i issue
	if c.CreatedAt.Before(p.Start) || in.memory.Seen(in.memory.Key("/comment/%d", c.ID)) ||
		!in.fetch(&i, "/issues/%d", numberIn(c.IssueURL)) {
		return in.memory.Err
	}
	return in.submit(payload{Issue: &i, Comment: &c})
}

func (p *poll) reviewComment(ctx context.Context, found item[comment]) error {
	c := found.value
	in := p.arrival(ctx, "pull_request_review_comment", "created", c.User, found.raw)
	var pr pull
	if c.CreatedAt.Before(p.Start) || in.memory.Seen(in.memory.Key("/review-comment/%d", c.ID)) ||
		!in.fetch(&pr, "/pulls/%d", numberIn(c.PullURL)) {
		return in.memory.Err
	}
	return in.submit(payload{PullRequest: &pr, Comment: &c})
}

func (p *poll) release(ctx context.Context, found item[release]) error {
	if found.value.PublishedAt.Before(p.ChangesStart) {
		return nil
	}
	return p.arrival(ctx, "release", "published", found.value.Author, found.raw).submit(payload{Release: found.value})
}

// numberIn returns the number that ends an API address, or 0.
func numberIn(address string) int {
	number, _ := strconv.Atoi(path.Base(address))
	return number
}
