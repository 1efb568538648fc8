package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"earshot/internal/link"
)

// Sync implements [link.Workspaces]. It is finished even if the caller goes away.
func (m *Manager) Sync(ctx context.Context, req link.SyncRequest) (link.Synced, error) {
	return detached(ctx, m, func(ctx context.Context) (link.Synced, error) {
		s, leave, err := m.begin(ctx, req.Fence)
		if err != nil {
			return link.Synced{}, err
		}
		defer leave()
		synced, err := s.sync(ctx, req)
		return synced, m.orFull(err)
	})
}

func (s *session) sync(ctx context.Context, req link.SyncRequest) (synced link.Synced, err error) {
	if err := errors.Join(s.readySide(ctx), s.loadRefs()); err != nil {
		return synced, err
	}
	if _, err := os.Lstat(s.place.Tree); s.Removed || errors.Is(err, fs.ErrNotExist) {
		if err := s.remake(ctx); err != nil {
			return synced, err
		}
	}
	if req.Call != "" && req.Call == s.Told {
		s.notices = s.News
	}
	if !s.Plain {
		s.chooseRemote(ctx)
	}
	s.chooseAuthor(ctx)
	s.Line = cmp.Or(req.Pull.Base, s.Line)
	before := maps.Clone(s.refs)
	v := &survey{session: s, fetch: true, named: s.branchNamed(req.From.Branch), strangers: req.Strangers}
	if err := s.unlessGrave(ctx, v.run(ctx)); err != nil {
		return synced, err
	}
	s.Taken = added(s.Taken, s.refs[headsPrefix+s.Line])
	var pull, named string
	if req.Pull.Commit+req.Pull.Ref != "" {
		pull, _, err = v.bring(ctx, req.Pull)
		if err := s.unlessGrave(ctx, err); err != nil {
			return synced, err
		}
	}
	if req.From != (link.From{}) {
		commit, name, err := v.bring(ctx, req.From)
		if err != nil {
			return synced, err
		}
		if req.From.Worker+req.From.Ref == "" {
			named = commit
		}
		synced.Outside = s.isStrangers(ctx, req.Strangers, commit)
		if name = cmp.Or(name, "that commit"); before[headsPrefix+name] == commit {
			s.notice("Your clone has %s already, and it has not moved.", name)
		} else {
			s.notice("Your clone now has %s, at %.12s.", name, commit)
		}
		if req.From.Worker != "" {
			s.tellOfOwnCopy(ctx, commit)
		}
	}
	if err := s.unlessGrave(ctx, v.follow(ctx, before, pull)); err != nil {
		return synced, err
	}
	s.sight(named)
	s.sightBranches()
	s.m.keysOf(s.worker).learnWork(ctx, s.worker)
	s.Told, s.News, s.Checkout.Setup, s.Checkout.Refs = req.Call, s.notices, s.source.Setup, s.m.Sanitize(s.describeRefs())
	synced.News, synced.Restores, synced.Checkout = s.noticed(), s.Restores, s.Checkout
	return synced, s.m.save(s.worker)
}

// tellOfOwnCopy is for work that goes on from this Worker's, as a part's does. If that was delivered as a copy,
// such as one without the user's uncommitted changes, a plain merge would set the Worker's own lines against each other.
func (s *session) tellOfOwnCopy(ctx context.Context, commit string) {
	for _, d := range slices.Backward(s.Deliveries) {
		if d.Commit == "" || d.empty() || !s.side.IsAncestor(ctx, d.Commit, commit) {
			continue
		}
		if d.Raw != "" && !s.side.IsAncestor(ctx, d.Commit, d.Raw) {
			s.notice("It stands on a copy of your own commits, so run `git merge -s ours --no-edit %.12s` once before you merge it.", d.Commit)
		}
		return
	}
}

// unlessGrave turns an error into news, since a Worker can go on with the clone that it has.
func (s *session) unlessGrave(ctx context.Context, err error) error {
	if err = s.m.orFull(err); err == nil || errors.Is(err, link.ErrFull) || ctx.Err() != nil {
		return cmp.Or(ctx.Err(), err)
	}
	s.notice("Your clone could not be brought fully up to date: %v.", err)
	return nil
}

// follow moves the clone's refs, and then its work, to where others have gone.
func (v *survey) follow(ctx context.Context, before map[string]string, pull string) error {
	if err := v.moveRefs(ctx, before); err != nil {
		return err
	}
	if err := v.adoptAll(ctx, pull, v.fetched); err != nil {
		return err
	}
	if err := v.followMerge(ctx, before); err != nil {
		return err
	}
	if tip, base := v.refs[originPrefix+v.Pushed.Branch], v.refs[originPrefix+v.Pushed.Base]; tip != "" && base != "" {
		_, conflicts, err := v.side.MergeCommits(ctx, tip, base)
		if len(conflicts) > 0 {
			v.notice("What you have published conflicts with origin/%s in %s.", v.Pushed.Base, some(conflicts))
		}
		return err
	}
	return nil
}

// moveRefs gives the clone the refs that differ from those before, and says what has moved.
func (s *session) moveRefs(ctx context.Context, before map[string]string) error {
	var gone, moved, branches string
	var changed []string
	for name := range before {
		if s.refs[name] == "" {
			gone += "delete " + name + "\n"
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.refs)) {
		if s.refs[name] == before[name] {
			continue
		}
		if branch, ok := strings.CutPrefix(name, headsPrefix); ok {
			branches += branch + " " + s.refs[name] + " " + before[name] + "\n"
		} else {
			moved += "update " + name + " " + s.refs[name] + "\n"
		}
		changed = append(changed, name)
	}
	if gone+moved+branches == "" {
		return nil
	}
	x, err := s.script(ctx, "refs", map[string]string{"gone": gone, "moved": moved, "branches": branches})
	if err != nil {
		return err
	}
	s.tellMoves(ctx, before, changed, x.lines("stayed"))
	return s.saveRefs()
}

// tellMoves names the branches that the Worker follows, and counts the rest.
func (s *session) tellMoves(ctx context.Context, before map[string]string, changed, stayed []string) {
	var moves []string
	others := 0
	for _, name := range changed {
		branch, old, now := strings.TrimPrefix(strings.TrimPrefix(name, headsPrefix), originPrefix), before[name], s.refs[name]
		short := shortRef(name)
		switch {
		case strings.HasPrefix(name, tagsPrefix) || branch == s.Pushed.Branch && strings.HasPrefix(name, originPrefix):
		case slices.Contains(stayed, short):
			s.notice("The branch %s is now at %.12s, but yours of that name stays, as you have changed it or have it checked out.", short, now)
		case s.refs[headsPrefix+branch] == "":
			others++
		case old == "":
		case s.side.IsAncestor(ctx, old, now):
			count, _ := s.side.Text(ctx, "rev-list", "--count", old+".."+now)
			moves = append(moves, fmt.Sprintf("%s %.7s..%.7s (%s new)", short, old, now, count))
		default:
			moves = append(moves, fmt.Sprintf("%s %.7s...%.7s (rewritten: rebase with --onto, to leave its old commits behind)", short, old, now))
		}
	}
	if others > 0 {
		moves = append(moves, fmt.Sprintf("%d more under origin/", others))
	}
	if len(moves) > 0 {
		s.notice("Branches have moved: %s.", strings.Join(moves, ", "))
	}
}
