package guidance

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"earshot/internal/secret/keyfile"
)

// Local returns what the tree has for agents and a clone of it lacks: guides in
// some folders, and skills. The caller knows which of them are ignored.
func (t Tree) Local(folders []string, clone *os.Root) (names []string) {
	add := func(name string) {
		if _, err := os.Lstat(filepath.Join(t.Dir, name)); err != nil {
			return
		}
		folder, err := t.Resolve(path.Dir(name))
		name = path.Join(folder, path.Base(name))
		if _, absent := clone.Lstat(name); err == nil && absent != nil && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	for _, folder := range folders {
		for _, name := range guideNames {
			add(path.Join(folder, name))
		}
	}
	for _, folder := range Above(t.Start) {
		for _, shelf := range skillFolders {
			real, entries := t.list(path.Join(folder, shelf))
			if real != path.Join(folder, shelf) {
				add(path.Join(folder, shelf))
			}
			for _, entry := range entries[:min(len(entries), maxEntries)] {
				add(path.Join(real, entry.Name()))
			}
		}
	}
	return names
}

// A Copy gives a Worker files of the user's, but no secret in them. What is there already stays.
type Copy struct {
	From Tree
	To   *os.Root
	// Files and Bytes are how much more it may take.
	Files int
	Bytes int64

	left []string
	full bool
}

// Add copies a file, a link or a folder.
func (c *Copy) Add(name, to string) error {
	info, err := os.Lstat(filepath.Join(c.From.Dir, name))
	if err != nil || slices.Contains([]string{".git", "__pycache__"}, path.Base(name)) {
		return nil
	}
	if _, err := c.To.Lstat(to); err == nil && !info.IsDir() {
		return nil
	}
	// A skill is of some use with its main file alone.
	if c.Files--; (c.Files < 0 || info.Size() > c.Bytes) && (path.Base(name) != skillFile || info.Size() > maxRead) {
		c.full = true
		return nil
	}
	real, err := c.From.Resolve(name)
	if err != nil {
		return c.leave(name, err)
	}
	if err := c.To.MkdirAll(path.Dir(to), 0o755); err != nil {
		return err
	}
	switch {
	case info.Mode()&fs.ModeSymlink != 0:
		target, _ := filepath.Rel(path.Dir(name), real) // both are from the top
		return c.To.Symlink(target, to)
	case !info.IsDir():
		return c.addFile(real, to, info.Size())
	}
	_, entries := c.From.list(real)
	for _, entry := range entries {
		if err := c.Add(path.Join(real, entry.Name()), path.Join(to, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

func (c *Copy) addFile(name, to string, size int64) error {
	f, err := c.From.load(name, size)
	if err != nil {
		return nil // such as a socket
	}
	c.Bytes -= size
	// Other people's packages are full of sample keys.
	searched := !slices.ContainsFunc(strings.Split(name, "/"), keyfile.Foreign)
	if keyfile.Closed(name) || searched && keyfile.Read(name, f.data, c.From.Scrubber).Holds() {
		if !isProse(name) {
			return c.leave(name, errSecret)
		}
		f.data = []byte(keyfile.Without(name, []byte(keyfile.Decode(f.data)), c.From.Scrubber))
	}
	copied, err := c.To.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, f.mode|0o600)
	if err != nil {
		return err
	}
	_, err = copied.Write(f.data)
	if err = errors.Join(err, copied.Close()); err != nil {
		_ = c.To.Remove(to) // or the next copy would keep half of it
	}
	return err
}

// leave names no file of a folder that is closed to Workers.
func (c *Copy) leave(name string, why error) error {
	if c.From.Closed == nil || !c.From.Closed(name) {
		c.left = append(c.left, fmt.Sprintf("%s (%v)", c.From.Path(name), why))
	}
	return nil
}

// Notice says what was left out, if anything was.
func (c *Copy) Notice() string {
	const named = 5
	left := slices.Clip(c.left[:min(len(c.left), named)])
	if len(c.left) > named {
		left = append(left, fmt.Sprintf("%d more", len(c.left)-named))
	}
	if c.full {
		left = append(left, "files past the limits of size and number")
	}
	if len(left) == 0 {
		return ""
	}
	return "Of the user's own guidance and skills, these were not copied: " + strings.Join(left, ", ") + "."
}
