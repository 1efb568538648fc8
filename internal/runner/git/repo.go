package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Locate returns the top of the repository that holds dir, and dir's path in
// it. The top is empty for a plain folder.
func Locate(ctx context.Context, dir string) (top, prefix string, err error) {
	if _, err := os.Stat(dir); err != nil {
		return "", "", fmt.Errorf("the workspace's folder cannot be read: %w", errors.Unwrap(err))
	}
	if !underGit(dir) {
		return "", "", nil
	}
	// Any failure but this one must not pass a repository off as a plain folder.
	if top, err = In(dir).Text(ctx, "rev-parse", "--show-toplevel"); err != nil {
		if strings.Contains(err.Error(), "not a git repository (or any") {
			return "", "", nil
		}
		return "", "", err
	}
	if prefix, err = In(dir).Text(ctx, "rev-parse", "--show-prefix"); err != nil {
		return "", "", err
	}
	if prefix != "" && In(top).Run(ctx, "check-ignore", "--quiet", "./"+prefix) == nil {
		return "", "", nil // the repository around it has nothing to do with it
	}
	return top, strings.TrimSuffix(prefix, "/"), nil
}

func underGit(dir string) bool {
	if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
		return true
	}
	return dir != filepath.Dir(dir) && underGit(filepath.Dir(dir))
}

// Format returns the repository's kind of hashes.
func (r Repo) Format(ctx context.Context) (string, error) {
	return r.Text(ctx, "rev-parse", "--show-object-format")
}

// Init makes an empty repository at dir.
func Init(ctx context.Context, dir, format string, options ...string) error {
	args := []string{"init", "--quiet", "--template=", "--initial-branch=main", "--object-format=" + format}
	return In("/").Plain().Run(ctx, slices.Concat(args, options, []string{dir})...)
}

// Path returns where the repository keeps a file such as "index".
func (r Repo) Path(ctx context.Context, name string) (string, error) {
	return r.Text(ctx, "rev-parse", "--path-format=absolute", "--git-path", name)
}

// commonDir returns the folder that all work trees of the repository share.
func (r Repo) commonDir(ctx context.Context) (string, error) {
	return r.Text(ctx, "rev-parse", "--path-format=absolute", "--git-common-dir")
}

// Resolve returns the full hash of a commit, or "" if there is no such commit.
func (r Repo) Resolve(ctx context.Context, name string) string {
	hash, _ := r.Text(ctx, "rev-parse", "--quiet", "--verify", "--end-of-options", name+"^{commit}")
	return hash
}

// IsAncestor reports whether newer is older, or has it in its history.
func (r Repo) IsAncestor(ctx context.Context, older, newer string) bool {
	return older != "" && (older == newer || r.Run(ctx, "merge-base", "--is-ancestor", older, newer) == nil)
}

// Fork returns the newest commit that tip shares with one of the lines, or "" if
// there is none. Of two that do not follow each other, the earlier line's counts.
func (r Repo) Fork(ctx context.Context, tip string, lines ...string) (fork string) {
	for i, line := range lines {
		if line == "" || slices.Contains(lines[:i], line) {
			continue
		}
		shared, _ := r.Text(ctx, "merge-base", tip, line) // it fails if they share none
		if shared != "" && (fork == "" || r.IsAncestor(ctx, fork, shared)) {
			fork = shared
		}
	}
	return fork
}

// Forks returns the newest commits that tip shares with any of the others.
func (r Repo) Forks(ctx context.Context, tip string, others []string) []string {
	forks, _ := r.Text(ctx, append([]string{"merge-base", "--all", tip}, others...)...) // it fails if they share none
	return strings.Fields(forks)
}

// Rebasing returns the refs of the branches that are being rebased, in any work tree.
func (r Repo) Rebasing(ctx context.Context) (refs []string, err error) {
	common, err := r.commonDir(ctx)
	if err != nil {
		return nil, err
	}
	dir := os.DirFS(common)
	for _, pattern := range []string{"rebase-*/head-name", "worktrees/*/rebase-*/head-name"} {
		names, _ := fs.Glob(dir, pattern) // only a bad pattern fails
		for _, name := range names {
			ref, _ := fs.ReadFile(dir, name) // the rebase may have ended just now
			refs = append(refs, strings.TrimSpace(string(ref)))
		}
	}
	return refs, nil
}

