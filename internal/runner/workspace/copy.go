package workspace

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"earshot/internal/secret/keyfile"
)

// copyExtras copies the files that [Source.Copy] names, and returns the paths
// in the clone of what it matched.
func (s *session) copyExtras(ctx context.Context, clone *os.Root) []string {
	user := os.DirFS(s.source.Path)
	var copied []string
	for _, pattern := range s.source.Copy {
		matches, _ := fs.Glob(user, path.Clean(pattern)) // the configuration has checked the pattern
		if len(matches) == 0 {
			s.notice("Nothing in the workspace matches %q of the copy setting.", pattern)
		}
		for _, match := range matches {
			if err := s.copyMatch(ctx, clone, match, match == path.Clean(pattern)); err != nil {
				s.notice("%s could not be copied: %v.", match, err)
			}
			copied = append(copied, path.Join(s.Prefix, match))
		}
	}
	return copied
}

// copyMatch copies a file or a folder. A private file goes only if the setting
// names that very file, as then the user means Workers to have it.
func (s *session) copyMatch(ctx context.Context, clone *os.Root, match string, named bool) error {
	var names []string
	err := fs.WalkDir(os.DirFS(s.source.Path), match, func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		closed := entry.Name() == ".git" || s.m.hidden(s.source.Path, filepath.Join(s.source.Path, name))
		if closed && entry.IsDir() {
			return fs.SkipDir
		}
		if !closed && !entry.IsDir() {
			names = append(names, path.Join(s.Prefix, name))
		}
		return nil
	})
	itself := path.Join(s.Prefix, match)
	searched := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return named && name == itself || slices.ContainsFunc(strings.Split(name, "/"), keyfile.Foreign)
	})
	withheld := s.withhold(ctx, searched, "Files that hold secrets are copied only if the copy setting names each: %s.")
	if err != nil {
		return err
	}
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return slices.Contains(withheld, name) }) {
		if err := s.copyFile(clone, name, name == itself); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) copyFile(clone *os.Root, to string, followLink bool) error {
	from := filepath.Join(s.Top, to)
	if _, err := clone.Lstat(to); err == nil {
		return nil // what the commit has stays as it is
	}
	if err := clone.MkdirAll(path.Dir(to), 0o755); err != nil {
		return err
	}
	if target, err := os.Readlink(from); err == nil && !followLink {
		return clone.Symlink(target, to)
	}
	return copyRegular(from, clone, to)
}

// copyRegular passes over anything but a regular file.
func copyRegular(from string, clone *os.Root, to string) error {
	info, err := os.Stat(from)
	if err != nil || !info.Mode().IsRegular() {
		return err
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	copied, err := clone.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, source)
	return errors.Join(err, copied.Close())
}
