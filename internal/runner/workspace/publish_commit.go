package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"earshot/internal/link"
	"earshot/internal/runner/git"
)

// plan finds the commit to push. It holds the Worker's changes and no others, and
// takes no commit off the branch but Earshot's own.
func (p *publication) plan(ctx context.Context) (link.Push, error) {
	d := p.latest()
	switch {
	case d.empty() && p.tip == "":
		return link.Push{}, errors.New("nothing has been changed, so there is nothing to push")
	case d.empty():
		d.Base = cmp.Or(d.Base, p.Start)
		d.Commit = d.Base
	case d.Commit == "":
		return link.Push{}, errors.New("the work changes what the user has not committed, or only files under a filter, " +
			"and those are never pushed; " +
			"take such changes out of your commits, or report the work as it is")
	}
	onto := p.side.Fork(ctx, d.Commit, p.baseTip, p.tip)
	if onto == "" {
		return link.Push{}, fmt.Errorf("the work has no history in common with %s on %s", p.Base, p.remote)
	}
	commit, err := p.transplant(ctx, d.Commit, onto)
	if err == nil && commit == onto && p.tip == "" {
		err = fmt.Errorf("%s has all of the work already, so there is nothing to push", p.Base)
	}
	if err == nil && p.tip != "" && !p.side.IsAncestor(ctx, p.tip, commit) {
		commit, err = p.replace(ctx, commit, onto)
	}
	if err != nil {
		return link.Push{}, err
	}
	return p.describe(ctx, onto, commit)
}

// transplant takes out of the work what it has of the user's unpushed commits, be they under it, copied
// or squashed into it. The same work gives the same commits, so that an approval holds at the next try.
func (p *publication) transplant(ctx context.Context, work, onto string) (string, error) {
	commits, err := p.side.Log(ctx, work, p.baseTip, p.tip)
	if err != nil {
		return "", err
	}
	bases := slices.Concat(p.Bases, []string{cmp.Or(p.Snapshot, p.Start)})
	unpushed, err := p.side.Select(ctx, append(bases, git.Not(p.baseTip, p.tip)...), "--topo-order")
	if err != nil {
		return "", err
	}
	inWork := lineagesOf(commits)
	unpushed = slices.DeleteFunc(unpushed, func(c git.Commit) bool { return !inWork[c.Lineage()] || p.Own[c.Lineage()] && !p.isSnapshot(c) })
	private := lineagesOf(unpushed)
	commits = slices.DeleteFunc(commits, func(c git.Commit) bool { return private[c.Lineage()] })
	if len(unpushed) > 0 && !slices.ContainsFunc(commits, isMerge) {
		moved, conflicts, err := p.side.Replay(ctx, commits, onto)
		return moved, cmp.Or(err, p.needsUnpushed(conflicts))
	}
	tree := work
	for _, line := range added(hashesOf(unpushed), p.Start) {
		with, _, err := p.side.MergeCommits(ctx, onto, line)
		if err != nil {
			return "", err
		}
		var conflicts []string
		if tree, conflicts, err = p.side.Merge(ctx, with, tree, onto); err != nil || len(unpushed) > 0 && len(conflicts) > 0 {
			return "", cmp.Or(err, p.needsUnpushed(conflicts))
		}
	}
	if len(commits) == 0 || len(unpushed) == 0 && p.side.SameTree(ctx, tree, work) {
		return work, nil
	}
	all := squashed(commits, onto)
	all.Tree, p.Own[all.Lineage()] = tree, !slices.ContainsFunc(commits, func(c git.Commit) bool { return !p.Own[c.Lineage()] })
	return p.side.Write(ctx, all)
}

func (p *publication) needsUnpushed(conflicts []string) error {
	if len(conflicts) == 0 {
		return nil
	}
	return fmt.Errorf("the work builds on commits of the user's that are not on %s of %s (in %s), and those are never pushed; "+
		"report the local branch instead", p.Base, p.remote, some(conflicts))
}

