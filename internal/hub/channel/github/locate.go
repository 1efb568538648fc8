package github

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/forge"
	"earshot/internal/record"
)

// locate gives a CI result its Thread, its trust and its reply address, and
// returns the place in words. It asks GitHub only if lookUp is set.
func (in *arrival) locate(event *channel.Event, r result, lookUp bool) string {
	if r.run == nil && r.actions && lookUp {
		r.run = in.findRun(r)
	}
	event.Trust, event.Author = channel.ByThread, in.codeAuthor(r)
	onDefault := in.onDefaultBranch(r, lookUp)
	if !onDefault {
		if pr, fresh := in.findPull(r, lookUp); pr != nil {
			in.onPull(event, r, *pr, fresh)
			return fmt.Sprintf("PR #%d at %s", pr.Number, forge.Short(r.HeadSHA))
		}
	}
	event.Thread = forge.CommitThread(Source, in.repo, r.HeadSHA)
	if event.Gate != record.StoreOnly {
		event.ReplyTo = in.replyTo("@%s", r.HeadSHA)
	}
	switch {
	case onDefault:
		in.memory.OnDefault(&event.Thread, r.HeadBranch)
		// A run that a comment or an issue started can print what a stranger wrote.
		if r.run == nil || slices.Contains(ownTriggers, r.run.Event) {
			event.Trust = channel.Trusted
		} else {
			event.Trust = channel.ByAuthor
		}
	case in.memory.WePushed(r.HeadSHA):
		event.Trust = channel.Trusted
	case r.HeadBranch == in.Repository.DefaultBranch || in.fromFork(r):
		// A fork names its branches as it likes, and no gate rule may match them.
		event.Branch = ""
	default:
		event.Thread.Branch = r.HeadBranch
	}
	if event.Branch == "" {
		return "commit " + forge.Short(r.HeadSHA)
	}
	return record.Line(event.Branch, 50) + " at " + forge.Short(r.HeadSHA)
}

// findRun looks up the run behind a report, which alone says whose code ran.
func (in *arrival) findRun(r result) *workflowRun {
	if run := new(workflowRun); r.runID != 0 && in.fetch(run, "/actions/runs/%d", r.runID) {
		return run
	}
	if r.suiteID == 0 {
		return nil
	}
	// The filter's index may not have the run yet, and the plain list may have it no more.
	for _, filter := range []string{fmt.Sprintf("&check_suite_id=%d", r.suiteID), ""} {
		var listing struct {
			Runs []workflowRun `json:"workflow_runs"`
		}
		in.fetch(&listing, "%s%s", allRuns, filter)
		for _, run := range listing.Runs {
			if run.SuiteID == r.suiteID && run.HeadSHA == r.HeadSHA {
				return &run
			}
		}
	}
	return nil
}

// ownTriggers start a run only for someone who may write to the repository.
var ownTriggers = []string{"push", "schedule", "workflow_dispatch", "repository_dispatch", "release", "merge_group", "dynamic"}

func (in *arrival) fromFork(r result) bool {
	return r.run != nil && r.run.HeadRepository.ID != in.Repository.ID
}

// codeAuthor returns whose code ran, as far as the report tells. That is not
// always its sender: a maintainer approves or repeats the runs of a fork.
func (in *arrival) codeAuthor(r result) string {
	var forkOwner string
	in.memory.Load("fork-commit", r.HeadSHA, &forkOwner)
	switch {
	case in.fromFork(r):
		forkOwner = cmp.Or(r.run.HeadRepository.Owner.Login, forge.Unknown)
		in.memory.Save("fork-commit", r.HeadSHA, forkOwner)
		return forkOwner
	case r.run != nil:
		return cmp.Or(r.run.Actor.Login, in.Sender.Login)
	case forkOwner != "" && !in.memory.Is("own-commit", r.HeadSHA):
		return forkOwner
	case len(r.PullRequests) == 0 && (r.HeadBranch == "" || r.attempt > 1):
		return forge.Unknown
	}
	return in.Sender.Login
}

