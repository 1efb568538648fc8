package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"earshot/internal/link"
)

// leftoverScript runs in the clone, as a job, once all is committed. It fails if
// there is work that a delivery does not carry. Its argument is the base.
const leftoverScript = `set -e
refuse() { echo "error: $1"; exit 1; }
stashes=$(git stash list)
[ -z "$stashes" ] || refuse "it has stashed changes"
others=$(git rev-list --max-count=1 --branches ^HEAD "^$1")
[ -z "$others" ] || refuse "it has commits on another branch"
dirty=$(git status --porcelain --ignore-submodules=none)
moved=$(git diff-tree -r "$1" HEAD | awk '$2 == 160000')
[ -z "$dirty$moved" ] || refuse "it has changes in a submodule or another repository within it"`

// RemoveClone implements [link.Housekeeping].
func (m *Manager) RemoveClone(ctx context.Context, req link.DeliverRequest) (link.Branch, error) {
	leave, err := m.enter(ctx, req.Fence)
	if err != nil {
		return link.Branch{}, err
	}
	defer leave()
	w, err := m.load(req.Worker)
	if errors.Is(err, errNoClone) {
		return link.Branch{}, nil
	} else if err != nil {
		return link.Branch{}, err
	}
	if !w.Removed {
		if err := m.preserveWork(ctx, w, req.Message); err != nil {
			return link.Branch{}, err
		}
		// From here on, what a crash leaves of the clone counts for nothing.
		w.Removed = true
		if err := m.save(w); err != nil {
			return link.Branch{}, err
		}
	}
	if err := errors.Join(m.removePrivate(w), emptyFolder(m.recordDir(w.ID), "calls", time.Now())); err != nil {
		return link.Branch{}, fmt.Errorf("its work is safe, but not all of its files could be deleted: %w", err)
	}
	return lastBranch(ctx, w), ctx.Err()
}

// preserveWork sees to it that the user's repository has all of a clone's work. Unlike
// a delivery, it deletes no branch, and leaves one that the user has deleted or
// moved as it is unless there is new work for it.
func (m *Manager) preserveWork(ctx context.Context, w *worker, message string) error {
	place := m.placeOf(w)
	if _, err := os.Lstat(place.Tree); place.InPlace || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	err := m.withWork(ctx, w, message, func(quarantine git, tip string, branch link.Branch) error {
		if branch.Name == "" {
			return nil
		}
		if tip != w.Tip {
			if err := m.publish(ctx, quarantine, w, tip); err != nil {
				return err
			}
		}
		return receiving(w).receive(ctx, quarantine, w.keptRef())
	})
	if err != nil {
		return err
	}
	if err := m.Run(ctx, place, leftoverScript, w.Base); err != nil {
		return fmt.Errorf("not all of its work can go on its branch: %w", err)
	}
	return nil
}

// lastBranch describes the latest delivery, if its branch is still there.
func lastBranch(ctx context.Context, w *worker) link.Branch {
	user := git{dir: w.Top}
	if w.Tip == "" || user.commit(ctx, w.branchRef()) == "" {
		return link.Branch{}
	}
	branch, _ := summarize(ctx, user, w, w.Tip) // whoever reads the branch is told what is wrong with it
	return branch
}

// RestoreClone implements [link.Housekeeping].
func (m *Manager) RestoreClone(ctx context.Context, fence link.Fence) (link.Restoration, error) {
	leave, err := m.enter(ctx, fence)
	if err != nil {
		return link.Restoration{}, err
	}
	defer leave()
	w, err := m.load(fence.Worker)
	if err != nil {
		return link.Restoration{}, err
	}
	source, err := m.Source(w.Checkout.Workspace)
	if !w.Removed { // a clone that is there needs no workspace of that name
		return link.Restoration{Count: w.Restores, Setup: source.Setup}, nil
	} else if err != nil {
		return link.Restoration{}, err
	}
	err = m.orFull(m.remake(ctx, w, source))
	return link.Restoration{Count: w.Restores, Setup: source.Setup}, err
}

func (m *Manager) remake(ctx context.Context, w *worker, source Source) error {
	place := m.placeOf(w)
	if err := errors.Join(m.removePrivate(w), place.makeFolders()); err != nil {
		return err
	}
	if !place.InPlace {
		p := &preparation{worker: w, manager: m, source: source, user: git{dir: w.Top}}
		if err := p.cloneWithWork(ctx, place); err != nil {
			return errors.Join(m.orFull(err), m.removePrivate(w))
		}
	}
	w.Removed = false
	w.Restores++
	return m.save(w)
}

// cloneWithWork makes the clone as at first, and then moves it on to the work
// that was delivered.
func (p *preparation) cloneWithWork(ctx context.Context, place Place) error {
	for _, commit := range []string{p.Base, p.Tip} {
		if commit != "" && p.user.commit(ctx, commit) == "" {
			return errors.Join(ctx.Err(), fmt.Errorf("the workspace no longer has its commit %.12s", commit))
		}
	}
	if err := p.clone(ctx, place); err != nil || p.Tip == "" {
		return err
	}
	clone := newClone(place.Tree)
	if err := clone.fetch(ctx, "--no-tags", p.Top, p.Tip+":"+workRef); err != nil {
		return err
	}
	return clone.plain().run(ctx, "reset", "--quiet", "--hard", p.Tip)
}

// removePrivate deletes all that a Worker can write in the data folder. A folder
// that is worked on in place is no part of that.
func (m *Manager) removePrivate(w *worker) error {
	return removeIn(m.Dir, filepath.Join("clones", w.ID))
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
	for _, source := range m.Sources {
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
