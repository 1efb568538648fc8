package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"earshot/internal/link"
)

// RemoveClone implements [link.Housekeeping].
func (m *Manager) RemoveClone(ctx context.Context, req link.DeliverRequest) (link.Branch, error) {
	s, leave, err := m.begin(ctx, req.Fence)
	if errors.Is(err, errNoClone) {
		return link.Branch{}, nil
	} else if err != nil {
		return link.Branch{}, err
	}
	defer leave()
	if !s.Removed {
		if err := m.orFull(s.preserveWork(ctx, req)); err != nil {
			return link.Branch{}, err
		}
		// From here on, what a crash leaves of the clone counts for nothing.
		s.Removed = true
		if err := m.save(s.worker); err != nil {
			return link.Branch{}, err
		}
	}
	if err := errors.Join(s.removePrivate(), emptyFolder(m.recordDir(s.ID), "calls", time.Now()), s.shrinkSide(ctx)); err != nil {
		return link.Branch{}, fmt.Errorf("its work is safe, but not all of its files could be deleted: %w", err)
	}
	return s.summary(ctx)
}

// preserveWork sees to it that all of a clone's work has been delivered. It deletes no branch.
func (s *session) preserveWork(ctx context.Context, req link.DeliverRequest) error {
	if _, err := os.Lstat(s.place.Tree); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	h := &handover{session: s, req: req}
	d, err := h.make(ctx)
	if err == nil && !d.empty() {
		err = h.record(ctx, d)
	}
	if err != nil {
		return err
	}
	if left := h.found.unsaved(); left != "" {
		return fmt.Errorf("not all of its work can go on its branch: %s", left)
	}
	return nil
}

// remake makes a removed clone again, at the work that was delivered last.
func (s *session) remake(ctx context.Context) error {
	if _, err := s.m.Source(s.Checkout.Workspace); err != nil {
		return err
	}
	var err error
	if s.Start == "" {
		err = s.begin(ctx, link.PrepareRequest{})
	} else {
		err = s.clone(ctx, cmp.Or(s.latest().Raw, s.first()))
	}
	if err != nil {
		return err
	}
	s.Removed, s.Moved, s.notices = false, delivery{}, nil
	s.Restores++
	return s.m.save(s.worker)
}

// removePrivate deletes all that a Worker can write.
func (s *session) removePrivate() error { return s.m.removePrivate(clonesFolder, s.ID) }

// RemoveUnclaimed deletes the clones that were finished before a time for a caller who never came back.
func (m *Manager) RemoveUnclaimed(ctx context.Context, before time.Time) (err error) {
	for _, id := range m.privateNames(clonesFolder) {
		unlock, lockErr := m.lock(ctx, id)
		if lockErr != nil {
			continue
		}
		if w, _ := m.load(id); w != nil && !w.Unclaimed.IsZero() && w.Unclaimed.Before(before) {
			err = errors.Join(err, removeIn(m.Dir, filepath.Join("workers", w.ID)), m.removePrivate(clonesFolder, w.ID))
		}
		unlock()
	}
	return errors.Join(err, ctx.Err())
}

// removeIn is [removeAll] for some paths in a folder.
func removeIn(folder string, names ...string) error {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range names {
		err = errors.Join(err, removeAll(root, name))
	}
	return err
}

// ClearOwnersTmp deletes what jobs with no Worker left in their TMPDIR before a time.
func (m *Manager) ClearOwnersTmp(before time.Time) (err error) {
	for _, source := range m.Sources() {
		err = errors.Join(err, emptyFolder(m.ownersPlace(source).Private, tmpFolder, before))
	}
	return err
}

// emptyFolder deletes the entries of a folder in parent that last changed before
// a time. It passes over a folder that is missing or has been swapped for a link.
func emptyFolder(parent, name string, before time.Time) error {
	root, err := os.OpenRoot(parent)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer root.Close()
	for _, path := range entriesOf(root, name) {
		if info, statErr := root.Lstat(path); statErr == nil && !info.ModTime().After(before) {
			err = errors.Join(err, removeAll(root, path))
		}
	}
	return err
}

// removeAll follows no link, and copes with read-only folders such as those of
// Go's module cache.
func removeAll(root *os.Root, name string) error {
	if root.RemoveAll(name) == nil {
		return nil
	}
	makeWritable(root, name)
	return root.RemoveAll(name)
}

func makeWritable(root *os.Root, name string) {
	if info, err := root.Lstat(name); err != nil || !info.IsDir() {
		return
	}
	_ = root.Chmod(name, 0o700) // the removal says what is in its way
	for _, path := range entriesOf(root, name) {
		makeWritable(root, path)
	}
}

// entriesOf returns the paths in a folder, and none for anything else.
func entriesOf(root *os.Root, name string) (paths []string) {
	if info, err := root.Lstat(name); err != nil || !info.IsDir() {
		return nil
	}
	entries, _ := readFolder(root, name, 0)
	for _, entry := range entries {
		paths = append(paths, filepath.Join(name, entry.Name()))
	}
	return paths
}
