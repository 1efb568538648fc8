package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"earshot/internal/disk"
)

// A firstRecord has the fields of version 1 that have since changed. Its commits
// were kept in the user's repository, and its branch had the snapshot under it.
type firstRecord struct {
	Checkout struct {
		InPlace bool `json:"in_place"`
	} `json:"checkout"`
	Base    string `json:"base"`
	Tip     string `json:"tip"`
	Applied string `json:"applied"`
}

// upgrade brings a record of version 1, and its commits, to the present form.
func (m *Manager) upgrade(ctx context.Context, w *worker) (err error) {
	var first firstRecord
	if err := disk.Load(m.recordPath(w.ID), &first); err != nil {
		return err
	}
	if w.Version, w.Plain = recordVersion, first.Checkout.InPlace; w.Plain {
		// It worked in the folder itself, and gets a clone if it goes on.
		w.Removed = true
	}
	if w.History, err = historyName(ctx, w); err != nil {
		return err
	}
	s := m.session(w)
	if !w.Plain {
		if err := s.upgradeWork(ctx, first); err != nil {
			return fmt.Errorf("the workspace no longer has the commits of %s: %w", w.ID, err)
		}
	}
	if err := m.save(w); err != nil || w.Plain {
		return err
	}
	// The first held the user's uncommitted files. Nothing is lost if they stay.
	stale := []string{"delete refs/earshot/base/" + w.ID, "delete refs/earshot/kept/" + w.ID}
	_ = s.user.Lines(stale).Run(context.WithoutCancel(ctx), "update-ref", "--stdin")
	return nil
}

func (s *session) upgradeWork(ctx context.Context, first firstRecord) error {
	if err := s.readySide(ctx); err != nil {
		return err
	}
	_ = s.share(ctx, added(nil, s.user.Resolve(ctx, "HEAD")), nil) // take copes, or says why not
	if err := s.take(ctx, s.Top, first.Base); err != nil {
		return err
	}
	s.chooseRemote(ctx)
	s.chooseAuthor(ctx)
	if line, _, named := strings.Cut(s.Checkout.Base, " at "); named && line != "HEAD" {
		s.Line = line
	}
	// With no commits of the user's, the snapshot is all that the work can stand on.
	if s.Start, s.Taken = cmp.Or(s.Checkout.Commit, first.Base), added(nil, s.Checkout.Commit); first.Base != s.Start {
		s.Snapshot = first.Base
	}
	s.sight(s.Start)
	// The user may have deleted the branch, and git its commits.
	if first.Applied != "" && s.take(ctx, s.Top, first.Applied) == nil {
		s.Applied = delivery{Base: first.Base, Whole: first.Applied}
	}
	if first.Tip == "" || s.take(ctx, s.Top, first.Tip) != nil {
		return ctx.Err()
	}
	d := delivery{Base: first.Base, Fork: s.Start, Whole: first.Tip, Commit: first.Tip, Raw: first.Tip, Branch: s.branch()}
	if s.Branches[s.branch()] = d; s.Snapshot != "" {
		d.Commit = ""
	}
	s.Deliveries = []delivery{d}
	commits, err := s.side.Log(ctx, first.Tip, s.Start)
	for _, c := range commits {
		s.Own[c.Lineage()] = true
	}
	return errors.Join(err, s.upgradePushes(ctx))
}

// upgradePushes takes over the record of pushes, each of which sent the Worker's commits alone.
func (s *session) upgradePushes(ctx context.Context) error {
	var history struct {
		Sources map[string]string `json:"sources"`
	}
	if err := disk.Load(filepath.Join(s.m.recordDir(s.ID), "pushed.json"), &history); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for commit, source := range history.Sources {
		commits, _ := s.user.Log(ctx, commit, s.Start) // one that is gone was never on the remote for long
		for _, c := range commits {
			s.Sent[c.Hash] = true
		}
		// Each push built on the one before.
		if !s.user.IsAncestor(ctx, commit, s.Pushed.Commit) && errors.Join(s.take(ctx, s.Top, commit), s.take(ctx, s.Top, source)) == nil {
			s.Pushed = pushed{Remote: s.Remote, Branch: s.branch(), Base: s.Line, Commit: commit, Work: delivery{Commit: source, Raw: source}}
		}
	}
	return nil
}
