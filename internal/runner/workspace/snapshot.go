package workspace

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"earshot/internal/runner/git"
)

const (
	// Untracked files past these sizes are left out of a clone, with a notice.
	// A plain folder that has gained more than the total is refused.
	maxUntrackedFile  = 50 << 20
	maxUntrackedTotal = 500 << 20
	maxPlainFiles     = 100_000
	// maxNesting is how far repositories within repositories are followed.
	maxNesting = 8
)

// A plain folder's files go to and fro byte for byte, but for what tools install there.
const (
	keepBytes     = "* -text !eol !filter -ident !working-tree-encoding\n"
	plainExcludes = "node_modules/\n.venv/\n__pycache__/\n.DS_Store\n"
)

func (w *worker) snapshotSubject() string {
	return "Uncommitted changes that " + w.ID + " started from"
}

// snapshot makes a commit of the user's uncommitted changes, if there are any.
// Only this clone gets it: the user's repository and its index are only read.
func (s *session) snapshot(ctx context.Context) error {
	return s.withBench(ctx, func(b bench) error {
		commit, err := s.commitFiles(ctx, b, s.Start, s.snapshotSubject())
		if err != nil || commit == s.Start {
			return err
		}
		s.Snapshot, s.Checkout.Base = commit, s.Checkout.Base+" plus uncommitted changes"
		return b.user.Copy(ctx, s.side, commit, s.Start)
	})
}

// recordFolder adds a plain folder's present files to its private history, and returns their commit.
func (s *session) recordFolder(ctx context.Context) (commit string, err error) {
	err = s.withShared(ctx, func() error {
		return s.withBench(ctx, func(b bench) error {
			last := s.shared.Resolve(ctx, "HEAD")
			made, err := s.commitFiles(ctx, b, last, "The folder as it was on "+time.Now().Format("2006-01-02 at 15:04"))
			if err == nil && made != last {
				err = b.user.Copy(ctx, s.shared, made, last)
			}
			if err != nil {
				return err
			}
			if err := s.shared.Run(ctx, "update-ref", "HEAD", made); err != nil {
				return err
			}
			commit = made
			return os.Rename(filepath.Join(b.dir, "index"), filepath.Join(s.shared.Dir, "index"))
		})
	})
	return commit, err
}

// commitFiles returns a commit of the user's files on top of parent, or parent if they are no different.
func (s *session) commitFiles(ctx context.Context, b bench, parent, message string) (string, error) {
	index := filepath.Join(b.dir, "index")
	if err := s.copyIndex(ctx, b, index); err != nil {
		return "", err
	}
	g := b.user.With("GIT_INDEX_FILE="+index, "GIT_LITERAL_PATHSPECS=1")
	before, parents := parent, []string{parent}
	if parent == "" {
		empty, err := g.Text(ctx, "mktree")
		if err != nil {
			return "", err
		}
		before, parents = empty, nil
	}
	tree, err := s.stageAll(ctx, g, before)
	if err != nil || parent != "" && g.SameTree(ctx, tree, parent) {
		return parent, err
	}
	now := s.Author.At(time.Now().Unix())
	return g.Write(ctx, git.Commit{Tree: tree, Parents: parents, Author: now, Committer: now, Message: message})
}

// copyIndex copies the user's index. Git reads every file that an index cannot vouch for, as after
// a checkout, so a copy that has been refreshed is kept for as long as the user's stays the same.
func (s *session) copyIndex(ctx context.Context, b bench, to string) error {
	from, err := s.user.Path(ctx, "index")
	if err != nil {
		return err
	}
	data, when, err := readIndex(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil || s.Plain {
		return errors.Join(err, writeIndex(to, data, when))
	}
	kept := filepath.Join(s.shared.Dir, fmt.Sprintf("index-%.8x", sha256.Sum256(data)))
	if data, when, err := readIndex(kept); err == nil {
		return writeIndex(to, data, when)
	}
	if err := writeIndex(to, data, when); err != nil {
		return err
	}
	// Without the copy, the next Worker only starts more slowly.
	if b.user.With("GIT_INDEX_FILE="+to).Run(ctx, "update-index", "-q", "--unmerged", "--refresh", "--force-write-index") == nil {
		earlier, _ := fs.Glob(os.DirFS(s.shared.Dir), "index-*")
		for _, name := range earlier {
			os.Remove(filepath.Join(s.shared.Dir, name))
		}
		_ = os.Link(to, kept)
	}
	return nil
}

// By an index's own time, git knows which entries may hide an edit.
func readIndex(path string) (data []byte, when time.Time, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, when, err
	}
	data, err = os.ReadFile(path)
	return data, info.ModTime(), err
}

