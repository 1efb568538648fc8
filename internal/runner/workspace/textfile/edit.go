package textfile

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"earshot/internal/link"
)

const (
	maxEdits = 100
	// maxListed is how many lines an answer names.
	maxListed = 20
)

// Edit makes edits one after another, all or none. It returns the file's bytes, and words for where they changed.
func (f *File) Edit(edits []link.Edit) (data []byte, where string, err error) {
	if len(edits) == 0 || len(edits) > maxEdits {
		return nil, "", unchanged(fmt.Errorf("a call takes 1 to %d edits, and this has %d", maxEdits, len(edits)))
	}
	if err := f.checkChangeable(); err != nil {
		return nil, "", err
	}
	// A model cannot see that the last line has no end, so it has one for the time being.
	first, lent := f, ""
	if v := f.view(f.secrets); v.shown != "" && !strings.HasSuffix(v.shown, "\n") {
		lent = v.endOfLine(len(v.shown))
		first = f.with(f.text + lent)
	}
	now, count := first, 0
	var lines []int
	for i, edit := range edits {
		m, err := now.find(edit)
		if err != nil && i > 0 {
			err = first.explainLater(edit, err)
		}
		if err == nil {
			now, err = now.replace(m.view, m.places, len(m.old), m.replacement)
		}
		if err != nil && len(edits) > 1 {
			err = fmt.Errorf("edit %d of %d failed, so none was made: %w", i+1, len(edits), err)
		}
		if err != nil {
			return nil, "", unchanged(err)
		}
		lines, count = m.moved(append(lines, m.lines()...)), count+len(m.places)
	}
	text := strings.TrimSuffix(now.text, lent)
	if lent != "" && strings.HasSuffix(now.text, "\n") && !strings.HasSuffix(f.text, "\r") {
		text = strings.TrimRight(strings.TrimSuffix(now.text, "\n"), "\r") // another line, with another end, may be the last now
	}
	data, err = f.encode(text)
	slices.Sort(lines)
	return data, listLines(lines, count), err
}

// moved returns where some lines are once the match has been replaced.
func (m match) moved(lines []int) []int {
	changed, added := m.lines(), strings.Count(m.replacement, "\n")-strings.Count(m.old, "\n")
	for i, line := range lines {
		above, _ := slices.BinarySearch(changed, line)
		lines[i] = max(line+above*added, 1)
	}
	return lines
}

// A match is where an edit applies.
type match struct {
	*view
	old, replacement string
	places           []int
}

var errAmbiguous = errors.New("old_text occurs")

// find looks in the text that is shown, so that no answer tells of a part of a secret.
func (f *File) find(edit link.Edit) (m match, err error) {
	old, replacement := edit.Old, edit.New
	if f.hasMark() && strings.HasPrefix(old, byteOrderMark) {
		old, replacement = old[len(byteOrderMark):], strings.TrimPrefix(replacement, byteOrderMark)
	}
	if strings.Contains(old, "\r\n") {
		old, replacement = strings.ReplaceAll(old, "\r\n", "\n"), strings.ReplaceAll(replacement, "\r\n", "\n")
	}
	switch {
	case old == "":
		return m, errors.New("old_text is empty; give the exact text, or use write_file for a whole file")
	case edit.Old == edit.New:
		return m, errors.New("old_text and new_text are the same")
	case old == replacement:
		return m, errors.New("edit_file keeps a file's line ends and byte order mark; change those with the shell")
	}
	shown := f.view(f.secrets)
	m.view = shown
	if m.old, m.replacement, err = m.uncut(old, replacement); err != nil {
		return m, err
	}
	if m.search(edit.All); len(m.places) == 0 && len(f.secrets) > 0 {
		m.view = f.view(f.spelledOut(m.old))
		m.search(edit.All)
	}
	switch {
	case len(m.places) == 0:
		return m, shown.explainMissing(m.old)
	case len(m.places) > 1 && !edit.All:
		return m, fmt.Errorf("%w %d times, at %s; include more of the lines around the one you mean, or set replace_all",
			errAmbiguous, len(m.places), listLines(m.lines(), len(m.places)))
	case f.Legacy():
		return m, m.checkWholeCharacters()
	}
	return m, nil
}

// search finds the places. Where there must be only one, those that overlap count too.
func (m *match) search(all bool) {
	for at := 0; ; at++ {
		i := strings.Index(m.shown[at:], m.old)
		if i < 0 {
			return
		}
		if at += i; m.splits(at) || m.splits(at+len(m.old)) {
			continue
		}
		if m.places = append(m.places, at); all || len(m.places) > 1 {
			at += len(m.old) - 1
		}
	}
}

// checkWholeCharacters minds encodings such as Shift-JIS and GBK, where a character's second byte may look like a letter.
func (m *match) checkWholeCharacters() error {
	if m.old[0] < '@' || m.old[0] >= utf8.RuneSelf {
		return nil
	}
	for _, at := range m.places {
		if start := m.offset(at); start > 0 && m.text[start-1] >= utf8.RuneSelf {
			return fmt.Errorf("it is not UTF-8, and on line %d old_text may begin in the middle of a character; begin it further left", m.line(at))
		}
	}
	return nil
}

func (m *match) lines() (lines []int) {
	for _, at := range m.places[:min(len(m.places), maxListed)] {
		lines = append(lines, m.line(at))
	}
	return lines
}

// listLines names the first few lines of count places.
func listLines(lines []int, count int) string {
	if count == 1 {
		return fmt.Sprintf("line %d", lines[0])
	}
	var numbers []string
	for _, line := range lines[:min(len(lines), maxListed)] {
		numbers = append(numbers, strconv.Itoa(line))
	}
	list := "lines " + strings.Join(numbers, ", ")
	if count > len(numbers) {
		list += fmt.Sprintf(" and %d more", count-len(numbers))
	}
	return list
}

// explainLater tells why an edit failed after others in terms of the file as it still is.
func (f *File) explainLater(edit link.Edit, failure error) error {
	_, err := f.find(edit)
	switch ambiguous := errors.Is(failure, errAmbiguous); {
	case err != nil && ambiguous == errors.Is(err, errAmbiguous):
		return err
	case ambiguous:
		return fmt.Errorf("once the edits before it are made, %w", failure)
	}
	return errors.New("an edit before it changes its old_text; edits are made in order, so join those that overlap into one")
}
