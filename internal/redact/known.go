package redact

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"
)

const (
	// The first MinLength bytes of a needle hold this many runs of four bytes,
	// so looking at one position in this many misses none.
	knownStride = MinLength - 3
	// maxWrapGap bounds a line break and the indentation after it.
	maxWrapGap = 40
)

// A needle is one form of a known value.
type needle struct {
	text  string
	owner *owner // nil for a marker, which stays as it is
	wraps bool   // line breaks may interrupt it
}

type owner struct {
	marker  string
	finding Finding
}

// An index finds needles.
type index struct {
	needles []needle    // sorted by text
	heads   []uint64    // the first eight bytes of each, big-endian and so sorted too
	grams   bloomFilter // each run of four bytes in a head
	starts  bloomFilter // each head
}

func newIndex(values []knownValue) *index {
	var needles []needle
	var markers []string
	for _, value := range values {
		o := &owner{marker(value.finding.Name), value.finding}
		markers = append(markers, o.marker)
		needles = appendNeedles(needles, value.text, o)
	}
	if len(needles) == 0 {
		return nil
	}
	x := buildIndex(needles)

	// A value such as "password" occurs in markers, which must survive it.
	for _, m := range append(markers, patterns().markers...) {
		if _, found := (&Scrubber{known: x, knownOnly: true}).String(m); len(found) > 0 {
			needles = append(needles, needle{text: m})
		}
	}
	if len(needles) > len(x.needles) {
		x = buildIndex(needles)
	}
	return x
}

func appendNeedles(needles []needle, value string, o *owner) []needle {
	for _, form := range plainForms(value) {
		if len(form) >= MinLength {
			needles = append(needles, needle{form, o, false})
		}
	}
	for _, form := range wholeForms(value) {
		needles = append(needles, needle{form, o, true})
	}
	for _, form := range encodedForms(value) {
		// A line that ends with less than a head has gone out by the time that
		// the next one shows what it was. The rest is a needle of its own.
		for skip := 0; skip < MinLength && len(form)-skip >= MinLength; skip++ {
			needles = append(needles, needle{form[skip:], o, true})
		}
	}
	return needles
}

func buildIndex(needles []needle) *index {
	x := &index{needles: slices.Clone(needles), heads: make([]uint64, len(needles))}
	slices.SortFunc(x.needles, func(a, b needle) int { return cmp.Compare(a.text, b.text) })
	for i, n := range x.needles {
		head := []byte(n.text[:MinLength])
		x.heads[i] = binary.BigEndian.Uint64(head)
		x.starts.add(x.heads[i])
		for at := range knownStride {
			x.grams.add(load32(head[at:]))
		}
	}
	return x
}

// next returns the first position from pos at which a head may start, or else
// the first from which too little text is left to tell.
func (x *index) next(text []byte, pos int) int {
	const step = 2 * knownStride
	grams, starts := &x.grams, &x.starts
	for ; pos+step+MinLength <= len(text); pos += step {
		window := text[pos : pos+step+MinLength]
		if grams.has(load32(window[knownStride-1:]))|grams.has(load32(window[step-1:])) == 0 {
			continue
		}
		for at := range step {
			head := window[at : at+MinLength]
			if starts.has(binary.BigEndian.Uint64(head)) != 0 && grams.has(load32(head))&grams.has(load32(head[4:])) != 0 {
				return pos + at
			}
		}
	}
	for pos+MinLength <= len(text) && starts.has(binary.BigEndian.Uint64(text[pos:])) == 0 {
		pos++
	}
	return pos
}

// longest returns the needle that reaches furthest from the cursor.
func (x *index) longest(c *cursor) (best *needle, end int) {
	start, rest := c.pos, c.text[c.pos:]
	var head [MinLength]byte
	size := copy(head[:], rest)
	key := binary.BigEndian.Uint64(head[:])
	i, _ := slices.BinarySearch(x.heads, key)
	if size < MinLength {
		c.needsMore = i < len(x.needles) && x.needles[i].text[:size] == string(rest)
		return nil, 0
	}
	for ; i < len(x.heads) && x.heads[i] == key; i++ {
		c.pos = start + MinLength
		if n := &x.needles[i]; n.matchRest(c) && c.pos > end {
			best, end = n, c.pos
		}
	}
	return best, end
}

func (n *needle) matchRest(c *cursor) bool {
	for i := MinLength; i < len(n.text); i++ {
		if n.wraps && c.peek() != int(n.text[i]) {
			skipLineBreak(c)
		}
		if c.peek() != int(n.text[i]) {
			return false
		}
		c.pos++
	}
	return true
}

// skipLineBreak passes one line break, plain or escaped, and any indentation.
func skipLineBreak(c *cursor) {
	if c.acceptAny("\n", "\r\n", `\n`, `\r\n`) != "" {
		c.span(blanks, maxWrapGap)
	}
}

// A finder is an [index] or a [traceIndex].
type finder interface {
	next(text []byte, pos int) int
	longest(c *cursor) (best *needle, end int)
}

// A knownScanner hides the needles of a finder, if it has one.
type knownScanner struct {
	finder
	last *owner
	// cursor is here because one that goes to an interface would be allocated.
	cursor cursor
}

func (s *knownScanner) scan(p *pass) {
	if s.finder == nil {
		p.pos = len(p.text)
	}
	for ; p.pos < len(p.text); p.pos++ {
		p.pos = s.next(p.text, p.pos)
		s.cursor = cursor{text: p.text, pos: p.pos}
		n, end := s.longest(&s.cursor)
		if s.cursor.needsMore && !p.final {
			return
		}
		// Scanning goes on inside a match, since two values may overlap.
		if n == nil || end <= p.done {
			continue
		}
		overlaps := p.pos < p.done
		switch {
		case n.owner == nil:
			p.replace(p.pos, end, string(p.text[max(p.pos, p.done):end]))
		case overlaps && n.owner == s.last:
			p.replace(p.pos, end, "")
		case !overlaps && splitsEscape(p):
			p.replace(p.pos, end, `\`+n.owner.marker)
		default:
			p.replace(p.pos, end, n.owner.marker)
		}
		if s.last = n.owner; n.owner != nil {
			p.found.add(n.owner.finding)
		}
	}
}

// splitsEscape reports whether the match starts at the n of a \n, say. The
// backslash has gone out, and needs a second one for JSON to stay valid.
func splitsEscape(p *pass) bool {
	before := string(p.text[max(p.pos-lookBehind, p.floor, 0):p.pos])
	backslashes := len(before) - len(strings.TrimRight(before, `\`))
	return backslashes%2 == 1 && strings.IndexByte(`"\/bfnrtu`, p.text[p.pos]) >= 0
}
