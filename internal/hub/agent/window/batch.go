package window

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"earshot/internal/record"
)

// An Item is a waking Trigger, with what an agent needs to judge it.
type Item struct {
	Trigger record.Trigger
	Thread  record.Thread
	// Note is from whoever delivered it.
	Note string
	// Before has the few messages that led up to it and have not been shown.
	Before []record.Trigger
	// Files are its attachments, and FilesBefore those of the messages before it.
	Files, FilesBefore []record.Attachment
}

// A Fold is the Triggers of one Thread that only tell.
type Fold struct {
	Count  int
	Latest record.Trigger
	Note   string
}

// A Style is how much of each Trigger an agent is shown.
type Style struct {
	// Message is the most tokens of a person's words. A longer one is cut short.
	Message int
	// Detail is the same for any other Trigger; zero shows its summary alone.
	Detail int
}

// preview is the tokens that are shown of a text too long to show whole.
const preview = 100

// Batch renders as many of the items as fit in so many tokens, and always one.
// It returns how many it took.
func Batch(items []Item, style Style, tokens int) (text string, taken int) {
	return list("# New\n\n", items, style, tokens)
}

func list(heading string, items []Item, style Style, tokens int) (text string, taken int) {
	tokens -= Tokens(heading)
	var parts []string
	for _, item := range items {
		part := item.render(style, tokens)
		if taken > 0 && (Tokens(part) > tokens || part != item.render(style, 1<<20)) {
			// It can have the next batch to itself, and be cut no further than needed.
			break
		}
		parts, taken, tokens = append(parts, part), taken+1, tokens-Tokens(part)-2
	}
	if taken == 0 {
		return "", 0
	}
	return heading + strings.Join(parts, "\n\n"), taken
}

func (item Item) render(style Style, tokens int) string {
	t := item.Trigger
	if t.Kind.FromJob() {
		return strings.TrimSpace(t.ID + " " + string(t.Kind) + ": " + t.Summary + "\n" + short(item.Note, tokens/2))
	}
	if t.Forgotten {
		return t.ID + " was forgotten before you read it."
	}
	text := fmt.Sprintf("%s %s from %s in %s%s, %s", t.ID, t.Kind, record.Line(t.Sender(), 40), ThreadName(item.Thread), route(t), Clock(t.Time))
	if t.DeliverTo != "" && t.Kind == record.KindMessage {
		text += "\nA Worker's report on it goes to " + t.DeliverTo + " by itself."
	} else if t.DeliverTo != "" {
		text += "\nA reply or a report on it goes to " + t.DeliverTo + " by itself."
	}
	if item.Note != "" {
		text += "\n" + short(item.Note, (tokens-Tokens(text))/2)
	}
	files := Files(item.Files, (tokens-Tokens(text))/2)
	text += "\n" + item.content(style, tokens-Tokens(text+files)-1) + files
	for _, earlier := range slices.Backward(item.Before) {
		line := "\n  before it: " + Line(earlier)
		for _, a := range item.FilesBefore {
			if a.RecordID == earlier.ID && Tokens(line) < preview {
				line += "\n    with " + FileLine(a)
			}
		}
		if Tokens(text+line) > tokens {
			break
		}
		text += line
	}
	return text
}

// route names the channel that a Trigger came by. Where people also talk to each other, it says why this one came through.
func route(t record.Trigger) string {
	text := ", by " + record.Line(t.Source, 40)
	if t.PrivateTo != "" {
		text += ", in private"
	}
	if t.Kind == record.KindMessage && t.ReplyTo.Channel != "" && !t.Outside && t.GateReason != "" {
		text += " (" + record.Line(t.GateReason, 60) + ")"
	}
	return text
}

// hasMore reports whether a Trigger's body says more than its text. On a code host
// only a failure's does: that of any other event is the payload it was read from.
func (item Item) hasMore() bool {
	t := item.Trigger
	if !t.Attached || t.Kind != record.KindMessage && json.Valid([]byte(t.Text)) {
		return false // a hook with no template has its payload as its text
	}
	return item.Thread.Repo == "" || t.URL == "" || t.Kind == record.KindCIFailed
}

