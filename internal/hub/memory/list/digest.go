package list

import (
	"cmp"
	"context"
	"slices"
	"time"

	"earshot/internal/hub/memory/period"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// A Digest is what happened in a period, and what is open now.
type Digest struct {
	Since    time.Time `json:"since"`
	Until    time.Time `json:"until,omitzero"`
	Sections []Section `json:"sections"`
	Triggers *Tally    `json:"triggers,omitempty" doc:"All Triggers of the period, machine noise included."`
	Cost     *Cost     `json:"cost,omitempty" doc:"Left out with a filter, as the ledger knows no authors, repositories or places."`
}

// A Section is one list of a digest. Its name as kind, or its cursor, gives it alone.
type Section struct {
	Name  string `json:"name"`
	Title string `json:"title"`
	Page
}

type section struct {
	name, title string
	// now says that it is about the present, whatever the period.
	now  bool
	read func(filter) (Page, error)
}

func ofKinds(condition string, kinds ...string) func(filter) (Page, error) {
	return func(f filter) (Page, error) { return f.triggers(kinds, condition) }
}

// A draft and a deployment under way have the kind of the real thing. The gate alone does not tell them apart, as a bot's
// release is only stored too.
const isShipped = `NOT (t.gate = 'store' AND (t.gate_reason LIKE 'housekeeping%' OR t.gate_reason LIKE '%under way%'))
	AND NOT (` + isFailedDeployment + `)`

// On GitLab, a failed deployment has no kind of its own.
const isFailedDeployment = `t.kind || '' = 'deployment' AND t.summary LIKE '%: failed'`

// isWaking tells a person's message from a bot's, and an alert from a hook's routine news. It has an index.
const isWaking = `t.gate = 'wake' AND NOT t.outside`

// sections is in order of their claim to room.
var sections = []section{
	{"merged", "Merged", false, merged},
	{"failed", "Failed", false, failed},
	{"released", "Releases and deployments", false, ofKinds(isShipped, "release", "deployment")},
	{"opened", "Opened", false, ofKinds("", "pr_opened", "mr_opened", "issue_opened", "pr_reopened", "mr_reopened", "issue_reopened")},
	{"closed", "Closed without a merge", false, ofKinds("", "pr_closed", "mr_closed", "issue_closed")},
	{"reported", "Workers reported", false, ofKinds("", string(record.KindReport))},
	{"asked", "People asked", false, ofKinds(isWaking, string(record.KindMessage))},
	{"waiting", "Waiting for someone", true, waiting},
	{"working", "Workers at work", true, func(f filter) (Page, error) { return f.atAnyTime().workers(atWork) }},
	{"open", "Still open", true, func(f filter) (Page, error) { return f.atAnyTime().threads([]string{"open"}, nil) }},
}

func (f filter) atAnyTime() filter {
	f.period = period.Period{}
	return f
}

// merged names each pull request by its own title, where the event's words cannot be shown: a bot may have done the merge.
func merged(f filter) (Page, error) {
	p, err := f.triggers(onEitherHost("pr_merged"), "")
	if err != nil {
		return p, err
	}
	return p, store.Fill(f.r, p.Items, func(r store.Reader, item Item) (Item, error) {
		if item.Author != "" {
			return item, nil
		}
		t, err := store.Thread(r, item.ThreadID)
		item.Summary = title(t) + " in " + record.Line(t.Repo, 80) + " was merged"
		return item, err
	})
}

// Digest folds a period, by default the last 24 hours. The limit is for each section.
func (l *Lister) Digest(ctx context.Context, viewer store.Viewer, q Query, limit int) (d Digest, _ error) {
	q.What = Digested
	f, err := l.read(ctx, viewer, q, limit)
	if err != nil {
		return d, err
	}
	if f.period.Since.IsZero() && q.Cursor == "" {
		f.period.Since = cmp.Or(f.period.Until, time.Now()).Add(-24 * time.Hour)
	}
	chosen, err := chooseSections(q, f.section)
	if err != nil {
		return d, err
	}
	d.Since, d.Until = f.period.Since, f.period.Until
	for _, s := range chosen {
		f.section = s.name
		page, err := s.read(f)
		if err != nil {
			return d, err
		}
		page.Counts = nil
		d.Sections = append(d.Sections, Section{s.name, s.title, f.finish(page)})
	}
	if len(chosen) < len(sections) {
		return d, nil
	}
	f.limit = 0
	everything, err := f.triggers(nil, "")
	if d.Triggers = &everything.Tally; err != nil || f.narrowed() {
		return d, err
	}
	d.Cost, err = f.cost()
	return d, err
}

// chooseSections goes by a cursor, or else by kind and state. The state "open" is all that is about the present.
func chooseSections(q Query, ofCursor string) ([]section, error) {
	var known []string
	for _, s := range sections {
		known = append(known, s.name)
	}
	given := q.Kind + "," + q.State
	if q.Cursor != "" {
		given = cmp.Or(ofCursor, q.Cursor)
	} else if word(q.State) == "open" && q.Kind == "" {
		given = "waiting,working,open"
	}
	names, err := oneOf("section of a digest", given, known,
		map[string]string{"merge": "merged", "pr_merged": "merged", "failure": "failed", "ci_failed": "failed", "blocked": "waiting"})
	return slices.DeleteFunc(slices.Clone(sections), func(s section) bool { return names != nil && !slices.Contains(names, s.name) }), err
}

// maxGathered bounds each source of a section that is put together in memory.
const maxGathered = 2000

// gathered makes a page of all the items of such a section.
func (f filter) gathered(items []Item, over bool) Page {
	p := Page{Tally: Tally{Total: len(items), Over: over}}
	p.Items = slices.DeleteFunc(items, func(item Item) bool { return item.at.compare(f.position) >= 0 })
	newestFirst(p.Items)
	p.Items = p.Items[:min(len(p.Items), f.limit+1)]
	return p
}
