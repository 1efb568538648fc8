package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

type access int

const (
	hidden access = iota
	readable
	writable
)

// A view is the file system as a job sees it. Its paths hold no symlinks.
type view struct {
	Dir     string
	Rules   map[string]access
	Links   map[string]string // symlinks on the way to what is visible, and their targets
	Masks   map[string]string // hidden files, and the text shown for each
	Sockets []string          // of services

	// tools has each toolchain's path, and where that leads.
	tools []string
	// seen has what each name links to, or "" for one that is no link. Most paths begin alike.
	seen map[string]string
}

// access returns what the deepest rule over path allows.
func (v *view) access(path string) access {
	for {
		if a, ok := v.Rules[path]; ok {
			return a
		}
		parent := filepath.Dir(path)
		if parent == path {
			return hidden
		}
		path = parent
	}
}

// around returns the access to the folder that holds path.
func (v *view) around(path string) access { return v.access(filepath.Dir(path)) }

// paths returns the rules' paths, each folder before what it holds.
func (v *view) paths() []string { return slices.Sorted(maps.Keys(v.Rules)) }

// restrictedBelow reports whether something inside dir allows less than a.
func (v *view) restrictedBelow(dir string, a access) bool {
	for path, other := range v.Rules {
		if other < a && strings.HasPrefix(path, dir+"/") {
			return true
		}
	}
	return false
}

func (p Policy) view(self string, sockets []string) (*view, error) {
	v := &view{Rules: map[string]access{}, Links: map[string]string{}, Masks: map[string]string{}, seen: map[string]string{}}
	if err := v.allowWriting(append([]string{p.Dir}, p.Writable...)); err != nil {
		return nil, err
	}
	private := PrivatePaths
	if p.Shared {
		private = watchedPrivatePaths
	}
	for _, path := range slices.Concat(p.Hidden, private()) {
		real, _, err := v.resolve(path)
		if err != nil || real == "/" {
			continue
		}
		if v.Rules[real] == writable {
			return nil, fmt.Errorf("%s must stay hidden from jobs, so it cannot be their workspace; use a folder inside it or beside it", path)
		}
		v.Rules[real] = hidden
	}
	for _, path := range slices.Concat(systemPaths, p.Readable) {
		if real, ok := v.follow(path); ok && real != "/" && v.access(real) != writable {
			if _, decided := v.Rules[real]; !decided {
				v.Rules[real] = readable
			}
		}
	}
	for _, path := range p.Tools {
		if real, ok := v.follow(path); ok {
			v.tools = append(v.tools, path, real)
		}
	}
	for _, path := range sockets {
		if real, ok := v.follow(path); ok {
			v.Sockets = append(v.Sockets, real)
		}
	}
	// A read-only mount does not stop connections.
	for _, path := range boundSockets() {
		if real, _, err := v.resolve(path); err == nil && v.access(real) == readable {
			v.Rules[real] = hidden
		}
	}
	// The next job's launcher runs unconfined.
	v.protect(self)
	if p.InPlace {
		if err := v.guardUserFolder(); err != nil {
			return nil, err
		}
	}
	for path, text := range p.Masks {
		if real, _, err := v.resolve(path); err == nil && v.access(real) != hidden {
			v.Rules[real], v.Masks[real] = hidden, text
		}
	}
	// A rule that changes nothing would still cost a mount.
	maps.DeleteFunc(v.Rules, func(path string, a access) bool { return a == v.around(path) })
	return v, nil
}

// allowWriting opens paths for writing, and makes the first the starting folder.
func (v *view) allowWriting(paths []string) error {
	for i, path := range paths {
		real, links, err := v.resolve(path)
		if err != nil {
			return fmt.Errorf("a job's writable folder is unusable: %w", err)
		}
		if real == "/" {
			return errors.New("a job cannot be given the whole file system; use a project's folder")
		}
		if i == 0 {
			v.Dir = real
		}
		v.Rules[real] = writable
		maps.Copy(v.Links, links)
	}
	for link := range v.Links {
		if v.around(link) == writable {
			return fmt.Errorf("%s is a symlink that a job could have made, so it is not followed; remove it", link)
		}
	}
	return nil
}

// follow resolves path, unless it is missing or a job could have redirected it.
func (v *view) follow(path string) (string, bool) {
	real, links, err := v.resolve(path)
	if err != nil {
		return "", false
	}
	for link := range links {
		if v.around(link) == writable {
			return "", false
		}
	}
	maps.Copy(v.Links, links)
	return real, true
}

// protect makes path read-only if it was writable.
func (v *view) protect(path string) {
	if real, _, err := v.resolve(path); err == nil && v.access(real) == writable {
		v.Rules[real] = readable
	}
}

const maxInPlaceEntries = 500_000

// guardUserFolder makes the .git folders in the user's own folder read-only.
// Guarding only hooks and config would not do: git also takes commands from
// commondir, config.worktree, modules and rebase plans.
func (v *view) guardUserFolder() error {
	entries := 0
	return filepath.WalkDir(v.Dir, func(path string, entry fs.DirEntry, err error) error {
		if entries++; entries > maxInPlaceEntries {
			return fmt.Errorf("%s holds over %d files, too many to search for repositories; use a smaller folder", v.Dir, maxInPlaceEntries)
		}
		switch {
		case err != nil:
			// A job could chmod its way into a folder that was not searched.
			if os.IsPermission(err) && path != v.Dir {
				v.Rules[path] = hidden
			}
		case entry.Name() == ".git":
			v.protect(path)
			return skip(entry)
		case entry.Name() == "node_modules" || v.access(path) == hidden:
			return skip(entry)
		}
		return nil
	})
}

func skip(entry fs.DirEntry) error {
	if entry.IsDir() {
		return fs.SkipDir
	}
	return nil
}

// resolve is [filepath.EvalSymlinks] that also returns the links it followed.
func (v *view) resolve(path string) (real string, links map[string]string, err error) {
	if !filepath.IsAbs(path) {
		return "", nil, fmt.Errorf("%q is not an absolute path", path)
	}
	const maxLinks = 40
	real, links = "/", map[string]string{}
	for rest, followed := strings.Split(path, "/"), 0; len(rest) > 0; {
		next := filepath.Join(real, rest[0])
		rest = rest[1:]
		target, err := v.target(next)
		if err != nil {
			return "", nil, err
		}
		if target == "" {
			real = next
			continue
		}
		if followed++; followed > maxLinks {
			return "", nil, fmt.Errorf("%s leads through too many symlinks", path)
		}
		links[next] = target
		if filepath.IsAbs(target) {
			real = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return real, links, nil
}

func (v *view) target(name string) (string, error) {
	if target, ok := v.seen[name]; ok {
		return target, nil
	}
	target, err := os.Readlink(name)
	if err != nil && !errors.Is(err, syscall.EINVAL) {
		return "", err
	}
	v.seen[name] = target
	return target, nil
}

// pinned returns the writable folders above a restricted path. A job must not
// rename them, or the next job would find that path elsewhere, unrestricted.
func (v *view) pinned() []string { return v.above(writable) }

// above returns the folders of this access that hold a path with less.
func (v *view) above(open access) []string {
	dirs := map[string]bool{}
	for path, a := range v.Rules {
		for dir := filepath.Dir(path); a < open && v.access(dir) == open; dir = filepath.Dir(dir) {
			dirs[dir] = true
		}
	}
	return slices.Sorted(maps.Keys(dirs))
}
