package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"earshot/internal/link"
	"earshot/internal/runner/git"
)

// pushLimit is how long all the talk with a remote may take for one call.
const pushLimit = 5 * time.Minute

// A publication is the planning of one push.
type publication struct {
	*session
	// Branch is the one to push, and Base the one that it goes into.
	Branch, Base string
	remote       string
	// The remote's default branch, and the tips that it has for those two.
	standard, tip, baseTip string
}

// PlanPush implements [link.Publishing]. A branch that is not Earshot's needs optedIn.
func (m *Manager) PlanPush(ctx context.Context, req link.PushRequest, optedIn bool) (link.Push, error) {
	return m.planned(ctx, req, optedIn, func(context.Context, *publication, link.Push) error { return nil })
}

// Push implements [link.Publishing].
func (m *Manager) Push(ctx context.Context, req link.PushRequest, optedIn bool) (link.Push, error) {
	return m.planned(ctx, req, optedIn, func(ctx context.Context, p *publication, push link.Push) error {
		if push.Commit != req.Commit {
			return errors.New("nothing was pushed, because the work or the remote has changed meanwhile; publish again")
		}
		p.breakLock(ctx, "refs/remotes/"+p.remote+"/"+p.Branch)
		if !push.UpToDate {
			if err := p.send(ctx, push.Commit); err != nil {
				return err
			}
		}
		p.Pushed = pushed{Remote: p.remote, Branch: p.Branch, Base: p.Base, Commit: push.Commit, Work: p.latest()}
		p.Repo, p.Host = req.Repo, req.Host
		return m.orFull(m.save(p.worker))
	})
}

// send first records what it sends, so that a crash cannot make the Worker's own commits look like someone else's.
func (p *publication) send(ctx context.Context, commit string) error {
	commits, err := p.side.Log(ctx, commit, p.tip, p.baseTip)
	if err != nil {
		return err
	}
	for _, c := range commits {
		p.Sent[c.Hash] = p.Own[c.Lineage()]
	}
	if err := p.m.orFull(errors.Join(p.m.save(p.worker), p.handToUser(ctx, commit))); err != nil {
		return err
	}
	// With a full refspec and a lease, none of the user's settings can widen it, and no other push is overwritten.
	ref := headsPrefix + p.Branch
	return p.user.Run(ctx, "push", "--quiet", "--no-follow-tags", "--no-signed", "--recurse-submodules=no",
		"--force-with-lease="+ref+":"+p.tip, "--", p.remote, commit+":"+ref)
}

func (m *Manager) planned(ctx context.Context, req link.PushRequest, optedIn bool,
	then func(context.Context, *publication, link.Push) error) (push link.Push, err error) {
	s, leave, err := m.begin(ctx, req.Fence)
	if err != nil {
		return push, err
	}
	defer leave()
	if s.Plain {
		return push, errors.New("the workspace is not a git repository, so there is nothing to push")
	}
	p := &publication{session: s, Branch: req.Branch, Base: req.Base}
	p.remote = remoteOf(remotes(ctx, s.user), req.Repo, req.Host, link.SameName)
	for _, branch := range []string{req.Branch, req.Base} {
		if !git.IsRef(ctx, headsPrefix+branch) {
			return push, fmt.Errorf("%.80q is not a branch's name", branch)
		}
	}
	if p.remote == "" {
		return push, fmt.Errorf("the workspace has no remote for %.80s on %.80s; the user can add one with `git remote add`",
			req.Repo, cmp.Or(req.Host.Server, "its code host"))
	}
	err = inTime(ctx, pushLimit, "the remote", func(ctx context.Context) error {
		if err := p.look(ctx); err != nil {
			return err
		}
		if err := p.permit(optedIn, req.Host); err != nil {
			return err
		}
		if push, err = p.plan(ctx); err != nil {
			return m.orFull(err)
		}
		return then(ctx, p, push)
	})
	return push, err
}

// look finds the two branches on the remote, and takes their commits.
func (p *publication) look(ctx context.Context) error {
	there, err := p.lookAt(ctx, p.remote)
	if err != nil {
		return fmt.Errorf("%w; the runner needs git access to %s that asks no question, "+
			"such as a credential helper or an SSH agent", err, p.remote)
	}
	p.standard, p.tip, p.baseTip = there.standard, there.branches[p.Branch], there.branches[p.Base]
	tips := added(added(nil, p.baseTip), p.tip)
	if len(tips) == 0 {
		return fmt.Errorf("%s has no branch %s to start from", p.remote, p.Base)
	}
	if err := p.download(ctx, p.remote, tips); err != nil {
		return err
	}
	err = errors.Join(p.readySide(ctx), p.loadRefs())
	if p.Base == p.standard {
		_ = p.share(ctx, added(nil, p.baseTip), nil) // take copes, or says why not
	}
	for _, tip := range tips {
		err = cmp.Or(err, p.take(ctx, p.Top, tip))
	}
	return p.m.orFull(err)
}

func (p *publication) permit(optedIn bool, host link.CodeHost) error {
	own := p.Branch == p.branch()
	switch {
	case p.Branch == p.standard:
		return fmt.Errorf("%s is the default branch, which Earshot never pushes to", p.Branch)
	case own:
		return nil
	case p.tip == "":
		return fmt.Errorf("%s has no branch %s, and the only one that may be made is %s", p.remote, p.Branch, p.branch())
	case isWorkersBranch(p.Branch):
		return nil // it carries on the pull request of a Worker that has ended
	case !optedIn:
		return fmt.Errorf("%s is a person's branch; pushing to it needs push_branches under [%s] in the runner's configuration, "+
			"so open a pull request instead", p.Branch, host.Name)
	case p.standard == "":
		return fmt.Errorf("%s does not say which is its default branch, so only %s may be pushed", p.remote, p.branch())
	}
	return nil
}

// FindConflict implements [link.Publishing].
func (m *Manager) FindConflict(ctx context.Context, req link.ConflictRequest) (link.Conflict, error) {
	s, leave, err := m.visit(ctx, req.Worker)
	if err != nil {
		return link.Conflict{}, err
	}
	defer leave()
	if s.Pushed.Branch == "" {
		return link.Conflict{}, nil
	}
	p := &publication{session: s, Branch: s.Pushed.Branch, Base: cmp.Or(req.Base, s.Pushed.Base), remote: s.Pushed.Remote}
	if err := p.look(ctx); err != nil || p.tip == "" || p.baseTip == "" {
		return link.Conflict{}, err
	}
	_, conflicts, err := s.side.MergeCommits(ctx, p.tip, p.baseTip)
	if len(conflicts) == 0 {
		return link.Conflict{}, err
	}
	return link.Conflict{Commit: p.tip, Base: p.Base, Files: m.Sanitize(some(conflicts))}, err
}
