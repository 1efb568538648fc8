package search

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"earshot/internal/hub/memory/recall"
	"earshot/internal/record"
	"earshot/internal/sniff"
)

// A Hit is one record that was found.
type Hit struct {
	ID       string    `json:"id"`
	ThreadID string    `json:"thread_id" doc:"Empty for a Note."`
	Summary  string    `json:"summary" doc:"A stranger's words are left out."`
	Time     time.Time `json:"time"`
	Match    string    `json:"match,omitempty" doc:"The line that matches best, unless the summary has it or it is a stranger's."`
	Line     int       `json:"line,omitempty" doc:"That line's number, if it is in a log."`
	Indirect bool      `json:"indirect,omitempty" doc:"It has none of the words: its neighbours, its Thread's title or its meaning match."`
	Similar  *Similar  `json:"similar,omitempty"`

	// next is the cursor that goes on after it.
	next int
}

// Similar is the older near-duplicates that a hit stands for.
type Similar struct {
	Count  int      `json:"count"`
	OrMore bool     `json:"or_more,omitempty" doc:"There were too many to count."`
	IDs    []string `json:"ids" doc:"The newest few."`
}

// Results is a page of hits, best first.
type Results struct {
	Items      []Hit    `json:"items"`
	Total      int      `json:"total" doc:"The hits on all pages."`
	NextCursor string   `json:"next_cursor"`
	HasMore    bool     `json:"has_more"`
	Degraded   string   `json:"degraded,omitempty" doc:"Why the results may be incomplete."`
	Skipped    []string `json:"skipped,omitempty" doc:"Long records that may have a word of the query and were not read for it. Recall them with grep."`
}

func (h *hunt) page(found []scored, next int) Results {
	results := Results{Items: []Hit{}, Total: len(found)}
	for limit := cmp.Or(max(h.q.Limit, 0), DefaultLimit); next < len(found) && len(results.Items) < limit; next++ {
		if hit, err := h.hitOf(h.candidates[found[next].doc]); err == nil {
			hit.next = next + 1
			results.Items = append(results.Items, hit)
		} else if !record.Refused(err) {
			h.err = cmp.Or(h.err, err)
		}
	}
	results.NextCursor, results.HasMore = strconv.Itoa(next), next < len(found)
	return results
}

// hitOf reads what it shows from the record, so that is never stale.
func (h *hunt) hitOf(c *candidate) (hit Hit, err error) {
	const few = 3
	hit = Hit{ID: c.id, ThreadID: c.threadID, Time: time.UnixMilli(c.created).UTC(), Indirect: c.has == 0}
	if hit.Summary, err = recall.Summary(h.r, h.viewer, c.id); err != nil {
		return hit, err
	}
	if r := h.read(c); !r.unshown {
		if match := record.Line(sniff.Masked(r.best.text), passageBytes); !repeats(hit.Summary, match) {
			hit.Match, hit.Line = match, r.best.line
		}
	}
	if len(c.similar) > 0 {
		hit.Similar = &Similar{Count: len(c.similar), OrMore: c.has != 0 && c.has&^h.common == 0}
		for _, other := range c.similar[:min(len(c.similar), few)] {
			hit.Similar.IDs = append(hit.Similar.IDs, other.id)
		}
	}
	return hit, nil
}

// repeats reports whether a summary has a line already. It may begin with a person's name where the line has their handle.
func repeats(summary, line string) bool {
	_, rest, _ := strings.Cut(line, " ")
	return strings.Contains(summary, line) || strings.Contains(rest, " ") && strings.HasSuffix(summary, " "+rest)
}

// Quote is the matching line, with its number if it has one.
func (hit Hit) Quote() string {
	if hit.Line > 0 {
		return "> line " + strconv.Itoa(hit.Line) + ": " + hit.Match
	}
	return "> " + hit.Match
}

// String is as in "12 more like it".
func (s Similar) String() string {
	if s.OrMore {
		return strconv.Itoa(s.Count) + "+ more like it"
	}
	return strconv.Itoa(s.Count) + " more like it"
}
