package list

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"earshot/internal/record"
)

// A Style is how one kind of reader is shown lists.
type Style struct {
	Zone *time.Location
	// Call writes a query as that reader would make it.
	Call func(Query) string
}

// Listing writes a page, with its total and the way to the rest.
func (s Style) Listing(q Query, l Listing) string {
	heading := l.of(map[string]string{Triggers: "Trigger", Threads: "Thread", Workers: "Worker"}[q.what()])
	if heading += s.period(l.Since, l.Until); len(l.Items) > 1 {
		heading += ", newest first"
	}
	return heading + l.breakdown() + s.lines(q, l.Page, true)
}

// Digest writes the sections that have anything, and names the others.
func (s Style) Digest(q Query, d Digest) string {
	parts := []string{"Digest" + s.period(d.Since, d.Until)}
	if !slices.ContainsFunc(d.Sections, func(each Section) bool { return !isNow(each.Name) }) {
		parts[0] = "As of now, of any age"
	}
	var empty []string
	for _, each := range d.Sections {
		if each.Total == 0 {
			empty = append(empty, each.Name)
			continue
		}
		rest := q
		rest.State, rest.Kind = "", ""
		parts = append(parts, "# "+each.Title+": "+each.number()+s.lines(rest, each.Page, false))
	}
	var totals []string
	if empty != nil {
		totals = append(totals, "Nothing: "+strings.Join(empty, ", "))
	}
	if d.Triggers != nil {
		totals = append(totals, "In all: "+d.Triggers.of("Trigger")+d.Triggers.breakdown())
	}
	if d.Cost != nil {
		totals = append(totals, d.Cost.String())
	}
	return strings.TrimSpace(strings.Join(append(parts, strings.Join(totals, "\n")), "\n\n"))
}

func isNow(name string) bool {
	return slices.ContainsFunc(sections, func(s section) bool { return s.name == name && s.now })
}

func (s Style) period(since, until time.Time) (text string) {
	const layout = "Mon 2006-01-02 15:04 MST"
	if !since.IsZero() {
		text = " from " + since.In(s.Zone).Format(layout)
	}
	if !until.IsZero() {
		text += " until " + until.In(s.Zone).Format(layout)
	}
	return text
}

func (s Style) lines(q Query, p Page, withKind bool) string {
	var text strings.Builder
	for _, item := range p.Items {
		text.WriteString("\n" + s.line(item, withKind))
	}
	if !p.HasMore {
		return text.String()
	}
	more := "more"
	if left := p.Total - len(p.Items); q.Cursor == "" && left > 0 {
		more = Tally{Total: left, Over: p.Over}.number() + " more"
	}
	// The cursor has the period.
	q.Since, q.Until, q.Cursor = "", "", p.NextCursor
	return text.String() + "\n… " + more + ": " + s.Call(q)
}

// line leaves a Trigger's kind to the title of its section, unless it has no words of its own.
func (s Style) line(item Item, withKind bool) string {
	if !withKind && record.TriggerPrefix.Names(item.ID) && item.Author != "" {
		item.Kind = ""
	}
	head := strings.Fields(item.ID + " " + item.State + " " + item.Kind)
	// A machine's result has the name of whoever wrote the code, which would read as their doing.
	if item.Author != "" && !strings.HasPrefix(item.Summary, item.Author+" ") && (withKind || item.Count == 0) {
		head = append(head, "from", item.Author)
	}
	layout := "Jan 2 15:04"
	if item.Time.Year() != time.Now().Year() {
		layout = "2006 " + layout
	}
	notes := []string{item.ThreadID, item.Time.In(s.Zone).Format(layout), "", item.Since}
	if item.Count > 1 {
		// One run of CI sends several.
		notes[2] = fmt.Sprint(item.Count, " events")
	}
	if item.WaitsFor != "" {
		notes = append(notes, "waits for "+item.WaitsFor)
	}
	notes = slices.DeleteFunc(notes, func(note string) bool { return note == "" })
	return "- " + strings.Join(head, " ") + ": " + record.Line(item.Summary, record.MaxSummary) + " (" + strings.Join(notes, ", ") + ")"
}

func (t Tally) number() string {
	if t.Over {
		return fmt.Sprint("over ", t.Total)
	}
	return fmt.Sprint(t.Total)
}

func (t Tally) of(noun string) string {
	if t.Total != 1 {
		noun += "s"
	}
	return t.number() + " " + noun
}

// namedCounts is how many of the largest counts are written out.
const namedCounts = 8

func (t Tally) breakdown() string {
	names := slices.SortedFunc(maps.Keys(t.Counts), func(a, b string) int { return cmp.Or(t.Counts[b]-t.Counts[a], cmp.Compare(a, b)) })
	if len(names) == 0 {
		return ""
	}
	var parts []string
	rest := t.Total
	for _, name := range names[:min(len(names), namedCounts)] {
		parts, rest = append(parts, fmt.Sprint(t.Counts[name], " ", name)), rest-t.Counts[name]
	}
	if rest > 0 {
		parts = append(parts, fmt.Sprint(rest, " other"))
	}
	return " (" + strings.Join(parts, ", ") + ")"
}

func (c Cost) String() string {
	text := fmt.Sprintf("Cost: $%.2f for %s", c.Dollars, Tally{Total: c.Calls}.of("model call"))
	if c.Unpriced > 0 {
		text += fmt.Sprintf(", %d with no known price", c.Unpriced)
	}
	return text
}
