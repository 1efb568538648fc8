package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"earshot/internal/runner/git"
)

// adoptAll has the Worker go on from what people have committed on its branches, in
// the user's repository and on the remote. Pull is the head of the pull request that it began on.
// Unless the remote was fetched just now, a branch there may seem to be behind.
func (s *session) adoptAll(ctx context.Context, pull string, fetched bool) error {
	for _, name := range slices.Sorted(maps.Keys(s.Branches)) {
		if err := s.adoptBranch(ctx, name); err != nil {
			return err
		}
	}
	tip := s.refs[originPrefix+s.Pushed.Branch]
	if _, sent := s.Sent[tip]; tip != "" && tip != s.Pushed.Commit && !sent || fetched && s.isRolledBack(ctx, s.Pushed.Branch, tip) {
		raw, err := s.adopt(ctx, "origin/"+s.Pushed.Branch, s.Pushed.Commit, s.Pushed.Work, tip)
		if raw != "" {
			s.Pushed.Commit, s.Pushed.Work = tip, delivery{Commit: tip, Raw: raw}
		}
		return err
	}
	if _, sent := s.Sent[pull]; pull == "" || pull == s.Start || sent || pull == tip || s.Snapshot != "" {
		return nil
	}
	raw, err := s.adopt(ctx, "the pull request", s.Start, delivery{Commit: s.Start, Raw: s.Start}, pull)
	if raw != "" {
		s.startAt(pull, fmt.Sprintf("the pull request at %.7s", pull))
	}
	return err
}

// isRolledBack reports whether the tip of a branch on the remote is behind the Worker's last push to it.
func (s *session) isRolledBack(ctx context.Context, branch, tip string) bool {
	return branch == s.Pushed.Branch && tip != s.Pushed.Commit && s.side.IsAncestor(ctx, tip, s.Pushed.Commit)
}

func (s *session) adoptBranch(ctx context.Context, name string) error {
	known, tip := s.Branches[name], s.user.Resolve(ctx, headsPrefix+name)
	if tip == "" || tip == known.Commit {
		return nil
	}
	for _, d := range slices.Concat(slices.Collect(maps.Values(s.Branches)), []delivery{s.latest()}) {
		if d.Commit == tip {
			s.Branches[name] = d
			return nil
		}
	}
	if err := errors.Join(s.take(ctx, s.Top, tip), s.sightForks(ctx, name, known.Commit, tip)); err != nil {
		return err
	}
	raw, err := s.adopt(ctx, name, known.Commit, known, tip)
	if raw != "" {
		s.Branches[name] = delivery{Commit: tip, Raw: raw}
	}
	return err
}

// adopt follows a branch from old, which was made of work, to tip. It
// returns what stands for tip in the clone, or "" if the Worker has to see to it.
func (s *session) adopt(ctx context.Context, where, old string, work delivery, tip string) (raw string, err error) {
	s.Taken = added(s.Taken, tip)
	sign, source := tip, work.Commit
	// They may have gone on from later work than this branch was known to have.
	for _, d := range append(slices.Clone(s.Deliveries), s.Moved) {
		if s.side.IsAncestor(ctx, d.Commit, tip) && s.side.IsAncestor(ctx, work.Commit, d.Commit) {
			work = d
		}
	}
	if s.side.IsAncestor(ctx, tip, old) {
		sign = "" // commits were taken off it
	}
	if raw, err = s.move(ctx, fmt.Sprintf("A person has changed %s.", where), work, tip, sign); raw == "" {
		return "", err
	}
	if s.Moved.Commit == tip && work.Commit != s.Start { // it is work still, and yet to be merged
		if s.Moved.Base = s.side.Fork(ctx, tip, s.lines()...); s.Moved.Base == tip {
			s.Moved.Base = s.side.Fork(ctx, tip, s.Start)
		}
	}
	return raw, s.noteRewrite(ctx, old, source, tip)
}

