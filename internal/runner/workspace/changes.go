package workspace

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"earshot/internal/runner/git"

	"golang.org/x/sys/unix"
)

const (
	// A larger file is known by its time of change, since a sparse one costs its maker nothing.
	maxHashedFile  = 256 << 20
	maxComparisons = 500_000
)

var errTooManyFiles = fmt.Errorf("there are over %d files, too many to compare", maxComparisons)

// Changes is how a Worker's files differ from those that it started with.
type Changes struct {
	Modified, Added, Deleted []string
	// Digest differs whenever any of these files does, and is empty if there is none.
	Digest string
}

// Changes compares a Worker's files with its base, committed or not. The clone's
// index, settings and ignore rules are the Worker's to write, so it reads the
// files themselves, and leaves out only what the user's own repository ignores.
func (m *Manager) Changes(ctx context.Context, workerID string) (Changes, error) {
	w, err := m.loadPresent(ctx, workerID)
	if err != nil {
		return Changes{}, err
	}
	s, base := m.session(w), cmp.Or(w.Snapshot, w.Start)
	root, err := m.placeOf(w).openTree()
	if err != nil {
		return Changes{}, err
	}
	defer root.Close()
	c := comparison{root: root, user: s.user, base: map[string]string{}, long: len(base) > 2*sha1.Size}
	if err := c.readBase(ctx, s.side, "", base); err != nil {
		return Changes{}, err
	}
	names, err := c.newFiles(ctx)
	if err != nil {
		return Changes{}, err
	}
	return c.compare(ctx, slices.AppendSeq(names, maps.Keys(c.base)))
}

type comparison struct {
	root *os.Root
	user git.Repo
	// base has each file's mode and hash, as git writes them.
	base map[string]string
	// long says that the repository's hashes are SHA-256.
	long bool
}

// readBase lists a commit, and those of its submodules.
func (c *comparison) readBase(ctx context.Context, repo git.Repo, dir, commit string) error {
	entries, err := repo.List(ctx, "ls-tree", "-r", "-z", "--full-tree", commit)
	for _, entry := range entries {
		about, name, _ := strings.Cut(entry, "\t")
		if fields := strings.Fields(about); fields[1] == "blob" {
			c.base[path.Join(dir, name)] = fields[0] + " " + fields[2]
		} else {
			sub := path.Join(dir, name)
			_ = c.readBase(ctx, git.In(filepath.Join(c.user.Dir, sub)), sub, fields[2]) // all files in one that the user lacks count as added
		}
	}
	return err
}

// newFiles goes down a level at a time, so that it never enters an ignored folder.
func (c *comparison) newFiles(ctx context.Context) (files []string, err error) {
	for dirs, seen := []string{"."}, 0; len(dirs) > 0; {
		var level []string
		for _, dir := range dirs {
			entries, err := readFolder(c.root, dir, 0)
			if err != nil {
				return nil, fmt.Errorf("list %+q: %w", dir, err)
			}
			if seen += len(entries); seen > maxComparisons {
				return nil, errTooManyFiles
			}
			for _, entry := range entries {
				if name := path.Join(dir, entry.Name()); entry.IsDir() && entry.Name() != ".git" {
					level = append(level, "./"+name+"/")
				} else if entry.Name() != ".git" && c.base[name] == "" {
					level = append(level, "./"+name)
				}
			}
		}
		dirs = nil
		ignored := c.ignored(ctx, level)
		for _, name := range level {
			switch {
			case ignored[name]:
			case strings.HasSuffix(name, "/"):
				dirs = append(dirs, path.Clean(name))
			default:
				files = append(files, path.Clean(name))
			}
		}
	}
	return files, ctx.Err()
}

func (c *comparison) ignored(ctx context.Context, names []string) map[string]bool {
	// It fails if it finds none. Any other failure only has more files compared.
	found, _ := c.user.Paths(names).List(ctx, "check-ignore", "--no-index", "-z", "--stdin")
	ignored := map[string]bool{}
	for _, name := range found {
		ignored[name] = true
	}
	return ignored
}

func (c *comparison) compare(ctx context.Context, names []string) (changes Changes, err error) {
	slices.Sort(names)
	var all bytes.Buffer
	for _, name := range names {
		if ctx.Err() != nil {
			return Changes{}, ctx.Err()
		}
		now, err := c.identify(name)
		if err != nil {
			return Changes{}, fmt.Errorf("read %+q: %w", name, err)
		}
		switch before := c.base[name]; {
		case now == before:
			continue
		case now == "":
			changes.Deleted = append(changes.Deleted, name)
		case before == "":
			changes.Added = append(changes.Added, name)
		case c.onlyCheckedOutWithCRLF(ctx, name):
			continue
		default:
			changes.Modified = append(changes.Modified, name)
		}
		fmt.Fprintf(&all, "%s\x00%s\x00", name, now)
	}
	changes.Digest = digestOf(all.Bytes())
	return changes, nil
}

// identify returns a file's mode and hash, or "" if there is no file by that name.
func (c *comparison) identify(name string) (string, error) {
	info, err := c.root.Lstat(name)
	switch {
	case err != nil || info.IsDir():
		return "", nil
	case info.Mode().Type() == fs.ModeSymlink:
		target, err := c.root.Readlink(name)
		if err != nil {
			return "", err
		}
		return c.blob("120000", int64(len(target)), strings.NewReader(target))
	case !info.Mode().IsRegular():
		return "special", nil
	}
	file, info, err := openRegular(c.root, name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if info.Size() > maxHashedFile {
		var stat unix.Stat_t
		err := unix.Fstat(int(file.Fd()), &stat)
		return fmt.Sprint("large ", stat.Ino, stat.Ctim), err
	}
	return c.blob(gitMode(info.Mode()), info.Size(), file)
}

func gitMode(mode fs.FileMode) string {
	if mode&0o100 != 0 {
		return "100755"
	}
	return "100644"
}

func (c *comparison) blob(mode string, size int64, content io.Reader) (string, error) {
	hash := sha1.New()
	if c.long {
		hash = sha256.New()
	}
	fmt.Fprintf(hash, "blob %d\x00", size)
	_, err := io.Copy(hash, io.LimitReader(content, size))
	return fmt.Sprintf("%s %x", mode, hash.Sum(nil)), err
}

// onlyCheckedOutWithCRLF reports whether a file differs by nothing but the line
// ends that the user's attributes ask for.
func (c *comparison) onlyCheckedOutWithCRLF(ctx context.Context, name string) bool {
	data, mode, err := readRegular(c.root, name)
	if err != nil || !bytes.Contains(data, []byte("\r\n")) {
		return false
	}
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	if stored, _ := c.blob(gitMode(mode), int64(len(data)), bytes.NewReader(data)); stored != c.base[name] {
		return false
	}
	attribute, _ := c.user.Text(ctx, "check-attr", "eol", "--", name)
	return strings.HasSuffix(attribute, ": eol: crlf")
}

func digestOf(list []byte) string {
	if len(list) == 0 {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256(list))
}
