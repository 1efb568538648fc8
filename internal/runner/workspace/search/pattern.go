package search

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"
)

// longLine is the size from which one line can take long enough to need stopping.
const longLine = 64 << 10

// A Pattern is a regular expression, with words of which each match has one. To look
// for those is many times quicker than to redact a file and run the expression.
type Pattern struct {
	*regexp.Regexp
	words []word
}

// A word is in lower case if it is folded.
type word struct {
	text   string
	folded bool
}

// ParsePattern returns nil for an empty text.
func ParsePattern(text string) (*Pattern, error) {
	if text == "" {
		return nil, nil
	}
	if len(text) > maxPattern {
		return nil, fmt.Errorf("the pattern is over %d bytes; search for a short part of it", maxPattern)
	}
	tree, err := syntax.Parse(text, syntax.Perl)
	if err != nil {
		return nil, fmt.Errorf("the pattern is not valid (%s). It is a regular expression without lookaround or backreferences; "+
			"to find this very text, use %s", strings.TrimPrefix(err.Error(), "error parsing regexp: "), regexp.QuoteMeta(text))
	}
	p := &Pattern{}
	// Markers and the numbers of bytes are in no file, so one who asks for them has every file redacted.
	if !strings.Contains(strings.ToLower(text), "redact") && !strings.ContainsAny(text, "‹›") {
		p.words = wordsOf(tree)
	}
	p.Regexp, err = regexp.Compile(text)
	return p, err
}

// wordsOf returns nil if it knows of none.
func wordsOf(tree *syntax.Regexp) (words []word) {
	switch tree.Op {
	case syntax.OpLiteral:
		return literalWord(string(tree.Rune), tree.Flags&syntax.FoldCase != 0)
	case syntax.OpCapture, syntax.OpPlus:
		return wordsOf(tree.Sub[0])
	case syntax.OpConcat:
		for _, part := range tree.Sub {
			if own := wordsOf(part); shortest(own) > shortest(words) {
				words = own
			}
		}
	case syntax.OpAlternate:
		for _, choice := range tree.Sub {
			own := wordsOf(choice)
			if own == nil {
				return nil
			}
			words = append(words, own...)
		}
	}
	return words
}

// literalWord takes the longest part that cannot reach into a marker, and has only one lower case.
func literalWord(text string, folded bool) []word {
	parts := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune("[]\n", r) || folded && r >= utf8.RuneSelf })
	if len(parts) == 0 {
		return nil
	}
	if text = slices.MaxFunc(parts, func(a, b string) int { return len(a) - len(b) }); folded {
		text = strings.ToLower(text)
	}
	return []word{{text, folded}}
}

func shortest(words []word) int {
	if len(words) == 0 {
		return 0
	}
	return len(slices.MinFunc(words, func(a, b word) int { return len(a.text) - len(b.text) }).text)
}

// mayMatch reports whether text has one of the words.
func (p *Pattern) mayMatch(text string) bool {
	lower := ""
	for _, w := range p.words {
		if w.folded && lower == "" {
			lower = strings.ToLower(text)
		}
		if w.folded && strings.Contains(lower, w.text) || strings.Contains(text, w.text) {
			return true
		}
	}
	return p.words == nil
}

// find returns where the first match in a line begins, or -1.
func (p *Pattern) find(ctx context.Context, line string) int {
	var at []int
	switch {
	case !p.mayMatch(line):
	case len(line) < longLine:
		at = p.FindStringIndex(line)
	default:
		at = p.FindReaderIndex(stoppable{ctx, strings.NewReader(line)})
	}
	if at == nil || ctx.Err() != nil {
		return -1
	}
	return at[0]
}

// stoppable is a text that ends when its context does.
type stoppable struct {
	ctx  context.Context
	text *strings.Reader
}

func (s stoppable) ReadRune() (rune, int, error) {
	if s.ctx.Err() != nil {
		return 0, 0, io.EOF
	}
	return s.text.ReadRune()
}
