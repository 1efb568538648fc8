// Package written reads what a model wrote in its text and a server should have taken out: its reasoning, and its tool calls.
// It is pure: text in, text and calls out.
package written

import (
	"sort"

	"earshot/internal/lazy"
)

const codeOrQuote = "(?s:```.*?```|~~~.*?~~~)|`[^`\n]+`|(?m:^>.*)"

var (
	code = lazy.Regexp(codeOrQuote)
	// A string counts too, so that the arguments of a written call stay whole.
	codeOrString = lazy.Regexp(codeOrQuote + `|"(?:[^"\\\n]|\\.)*"`)
)

// spans are parts of a text, in order, each as its start and end.
type spans [][]int

// around returns the span that holds a position, or nil.
func (s spans) around(at int) []int {
	if i := sort.Search(len(s), func(i int) bool { return s[i][1] > at }); i < len(s) && s[i][0] <= at {
		return s[i]
	}
	return nil
}
