package workspace

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"earshot/internal/link"
	"earshot/internal/runner/git"
)

// A session is one call's work on one clone. It has three repositories:
//
//	user    the user's own, which is read, fetched into and given branches
//	shared  committed history that all clones of it read
//	side    all else that this clone is given or delivers, on top of shared
//
// A clone borrows the objects of the last two, and no job can write to them.
type session struct {
	*worker
	m      *Manager
	source Source
	place  Place

	user, shared, side git.Repo
	// refs has those that the clone was given, once [session.loadRefs] has run.
	refs    map[string]string
	notices []string
}

func (m *Manager) session(w *worker) *session {
	s := &session{
		worker: w, m: m, place: m.placeOf(w), user: git.In(w.Top),
		shared: git.Bare(m.sharedDir(w.History)).Holding(m.gitLock), side: git.Bare(m.sideDir(w.ID)).Holding(m.gitLock),
	}
	s.source, _ = m.Source(w.Checkout.Workspace) // a clone that is there needs no workspace of that name
	if w.Plain {
		s.user = s.user.Plain().With("GIT_DIR="+s.shared.Dir, "GIT_WORK_TREE="+w.Top).Holding(m.gitLock)
	}
	return s
}

// begin waits for the turn of a Worker's present holder.
func (m *Manager) begin(ctx context.Context, fence link.Fence) (s *session, leave func(), err error) {
	if leave, err = m.enter(ctx, fence); err != nil {
		return nil, nil, err
	}
	return m.open(ctx, fence.Worker, leave)
}

// visit waits for a Worker's turn on behalf of someone else.
func (m *Manager) visit(ctx context.Context, id string) (s *session, leave func(), err error) {
	if leave, err = m.lock(ctx, id); err != nil {
		return nil, nil, err
	}
	return m.open(ctx, id, leave)
}

func (m *Manager) open(ctx context.Context, id string, leave func()) (*session, func(), error) {
	w, err := m.load(id)
	if err == nil && w.Version < recordVersion {
		err = m.orFull(m.upgrade(ctx, w))
	}
	if err != nil {
		leave()
		return nil, nil, err
	}
	return m.session(w), leave, nil
}

func (s *session) notice(format string, args ...any) {
	s.notices = added(s.notices, fmt.Sprintf(format, args...))
}

func (s *session) noticed() string { return s.m.Sanitize(strings.Join(s.notices, " ")) }

// A bench is the user's repository with a place for new objects that is thrown
// away, since they may hold what no Worker must read.
type bench struct {
	dir string
	// user has the user's settings and files, and side has neither.
	user, side git.Repo
}

func (s *session) withBench(ctx context.Context, use func(bench) error) error {
	dir, err := os.MkdirTemp(s.m.scratchDir(), "")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	theirs, err := s.user.Path(ctx, "objects")
	if err != nil {
		return err
	}
	objects := filepath.Join(dir, "objects")
	if err := os.MkdirAll(filepath.Join(objects, "info"), 0o700); err != nil {
		return err
	}
	alternates := theirs + "\n" + s.place.History[0] + "\n"
	if err := os.WriteFile(filepath.Join(objects, "info", "alternates"), []byte(alternates), 0o600); err != nil {
		return err
	}
	env := "GIT_OBJECT_DIRECTORY=" + objects
	return s.m.orFull(use(bench{dir, s.user.With(env), s.side.With(env).Set("core.fsync", "none")}))
}
