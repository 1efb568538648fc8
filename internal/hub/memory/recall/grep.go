package recall

import (
	"fmt"
	"regexp"
	"strings"

	"earshot/internal/hub/agent/window"
	"earshot/internal/record"
)

const (
	maxPattern = 300
	// A matching line is shown from a little before the match, up to matchWidth bytes.
	matchLead, matchWidth = 120, 400
	noMatch               = "No line matches."
)

// compile ignores case. A pattern also matches as plain text, so that one such
// as "retry(" or "a[0]" finds what its writer meant.
func compile(pattern string) (*regexp.Regexp, error) {
	if len(pattern) > maxPattern {
		return nil, record.Invalid("grep has %d bytes, over the limit of %d; use a shorter pattern", len(pattern), maxPattern)
	}
	pattern = record.Storable(pattern)
	literal := "(?i)" + regexp.QuoteMeta(pattern)
	if either, err := regexp.Compile(literal + "|" + pattern); err == nil {
		return either, nil
	}
	return regexp.Compile(literal)
}

// grep returns the matching lines from an offset on. Those of the last part
// have their numbers, which a cursor can name. A digest's have their own.
func (c content) grep(pattern string, offset int64, tokens int) (page, error) {
	matcher, err := compile(pattern)
	if err != nil {
		return page{}, err
	}
	var found []string
	next := c.size()
	for _, p := range c.parts() {
		err := p.eachLine(func(l line) bool {
			if l.offset+int64(len(l.text)) <= offset {
				return true
			}
			text := strings.TrimRight(string(l.text), "\r\n")
			at := matcher.FindStringIndex(text)
			if at == nil {
				return true
			}
			shown := around(text, at[0])
			if p.start == c.last().start && c.dropped == 0 {
				shown = fmt.Sprintf("%d: %s", l.number, shown)
			}
			if shown = "> " + shown; len(found) == 0 {
				shown = window.Head(shown, tokens-1)
			}
			if tokens -= window.Tokens(shown) + 1; tokens < 0 {
				next = l.offset
				return false
			}
			found = append(found, shown)
			return true
		})
		if err != nil {
			return page{}, err
		}
		if tokens < 0 {
			break
		}
	}
	if len(found) == 0 {
		found = []string{noMatch}
	}
	return c.until(strings.Join(found, "\n"), next), nil
}

func around(text string, at int) string {
	if len(text) > matchWidth && at > matchLead {
		text = "…" + record.Tail(text, len(text)-at+matchLead)
	}
	return record.Line(record.Storable(text), matchWidth)
}
