package redact

import (
	"encoding/binary"
	"math/bits"
	"slices"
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
	match func(c *cursor, before []byte) *hit
}

// A hit is a secret that runs from start to the cursor, or else a followUp.
type hit struct {
	start    int
	name     string
	certain  bool
	chars    *charset // what the value is made of, should it outrun maxValue
	followUp *followUp
}

// when returns h if it is a hit indeed.
func (h *hit) when(found bool) *hit {
	if !found {
		return nil
	}
	return h
}

type ruleSet struct {
	firsts charset // what anchors start with
	byHead [1 << 10][]rule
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
	secondGram = 1 << iota
	firstGram
)

// gram returns the entry for the low three bytes of word, in either case.
func (s *ruleSet) gram(word uint64) *uint8 {
	return &s.grams[uint32(word|0x202020)*(0x85EBCB<<8)>>17]
}

// rulesFor returns the rules that may start with two bytes, in either case.
func (s *ruleSet) rulesFor(a, b byte) *[]rule { return &s.byHead[int(a&31)<<5|int(b&31)] }

func (s *ruleSet) add(r rule) {
	first, rules := r.anchor[0], s.rulesFor(r.anchor[0], r.anchor[1])
	*rules, s.firsts[first] = append(*rules, r), true
	if r.fold && smalls[first] {
		s.firsts[first-'a'+'A'] = true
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
		seen := uint32(*s.gram(low >> 8)) | uint32(*s.gram(low >> 24))<<2 | uint32(*s.gram(high >> 8))<<4 | uint32(*s.gram(high >> 24))<<6
		// Each bit stands for the position at which its anchor would start.
		for ; seen != 0; seen &= seen - 1 {
			at := bits.TrailingZeros32(seen)
			if word := load32(window[at:]); *s.gram(word)&firstGram != 0 && *s.gram(word >> 8)&secondGram != 0 {
				return pos + at
			}
		}
	}
	return pos
}

// A patternScanner hides what its rules recognise.
type patternScanner struct {
	overflow *charset // set inside a value that outran maxValue
	followUp *followUp
	collect  func(Secret) // if set, the text must come whole
}

func (s *patternScanner) scan(p *pass) {
	rules, dsn := patterns(), -1
	c := &cursor{text: p.text}
	for p.pos < len(p.text) {
		if s.overflow != nil {
			s.dropOverflow(p)
			continue
		}
		if dsn < p.pos {
			dsn = nextDSN(p.text, p.pos)
		}
		if s.followUp == nil {
			p.pos = rules.next(p.text[:dsn], p.pos)
		}
		c.needsMore = false
		h, rest := s.match(rules, p, c, p.pos == dsn)
		isSecret := h != nil && h.followUp == nil
		if isSecret && h.start > p.pos {
			rules.identify(p, c, h)
		}
		if c.needsMore && !p.final {
			return
		}
		if s.followUp = rest; isSecret {
			s.hide(p, h, c.pos)
		} else {
			p.pos++
		}
	}
}

// match tries all that may start at p.pos, and returns the followUp then in force.
func (s *patternScanner) match(rules *ruleSet, p *pass, c *cursor, mayBeDSN bool) (h *hit, rest *followUp) {
	if c.pos = p.pos; s.followUp != nil {
		h, rest = s.followUp.step(c, p.before(p.pos))
	}
	if h == nil {
		h = rules.match(p, c, p.pos)
	}
	if h == nil && mayBeDSN {
		c.pos = p.pos
		h = matchDSNPassword(c, p.before(p.pos))
	}
	if h != nil && h.followUp != nil {
		rest = h.followUp
	}
	return h, rest
}

// before returns what rules may see of the text before a position.
func (p *pass) before(at int) []byte { return p.text[max(at-lookBehind, p.floor, 0):at] }

func (s *patternScanner) hide(p *pass, h *hit, end int) {
	s.scanUpTo(p, h.start)
	p.found.add(Finding{Name: h.name, Certain: h.certain, Fingerprint: fingerprint(p.text[h.start:end])})
	p.replace(h.start, end, marker(h.name))
	if p.pos = end; end-h.start >= maxValue {
		s.overflow = h.chars
	}
	if s.collect != nil {
		c := cursor{text: p.text, pos: end}
		if s.overflow != nil {
			c.span(s.overflow, len(p.text))
		}
		s.collect(Secret{h.name, string(p.text[h.start:c.pos])})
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

func (s *ruleSet) match(p *pass, c *cursor, at int) *hit {
	if at+1 == len(p.text) {
		c.needsMore = c.needsMore || s.firsts[p.text[at]]
		return nil
	}
	rules := *s.rulesFor(p.text[at], p.text[at+1])
	for i := range rules {
		if c.from, c.pos = at, at; !c.match(rules[i].anchor, rules[i].fold) {
			continue
		}
		if h := rules[i].match(c, p.before(at)); h != nil {
			return h
		}
	}
	return nil
}

// identify names a value that was found by its place, if it has a known shape.
func (s *ruleSet) identify(p *pass, c *cursor, h *hit) {
	end := c.pos
	if shaped := s.match(p, c, h.start); shaped != nil && shaped.start == h.start {
		h.name, h.certain, end = shaped.name, shaped.certain, max(end, c.pos)
	}
	c.pos = end
}

func (s *patternScanner) dropOverflow(p *pass) {
	c := cursor{text: p.text, pos: p.pos}
	c.span(s.overflow, len(p.text)+1)
	p.replace(p.pos, c.pos, "")
	p.pos = c.pos
	if !c.needsMore {
		s.overflow = nil
	}
}

// Values returns each value that the patterns find in text, once, as it is
// written there and under the pattern's name. Private keys are left out.
func Values(text []byte) []Secret {
	var values []Secret
	scanner := &patternScanner{collect: func(value Secret) { values = append(values, value) }}
	p := pass{scanner: scanner, found: new(findings), floor: -1}
	p.run(text, true)

	seen := map[string]bool{}
	return slices.DeleteFunc(values, func(s Secret) bool {
		repeated := seen[s.Value]
		seen[s.Value] = true
		return repeated
	})
}
