package codehost

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"earshot/internal/hub/channel"
	"earshot/internal/lazy"
)

// A row is one line of a patch.
type row struct {
	channel.DiffLine
	text string
}

// number is the row's on the old side or the new one, and 0 if it is not there.
func (r row) number(old bool) int {
	if old {
		return r.Old
	}
	return r.New
}

var hunkHeader = lazy.Regexp(`^@@ -(\d+)(?:,\d+)? \+(\d+)`)

// hunks reads a patch.
func hunks(patch string) (all [][]row) {
	var next channel.DiffLine
	for text := range strings.Lines(patch) {
		text = strings.TrimRight(text, "\r\n")
		if header := hunkHeader().FindStringSubmatch(text); header != nil {
			next.Old, _ = strconv.Atoi(header[1]) // The pattern has only digits.
			next.New, _ = strconv.Atoi(header[2])
			all = append(all, nil)
			continue
		}
		if len(all) == 0 || strings.HasPrefix(text, `\`) {
			continue
		}
		r := row{text: text}
		if !strings.HasPrefix(text, "+") {
			r.Old, next.Old = next.Old, next.Old+1
		}
		if !strings.HasPrefix(text, "-") {
			r.New, next.New = next.New, next.New+1
		}
		all[len(all)-1] = append(all[len(all)-1], r)
	}
	return all
}

// numbered spares a model from counting lines, which it does badly.
func numbered(patch string) string {
	var text strings.Builder
	for i, hunk := range hunks(patch) {
		if i > 0 {
			text.WriteString("…\n")
		}
		for _, r := range hunk {
			fmt.Fprintf(&text, "%d %s\n", cmp.Or(r.New, r.Old), r.text)
		}
	}
	return text.String()
}

// span finds two lines of one side, which have to be in one hunk.
func span(patch string, old bool, from, to int) (first, last channel.DiffLine, found bool) {
	for _, hunk := range hunks(patch) {
		first = channel.DiffLine{}
		for _, r := range hunk {
			if r.number(old) == from {
				first = r.DiffLine
			}
			if r.number(old) == to && first != (channel.DiffLine{}) {
				return first, r.DiffLine, true
			}
		}
	}
	return first, last, false
}

// ranges names the lines of one side that can take a comment: "1-7, 40-52".
func ranges(patch string, old bool) string {
	var all []string
	for _, hunk := range hunks(patch) {
		var first, last int
		for _, r := range hunk {
			first, last = cmp.Or(first, r.number(old)), cmp.Or(r.number(old), last)
		}
		if first != 0 {
			all = append(all, channel.LineRange(first, last))
		}
	}
	return cmp.Or(strings.Join(all, ", "), "none")
}
