package github

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"time"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/forge"
)

// Runs are listed by creation, so one can end anywhere in the list: after days of waiting, or as a
// re-run weeks later. A poll therefore reads the new runs, those that it knows to be under way, and
// one of the older pages, each in its turn. All of these requests are conditional.

const (
	// oldestRun is the age up to which a run can begin again (30 days) or go on (35).
	oldestRun = 35 * 24 * time.Hour
	// lateRun is how long after its end a run may first be shown as ended.
	lateRun = time.Hour
	// maxOpen bounds the unfinished runs that one poll asks for by ID.
	maxOpen = 10
)

// A runCursor is how far a repository's runs have been read.
type runCursor struct {
	// ETag is the first page's, and Last the latest change among the new runs.
	cursor
	// Older is the path of the second page, if that can have news.
	Older string `json:"older,omitempty"`
	// Since is the time before which every end has been dealt with. Ended has those dealt with after it.
	Since time.Time        `json:"since"`
	Ended map[int64]runEnd `json:"ended,omitempty"`
	// Open has the unfinished runs, and whether each is on the first page.
	Open map[int64]bool `json:"open,omitempty"`
}

type runEnd struct {
	At      time.Time `json:"at"`
	Attempt int       `json:"attempt"`
	// Series is set if the run passed or failed.
	Series string `json:"series,omitempty"`
}

// A round is one pass over the older pages. It is not stored, as beginning anew misses nothing.
type round struct {
	// next is the path whose turn it is, and began the cursor's Last at the round's start.
	next  string
	began time.Time
	// pages has what each page said when it was last read, and etags those of the unfinished runs.
	pages map[string]runPage
	etags map[int64]string
	turns int
}

type runPage struct {
	etag string
	// next is empty if later pages can have no news.
	next string
}

// A runPoll is one poll's look at the runs.
type runPoll struct {
	*poll
	at    runCursor
	round *round
	found []item[workflowRun]
	// first is the first page, if that has changed.
	first []item[workflowRun]
}

