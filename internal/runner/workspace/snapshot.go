package workspace

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Untracked files past these sizes are left out of a clone, with a notice.
const (
	maxUntrackedFile  = 50 << 20
	maxUntrackedTotal = 500 << 20
)

// snapshot moves the base to a commit of the user's uncommitted changes, if
// there are any. It works on a copy of the index, and adds only objects.
func (p *preparation) snapshot(ctx context.Context) error {
	scratch, err := os.MkdirTemp(p.manager.scratchDir(), "")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	index := filepath.Join(scratch, "index")
	if err := copyIndex(ctx, p.user, index); err != nil {
		return err
	}
	g := p.user.with("GIT_INDEX_FILE="+index, "GIT_LITERAL_PATHSPECS=1")
	args := []string{"commit-tree", "--no-gpg-sign", "-m", "Uncommitted changes that " + p.ID + " started from"}
	var before string
	if p.Base == "" {
		before, err = g.text(ctx, "mktree")
	} else {
		before, err = g.text(ctx, "rev-parse", p.Base+"^{tree}")
		args = append(args, "-p", p.Base)
	}
	if err != nil {
		return err
	}
	after, err := p.stageAll(ctx, g, before)
	if err != nil {
		return err
	}
	if after != before {
		p.Checkout.Base += " plus uncommitted changes"
	} else if p.Base != "" {
		return nil
	}
	p.Base, err = g.text(ctx, append(args, after)...)
	return err
}

func copyIndex(ctx context.Context, g git, to string) error {
	from, err := g.path(ctx, "index")
	if err != nil {
		return err
	}
	info, err := os.Stat(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	// By the index's own time, git knows which entries may hide an edit.
	return errors.Join(os.WriteFile(to, data, 0o600), os.Chtimes(to, info.ModTime(), info.ModTime()))
}

// stageAll returns the tree of the user's files, in which each private one is as
// it was in the tree before.
func (p *preparation) stageAll(ctx context.Context, g git, before string) (string, error) {
	if err := g.run(ctx, "add", "--update"); err != nil {
		return "", err
	}
	untracked, err := p.untracked(ctx, g)
	if err != nil {
		return "", err
	}
	if len(untracked) > 0 {
		// --remove passes over a file that has vanished since it was listed.
		if err := g.fed(untracked).run(ctx, "update-index", "--add", "--remove", "-z", "--stdin"); err != nil {
			return "", err
		}
	}
	changed, err := g.list(ctx, "diff-index", "--cached", "--name-only", "-z", before)
	if err != nil {
		return "", err
	}
	if withheld := p.withhold(ctx, changed, "Uncommitted changes to files that hold secrets were left out: %s."); len(withheld) > 0 {
		if err := g.fed(withheld).run(ctx, "reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul", before); err != nil {
			return "", err
		}
	}
	return g.text(ctx, "write-tree")
}

// withhold returns those of the repository's files that must stay out of clones,
// and gives notice of the private ones.
func (p *preparation) withhold(ctx context.Context, names []string, notice string) []string {
	var hidden, others, private []string
	for _, name := range names {
		if full := filepath.Join(p.Top, name); p.manager.hidden(p.Top, full) {
			hidden = append(hidden, name)
		} else {
			others = append(others, full)
		}
	}
	for _, full := range p.manager.keysOf(p.worker).private(ctx, others...) {
		name, _ := filepath.Rel(p.Top, full) // both are absolute
		private = append(private, name)
	}
	if len(private) > 0 {
		p.notice(notice, some(private))
	}
	return append(hidden, private...)
}

// untracked lists the workspace's untracked files that belong in a clone.
func (p *preparation) untracked(ctx context.Context, g git) ([]string, error) {
	names, err := g.list(ctx, "ls-files", "--others", "--exclude-standard", "-z", "--", "./"+p.Prefix)
	if err != nil {
		return nil, err
	}
	var kept, large, nested []string
	var total int64
	for _, name := range names {
		switch info, err := os.Lstat(filepath.Join(p.Top, name)); {
		case err != nil || p.manager.hidden(p.Top, filepath.Join(p.Top, name)):
		case info.IsDir():
			nested = append(nested, name)
		case info.Size() > maxUntrackedFile || total+info.Size() > maxUntrackedTotal:
			large = append(large, name)
		default:
			kept, total = append(kept, name), total+info.Size()
		}
	}
	if len(large) > 0 {
		p.notice("Untracked files past %d MiB each or %d MiB in all were left out: %s.", maxUntrackedFile>>20, maxUntrackedTotal>>20, some(large))
	}
	if len(nested) > 0 {
		p.notice("Untracked repositories were left out: %s.", some(nested))
	}
	withheld := p.withhold(ctx, kept, "Untracked files that hold secrets were left out: %s.")
	return slices.DeleteFunc(kept, func(name string) bool { return slices.Contains(withheld, name) }), nil
}

// within reports whether path is dir or lies under it.
func within(dir, path string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}
