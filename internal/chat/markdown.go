package chat

import (
	"strings"

	"earshot/internal/lazy"
)

// indent sets a body off from headings, so that no text can pose as one.
const indent = "  "

var (
	emphasis = lazy.Regexp("`[^`]+`|\\*\\*[^*`\\s][^*`]*\\*\\*")
	listMark = lazy.Regexp(`^ *(?:[-*+] |\d+[.)] )?`)
)

// markdown sets a model's text line by line. It only tints and wraps: a link's
// address, and anything that it does not know, stay as they were written.
func (s Style) markdown(text string) string {
	var rows []string
	fenced := false
	for _, line := range linesOf(text) {
		switch trimmed := strings.TrimSpace(line); {
		case strings.HasPrefix(trimmed, "```"):
			fenced = !fenced
			rows = append(rows, indent+s.paint(dim, line))
		case trimmed == "":
			rows = append(rows, "")
		case fenced || strings.HasPrefix(trimmed, "|"):
			rows = append(rows, indent+line)
		case strings.HasPrefix(line, "#"):
			rows = append(rows, s.tinted(bold, line, indent, indent))
		default:
			mark := listMark().FindString(line)
			rows = append(rows, s.wrap(s.emphasize(line[len(mark):]), indent+mark, indent+strings.Repeat(" ", len(mark)))...)
		}
	}
	return strings.Join(rows, "\n")
}

// emphasize paints word by word, so that a wrap never splits a colour.
func (s Style) emphasize(line string) string {
	if !s.Color {
		return line
	}
	return emphasis().ReplaceAllStringFunc(line, func(span string) string {
		color, mark := bold, "*"
		if span[0] == '`' {
			color, mark = cyan, "`"
		}
		words := strings.Split(strings.Trim(span, mark), " ")
		for i, word := range words {
			words[i] = s.paint(color, word)
		}
		return strings.Join(words, " ")
	})
}
