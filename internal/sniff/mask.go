package sniff

import (
	"strings"
	"unicode/utf8"
)

// A Mask hides the binary data that a command prints among its lines, as `cat` does of a picture.
type Mask struct{ within bool }

// Line returns a line as it is, or a notice for the first of a stretch of binary ones, and false for the rest.
func (m *Mask) Line(line string) (string, bool) {
	was := m.within
	if m.within = false; utf8.ValidString(line) && !strings.Contains(line, "\uFFFD") {
		return line, true
	}
	// Text in an old encoding is not UTF-8 either, and a list may have NUL between its items, but neither has these.
	controls := 0
	for _, c := range []byte(line) {
		if c != 0 && isControl(c) {
			controls++
		}
	}
	if m.within = controls >= 2 && controls*100 > len(line) || was && len(line) < 100 && !isWords(line); !m.within {
		return line, true
	}
	return "[binary data, not shown]", !was
}

// isWords reports whether nearly all of a line is printable ASCII.
func isWords(line string) bool {
	odd := 0
	for _, r := range line {
		if r < ' ' || r > '~' {
			odd++
		}
	}
	return odd*10 < len(line)
}

// Masked applies a [Mask] to a whole text.
func Masked(text string) string {
	var mask Mask
	var kept []string
	for line := range strings.SplitSeq(text, "\n") {
		if line, ok := mask.Line(line); ok {
			kept = append(kept, line)
		}
	}
	return strings.Join(kept, "\n")
}
