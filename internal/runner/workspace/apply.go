package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"earshot/internal/link"
	"earshot/internal/runner/git"
	"earshot/internal/runner/workspace/swap"
)

const (
	// applyFolder has the originals of the files that are being changed.
	applyFolder = "applying"
	maxAuthored = 1000
	// clockGrain is how far the times of files may lag behind the clock.
	clockGrain = 25 * time.Millisecond
)

// An application is the merging of one delivery into the user's files.
type application struct {
	*session
	bench
	delivery
	// head is the user's, and empty before their first commit.
	head string
	// files is the delivery's base with the user's present files wherever the work could touch them.
	files string
}

// Apply implements [link.Workspaces]. After an earlier apply, it applies what
// the Worker has done since.
func (m *Manager) Apply(ctx context.Context, req link.ApplyRequest) (patch link.Patch, err error) {
	s, leave, err := m.visit(ctx, req.Worker)
	if err != nil {
		return patch, err
	}
	defer leave()
	m.applying.Lock()
	defer m.applying.Unlock()
	if err := m.recoverApplies(); err != nil {
		return patch, err
	}
	d, err := s.chooseReviewed(ctx, req.Reviewed)
	if err != nil {
		return patch, err
	}
	// Once files are being written, a caller who goes away must not stop it halfway.
	ctx = context.WithoutCancel(ctx)
	err = s.withBench(ctx, func(b bench) (err error) {
		a := &application{session: s, bench: b, delivery: d, head: s.user.Resolve(ctx, "HEAD")}
		patch, err = a.run(ctx, req.Commit)
		return err
	})
	return patch, err
}

func (a *application) run(ctx context.Context, commit bool) (patch link.Patch, err error) {
	time.Sleep(clockGrain) // so that a file that was saved just now does not seem to change under us
	began := time.Now()
	from, err := a.unapplied(ctx)
	if err != nil {
		return patch, err
	}
	merged, conflicts, err := a.bench.side.Merge(ctx, from, a.files, a.Whole)
	if err != nil || len(conflicts) > 0 {
		return patch, cmp.Or(err, a.conflict("your files", conflicts))
	}
	changes, err := a.bench.side.Changes(ctx, a.files, merged)
	if err != nil {
		return patch, err
	}
	newHead := a.head
	if commit {
		if newHead, err = a.planCommit(ctx); err != nil {
			return patch, err
		}
	}
	if len(changes) == 0 && newHead == a.head {
		return patch, fmt.Errorf("the changes of %s are already in your files, or were applied and edited since; nothing was changed", a.ID)
	}
	if patch, err = a.show(ctx, a.bench.side, a.delivery, from); err != nil {
		return patch, err
	}
	if err := a.write(ctx, merged, changes, began); err != nil {
		return patch, err
	}
	a.Applied, a.Reviewed = a.delivery, delivery{}
	a.noteAuthored(ctx)
	_ = a.m.save(a.worker) // the files have changed, so this is a success; a repeat looks at them anyway
	if newHead != a.head {
		patch.Committed, err = newHead, a.moveHead(ctx, newHead)
	}
	return patch, err
}

func (a *application) conflict(with string, files []string) error {
	resolve := "commit your own changes, and ask the Worker to rebase"
	if a.Plain {
		resolve = "ask the Worker to rebase"
	} else if a.Branch != "" {
		resolve += fmt.Sprintf(" or run `git cherry-pick %.12s..%s`", a.Base, a.Branch)
	}
	return fmt.Errorf("the changes of %s conflict with %s in %s, so nothing was changed; %s", a.ID, with, some(files), resolve)
}

