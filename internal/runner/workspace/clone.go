package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/adrg/xdg"

	"earshot/internal/secret/keyfile"
)

// maxSubmoduleDepth is how far submodules of submodules are followed.
const maxSubmoduleDepth = 4

// clone fills the place's tree from the base.
func (p *preparation) clone(ctx context.Context, place Place) error {
	if err := p.checkOut(ctx, p.user, place.Tree, p.Base, "", 0); err != nil {
		return err
	}
	root, err := place.openTree()
	if err != nil {
		return err
	}
	defer root.Close()
	if p.Prefix != "" {
		p.notice("The workspace is the folder %s of a larger repository. Commands and file paths start in that folder.", p.Prefix)
		if err := root.MkdirAll(p.Prefix, 0o755); err != nil {
			return err
		}
	}
	if usesLFS(root) {
		p.notice("Files kept in Git LFS are only pointers in the clone.")
	}
	copied := p.copyExtras(ctx, root)
	return errors.Join(root.MkdirAll(".git/info", 0o755), root.WriteFile(".git/info/exclude", p.excludes(ctx, copied), 0o644))
}

// newClone is git in a clone that no Worker has yet been given. A reflog would
// name the user's folder, and version 2 serves any commit by hash.
func newClone(dir string) git {
	return git{dir: dir}.with("GIT_CONFIG_PARAMETERS='core.logAllRefUpdates=false' 'protocol.version=2' 'protocol.file.allow=always'")
}

// checkOut makes dir a repository of its own, at a commit of another. It
// fetches instead of cloning, which shares no file and records no path.
func (p *preparation) checkOut(ctx context.Context, from git, dir, commit, name string, depth int) error {
	if err := from.initLike(ctx, dir); err != nil {
		return err
	}
	clone := newClone(dir)
	refspec := commit + ":refs/earshot/base"
	if clone.fetch(ctx, "--update-shallow", from.dir, refspec) != nil {
		// A partial clone has the files of its latest commits only.
		if err := clone.fetch(ctx, "--depth=1", "--no-tags", from.dir, refspec); err != nil {
			return err
		}
		p.notice("The history of %s could not be copied, so the clone has only the latest commit.", path.Join("the repository", name))
	}
	if err := clone.plain().run(ctx, "checkout", "--quiet", "-b", p.branch(), commit); err != nil {
		return err
	}
	if _, err := os.Lstat(filepath.Join(dir, ".gitmodules")); err != nil || depth == maxSubmoduleDepth {
		return nil
	}
	return p.checkOutSubmodules(ctx, from, clone, name, depth)
}

// checkOutSubmodules copies those that the user has checked out. It never goes
// to the addresses in .gitmodules, which whoever wrote the commit chose.
func (p *preparation) checkOutSubmodules(ctx context.Context, from, clone git, parent string, depth int) error {
	entries, err := clone.list(ctx, "ls-files", "--stage", "-z")
	if err != nil {
		return err
	}
	var copied, missing []string
	for _, entry := range entries {
		about, name, _ := strings.Cut(entry, "\t")
		fields := strings.Fields(about)
		if fields[0] != "160000" {
			continue
		}
		sub, full := git{dir: filepath.Join(from.dir, name)}, path.Join(parent, name)
		if _, err := os.Lstat(filepath.Join(sub.dir, ".git")); err != nil || sub.commit(ctx, fields[1]) == "" {
			missing = append(missing, full)
			continue
		}
		if err := p.checkOut(ctx, sub, filepath.Join(clone.dir, name), fields[1], full, depth+1); err != nil {
			return fmt.Errorf("submodule %s: %w", full, err)
		}
		copied = append(copied, full)
	}
	if len(copied) > 0 {
		p.notice("Changes inside submodules are neither copied nor delivered: %s.", some(copied))
	}
	if len(missing) > 0 {
		p.notice("These submodules are empty until `git submodule update --init` is run in the workspace: %s.", some(missing))
	}
	return nil
}

func usesLFS(root *os.Root) bool {
	attributes, _, _ := readRegular(root, ".gitattributes")
	return strings.Contains(string(attributes), "filter=lfs")
}

// excludes keeps out of the Worker's commits what the user ignores privately,
// what was copied, and files such as .env.
func (p *preparation) excludes(ctx context.Context, copied []string) []byte {
	global, err := p.user.text(ctx, "config", "--type=path", "core.excludesFile")
	if err != nil {
		global = filepath.Join(xdg.Home, ".config", "git", "ignore")
	}
	local, _ := p.user.path(ctx, "info/exclude")
	lines := strings.Fields(keyfile.Personal)
	for _, name := range []string{global, local} {
		text, _ := os.ReadFile(name) // either may not exist
		lines = append(lines, string(text))
	}
	literal := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `)
	for _, name := range copied {
		lines = append(lines, "/"+literal.Replace(name))
	}
	return []byte(strings.Join(lines, "\n") + "\n")
}
