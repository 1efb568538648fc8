package sandbox

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A Shape is the part of a plan that is fixed when a machine is made. It holds no secret, so it can be stored.
type Shape struct {
	// Program tells apart the kinds of sandbox, and the builds of Earshot.
	Program string            `json:"program"`
	Rules   map[string]access `json:"rules"`
	Links   map[string]string `json:"links"`
	Sockets []string          `json:"sockets"`
	// Stamps tell each path's file from one that has taken its place, as mounts and rules stay with the old one.
	Stamps map[string]string `json:"stamps"`
	// InTmp has the names in the host's /tmp under which something is shown.
	InTmp []string `json:"in_tmp"`
	// Tools are the toolchains' paths and where those led. Basis is what they were found by, and the caller sets it.
	Tools []string `json:"tools"`
	Basis string   `json:"basis"`
}

func shapeOf(p *Plan) *Shape {
	v := p.View
	s := &Shape{Program: string(p.Kind) + " " + programStamp(), Rules: v.Rules, Links: v.Links, Sockets: v.Sockets}
	s.Stamps, s.Tools = map[string]string{}, slices.Compact(slices.Sorted(slices.Values(v.tools)))
	for _, path := range slices.Concat(v.paths(), v.Sockets) {
		s.Stamps[path] = stamp(path)
	}
	for path, text := range v.Masks {
		s.Stamps[path] += fmt.Sprintf(" %.8x", sha256.Sum256([]byte(text)))
	}
	if p.Kind == Landlock {
		s.stampSplitFolders(v)
	}
	if p.Kind != Bubblewrap {
		return s
	}
	for _, path := range slices.Concat(v.paths(), v.Sockets, slices.Collect(maps.Keys(v.Links))) {
		if rest, ok := strings.CutPrefix(path, "/tmp/"); ok {
			top, _, _ := strings.Cut(rest, "/")
			s.InTmp = append(s.InTmp, top)
		}
	}
	slices.Sort(s.InTmp)
	s.InTmp, s.Stamps[p.Tmp] = slices.Compact(s.InTmp), stamp(p.Tmp)
	return s
}

// stampSplitFolders is for Landlock, which opens a folder such as /etc entry by entry, and so none that comes later.
func (s *Shape) stampSplitFolders(v *view) {
	for _, dir := range v.above(readable) {
		if info, err := os.Stat(dir); err == nil {
			s.Stamps[dir] = fmt.Sprint(stamp(dir), " ", info.ModTime().UnixNano())
		}
	}
}

// Serves reports whether a machine of this shape hides all that one made now
// would. It also returns the paths that only the new one would show as they are.
func (s *Shape) Serves(now *Shape) (safe bool, lacks []string) {
	if s.Program != now.Program || slices.ContainsFunc(s.Sockets, func(path string) bool { return !slices.Contains(now.Sockets, path) }) {
		return false, nil
	}
	had, wants := &view{Rules: s.Rules}, &view{Rules: now.Rules}
	paths := slices.Sorted(maps.Keys(s.Stamps))
	for _, path := range slices.AppendSeq(paths, maps.Keys(now.Stamps)) {
		before, after, replaced := had.access(path), wants.access(path), s.Stamps[path] != now.Stamps[path]
		_, stamped := s.Stamps[path]
		switch {
		case slices.Contains(now.Sockets, path):
			if replaced || !slices.Contains(s.Sockets, path) {
				lacks = append(lacks, path)
			}
		case before > after:
			if !slices.Contains(s.Tools, path) || stamp(path) != "" { // a tool that is gone has nothing to hide
				return false, nil
			}
		case before < after:
			if stamp(path) != "" { // or it has lost its rule by being deleted
				lacks = append(lacks, path)
			}
		case !replaced || !stamped || now.Stamps[path] == "":
		case after == readable:
			lacks = append(lacks, path)
		default:
			return false, nil
		}
	}
	for link, target := range now.Links {
		if s.Links[link] != target && had.around(link) == hidden {
			lacks = append(lacks, link)
		}
	}
	slices.Sort(lacks)
	return true, slices.Compact(lacks)
}

// Pins reports whether a machine of the other shape can be made safely while
// processes run in one of this shape: they cannot swap their own mount points.
func (s *Shape) Pins(other *Shape) bool {
	return !slices.ContainsFunc(other.InTmp, func(name string) bool {
		_, isLink := s.Links["/tmp/"+name]
		_, staysLink := other.Links["/tmp/"+name]
		return !staysLink && (isLink || !slices.Contains(s.InTmp, name))
	})
}

// realFolder returns the real path of a folder that jobs could have swapped for something else, and mends that.
func realFolder(path string) (string, error) {
	parent, err := filepath.EvalSymlinks(filepath.Dir(path))
	if err != nil {
		return "", err
	}
	path = filepath.Join(parent, filepath.Base(path))
	if info, err := os.Lstat(path); err == nil && info.IsDir() {
		return path, nil
	}
	_ = os.Remove(path) // it may be missing
	if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, os.ErrExist) {
		return "", err
	}
	return path, nil
}
