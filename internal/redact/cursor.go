package redact

import "strings"

const endOfText = -1

// A cursor reads text that may be only the start of a stream. Matchers need not
// care: once one has looked past the end, the cursor needs more, and its answer
// counts only if the stream has ended. This is why chunking changes nothing.
type cursor struct {
	text      []byte
	from      int // where the rule's anchor starts
	pos       int
	needsMore bool
}

func (c *cursor) peek() int {
	if c.pos >= len(c.text) {
		c.needsMore = true
		return endOfText
	}
	return int(c.text[c.pos])
}

// accept passes word if it comes next.
func (c *cursor) accept(word string) bool { return c.match(word, false) }

// match is like accept. With fold, a lower-case word matches either case.
func (c *cursor) match(word string, fold bool) bool {
	start := c.pos
	for i := range len(word) {
		b := c.peek()
		if fold && capitals.has(b) {
			b += 'a' - 'A'
		}
		if b != int(word[i]) {
			c.pos = start
			return false
		}
		c.pos++
	}
	return true
}

// acceptAny passes and returns the first of words that comes next.
func (c *cursor) acceptAny(words ...string) string {
	if len(words) == 0 {
		return ""
	}
	next := c.peek()
	for _, word := range words {
		if int(word[0]) == next && c.accept(word) {
			return word
		}
	}
	return ""
}

// sees reports whether one of words comes next.
func (c *cursor) sees(words ...string) bool {
	word := c.acceptAny(words...)
	c.pos -= len(word)
	return word != ""
}

// span passes and returns up to limit bytes that are in set.
func (c *cursor) span(set *charset, limit int) []byte {
	rest := c.text[c.pos:min(c.pos+max(limit, 0), len(c.text))]
	n := 0
	for n < len(rest) && set[rest[n]] {
		n++
	}
	if c.pos += n; n < limit && c.pos == len(c.text) {
		c.needsMore = true
	}
	return rest[:n]
}

// skipCharacter passes one byte, or one whole escape.
func skipCharacter(c *cursor) {
	switch {
	case c.accept(`\u`):
		c.span(alphanumeric, 4)
	case c.accept(`\`):
		if c.peek() != endOfText {
			c.pos++
		}
	default:
		c.pos++
	}
}

// A charset is a set of bytes.
type charset [256]bool

const (
	digitChars   = "0123456789"
	capitalChars = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	smallChars   = "abcdefghijklmnopqrstuvwxyz"
	alnumChars   = digitChars + capitalChars + smallChars
)

var (
	blanks       = oneOf(" \t")
	digits       = oneOf(digitChars)
	capitals     = oneOf(capitalChars)
	smalls       = oneOf(smallChars)
	letters      = oneOf(capitalChars + smallChars)
	alphanumeric = oneOf(alnumChars)
	identifier   = oneOf(alnumChars + "_")
	dashed       = oneOf(alnumChars + "_-")
	dotted       = oneOf(alnumChars + "_-.")
)

func oneOf(chars string) *charset {
	var set charset
	for i := range len(chars) {
		set[chars[i]] = true
	}
	return &set
}

// printableBut returns the bytes that are neither controls nor in chars.
func printableBut(chars string) *charset {
	var set charset
	for b := int(' '); b < len(set); b++ {
		set[b] = b != 0x7f && strings.IndexByte(chars, byte(b)) < 0
	}
	return &set
}

func (s *charset) has(b int) bool { return b >= 0 && s[b] }

func (s *charset) count(text string) int {
	n := 0
	for i := range len(text) {
		if s[text[i]] {
			n++
		}
	}
	return n
}

func (s *charset) trimEnd(text []byte) []byte {
	for len(text) > 0 && s[text[len(text)-1]] {
		text = text[:len(text)-1]
	}
	return text
}

func (s *charset) all(text string) bool { return !s.finds(text, false) }

func (s *charset) any(text string) bool { return s.finds(text, true) }

func (s *charset) finds(text string, member bool) bool {
	for i := range len(text) {
		if s[text[i]] == member {
			return true
		}
	}
	return false
}
