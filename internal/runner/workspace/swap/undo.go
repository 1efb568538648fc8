package swap

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"
)

// undo goes by what each path holds now, so it can be cut short and run again. It puts back all it can despite errors.
func undo(journal string, p *plan) (kept []string, err error) {
	t, err := openTree(string(p.Folder))
	if err != nil {
		return nil, err
	}
	defer t.Close()
	// An unmounted disk leaves an empty folder behind. The inode alone is no test, as not every disk keeps them.
	if entries, _ := t.list("."); len(entries) == 0 && t.inode != p.Inode {
		return nil, fmt.Errorf("%s is not the folder that was changed; mount its disk", p.Folder)
	}
	file, err := os.Open(filepath.Join(journal, originalsFile))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	originals, err := index(file)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	pass := func(step func(entry) error) error {
		return each(p.Files, func(e entry) error {
			if err := step(e); errors.Is(err, errEdited) {
				mu.Lock()
				defer mu.Unlock()
				kept = append(kept, string(e.Name))
			} else if err != nil {
				return fmt.Errorf("%q: %w", e.Name, err)
			}
			return nil
		})
	}
	// What is new goes first, to free its names and its space.
	err = errors.Join(pass(func(e entry) error { return t.removeNew(p, e) }), t.prune(p.Made))
	for _, dir := range p.Pruned {
		err = errors.Join(err, t.restoreFolder(p, dir, originals[dir]))
	}
	err = errors.Join(err, pass(func(e entry) error { return t.restore(p, e, originals[e.Name]) }), t.syncFolders(p))
	slices.Sort(kept)
	return kept, err
}

// wrote reports whether now is what Do leaves at the path. A power loss may leave a written file empty.
func (e entry) wrote(now string) bool { return now == e.New || e.New != "" && now == emptySum }

func (t tree) removeNew(p *plan, e entry) error {
	if err := t.removeDraft(p.draft(e.Name)); err != nil || e.Old != "" || e.New == "" {
		return err
	}
	switch now, err := t.state(string(e.Name)); {
	case err != nil || now == "" || now == folderSum && slices.Contains(p.Pruned, e.Name):
		return err
	case !e.wrote(now):
		return errEdited
	default:
		return t.remove(string(e.Name), now)
	}
}

func (t tree) removeDraft(name string) error {
	if info, err := t.look(name); info == nil {
		return err
	}
	return t.Remove(name)
}

var errDamaged = errors.New("the journal lacks an original")

// restoreFolder uses a draft too, so that the folder never stands with the wrong mode.
func (t tree) restoreFolder(p *plan, dir text, o original) error {
	if o.Header == nil {
		return errDamaged
	}
	name, draft := string(dir), p.draft(dir)
	if err := t.removeDraft(draft); err != nil {
		return err
	}
	if parent, err := t.look(path.Dir(name)); !isDir(parent) {
		return err
	}
	if info, err := t.look(name); info != nil || err != nil {
		return err
	}
	if err := t.Mkdir(draft, 0o700); err != nil {
		return err
	}
	_ = t.Lchown(draft, o.Uid, o.Gid) // Not everyone may give a folder away.
	if err := t.Chmod(draft, o.FileInfo().Mode()); err != nil {
		return err
	}
	return t.Rename(draft, name)
}

func (t tree) restore(p *plan, e entry, o original) error {
	if e.Old == "" {
		return nil
	}
	if o.Header == nil {
		return errDamaged
	}
	name, mode := string(e.Name), o.FileInfo().Mode()
	now, err := t.state(name)
	if err != nil {
		return err
	}
	if now == e.Old {
		if e.Old != e.New || mode.Type() == fs.ModeSymlink {
			return nil
		}
		// With the same content before and after, only the mode and the time tell the two apart.
		if info, err := t.Lstat(name); err != nil || info.Mode() == mode && info.ModTime().Equal(o.ModTime) {
			return err
		}
	}
	parent, err := t.look(path.Dir(name))
	if err != nil {
		return err
	}
	if !e.wrote(now) || !isDir(parent) {
		return errEdited
	}
	return t.put(draft{name: p.draft(e.Name), content: o.content, sum: e.Old, mode: mode, like: o.Header}, name, now)
}
