package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// clonesFolder has each Worker's private folder.
const clonesFolder = "clones"

// Private returns the folder of a kind and name in which jobs work. One that is in the data
// folder stays there, since what was built in it may hold its path. New ones go in any annex.
func (m *Manager) Private(kind, name string) string {
	inside := filepath.Join(m.Dir, kind, name)
	if m.Annex == "" {
		return inside
	}
	if _, err := os.Lstat(inside); !errors.Is(err, fs.ErrNotExist) {
		return inside
	}
	return filepath.Join(m.Annex, kind, name)
}

func (m *Manager) privateRoots() []string {
	if m.Annex == "" {
		return []string{m.Dir}
	}
	return []string{m.Dir, m.Annex}
}

// privateNames lists the folders of a kind.
func (m *Manager) privateNames(kind string) (names []string) {
	for _, root := range m.privateRoots() {
		entries, _ := os.ReadDir(filepath.Join(root, kind)) // there is none before the first
		for _, entry := range entries {
			if entry.IsDir() {
				names = append(names, entry.Name())
			}
		}
	}
	return names
}

func (m *Manager) removePrivate(kind, name string) (err error) {
	for _, root := range m.privateRoots() {
		err = errors.Join(err, removeIn(root, filepath.Join(kind, name)))
	}
	return err
}

// RemoveFolder deletes a folder in which jobs have worked.
func RemoveFolder(path string) error { return removeIn(filepath.Dir(path), filepath.Base(path)) }
