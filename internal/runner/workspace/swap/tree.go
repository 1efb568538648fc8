package swap

import (
	"archive/tar"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	emptySum  = "file:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
	folderSum = "folder"
)

// A tree is the user's folder.
type tree struct {
	*os.Root
	inode uint64
}

func openTree(folder string) (tree, error) {
	folder, err := filepath.Abs(folder)
	if err != nil {
		return tree{}, err
	}
	info, err := os.Stat(folder)
	if err != nil {
		return tree{}, err
	}
	root, err := os.OpenRoot(folder)
	return tree{root, info.Sys().(*syscall.Stat_t).Ino}, err
}

// parents lists the folders above name, from the top down.
func parents(name string) (dirs []string) {
	for i := range len(name) {
		if name[i] == '/' {
			dirs = append(dirs, name[:i])
		}
	}
	return dirs
}

func isDir(info fs.FileInfo) bool { return info != nil && info.IsDir() }

// look returns nil if nothing is at name. Unlike Lstat, it follows no link on the way there.
func (t tree) look(name string) (info fs.FileInfo, err error) {
	for _, step := range append(parents(name), name) {
		if info != nil && !info.IsDir() {
			return nil, nil
		}
		if info, err = t.Lstat(step); errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENAMETOOLONG) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
	}
	return info, nil
}

func (t tree) list(dir string) ([]fs.DirEntry, error) {
	file, err := t.Open(dir)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.ReadDir(-1)
}

// state is the sum of what is at name, and empty if nothing is.
func (t tree) state(name string) (string, error) {
	switch info, err := t.look(name); {
	case info == nil:
		return "", err
	case info.IsDir():
		return folderSum, nil
	case info.Mode().Type()&^fs.ModeSymlink != 0:
		return "special", nil
	}
	return sum(t, name)
}

// expect comes last before a path is changed, because the journal lacks whatever was saved since it was written.
func (t tree) expect(name, want string) error {
	now, err := t.state(name)
	if err == nil && now != want {
		return errEdited
	}
	return err
}

func (t tree) remove(name, want string) error {
	if err := t.expect(name, want); err != nil {
		return fmt.Errorf("%q: %w", name, err)
	}
	return t.Remove(name)
}

// prune removes those of the folders that are empty.
func (t tree) prune(dirs []text) error {
	for _, dir := range slices.Backward(dirs) {
		if info, err := t.look(string(dir)); err != nil {
			return err
		} else if isDir(info) {
			_ = t.Remove(string(dir)) // A folder that is in use or is a mount point may stay.
		}
	}
	return nil
}

// A draft is a file or link to be written under a name of its own.
type draft struct {
	name    string
	content io.Reader
	sum     string
	mode    fs.FileMode // The umask applies.
	like    *tar.Header // If set, it gives a file's owner, exact mode and any mtime.
}

// put replaces name with the draft, if name still has the sum want.
func (t tree) put(d draft, name, want string) error {
	write := t.writeFile
	if d.mode.Type() == fs.ModeSymlink {
		write = t.writeLink
	}
	got, err := write(d)
	if err == nil && got != d.sum {
		err = errors.New("the copy to be put in place is not the one that was planned")
	}
	if err == nil {
		err = t.expect(name, want)
	}
	if err == nil {
		err = t.Rename(d.name, name)
	}
	if err != nil {
		_ = t.Remove(d.name) // The next undo tries again.
	}
	return err
}

func (t tree) writeLink(d draft) (string, error) {
	var target strings.Builder
	got, err := copySum(&target, d.content, d.mode)
	if err != nil {
		return "", err
	}
	return got, t.Symlink(target.String(), d.name)
}

func (t tree) writeFile(d draft) (string, error) {
	perm := d.mode.Perm()
	if d.like != nil {
		perm = 0o600
	}
	file, err := t.OpenFile(d.name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return "", err
	}
	got, err := copySum(file, d.content, d.mode)
	if err == nil && d.like != nil {
		_ = file.Chown(d.like.Uid, d.like.Gid) // Not everyone may give a file away.
		err = errors.Join(file.Chmod(d.like.FileInfo().Mode()), t.Chtimes(d.name, time.Time{}, d.like.ModTime))
	}
	return got, cmp.Or(err, flush(file), file.Close())
}

// flush is a plain fsync. On macOS, Sync also empties the drive's cache, which is too slow to do for each file.
func flush(file *os.File) error {
	for {
		if err := syscall.Fsync(int(file.Fd())); !errors.Is(err, syscall.EINTR) {
			return os.NewSyscallError("fsync", err)
		}
	}
}

// syncFolders makes the plan's names durable.
func (t tree) syncFolders(p *plan) error {
	var dirs []string
	for _, e := range p.Files {
		dirs = append(dirs, parents(string(e.Name))...)
	}
	slices.Sort(dirs)
	syncOne := func(dir string, sync func(*os.File) error) error {
		if info, err := t.look(dir); !isDir(info) {
			return err
		}
		file, err := t.Open(dir)
		if err != nil {
			return err
		}
		defer file.Close()
		return sync(file)
	}
	return errors.Join(each(slices.Compact(dirs), func(dir string) error { return syncOne(dir, flush) }), syncOne(".", (*os.File).Sync))
}

// each works in parallel, so that many fsyncs share one write to the disk. It returns the first error.
func each[T any](items []T, do func(T) error) error {
	var g errgroup.Group
	g.SetLimit(16)
	for _, item := range items {
		g.Go(func() error { return do(item) })
	}
	return g.Wait()
}

// files is a tree, or anywhere for the staged sources.
type files interface {
	Lstat(string) (fs.FileInfo, error)
	Readlink(string) (string, error)
	Open(string) (*os.File, error)
}

type anywhere struct{}

func (anywhere) Lstat(name string) (fs.FileInfo, error) { return os.Lstat(name) }
func (anywhere) Readlink(name string) (string, error)   { return os.Readlink(name) }
func (anywhere) Open(name string) (*os.File, error)     { return os.Open(name) }

// read opens a file's bytes or a link's target.
func read(from files, name string) (fs.FileInfo, io.ReadCloser, error) {
	switch info, err := from.Lstat(name); {
	case err != nil:
		return nil, nil, err
	case info.Mode().IsRegular():
		file, err := from.Open(name)
		return info, file, err
	case info.Mode().Type() == fs.ModeSymlink:
		target, err := from.Readlink(name)
		return info, io.NopCloser(strings.NewReader(target)), err
	}
	return nil, nil, fmt.Errorf("%q is neither a regular file nor a link", name)
}

func sum(from files, name string) (string, error) {
	info, content, err := read(from, name)
	if err != nil {
		return "", err
	}
	defer content.Close()
	return copySum(io.Discard, content, info.Mode())
}

func copySum(to io.Writer, content io.Reader, mode fs.FileMode) (string, error) {
	kind, hash := "file", sha256.New()
	if mode.Type() == fs.ModeSymlink {
		kind = "link"
	}
	_, err := io.Copy(io.MultiWriter(to, hash), content)
	return fmt.Sprintf("%s:%x", kind, hash.Sum(nil)), err
}