// content is a Trigger's own words as a quotation, with a pointer to the rest.
func (item Item) content(style Style, tokens int) string {
	t := item.Trigger
	if t.Outside {
		return "(from someone who is not trusted; not shown)"
	}
	if t.Kind.InTree() {
		style.Detail = 2 * tokens // It is all that its reader has to go on, so it gets all the room there is.
	}
	words, limit := t.Text, style.Message
	if t.Kind != record.KindMessage || words == "" {
		words, limit = t.Headline(), max(style.Detail, record.MaxSummary*3)
		if style.Detail > 0 && !strings.Contains(t.Summary, t.Text) {
			words = strings.TrimSpace(lead(words, t.Text) + "\n" + t.Text)
		}
	}
	size := t.TextSize
	if item.hasMore() {
		size = max(size, t.BodySize)
	}
	pointer := fmt.Sprintf("\n[%s in all; recall it for the rest]", Size(size))
	limit = min(limit, tokens-Tokens(pointer)-2)
	text := Quote(words)
	if Tokens(text) > limit {
		// Part of a long text says little more than its opening does.
		return Head(text, min(limit, max(preview, style.Detail/2))) + "…" + pointer
	}
	if item.hasMore() || t.TextSize > int64(len(t.Text)) || !strings.Contains(words, t.Text) {
		text += pointer
	}
	return text
}

// lead returns a summary without the opening of the text, if it ends with that.
func lead(summary, text string) string {
	opening := record.Line(text, 2*record.MaxSummary)
	for rest, more := summary, true; more; _, rest, more = strings.Cut(rest, ": ") {
		if strings.HasPrefix(opening, strings.TrimSuffix(rest, "…")) {
			return strings.TrimSpace(strings.TrimSuffix(summary, rest))
		}
	}
	return summary
}

// Folds renders Triggers that only tell, a line for each Thread, within so many
// tokens. Threads is how many there are in all.
func Folds(folds []Fold, threads, tokens int) string {
	if threads == 0 {
		return ""
	}
	text := "# For your information; these need no action\n"
	shown := 0
	for _, fold := range folds {
		line := "\n- " + fold.Latest.ThreadID + ": "
		if fold.Count > 1 {
			line += fmt.Sprintf("%d events, the latest ", fold.Count)
		}
		line += Line(fold.Latest)
		if fold.Note != "" {
			line += " (" + record.Line(fold.Note, 80) + ")"
		}
		if Tokens(text+line)+framing > tokens {
			break
		}
		text, shown = text+line, shown+1
	}
	if threads > shown {
		text += fmt.Sprintf("\n- events in %d more Threads; list has them", threads-shown)
	}
	return text
}

// SecondHand stands in for words that an agent wrote after reading outside content.
const SecondHand = "written after reading outside data; recall it for its words"

// Line is a Trigger on one line. A stranger's words are left out, at second hand too.
func Line(t record.Trigger) string {
	switch {
	case t.Forgotten:
		return t.ID + " (forgotten)"
	case t.Outside:
		return fmt.Sprintf("%s %s from someone who is not trusted", t.ID, t.Kind)
	case t.SecondHand && t.Kind != record.KindReport:
		// A report's summary has only its status.
		t.Summary = SecondHand
	}
	return fmt.Sprintf("%s %s from %s: %s", t.ID, t.Kind, record.Line(t.Sender(), 40), t.Headline())
}

// Task is a Worker's task on one line, unless it is second-hand.
func Task(w record.Worker) string {
	if w.SecondHand {
		return SecondHand
	}
	return record.Line(w.Task, 140)
}

// ThreadName is a Thread's ID and what it is. A stranger's title is left out.
func ThreadName(t record.Thread) string {
	about := fmt.Sprintf("%q", record.Line(t.Title, 70))
	switch {
	case t.Forgotten:
		about = "forgotten"
	case t.Outside:
		about = "opened by someone who is not trusted"
	case t.SecondHand:
		about = "opened by a Worker that had read outside data"
	case t.General:
		about += ", a general conversation"
	}
	if t.Closed {
		about += ", closed"
	}
	if t.Owner != "" {
		about += ", owned by " + t.Owner
	}
	return t.ID + " (" + about + ")"
}

// Quote marks every line of text as somebody's words, so that none of them can
// pass for a line of Earshot's own.
func Quote(text string) string {
	return "> " + strings.ReplaceAll(strings.TrimSpace(lineBreaks.Replace(record.Printable(text))), "\n", "\n> ")
}

var lineBreaks = strings.NewReplacer("\u2028", "\n", "\u2029", "\n")

// Clock writes a time for a model, which has no other clock.
func Clock(t time.Time) string { return t.UTC().Format("Mon 2006-01-02 15:04 MST") }