func writeIndex(path string, data []byte, when time.Time) error {
	return errors.Join(os.WriteFile(path, data, 0o600), os.Chtimes(path, when, when))
}

// stageAll returns the tree of the user's files, in which each private one is as
// it was in the tree before.
func (s *session) stageAll(ctx context.Context, g git.Repo, before string) (string, error) {
	untracked, err := s.untracked(ctx, g)
	if err != nil {
		return "", err
	}
	if err := g.Run(ctx, "add", "--update"); err != nil {
		return "", err
	}
	if len(untracked) > 0 {
		// --remove passes over a file that has vanished since it was listed.
		if err := g.Paths(untracked).Run(ctx, "update-index", "--add", "--remove", "--replace", "-z", "--stdin"); err != nil {
			return "", err
		}
	}
	tree, err := g.Text(ctx, "write-tree")
	if err != nil {
		return "", err
	}
	changes, err := g.Changes(ctx, before, tree)
	withheld := s.withhold(ctx, git.PathsOf(changes), "Uncommitted changes to files that hold secrets were left out: %s.")
	if err != nil || len(withheld) == 0 {
		return tree, err
	}
	if err := g.Paths(withheld).Run(ctx, "reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul", before); err != nil {
		return "", err
	}
	return g.Text(ctx, "write-tree")
}

// withhold returns those of the repository's files that must stay out of clones,
// and gives notice of the private ones.
func (s *session) withhold(ctx context.Context, names []string, notice string) []string {
	if len(names) == 0 {
		return nil
	}
	var hidden, others, private []string
	for _, name := range names {
		if full := filepath.Join(s.Top, name); s.m.hidden(s.Top, full) {
			hidden = append(hidden, name)
		} else {
			others = append(others, full)
		}
	}
	for _, full := range s.m.keysOf(s.worker).private(ctx, others...) {
		name, _ := filepath.Rel(s.Top, full) // both are absolute
		private = append(private, name)
	}
	if len(private) > 0 {
		s.notice(notice, some(private))
	}
	return append(hidden, private...)
}

// untracked lists the workspace's untracked files that belong in a clone.
func (s *session) untracked(ctx context.Context, g git.Repo) ([]string, error) {
	names, err := s.listOthers(ctx, g)
	if err != nil {
		return nil, err
	}
	var kept, large, nested []string
	var total int64
	for _, name := range names {
		switch info, err := os.Lstat(filepath.Join(s.Top, name)); {
		case err != nil || s.m.hidden(s.Top, filepath.Join(s.Top, name)):
		case info.IsDir():
			nested = append(nested, name)
		case s.Plain && info.Size() <= maxUntrackedFile && (total+info.Size() > maxUntrackedTotal || len(kept) == maxPlainFiles):
			return nil, fmt.Errorf("the workspace is not a git repository, and is too large to copy: it has over %d files or %d MiB; "+
				"use a folder inside it, or list what Workers do not need in a .gitignore there", maxPlainFiles, maxUntrackedTotal>>20)
		case info.Size() > maxUntrackedFile || total+info.Size() > maxUntrackedTotal:
			large = append(large, name)
		default:
			kept, total = append(kept, name), total+info.Size()
		}
	}
	if len(large) > 0 {
		s.notice("Untracked files past %d MiB each or %d MiB in all were left out: %s.", maxUntrackedFile>>20, maxUntrackedTotal>>20, some(large))
	}
	if len(nested) > 0 {
		s.notice("Untracked repositories were left out: %s.", some(nested))
	}
	withheld := s.withhold(ctx, kept, "Untracked files that hold secrets were left out: %s.")
	return slices.DeleteFunc(kept, func(name string) bool { return slices.Contains(withheld, name) }), nil
}

// listOthers lists untracked files and repositories. In a plain folder it lists the files
// of those too: git enters a repository once the index has any path in it.
func (s *session) listOthers(ctx context.Context, g git.Repo) ([]string, error) {
	for depth := 0; ; depth++ {
		names, err := g.List(ctx, "ls-files", "--others", "--exclude-standard", "-z", "--", "./"+s.Prefix)
		var seeds []string
		for _, name := range names {
			if s.Plain && strings.HasSuffix(name, "/") && !s.m.hidden(s.Top, filepath.Join(s.Top, name)) {
				seeds = append(seeds, "100644 "+strings.Repeat("1", 2*sha1.Size)+"\t"+name+".earshot-seed")
			}
		}
		if err != nil || len(seeds) == 0 || depth == maxNesting {
			return names, err
		}
		if err := g.Paths(seeds).Run(ctx, "update-index", "-z", "--index-info"); err != nil {
			return nil, err
		}
	}
}
