package workspace

import (
	"cmp"
	"context"
	"crypto/rand"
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
	w := &worker{ID: fmt.Sprintf("token-%.8x", sha256.Sum256([]byte(spec.Caller+"\x00"+source.Name)))}
	if w.Top, w.Prefix, err = locate(ctx, source.Path); err != nil {
		return err
	}
	if w.Top == "" {
		return errors.New("the workspace is no git repository, so there is no clone for this token's jobs; " +
			"run `git init` there, or use the owner's token")
	}
	unlock, err := m.lock(ctx, w.ID)
	if err != nil {
		return err
	}
	defer unlock()
	stored, err := m.loadToken(w.ID)
	if err != nil {
		return err
	}
	stored.Jobs = slices.DeleteFunc(stored.Jobs, func(id string) bool { return !running(id) })

	w.Checkout.Workspace = source.Name
	clone := TokenClone{Place: w.placeIn(filepath.Join(m.Dir, tokensFolder))}
	p := &preparation{worker: w, manager: m, source: source, user: git{dir: w.Top}}
	if err := p.catchUp(ctx, clone.Place, &stored, spec.Chained); err != nil {
		return m.orFull(fmt.Errorf("clone the workspace: %w", err))
	}
	if notice := m.Sanitize(strings.Join(p.notices, " ")); !strings.Contains(stored.Notice, notice) {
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
	stored := tokenRecord{Version: recordVersion}
	if err := disk.Load(m.tokenPath(id), &stored); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return stored, fmt.Errorf("read the record of a token's clone: %w", err)
	}
	if stored.Version > recordVersion {
		return stored, errors.New("this token's clone was made by a newer Earshot; upgrade this runner")
	}
	return stored, nil
}

// catchUp updates a clone if that will do, and else makes it anew. What other
// jobs are using or have left for a dependant stays.
func (p *preparation) catchUp(ctx context.Context, place Place, stored *tokenRecord, chained bool) error {
	if err := place.makeFolders(); err != nil {
		return err
	}
	// Once the clone has the base, the user's repository need not keep it.
	defer func() { _ = p.user.changeRef(ctx, "update-ref", "-d", p.baseRef()) }()
	if err := p.chooseBase(ctx, link.PrepareRequest{}); err != nil {
		return err
	}
	busy, origin := len(stored.Jobs) > 0, p.origin()
	if keep := busy || chained; stored.Origin == origin || keep && stored.Origin != "" {
		switch err := p.update(ctx, place, stored, keep); {
		case err == nil || ctx.Err() != nil:
			return err
		case busy:
			return fmt.Errorf("%w; it is made anew once this token's other jobs have ended", err)
		}
	}
	stored.Origin = ""
	saveErr := disk.Save(p.manager.tokenPath(p.ID), stored)
	// The home folder and the caches stay, as they make the next setup quick.
	if err := errors.Join(saveErr, removeIn(place.Private, setupDone, setupLock, treeFolder)); err != nil {
		return err
	}
	stored.Base, stored.Origin = p.Base, origin
	return p.clone(ctx, place)
}

// origin changes with the user's commit, the setup command and the copied files.
func (p *preparation) origin() string {
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %q %q %q\n", p.source.Path, p.Checkout.Commit, p.source.Setup, p.source.Copy)
	user := os.DirFS(p.source.Path)
	for _, pattern := range p.source.Copy {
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

// updateScript runs in the clone, as a job. Its arguments are a pack, the old
// base, the new one and, to undo what jobs changed in the user's files, a branch.
// An index of its own has it write only the files in which the two bases differ.
const updateScript = `set -e
git() { command git -c core.hooksPath=/dev/null -c core.fsmonitor=false -c gc.auto=0 -c maintenance.auto=false "$@"; }
trap 'rm -f "$1.index"' EXIT
git unpack-objects -q <"$1"
git update-ref refs/earshot/base "$3"
(export GIT_INDEX_FILE="$1.index"; git read-tree "$2"; git read-tree --reset -u "$2" "$3")
[ -z "$4" ] || git checkout --quiet --force -B "$4" "$3"`

func (p *preparation) update(ctx context.Context, place Place, stored *tokenRecord, keep bool) error {
	branch := p.branch()
	if keep {
		if branch = ""; p.user.run(ctx, "diff-tree", "--quiet", stored.Base, p.Base) == nil {
			return nil
		}
	}
	private, err := os.OpenRoot(place.Private)
	if err != nil {
		return err
	}
	defer private.Close()
	name := rand.Text() + ".pack"
	pack, err := private.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer private.Remove(name) //nolint:errcheck // a job may have removed it
	news := p.user.given(p.Base + "\n^" + stored.Base + "\n")
	if err := errors.Join(news.stream(ctx, pack, "pack-objects", "--quiet", "--revs", "--stdout"), pack.Close()); err != nil {
		return err
	}
	if err := p.manager.Run(ctx, place, updateScript, filepath.Join(place.Private, name), stored.Base, p.Base, branch); err != nil {
		return err
	}
	stored.Base = p.Base
	tree, err := place.openTree()
	if err != nil {
		return err
	}
	defer tree.Close()
	p.copyExtras(ctx, tree)
	return tree.MkdirAll(cmp.Or(p.Prefix, "."), 0o755)
}

// tokenClones returns the IDs of all tokens' clones.
func (m *Manager) tokenClones() (ids []string) {
	entries, _ := os.ReadDir(filepath.Join(m.Dir, tokensFolder)) // there is none before the first
	for _, entry := range entries {
		if entry.IsDir() {
			ids = append(ids, entry.Name())
		}
	}
	return ids
}

// RemoveTokenClones deletes those in which no job runs, or has begun since a time.
func (m *Manager) RemoveTokenClones(ctx context.Context, before time.Time, running func(id string) bool) (err error) {
	for _, id := range m.tokenClones() {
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
	return removeIn(filepath.Join(m.Dir, tokensFolder), id)
}
