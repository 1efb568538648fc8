package github

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/forge"
)

func (p progress) check() channel.Check {
	check := channel.Check{Name: p.Name, URL: p.URL, State: channel.CheckCancelled}
	switch {
	case p.Conclusion == "action_required" || p.Status == "action_required" || p.Status == "waiting":
		check.State = channel.CheckHeld
	case p.Conclusion == "" || p.Conclusion == "pending":
		check.State = channel.CheckRunning
	case p.Conclusion == "success":
		check.State = channel.CheckPassed
	case p.Conclusion == "skipped" || p.Conclusion == "neutral":
		check.State = channel.CheckSkipped
	case failed(p.Conclusion):
		check.State = channel.CheckFailed
	}
	return check
}

// A checkList is one of the three in which GitHub keeps a commit's checks.
type checkList struct{ name, permission string }

var (
	runList    = checkList{"Actions runs", "Actions: read"}
	statusList = checkList{"commit statuses", "Commit statuses: read"}
	appList    = checkList{"other apps' checks", "Checks: read"}
)

// grant says how this kind of token gets a permission.
func (c *Channel) grant(permission string) string {
	switch {
	case c.config.AppID != 0:
		return fmt.Sprintf("grant the App the permission %q, and accept that in its installation", permission)
	case permission == appList.permission:
		return fmt.Sprintf(`use a classic token with the scope "repo", or a GitHub App with the permission %q, `+
			"which a fine-grained token cannot have", permission)
	}
	return fmt.Sprintf(`grant the permission %q (for a classic token, the scope "repo")`, permission)
}

// commitChecks is what could be read of a commit's checks.
type commitChecks struct {
	// runs has the newest of each workflow.
	runs []workflowRun
	// checkRuns has those of Actions too: its jobs, and what they report through the API.
	checkRuns []checkRun
	// rest has the statuses, and a [channel.CheckUnread] if a list was refused or cut.
	rest []channel.Check
}

// readChecks fails if none of the lists can be read. Tokens differ in which they may.
func (c *Channel) readChecks(ctx context.Context, repo, sha string) (found commitChecks, _ error) {
	type status struct {
		Context, State string
		URL            string `json:"target_url"`
	}
	runs, runsErr := c.runsOf(ctx, repo, sha)
	statuses, statusErr := listIn[status](ctx, c, repo, "/commits/"+sha+"/status?per_page=100", "statuses")
	checkRuns, appsErr := listIn[checkRun](ctx, c, repo, "/commits/"+sha+"/check-runs?per_page=100", "check_runs")

	lists, errs := []checkList{runList, statusList, appList}, []error{runsErr, statusErr, appsErr}
	var read, gaps []string
	var refused int
	for i, list := range lists {
		switch status := forge.Status(errs[i]); {
		case errs[i] == nil:
			read = append(read, list.name)
		case errors.Is(errs[i], channel.ErrPartial):
			gaps = append(gaps, fmt.Sprintf("There are too many %s to read them all.", list.name))
		case status == http.StatusForbidden || status == http.StatusNotFound:
			refused++
			gaps = append(gaps, fmt.Sprintf("It cannot read %s: %s.", list.name, c.grant(list.permission)))
			if status == http.StatusForbidden { // a 404 may be about the commit
				c.warn(ctx, fmt.Errorf("%s in %s cannot be read, so Earshot cannot tell when CI there has passed as a whole; %s",
					list.name, repo, c.grant(list.permission)))
			}
		default:
			return found, errs[i]
		}
	}
	if refused == len(lists) {
		return found, runsErr
	}
	found.runs = latest(runs)
	found.checkRuns = slices.DeleteFunc(checkRuns, func(check checkRun) bool {
		return slices.ContainsFunc(runs, func(run workflowRun) bool {
			return run.SuiteID != 0 && run.SuiteID == check.Suite.ID && !hasRun(found.runs, run.ID)
		})
	})
	for _, s := range statuses {
		found.rest = append(found.rest, progress{Name: s.Context, Conclusion: s.State, URL: s.URL}.check())
	}
	if len(gaps) == 0 {
		return found, nil
	}
	in := c.within(ctx, repo)
	listed := slices.ContainsFunc(statuses, func(s status) bool { return failed(s.State) }) ||
		slices.ContainsFunc(found.checkRuns, func(check checkRun) bool { return failed(check.Conclusion) })
	if !listed && len(in.heardRed(sha)) > 0 {
		found.rest = append(found.rest, channel.Check{State: channel.CheckFailed, Name: "a check that only a webhook told of"})
	}
	lead := "Earshot has read the " + strings.Join(read, " and ") + ". "
	if len(read) == 0 {
		lead = "Earshot has read no list of checks whole. "
	}
	found.rest = append(found.rest, channel.Check{State: channel.CheckUnread, Name: lead + strings.Join(gaps, " ")})
	return found, in.memory.Err
}

