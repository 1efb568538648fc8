// Package search finds files by their names, and lines by their text.
//
// Start at [Run]. A pattern is matched against what a read of the file would
// show, so no answer depends on a secret. No link is followed.
package search

import (
	"context"
	"io/fs"
	"os"
	"time"

	"earshot/internal/redact"
)

// The limits of one search.
const (
	maxPattern = 1000
	maxEntries = 500_000
	timeLimit  = 20 * time.Second
)

// A Query says what to look for, and where.
type Query struct {
	// Without a Pattern, the files are listed.
	Pattern *Pattern
	Glob    *Glob

	Root *os.Root
	// Start is a file or folder in Root, with no link in its path. Results call it Name.
	Start, Name string
	// Open opens a regular file, and refuses anything else.
	Open     func(root *os.Root, name string) (*os.File, fs.FileInfo, error)
	Scrubber *redact.Scrubber
	// Room is the most bytes in the answer.
	Room int
}

// A search is a [Query] under way.
type search struct {
	Query
	// files has paths from Start, in the order of the answer.
	files   []string
	entries int
	// ignored says that something was left out for a .gitignore, and unfinished why the search ended early.
	ignored    bool
	unfinished string
}

// Run returns the answer for a model. Its errors read on from the name of the place.
func Run(ctx context.Context, q Query) (string, error) {
	limited, cancel := context.WithTimeout(ctx, timeLimit)
	defer cancel()
	s := &search{Query: q}
	if err := s.findFiles(limited); err != nil {
		return "", err
	}
	var found []fileHits
	if q.Pattern != nil {
		found = s.scanAll(limited)
	}
	if limited.Err() != nil {
		s.unfinished = "The search stopped after " + timeLimit.String()
	}
	if q.Pattern == nil {
		return s.listFiles(), ctx.Err()
	}
	return s.listHits(found), ctx.Err()
}
