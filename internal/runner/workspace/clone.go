package workspace

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/adrg/xdg"

	"earshot/internal/runner/git"
	"earshot/internal/secret/keyfile"
	"earshot/internal/sleep"
)

// clone makes a Worker's clone anew, at a commit.
func (s *session) clone(ctx context.Context, commit string) error {
	// Whatever is there is half a clone from a crash, which no Worker has seen.
	if err := errors.Join(s.removePrivate(), s.place.makeFolders(), s.loadRefs()); err != nil {
		return err
	}
	if err := s.fill(ctx, commit); err != nil {
		return errors.Join(s.m.orFull(fmt.Errorf("clone the workspace: %w", err)), s.removePrivate())
	}
	s.installInvoked()
	return s.gatherGuidance(ctx)
}

// fresh is git in a clone that no job has yet been given. A reflog would name the user's folder.
func (s *session) fresh(dir string) git.Repo {
	return git.In(dir).Plain().Holding(s.m.gitLock).Set("core.logAllRefUpdates", "false")
}

// fill writes the place's tree. It copies no history.
func (s *session) fill(ctx context.Context, commit string) error {
	if err := git.Init(ctx, s.place.Tree, s.format()); err != nil {
		return err
	}
	root, err := s.place.openTree()
	if err != nil {
		return err
	}
	defer root.Close()
	var refs strings.Builder
	for _, name := range slices.Sorted(maps.Keys(s.refs)) {
		refs.WriteString(s.refs[name] + " " + name + "\n")
	}
	files := map[string]string{"packed-refs": refs.String(), "HEAD": "ref: " + headsPrefix + s.branch() + "\n"}
	if s.refs[originPrefix+s.Standard] != "" {
		files[originPrefix+"HEAD"] = "ref: " + originPrefix + s.Standard + "\n"
	}
	if err := errors.Join(writeFiles(root, ".git", files), s.wire(root)); err != nil {
		return err
	}
	if err := s.checkOut(ctx, s.Top, s.place.Tree, commit, "", 0); err != nil {
		return err
	}
	if s.Prefix != "" {
		s.notice("The workspace is the folder %s of a larger repository. Commands and file paths start in that folder.", s.Prefix)
		if err := root.MkdirAll(s.Prefix, 0o755); err != nil {
			return err
		}
	}
	if attributes, _, _ := readRegular(root, ".gitattributes"); !s.Plain && bytes.Contains(attributes, []byte("filter=lfs")) {
		s.notice("Files kept in Git LFS are only pointers in the clone.")
	}
	hooks, err := s.installHooks(ctx, root)
	s.Copied = append(s.copyExtras(ctx, root), hooks...)
	return errors.Join(err, writeFiles(root, ".git", map[string]string{"info/exclude": s.excludes(ctx)}), trustIndex(ctx, root))
}

// trustIndex spares git from storing again each file that was written in the same second as
// the index. Once that second is over, any edit shows in the file's time.
func trustIndex(ctx context.Context, root *os.Root) error {
	const worthTheWait = 100 << 10 // the index of some thousand files
	info, err := root.Stat(".git/index")
	if err != nil || info.Size() < worthTheWait {
		return nil
	}
	later := info.ModTime().Truncate(time.Second).Add(time.Second)
	if !sleep.For(ctx, min(time.Until(later), time.Second)+clockGrain) {
		return ctx.Err()
	}
	return root.Chtimes(".git/index", later, later)
}

// wire has a clone borrow its history, and run no filter: it has neither the keys nor the store that one needs.
func (s *session) wire(root *os.Root) error {
	files := map[string]string{"objects/info/alternates": strings.Join(s.place.History, "\n") + "\n", "info/attributes": "* !filter\n"}
	if s.Plain {
		files["info/attributes"] = keepBytes
	}
	if cut := readShallow(s.side.Dir); len(cut) > 0 {
		files["shallow"] = strings.Join(cut, "\n") + "\n"
	}
	return writeFiles(root, ".git", files)
}

