// Package list answers questions that have no words to search for: what happened, and what is open.
//
// [Lister.List] pages through Triggers, Threads or Workers, newest first, with their total. [Lister.Digest] folds a
// period into what a person wants to hear of it. Both only read, and show neither a stranger's words nor what is
// someone else's alone.
package list

import (
	"context"
	"slices"
	"strings"
	"time"

	"earshot/internal/config"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// What can be listed.
const (
	Triggers = "triggers"
	Threads  = "threads"
	Workers  = "workers"
	Digested = "digest"
)

// A Lister lists the records of one database.
type Lister struct {
	DB     *store.DB
	Config *config.Live
}

// A Query is what to list, as a person or a model wrote it. It is also the tool's arguments, so every word in its tags is paid for.
type Query struct {
	What   string `json:"what" enum:"triggers threads workers digest"`
	Since  string `json:"since,omitempty" doc:"yesterday, monday, a date or 7d"`
	Until  string `json:"until,omitempty" doc:"Exclusive."`
	State  string `json:"state,omitempty"`
	Kind   string `json:"kind,omitempty"`
	Author string `json:"author,omitempty"`
	Repo   string `json:"repo,omitempty"`
	Place  string `json:"place,omitempty"`
	Cursor string `json:"cursor,omitempty"`
}

// An Item is one line of a list.
type Item struct {
	ID       string    `json:"id"`
	ThreadID string    `json:"thread_id,omitempty"`
	Kind     string    `json:"kind,omitempty"`
	State    string    `json:"state,omitempty"`
	Author   string    `json:"author,omitempty" doc:"Who sent it, opened it or asked for it. Empty for a stranger."`
	Summary  string    `json:"summary" doc:"A stranger's words are left out."`
	Time     time.Time `json:"time" doc:"When it happened, or last changed."`
	Count    int       `json:"count,omitempty" doc:"In a digest, how many events of one failure it stands for."`
	Since    string    `json:"since_then,omitempty" doc:"In a digest, what has become of a failure."`
	WaitsFor string    `json:"waits_for,omitempty" doc:"In a digest, who has to act."`

	at position
}

// A Tally is how many records fit a query.
type Tally struct {
	Total  int            `json:"total"`
	Over   bool           `json:"total_is_lower_bound,omitempty" doc:"Counting stopped here; there are more."`
	Counts map[string]int `json:"counts,omitempty" doc:"The total by kind for Triggers, and by state for Workers, pull requests and issues."`
}

// A Page is one stretch of a list, newest first.
type Page struct {
	Items      []Item `json:"items"`
	NextCursor string `json:"next_cursor"`
	HasMore    bool   `json:"has_more"`
	Tally

	// from is the cursor that it began at.
	from cursor
}

// cut keeps the first items of a page, and has its cursor go on after them.
func (p Page) cut(length int) Page {
	next := p.from
	if len(p.Items) > length {
		p.Items, p.HasMore = p.Items[:length], true
	}
	if len(p.Items) > 0 {
		next.position = p.Items[len(p.Items)-1].at
	}
	p.Items, p.NextCursor = append([]Item{}, p.Items...), next.String()
	return p
}

// A Listing is a page, and the period that its query was read as.
type Listing struct {
	Page
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// List returns a page of the Triggers, Threads or Workers that a viewer may see. A limit of zero is the default.
func (l *Lister) List(ctx context.Context, viewer store.Viewer, q Query, limit int) (Listing, error) {
	list := map[string]func(filter, Query) (Page, error){Triggers: listTriggers, Threads: listThreads, Workers: listWorkers}[q.what()]
	if list == nil {
		return Listing{}, record.Invalid("%q cannot be listed; use one of: triggers, threads, workers, digest", record.Line(q.What, 40))
	}
	f, err := l.read(ctx, viewer, q, limit)
	if err != nil {
		return Listing{}, err
	}
	page, err := list(f, q)
	return Listing{f.finish(page), f.period.Since, f.period.Until}, err
}

func (q Query) what() string {
	if what := word(q.What); slices.Contains([]string{"trigger", "thread", "worker"}, what) {
		return what + "s"
	}
	return word(q.What)
}

func word(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

// maxValues bounds the kinds or states of one query, as each may cost a statement.
const maxValues = 16

// choose reads a list of values. Meaning returns those that one word stands for, and known is for the refusal if there are none.
func choose(name, text string, known []string, meaning func(string) []string) (chosen []string, _ error) {
	for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == '|' }) {
		if part = word(part); part == "all" || part == "any" {
			return nil, nil
		}
		found := meaning(part)
		if len(found) == 0 && part != "" {
			return nil, unknown(name, part, known)
		}
		chosen = append(chosen, found...)
	}
	slices.Sort(chosen)
	if chosen = slices.Compact(chosen); len(chosen) > maxValues {
		return nil, record.Invalid("%s has over %d values; name fewer, or none for all", name, maxValues)
	}
	return chosen, nil
}

// oneOf is [choose] for a fixed set of words, which may be in the plural or have another name.
func oneOf(name, text string, known []string, others map[string]string) ([]string, error) {
	return choose(name, text, known, func(given string) []string {
		given = strings.NewReplacer(" ", "_", "-", "_").Replace(given)
		for _, spelling := range []string{given, strings.TrimSuffix(given, "s")} {
			if slices.Contains(known, spelling) {
				return []string{spelling}
			} else if other, ok := others[spelling]; ok {
				return strings.Fields(other)
			}
		}
		return nil
	})
}

func unknown(name, given string, known []string) error {
	if len(known) == 0 {
		return record.Invalid("there is no %s %q, nor any other yet; leave it out", name, record.Line(given, 60))
	}
	return record.Invalid("there is no %s %q; use one of: %s", name, record.Line(given, 60), record.Line(strings.Join(known, ", "), 800))
}
