// Package guidance reads what people have written for coding agents: AGENTS.md and
// CLAUDE.md with their imports, skills, and commands.
//
// Start at [Tree.Guides] and [Library]. It runs nothing, reads no file outside the
// [Tree] that names it and none that holds secrets, and redacts all that it returns.
package guidance

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"earshot/internal/record"
	"earshot/internal/redact"
	"earshot/internal/secret/keyfile"
)

// A Tree is a repository's files, or those of one skill. Names in it are from its top.
type Tree struct {
	// Dir is its real path, and Open opens that so that no link leads out of it.
	Dir  string
	Open func() (*os.Root, error)
	// Start is the folder where the Worker's paths begin.
	Start    string
	Scrubber *redact.Scrubber
	// Closed, if set, says which names must not be read.
	Closed func(name string) bool
	// Made is when its files were as their author left them.
	Made time.Time

	// copyAt is where a Worker has a copy of it, if it is no repository.
	copyAt string
}

// Folder returns the tree of a real path that no job can replace.
func Folder(dir string, scrubber *redact.Scrubber, closed func(name string) bool) Tree {
	return Tree{Dir: dir, Open: func() (*os.Root, error) { return os.OpenRoot(dir) }, Scrubber: scrubber, Closed: closed}
}

var (
	errOutside = errors.New("it is outside the files that may be read")
	errSecret  = errors.New("it holds secrets")
	errBinary  = errors.New("it is not text")
)

// Resolve follows the links in a name, so that rules about names apply to the real
// file. The root, not this, is what makes an escape impossible.
func (t Tree) Resolve(name string) (string, error) {
	if !filepath.IsLocal(path.Clean(name)) {
		return "", errOutside
	}
	real, err := filepath.EvalSymlinks(filepath.Join(t.Dir, name))
	if err != nil {
		return "", fs.ErrNotExist
	}
	real, err = filepath.Rel(t.Dir, real)
	if err != nil || !filepath.IsLocal(real) || slices.Contains(strings.Split(real, "/"), ".git") || t.Closed != nil && t.Closed(real) {
		return "", errOutside
	}
	return real, nil
}

// A file is the start of one that was read.
type file struct {
	name    string
	data    []byte
	mode    fs.FileMode
	changed bool
}

// load reads a regular file by its real name, and never waits for a FIFO's writer.
func (t Tree) load(name string, limit int64) (f file, err error) {
	root, err := t.Open()
	if err != nil {
		return f, err
	}
	defer root.Close()
	opened, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return f, err
	}
	defer opened.Close()
	var stat unix.Stat_t
	if err := unix.Fstat(int(opened.Fd()), &stat); err != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG {
		return f, fs.ErrNotExist
	}
	// Unlike the time of its last write, no job can set this one.
	f = file{name: name, mode: fs.FileMode(stat.Mode).Perm(), changed: time.Unix(stat.Ctim.Unix()).After(t.Made)}
	f.data, err = io.ReadAll(io.LimitReader(opened, limit))
	return f, err
}

// maxRead is more than is ever kept, so that no cut can hide a secret from the scrubber.
const maxRead = 256 << 10

// isProse reports whether a file counts even if it has a key in it.
func isProse(name string) bool { return path.Ext(name) == ".md" && !keyfile.Settings(name) }

// read returns a file and its text, which is yet to be redacted.
func (t Tree) read(name string) (f file, text string, err error) {
	if name, err = t.Resolve(name); err != nil {
		return f, "", err
	}
	if f, err = t.load(name, maxRead); err != nil {
		return f, "", err
	}
	if !isProse(name) && keyfile.Read(name, f.data, t.Scrubber).Holds() {
		return f, "", errSecret
	}
	if text = keyfile.Decode(f.data); keyfile.IsBinary(text) {
		return f, "", errBinary
	}
	return f, strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), nil
}

// list returns a folder's real name and its entries in order, or none.
func (t Tree) list(name string) (real string, entries []fs.DirEntry) {
	real, err := t.Resolve(name)
	if err != nil {
		return "", nil
	}
	root, err := t.Open()
	if err != nil {
		return "", nil
	}
	defer root.Close()
	// The trailing dot makes this fail for a FIFO, where it would wait.
	folder, err := root.Open(real + "/.")
	if err != nil {
		return "", nil
	}
	defer folder.Close()
	entries, _ = folder.ReadDir(-1) // what could be read counts
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return real, entries
}

func (t Tree) redact(text string) string {
	clean, _ := t.Scrubber.String(text)
	return record.Storable(clean)
}

// Path is what a Worker calls a name.
func (t Tree) Path(name string) string {
	if t.copyAt != "" {
		return t.redact("~/" + path.Join(t.copyAt, name))
	}
	relative, _ := filepath.Rel(path.Clean(t.Start), name) // both are from the top
	return t.redact(relative)
}

// Above returns a folder and those that hold it, outermost first.
func Above(folder string) []string {
	if folder = path.Clean(folder); folder == "." {
		return []string{folder}
	}
	return append(Above(path.Dir(folder)), folder)
}
