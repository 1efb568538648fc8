package sandbox

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"earshot/internal/secret"
)

const (
	maxInPlaceEntries = 500_000
	maxEnvFileSize    = 1 << 20
)

// guardUserFolder masks the .env files in the user's own folder and makes its
// .git folders read-only. Guarding only hooks and config would not do: git also
// takes commands from commondir, config.worktree, modules and rebase plans.
func (v *view) guardUserFolder() error {
	entries := 0
	return filepath.WalkDir(v.Dir, func(path string, entry fs.DirEntry, err error) error {
		if entries++; entries > maxInPlaceEntries {
			return fmt.Errorf("%s holds over %d files, too many to search for .env files; use a smaller folder", v.Dir, maxInPlaceEntries)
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
		case secret.IsEnvFile(entry.Name()):
			v.mask(path)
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

// mask shows only the names in an .env file, or nothing if it cannot be read.
func (v *view) mask(path string) {
	real, _, err := resolve(path)
	if err != nil || v.access(real) == hidden {
		return
	}
	info, err := os.Stat(real)
	if err != nil || info.IsDir() { // .env is also a common name for a virtualenv
		return
	}
	v.Rules[real], v.Masks[real] = hidden, ""
	if info.Mode().IsRegular() && info.Size() <= maxEnvFileSize {
		if text, err := os.ReadFile(real); err == nil {
			v.Masks[real] = string(secret.NamesOnly(text))
		}
	}
}
