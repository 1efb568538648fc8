// Package search finds where to start recalling.
//
// [Index.Search] ranks Triggers, Notes, Workers' tasks and jobs by their words,
// and also by meaning when there is an embeddings model. [Index.Run] fills the
// index behind intake. The index holds nothing that the records do not, so it
// can always be rebuilt, and nothing else depends on it.
package search

import (
	"cmp"
	"context"
	"math"
	"strconv"
	"strings"
	"sync"
	"time"

	"earshot/internal/hub/memory/recall"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// Bounds on a search.
const (
	MaxQuery     = 2000
	DefaultLimit = 20
	MaxResults   = 500
	// ownBatches is how many batches a search indexes itself, to see what is newest.
	ownBatches = 16
)

// An Index is the search index of one database.
type Index struct {
	DB *store.DB
	Meaning

	stepping sync.Mutex
}

// A Mode picks the rankings that a search uses.
type Mode string

// The modes.
const (
	Fused      Mode = ""
	TextOnly   Mode = "text"
	VectorOnly Mode = "vector"
)

// A Query is words to look for, and where. Only Text is required.
type Query struct {
	Text string
	// Since is inclusive, and Until is not.
	Since, Until   time.Time
	Thread, Author string
	Mode           Mode
	Cursor         string
	Limit          int
	// Step is the one in which an agent asks, or empty for anyone else.
	Step string
	// authors has a term for each name that Author goes by.
	authors []string
}

func (q Query) span() (since, until int64) {
	if q.Until.IsZero() {
		return q.Since.UnixMilli(), math.MaxInt64
	}
	return q.Since.UnixMilli(), q.Until.UnixMilli()
}

// A Hit is one record that was found.
type Hit struct {
	ID       string    `json:"id"`
	ThreadID string    `json:"thread_id" doc:"Empty for a Note."`
	Summary  string    `json:"summary" doc:"A stranger's words are left out."`
	Time     time.Time `json:"time"`
}

// Results is a page of hits, best first.
type Results struct {
	Items      []Hit  `json:"items"`
	NextCursor string `json:"next_cursor"`
	HasMore    bool   `json:"has_more"`
	Degraded   string `json:"degraded,omitempty" doc:"Why the results may be incomplete."`
}

// Search returns what a viewer may see of the best matches. It finds what was
// stored just before, unless the index is far behind.
func (ix *Index) Search(ctx context.Context, viewer store.Viewer, q Query) (Results, error) {
	r := ix.DB.Read(ctx)
	if err := ix.check(r, viewer, q); err != nil {
		return Results{}, err
	}
	if q.Author != "" {
		aliases, err := store.Aliases(r, record.Storable(q.Author))
		if err != nil {
			return Results{}, err
		}
		for _, alias := range aliases {
			q.authors = append(q.authors, authorTerm(alias))
		}
	}
	skip, err := store.ParseCursor(q.Cursor)
	if err != nil {
		return Results{}, err
	}
	results := Results{Items: []Hit{}}
	if !ix.indexNewest(ctx) {
		results.Degraded = "the index is catching up"
	}
	found, problem, err := ix.rank(ctx, viewer, q)
	if err != nil {
		return Results{}, err
	}
	results.Degraded = cmp.Or(problem, results.Degraded)
	next := int(min(skip, int64(len(found))))
	for limit := cmp.Or(max(q.Limit, 0), DefaultLimit); next < len(found) && len(results.Items) < limit; next++ {
		if hit, err := hitOf(r, viewer, found[next].doc); err == nil {
			results.Items = append(results.Items, hit)
		} else if !record.Refused(err) {
			return Results{}, err
		}
	}
	results.NextCursor, results.HasMore = strconv.Itoa(next), next < len(found)
	return results, nil
}

func (ix *Index) check(r store.Reader, viewer store.Viewer, q Query) error {
	switch {
	case strings.TrimSpace(q.Text) == "":
		return record.Invalid("the query is empty; give a few words to look for")
	case len(q.Text) > MaxQuery:
		return record.Invalid("the query has %d bytes, over the limit of %d; use a few telling words", len(q.Text), MaxQuery)
	case q.Mode == VectorOnly && ix.embedding() == nil:
		return record.Invalid("there is no embeddings model; set embeddings under [search]")
	case q.Thread != "":
		return store.CheckKind(r, viewer, record.ThreadPrefix, q.Thread)
	}
	return nil
}

// indexNewest indexes what was stored before the search began, if that is little. A
// failure is left for [Index.Run] to report: a full disk must not stop a read.
func (ix *Index) indexNewest(ctx context.Context) (fresh bool) {
	r := ix.DB.Read(ctx)
	last, err := store.LastEvent(r)
	if err != nil {
		return false
	}
	for range ownBatches + 1 {
		s, err := loadState(r)
		if err != nil || s.Format == format && last-s.Text.Event > ownBatches*batchRecords {
			return false
		}
		if s.Format == format && s.Text.Event >= last && s.Text.Walk.Table == 0 {
			return true
		}
		if _, err := ix.step(ctx); err != nil {
			return false
		}
	}
	return false
}

func (ix *Index) rank(ctx context.Context, viewer store.Viewer, q Query) (found []scored, problem string, err error) {
	r := ix.DB.Read(ctx)
	s, err := loadState(r)
	if err != nil {
		return nil, "", err
	}
	if q.Mode != VectorOnly {
		found, err = ix.byText(r, viewer, q, s)
	}
	if err != nil {
		return found, "", err
	}
	near, err := ix.byVector(ctx, viewer, q, []string{q.Text})
	if err != nil {
		problem = "search by meaning is incomplete: " + err.Error()
	}
	return fuse(append(near, found)...), problem, ctx.Err()
}

// fuse adds up reciprocal ranks. The small constant lets one list's best hits
// beat what both lists rank poorly.
func fuse(lists ...[]scored) []scored {
	const damping = 5
	scores := map[int64]float64{}
	for _, list := range lists {
		for rank, hit := range list {
			scores[hit.doc] += 1 / float64(damping+rank)
		}
	}
	return ranked(scores)
}

// hitOf reads the summary from the record, so it is never stale.
func hitOf(r store.Reader, viewer store.Viewer, doc int64) (hit Hit, err error) {
	err = store.Scan(r, []any{&hit.ID, &hit.ThreadID, store.Time(&hit.Time)},
		`SELECT record_id, thread_id, created FROM search_docs WHERE doc = $1`, doc)
	if err != nil {
		return hit, err
	}
	hit.Summary, err = recall.Summary(r, viewer, hit.ID)
	return hit, err
}

// ParseTime reads a filter: a date in UTC, an RFC 3339 time, or an age such as
// 36h or 7d. Empty gives the zero time.
func ParseTime(text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		if t, err := time.Parse(layout, text); err == nil {
			return t, nil
		}
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		return time.Now().AddDate(0, 0, -int(days)), nil
	}
	if age, err := time.ParseDuration(text); err == nil && age >= 0 {
		return time.Now().Add(-age), nil
	}
	return time.Time{}, record.Invalid("%q is not a time; write 2026-03-14, 2026-03-14T09:30:00Z, or an age such as 36h or 7d",
		record.Line(text, 40))
}

// Between sets Since and Until from what [ParseTime] reads.
func (q *Query) Between(since, until string) (err error) {
	if q.Since, err = ParseTime(since); err != nil {
		return err
	}
	q.Until, err = ParseTime(until)
	return err
}
