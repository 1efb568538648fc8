package git

import (
	"context"
	"strings"
	"unicode"
)

// A LineChange has the lines that files have gained and lost, without the space around
// them. It lacks those with no letter or digit, which any change may have.
type LineChange struct{ Added, Removed map[string]bool }

// ChangedLines compares two trees, or commits, at some paths or else everywhere.
func (r Repo) ChangedLines(ctx context.Context, from, to string, paths ...string) (LineChange, error) {
	args := []string{"diff-tree", "-r", "--patch", "--unified=0", "--text",
		"--output-indicator-new=>", "--output-indicator-old=<", from, to, "--"}
	patch, err := r.With("GIT_LITERAL_PATHSPECS=1").Text(ctx, append(args, paths...)...)
	change := LineChange{map[string]bool{}, map[string]bool{}}
	sides := map[byte]map[string]bool{'>': change.Added, '<': change.Removed}
	for line := range strings.Lines(patch) {
		if side := sides[line[0]]; side != nil && strings.ContainsFunc(line, isWordy) {
			side[strings.TrimSpace(line[1:])] = true
		}
	}
	return change, err
}

func isWordy(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// Overlap reports whether two changes add, or remove, any line that is the same.
func (c LineChange) Overlap(other LineChange) bool {
	return share(c.Added, other.Added) || share(c.Removed, other.Removed)
}

func share(one, other map[string]bool) bool {
	for line := range one {
		if other[line] {
			return true
		}
	}
	return false
}
