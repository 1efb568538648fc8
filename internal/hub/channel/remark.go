package channel

import (
	"fmt"
	"strconv"

	"earshot/internal/record"
)

// InText writes a comment out with its place, for where it cannot stand on its lines.
func (c LineComment) InText() string {
	first, last, side := c.First.New, c.Last.New, ""
	if first == 0 || last == 0 {
		first, last, side = c.First.Old, c.Last.Old, " before the change"
	}
	text := fmt.Sprintf("On `%s`, line %s%s:\n\n%s", record.Line(c.Path, 300), LineRange(first, last), side, Closed(c.Text))
	switch {
	case c.Suggestion == nil:
		return text
	case *c.Suggestion == "":
		return text + "\n\nSuggested: remove it."
	}
	return text + "\n\nSuggested:\n\n" + Fenced("", *c.Suggestion)
}

// InText writes a review out as one text.
func (r Review) InText() string {
	text := Closed(r.Text)
	for _, c := range r.Comments {
		text += "\n\n" + c.InText()
	}
	return text
}

// LineRange is "3" or "3-5".
func LineRange(first, last int) string {
	if first == last {
		return strconv.Itoa(first)
	}
	return fmt.Sprintf("%d-%d", first, last)
}
