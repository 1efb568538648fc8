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
	case d.empty():
		d.Commit = cmp.Or(d.Base, p.Start) // which has the work, if the user has committed it
	case d.Commit == "":
		return link.Push{}, errors.New("the work changes what the user has not committed, or only files under a filter, " +
			"and those are never pushed; take such changes out of your commits, or report the work as it is")
	}
	onto := p.side.Fork(ctx, d.Commit, p.baseTip, p.tip)
	if onto == "" {
		return link.Push{}, fmt.Errorf("the work has no history in common with %s on %s", p.Base, p.remote)
	}
	commit, err := p.transplant(ctx, d.Commit)
	switch {
	case err != nil:
	case commit == onto && p.tip == "" && d.empty():
		err = errors.New("nothing has been changed, so there is nothing to push")
	case commit == onto && p.tip == "":
		err = fmt.Errorf("%s has all of the work already, or the user's unpushed commits have, so there is nothing to push", p.Base)
	case p.missesRewrite(ctx, commit):
		err = fmt.Errorf("someone has rewritten %s, and the work has not followed; call sync, and publish again", p.Branch)
	case p.tip != "" && !p.side.IsAncestor(ctx, p.tip, commit):
		commit, err = p.replace(ctx, commit, onto)
	}
	if err != nil {
		return link.Push{}, err
	}
	return p.describe(ctx, d.Commit, onto, commit)
}

// missesRewrite reports whether pushing a commit could bring back what a person has taken off the branch.
func (p *publication) missesRewrite(ctx context.Context, commit string) bool {
	if p.isRolledBack(ctx, p.Branch, p.tip) {
		return p.side.IsAncestor(ctx, p.Pushed.Commit, commit)
	}
	_, sent := p.Sent[p.tip]
	return p.Branch == p.Pushed.Branch && p.tip != "" && !sent && !slices.Contains(p.Taken, p.tip) &&
		!p.side.IsAncestor(ctx, p.Pushed.Commit, p.tip)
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
	theirs = slices.DeleteFunc(theirs, func(c git.Commit) bool { return slices.Contains(p.Dropped, c.Hash) })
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
	level, rest := commit, chain[later:]
	if later == 0 && len(chain) > 0 {
		// No commit tells the old work from the new, so the base is merged alone and the difference follows.
		if level, _, err = p.side.MergeCommits(ctx, p.tip, onto); err != nil {
			return "", err
		}
		all := squashed(chain, level)
		all.Message = "Revise the work\n\n" + all.Message
		p.Own[all.Lineage()], rest = true, []git.Commit{all}
	} else if len(rest) > 0 {
		level = rest[0].Parents[0]
	}
	tip, err := p.reach(ctx, level, onto, commit)
	if err != nil {
		return "", err
	}
	tip, _, err = p.side.Replay(ctx, rest, tip) // each goes on the files that it was made on
	return tip, err
}

// reach returns the branch's tip with the files of level, and onto in its history. Commit gives the time.
func (p *publication) reach(ctx context.Context, level, onto, commit string) (string, error) {
	join, err := p.side.Read(ctx, commit)
	if err != nil {
		return "", err
	}
	trees, err := p.side.Trees(ctx, level)
	if err != nil {
		return "", err
	}
	join.Tree, join.Parents = trees[0], []string{p.tip}
	message := "Revise the work"
	switch {
	case !p.side.IsAncestor(ctx, onto, p.tip):
		join.Parents, message = []string{p.tip, onto}, p.mergeMessage()
	case p.side.SameTree(ctx, p.tip, level):
		return p.tip, nil
	case commit == onto:
		message = "Undo the work"
	}
	if join, err = p.asOwn(ctx, join, message); err != nil {
		return "", err
	}
	return p.side.Write(ctx, join)
}

func (p *publication) mergeMessage() string { return "Merge " + p.Base + " into " + p.Branch }

// asOwn returns a commit as a new one of the Worker's, with its time but nothing of its author or message.
func (p *publication) asOwn(ctx context.Context, c git.Commit, message string) (_ git.Commit, err error) {
	who := p.Author.At(timeOf(c))
	c.Author, c.Committer = who, who
	c.Message, err = p.withTrailer(ctx, message)
	p.Own[c.Lineage()] = true
	return c, err
}

func timeOf(c git.Commit) int64 {
	fields := strings.Fields(c.Committer)
	seconds, _ := strconv.ParseInt(fields[max(0, len(fields)-2)], 10, 64)
	return seconds
}

func (p *publication) describe(ctx context.Context, work, onto, commit string) (link.Push, error) {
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
	left, err := p.side.Changes(ctx, commit, work)
	if err != nil {
		return link.Push{}, err
	}
	// Every commit counts, also one that a later one undoes. Of a merge, what differs from git's own result does.
	files, err := p.side.Lines(append(git.Not(p.tip, p.baseTip), commit)).List(ctx, "log", "--stdin", "--format=", "--root", "--no-renames",
		"--diff-merges=remerge", "--ignore-submodules=none", "--name-only", "-z")
	files = slices.DeleteFunc(files, func(name string) bool { return !configuresCI(name) })
	slices.Sort(files)
	return link.Push{
		Commit: commit, Stat: stat, CI: p.m.Sanitize(some(slices.Compact(files))), LeftOut: p.m.Sanitize(some(git.PathsOf(left))),
	}, err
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