// unapplied reads the user's files, and returns the state of the work that they have already.
func (a *application) unapplied(ctx context.Context) (from string, err error) {
	side, earlier := a.bench.side, a.Applied
	from, applied := a.Base, a.Base
	if a.Commit != "" && !a.Plain {
		from = side.Fork(ctx, a.Commit, a.Base, a.head) // they may have merged some of it
	}
	if !earlier.empty() && !side.IsAncestor(ctx, earlier.Whole, from) {
		if applied, _, err = side.Merge(ctx, earlier.Base, a.Base, earlier.Whole); err != nil {
			return "", err
		}
	}
	if err := a.readFiles(ctx, from, applied, a.Whole); err != nil || side.SameTree(ctx, applied, a.Base) {
		return from, err
	}
	if a.hasCopyOf(ctx, earlier.Commit, earlier.Commit) {
		return applied, nil
	}
	// What was applied may have been thrown away since.
	without, conflicts, err := side.Merge(ctx, applied, a.files, from)
	if len(conflicts) == 0 && side.SameTree(ctx, without, a.files) {
		return from, err
	}
	return applied, err
}

// hasCopyOf reports whether the user's HEAD has an earlier delivery's commit, or a copy,
// beyond the history of a known one, whatever they have done since.
func (a *application) hasCopyOf(ctx context.Context, earlier, known string) bool {
	if earlier == "" || a.head == "" || a.Plain {
		return false
	}
	last, err := a.bench.side.Read(ctx, earlier)
	theirs, _ := a.bench.side.Log(ctx, a.head, known) // failing these, the files alone tell
	return err == nil && lineagesOf(theirs)[last.Lineage()]
}

// explainAbsent finds out about files of the base that are not there. It returns the entries
// of those that a sparse checkout leaves out, and the paths to which others may have been moved.
func (a *application) explainAbsent(ctx context.Context, absent []string) (sparse, moved []string, err error) {
	if len(absent) == 0 || a.Plain {
		return nil, nil, nil
	}
	entries, err := a.bench.user.List(ctx, "ls-files", "-z", "-t", "--stage")
	if err != nil {
		return nil, nil, err
	}
	isAbsent := setOf(absent)
	for _, entry := range entries {
		if _, name, _ := strings.Cut(entry, "\t"); strings.HasPrefix(entry, "S ") && isAbsent[name] {
			sparse = append(sparse, entry[len("S "):])
		}
	}
	moved, err = a.bench.user.List(ctx, "diff-index", "--cached", "-M", "--diff-filter=R", "--name-only", "-z", a.Base)
	return sparse, slices.DeleteFunc(moved, func(name string) bool { return !isFile(a.Top, name) }), err
}

// readFiles takes the user's files at the paths in which some trees differ from the base.
func (a *application) readFiles(ctx context.Context, trees ...string) error {
	paths := map[string]bool{}
	for _, tree := range trees {
		changes, err := a.bench.side.Changes(ctx, a.Base, tree)
		if err != nil {
			return err
		}
		for _, change := range changes {
			paths[change.Path] = change.Old.Mode != git.Submodule && change.Old.Mode != git.Absent
		}
	}
	var present, absent []string
	for _, name := range slices.Sorted(maps.Keys(paths)) {
		switch {
		case a.m.hidden(a.Top, filepath.Join(a.Top, name)):
			return fmt.Errorf("the work changes %s, which belongs to Earshot itself or may hold keys, so nothing was changed", name)
		case isFile(a.Top, name):
			present = append(present, name)
		case paths[name]:
			absent = append(absent, name)
		}
	}
	sparse, moved, err := a.explainAbsent(ctx, absent)
	if err != nil {
		return err
	}
	present = append(present, moved...)
	return a.bench.user.WithIndex(ctx, a.Base, func(user git.Repo) (err error) {
		if err := user.Paths(absent).Run(ctx, "update-index", "--force-remove", "-z", "--stdin"); err != nil {
			return err
		}
		if err := user.Paths(sparse).Run(ctx, "update-index", "-z", "--index-info"); err != nil {
			return err
		}
		if err := user.Paths(present).Run(ctx, "update-index", "--add", "--replace", "-z", "--stdin"); err != nil {
			return fmt.Errorf("nothing was changed, because a file could not be read: %w", err)
		}
		if err := a.readUnfiltered(ctx, user, present); err != nil {
			return err
		}
		a.files, err = user.Text(ctx, "write-tree")
		return err
	})
}