// replace returns what to push where the branch has commits that the work has not.
func (p *publication) replace(ctx context.Context, commit, onto string) (string, error) {
	replaced, err := p.side.Log(ctx, p.tip, commit, p.baseTip)
	if err != nil {
		return "", err
	}
	sent := maps.Clone(p.Sent)
	if other, err := p.m.load(strings.TrimPrefix(p.Branch, branchPrefix)); err == nil {
		maps.Copy(sent, other.Sent) // this Worker carries on its pull request
	}
	theirs := slices.DeleteFunc(slices.Clone(replaced), func(c git.Commit) bool { return sent[c.Hash] })
	if len(theirs) == 0 && commit != onto {
		return commit, nil
	}
	lost, err := p.unkept(ctx, theirs, commit, p.Pushed.Commit, p.Start)
	if err != nil {
		return "", err
	}
	if len(lost) > 0 {
		return "", fmt.Errorf("someone else has pushed to %s (%s), and the work lacks that; call sync, which brings it in, and publish again. "+
			"To take a person's commit back, use git revert", p.Branch, shortly(lost))
	}
	return p.buildOn(ctx, replaced, commit, onto)
}

// buildOn arrives at the files of a rebased commit with the branch's history kept:
// one commit merges the new base, and those that came after the rebase follow it.
func (p *publication) buildOn(ctx context.Context, replaced []git.Commit, commit, onto string) (string, error) {
	chain, err := p.side.Select(ctx, append(git.Not(onto, p.tip), commit), "--first-parent", "--reverse")
	if err != nil {
		return "", err
	}
	later := len(chain)
	for later > 0 && !slices.ContainsFunc(replaced, func(c git.Commit) bool { return c.Lineage() == chain[later-1].Lineage() }) {
		later--
	}
	level := commit
	if later < len(chain) {
		level = chain[later].Parents[0]
	}
	commits, err := p.side.Select(ctx, []string{level}, "-1")
	if err != nil {
		return "", err
	}
	join, tip := commits[0], p.tip
	join.Parents, join.Author, join.Committer = []string{tip}, p.Author.At(timeOf(join)), p.Author.At(timeOf(join))
	if join.Message = "Revise the work"; !p.side.IsAncestor(ctx, onto, tip) {
		join.Parents, join.Message = []string{tip, onto}, "Merge "+p.Base+" into "+p.Branch
	} else if commit == onto {
		join.Message = "Undo the work"
	}
	if isMerge(join) || !p.side.SameTree(ctx, tip, level) {
		p.Own[join.Lineage()] = true
		if join.Message, err = p.withTrailer(ctx, join.Message); err != nil {
			return "", err
		}
		if tip, err = p.side.Write(ctx, join); err != nil {
			return "", err
		}
	}
	tip, _, err = p.side.Replay(ctx, chain[later:], tip) // each goes on the files that it was made on
	return tip, err
}

func timeOf(c git.Commit) int64 {
	fields := strings.Fields(c.Committer)
	seconds, _ := strconv.ParseInt(fields[max(0, len(fields)-2)], 10, 64)
	return seconds
}

func (p *publication) describe(ctx context.Context, onto, commit string) (link.Push, error) {
	if commit == p.tip {
		return link.Push{Commit: commit, UpToDate: true}, nil
	}
	from := onto
	if p.side.IsAncestor(ctx, p.tip, commit) && p.side.IsAncestor(ctx, onto, p.tip) {
		from = p.tip
	}
	stat, err := p.side.Stat(ctx, from, commit)
	if err != nil {
		return link.Push{}, err
	}
	// Every commit counts, also one that a later one undoes. Of a merge, what differs from git's own result does.
	files, err := p.side.Lines(append(git.Not(p.tip, p.baseTip), commit)).List(ctx, "log", "--stdin", "--format=", "--root", "--no-renames",
		"--diff-merges=remerge", "--ignore-submodules=none", "--name-only", "-z")
	files = slices.DeleteFunc(files, func(name string) bool { return !configuresCI(name) })
	slices.Sort(files)
	return link.Push{Commit: commit, Stat: stat, CI: p.m.Sanitize(some(slices.Compact(files)))}, err
}

// ciNames begin the names of the files and folders that tell a CI service what
// to run, with which secrets.
var ciNames = []string{
	".github/workflows", ".github/actions", ".gitlab-ci.", ".gitlab/ci", ".gitea/workflows", ".forgejo/workflows", ".circleci", ".buildkite",
	".ci/", ".cirrus.", ".drone.", ".semaphore", ".teamcity", ".tekton", ".travis.", ".woodpecker", ".appveyor.", "appveyor.",
	"action.yml", "action.yaml", ".azure-pipelines", "azure-pipelines", "bitbucket-pipelines.", "buildspec.", "cloudbuild.", "jenkinsfile",
}

func configuresCI(name string) bool {
	name = "/" + strings.ToLower(name)
	// The folder itself shows as changed when a link takes its place.
	return name == "/.github" || slices.ContainsFunc(ciNames, func(known string) bool { return strings.Contains(name, "/"+known) })
}
