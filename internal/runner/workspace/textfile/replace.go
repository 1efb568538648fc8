package textfile

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"earshot/internal/link"
)

// replace returns the file with replacement at each of some places of its view, which all have size bytes.
func (f *File) replace(v *view, places []int, size int, replacement string) (*File, error) {
	if err := f.checkEncoding(v, replacement); err != nil {
		return nil, err
	}
	var text strings.Builder
	done := 0
	for _, at := range places {
		own, err := v.restore(at, at+size, replacement)
		if err != nil {
			return nil, err
		}
		text.WriteString(v.own(done, at))
		text.WriteString(own)
		// The limit itself is for the encoded file, which is at least two thirds of this.
		if done = at + size; text.Len() > 2*link.MaxFileSize {
			return nil, ErrTooMuch
		}
	}
	text.WriteString(v.own(done, len(v.shown)))
	next := f.with(text.String())
	return next, f.checkSecrets(next, replacement)
}

// checkEncoding refuses text that would leave the file in two encodings.
func (f *File) checkEncoding(v *view, replacement string) error {
	if form := shownByte().FindString(replacement); form != "" && !v.hasBytes && !strings.Contains(v.shown, form) {
		return errors.New(form + " stands for a byte of a file that is not UTF-8, and this file is no such one; " +
			"write the character itself, or copy the bytes with the shell")
	}
	if !f.Legacy() {
		return nil
	}
	has := map[rune]bool{}
	for _, r := range shownByte().ReplaceAllString(v.shown, "") {
		if r >= utf8.RuneSelf {
			has[r] = true
		}
	}
	for _, r := range shownByte().ReplaceAllString(replacement, "") {
		if r >= utf8.RuneSelf && !has[r] {
			return fmt.Errorf("it is not UTF-8, so the bytes for %q in it are not known; write each byte as read_file shows them, "+
				"such as ‹E9› for é in Latin-1, or use an ASCII escape, or convert the file with iconv", r)
		}
	}
	return nil
}

// restore returns the file's own form of a text that takes the place of shown[from:to].
func (v *view) restore(from, to int, text string) (string, error) {
	head, tail := v.common(from, to, text)
	middle, secrets := text[head:len(text)-tail], v.secretsIn(from, to)
	// Where markers move or go, the ends that two texts share may be alike by chance, and hide different values.
	if len(v.secretsIn(from+head, to-tail)) > 0 || len(secrets) > 0 && strings.Contains(middle, "[redacted:") {
		values, err := v.valuesFor(from, to, text)
		return v.restoreLines(from, to, text, values), err
	}
	return v.own(from, from+head) + v.restoreLines(from+head, to-tail, middle, nil) + v.own(to-tail, to), nil
}

// common returns how many bytes shown[from:to] shares with text at its start, and then at its end.
func (v *view) common(from, to int, text string) (head, tail int) {
	old := v.shown[from:to]
	shortest := min(len(old), len(text))
	for head < shortest && old[head] == text[head] {
		head++
	}
	for v.splits(from + head) {
		head--
	}
	for head+tail < shortest && old[len(old)-tail-1] == text[len(text)-tail-1] {
		tail++
	}
	for tail > 0 && (v.splits(to-tail) || strings.HasSuffix(text[:len(text)-tail], "\r")) {
		tail--
	}
	return head, tail
}

// restoreLines gives each line of text that shown[from:to] has too its own bytes, and any other the line end of its neighbour.
func (v *view) restoreLines(from, to int, text string, values *strings.Replacer) string {
	if len(v.swaps) == 0 {
		return text
	}
	end, had := "\n", v.linesIn(from, to)
	if strings.Contains(text, "\n") {
		end = v.endOfLine(from)
	}
	var own strings.Builder
	for line := range strings.Lines(text) {
		if same := had[line]; len(same) > 0 {
			own.WriteString(same[0])
			had[line] = same[min(1, len(same)-1):]
			if i := len(strings.TrimRight(same[0], "\r\n")); i < len(same[0]) {
				end = same[0][i:]
			}
			continue
		}
		if body, ends := strings.CutSuffix(line, "\n"); ends && !strings.HasSuffix(body, "\r") {
			line = body + end
		}
		if v.hasBytes {
			line = toBytes(line)
		}
		if values != nil {
			line = values.Replace(line)
		}
		own.WriteString(line)
	}
	return own.String()
}

// linesIn returns the file's own forms of each line of shown[from:to], in order.
func (v *view) linesIn(from, to int) map[string][]string {
	lines := map[string][]string{}
	for line := range strings.Lines(v.shown[from:to]) {
		if !v.splits(from) && !v.splits(from+len(line)) {
			lines[line] = append(lines[line], v.own(from, from+len(line)))
		}
		from += len(line)
	}
	return lines
}