func (p *poll) runs(ctx context.Context) error {
	r := runPoll{poll: p, at: runCursor{Ended: map[int64]runEnd{}, Open: map[int64]bool{}}}
	p.memory.Load("cursor", "all-runs", &r.at)
	before, _ := json.Marshal(r.at) // It was JSON.
	if r.at.Since.IsZero() {
		var earlier cursor // of a release that read only the completed runs
		p.memory.Load("cursor", "runs", &earlier)
		r.at.Last, r.at.Since = later(p.Start, earlier.Last), later(p.Start, earlier.Last.Add(-overlap))
	}
	if p.memory.Err != nil {
		return p.memory.Err
	}
	// The round is kept only after a poll that went well, as its ETags would hide what was not taken.
	kept, _ := p.channel.rounds.LoadAndDelete(p.repo)
	if r.round, _ = kept.(*round); r.round == nil {
		r.round = &round{pages: map[string]runPage{}, etags: map[int64]string{}}
	}
	if err := r.readNew(ctx); err != nil {
		return err
	}
	lookups := cmp.Or(r.readOpen(ctx), r.readOlder(ctx))
	if err := r.take(ctx); err != nil {
		return err
	}
	if lookups == nil && r.round.next == "" {
		r.at.Since = later(r.at.Since, r.round.began.Add(-lateRun))
		maps.DeleteFunc(r.at.Ended, func(_ int64, end runEnd) bool { return end.At.Before(r.at.Since) })
	}
	if after, _ := json.Marshal(r.at); string(after) != string(before) {
		p.memory.Save("cursor", "all-runs", r.at)
	}
	if p.memory.Err == nil {
		p.channel.rounds.Store(p.repo, r.round)
	}
	return errors.Join(lookups, p.memory.Err)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// readPage adds a page's runs to those found, and returns them. If known still holds, there are none.
func (r *runPoll) readPage(ctx context.Context, path string, known runPage) (runs []item[workflowRun], _ runPage, _ error) {
	var listed struct {
		Runs []item[workflowRun] `json:"workflow_runs"`
	}
	answer, err := r.channel.call(ctx, r.repo, forge.Request{Path: path, ETag: known.etag}, &listed)
	if err != nil || answer.Unchanged {
		return nil, known, err
	}
	runs, page := listed.Runs, runPage{etag: answer.Header.Get("ETag")}
	if len(runs) > 0 && runs[len(runs)-1].value.CreatedAt.After(r.at.Since.Add(-oldestRun)) {
		page.next = answer.Next
	}
	r.found = append(r.found, runs...)
	return runs, page, nil
}

// readNew reads the first page, and as many more as new runs fill.
func (r *runPoll) readNew(ctx context.Context) error {
	runs, page, err := r.readPage(ctx, allRuns, runPage{r.at.ETag, r.at.Older})
	if r.at.ETag, r.at.Older = page.etag, page.next; len(runs) == 0 {
		return err
	}
	for id := range r.at.Open {
		r.at.Open[id] = false
	}
	r.first = runs
	for pages := 1; page.next != "" && !runs[len(runs)-1].value.CreatedAt.Before(r.at.Last.Add(-overlap)); pages++ {
		if pages == maxPages {
			r.skipped(ctx, "runs")
			break
		}
		if runs, page, err = r.readPage(ctx, page.next, runPage{}); err != nil {
			return err
		}
	}
	for _, run := range r.found {
		r.at.Last = later(r.at.Last, run.value.UpdatedAt)
	}
	return nil
}

// readOpen asks for the unfinished runs that have left the first page. A map's order gives each its turn.
func (r *runPoll) readOpen(ctx context.Context) error {
	asked := 0
	for id, onFirstPage := range r.at.Open {
		if onFirstPage || asked == maxOpen || lists(r.found, id) {
			continue
		}
		asked++
		var run item[workflowRun]
		answer, err := r.channel.call(ctx, r.repo, forge.Request{Path: fmt.Sprintf("/actions/runs/%d", id), ETag: r.round.etags[id]}, &run)
		switch {
		case forge.Status(err) == http.StatusNotFound:
			delete(r.at.Open, id)
		case err != nil:
			return err
		case !answer.Unchanged:
			r.found, r.round.etags[id] = append(r.found, run), answer.Header.Get("ETag")
		}
	}
	maps.DeleteFunc(r.round.etags, func(id int64, _ string) bool { _, open := r.at.Open[id]; return !open })
	return nil
}

func lists(runs []item[workflowRun], id int64) bool {
	return slices.ContainsFunc(runs, func(run item[workflowRun]) bool { return run.value.ID == id })
}

// readOlder reads the page whose turn it is. New runs only move others to later pages, so a round passes over none.
func (r *runPoll) readOlder(ctx context.Context) error {
	now := r.round
	if now.next == "" {
		now.next, now.began, now.turns = r.at.Older, r.at.Last, 1
	}
	if now.next == "" {
		return nil
	}
	_, page, err := r.readPage(ctx, now.next, now.pages[now.next])
	if err != nil {
		return err
	}
	now.pages[now.next], now.next = page, page.next
	if now.turns++; now.turns == maxPages {
		now.next = ""
	}
	return nil
}

// take deals with each end that is new, oldest first.
func (r *runPoll) take(ctx context.Context) error {
	oldestFirst(r.found)
	var ended []item[workflowRun]
	for _, found := range r.found {
		run := found.value
		onFirstPage, open := r.at.Open[run.ID]
		if run.Status != "completed" {
			r.at.Open[run.ID] = onFirstPage || lists(r.first, run.ID)
			continue
		}
		delete(r.at.Open, run.ID)
		known, dealtWith := r.at.Ended[run.ID]
		if run.UpdatedAt.Before(r.at.Since) && !open || dealtWith && known.Attempt >= run.Attempt && !run.UpdatedAt.After(known.At) {
			continue
		}
		end := runEnd{At: run.UpdatedAt, Attempt: run.Attempt}
		if run.Conclusion == "success" || failed(run.Conclusion) {
			end.Series = run.series()
		}
		r.at.Ended[run.ID], ended = end, append(ended, found)
	}
	for _, found := range ended {
		if err := r.ended(ctx, found); errors.Is(err, channel.ErrMalformed) {
			slog.Warn("GitHub listed something that cannot be read", "repo", r.repo, "error", err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// ended stores failures, and the successes that are news: a recovery, a result
// for a commit that has a Thread, or any while a watch waits for one.
func (r *runPoll) ended(ctx context.Context, found item[workflowRun]) error {
	run := found.value
	in := r.arrival(ctx, "workflow_run", "completed", run.Actor, found.raw)
	news := failed(run.Conclusion) || run.Conclusion == "success" &&
		(in.memory.Is("red", run.series()) || in.memory.Knows(in.memory.Key("@%s", run.HeadSHA)) || in.memory.AwaitsPass())
	if !news || in.memory.Seen(in.runKey(run)) {
		return in.memory.Err
	}
	overtaken := false
	for id, end := range r.at.Ended {
		overtaken = overtaken || id > run.ID && end.Series == run.series() && !end.At.Before(run.UpdatedAt)
	}
	_, err := in.runEnded(run, overtaken)
	return err
}
