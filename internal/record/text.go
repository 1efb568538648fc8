package record

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxSummary is the most characters in a one-line summary.
const MaxSummary = 200

// Line folds text to one line of at most limit characters.
func Line(text string, limit int) string {
	// Clip looks past the cut, to know an ID.
	enough := limit + longestID
	line, gap := make([]rune, 0, min(len(text), enough+1)), false
	// No character takes more than four bytes; the rest is room for spaces.
	for _, r := range Head(strings.TrimSpace(text), limit*16) {
		if r = printable(r); unicode.IsSpace(r) {
			gap = true
			continue
		}
		if gap {
			line, gap = append(line, ' '), false
		}
		if line = append(line, r); len(line) >= enough {
			break
		}
	}
	if len(line) <= limit {
		return string(line)
	}
	return Clip(string(line), len(string(line[:limit-1]))) + "…"
}

// Clip is [Head] that halves no ID, since a part of one would pass for a whole.
func Clip(text string, limit int) string {
	head := Head(text, limit)
	if len(head) == len(text) || !inID(rune(text[len(head)])) {
		return head
	}
	before := strings.TrimRightFunc(head, inID)
	if opensID(text[len(before):]) {
		return before
	}
	return head
}

// Head returns at most limit bytes from the start of text, in whole characters.
func Head(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	limit = max(limit, 0)
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit]
}

// Tail returns at most limit bytes from the end of text, in whole characters.
func Tail(text string, limit int) string {
	start := max(len(text)-max(limit, 0), 0)
	for start > 0 && start < len(text) && !utf8.RuneStart(text[start]) {
		start++
	}
	return text[start:]
}

// HasName reports whether a list has a name in any case, which is how services compare handles, labels and repositories.
func HasName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}

// Storable makes text valid UTF-8 without NUL, which both databases accept.
func Storable(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}

// Printable replaces whatever could drive a terminal or reorder the text
// around it. Line feeds and tabs stay.
func Printable(text string) string {
	return strings.Map(printable, strings.ReplaceAll(text, "\r\n", "\n"))
}

// ShellQuoted makes any text one word for a shell.
func ShellQuoted(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

func printable(r rune) rune {
	switch {
	case ' ' <= r && r <= '~', r == '\n', r == '\t':
		return r
	case r == '\r':
		return '\n'
	case unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r):
		return unicode.ReplacementChar
	}
	return r
}
