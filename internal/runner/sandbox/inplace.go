package sandbox

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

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
