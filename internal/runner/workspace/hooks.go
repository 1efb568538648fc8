package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"earshot/internal/lazy"
	"earshot/internal/record"
	"earshot/internal/runner/git"
	"earshot/internal/secret/keyfile"
)

// commitHooks are those that check a commit, in the order in which git runs them.
var commitHooks = []string{"pre-commit", "prepare-commit-msg", "commit-msg"}

// otherHook matches the hooks that a clone does without, such as those that talk to a remote.
var otherHook = lazy.Regexp(`\.sample$|` +
	`^(pre|post)-(applypatch|merge|merge-commit|rebase|checkout|commit|push|receive|update|rewrite|auto-gc)$|` +
	`^(applypatch-msg|update|proc-receive|reference-transaction|push-to-checkout|post-index-change)$`)

// maxCheckedMessages is how many of the newest commits go to commit-msg.
const maxCheckedMessages = 50

// installHooks gives a new clone the user's commit hooks, and the files beside them.
// It returns the paths that it has added to the work tree.
func (s *session) installHooks(ctx context.Context, clone *os.Root) (copied []string, err error) {
	if s.Hooks = nil; s.Plain {
		return nil, nil
	}
	from, err := s.user.HooksDir(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range commitHooks {
		if info, err := os.Stat(filepath.Join(from, name)); err == nil && info.Mode().IsRegular() && info.Mode()&0o100 != 0 {
			s.Hooks = append(s.Hooks, name)
		}
	}
	if len(s.Hooks) == 0 {
		return nil, nil
	}
	// Hooks in the work tree keep their place, as they may find other files from there.
	to := ".git/hooks"
	if inside, _ := filepath.Rel(s.Top, from); filepath.IsLocal(inside) && !within(".git", inside) {
		to = inside
		if err := s.fresh(s.place.Tree).Run(ctx, "config", "core.hooksPath", to); err != nil {
			return nil, err
		}
	}
	for _, name := range s.hookFiles(ctx, from) {
		target := path.Join(to, name)
		if _, err := clone.Lstat(target); err == nil {
			continue
		}
		// One that is not copied is named when the work is delivered.
		if s.copyHook(clone, filepath.Join(from, name), target) == nil && !within(".git", target) {
			copied = append(copied, target)
		}
	}
	return copied, nil
}

// hookFiles lists a folder of hooks, without the files that hold secrets.
func (s *session) hookFiles(ctx context.Context, dir string) (names []string) {
	const maxFiles = 200
	var paths []string
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case len(paths) == maxFiles:
			return fs.SkipAll
		case err == nil && entry.IsDir() && (entry.Name() == ".git" || keyfile.Foreign(name)):
			return fs.SkipDir
		case err == nil && !entry.IsDir() && (slices.Contains(commitHooks, name) || !otherHook().MatchString(name)):
			paths = append(paths, filepath.Join(dir, name))
		}
		return nil
	})
	private := s.m.keysOf(s.worker).private(ctx, paths...)
	for _, full := range paths {
		if !slices.Contains(private, full) && !s.m.hidden(dir, full) {
			names = append(names, strings.TrimPrefix(full, dir+"/"))
		}
	}
	return names
}

// copyHook keeps a link to a file that the clone has too, and copies anything else.
func (s *session) copyHook(clone *os.Root, from, to string) error {
	real, err := filepath.EvalSymlinks(from)
	if err != nil {
		return err
	}
	if err := clone.MkdirAll(path.Dir(to), 0o755); err != nil {
		return err
	}
	if inside, _ := filepath.Rel(s.Top, real); real != from && filepath.IsLocal(inside) {
		if _, err := clone.Lstat(inside); err == nil {
			relative, _ := filepath.Rel(path.Dir(to), inside) // both are in the clone
			return clone.Symlink(relative, to)
		}
	}
	return copyRegular(real, clone, to)
}

// cannotRun matches what a hook says when it lacks a program or the network, rather than finding a fault.
var cannotRun = lazy.Regexp("`pre-commit` not found|No module named pre_commit|Can't find lefthook in PATH|Could not resolve host|" +
	"Network is unreachable|getaddrinfo (ENOTFOUND|EAI_AGAIN)")

