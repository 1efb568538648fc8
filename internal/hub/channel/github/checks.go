package github

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/forge"
)

func (p progress) check() channel.Check {
	check := channel.Check{Name: p.Name, URL: p.URL, State: channel.CheckSkipped}
	switch {
	case p.Conclusion == "action_required" || p.Status == "action_required" || p.Status == "waiting":
		check.State = channel.CheckHeld
	case p.Conclusion == "" || p.Conclusion == "pending":
		check.State = channel.CheckRunning
	case p.Conclusion == "success":
		check.State = channel.CheckPassed
	case p.Conclusion == "cancelled":
		check.State = channel.CheckCancelled
	case failed(p.Conclusion):
		check.State = channel.CheckFailed
	}
	return check
}

// Checks returns the jobs of Actions, and the verdicts of other services. Tokens differ in
// which of GitHub's three lists they may read, so it is an error only if they may read none.
func (c *Channel) Checks(ctx context.Context, pull channel.Item) (checks []channel.Check, _ error) {
	var found struct {
		Runs     []workflowRun `json:"workflow_runs"`
		Checks   []checkSuite  `json:"check_runs"`
		Statuses []struct {
			Context, State string
			URL            string `json:"target_url"`
		}
	}
	var refusals []error
	for _, path := range checkLists {
		if err := c.get(ctx, pull.Repo, fmt.Sprintf(path, pull.Head), &found); forge.IsPermanent(err) {
			refusals = append(refusals, err)
		} else if err != nil {
			return nil, err
		}
	}
	if len(refusals) == len(checkLists) {
		return nil, refusals[0]
	}
	for _, run := range latest(found.Runs) {
		jobs, err := c.jobsOf(ctx, pull.Repo, run)
		if err != nil {
			return nil, err
		}
		checks = append(checks, jobs...)
	}
	for _, other := range found.Checks {
		if other.App.Slug != actionsApp || len(found.Runs) == 0 {
			checks = append(checks, other.check())
		}
	}
	for _, status := range found.Statuses {
		checks = append(checks, progress{Name: status.Context, Conclusion: status.State, URL: status.URL}.check())
	}
	return checks, nil
}

var checkLists = []string{
	"/actions/runs?head_sha=%s&per_page=100", "/commits/%s/check-runs?per_page=100", "/commits/%s/status?per_page=100",
}

// latest keeps the newest run of each workflow, which is listed first and stands for the earlier ones.
func latest(runs []workflowRun) []workflowRun {
	seen := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(runs), func(run workflowRun) (earlier bool) {
		series := run.series() + run.Event
		earlier, seen[series] = seen[series], true
		return earlier
	})
}

// jobsOf gives a run with no jobs as one check that cannot be run again: it may be a stranger's that nobody has allowed.
func (c *Channel) jobsOf(ctx context.Context, repo string, run workflowRun) (checks []channel.Check, _ error) {
	attempt, whole := max(run.Attempt, 1), run.check()
	path := fmt.Sprintf("/actions/runs/%d/attempts/%d/jobs?per_page=100", run.ID, attempt)
	for pages := 0; pages < maxPages && path != "" && whole.State != channel.CheckHeld; pages++ {
		var page struct{ Jobs []progress }
		answer, err := c.call(ctx, repo, forge.Request{Path: path}, &page)
		if err != nil {
			return nil, err
		}
		for _, job := range page.Jobs {
			check := job.check()
			if check.Name = run.Name + " / " + job.Name; slices.Contains(checking, run.Event) {
				check.Run, check.Attempt = strconv.FormatInt(run.ID, 10), strconv.Itoa(attempt)
			}
			checks = append(checks, check)
		}
		path = answer.Next
	}
	if len(checks) == 0 {
		return []channel.Check{whole}, nil
	}
	return checks, nil
}

// checking are the events whose runs check code. One that a person or a release started may well deploy it.
var checking = []string{"push", "pull_request", "pull_request_target", "merge_group", "schedule"}

// Rerun starts the failed jobs of a run again, and those that depend on them.
func (c *Channel) Rerun(ctx context.Context, repo, run string) error {
	return c.post(ctx, repo, "/actions/runs/"+url.PathEscape(run)+"/rerun-failed-jobs", struct{}{}, nil)
}
