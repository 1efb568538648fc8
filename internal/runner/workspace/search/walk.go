package search

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

const (
	ignoreFile = ".gitignore"
	maxDepth   = 100
)

// findFiles fills in the files to search or to list.
func (s *search) findFiles(ctx context.Context) error {
	info, err := s.Root.Lstat(s.Start)
	if err != nil {
		return err
	}
	if !info.IsDir() {
		file, _, err := s.Open(s.Root, s.Start)
		if err != nil {
			return err
		}
		s.files = []string{"."}
		return file.Close()
	}
	// The trailing dot makes this fail for a FIFO, where it would wait.
	start, err := s.Root.OpenRoot(s.Start + "/.")
	if err != nil {
		return err
	}
	defer start.Close()
	above, heed := s.rulesAbove()
	s.walk(ctx, start, ".", above, heed)
	return nil
}

// rulesAbove returns those that Start inherits. One who names an ignored place wants all of it, so there none are heeded.
func (s *search) rulesAbove() (above rules, heed bool) {
	above = s.withRules(nil, s.Root, ".git/info/exclude", ".")
	if s.Start == "." {
		return above, true
	}
	folder := "."
	for part := range strings.SplitSeq(s.Start, "/") {
		above = s.withRules(above, s.Root, path.Join(folder, ignoreFile), folder)
		if folder = path.Join(folder, part); above.ignore(folder, true) {
			return nil, false
		}
	}
	// A place is as good as ignored if any name in it would be, as in a virtualenv.
	if s.withRules(above, s.Root, path.Join(folder, ignoreFile), folder).ignore(folder+"/\x00", false) {
		return nil, false
	}
	return above, true
}

// walk adds the files in dir, whose path from Start is folder. What cannot be opened is passed over.
func (s *search) walk(ctx context.Context, dir *os.Root, folder string, ignores rules, heed bool) {
	listing, err := dir.Open(".")
	if err != nil {
		return
	}
	entries, _ := listing.ReadDir(maxEntries)
	listing.Close()
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	if heed {
		ignores = s.withRules(ignores, dir, ignoreFile, path.Join(s.Start, folder))
	}
	for _, entry := range entries {
		name := path.Join(folder, entry.Name())
		switch s.entries++; {
		case ctx.Err() != nil:
			return
		case s.entries >= maxEntries:
			s.unfinished = fmt.Sprintf("The search stopped at %d files", maxEntries)
			return
		case entry.Name() == ".git":
		case ignores.ignore(path.Join(s.Start, name), entry.IsDir()):
			s.ignored = true
		case entry.IsDir() && strings.Count(name, "/") >= maxDepth:
			s.unfinished = fmt.Sprintf("Folders over %d deep were left out", maxDepth)
		case entry.IsDir():
			if inner, err := dir.OpenRoot(entry.Name() + "/."); err == nil {
				s.walk(ctx, inner, name, ignores, heed)
				inner.Close()
			}
		case !entry.Type().IsRegular() && (s.Pattern != nil || entry.Type() != fs.ModeSymlink):
		case s.Glob == nil || s.Glob.picks(s.scrub(name)):
			s.files = append(s.files, name)
		}
	}
}

func (s *search) scrub(text string) string {
	clean, _ := s.Scrubber.String(text)
	return clean
}
