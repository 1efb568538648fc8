package git

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The modes of a tree's entries that are no regular file.
const (
	Absent    = "000000"
	Link      = "120000"
	Submodule = "160000"
)

// An Entry is what a tree has at a path.
type Entry struct{ Mode, Hash string }

// A Change is a path at which two trees differ.
type Change struct {
	Path     string
	Old, New Entry
}

// Changes compares two trees, or commits, path by path.
func (r Repo) Changes(ctx context.Context, from, to string, options ...string) (changes []Change, err error) {
	args := slices.Concat([]string{"diff-tree", "-r", "-z", "--raw", "--ignore-submodules=none"}, options, []string{from, to})
	fields, err := r.List(ctx, args...)
	for pair := range slices.Chunk(fields, 2) {
		if about := strings.Fields(strings.TrimPrefix(pair[0], ":")); len(pair) == 2 && len(about) == 5 {
			changes = append(changes, Change{pair[1], Entry{about[0], about[2]}, Entry{about[1], about[3]}})
		}
	}
	return changes, err
}

// PathsOf returns the path of each change.
func PathsOf(changes []Change) (paths []string) {
	for _, change := range changes {
		paths = append(paths, change.Path)
	}
	return paths
}

// Stat sums up the difference in a line, which is empty if there is none.
func (r Repo) Stat(ctx context.Context, from, to string) (string, error) {
	stat, err := r.Text(ctx, "diff-tree", "-r", "-M", "--shortstat", from, to)
	return strings.TrimSpace(stat), err
}

// Trees returns the tree of each commit or tree.
func (r Repo) Trees(ctx context.Context, names ...string) ([]string, error) {
	args := []string{"rev-parse"}
	for _, name := range names {
		args = append(args, name+"^{tree}")
	}
	trees, err := r.Text(ctx, args...)
	return strings.Fields(trees), err
}

// SameTree reports whether two commits or trees have the same files.
func (r Repo) SameTree(ctx context.Context, one, other string) bool {
	trees, err := r.Trees(ctx, one, other)
	return err == nil && trees[0] == trees[1]
}

// WithIndex gives use the repository with an index of its own that holds a tree.
func (r Repo) WithIndex(ctx context.Context, tree string, use func(Repo) error) error {
	scratch, err := os.MkdirTemp("", "earshot-index")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	r = r.With("GIT_INDEX_FILE=" + filepath.Join(scratch, "index"))
	if err := r.Run(ctx, "read-tree", tree); err != nil {
		return err
	}
	return use(r)
}

// Undo returns the tree to, in which the changes since from that are picked have been taken back.
func (r Repo) Undo(ctx context.Context, from, to string, pick func(Change) bool) (tree string, err error) {
	changes, err := r.Changes(ctx, from, to)
	var entries []string
	for _, change := range changes {
		if pick(change) {
			entries = append(entries, change.Old.Mode+" "+change.Old.Hash+"\t"+change.Path)
		}
	}
	if err != nil || len(entries) == 0 {
		return to, err
	}
	slices.Sort(entries) // removals first, as a file may take a folder's place
	err = r.WithIndex(ctx, to, func(r Repo) error {
		if err := r.Paths(entries).Run(ctx, "update-index", "-z", "--index-info"); err != nil {
			return err
		}
		tree, err = r.Text(ctx, "write-tree")
		return err
	})
	return tree, err
}

// Merge adds to ours what changed from base to theirs. Each is a commit or a tree.
// A file that conflicts is named, and stays as ours has it.
func (r Repo) Merge(ctx context.Context, base, ours, theirs string) (tree string, conflicts []string, err error) {
	trees, err := r.Trees(ctx, base, ours, theirs)
	switch {
	case err != nil:
		return "", nil, err
	case trees[0] == trees[1]:
		return trees[2], nil, nil
	case trees[0] == trees[2] || trees[1] == trees[2]:
		return trees[1], nil, nil
	}
	// Before git 2.40, the base of a merge can be given only as a common parent.
	var commits []string
	for _, tree := range trees {
		commit, err := r.wrap(ctx, tree, "Merge", commits[:min(len(commits), 1)]...)
		if err != nil {
			return "", nil, err
		}
		commits = append(commits, commit)
	}
	return r.MergeCommits(ctx, commits[1], commits[2])
}

// MergeCommits is [Repo.Merge] from the base that two commits have in their history.
func (r Repo) MergeCommits(ctx context.Context, ours, theirs string) (tree string, conflicts []string, err error) {
	merging := r.Set("merge.directoryRenames", "false")
	out, err := merging.List(ctx, "merge-tree", "--write-tree", "-z", "--name-only", "--no-messages",
		"--allow-unrelated-histories", ours, theirs)
	switch {
	case err == nil:
		return out[0], nil, nil
	case len(out) < 2 || ctx.Err() != nil: // it also fails to say that there are conflicts
		return "", nil, err
	}
	// Where a file and a folder meet, git adds a commit's name to the file's.
	names := strings.NewReplacer("~"+ours, "", "~"+theirs, "")
	conflicting := map[string]bool{}
	for _, name := range out[1:] {
		conflicts = append(conflicts, names.Replace(name))
		conflicting[name], conflicting[names.Replace(name)] = true, true
	}
	tree, err = r.Undo(ctx, ours, out[0], func(change Change) bool { return conflicting[change.Path] })
	return tree, slices.Compact(conflicts), err
}
