package search

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"earshot/internal/link"
	"earshot/internal/record"
)

// The limits of an answer.
const (
	maxFiles = 500
	maxHits  = 200
	// maxHitsEach keeps one file among several from filling the answer.
	maxHitsEach = 40
	// Up to fewHits matches come with as much context as fits in contextRoom.
	fewHits     = 12
	contextRoom = 4000
	// notesRoom is kept free for the notes at the end, in which a list of names takes up to namesRoom.
	notesRoom = 600
	namesRoom = 300
)

// contexts are the numbers of lines to try on each side of a match.
var contexts = [...]int{15, 8, 4, 2}

// shown returns a file's path as the other tools take it.
func (s *search) shown(name string) string {
	name = s.scrub(path.Join(s.Name, name))
	if strings.ContainsFunc(name, unicode.IsControl) {
		return strconv.Quote(name)
	}
	return name
}

// fit returns the first of some lines that leave room for the notes, and one at least.
func (s *search) fit(lines []string) []string {
	size := notesRoom
	for i, line := range lines {
		if size += len(line) + 1; size > s.Room && i > 0 {
			return lines[:i]
		}
	}
	return lines
}

func (s *search) listFiles() string {
	var lines []string
	for _, name := range s.files[:min(len(s.files), maxFiles)] {
		lines = append(lines, s.shown(name))
	}
	switch lines = s.fit(lines); {
	case len(lines) == 0:
		lines = []string{s.skipping("No file fits the glob.")}
	case len(lines) < len(s.files):
		lines = append(lines, fmt.Sprintf("[%d of %d files; narrow the path or the glob]", len(lines), len(s.files)))
	}
	return s.finish(lines)
}

func (s *search) listHits(found []fileHits) string {
	var large []string
	total := 0
	for _, file := range found {
		if file.binary {
			return s.shown(file.name) + " is a binary file, which grep does not search; use the shell."
		}
		if total += file.count; file.tooMuch {
			large = append(large, s.shown(file.name))
		}
	}
	found = slices.DeleteFunc(found, func(file fileHits) bool { return file.count == 0 })
	lines := s.withContext(found, total)
	switch {
	case total == 0:
		lines = []string{s.noMatch()}
	case lines == nil:
		lines = s.withoutContext(found, total)
	}
	if len(large) > 0 {
		lines = append(lines, fmt.Sprintf("[Over %d MiB, so left to the shell: %s]", link.MaxFileSize>>20, some(large)))
	}
	return s.finish(lines)
}

// withContext returns nil if no context fits. Context has the form that a read gives, which spares the path on every line.
func (s *search) withContext(found []fileHits, total int) []string {
	if total > fewHits {
		return nil
	}
	for _, reach := range contexts {
		var lines []string
		for _, file := range found {
			byNumber := map[int]string{}
			for number, text := range file.near {
				if slices.ContainsFunc(file.hits, func(h hit) bool { return max(h.number-number, number-h.number) <= reach }) {
					byNumber[number] = fmt.Sprintf("%d\t%s", number, text)
				}
			}
			for _, h := range file.hits {
				byNumber[h.number] = h.line(s.shown(file.name))
			}
			for _, number := range slices.Sorted(maps.Keys(byNumber)) {
				if len(lines) > 0 && byNumber[number-1] == "" {
					lines = append(lines, "--")
				}
				lines = append(lines, byNumber[number])
			}
		}
		if len(strings.Join(lines, "\n")) <= min(contextRoom, s.Room-notesRoom) {
			return lines
		}
	}
	return nil
}

func (h hit) line(file string) string { return fmt.Sprintf("%s:%d:%s", file, h.number, h.text) }

func (s *search) withoutContext(found []fileHits, total int) []string {
	each := maxHits
	if len(found) > 1 && total > maxHits {
		each = maxHitsEach
	}
	var lines []string
	for _, file := range found {
		for _, h := range file.hits[:min(len(file.hits), each, maxHits-len(lines))] {
			lines = append(lines, h.line(s.shown(file.name)))
		}
	}
	if lines = s.fit(lines); len(lines) == total {
		return lines
	}
	var more []string
	left := len(lines)
	for _, file := range found {
		listed := min(file.count, each, left)
		if left -= listed; listed < file.count {
			more = append(more, fmt.Sprintf("%s (%d)", s.shown(file.name), file.count-listed))
		}
	}
	count := strconv.Itoa(total)
	if total >= maxCounted {
		count = fmt.Sprintf("%d or more", maxCounted)
	}
	return append(lines, fmt.Sprintf("[%d of %s matching lines; narrow the pattern, the path or the glob. More in: %s]",
		len(lines), count, some(more)))
}

func (s *search) noMatch() string {
	text := fmt.Sprintf("No match in %d files.", len(s.files))
	switch {
	case len(s.files) == 0 && s.Glob != nil:
		text = "No file fits the glob."
	case len(s.files) == 1:
		text = "No match in " + s.shown(s.files[0]) + "."
	}
	if strings.Contains(s.Pattern.String(), `\|`) {
		text += ` Here \| is a plain bar; write a|b for either.`
	}
	if strings.Contains(s.Pattern.String(), `\n`) || strings.Contains(s.Pattern.String(), "\n") {
		text += " A match lies within one line."
	}
	return s.skipping(text)
}

func (s *search) skipping(text string) string {
	if s.ignored {
		return text + " What git ignores was left out; to search it, name it in path."
	}
	return text
}

func (s *search) finish(lines []string) string {
	if s.unfinished != "" {
		lines = append(lines, "["+s.unfinished+"; narrow the path or the glob]")
	}
	return record.Storable(strings.Join(lines, "\n"))
}

// some names the first few of a list.
func some(names []string) string {
	size := 0
	for i, name := range names {
		if size += len(name) + len(", "); size > namesRoom && i > 0 {
			return fmt.Sprintf("%s and %d more", strings.Join(names[:i], ", "), len(names)-i)
		}
	}
	return strings.Join(names, ", ")
}
