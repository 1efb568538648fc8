package workspace

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"earshot/internal/runner/git"
)

// adoptAll has the Worker go on from what people have committed on its branches, in
// the user's repository and on the remote. Pull is the head of the pull request that it began on.
func (s *session) adoptAll(ctx context.Context, pull string) error {
	for _, name := range slices.Sorted(maps.Keys(s.Branches)) {
		if err := s.adoptBranch(ctx, name); err != nil {
			return err
		}
	}
	tip := s.refs[originPrefix+s.Pushed.Branch]
	if _, sent := s.Sent[tip]; tip != "" && tip != s.Pushed.Commit && !sent {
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
	if err := s.take(ctx, s.Top, tip); err != nil {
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
	if raw, err = s.lift(ctx, work.Raw, cmp.Or(work.Commit, work.Base), tip); err != nil {
		return "", err
	}
	sign := tip
	if s.side.IsAncestor(ctx, tip, old) {
		sign = "" // commits were taken off it
	}
	x, err := s.script(ctx, "move", nil, work.Raw, raw, sign)
	if err != nil {
		return "", err
	}
	switch x.text("outcome") {
	case "had":
	case "moved":
		s.notice("Someone has changed %s (%.7s to %.7s). Your clone has gone on from their commit; keep their work.", where, old, tip)
		if x.text("conflict") != "" {
			s.notice("Your uncommitted changes conflict with it; see git status.")
		}
	default:
		s.notice("Someone has changed %s (%.7s to %.7s), and your clone could not follow by itself. "+
			"Bring their work in with `git merge %.12[3]s` before you go on.", where, old, tip)
		return "", nil
	}
	theirs, err := s.side.Log(ctx, tip, append(s.lines(), old)...)
	for _, c := range theirs {
		if s.Own[c.Lineage()] && !s.wasDelivered(ctx, c.Hash) {
			delete(s.Own, c.Lineage()) // one of the Worker's that a person has amended is theirs
		}
	}
	return raw, err
}

// lift puts on top of tip whatever more has beyond old: the user's uncommitted
// changes, and files that no branch can have.
func (s *session) lift(ctx context.Context, more, old, tip string) (string, error) {
	tree, _, err := s.side.Merge(ctx, old, tip, more)
	if err != nil || s.side.SameTree(ctx, tree, tip) {
		return tip, err
	}
	return s.side.Wrap(ctx, tree, s.snapshotSubject(), tip)
}

// unkept returns those of some commits whose work tip lacks. A copy counts for one
// that the Worker had gone on from, which is in the history of adopted.
func (s *session) unkept(ctx context.Context, commits []git.Commit, tip string, adopted ...string) (lost []git.Commit, err error) {
	if len(commits) == 0 {
		return nil, nil
	}
	copies, err := s.side.Log(ctx, tip, commits[len(commits)-1].Hash)
	if err != nil {
		return nil, err
	}
	for _, c := range commits {
		seen := slices.ContainsFunc(adopted, func(known string) bool { return s.side.IsAncestor(ctx, c.Hash, known) })
		copied := slices.ContainsFunc(copies, func(other git.Commit) bool { return other.Lineage() == c.Lineage() })
		if seen && (copied || len(c.Parents) > 1) {
			continue
		}
		again, _, _ := s.side.Replay(ctx, []git.Commit{c}, tip) // one that cannot be tried is not kept
		if again != tip || s.side.SameTree(ctx, c.Hash, c.Hash+"^") {
			lost = append(lost, c)
		}
	}
	return lost, ctx.Err()
}

func hashesOf(commits []git.Commit) (hashes []string) {
	for _, c := range commits {
		hashes = append(hashes, c.Hash)
	}
	return hashes
}

func shortly(commits []git.Commit) string {
	var hashes []string
	for _, c := range commits {
		hashes = append(hashes, c.Hash[:7])
	}
	return some(hashes)
}
