package textfile

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"earshot/internal/lazy"
	"earshot/internal/record"
)

// maxCuts bounds the cut lines in one change, since the file is searched for each.
const maxCuts = 200

var cutLine = lazy.Regexp(`(?m)^(.*)( \[(\d{1,9}) more bytes in this line; the shell can show them\])$`)

// Shorten cuts a line after limit bytes, with a note that a change may quote.
func Shorten(line string, limit int) string {
	head := record.Head(line, limit)
	if head == line {
		return line
	}
	return fmt.Sprintf("%s [%d more bytes in this line; the shell can show them]", head, len(line)-len(head))
}

// Around returns some limit bytes of a line, about an offset in it.
func Around(line string, at, limit int) string {
	if len(line) <= limit {
		return line
	}
	if rest := record.Tail(line, max(len(line)-at+limit/3, limit)); rest != line {
		line = "…" + rest
	}
	if head := record.Head(line, limit+len("…")); head != line {
		return head + "…"
	}
	return line
}

// uncut puts the rest of each line in place of the note that [Shorten] left, in the two texts of a change.
func (v *view) uncut(old, replacement string) (_, _ string, err error) {
	quoted, cuts := map[string][]string{}, 0
	whole := func(line string) string {
		parts := cutLine().FindStringSubmatch(line)
		head, note := parts[1], parts[2]
		if cuts++; cuts <= maxCuts && strings.Contains(v.shown, note) {
			return line // the file has those very words
		}
		size, _ := strconv.Atoi(parts[3]) // it has nine digits at most
		var rests []string
		if cuts <= maxCuts {
			rests = v.restsOf(head, size)
		}
		if len(rests) == 0 {
			rests = quoted[note] // the change is in the part that was shown
		}
		if len(rests) != 1 {
			err = errors.New("the note" + note + " is not the file's text, and the line that it was cut from is not clear; " +
				"use edit_file on a short part of that line, without the note")
			return line
		}
		if len(quoted[note]) == 0 || quoted[note][0] != rests[0] {
			quoted[note] = append(quoted[note], rests[0])
		}
		return head + rests[0]
	}
	expand := func(text string) string {
		if !strings.Contains(text, " more bytes in this line;") {
			return text
		}
		return cutLine().ReplaceAllStringFunc(text, whole)
	}
	old = expand(old)
	replacement = expand(replacement)
	return old, replacement, err
}

// restsOf returns up to two different ends of lines that have size bytes, and follow head.
func (v *view) restsOf(head string, size int) (rests []string) {
	for line := range strings.SplitSeq(v.shown, "\n") {
		cut := len(line) - size
		if cut <= 0 || !strings.HasSuffix(line[:cut], head) || len(rests) > 0 && rests[0] == line[cut:] {
			continue
		}
		if rests = append(rests, line[cut:]); len(rests) == 2 {
			break
		}
	}
	return rests
}
