package chat

import (
	"io"
	"os"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"earshot/internal/record"
)

// A Style says how text is laid out. The zero Style is for a pipe: no colour,
// and no wrapping.
type Style struct {
	Color bool
	Width int
}

// StyleFor returns the Style that suits a writer, and heeds NO_COLOR.
func StyleFor(w io.Writer) Style {
	if !IsTerminal(w) {
		return Style{}
	}
	width, _, _ := term.GetSize(int(w.(*os.File).Fd()))
	return Style{Color: os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb", Width: width}
}

// IsTerminal reports whether a stream is a terminal.
func IsTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Interactive reports whether the chat can take over these streams.
func Interactive(in io.Reader, out io.Writer) bool {
	return IsTerminal(in) && IsTerminal(out) && os.Getenv("TERM") != "dumb"
}

// A textAttr is an SGR code. The terminal's own palette suits light and dark alike.
type textAttr string

const (
	bold    textAttr = "1"
	dim     textAttr = "2"
	red     textAttr = "31"
	green   textAttr = "32"
	yellow  textAttr = "33"
	magenta textAttr = "35"
	cyan    textAttr = "36"
)

func (s Style) paint(color textAttr, text string) string {
	if !s.Color || text == "" {
		return text
	}
	return "\x1b[" + string(color) + "m" + text + "\x1b[m"
}

// cut keeps a line to one row.
func (s Style) cut(line string) string {
	if s.Width == 0 {
		return line
	}
	return ansi.Truncate(line, s.Width-1, "…")
}

// readable is the widest that prose is set, however wide the terminal.
const readable = 110

// wrap breaks a line at spaces only, so that IDs and links stay whole.
func (s Style) wrap(line, first, rest string) []string {
	if s.Width == 0 {
		return []string{first + line}
	}
	var rows []string
	row, width, empty := first, ansi.StringWidth(first), true
	for word := range strings.SplitSeq(line, " ") {
		size := ansi.StringWidth(word)
		if !empty && width+1+size >= min(s.Width, readable) {
			rows, row, width, empty = append(rows, row), rest, ansi.StringWidth(rest), true
		}
		if !empty {
			row, width = row+" ", width+1
		}
		row, width, empty = row+word, width+size, false
	}
	return append(rows, row)
}

// linesOf is the one way from anybody's text to the screen.
func linesOf(text string) []string {
	return strings.Split(strings.ReplaceAll(strings.Trim(record.Printable(text), "\n"), "\t", "    "), "\n")
}

// Paragraph wraps text that is printed beside the chat.
func (s Style) Paragraph(text string) string { return Style{Width: s.Width}.tinted("", text, "", "") }

// tinted wraps text and sets it in one colour.
func (s Style) tinted(color textAttr, text, first, rest string) string {
	var rows []string
	for _, line := range linesOf(text) {
		for _, row := range s.wrap(line, first, rest) {
			rows = append(rows, s.paint(color, row))
		}
		first = rest
	}
	return strings.Join(rows, "\n")
}
