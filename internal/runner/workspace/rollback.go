package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// applyWhole applies a patch that has passed git's check. Git can still fail
// while it writes, say where a file of the user's stands in place of a new
// folder, and it does not undo what it has written by then.
func (m *Manager) applyWhole(ctx context.Context, w *worker, from, to string) error {
	names, err := git{dir: w.Top}.list(ctx, "diff-tree", "-r", "--name-only", "-z", from, to)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(w.Top)
	if err != nil {
		return err
	}
	defer root.Close()
	originals, err := remember(root, names)
	if err != nil {
		return fmt.Errorf("nothing was changed, because a file could not be read: %w", err)
	}
	failure := m.applyRange(ctx, w, from, to)
	if failure == nil {
		return nil
	}
	if err := restore(root, originals); err != nil {
		return fmt.Errorf("the changes could not be written (%w), and not all files could be put back (%w); check `git status`", failure, err)
	}
	return fmt.Errorf("the changes could not be written, so nothing was changed: %w", failure)
}

// An original is what stood at a path before a patch.
type original struct {
	name   string
	exists bool
	mode   fs.FileMode
	// content is a file's bytes or a link's target.
	content string
}

func readOriginal(root *os.Root, name string) (o original, err error) {
	info, err := root.Lstat(name)
	if err != nil {
		return original{name: name}, nil
	}
	o = original{name: name, exists: true, mode: info.Mode()}
	if o.mode.Type() == fs.ModeSymlink {
		o.content, err = root.Readlink(name)
	} else if o.mode.IsRegular() {
		var data []byte
		data, err = root.ReadFile(name)
		o.content = string(data)
	}
	return o, err
}

// remember reads the named paths and the folders above them, parents first.
func remember(root *os.Root, names []string) ([]original, error) {
	var paths []string
	for _, name := range names {
		for ; name != "."; name = filepath.Dir(name) {
			paths = append(paths, name)
		}
	}
	slices.Sort(paths)
	var originals []original
	for _, name := range slices.Compact(paths) {
		o, err := readOriginal(root, name)
		if err != nil {
			return nil, err
		}
		originals = append(originals, o)
	}
	return originals, nil
}

// restore puts back the paths that differ from their originals.
func restore(root *os.Root, originals []original) error {
	var errs []error
	for _, o := range slices.Backward(originals) {
		if now, _ := readOriginal(root, o.name); now != o && now.exists {
			errs = append(errs, root.Remove(o.name))
		}
	}
	for _, o := range originals {
		switch _, err := root.Lstat(o.name); {
		case !o.exists || err == nil:
		case o.mode.IsDir():
			errs = append(errs, root.Mkdir(o.name, o.mode.Perm()))
		case o.mode.Type() == fs.ModeSymlink:
			errs = append(errs, root.Symlink(o.content, o.name))
		default:
			errs = append(errs, root.WriteFile(o.name, []byte(o.content), o.mode.Perm()))
		}
	}
	return errors.Join(errs...)
}
