package earlier

import (
	"bytes"
	"path"
	"slices"
	"strconv"
	"strings"

	"earshot/internal/digest"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/store"
	"earshot/internal/lazy"
	"earshot/internal/record"
)

const (
	// maxFiles is how many of a Worker's files are looked up.
	maxFiles = 100
	// A file is everybody's if so many Workers in a row, of at most twice as many, have changed it.
	crowd = 5
)

var (
	// routine files change with almost any work.
	routine = lazy.Regexp(`(?i)^(changelog|changes|history|news)(\.(md|rst|txt))?$|^go\.(mod|sum)$|^package\.json$|[.-]lock(\.json|\.yaml|b)?$`)
	// checkout is where CI services put a repository.
	checkout = lazy.Regexp(`^(/(home|Users)/runner/work/[^/]+/[^/]+|/__w/[^/]+/[^/]+|/github/workspace|/builds/[^/]+/[^/]+)/`)
)

// A file is a path as some record gives it.
type file struct {
	path, source string
	// exact says that the path is from the repository's top, and outside that a stranger may have chosen it.
	exact, outside bool
}

// A touch is one Worker's change to a file.
type touch struct {
	worker, path string
	started      int64
	marked       bool
}

func (s *start) fileLines() ([]string, error) {
	files, err := s.files()
	if err != nil || len(files) == 0 {
		return nil, err
	}
	place, err := crew.TouchPlace(s.r, s.w)
	if err != nil {
		return nil, err
	}
	var groups []group
	for _, f := range files[:min(len(files), maxFiles)] {
		touches, err := s.touchesOf(place, f)
		if err != nil {
			return nil, err
		}
		var history group
		for _, t := range touches {
			history.workers = append(history.workers, t.worker)
		}
		groups = join(groups, maxFileLines, f.name(touches), history)
	}
	return s.lines(groups, "changed")
}

// files are in order of how plainly they were asked for.
func (s *start) files() (files []file, _ error) {
	named := s.w.Task
	if !s.isOwn(s.origin.ID) {
		named += "\n" + s.asked()
	}
	for _, p := range filesNamed(named) {
		files = append(files, file{path: p, source: s.w.ID})
	}
	for _, t := range s.failures {
		log := string(unwrap([]byte(t.Text)))
		// CI's own text has the digest of its log.
		if t.Attached && t.Kind != record.KindCIFailed {
			body, err := store.Body(s.r, t)
			if err != nil {
				return nil, err
			}
			d, _ := digest.Read(bytes.NewReader(unwrap(body)), true) // Reading from memory cannot fail.
			log += "\n" + d.Excerpt
		}
		for _, p := range filesBlamed(log) {
			inside := checkout().ReplaceAllString(p, "")
			files = append(files, file{path: inside, source: t.ID, exact: inside != p, outside: t.Outside || t.SecondHand})
		}
	}
	clone, err := crew.CloneOf(s.r, s.w.ID)
	for _, p := range clone.Changed {
		files = append(files, file{path: p, source: s.code, exact: true, outside: s.w.Outside})
	}
	return slices.DeleteFunc(files, func(f file) bool { return routine().MatchString(path.Base(f.path)) }), err
}

// touchesOf returns the latest changes to a file, and none if everybody changes it.
func (s *start) touchesOf(place string, f file) ([]touch, error) {
	all, err := store.All(s.r, store.Fields(func(t *touch) []any { return []any{&t.worker, &t.path, &t.started, &t.marked} }),
		`SELECT w.id, c.path, w.created, w.outside
		FROM (SELECT worker_id, path FROM touches WHERE place = $5 AND name = $6 AND started < $2 ORDER BY started DESC LIMIT $7) c
		JOIN workers w ON w.id = c.worker_id WHERE `+isOther+` ORDER BY w.seq DESC, c.path`, s.withOther(place, path.Base(f.path), reach)...)
	if err != nil {
		return nil, err
	}
	meant := f.among(all)
	all = slices.DeleteFunc(all, func(t touch) bool { return t.path != meant })
	if len(all) >= crowd {
		since, err := store.Column[int64](s.r, `SELECT DISTINCT started FROM touches WHERE place = $1 AND started >= $2 AND started < $3
			ORDER BY started LIMIT $4`, place, all[crowd-1].started, s.w.Created.UnixMilli(), 2*crowd+1)
		if err != nil || len(since) <= 2*crowd {
			return nil, err
		}
	}
	return all[:min(len(all), maxWorkers)], nil
}

// among returns the one path that a file can be. People and test runners leave out folders, and stack traces add some.
func (f file) among(touches []touch) string {
	var paths []string
	for _, t := range touches {
		switch {
		case t.path == f.path:
			return t.path
		case f.exact:
		case strings.HasSuffix(t.path, "/"+f.path), path.IsAbs(f.path) && strings.Contains(t.path, "/") && strings.HasSuffix(f.path, "/"+t.path):
			paths = append(paths, t.path)
		}
	}
	if paths = slices.Compact(paths); len(paths) != 1 {
		return ""
	}
	return paths[0]
}

// name gives a path only in the words of someone who is trusted.
func (f file) name(touches []touch) string {
	i := slices.IndexFunc(touches, func(t touch) bool { return !t.marked })
	switch {
	case i >= 0:
		f.path = touches[i].path
	case f.outside:
		return "a file of " + f.source
	}
	return strconv.Quote(record.Tail(f.path, 100))
}
