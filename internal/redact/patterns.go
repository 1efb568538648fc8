package redact

import (
	"encoding/binary"
	"strings"
	"sync"
)

// maxValue is the most of a value that a pattern reads before it decides. It
// bounds the hold-back, and the work on text made of nothing but anchors. The
// rest of a longer value is dropped unread.
const maxValue = 512

// A rule recognises a secret by the text that starts with its anchor.
type rule struct {
	anchor string   // three bytes or more
	fold   bool     // the anchor is in lower case, and matches either
	then   *charset // what can follow an anchor of only three bytes
	// match starts after the anchor. Before is what led up to the anchor.
	match func(c *cursor, before []byte) (hit, bool)
}

// A hit is a secret that runs from start to the cursor.
type hit struct {
	start   int
	name    string
	certain bool
	chars   *charset // what the value is made of, should it outrun maxValue
}

type ruleSet struct {
	byFirst [256][]rule
	// grams marks the three bytes that start an anchor, and the three that
	// follow its first byte, so looking at every other position misses none.
	grams   [1 << 15]uint8
	markers []string
}

var patterns = sync.OnceValue(func() *ruleSet {
	set := &ruleSet{}
	for _, name := range []string{assignedName, headerName, urlPasswordName, keyBlockName} {
		set.markers = append(set.markers, marker(name))
	}
	rules := contextRules()
	for _, s := range shapes() {
		set.markers = append(set.markers, marker(s.name))
		for prefix := range strings.FieldsSeq(s.prefixes) {
			rules = append(rules, s.rule(prefix))
		}
	}
	for _, r := range rules {
		set.add(r)
	}
	return set
})

const (
	firstGram = 1 << iota
	secondGram
)

// gram returns the entry for the low three bytes of word, in either case.
func (s *ruleSet) gram(word uint64) *uint8 {
	return &s.grams[uint32(word|0x202020)*(0x9E3779<<8)>>17]
}

func (s *ruleSet) add(r rule) {
	first := r.anchor[0]
	s.byFirst[first] = append(s.byFirst[first], r)
	if r.fold && smalls[first] {
		s.byFirst[first-'a'+'A'] = append(s.byFirst[first-'a'+'A'], r)
	}
	word := load32(append([]byte(r.anchor), 0))
	*s.gram(word) |= firstGram
	*s.gram(word >> 8) |= secondGram
	if len(r.anchor) == 3 {
		for b, ok := range r.then {
			if ok {
				*s.gram(word>>8 | uint64(b)<<16) |= secondGram
			}
		}
	}
}

// next returns the first position from pos at which an anchor may start.
func (s *ruleSet) next(text []byte, pos int) int {
	const step = 8
	for ; pos+step+4 <= len(text); pos += step {
		window := text[pos : pos+step+4]
		low, high := binary.LittleEndian.Uint64(window), binary.LittleEndian.Uint64(window[4:])
		if *s.gram(low >> 8)|*s.gram(low >> 24)|*s.gram(high >> 8)|*s.gram(high >> 24) == 0 {
			continue
		}
		for at := range step {
			if word := load32(window[at:]); *s.gram(word)&(*s.gram(word >> 8)>>1)&firstGram != 0 {
				return pos + at
			}
		}
	}
	return pos
}

// A patternScanner hides what its rules recognise.
type patternScanner struct {
	overflow *charset     // set inside a value that outran maxValue
	collect  func(Secret) // if set, the text must come whole
}

func (s *patternScanner) scan(p *pass) {
	rules := patterns()
	for p.pos < len(p.text) {
		if s.overflow != nil {
			s.dropOverflow(p)
			continue
		}
		p.pos = rules.next(p.text, p.pos)
		c := cursor{text: p.text}
		h, ok := rules.match(p, &c, p.pos)
		if ok && h.start > p.pos {
			h = rules.identify(p, &c, h)
		}
		if c.starved && !p.final {
			return
		}
		if !ok {
			p.pos++
			continue
		}
		s.scanUpTo(p, h.start)
		p.found.add(Finding{Name: h.name, Certain: h.certain, Fingerprint: fingerprint(p.text[h.start:c.pos])})
		p.replace(h.start, c.pos, marker(h.name))
		if p.pos = c.pos; c.pos-h.start >= maxValue {
			s.overflow = h.chars
		}
		if s.collect != nil {
			if s.overflow != nil {
				c.span(s.overflow, len(p.text))
			}
			s.collect(Secret{h.name, string(p.text[h.start:c.pos])})
		}
	}
}

// scanUpTo scrubs what stands between an anchor and its value, such as the
// user in a URL.
func (s *patternScanner) scanUpTo(p *pass, end int) {
	text, final := p.text, p.final
	p.text, p.final, p.pos = text[:end], true, p.pos+1
	s.scan(p)
	p.text, p.final = text, final
}

func (s *ruleSet) match(p *pass, c *cursor, at int) (hit, bool) {
	for _, r := range s.byFirst[p.text[at]] {
		if c.pos = at; !c.match(r.anchor, r.fold) {
			continue
		}
		if h, ok := r.match(c, p.text[max(at-lookBehind, p.floor, 0):at]); ok {
			return h, true
		}
	}
	return hit{}, false
}

// identify names a value that was found by its place, if it has a known shape.
func (s *ruleSet) identify(p *pass, c *cursor, h hit) hit {
	end := c.pos
	if shaped, ok := s.match(p, c, h.start); ok && shaped.start == h.start {
		h.name, h.certain, end = shaped.name, shaped.certain, max(end, c.pos)
	}
	c.pos = end
	return h
}

func (s *patternScanner) dropOverflow(p *pass) {
	c := cursor{text: p.text, pos: p.pos}
	c.span(s.overflow, len(p.text)+1)
	p.pos, p.done, p.floor = c.pos, c.pos, c.pos
	if !c.starved {
		s.overflow = nil
	}
}