// noteRewrite records what a person has done to a branch's commits in going from old, which was made of source, to tip.
func (s *session) noteRewrite(ctx context.Context, old, source, tip string) error {
	dropped, err1 := s.side.Log(ctx, old, append(s.lines(), tip)...)
	originals, err2 := s.side.Log(ctx, cmp.Or(source, old), append(s.lines(), tip)...)
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	lineages := lineagesOf(dropped)
	for _, c := range slices.Concat(dropped, originals) {
		if lineages[c.Lineage()] {
			s.Dropped = added(s.Dropped, c.Hash)
		}
	}
	theirs, err := s.side.Log(ctx, tip, append(s.lines(), old)...)
	for _, c := range theirs {
		s.Dropped = slices.DeleteFunc(s.Dropped, func(hash string) bool { return hash == c.Hash })
		if s.Own[c.Lineage()] && !s.wasDelivered(ctx, c.Hash) {
			delete(s.Own, c.Lineage()) // one of the Worker's that a person has amended is theirs
		}
	}
	return err
}

// move puts whatever the Worker has done since some work on top of tip, unless its clone has the commit sign, and says why.
func (s *session) move(ctx context.Context, why string, work delivery, tip, sign string) (raw string, err error) {
	if raw, err = s.lift(ctx, work.Raw, cmp.Or(work.Commit, work.Whole), tip); err != nil {
		return "", err
	}
	x, err := s.script(ctx, "move", nil, work.Raw, raw, sign)
	if err != nil {
		return "", err
	}
	if x.text("outcome") == "had" {
		return raw, nil
	}
	if x.text("outcome") != "moved" {
		mend := fmt.Sprintf("git merge %.12s", tip)
		if sign == "" { // a merge would keep what was taken off
			mend = fmt.Sprintf("git rebase --onto %.12s %.12s", raw, work.Raw)
		}
		s.notice("%s Your branch could not follow by itself: run `%s` before you go on.", why, mend)
		return "", nil
	}
	s.Moved = delivery{Base: tip, Whole: tip, Commit: tip, Raw: raw}
	onTop := ""
	if raw != tip {
		onTop = ", with the commit of uncommitted changes on top"
	}
	s.notice("%s Your branch now goes on from there (%.12s)%s. You may rebase other people's commits, but not drop them.", why, tip, onTop)
	if x.text("conflict") != "" {
		s.notice("Your uncommitted changes conflict with it; see git status.")
	}
	return raw, nil
}

// lift puts on top of tip whatever more has beyond old: the user's uncommitted
// changes, and files that no branch can have.
func (s *session) lift(ctx context.Context, more, old, tip string) (string, error) {
	tree, _, err := s.side.Merge(ctx, old, tip, more)
	if err != nil || s.side.SameTree(ctx, tree, tip) {
		return tip, err
	}
	under, err := s.side.Read(ctx, tip)
	if err != nil {
		return "", err
	}
	// The same every time, and fit to deliver if the Worker amends it.
	who := s.Author.At(timeOf(under))
	return s.side.Write(ctx, git.Commit{Tree: tree, Parents: []string{tip}, Author: who, Committer: who, Message: s.snapshotSubject()})
}

// followMerge has the Worker go on from its base branch once that has all of its work, however it was merged.
func (s *session) followMerge(ctx context.Context, before map[string]string) error {
	d := s.footing()
	for _, name := range []string{headsPrefix + s.Line, originPrefix + s.Line} {
		line := s.refs[name]
		if d.empty() || line == before[name] || s.Pushed.Branch != "" && name == headsPrefix+s.Line { // a pull request ends on the remote
			continue
		}
		merged, conflicts, err := s.side.Merge(ctx, d.Base, line, cmp.Or(d.Commit, d.Whole))
		if err != nil {
			return err
		}
		if s.side.IsAncestor(ctx, d.Commit, line) || len(conflicts) == 0 && s.side.SameTree(ctx, merged, line) {
			_, err := s.move(ctx, fmt.Sprintf("What you have delivered is now on %s.", shortRef(name)), d, line, line)
			return err
		}
	}
	return nil
}
