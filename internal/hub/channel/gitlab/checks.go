package gitlab

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"earshot/internal/hub/channel"
)

// states has GitLab's words for a job or a pipeline that is not under way.
var states = map[string]channel.CheckState{
	"success": channel.CheckPassed, "failed": channel.CheckFailed, "canceled": channel.CheckCancelled,
	"skipped": channel.CheckSkipped, "manual": channel.CheckHeld,
}

func stateOf(status string) channel.CheckState { return cmp.Or(states[status], channel.CheckRunning) }

// Checks implements [channel.Reader] with the jobs of the newest pipeline.
func (c *Channel) Checks(ctx context.Context, mr channel.Item) ([]channel.Check, error) {
	p, inFork, err := c.newestPipeline(ctx, mr)
	if err != nil || p == nil {
		return nil, err
	}
	whole := channel.Check{Name: fmt.Sprintf("pipeline %d", p.ID), URL: p.WebURL, State: stateOf(p.Status)}
	if inFork {
		// Its jobs are the fork's, which is not ours to run.
		return []channel.Check{whole}, nil
	}
	checks, err := c.jobsOf(ctx, mr.Repo, p.ID, "jobs")
	if err != nil {
		return nil, err
	}
	// These are the jobs that start other pipelines.
	bridges, err := c.jobsOf(ctx, mr.Repo, p.ID, "bridges")
	checks = append(checks, bridges...)
	// A fault in its file, or another service's verdict, shows in no job.
	if !slices.ContainsFunc(checks, func(check channel.Check) bool { return check.State == whole.State }) {
		checks = append(checks, whole)
	}
	return checks, err
}

// newestPipeline returns that of a merge request's head, or of a bare commit, or nil.
func (c *Channel) newestPipeline(ctx context.Context, mr channel.Item) (p *pipeline, inFork bool, err error) {
	if mr.Number == 0 {
		var found []*pipeline
		err := c.get(ctx, mr.Repo, &found, "/pipelines?per_page=1&sha=%s", url.QueryEscape(mr.Head))
		return cmp.Or(found...), false, err
	}
	found, err := c.lookUp(ctx, mr.Ref)
	if p = found.HeadPipeline; p == nil {
		return nil, false, err
	}
	// Until the head has a pipeline, GitLab names that of an earlier commit.
	if merged := strings.HasPrefix(p.Ref, "refs/merge-requests/") && !strings.HasSuffix(p.Ref, "/head"); !merged && p.SHA != found.SHA {
		return nil, false, nil
	}
	return p, p.ProjectID != found.TargetProjectID, nil
}

func (c *Channel) jobsOf(ctx context.Context, repo string, pipelineID int64, sort string) (checks []channel.Check, err error) {
	type listedJob struct {
		job
		URL string `json:"web_url"`
	}
	jobs, err := list[listedJob](ctx, c, fmt.Sprintf("%s/pipelines/%d/%s?per_page=100", projectPath(repo), pipelineID, sort), 2000)
	for _, j := range jobs {
		check := channel.Check{Name: j.Name, URL: j.URL, State: stateOf(j.Status), Attempt: strconv.FormatInt(j.ID, 10)}
		switch {
		case !j.AllowFailure && sort == "jobs":
			// Those that may fail include the ones that a person starts by hand, such as a deployment.
			check.Run = check.Attempt
		case j.AllowFailure && check.State == channel.CheckHeld:
			check.State = channel.CheckSkipped
		case j.AllowFailure && check.State == channel.CheckFailed:
			check.Name += " (allowed to fail)"
		}
		checks = append(checks, check)
	}
	return checks, err
}

// Rerun implements [channel.Rerunner] for one job. A whole pipeline's retry would also start what a person has cancelled.
func (c *Channel) Rerun(ctx context.Context, repo, run string) error {
	return c.write(ctx, http.MethodPost, projectPath(repo)+"/jobs/"+url.PathEscape(run)+"/retry", object{}, nil)
}