// runHooks has the hooks check finished work. It returns a notice of those that did not.
func (h *handover) runHooks(ctx context.Context) (string, error) {
	commits := slices.DeleteFunc(slices.Clone(h.commits), func(c git.Commit) bool {
		return !h.hadAHandIn(c) || c.Hash == h.Snapshot
	})
	expected := slices.DeleteFunc(slices.Clone(commitHooks), func(name string) bool {
		return !slices.Contains(h.Hooks, name) && !slices.Contains(h.found.hooks, name)
	})
	if len(expected) == 0 || !slices.ContainsFunc(commits, func(c git.Commit) bool { return !h.isSnapshot(c) }) {
		return "", nil
	}
	if !h.req.Finished {
		return "The work is unfinished, so the repository's hooks have not checked it.", nil
	}
	var notices []string
	run := &hookRun{handover: h, commits: commits[max(0, len(commits)-maxCheckedMessages):], message: commits[len(commits)-1].Message}
	for _, name := range expected {
		why, err := run.hook(ctx, name)
		if err != nil && ctx.Err() == nil && h.req.SkipHooks && slices.Contains(h.Failed, name) {
			why = "it fails, and the Worker has skipped it"
		} else if err != nil {
			h.Failed = added(h.Failed, name)
			return "", errors.Join(err, h.m.save(h.worker))
		}
		if why != "" {
			notices = append(notices, fmt.Sprintf("The %s hook did not check the work: %s.", name, why))
		}
	}
	// A hook may have changed the files, or the message.
	return strings.Join(notices, " "), h.read(ctx, run.message)
}

type hookRun struct {
	*handover
	commits []git.Commit
	// message is that of the commit which is being made.
	message string
}

// hook runs one over all the work. It returns why it could not, or an error if it found a fault.
func (r *hookRun) hook(ctx context.Context, name string) (why string, err error) {
	last := r.commits[len(r.commits)-1]
	switch {
	case !slices.Contains(r.found.hooks, name):
		return "it is missing from the clone", nil
	case name == "pre-commit" && len(r.commits) == 1 && r.isPending(last):
		return r.once(ctx, name, last, "")
	case name == "pre-commit":
		// The Worker's own commits may have skipped it.
		with, _, err := r.withUncommitted(ctx, r.base)
		if err != nil {
			return "", err
		}
		base, err := r.side.Wrap(ctx, with, "Base", r.base)
		if err != nil {
			return "", err
		}
		return r.once(ctx, name, last, base)
	}
	for _, c := range r.commits {
		if why == "" && err == nil && (r.isPending(c) || name == "commit-msg" && r.mine[c.Lineage()] && !r.isSnapshot(c) && !isMerge(c)) {
			why, err = r.once(ctx, name, c, "")
		}
	}
	return why, err
}

func (r *hookRun) once(ctx context.Context, name string, c git.Commit, base string) (why string, err error) {
	subject, mend := fmt.Sprintf("the message of commit %.7s", c.Hash), "Reword that commit"
	if r.isPending(c) {
		c.Message, subject, mend = r.message, "the commit's message", "Give another message"
	}
	if name == "pre-commit" {
		subject, mend = "the work", "Mend what it found"
	}
	x, err := r.script(ctx, "hook", map[string]string{"message": c.Message}, name, base)
	status, output := x.text("status"), record.Tail(r.m.scrub(r.place.relative(x.text("output"))), 4000)
	switch {
	case ctx.Err() != nil:
		return "", ctx.Err()
	case err != nil:
		_, undoErr := r.script(ctx, "common", nil) // it may have been killed with HEAD away
		output = errors.Join(err, undoErr).Error()
	case status == "0":
		if r.isPending(c) {
			r.message = x.text("message") + "\n"
		}
		return "", nil
	case status == "126" || status == "127" || cannotRun().MatchString(output):
		return "it cannot run in the sandbox (" + record.Line(output[strings.LastIndex(output, "\n")+1:], 160) + ")", nil
	}
	return "", fmt.Errorf("the repository's %s hook refused %s:\n%s\n%s and try again. "+
		"Only if this hook cannot work in the sandbox, which has no network, set skip_hooks; the user is then told", name, subject, output, mend)
}
