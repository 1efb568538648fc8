package search

import (
	"cmp"
	"io"
)

const (
	// A search reads up to maxSkipped records whose words the index skipped, and names up to namedSkipped that it left unread.
	maxSkipped, namedSkipped = 16, 3
	// A word that fewer than so many records have is worth that time.
	sought = 20
)

// readSkipped looks for the query's words in the newest records that may hold one without the index knowing.
// It returns the newest of those that it did not read.
func (h *hunt) readSkipped() (unread []string) {
	marks := []string{skippedTerm(anyShape)}
	for _, c := range h.clauses {
		marks = append(marks, skippedTerm(shapeOf(c.word)))
	}
	left := int64(maxRead)
	for i, c := range h.find(maxSkipped+namedSkipped, h.any(marks...)) {
		if h.lacking(c) == 0 {
			continue
		}
		if i < maxSkipped && h.scarce&h.lacking(c) != 0 {
			d, err := h.ix.load(h.r, c.id)
			if size := d.logSize + int64(len(d.text)); size <= left {
				left, h.err = left-size, cmp.Or(h.err, err, h.lookThrough(c, d))
				continue
			}
		}
		unread = append(unread, c.id)
	}
	return unread[:min(len(unread), namedSkipped)]
}

func (h *hunt) lacking(c *candidate) clauseSet { return (1<<len(h.clauses) - 1) &^ c.has }

// lookThrough credits a candidate with the clauses that its text and its log hold.
func (h *hunt) lookThrough(c *candidate, d document) error {
	match, mayMatch := h.matcher(nil), h.sieve(h.lacking(c))
	look := func(in *io.SectionReader) error {
		return eachPassage(in, func(text string) bool { return mayMatch(text) }, func(p passage) bool {
			if found := match(p.text) & h.lacking(c); found != 0 {
				c.has |= found
				mayMatch = h.sieve(h.lacking(c))
			}
			return h.lacking(c) != 0
		})
	}
	if err := look(section(d.text)); err != nil || d.openLog == nil {
		return err
	}
	log, err := d.openLog()
	if err != nil {
		return err
	}
	return look(log.SectionReader)
}
