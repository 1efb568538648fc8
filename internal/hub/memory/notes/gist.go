package notes

import (
	"slices"
	"strings"
)

// A gist is what a lesson says, whatever its wording.
type gist struct {
	// exact has its settings, flags, paths and numbers, in order. One letter there makes another lesson.
	exact []string
	stems words
}

// wording is what two ways of saying one lesson differ in.
const wording vocabulary = "need,needs,needed,require,requires,required,run,runs,running,set,use,using,pass,passes,work,works," +
	"first,here,always,only,to,when,they,them,else,otherwise,fail,fails,variable,environment,repo,repository,workspace,project"

func gistOf(text string) (g gist) {
	var plain words
	for field := range strings.FieldsSeq(text) {
		if field = strings.TrimRight(strings.TrimLeft(field, "`\"'("), "`\"').,;:!"); strings.ContainsAny(field, "=/_-.$0123456789") {
			g.exact = append(g.exact, field)
		} else {
			plain = append(plain, wordsOf(field)...)
		}
	}
	g.stems = slices.DeleteFunc(plain, wording.has).telling()
	return g
}

// within reports whether another says all that this does, and is not mostly about something else.
func (g gist) within(other gist) bool {
	rest := other.exact
	for _, exact := range g.exact {
		i := slices.Index(rest, exact)
		if i < 0 {
			return false
		}
		rest = rest[i+1:]
	}
	size := len(g.exact) + len(g.stems)
	return size > 0 && 2*size >= len(other.exact)+len(other.stems) &&
		g.stems.among(other.stems) == len(g.stems) && g.stems.negated() == other.stems.negated()
}