// Refs returns the hash of each ref under some prefixes.
func (r Repo) Refs(ctx context.Context, prefixes ...string) (map[string]string, error) {
	listing, err := r.Text(ctx, append([]string{"for-each-ref", "--format=%(objectname) %(refname)"}, prefixes...)...)
	refs := map[string]string{}
	for line := range strings.Lines(listing) {
		hash, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		refs[name] = hash
	}
	return refs, err
}

// IsRef reports whether a text can be the full name of a ref.
func IsRef(ctx context.Context, name string) bool {
	return strings.HasPrefix(name, "refs/") && In("/").Run(ctx, "check-ref-format", name) == nil
}

// Missing returns those of some objects that the repository lacks.
func (r Repo) Missing(ctx context.Context, hashes []string) (missing []string, err error) {
	answers, err := r.With("GIT_NO_LAZY_FETCH=1").Lines(hashes).Text(ctx, "cat-file", "--batch-check=present")
	for line := range strings.SplitSeq(answers, "\n") {
		if hash, lacking := strings.CutSuffix(line, " missing"); lacking {
			missing = append(missing, hash)
		}
	}
	return missing, err
}

// Present returns those of some objects that the repository has. It passes over empty names.
func (r Repo) Present(ctx context.Context, hashes []string) ([]string, error) {
	hashes = slices.DeleteFunc(slices.Clone(hashes), func(hash string) bool { return hash == "" })
	missing, err := r.Missing(ctx, hashes)
	return slices.DeleteFunc(hashes, func(hash string) bool { return slices.Contains(missing, hash) }), err
}

// Fetch brings in objects and the refs that are named, and touches nothing else.
// The objects come as one pack, so a kill leaves all of them or none.
func (r Repo) Fetch(ctx context.Context, from string, refspecs []string, options ...string) error {
	r.plain = false // the user's settings say which repositories may be read
	if filepath.IsAbs(from) {
		// Version 2 serves any commit by its hash.
		r = r.Set("protocol.version", "2").Set("protocol.file.allow", "always")
	}
	args := []string{"fetch", "--quiet", "--no-write-fetch-head", "--no-recurse-submodules", "--no-prune", "--refmap=", "--stdin"}
	r = r.Set("fetch.unpackLimit", "1").Set("fetch.writeCommitGraph", "false")
	return r.Lines(refspecs).Run(ctx, slices.Concat(args, options, []string{"--", from})...)
}

// Copy gives a commit, as one pack, to a repository that has the history of the known ones. It makes no ref.
func (r Repo) Copy(ctx context.Context, to Repo, commit string, known ...string) error {
	if slices.Contains(known, commit) {
		return nil
	}
	return r.Pack(ctx, to, append(Not(known...), commit))
}

// Pack is [Repo.Copy] for any revisions, with options of git pack-objects.
func (r Repo) Pack(ctx context.Context, to Repo, revisions []string, options ...string) error {
	reader, writer := io.Pipe()
	packed := make(chan error, 1)
	go func() {
		packed <- r.Lines(revisions).Stream(ctx, writer, append([]string{"pack-objects", "--quiet", "--revs", "--stdout"}, options...)...)
		writer.Close()
	}()
	err := to.Reading(reader).Run(ctx, "index-pack", "--stdin")
	reader.Close()
	return errors.Join(<-packed, err)
}

// ClearLocks removes what a killed git left in a repository's own folder. No git may be writing there.
func ClearLocks(dir fs.FS, remove func(name string) error) {
	// Whatever stays is named by the next command that it stops.
	_ = fs.WalkDir(dir, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && name != "." && !strings.HasPrefix(name, "refs") && name != "objects" && name != "objects/pack":
			return fs.SkipDir
		case !entry.IsDir() && (strings.HasSuffix(name, ".lock") || strings.HasPrefix(name, "objects/pack/tmp_") || name == "packed-refs.new"):
			_ = remove(name)
		}
		return nil
	})
}

// HooksDir returns the folder of the hooks that the user's own git would run. Dir must be the repository's top.
func (r Repo) HooksDir(ctx context.Context) (string, error) {
	// The last value is the one with which this package turns hooks off.
	values, err := r.List(ctx, "config", "-z", "--type=path", "--get-all", "core.hooksPath")
	if err != nil {
		return "", err
	}
	if len(values) < 2 {
		common, err := r.commonDir(ctx)
		return filepath.Join(common, "hooks"), err
	}
	dir := values[len(values)-2]
	if filepath.IsAbs(dir) {
		return filepath.Clean(dir), nil
	}
	return filepath.Join(r.Dir, dir), nil
}
