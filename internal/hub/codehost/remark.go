package codehost

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"earshot/internal/hub/channel"
	"earshot/internal/lazy"
	"earshot/internal/record"
)

// A remark is a comment on lines, as a model writes it.
type remark struct {
	Path      string `json:"path"`
	Line      int    `json:"line" doc:"In the file as the pull request leaves it. For a range, its last line."`
	StartLine int    `json:"start_line,omitempty"`
	Side      string `json:"side,omitempty" enum:"new old" doc:"old is for removed lines, by their old numbers."`
	Text      string `json:"text"`
	// An empty Suggestion is none, since some models fill in every argument.
	Suggestion string `json:"suggestion,omitempty"`
	Delete     bool   `json:"delete,omitempty" doc:"Suggest that the lines be removed."`
	// Body is what the hosts call Text.
	Body string `json:"body,omitempty" doc:"The same as text."`
}

// Limits on one review.
const (
	maxRemarks = 50
	maxRemark  = 10000
)

func (r remark) old() bool { return record.HasName([]string{"old", "left", "-"}, r.Side) }

func (r remark) lines() (first, last int) {
	first = cmp.Or(r.StartLine, r.Line)
	return min(first, r.Line), max(first, r.Line)
}

func (args reviewArgs) check() error {
	switch {
	case strings.TrimSpace(args.Text) == "":
		return record.Invalid(`"text" is empty; sum the review up in a sentence or two`)
	case len(args.Text) > maxText || len(args.Comments) > maxRemarks:
		return record.Invalid("a review takes a text of up to %d bytes, and up to %d comments; keep what matters most", maxText, maxRemarks)
	}
	for i, r := range args.Comments {
		suggests, fault := r.Suggestion != "" || r.Delete, ""
		switch first, _ := r.lines(); {
		case strings.TrimSpace(r.Path) == "" || first < 1:
			fault = `needs "path", and "line" from 1; what is not about a line belongs in the review's text`
		case strings.TrimSpace(r.Text+r.Body) == "" && !suggests:
			fault = `needs "text"`
		case len(r.Path+r.Text+r.Body+r.Suggestion) > maxRemark:
			fault = fmt.Sprintf("is over %d bytes", maxRemark)
		case !r.old() && !record.HasName([]string{"", "new", "right", "+"}, r.Side):
			fault = `has a "side" that is neither new nor old`
		case suggests && r.old():
			fault = "suggests a change to removed lines; put the suggestion on a line that is there now"
		case r.Suggestion != "" && r.Delete:
			fault = `has both "suggestion" and "delete"`
		default:
			continue
		}
		return record.Invalid("not posted: comment %d %s", i+1, fault)
	}
	return nil
}

// compose gives a review its words. A comment that has no place in the diff goes into its text, and
// moved says why. If none has a place, the numbers are likely to be wrong, and it is refused.
func compose(review *channel.Review, args reviewArgs, files []channel.FileDiff, redact func(string) string) (moved []string, _ error) {
	review.Text = redact(args.Text)
	for _, r := range args.Comments {
		c := r.comment(redact)
		if why := r.place(&c, files); why != "" {
			first, last := r.lines()
			if c.First, c.Last = (channel.DiffLine{New: first}), (channel.DiffLine{New: last}); r.old() {
				c.First, c.Last = channel.DiffLine{Old: first}, channel.DiffLine{Old: last}
			}
			review.Text = channel.Closed(review.Text) + "\n\n" + c.InText()
			moved = append(moved, fmt.Sprintf("- %q, line %s: %s", record.Line(c.Path, 200), channel.LineRange(first, last), why))
		} else {
			review.Comments = append(review.Comments, c)
		}
	}
	if len(moved) > 0 && (len(review.Comments) == 0 || len(review.Text) > maxText) {
		return nil, record.Invalid("not posted, as these comments have no place in the diff at %.7s:\n%s\n"+
			`Mend their lines, or say it in "text"`, review.Commit, strings.Join(moved, "\n"))
	}
	return moved, nil
}

// ownFence is one that a model has put around its suggestion after all.
var ownFence = lazy.Regexp("(?s)^\\s*`{3,}suggestion[^\n]*\n(.*?)`{3,}\\s*$")

func (r remark) comment(redact func(string) string) channel.LineComment {
	c := channel.LineComment{Path: redact(strings.TrimSpace(r.Path)), Text: redact(cmp.Or(r.Text, r.Body))}
	switch code := redact(ownFence().ReplaceAllString(r.Suggestion, "$1")); {
	case strings.Contains(code, "[redacted:"):
		// One click would write the marker over the value.
		c.Text = channel.Closed(c.Text) + "\n\n" + channel.Fenced("", code)
	case r.Suggestion != "" || r.Delete:
		c.Suggestion = &code
	}
	return c
}

// place puts a comment on its lines, or says why it cannot go there.
func (r remark) place(c *channel.LineComment, files []channel.FileDiff) (why string) {
	at := -1
	for _, prefix := range []string{"", "./", "/", "a/", "b/"} {
		if path := strings.TrimPrefix(c.Path, prefix); at < 0 {
			at = slices.IndexFunc(files, func(f channel.FileDiff) bool { return f.Path == path || r.old() && f.OldPath == path })
		}
	}
	if at < 0 {
		return "the diff has no such file"
	}
	file, found := files[at], false
	first, last := r.lines()
	if c.First, c.Last, found = span(file.Patch, r.old(), first, last); !found {
		return "a comment has to lie within one of these ranges: " + record.Line(ranges(file.Patch, r.old()), 500)
	}
	c.Path, c.OldPath = file.Path, file.OldPath
	return ""
}
