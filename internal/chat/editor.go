package chat

import (
	"slices"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"

	"earshot/internal/record"
)

const maxHistory = 200

// An editor is the input. It keeps a paste as it came, tabs and all.
type editor struct {
	text   []rune
	cursor int
	// history has what was entered. While back entries of it are being looked
	// through, aside holds the unfinished text.
	history []string
	back    int
	aside   string
}

func (e *editor) set(text string) {
	e.text = []rune(text)
	e.cursor = len(e.text)
}

func (e *editor) insert(text string) {
	added := []rune(text)
	e.text = slices.Insert(e.text, e.cursor, added...)
	e.cursor += len(added)
}

// take empties the editor into its history.
func (e *editor) take() string {
	text := string(e.text)
	if strings.TrimSpace(text) != "" {
		e.history = append(e.history[max(len(e.history)-maxHistory, 0):], text)
	}
	e.back = 0
	e.set("")
	return text
}

// press handles an editing key, with a shell's bindings, and reports whether it was one.
func (e *editor) press(key string) bool {
	switch key {
	case "ctrl+j", "alt+enter", "shift+enter":
		e.insert("\n")
	case "left", "ctrl+b":
		e.cursor = max(e.cursor-1, 0)
	case "right", "ctrl+f":
		e.cursor = min(e.cursor+1, len(e.text))
	case "alt+left", "ctrl+left", "alt+b":
		e.cursor = e.wordStart()
	case "alt+right", "ctrl+right", "alt+f":
		e.cursor = e.forward(e.forward(e.cursor, unicode.IsSpace), inWord)
	case "home", "ctrl+a":
		e.cursor = e.backward(e.cursor, inLine)
	case "end", "ctrl+e":
		e.cursor = e.forward(e.cursor, inLine)
	case "backspace", "ctrl+h":
		e.remove(max(e.cursor-1, 0), e.cursor)
	case "delete", "ctrl+d":
		e.remove(e.cursor, min(e.cursor+1, len(e.text)))
	case "ctrl+w", "alt+backspace":
		e.remove(e.wordStart(), e.cursor)
	case "ctrl+u":
		e.remove(e.backward(e.cursor, inLine), e.cursor)
	case "ctrl+k":
		e.remove(e.cursor, e.forward(e.cursor, inLine))
	case "up", "ctrl+p":
		e.up()
	case "down", "ctrl+n":
		e.down()
	default:
		return false
	}
	return true
}

func inLine(r rune) bool { return r != '\n' }
func inWord(r rune) bool { return !unicode.IsSpace(r) }

func (e *editor) backward(at int, while func(rune) bool) int {
	for at > 0 && while(e.text[at-1]) {
		at--
	}
	return at
}

func (e *editor) forward(at int, while func(rune) bool) int {
	for at < len(e.text) && while(e.text[at]) {
		at++
	}
	return at
}

func (e *editor) wordStart() int { return e.backward(e.backward(e.cursor, unicode.IsSpace), inWord) }

func (e *editor) remove(from, to int) { e.text, e.cursor = slices.Delete(e.text, from, to), from }

func (e *editor) up() {
	if start := e.backward(e.cursor, inLine); start > 0 {
		e.cursor = min(e.backward(start-1, inLine)+e.cursor-start, start-1)
	} else if e.back < len(e.history) {
		if e.back++; e.back == 1 {
			e.aside = string(e.text)
		}
		e.set(e.history[len(e.history)-e.back])
	}
}

func (e *editor) down() {
	switch end := e.forward(e.cursor, inLine); {
	case end < len(e.text):
		e.cursor = min(end+1+e.cursor-e.backward(e.cursor, inLine), e.forward(end+1, inLine))
	case e.back == 1:
		e.back = 0
		e.set(e.aside)
	case e.back > 1:
		e.back--
		e.set(e.history[len(e.history)-e.back])
	}
}

// complete extends the word before the cursor as far as the candidates agree.
func (e *editor) complete(candidates []string) {
	word := string(e.text[e.backward(e.cursor, inWord):e.cursor])
	candidates = slices.DeleteFunc(candidates, func(c string) bool { return word == "" || !strings.HasPrefix(c, word) })
	if len(candidates) == 0 {
		return
	}
	first, last := slices.Min(candidates)+" ", slices.Max(candidates)+" "
	for !strings.HasPrefix(last, first) {
		first = first[:len(first)-1]
	}
	e.insert(strings.ToValidUTF8(first[len(word):], "")) // two names may share half a letter
}

// rows lays out the text around the cursor, and says where the cursor is.
func (e *editor) rows(width, limit int) (rows []string, x, y int) {
	// However long a paste, only what could be on the screen is laid out.
	from, to := max(e.cursor-2*width*limit, 0), min(e.cursor+width*limit, len(e.text))
	row, used := "", 0
	for i := from; i <= to; i++ {
		cell := " "
		if i < to {
			cell = strings.ReplaceAll(record.Printable(string(e.text[i])), "\t", "    ")
		}
		size := ansi.StringWidth(cell)
		// A line's end takes no room, unless the cursor stands on it.
		if used+size > width || i == e.cursor && used >= width {
			rows, row, used = append(rows, row), "", 0
		}
		if i == e.cursor {
			x, y = used, len(rows)
		}
		if cell == "\n" || i == to {
			rows, row, used = append(rows, row), "", 0
		} else {
			row, used = row+cell, used+size
		}
	}
	top := max(y-limit+1, 0)
	return rows[top:min(top+limit, len(rows))], x, y - top
}
