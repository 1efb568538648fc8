package chat

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"earshot/internal/link"
	"earshot/internal/record"
)

// shownLines is how much of a person's own long message is shown back to them.
const shownLines = 12

// trigger sets one thing that was said. One from another Thread says which.
func (s Style) trigger(t record.Trigger, elsewhere bool) string {
	author := record.Line(t.Sender(), 40)
	who, color, what := author, cyan, ""
	switch t.Kind {
	case record.KindReply:
		if color = green; !record.WorkerPrefix.Names(author) {
			who = "earshot"
		}
	case record.KindReport:
		state, _, _ := strings.Cut(t.Summary, ":")
		if color, what = green, " reports: "+record.Line(state, 20); state != string(record.WorkerDone) {
			color = yellow
		}
	case record.KindNotice:
		who, color = "notice", yellow
	case record.KindMessage:
	default:
		return s.tinted(dim, "· "+record.Line(t.Summary, record.MaxSummary), indent, indent+"  ")
	}
	about := when(t.Time) + " " + record.Line(t.ID, 40)
	if elsewhere {
		about += " in " + record.Line(t.ThreadID, 80)
	}
	if t.Outside {
		about += ", from someone who is not trusted"
	}
	return "\n" + s.paint(bold+";"+color, who) + s.paint(color, what) + "  " + s.paint(dim, about) + "\n" + s.body(t)
}

func (s Style) body(t record.Trigger) string {
	text, cut := t.Text, t.TextSize > int64(len(t.Text))
	switch lines := linesOf(text); {
	case t.Forgotten:
		return indent + s.paint(dim, "(forgotten)")
	case text == "":
		text = t.Summary
	case t.Kind == record.KindMessage && len(lines) > shownLines:
		text, cut = strings.Join(lines[:shownLines], "\n"), true
	}
	if cut {
		return s.markdown(text) + "\n" + indent + s.paint(dim, "… /recall "+record.Line(t.ID, 40)+" has the rest")
	}
	return s.markdown(text)
}

func when(t time.Time) string {
	if t = t.Local(); t.Format(time.DateOnly) != time.Now().Format(time.DateOnly) {
		return t.Format("Jan 2 15:04")
	}
	return t.Format("15:04")
}

// Diff sets a patch for a person to read.
func (s Style) Diff(patch link.Patch) string {
	if patch.Diff == "" {
		return "There is nothing to apply."
	}
	// A lone carriage return must not start a line that seems to be part of the patch.
	lines := linesOf(strings.ReplaceAll(patch.Diff, "\r", "␍"))
	inHunk := false
	for i, line := range lines {
		switch {
		case strings.HasPrefix(line, "@@"):
			inHunk, lines[i] = true, s.paint(cyan, line)
		case !inHunk || strings.HasPrefix(line, "diff "):
			inHunk, lines[i] = false, s.paint(bold, line)
		case strings.HasPrefix(line, "+"):
			lines[i] = s.paint(green, line)
		case strings.HasPrefix(line, "-"):
			lines[i] = s.paint(red, line)
		}
	}
	return strings.Join(lines, "\n")
}

// Applied says what applying a patch did.
func Applied(patch link.Patch) string {
	how := "without committing"
	if patch.Committed != "" {
		how = fmt.Sprintf("and committed up to %.12s", patch.Committed)
	}
	text := fmt.Sprintf("Applied %s to %s, %s:", cmp.Or(patch.Branch, "the changes"), Count(len(patch.Files), "file"), how)
	for _, file := range patch.Files {
		text += "\n" + indent + record.Line(file, 200)
	}
	return text
}

// Count is a number with its noun.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
