package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"earshot/internal/disk"
	"earshot/internal/lazy"
	"earshot/internal/link"
	"earshot/internal/record"
	"earshot/internal/runner/git"
)

// Whatever the user calls the remote, a clone has its branches under origin.
const headsPrefix, originPrefix, tagsPrefix = "refs/heads/", "refs/remotes/origin/", "refs/tags/"

func shortRef(name string) string {
	return strings.TrimPrefix(strings.TrimPrefix(name, headsPrefix), "refs/remotes/")
}

// The refs have a file of their own, as there may be thousands.
func (s *session) refsPath() string { return filepath.Join(s.m.recordDir(s.ID), "refs.json") }

func (s *session) loadRefs() error {
	if s.refs != nil {
		return nil
	}
	s.refs = map[string]string{}
	if err := disk.Load(s.refsPath(), &s.refs); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("read the refs of %s: %w", s.ID, err)
	}
	return nil
}

// given returns the commits whose history the Worker did not make.
func (s *session) given() []string {
	commits := slices.Concat([]string{s.Start}, s.Taken, s.Bases, slices.Collect(maps.Values(s.refs)))
	return slices.Compact(slices.Sorted(slices.Values(commits)))
}

// lines returns the commits that the work may have come to stand on.
func (s *session) lines() []string { return append([]string{s.Start}, s.lineTips()...) }

// lineTips returns where the base branch and the default branch are now, here and on the remote.
func (s *session) lineTips() (tips []string) {
	for _, branch := range []string{s.Line, s.Standard} {
		tips = added(added(tips, s.refs[headsPrefix+branch]), s.refs[originPrefix+branch])
	}
	return tips
}

// saveRefs records the refs once the clone has them.
func (s *session) saveRefs() error {
	s.Bases = added(added(s.Bases, s.refs[headsPrefix+s.Line]), s.refs[headsPrefix+s.Standard])
	return disk.Save(s.refsPath(), s.refs)
}

func isWorkersBranch(name string) bool {
	return strings.HasPrefix(name, branchPrefix+string(record.WorkerPrefix))
}

// tainted returns the commits on the way to some tips that are a stranger's or build on one. Those of the
// default branch are not, as anyone can open a pull request at one of them.
func tainted(ctx context.Context, repo git.Repo, strangers, tips []string, standard string) (map[string]bool, error) {
	found, theirs := map[string]bool{}, setOf(strangers)
	if len(strangers) == 0 {
		return found, nil
	}
	history, err := repo.Lines(append(git.Not(standard), tips...)).Text(ctx, "rev-list", "--stdin", "--parents", "--topo-order", "--reverse")
	for line := range strings.Lines(history) {
		commits := strings.Fields(line)
		found[commits[0]] = theirs[commits[0]] || slices.ContainsFunc(commits[1:], func(parent string) bool { return found[parent] })
	}
	return found, err
}

// isStrangers reports whether a commit that the clone has is tainted, or may be.
func (s *session) isStrangers(ctx context.Context, strangers []string, commit string) bool {
	found, err := tainted(ctx, s.side, strangers, added(nil, commit), s.refs[originPrefix+s.Standard])
	return found[commit] || err != nil
}

// A survey brings a session's refs up to date.
type survey struct {
	*session
	// fetch has it ask the remote. Named is a branch to take even from a stranger.
	fetch     bool
	named     string
	strangers []string
	// fetched says that the remote has answered.
	fetched bool
	tainted map[string]bool
}

func (v *survey) run(ctx context.Context) error {
	if v.Plain {
		head, err := v.recordFolder(ctx)
		v.refs[headsPrefix+v.Standard] = cmp.Or(head, v.refs[headsPrefix+v.Standard])
		return err
	}
	local, err := v.user.Refs(ctx, headsPrefix)
	if err != nil {
		return err
	}
	there, err := v.remoteBranches(ctx)
	if err != nil {
		return err
	}
	for _, usual := range []string{"main", "master"} {
		if v.Standard == "" && cmp.Or(there.branches[usual], local[headsPrefix+usual]) != "" {
			v.Standard = usual
		}
	}
	if v.fetched {
		maps.DeleteFunc(v.refs, func(name, _ string) bool { return strings.HasPrefix(name, originPrefix) })
	}
	tips := slices.Collect(maps.Values(there.branches))
	for _, branch := range v.wanted() {
		tips = added(tips, local[headsPrefix+branch])
	}
	if v.tainted, err = tainted(ctx, v.user, v.strangers, tips, there.branches[v.Standard]); err != nil {
		return err
	}
	public := added(nil, cmp.Or(there.branches[v.Standard], local[headsPrefix+v.Standard]))
	for branch, commit := range there.branches {
		if v.isPublic(branch, commit) {
			public = append(public, commit)
		}
	}
	// Of a partial clone, the shared store gets the default branch alone.
	unshared := v.m.orFull(v.share(ctx, public, there.tags))
	if errors.Is(unshared, link.ErrFull) || ctx.Err() != nil {
		return cmp.Or(ctx.Err(), unshared)
	}
	for branch, commit := range there.branches {
		switch name := originPrefix + branch; {
		case v.refs[name] != "": // what an earlier fetch found is no older than what the user has
		case unshared == nil && v.isPublic(branch, commit):
			v.refs[name] = commit
		default:
			err = errors.Join(err, v.give(ctx, name, branch, commit))
		}
	}
	for _, branch := range v.wanted() {
		commit := v.pick(ctx, branch, local[headsPrefix+branch], v.refs[originPrefix+branch])
		err = errors.Join(err, v.give(ctx, headsPrefix+branch, branch, commit))
	}
	return errors.Join(err, v.giveTags(ctx, v.shared))
}

