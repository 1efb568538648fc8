package workspace

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"earshot/internal/disk"
	"earshot/internal/link"
	"earshot/internal/runner/git"
)

// maxPacks is how many a shared store gathers before they are joined.
const maxPacks = 20

func (m *Manager) sharedDir(name string) string { return filepath.Join(m.Dir, "history", name) }
func (m *Manager) sideDir(id string) string     { return filepath.Join(m.recordDir(id), "git") }

// historyName is the kind of hashes and a digest. It changes when another repository takes the folder's place.
func historyName(ctx context.Context, w *worker) (string, error) {
	format, folder := "sha1", w.Top
	if !w.Plain {
		about, err := git.In(w.Top).Text(ctx, "rev-parse", "--show-object-format", "--path-format=absolute", "--git-common-dir")
		if err != nil {
			return "", err
		}
		format, folder, _ = strings.Cut(about, "\n")
	}
	var stat unix.Stat_t
	err := unix.Stat(folder, &stat)
	return fmt.Sprintf("%s-%.8x", format, sha256.Sum256(fmt.Append(nil, folder, " ", stat.Ino))), err
}

func (w *worker) format() string {
	format, _, _ := strings.Cut(w.History, "-")
	return format
}

// ready makes one of Earshot's repositories if it is missing, and frees it of
// what a killed git left. The caller has its turn.
func (s *session) ready(ctx context.Context, repo git.Repo, files map[string]string) error {
	if _, err := os.Stat(repo.Dir); err == nil {
		git.ClearLocks(os.DirFS(repo.Dir), func(name string) error { return os.Remove(filepath.Join(repo.Dir, name)) })
		return nil
	}
	draft, err := os.MkdirTemp(s.m.scratchDir(), "")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	if err := git.Init(ctx, draft, s.format(), "--bare"); err != nil {
		return err
	}
	root, err := os.OpenRoot(draft)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := errors.Join(writeFiles(root, ".", files), os.MkdirAll(filepath.Dir(repo.Dir), 0o700)); err != nil {
		return err
	}
	return os.Rename(draft, repo.Dir)
}

// withShared calls write while no one else writes to the shared store.
func (s *session) withShared(ctx context.Context, write func() error) error {
	unlock, err := s.m.lock(ctx, s.History)
	if err != nil {
		return err
	}
	defer unlock()
	var files map[string]string
	if s.Plain {
		files = map[string]string{"info/attributes": keepBytes, "info/exclude": plainExcludes}
	}
	if err := s.ready(ctx, s.shared, files); err != nil {
		return err
	}
	return write()
}

// readySide readies both of the clone's stores.
func (s *session) readySide(ctx context.Context) error {
	if _, err := os.Stat(s.shared.Dir); err != nil {
		if err := s.withShared(ctx, func() error { return nil }); err != nil {
			return err
		}
	}
	return s.ready(ctx, s.side, map[string]string{"objects/info/alternates": "../../../../history/" + s.History + "/objects\n"})
}

// keepRef keeps a commit from garbage collection, and tells a fetch that it is there.
func keepRef(commit string) string { return "refs/keep/" + commit }

// share copies commits of the user's repository to the shared store, with the tags in
// their history and those that are given. The first is copied in any case, for its new tags.
func (s *session) share(ctx context.Context, commits []string, tags map[string]string) error {
	if s.Plain || len(commits) == 0 {
		return nil
	}
	return s.withShared(ctx, func() error {
		has, err := s.shared.Refs(ctx)
		if err != nil {
			return err
		}
		var refspecs []string
		for commit := range setOf(commits) {
			if commit == commits[0] || has[keepRef(commit)] == "" {
				refspecs = append(refspecs, commit+":"+keepRef(commit))
			}
		}
		for name, hash := range tags {
			if has[name] != hash {
				refspecs = append(refspecs, "+"+hash+":"+name)
			}
		}
		if err = s.shared.Fetch(ctx, s.Top, refspecs, "--update-shallow"); err != nil && has[keepRef(commits[0])] == "" {
			_ = s.copyPartial(ctx, s.user, s.shared, commits[0]) // take copes, or says why not
		}
		return err
	})
}

// take gives this clone alone a commit of the repository at from.
func (s *session) take(ctx context.Context, from, commit string) error {
	if err := s.inheritShallow(); err != nil {
		return err
	}
	for _, repo := range []git.Repo{s.shared, s.side} {
		if _, err := os.Stat(filepath.Join(repo.Dir, keepRef(commit))); err == nil {
			return nil
		}
	}
	err := s.m.orFull(s.side.Fetch(ctx, from, []string{commit + ":" + keepRef(commit)}, "--update-shallow"))
	if err == nil || errors.Is(err, link.ErrFull) || ctx.Err() != nil {
		return err
	}
	return s.copyPartial(ctx, git.In(from), s.side, commit)
}