// readUnfiltered takes a changed file as it is wherever the work has one in that form.
func (a *application) readUnfiltered(ctx context.Context, user git.Repo, present []string) error {
	for _, name := range slices.Concat(a.Unfiltered, a.Applied.Unfiltered) {
		changed, err := user.With("GIT_LITERAL_PATHSPECS=1").Text(ctx, "diff-index", "--cached", a.Base, "--", name)
		if err != nil || changed == "" || !slices.Contains(present, name) {
			continue
		}
		hash, err := user.Text(ctx, "hash-object", "-w", "--no-filters", "--", name)
		if err != nil {
			return err
		}
		if err := user.Run(ctx, "update-index", "--cacheinfo", strings.Fields(changed)[1]+","+hash+","+name); err != nil {
			return err
		}
	}
	return nil
}

// isFile reports whether a path is a file or a link, with no link on the way to it.
func isFile(top, name string) bool {
	full := filepath.Join(top, name)
	info, err := os.Lstat(full)
	dir, _ := filepath.EvalSymlinks(filepath.Dir(full))
	return err == nil && (info.Mode().IsRegular() || info.Mode().Type() == fs.ModeSymlink) && dir == filepath.Dir(full)
}

// write has git give each file the form that the user's checkout wants, and swaps all of them in.
func (a *application) write(ctx context.Context, merged string, changes []git.Change, began time.Time) error {
	stage := filepath.Join(a.dir, "stage")
	var swaps []swap.Change
	var wanted []string
	for i, change := range changes {
		source := filepath.Join(stage, change.Path)
		switch {
		case change.Old.Mode == git.Submodule || change.New.Mode == git.Submodule && change.Old.Mode == git.Absent:
			continue // git apply leaves these alone too
		case change.New.Mode == git.Absent || change.New.Mode == git.Submodule:
			source = ""
		case slices.Contains(a.Unfiltered, change.Path) && change.New.Mode != git.Link:
			source = filepath.Join(a.dir, fmt.Sprint("unfiltered", i))
			if err := a.writeBlob(ctx, source, change.New); err != nil {
				return err
			}
		default:
			wanted = append(wanted, change.Path)
		}
		swaps = append(swaps, swap.Change{Name: change.Path, Source: source})
	}
	err := a.bench.user.WithIndex(ctx, merged, func(user git.Repo) error {
		return user.Paths(wanted).Run(ctx, "checkout-index", "--prefix="+stage+"/", "-z", "--stdin")
	})
	if err != nil || len(swaps) == 0 {
		return err
	}
	return swap.Do(filepath.Join(a.m.Dir, applyFolder), a.Top, swaps, began)
}

func (a *application) writeBlob(ctx context.Context, path string, entry git.Entry) error {
	mode, _ := strconv.ParseUint(entry.Mode, 8, 32) // git wrote it
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, fs.FileMode(mode).Perm())
	if err != nil {
		return err
	}
	return errors.Join(a.bench.side.Stream(ctx, file, "cat-file", "blob", entry.Hash), file.Close())
}

// noteAuthored records the values like secrets in the Worker's files, which are now the user's too.
func (a *application) noteAuthored(ctx context.Context) {
	changes, _ := a.bench.side.Changes(ctx, a.Base, a.Whole) // without them, its files may be withheld from the next Worker
	var files []version
	for _, change := range changes {
		if strings.HasPrefix(change.New.Mode, "100") {
			files = append(files, version{change.Path, change.New.Hash})
		}
	}
	for _, value := range valuesIn(ctx, a.bench.side, files) {
		if len(a.Authored) < maxAuthored {
			a.Authored = added(a.Authored, value.Value)
		}
	}
	a.m.keysOf(a.worker).learnWork(ctx, a.worker)
}

// recoverApplies undoes an apply that a crash has cut short. No other can begin until that is done.
func (m *Manager) recoverApplies() error {
	kept, saved, err := swap.Recover(filepath.Join(m.Dir, applyFolder))
	if err != nil {
		return fmt.Errorf("an earlier apply was cut short, and could not be undone: %w; its originals are in runner/%s in the data folder",
			err, applyFolder)
	}
	if len(kept) > 0 {
		slog.Warn("an apply was cut short and has been undone, but for files that were edited since", "files", some(kept), "originals", saved)
	}
	return nil
}
