package search

import (
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

const maxIgnoreFile = 256 << 10

// A rule is one line of a .gitignore.
type rule struct {
	// folder is that of its file: empty at the top, and else with a slash at its end.
	folder, pattern string
	// Every name that fits has this start and this end, which are quicker to try.
	start, end                     string
	anchored, onlyFolders, include bool
}

// rules are in rising order of rank.
type rules []rule

// withRules adds those of a file in root, which hold for the paths in folder.
func (s *search) withRules(inherited rules, root *os.Root, name, folder string) rules {
	file, _, err := s.Open(root, name)
	if err != nil {
		return inherited
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, maxIgnoreFile)) // with fewer rules, more is searched
	all := slices.Clip(inherited)
	for line := range strings.Lines(strings.TrimPrefix(string(data), "\uFEFF")) {
		if r, ok := parseRule(strings.TrimRight(line, "\r\n")); ok {
			r.folder = strings.TrimPrefix(folder+"/", "./")
			all = append(all, r)
		}
	}
	return all
}

func parseRule(line string) (r rule, ok bool) {
	text := strings.TrimRight(line, " ")
	if strings.HasSuffix(text, `\`) && text != line {
		text += " "
	}
	text, r.include = strings.CutPrefix(text, "!")
	text, r.onlyFolders = strings.CutSuffix(text, "/")
	r.anchored = strings.Contains(text, "/")
	// To git, braces are plain, and "a/**" is what a holds, without a itself.
	r.pattern = strings.ReplaceAll(strings.ReplaceAll(strings.TrimPrefix(text, "/"), "{", `\{`), "}", `\}`)
	if strings.HasSuffix(r.pattern, "/**") {
		r.pattern += "/*"
	}
	const special = `*?[]\/`
	r.start, r.end = r.pattern, r.pattern[strings.LastIndexAny(r.pattern, special)+1:]
	if i := strings.IndexAny(r.pattern, special); i >= 0 {
		r.start = r.pattern[:i]
	}
	return r, text != "" && line[0] != '#' && doublestar.ValidatePattern(r.pattern)
}

// ignore takes a path from the top, whose folders are not ignored.
func (all rules) ignore(name string, isFolder bool) bool {
	base := path.Base(name)
	for i := len(all) - 1; i >= 0; i-- {
		r, subject := &all[i], base
		if r.anchored {
			subject = name[len(r.folder):]
		}
		if (isFolder || !r.onlyFolders) && strings.HasPrefix(subject, r.start) && strings.HasSuffix(subject, r.end) &&
			doublestar.MatchUnvalidated(r.pattern, subject) {
			return !r.include
		}
	}
	return false
}
