// Package swap changes many files of a folder, all or none, whenever the process or the machine stops.
package swap

import (
	"archive/tar"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// A Change puts the file or link at Source in place of Name, or deletes Name if Source is empty.
type Change struct {
	Name   string // slash-separated, from the folder
	Source string // absolute path of a staged regular file or symlink, maybe on another file system
}

// Do makes all changes or none. journal is a folder of the caller's that does not exist yet.
//
// It refuses a target that changed after unchangedSince, unless that is zero. File
// times are coarse, so a change in the last 20 ms before unchangedSince counts too.
func Do(journal, folder string, changes []Change, unchangedSince time.Time) error {
	t, err := openTree(folder)
	if err != nil {
		return fmt.Errorf("nothing was changed: %w", err)
	}
	defer t.Close()
	p, err := t.survey(changes)
	if err == nil {
		err = t.record(journal, p, unchangedSince)
	}
	if err != nil {
		return fmt.Errorf("nothing was changed: %w", err)
	}
	failure := t.apply(p)
	if failure == nil {
		failure = os.Remove(filepath.Join(journal, planFile))
	}
	if failure == nil {
		_ = discard(journal) // The changes are committed, and Recover clears what is left.
		return nil
	}
	kept, saved, err := Recover(journal)
	if err != nil {
		return fmt.Errorf("the changes could not be written (%w), and %w", failure, err)
	}
	if len(kept) > 0 {
		return fmt.Errorf("the changes could not be written (%w); all was put back but the newly edited %q; the originals are in %s",
			failure, kept, filepath.Join(saved, originalsFile))
	}
	return fmt.Errorf("the changes could not be written, and all was put back: %w", failure)
}

// survey refuses changes that cannot be made, and plans the others.
func (t tree) survey(changes []Change) (*plan, error) {
	sources := map[string]string{}
	written, emptied := map[string]bool{}, map[string]bool{} // the folders above the writes, and above the deletions
	for _, c := range changes {
		if _, twice := sources[c.Name]; twice {
			return nil, fmt.Errorf("%q is changed twice", c.Name)
		}
		if err := c.check(); err != nil {
			return nil, err
		}
		sources[c.Name] = c.Source
	}
	deleted := func(name string) bool { source, ok := sources[name]; return ok && source == "" }
	p := &plan{Version: version, Folder: text(t.Name()), Inode: t.inode, ID: rand.Text()}
	for _, c := range changes {
		for _, dir := range parents(c.Name) {
			if c.Source != "" && sources[dir] != "" {
				return nil, fmt.Errorf("%q is to be a file, so it cannot hold %q", dir, c.Name)
			}
			written[dir] = written[dir] || c.Source != ""
			emptied[dir] = emptied[dir] || c.Source == ""
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(written)) {
		switch info, err := t.look(dir); {
		case err != nil:
			return nil, err
		case info != nil && !info.IsDir() && !deleted(dir):
			return nil, fmt.Errorf("%q is a file or a link where the changes need a folder; move it away", dir)
		case written[dir] && !isDir(info):
			p.Made = append(p.Made, text(dir))
		case !written[dir] && isDir(info):
			p.Pruned = append(p.Pruned, text(dir))
		}
	}
	for _, c := range changes {
		info, err := t.look(c.Name)
		if isDir(info) {
			p.Pruned = append(p.Pruned, text(c.Name))
			err = t.checkEmptied(c.Name, deleted, emptied)
		}
		if err != nil {
			return nil, err
		}
		e := entry{Name: text(c.Name), source: c.Source}
		if c.Source != "" {
			if e.New, err = sum(anywhere{}, c.Source); err != nil {
				return nil, err
			}
		}
		p.Files = append(p.Files, e)
	}
	slices.Sort(p.Pruned)
	p.Pruned = slices.Compact(p.Pruned)
	return p, nil
}

func (t tree) checkEmptied(dir string, deleted func(string) bool, emptied map[string]bool) error {
	entries, err := t.list(dir)
	if err != nil {
		return err
	}
	for _, d := range entries {
		name := path.Join(dir, d.Name())
		if d.IsDir() && emptied[name] {
			if err := t.checkEmptied(name, deleted, emptied); err != nil {
				return err
			}
		} else if !deleted(name) {
			return fmt.Errorf("the folder %q is in the way, and still holds %q; move that away", dir, name)
		}
	}
	return nil
}

func (c Change) check() error {
	if !filepath.IsLocal(c.Name) || c.Name == "." || path.Clean(c.Name) != c.Name || strings.Contains(c.Name, "\x00") {
		return fmt.Errorf("%q is not a plain path inside the folder", c.Name)
	}
	if strings.Contains("/"+strings.ToLower(c.Name)+"/", "/.git/") {
		return fmt.Errorf("%q is part of a .git folder", c.Name)
	}
	if c.Source != "" && !filepath.IsAbs(c.Source) {
		return fmt.Errorf("the source of %q is not an absolute path", c.Name)
	}
	return nil
}

// apply deletes first, so that a file can give way to a folder and a folder to a file.
func (t tree) apply(p *plan) error {
	for _, e := range p.Files {
		if e.New == "" && e.Old != "" {
			if err := t.remove(string(e.Name), e.Old); err != nil {
				return err
			}
		}
	}
	if err := t.prune(p.Pruned); err != nil {
		return err
	}
	for _, dir := range p.Made {
		if err := t.Mkdir(string(dir), 0o777); err != nil {
			return err
		}
	}
	var failed atomic.Bool
	err := each(p.Files, func(e entry) error {
		if e.New == "" || failed.Load() {
			return nil
		}
		if err := t.write(p, e); err != nil {
			failed.Store(true)
			return fmt.Errorf("%q: %w", e.Name, err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return t.syncFolders(p)
}

func (t tree) write(p *plan, e entry) error {
	info, content, err := read(anywhere{}, e.source)
	if err != nil {
		return err
	}
	defer content.Close()
	d := draft{name: p.draft(e.Name), content: content, sum: e.New, mode: info.Mode().Type() | 0o666}
	runs := info.Mode()&0o100 != 0
	if runs {
		d.mode |= 0o111
	}
	if old := e.header; old != nil && old.Typeflag == tar.TypeReg {
		// Whoever may read the file may run it, so that a private file stays private.
		d.like = &tar.Header{Mode: old.Mode & 0o777, Uid: old.Uid, Gid: old.Gid}
		if !runs {
			d.like.Mode &^= 0o111
		} else if old.Mode&0o100 == 0 {
			d.like.Mode |= 0o100 | old.Mode&0o044>>2
		}
	}
	return t.put(d, string(e.Name), e.Old)
}

var errEdited = errors.New("someone changed it meanwhile; try again")

// changedAfter goes by ctime alone, as every save moves it and any program may set an mtime.
func changedAfter(ctime, since time.Time) bool {
	// A stamp far ahead is from a wrong clock, and would refuse every try.
	if since.IsZero() || time.Until(ctime) > time.Minute {
		return false
	}
	lag := 20 * time.Millisecond // The kernel stamps files with the time of its last tick.
	if ctime.Nanosecond() == 0 {
		lag = 2 * time.Second // Some file systems count whole seconds, or pairs of them.
	}
	return ctime.Add(lag).After(since)
}
