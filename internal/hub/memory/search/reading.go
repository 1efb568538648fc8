package search

import (
	"cmp"
	"slices"
	"strings"
)

// maxRead is how many bytes of texts and logs one search reads for their matching lines.
const maxRead = 96 << 20

// A reading is what the index cannot tell of a record: where its matches are.
type reading struct {
	// best is the passage that matches most, and together is its clauses.
	best     passage
	together clauseSet
	unshown  bool
}

// matcher returns a function that tells which clauses a passage holds.
func (h *hunt) matcher(in []*language) func(text string) clauseSet {
	const maxRemembered = 50_000
	asked, remembered := map[string]bool{}, map[string][]string{}
	for _, c := range h.clauses {
		for _, term := range c.terms {
			asked[term] = true
		}
	}
	return func(text string) (set clauseSet) {
		var found []string
		for word := range wordsOf(text) {
			terms, known := remembered[word]
			if !known {
				terms = slices.DeleteFunc(wordTerms(word, in), func(term string) bool { return !asked[term] })
			}
			if found = append(found, terms...); !known && len(remembered) < maxRemembered {
				remembered[word] = terms
			}
		}
		for i, c := range h.clauses {
			if len(found) > 0 && c.holds(func(term string) bool { return slices.Contains(found, term) }) {
				set |= 1 << i
			}
		}
		return set
	}
}

// read looks through a candidate's record, once.
func (h *hunt) read(c *candidate) *reading {
	if c.reading != nil {
		return c.reading
	}
	d, err := h.ix.load(h.r, c.id)
	if c.reading = (&reading{unshown: d.unshown}); err == nil && c.has != 0 {
		err = cmp.Or(h.readText(c, d), h.readLog(c, d))
	}
	h.err = cmp.Or(h.err, err)
	return c.reading
}

func (h *hunt) consider(c *candidate, p passage, set clauseSet) {
	if sum(h.rarity, set) > sum(h.rarity, c.reading.together) {
		c.reading.best, c.reading.together = p, set
	}
}

func (h *hunt) readText(c *candidate, d document) error {
	if h.readLeft -= int64(len(d.text)); h.readLeft < 0 {
		return nil
	}
	match := h.matcher(d.languages())
	own := match(d.sender)
	err := eachPassage(section(d.text), nil, func(p passage) bool {
		set := match(p.text)
		own |= set
		h.consider(c, passage{text: p.text}, set)
		return true
	})
	if h.topics[c.threadID] != nil && d.openLog == nil {
		// The first Trigger is indexed with the title, which counts no more for it than for the others.
		c.has &^= match(d.title) &^ own
	}
	return err
}

func (h *hunt) readLog(c *candidate, d document) error {
	if d.openLog == nil || c.reading.together&c.has == c.has || d.logSize > h.readLeft {
		return nil
	}
	h.readLeft -= d.logSize
	log, err := d.openLog()
	if err != nil {
		return err
	}
	match := h.matcher(nil)
	return eachPassage(log.SectionReader, h.sieve(c.has), func(p passage) bool {
		set := match(p.text)
		if log.payload || !d.numbered {
			// Whoever sent it, a payload can repeat a stranger's words, such as the comment that was deleted.
			p = c.reading.best
		} else if d.shrunk {
			p.line = 0
		}
		h.consider(c, p, set)
		return c.reading.together&c.has != c.has
	})
}

// sieve returns a quick test that most lines of a log fail.
func (h *hunt) sieve(of clauseSet) func(text string) bool {
	var starts []string
	for i, c := range h.clauses {
		if of.has(i) {
			starts = append(starts, startsOf(c.word)...)
		}
	}
	return func(text string) bool {
		if !isASCII(text) {
			return true
		}
		text = plain(text)
		return slices.ContainsFunc(starts, func(start string) bool { return strings.Contains(text, start) })
	}
}

// startsOf returns how the English forms of a word begin, or those of an identifier's longest part.
func startsOf(word string) []string {
	if all := parts(word); all != nil {
		word = slices.MaxFunc(all, func(a, b string) int { return len(a) - len(b) })
	}
	stem := englishStem(plain(word))
	// A stem's last letter need not be the word's: "retri" is that of "retry".
	starts := []string{stem[:max(len(stem)-1, min(len(stem), 2))], plain(word)}
	for form := range irregularWords() {
		if englishStem(form) == stem {
			starts = append(starts, form)
		}
	}
	return starts
}