// writeFiles puts files in a folder, each in one step, whatever a job has left at their paths.
func writeFiles(root *os.Root, dir string, files map[string]string) error {
	for name, text := range files {
		name = path.Join(dir, name)
		if now, _, err := readRegular(root, name); err == nil && string(now) == text {
			continue
		}
		draft := name + "." + rand.Text() + ".lock"
		if err := errors.Join(root.MkdirAll(path.Dir(name), 0o755), root.WriteFile(draft, []byte(text), 0o644)); err != nil {
			return err
		}
		if err := root.Rename(draft, name); err != nil {
			return err
		}
	}
	return nil
}

// checkOut writes the files of a commit, and of those submodules that the user has
// checked out at from. It never goes to the addresses in .gitmodules, which whoever wrote the commit chose.
func (s *session) checkOut(ctx context.Context, from, dir, commit, parent string, depth int) error {
	clone := s.fresh(dir)
	if err := clone.Run(ctx, "reset", "--quiet", "--hard", commit); err != nil {
		return err
	}
	if _, err := os.Lstat(filepath.Join(dir, ".gitmodules")); err != nil || depth == maxNesting {
		return nil
	}
	entries, err := clone.List(ctx, "ls-files", "--stage", "-z")
	if err != nil {
		return err
	}
	var copied, missing []string
	for _, entry := range entries {
		about, name, _ := strings.Cut(entry, "\t")
		fields := strings.Fields(about)
		if fields[0] != git.Submodule {
			continue
		}
		theirs, ours, full := git.In(filepath.Join(from, name)), filepath.Join(dir, name), path.Join(parent, name)
		if _, err := os.Lstat(filepath.Join(theirs.Dir, ".git")); err != nil || theirs.Resolve(ctx, fields[1]) == "" {
			missing = append(missing, full)
			continue
		}
		if err = s.copyHistory(ctx, theirs, ours, fields[1]); err == nil {
			err = s.checkOut(ctx, theirs.Dir, ours, fields[1], full, depth+1)
		}
		if err != nil {
			return fmt.Errorf("submodule %s: %w", full, err)
		}
		copied = append(copied, full)
	}
	if len(copied) > 0 {
		s.notice("Changes inside submodules are neither copied nor delivered: %s.", some(copied))
	}
	if len(missing) > 0 {
		s.notice("These submodules are empty until `git submodule update --init` is run in the workspace: %s.", some(missing))
	}
	return nil
}

// copyHistory makes dir a submodule's repository. It fetches, which shares no file and records no path.
func (s *session) copyHistory(ctx context.Context, from git.Repo, dir, commit string) error {
	format, err := from.Format(ctx)
	if err != nil {
		return err
	}
	if err := git.Init(ctx, dir, format); err != nil {
		return err
	}
	refspecs := []string{commit + ":refs/earshot/base"}
	if s.fresh(dir).Fetch(ctx, from.Dir, refspecs, "--update-shallow") == nil {
		return nil
	}
	// A partial clone has the files of its latest commits only.
	return s.fresh(dir).Fetch(ctx, from.Dir, refspecs, "--depth=1", "--no-tags")
}

// excludes keeps out of the Worker's commits what the user ignores privately,
// what was copied, and files such as .env.
func (s *session) excludes(ctx context.Context) string {
	global, err := s.user.Text(ctx, "config", "--type=path", "core.excludesFile")
	if err != nil {
		global = filepath.Join(xdg.Home, ".config", "git", "ignore")
	}
	local, _ := s.user.Path(ctx, "info/exclude")
	lines := strings.Fields(keyfile.Personal)
	for _, name := range []string{global, local} {
		text, _ := os.ReadFile(name) // either may not exist
		lines = append(lines, string(text))
	}
	literal := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `)
	for _, name := range s.Copied {
		lines = append(lines, "/"+literal.Replace(name))
	}
	return strings.Join(lines, "\n") + "\n"
}
