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
	"slices"
	"strings"
	"sync"

	"earshot/internal/hub/memory/period"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// Bounds on a search.
const (
	MaxQuery     = 2000
	MaxPhrasings = 6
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
	// Also has other phrasings of the same question.
	Also []string
	period.Period
	Thread, Author string
	Mode           Mode
	Cursor         string
	Limit          int
	// Unfolded gives each near-duplicate a hit of its own.
	Unfolded bool
	// Step is the one in which an agent asks, or empty for anyone else.
	Step string
	// authors has a term for each name that Author goes by.
	authors []string
}

func (q Query) phrasings() []string {
	return slices.DeleteFunc(append([]string{q.Text}, q.Also...), func(text string) bool { return strings.TrimSpace(text) == "" })
}

// Search returns what a viewer may see of the best matches. It finds what was
// stored just before, unless the index is far behind.
func (ix *Index) Search(ctx context.Context, viewer store.Viewer, q Query) (Results, error) {
	r := ix.DB.Read(ctx)
	if err := ix.check(r, viewer, q); err != nil {
		return Results{}, err
	}
	skip, err := store.ParseCursor(q.Cursor)
	if err != nil {
		return Results{}, err
	}
	var behind string
	if !ix.indexNewest(ctx) {
		behind = "the index is catching up"
	}
	h := ix.newHunt(r, viewer, q)
	s, err := loadState(r)
	if err != nil {
		return Results{}, err
	}
	h.gather(s)
	skipped := h.readSkipped()
	found, problem, err := ix.rank(ctx, h)
	if err != nil {
		return Results{}, err
	}
	results := h.page(found, int(min(skip, int64(len(found)))))
	results.Degraded, results.Skipped = cmp.Or(problem, behind), skipped
	return results, h.err
}

func (ix *Index) check(r store.Reader, viewer store.Viewer, q Query) error {
	switch size := len(strings.Join(q.phrasings(), "")); {
	case strings.TrimSpace(q.Text) == "":
		return record.Invalid("the query is empty; give a few words to look for, or use list to go by time, state or person")
	case size > MaxQuery:
		return record.Invalid("the query has %d bytes, over the limit of %d; use a few telling words", size, MaxQuery)
	case len(q.Also) >= MaxPhrasings:
		return record.Invalid("there are %d phrasings, over the limit of %d; leave some out", len(q.Also)+1, MaxPhrasings)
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

func (ix *Index) rank(ctx context.Context, h *hunt) (found []scored, problem string, err error) {
	lists, err := ix.byVector(ctx, h.viewer, h.q, h.q.phrasings())
	if err != nil {
		problem = "search by meaning is incomplete: " + err.Error()
	}
	for _, near := range slices.Concat(lists...) {
		h.load(`SELECT `+candidateColumns+` FROM search_docs d WHERE d.doc = $1`, near.doc)
	}
	if !h.q.Unfolded {
		fold(h.newestFirst(h.passes))
	}
	for i, near := range lists {
		lists[i] = h.byMeaning(near)
	}
	if h.q.Mode != VectorOnly {
		for _, asked := range h.phrasings {
			lists = append(lists, h.byWords(asked))
		}
	}
	return fuse(lists), problem, cmp.Or(ctx.Err(), h.err)
}