func (s *session) giveTags(ctx context.Context, from git.Repo) error {
	tags, err := from.Refs(ctx, tagsPrefix)
	maps.Copy(s.refs, tags)
	return err
}

// give sets a ref of this clone alone, if the Worker has a reason to have the branch.
func (v *survey) give(ctx context.Context, ref, branch, commit string) error {
	if commit == "" || !v.isAsked(branch, commit) {
		return nil
	}
	err := v.m.orFull(v.take(ctx, v.Top, commit))
	if err == nil {
		v.refs[ref] = commit
	} else if !errors.Is(err, link.ErrFull) {
		v.notice("The branch %s could not be copied (%v).", branch, err)
		return ctx.Err()
	}
	return err
}

// wanted returns the branches that the clone has under their own names.
func (v *survey) wanted() []string {
	return added(added(added(slices.Clone(v.Followed), v.Line), v.Standard), v.named)
}

// isPublic reports whether every Worker may read a branch of the remote. A
// stranger's code must mark whoever reads it, and another Worker's may.
func (v *survey) isPublic(branch, commit string) bool {
	// A branch as it was last fetched may lie behind a stranger's head.
	return branch == v.Standard || !isWorkersBranch(branch) && !v.tainted[commit] && (v.fetched || len(v.strangers) == 0)
}

// isAsked reports whether this Worker has a reason of its own to have a branch.
func (v *survey) isAsked(branch, commit string) bool {
	return branch == v.Standard || branch == v.named || branch == v.Pushed.Branch ||
		slices.Contains(v.wanted(), branch) && !v.tainted[commit]
}

// remoteBranches fetches if it can, and else falls back on what the user last fetched.
func (v *survey) remoteBranches(ctx context.Context) (look, error) {
	if v.Remote == "" {
		return look{}, nil
	}
	if v.fetch {
		there, err := v.fetchBranches(ctx)
		if v.fetched = err == nil; v.fetched || errors.Is(err, link.ErrFull) || ctx.Err() != nil {
			return there, err
		}
		v.notice("The remote could not be fetched, so what the clone has of it may be out of date (%v).", err)
	}
	known := v.lastFetched(ctx)
	v.Standard = cmp.Or(v.Standard, known.standard)
	return known, nil
}

func (v *survey) fetchBranches(ctx context.Context) (look, error) {
	there, err := v.lookAt(ctx, v.Remote)
	if err != nil {
		return look{}, err
	}
	v.Standard = cmp.Or(there.standard, v.Standard)
	all := len(there.branches) <= maxBranches && v.fetchesAll(ctx)
	there.branches = maps.Clone(there.branches)
	maps.DeleteFunc(there.branches, func(branch, commit string) bool {
		return !v.isAsked(branch, commit) && (!all || isWorkersBranch(branch))
	})
	if !all {
		there.tags = nil
	}
	return there, v.download(ctx, v.Remote, slices.AppendSeq(slices.Collect(maps.Values(there.branches)), maps.Values(there.tags)))
}

// pick chooses the user's branch over the remote's unless it is merely behind. A task
// from afar gets the user's unpushed commits only by asking for their branch.
func (v *survey) pick(ctx context.Context, branch, local, remote string) string {
	asked := v.Start != "" && branch == v.named || slices.Contains(v.Followed, branch) && branch != v.Line
	if remote != "" && v.fetch && (v.Fresh && !asked || v.user.IsAncestor(ctx, local, remote)) {
		return remote
	}
	return cmp.Or(local, remote)
}