// Checks returns the jobs of Actions, and the verdicts of other services.
func (c *Channel) Checks(ctx context.Context, pull channel.Item) (checks []channel.Check, _ error) {
	found, err := c.readChecks(ctx, pull.Repo, pull.Head)
	if err != nil {
		return nil, err
	}
	isJob := map[int64]bool{}
	for _, run := range found.runs {
		var jobs []progress
		if run.check().State != channel.CheckHeld {
			if jobs, err = listIn[progress](ctx, c, pull.Repo, run.jobsPath(), "jobs"); err != nil {
				return nil, err
			}
		}
		for _, job := range jobs {
			isJob[job.ID] = true
		}
		checks = append(checks, run.checks(jobs)...)
	}
	for _, other := range found.checkRuns {
		if check := other.check(); other.App.Slug != actionsApp || len(found.runs) == 0 || !isJob[other.ID] && !check.Clear() {
			checks = append(checks, check)
		}
	}
	return append(checks, found.rest...), nil
}

func (run workflowRun) jobsPath() string {
	return fmt.Sprintf("/actions/runs/%d/attempts/%d/jobs?per_page=100", run.ID, max(run.Attempt, 1))
}

// checks gives a run with no jobs as one check that cannot be run again: it may be a stranger's that nobody has allowed.
func (run workflowRun) checks(jobs []progress) (checks []channel.Check) {
	for _, job := range jobs {
		check := job.check()
		if check.Name = run.Name + " / " + job.Name; slices.Contains(checking, run.Event) {
			check.Run, check.Attempt = strconv.FormatInt(run.ID, 10), strconv.Itoa(max(run.Attempt, 1))
		}
		checks = append(checks, check)
	}
	// A job that waits for another is not listed yet, so the jobs can all have passed while the run has not.
	if passed, _ := channel.Passed(checks); len(checks) == 0 || passed && !run.check().Clear() {
		checks = append(checks, run.check())
	}
	return checks
}

// passed is [channel.Passed] for a commit. One passed check says nothing of the others, so GitHub is asked.
func (c *Channel) passed(ctx context.Context, repo string, commits ...string) (passed bool, unread string, _ error) {
	found, err := c.readChecks(ctx, repo, commits[0])
	if err != nil {
		return false, "", err
	}
	checks := found.rest
	for _, run := range found.runs {
		checks = append(checks, run.check())
	}
	for _, other := range found.checkRuns {
		checks = append(checks, other.check())
	}
	passed, unread = channel.Passed(checks)
	return passed, unread, nil
}

// heardRed returns the other services' checks of a commit whose last webhook was a failure. The token may be unable to list them.
func (in *arrival) heardRed(sha string) (names []string) {
	in.memory.Load("heard-red", sha, &names)
	return names
}

// hear keeps heardRed up to date. It stores no name, as that may be a stranger's words.
func (in *arrival) hear(r result) {
	names, name := in.heardRed(r.HeadSHA), fmt.Sprintf("%x", sha256.Sum256([]byte(r.Name)))
	switch i := slices.Index(names, name); {
	case i < 0 && failed(r.Conclusion):
		in.memory.Save("heard-red", r.HeadSHA, append(names, name))
	case i >= 0 && r.check().Clear():
		in.memory.Save("heard-red", r.HeadSHA, slices.Delete(names, i, i+1))
	}
}

// checking are the events whose runs check code. One that a person or a release started may well deploy it.
var checking = []string{"push", "pull_request", "pull_request_target", "merge_group", "schedule"}

// Rerun starts the failed jobs of a run again, and those that depend on them.
func (c *Channel) Rerun(ctx context.Context, repo, run string) error {
	return c.post(ctx, repo, "/actions/runs/"+url.PathEscape(run)+"/rerun-failed-jobs", struct{}{}, nil)
}
