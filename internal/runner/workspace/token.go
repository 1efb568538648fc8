package workspace

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"earshot/internal/disk"
	"earshot/internal/link"
)

// tokensFolder has a folder and a record for each token's clone of each workspace.
const tokensFolder = "tokens"

// tokenPrefix begins the ID of such a clone.
const tokenPrefix = "token-"

const tokenVersion = 1

// A tokenRecord is the runner's own record of a token's clone.
type tokenRecord struct {
	Version int `json:"version"`
	// Base has the user's files as the clone last got them.
	Base string `json:"base"`
	// Origin sums up what only a new clone would get. It is empty until one is whole.
	Origin string `json:"origin"`
	Notice string `json:"notice,omitempty"`
	// Jobs are those that may still run there.
	Jobs []string  `json:"jobs"`
	Used time.Time `json:"used"`
}

// A TokenClone is a token's clone, ready for one more job.
type TokenClone struct {
	Place
	// Notice is what the token's holder has not yet been told about it.
	Notice string
	// Command is the job's, after the workspace's setup if the clone lacks that.
	Command string
}

// InTokenClone brings the user's present files into the clone of a job's token,
// and calls start while no other job can begin there. Running tells which
// earlier jobs have not ended.
func (m *Manager) InTokenClone(ctx context.Context, spec link.JobSpec, running func(id string) bool, start func(TokenClone) error) error {
	source, err := m.Source(spec.Workspace)
	if err != nil {
		return err
	}
	id := fmt.Sprintf("%s%.8x", tokenPrefix, sha256.Sum256([]byte(spec.Caller+"\x00"+source.Name)))
	w, err := newWorker(ctx, id, source)
	if err != nil {
		return err
	}
	if w.Plain {
		return errors.New("the workspace is no git repository, so there is no clone for this token's jobs; " +
			"run `git init` there, or use the owner's token")
	}
	unlock, err := m.lock(ctx, w.ID)
	if err != nil {
		return err
	}
	defer unlock()
	stored, err := m.loadToken(w.ID)
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(m.tokenPath(w.ID)), 0o700)); err != nil {
		return m.orFull(err)
	}
	stored.Jobs = slices.DeleteFunc(stored.Jobs, func(id string) bool { return !running(id) })

	s := m.session(w)
	clone := TokenClone{Place: s.place}
	if err := s.catchUp(ctx, &stored, spec.Chained); err != nil {
		return m.orFull(fmt.Errorf("clone the workspace: %w", err))
	}
	if notice := m.Sanitize(strings.Join(s.notices, " ")); !strings.Contains(stored.Notice, notice) {
		clone.Notice, stored.Notice = notice, notice
	}
	clone.Command = afterSetup(clone.Private, source.Setup, spec)
	stored.Jobs, stored.Used = append(stored.Jobs, spec.ID), time.Now()
	if err := disk.Save(m.tokenPath(w.ID), stored); err != nil {
		return m.orFull(err)
	}
	return start(clone)
}

func (m *Manager) tokenPath(id string) string { return filepath.Join(m.Dir, tokensFolder, id+".json") }

func (m *Manager) loadToken(id string) (tokenRecord, error) {
	stored := tokenRecord{Version: tokenVersion}
	if err := disk.Load(m.tokenPath(id), &stored); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return stored, fmt.Errorf("read the record of a token's clone: %w", err)
	}
	if stored.Version > tokenVersion {
		return stored, errors.New("this token's clone was made by a newer Earshot; upgrade this runner")
	}
	return stored, nil
}

// catchUp updates a clone if that will do, and else makes it anew. What other
// jobs are using or have left for a dependant stays.
func (s *session) catchUp(ctx context.Context, stored *tokenRecord, chained bool) error {
	if err := errors.Join(s.place.makeFolders(), s.chooseStart(ctx, link.PrepareRequest{})); err != nil {
		return err
	}
	busy, origin := len(stored.Jobs) > 0, s.origin()
	if keep := busy || chained; stored.Origin == origin || keep && stored.Origin != "" {
		switch err := s.update(ctx, stored, keep); {
		case err == nil || ctx.Err() != nil:
			return err
		case busy:
			return fmt.Errorf("%w; it is made anew once this token's other jobs have ended", err)
		}
	}
	stored.Origin = ""
	saveErr := disk.Save(s.m.tokenPath(s.ID), stored)
	// The home folder and the caches stay, as they make the next setup quick.
	if err := errors.Join(saveErr, removeIn(s.place.Private, setupDone, setupLock, treeFolder)); err != nil {
		return err
	}
	stored.Base, stored.Origin = s.first(), origin
	return s.fill(ctx, s.first())
}

// origin changes with the user's commit, the setup command and the copied files.
func (s *session) origin() string {
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %q %q %q %q\n", s.History, s.source.Path, s.Checkout.Commit, s.source.Setup, s.source.Copy)
	user := os.DirFS(s.source.Path)
	for _, pattern := range s.source.Copy {
		matches, _ := fs.Glob(user, path.Clean(pattern)) // the configuration has checked the pattern
		for _, match := range matches {
			// The copying tells of what cannot be read.
			_ = fs.WalkDir(user, match, func(name string, entry fs.DirEntry, err error) error {
				if err != nil || entry.IsDir() {
					return nil
				}
				if info, err := entry.Info(); err == nil {
					fmt.Fprintln(sum, name, info.Size(), info.ModTime().UnixNano())
				}
				return nil
			})
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

func (s *session) update(ctx context.Context, stored *tokenRecord, keep bool) error {
	branch := s.branch()
	if keep {
		if branch = ""; s.side.SameTree(ctx, stored.Base, s.first()) {
			return nil
		}
	}
	if _, err := s.script(ctx, "update", nil, stored.Base, s.first(), branch); err != nil {
		return err
	}
	stored.Base = s.first()
	tree, err := s.place.openTree()
	if err != nil {
		return err
	}
	defer tree.Close()
	s.copyExtras(ctx, tree)
	return tree.MkdirAll(cmp.Or(s.Prefix, "."), 0o755)
}

// RemoveTokenClones deletes those in which no job runs, or has begun since a time.
func (m *Manager) RemoveTokenClones(ctx context.Context, before time.Time, running func(id string) bool) (err error) {
	for _, id := range m.privateNames(tokensFolder) {
		err = errors.Join(err, m.removeTokenClone(ctx, id, before, running))
	}
	return err
}

func (m *Manager) removeTokenClone(ctx context.Context, id string, before time.Time, running func(id string) bool) error {
	unlock, err := m.lock(ctx, id)
	if err != nil {
		return err
	}
	defer unlock()
	stored, err := m.loadToken(id)
	if err != nil || stored.Used.After(before) || slices.ContainsFunc(stored.Jobs, running) {
		return err
	}
	// Without its record, what a crash leaves of the clone counts for nothing.
	if err := os.RemoveAll(m.tokenPath(id)); err != nil {
		return err
	}
	return errors.Join(removeIn(m.Dir, filepath.Join("workers", id)), m.removePrivate(tokensFolder, id))
}
