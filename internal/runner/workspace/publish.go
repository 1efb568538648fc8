package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"earshot/internal/disk"
	"earshot/internal/link"
	"earshot/internal/record"
)

// pushLimit is how long all the talk with a remote may take for one call.
const pushLimit = 5 * time.Minute

// A publication is the planning of one push.
type publication struct {
	link.PushRequest
	*worker
	manager *Manager
	user    git
	remote  string
	history pushHistory
}

// A pushHistory is saved before each push, so a crash cannot make the Worker's
// own commit look like someone else's.
type pushHistory struct {
	Version int `json:"version"`
	// Sources gives, for each commit that was sent, the Worker's commit that it stands for.
	Sources map[string]string `json:"sources"`
}

func (p *publication) historyPath() string {
	return filepath.Join(p.manager.recordDir(p.ID), "pushed.json")
}

// work is the Worker's latest commit. One that has undone it all is back at its base.
func (p *publication) work() string { return cmp.Or(p.Tip, p.worker.Base) }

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
		if push.UpToDate {
			return nil
		}
		p.history.Sources[push.Commit] = p.work()
		if err := disk.Save(p.historyPath(), p.history); err != nil {
			return m.orFull(err)
		}
		// With a full refspec and no "+", none of the user's settings can widen or force it.
		return p.user.run(ctx, "push", "--quiet", "--no-follow-tags", "--no-signed", "--recurse-submodules=no",
			"--", p.remote, push.Commit+":refs/heads/"+req.Branch)
	})
}

func (m *Manager) planned(ctx context.Context, req link.PushRequest, optedIn bool,
	then func(context.Context, *publication, link.Push) error) (push link.Push, err error) {
	leave, err := m.enter(ctx, req.Fence)
	if err != nil {
		return push, err
	}
	defer leave()
	limited, cancel := context.WithTimeout(ctx, pushLimit)
	defer cancel()
	defer func() {
		if err != nil && ctx.Err() == nil && limited.Err() != nil {
			err = fmt.Errorf("the remote took over %s", pushLimit)
		}
	}()
	p, err := m.publication(limited, req)
	if err != nil {
		return push, err
	}
	if push, err = p.plan(limited, optedIn); err != nil {
		return push, err
	}
	return push, then(limited, p, push)
}

func (m *Manager) publication(ctx context.Context, req link.PushRequest) (*publication, error) {
	w, err := m.load(req.Worker)
	if err != nil {
		return nil, err
	}
	if w.Checkout.InPlace {
		return nil, errors.New("the workspace is not a git repository, so there is nothing to push")
	}
	p := &publication{PushRequest: req, worker: w, manager: m, user: git{dir: w.Top}, history: pushHistory{1, map[string]string{}}}
	for _, branch := range []string{req.Branch, req.Base} {
		if p.user.run(ctx, "check-ref-format", "refs/heads/"+branch) != nil {
			return nil, fmt.Errorf("%.80q is not a branch's name", branch)
		}
	}
	all := remotes(ctx, p.user)
	i := slices.IndexFunc(all, func(r remote) bool { return strings.EqualFold(r.repo, req.Repo) })
	if i < 0 {
		return nil, fmt.Errorf("the workspace has no remote for %.80s; the user can add one with `git remote add`", req.Repo)
	}
	p.remote = all[i].name
	if err := disk.Load(p.historyPath(), &p.history); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read the record of earlier pushes: %w", err)
	}
	return p, nil
}

// remoteState is the remote's default branch, and the tips of the two branches.
type remoteState struct{ standard, branch, base string }

func (p *publication) look(ctx context.Context) (state remoteState, err error) {
	branch, base := "refs/heads/"+p.Branch, "refs/heads/"+p.PushRequest.Base
	listing, err := p.user.text(ctx, "ls-remote", "--symref", "--", p.remote, "HEAD", branch, base)
	if err != nil {
		return state, fmt.Errorf("%w; the runner needs git access to %s that asks no question, "+
			"such as a credential helper or an SSH agent", err, p.remote)
	}
	tips := map[string]string{}
	for line := range strings.SplitSeq(listing, "\n") {
		value, name, _ := strings.Cut(line, "\t")
		if target, symbolic := strings.CutPrefix(value, "ref: refs/heads/"); !symbolic {
			tips[name] = value
		} else if name == "HEAD" {
			state.standard = target
		}
	}
	state.branch, state.base = tips[branch], tips[base]
	needed, name := state.branch, branch
	if needed == "" {
		needed, name = state.base, base
	}
	if needed == "" {
		return state, fmt.Errorf("%s has no branch %s to start from", p.remote, p.PushRequest.Base)
	}
	if p.user.commit(ctx, needed) != "" {
		return state, nil
	}
	err = p.user.fetch(ctx, "--no-tags", "--refmap=", "--", p.remote, name)
	// The error's words may be about the remote's disk, so only a look at ours counts.
	if err != nil && lacksRoom(p.Top) {
		return state, link.ErrFull
	}
	return state, err
}

func (p *publication) permit(state remoteState, optedIn bool) error {
	own := p.Branch == p.branch()
	switch {
	case p.Branch == state.standard:
		return fmt.Errorf("%s is the default branch, which Earshot never pushes to", p.Branch)
	case own:
		return nil
	case state.branch == "":
		return fmt.Errorf("%s has no branch %s, and the only one that may be made is %s", p.remote, p.Branch, p.branch())
	case strings.HasPrefix(p.Branch, "earshot/"+string(record.WorkerPrefix)):
		return nil // it carries on the pull request of a Worker that has ended
	case !optedIn:
		return fmt.Errorf("%s is a person's branch; pushing to it needs push_branches under [github] in the runner's configuration, "+
			"so open a pull request instead", p.Branch)
	case state.standard == "":
		return fmt.Errorf("%s does not say which is its default branch, so only %s may be pushed", p.remote, p.branch())
	}
	return nil
}

// plan finds the commit to push. It holds the Worker's changes and no others:
// the Worker's base may have the user's uncommitted changes or unpushed commits.
func (p *publication) plan(ctx context.Context, optedIn bool) (link.Push, error) {
	state, err := p.look(ctx)
	if err != nil {
		return link.Push{}, err
	}
	if err := p.permit(state, optedIn); err != nil {
		return link.Push{}, err
	}
	// What the Worker changed since from goes on top of onto, which the remote has.
	from, onto := p.worker.Base, state.branch
	switch source, ours := p.history.Sources[onto]; {
	case ours:
		from = source
	case onto == "":
		if onto, err = p.user.text(ctx, "merge-base", from, state.base); err != nil {
			return link.Push{}, fmt.Errorf("the work has no history in common with %s on %s", p.PushRequest.Base, p.remote)
		}
	case !p.user.isAncestor(ctx, onto, from):
		return link.Push{}, fmt.Errorf("someone else has pushed to %s, so it is theirs now; say so in your report", p.Branch)
	}
	commit := p.work()
	if from != onto || !p.user.isAncestor(ctx, onto, commit) {
		if commit, err = p.squashOnto(ctx, from, onto); err != nil {
			return link.Push{}, err
		}
	}
	if commit == onto && state.branch == "" {
		return link.Push{}, errors.New("nothing has been changed, so there is nothing to push")
	}
	return p.describe(ctx, onto, commit)
}