// bring gives the clone the code that from names. It returns its commit, and its name there if it has one.
func (v *survey) bring(ctx context.Context, from link.From) (commit, name string, err error) {
	switch {
	case from.Worker != "":
		var d delivery
		_, d, err = v.bringWork(ctx, from.Worker)
		commit, name = d.Commit, branchPrefix+from.Worker
	case from.Branch != "":
		commit, name, err = v.findBranch(ctx, from.Branch)
	default:
		commit, name, err = v.bringCommit(ctx, from)
	}
	if err == nil {
		v.Taken = added(v.Taken, commit)
	}
	return commit, name, err
}

// branchNamed returns a branch's own name, for one that may be written as origin/NAME.
func (s *session) branchNamed(name string) string {
	return strings.TrimPrefix(strings.TrimPrefix(strings.TrimPrefix(name, headsPrefix), "origin/"), s.Remote+"/")
}

func (v *survey) findBranch(ctx context.Context, name string) (commit, shown string, err error) {
	branch := v.branchNamed(name)
	if branch != name && v.refs[originPrefix+branch] != "" {
		commit, shown = v.refs[originPrefix+branch], "origin/"+branch
	} else {
		commit, shown = v.refs[headsPrefix+branch], branch
	}
	if commit != "" {
		if !isWorkersBranch(branch) { // its Worker may be marked by the next time
			v.Followed = added(v.Followed, branch)
		}
		return commit, shown, nil
	}
	if tag := v.refs[tagsPrefix+name]; tag != "" {
		return v.side.Resolve(ctx, tag), name, nil
	}
	if other, branch, _ := strings.Cut(name, "/"); slices.ContainsFunc(remotes(ctx, v.user), func(r remote) bool { return r.name == other }) {
		refs, _, err := v.list(ctx, other, headsPrefix+branch)
		if commit = refs[headsPrefix+branch]; err != nil || commit != "" {
			if err = cmp.Or(err, v.download(ctx, other, added(nil, commit))); err == nil {
				err = v.take(ctx, v.Top, commit)
			}
			v.refs["refs/remotes/"+name] = commit
			return commit, name, err
		}
	}
	return "", "", fmt.Errorf("neither the workspace nor its remote has a branch %.80q. %s", name, v.noticed())
}

var pullRef = lazy.Regexp(`^refs/(?:pull|merge-requests)/(\d+)/head$`)

func (v *survey) bringCommit(ctx context.Context, from link.From) (commit, name string, err error) {
	if commit, err = v.obtain(ctx, from); err != nil {
		return "", "", fmt.Errorf("%.40s could not be had (%w)", cmp.Or(record.Head(from.Commit, 12), from.Ref), err)
	}
	if err := v.take(ctx, v.Top, commit); err != nil {
		return "", "", err
	}
	if number := pullRef().FindStringSubmatch(from.Ref); number != nil {
		name = "pr/" + number[1]
		v.refs[headsPrefix+name] = commit
	}
	return commit, name, nil
}

// bringWork takes what another Worker has delivered, with any commits of a person's on its branch.
func (v *survey) bringWork(ctx context.Context, id string) (other *worker, d delivery, err error) {
	if id == v.ID {
		return nil, d, errors.New("that is your own work, which your clone has")
	}
	if other, err = v.m.loadCurrent(ctx, id); err != nil {
		return nil, d, err
	}
	d = other.latest()
	switch {
	case other.Top != v.Top:
		return nil, d, fmt.Errorf("%s works in another workspace", id)
	case d.empty():
		return nil, d, fmt.Errorf("%s has delivered no changes; it does so with its report", id)
	case d.Commit == "":
		return nil, d, fmt.Errorf("the work of %s builds on the user's uncommitted changes, so it has no branch to start from or to merge; "+
			"the user can apply it first", id)
	}
	if err := errors.Join(v.take(ctx, v.m.sideDir(id), d.Commit), v.inherit(ctx, other)); err != nil {
		return nil, d, err
	}
	if tip := v.user.Resolve(ctx, headsPrefix+d.Branch); tip != "" && tip != other.Branches[d.Branch].Commit {
		if err := errors.Join(v.take(ctx, v.Top, tip), v.sightForks(ctx, d.Branch, d.Commit, tip)); err != nil {
			return nil, d, err
		}
		d.Commit = tip
	}
	if work := (span{d.Base, d.Commit}); !slices.Contains(v.Brought, work) {
		v.Brought = append(v.Brought, work)
	}
	if len(d.Unfiltered) > 0 {
		v.notice("The branch of %s lacks its changes to %s.", id, some(d.Unfiltered))
	}
	maps.Copy(v.Own, other.Own)
	v.refs[headsPrefix+branchPrefix+id] = d.Commit
	return other, d, nil
}
