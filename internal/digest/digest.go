// Package digest boils a log down to one line and a short excerpt.
//
// [Read] makes one pass, calls no model, and uses the same memory whatever the
// size of the log or of its lines. What it returns is valid UTF-8 that is safe
// to print.
//
// Each line is cleaned ([Clean]) and given a kind from its wording. Telling
// lines are kept as findings, with their neighbours, under the CI step that
// printed them. At the end, findings compete for the room in the excerpt.
package digest

import (
	"fmt"
	"io"
	"slices"
)

// A Digest is what a reader needs of a log.
type Digest struct {
	// Summary is one line of at most 200 characters, never empty.
	Summary string
	// Excerpt is at most 4,096 bytes of "12: text" lines, numbered from 1 by
	// the log's line feeds. A short log is there whole, less its blank lines.
	Excerpt string
	// Lines is how many lines the log has.
	Lines int
	// Tests says that a test runner has given its counts.
	Tests bool
}

// Read digests a log. failed says whether the command is known to have failed.
// If reading fails, the digest of what came before is returned with the error.
func Read(log io.Reader, failed bool) (Digest, error) {
	c := collector{step: new(step)}
	err := eachLine(log, c.add)
	if err != nil {
		err = fmt.Errorf("read the log after line %d: %w", c.lines, err)
	}
	steps := c.finish()
	tests := slices.ContainsFunc(steps, func(s *step) bool { return s.tally.String() != "" })
	return Digest{Summary: summarize(steps, failed), Excerpt: c.excerpt(steps, failed), Lines: c.lines, Tests: tests}, err
}