// copyPartial copies a commit of a partial clone, which cannot be fetched from: the history
// as far as it is there, and all files of the commit and of where it leaves the known ones.
func (s *session) copyPartial(ctx context.Context, from, to git.Repo, commit string) error {
	known, err := keptIn(ctx, from, s.shared, to)
	if err != nil {
		return err
	}
	fork, trees, options := from.Fork(ctx, commit, known...), []string{}, []string{"--missing=allow-any"}
	if fork != "" {
		options = nil // git fetches the files of the few commits that are new
	}
	for _, c := range known {
		trees = append(trees, "^"+c+"^{tree}")
	}
	for _, c := range added([]string{commit}, fork) {
		trees = append(trees, c+"^{tree}")
	}
	if err := errors.Join(from.Pack(ctx, to, append(git.Not(known...), commit), options...), from.Pack(ctx, to, trees)); err != nil {
		return err
	}
	cut, err := from.Path(ctx, "shallow")
	if err != nil {
		return err
	}
	if err := addShallow(to, filepath.Dir(cut)); err != nil {
		return err
	}
	return to.Run(ctx, "update-ref", keepRef(commit), commit)
}

// keptIn returns the newest commits of some stores that a repository has too.
func keptIn(ctx context.Context, repo git.Repo, stores ...git.Repo) (commits []string, err error) {
	for _, store := range stores {
		list, err := store.Text(ctx, "for-each-ref", "--count=10", "--sort=-committerdate", "--format=%(objectname)", keepRef(""))
		if err != nil {
			return nil, err
		}
		commits = append(commits, strings.Fields(list)...)
	}
	return repo.Present(ctx, commits)
}

// inheritShallow tells the side repository where the shared history is cut off.
func (s *session) inheritShallow() error { return addShallow(s.side, s.shared.Dir) }

func addShallow(to git.Repo, from string) error {
	own := readShallow(to.Dir)
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(readShallow(from), own))))
	if len(all) == len(own) {
		return nil
	}
	return disk.Replace(filepath.Join(to.Dir, "shallow"), []byte(strings.Join(all, "\n")+"\n"), 0o600)
}

func readShallow(dir string) []string {
	list, _ := os.ReadFile(filepath.Join(dir, "shallow")) // a whole history has none
	return strings.Fields(string(list))
}

// shrinkSide drops all that the record does not name, such as refused commits.
// It is for when the clone is gone, which may borrow any of it.
func (s *session) shrinkSide(ctx context.Context) error {
	if s.Start == "" {
		return nil
	}
	if err := errors.Join(s.readySide(ctx), s.loadRefs()); err != nil {
		return err
	}
	commits := []string{s.Start, s.first(), s.Pushed.Commit}
	for _, d := range slices.Concat(s.Deliveries, slices.Collect(maps.Values(s.Branches)), []delivery{s.Reviewed, s.Applied, s.Pushed.Work}) {
		commits = append(commits, d.Base, d.Fork, d.Whole, d.Commit, d.Raw)
	}
	for _, seen := range append([]sighting{{Work: s.Brought}}, s.Sightings...) {
		commits = append(commits, seen.commits()...)
	}
	var updates []string
	for _, commit := range commits {
		if commit != "" {
			updates = added(updates, "update "+keepRef(commit)+" "+commit)
		}
	}
	if err := s.side.Lines(updates).Run(ctx, "update-ref", "--stdin"); err != nil {
		return err
	}
	// This fails where the history lacks files, as that of a partial clone does.
	_ = s.side.Set("gc.writeCommitGraph", "false").Set("repack.writeBitmaps", "false").Run(ctx, "gc", "--quiet", "--prune=now")
	return ctx.Err()
}

// PackHistories keeps the shared stores quick. It drops no object, since any clone may borrow it.
func (m *Manager) PackHistories(ctx context.Context) error {
	stores, _ := os.ReadDir(m.sharedDir("")) // there is none before the first clone
	for _, store := range stores {
		s := m.session(&worker{History: store.Name()})
		if packs, _ := filepath.Glob(filepath.Join(s.shared.Dir, "objects", "pack", "*.pack")); len(packs) <= maxPacks {
			continue
		}
		err := s.withShared(ctx, func() error {
			return errors.Join(s.shared.Run(ctx, "pack-refs", "--all"),
				s.shared.Run(ctx, "repack", "-q", "-d", "-n", "--geometric=2", "--no-write-bitmap-index"))
		})
		if err != nil {
			return err
		}
	}
	return nil
}
