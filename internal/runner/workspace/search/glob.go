package search

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// The limits of a glob. Each pair of braces can multiply the work.
const (
	maxGlob   = 500
	maxBraces = 4
)

// A Glob picks files by their paths. A nil one picks all.
type Glob struct {
	pattern          string
	anchored, except bool
}

// ParseGlob returns where a search of a place starts, and the glob for the paths from there. The
// folders that a glob begins with go to the place, so they are plain names, and count as named.
func ParseGlob(place, text string) (start string, _ *Glob, _ error) {
	if place = cmp.Or(place, "."); text == "" {
		return place, nil, nil
	}
	pattern, except := strings.CutPrefix(text, "!")
	if len(pattern) > maxGlob || strings.Count(pattern, "{") > maxBraces || !doublestar.ValidatePattern(pattern) {
		return "", nil, fmt.Errorf("the glob %.80q is not valid; write one such as *.go or src/**/*.{ts,tsx}, of at most %d bytes and %d pairs "+
			`of braces, with \ before a [ or { that is part of a name`, text, maxGlob, maxBraces)
	}
	if strings.HasSuffix(pattern, "/") {
		pattern += "**"
	}
	// A glob may repeat the place.
	glob := &Glob{pattern: strings.TrimPrefix(pattern, path.Clean(place)+"/"), except: except}
	glob.anchored = glob.pattern != pattern
	if except {
		return place, glob, nil
	}
	plain := glob.pattern[:strings.IndexAny(glob.pattern+"*", `*?{\`)]
	folder := plain[:strings.LastIndexByte(plain, '/')+1]
	glob.pattern, glob.anchored = glob.pattern[len(folder):], glob.anchored || folder != ""
	if path.IsAbs(folder) {
		return folder, glob, nil
	}
	return path.Join(place, folder), glob, nil
}

// picks takes a path from where the search starts. A pattern without a slash fits at any depth.
func (g *Glob) picks(name string) bool {
	if g == nil {
		return true
	}
	fits := doublestar.MatchUnvalidated(g.pattern, name) || !g.anchored && doublestar.MatchUnvalidated(g.pattern, path.Base(name))
	return fits != g.except
}
