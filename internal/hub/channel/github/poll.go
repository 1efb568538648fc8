package github

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/forge"
	"earshot/internal/sleep"
)

// Listen polls the configured repositories until ctx ends, and asks again for checks that could not be read.
func (c *Channel) Listen(ctx context.Context) error {
	if c.auth == nil {
		<-ctx.Done()
		return ctx.Err()
	}
	if len(c.config.Repos) == 0 {
		return c.settler.Run(ctx, c.config.PollEvery.Duration)
	}
	for {
		if err := c.settler.AskAgain(ctx); err != nil {
			slog.Warn("could not report a commit's checks", "error", err)
		}
		wait := c.config.PollEvery.Duration
		var failures []error
		for _, repo := range c.config.Repos {
			err := c.Poll(ctx, repo)
			if limit, ok := errors.AsType[channel.RateLimited](err); ok {
				wait = max(wait, limit.Wait)
			} else if err != nil {
				failures = append(failures, fmt.Errorf("poll %s: %w", repo, err))
			}
		}
		// One broken repository must not slow the others to the hub's back-off.
		if err := errors.Join(failures...); len(failures) == len(c.config.Repos) || ctx.Err() != nil {
			return cmp.Or(ctx.Err(), err)
		} else if err != nil {
			slog.Warn("polling GitHub failed in part", "error", err)
			for _, failure := range failures {
				if forge.IsPermanent(failure) {
					c.hub.Warn(ctx, Source, failure)
				}
			}
		}
		if !sleep.For(ctx, wait) {
			return ctx.Err()
		}
	}
}

// A repoState is what polling knows of a repository.
type repoState struct {
	// Start is when polling first ran, by GitHub's clock. What is older is history.
	Start time.Time `json:"start"`
	// ChangesStart is the same for labels, assignments, requests for a review and releases. In an older store it is later.
	ChangesStart time.Time  `json:"changes_start"`
	ETag         string     `json:"etag"`
	Repository   repository `json:"repository"`
}

// A poll is one look at one repository.
type poll struct {
	repoState
	channel *Channel
	memory  *forge.Memory
	repo    string
}

// Poll stores what has happened in a repository since the last call. The first
// call only notes the time.
func (c *Channel) Poll(ctx context.Context, repo string) error {
	p := &poll{channel: c, memory: forge.NewMemory(ctx, c.hub, Source, repo)}
	p.memory.Load("watch", "", &p.repoState)
	answer, err := c.call(ctx, repo, forge.Request{ETag: p.ETag}, &p.Repository)
	if err != nil {
		return err
	}
	if !answer.Unchanged || p.ChangesStart.IsZero() {
		now := forge.ServerTime(answer.Header)
		p.ETag = answer.Header.Get("ETag")
		if p.Start.IsZero() {
			p.Start = now
		}
		if p.ChangesStart.IsZero() {
			p.ChangesStart = now
		}
		p.memory.Save("watch", "", p.repoState)
	}
	if p.repo = p.Repository.FullName; p.memory.Err != nil {
		return p.memory.Err
	}
	// Pull requests come first, so that the rest finds its Thread and its author.
	const newest = "sort=updated&direction=desc&per_page=100"
	errs := []error{
		follow(ctx, p, feed[pull]{name: "pulls", path: "/pulls?state=all&" + newest, take: p.pull}),
		follow(ctx, p, feed[issue]{name: "issues", path: "/issues?state=all&" + newest, take: p.issue}),
		follow(ctx, p, feed[comment]{name: "comments", path: "/issues/comments?" + newest, take: p.comment}),
		follow(ctx, p, feed[comment]{name: "review-comments", path: "/pulls/comments?" + newest, take: p.reviewComment}),
		p.runs(ctx),
		follow(ctx, p, feed[release]{name: "releases", path: "/releases?per_page=20", take: p.release}),
	}
	// A token that may not read one listing still serves for the others.
	if slices.Contains(errs, nil) {
		errs = slices.DeleteFunc(errs, func(err error) bool {
			if !forge.IsPermanent(err) {
				return false
			}
			c.warn(ctx, fmt.Errorf("part of %s cannot be polled: %w", repo, err))
			return true
		})
	}
	return errors.Join(errs...)
}

type dated interface{ when() times }

// A feed is a listing with the newest first. Its address never changes, so its
// ETag holds until something happens.
type feed[T dated] struct {
	name, path string
	// take stores an item.
	take func(ctx context.Context, item item[T]) error
}

type item[T dated] struct {
	value T
	raw   json.RawMessage
}

func (i *item[T]) UnmarshalJSON(raw []byte) error {
	i.raw = slices.Clone(raw)
	return json.Unmarshal(raw, &i.value)
}

// oldestFirst puts a listing, which has the newest first, in the order of its changes.
func oldestFirst[T dated](items []item[T]) {
	slices.Reverse(items)
	slices.SortStableFunc(items, func(a, b item[T]) int { return a.value.when().UpdatedAt.Compare(b.value.when().UpdatedAt) })
}

type cursor struct {
	ETag string    `json:"etag"`
	Last time.Time `json:"last"`
}

// overlap is read twice, since an item can be listed a little after its time.
const overlap = 2 * time.Minute

// follow takes a feed's new items, oldest first, and then moves its cursor.
func follow[T dated](ctx context.Context, p *poll, f feed[T]) error {
	var at cursor
	if p.memory.Load("cursor", f.name, &at); p.memory.Err != nil {
		return p.memory.Err
	}
	since := later(p.Start, at.Last.Add(-overlap))
	items, etag, err := f.read(ctx, p, at.ETag, since)
	if err != nil || etag == at.ETag && len(items) == 0 {
		return err
	}
	oldestFirst(items)
	for _, next := range items {
		if err = f.take(ctx, next); errors.Is(err, channel.ErrMalformed) {
			slog.Warn("GitHub listed something that cannot be read", "repo", p.repo, "error", err)
		} else if err != nil {
			// What was taken stays taken, so a long catch-up survives a rate limit.
			p.memory.Save("cursor", f.name, cursor{Last: at.Last})
			return err
		}
		at.Last = next.value.when().UpdatedAt
	}
	p.memory.Save("cursor", f.name, cursor{etag, at.Last})
	return p.memory.Err
}

// read returns the items that have changed since a time, and the feed's ETag.
func (f feed[T]) read(ctx context.Context, p *poll, etag string, since time.Time) (items []item[T], _ string, _ error) {
	request := forge.Request{Path: f.path, ETag: etag}
	for page := range maxPages {
		var listed []item[T]
		answer, err := p.channel.call(ctx, p.repo, request, &listed)
		if err != nil || answer.Unchanged {
			return nil, etag, err
		}
		if page == 0 {
			etag = answer.Header.Get("ETag")
		}
		reached := false
		for _, found := range listed {
			if reached = found.value.when().UpdatedAt.Before(since); !reached {
				items = append(items, found)
			}
		}
		if reached || answer.Next == "" {
			return items, etag, nil
		}
		request = forge.Request{Path: answer.Next}
	}
	p.skipped(ctx, f.name)
	return items, etag, nil
}

func (p *poll) skipped(ctx context.Context, list string) {
	p.channel.warn(ctx, fmt.Errorf("%s had more new %s than polling catches up on, so the oldest were skipped", p.repo, list))
}