// onDefaultBranch wants more than the branch's name, which a fork can share.
func (in *arrival) onDefaultBranch(r result, lookUp bool) bool {
	if r.HeadBranch == "" || r.HeadBranch != in.Repository.DefaultBranch || in.fromFork(r) {
		return false
	}
	if in.memory.Is("on-default", r.HeadSHA) {
		return true
	}
	var compared struct{ Status string }
	if r.run == nil && lookUp {
		in.fetch(&compared, "/compare/%s...%s?per_page=1", url.PathEscape("refs/heads/"+r.HeadBranch), r.HeadSHA)
	}
	proven := r.run != nil || compared.Status == "identical" || compared.Status == "behind"
	if proven {
		in.memory.Save("on-default", r.HeadSHA, true)
	}
	return proven
}

// findPull returns the pull request that a result belongs to, if any. fresh
// says that it comes from the API, whole and up to date.
func (in *arrival) findPull(r result, lookUp bool) (pr *pull, fresh bool) {
	// The list can name pull requests of other repositories, and those that
	// only share a branch name with a fork.
	named := slices.DeleteFunc(slices.Clone(r.PullRequests), func(p pull) bool {
		return p.Base.Repo.ID != in.Repository.ID || !p.valid() || in.fromFork(r)
	})
	pr = in.atCommit(named, r)
	if pr == nil && lookUp {
		query := "sort=updated&direction=desc"
		if r.run != nil && r.run.HeadRepository.Owner.Login != "" {
			query = "head=" + url.QueryEscape(r.run.HeadRepository.Owner.Login+":"+r.HeadBranch)
		}
		var open []pull
		in.fetch(&open, "/pulls?state=open&per_page=100&%s", query)
		if found := in.atCommit(open, r); found != nil {
			return found, true
		}
	}
	if pr == nil && len(named) > 0 {
		pr = &named[0]
	}
	if whole := new(pull); pr != nil && lookUp && in.fetch(whole, "/pulls/%d", pr.Number) && whole.valid() {
		return whole, true
	}
	return pr, false
}

// atCommit picks the pull request whose head was tested, the repository's own before a fork's.
func (in *arrival) atCommit(pulls []pull, r result) (best *pull) {
	for i, pr := range pulls {
		elsewhere := r.run != nil && r.run.HeadRepository.ID != pr.Head.Repo.ID
		if pr.Head.SHA == r.HeadSHA && !elsewhere && (best == nil || best.fork() && !pr.fork()) {
			best = &pulls[i]
		}
	}
	return best
}

func (in *arrival) onPull(event *channel.Event, r result, pr pull, fresh bool) {
	commit := in.memory.Key("@%s", r.HeadSHA)
	known, state := in.memory.Knows(commit), in.pullState(pr.Number)
	thread, writers := in.pullThread(pr)
	if fresh {
		markFresh(&thread, pr)
	} else {
		// CI can be the first to tell of a new head.
		thread.Moved = !known && pr.Head.SHA == r.HeadSHA
	}
	event.Thread, event.ReplyTo = thread, in.replyTo("#%d", pr.Number)
	if pr.fork() {
		event.Branch = ""
	}
	if (pr.closed() || !fresh && state.Closed) && event.Gate == record.Wake {
		event.Gate, event.Why = record.Tell, "the pull request is closed"
	}

	// Until the push itself has been seen, only its run tells who made it.
	codeAuthor := user{Login: event.Author}
	unseenPush := r.actions && state.Head != r.HeadSHA && (r.run != nil || !codeAuthor.bot())
	neverItsHead := pr.Head.SHA != r.HeadSHA && !known
	in.memory.SetTrust(event, writers)
	if event.Trust != channel.ByAuthor && (unseenPush || neverItsHead) && !in.memory.Trusts(codeAuthor.Login) &&
		!in.memory.WePushed(r.HeadSHA) && !in.isSelf(codeAuthor) {
		event.Trust = channel.ByAuthor
	}
}
