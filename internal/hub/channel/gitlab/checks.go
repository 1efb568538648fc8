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

func (p pipeline) check() channel.Check {
	return channel.Check{Name: fmt.Sprintf("pipeline %d", p.ID), URL: p.WebURL, State: stateOf(p.Status)}
}

// pipelinesOf returns those that count for some commits. A commit can have one
// for its branch, one for its merge request, and those that they start.
func (c *Channel) pipelinesOf(ctx context.Context, repo string, commits ...string) (current []pipeline, _ error) {
	seen := map[string]bool{}
	for _, sha := range slices.Compact(slices.Clone(commits)) {
		path := projectPath(repo) + "/pipelines?per_page=100&sha=" + url.QueryEscape(sha)
		first, err := list[pipeline](ctx, c, path, 2000)
		if err != nil {
			return nil, err
		}
		started, err := list[pipeline](ctx, c, path+"&source=parent_pipeline", 2000)
		if err != nil {
			return nil, err
		}
		// The newest comes first, and stands for earlier ones of its kind and for those that they started.
		var oldest int64
		for _, p := range append(first, started...) {
			series, child := p.Source+" "+p.Ref, p.Source == "parent_pipeline"
			if child && p.ID < oldest || !child && seen[series] {
				continue
			}
			if current = append(current, p); !child {
				seen[series], oldest = true, p.ID
			}
		}
	}
	return current, nil
}

// Checks implements [channel.Reader] with the jobs of the newest pipeline, and any other pipeline that has not passed.
func (c *Channel) Checks(ctx context.Context, mr channel.Item) (checks []channel.Check, _ error) {
	newest, inFork, err := c.newestPipeline(ctx, mr)
	commits := []string{mr.Head}
	switch {
	case err != nil:
		return nil, err
	case inFork:
		// Its jobs are the fork's, which is not ours to run.
		checks = []channel.Check{newest.check()}
	case newest != nil:
		if checks, err = c.checksIn(ctx, mr.Repo, *newest); err != nil {
			return nil, err
		}
		commits = []string{newest.SHA, mr.Head}
	}
	// This also tells a commit with no pipeline from one whose pipelines the token may not see.
	all, err := c.pipelinesOf(ctx, mr.Repo, commits...)
	if err != nil {
		return nil, err
	}
	for _, p := range all {
		if newest == nil || p.ID != newest.ID && !p.check().Clear() {
			checks = append(checks, p.check())
		}
	}
	return checks, nil
}

func (c *Channel) checksIn(ctx context.Context, repo string, p pipeline) ([]channel.Check, error) {
	whole := p.check()
	checks, err := c.jobsOf(ctx, repo, p.ID, "jobs")
	if err != nil {
		return nil, err
	}
	// These are the jobs that start other pipelines.
	bridges, err := c.jobsOf(ctx, repo, p.ID, "bridges")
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
			check.Name, check.MayFail = check.Name+" (allowed to fail)", true
		}
		checks = append(checks, check)
	}
	return checks, err
}

// Rerun implements [channel.Rerunner] for one job. A whole pipeline's retry would also start what a person has cancelled.
func (c *Channel) Rerun(ctx context.Context, repo, run string) error {
	return c.write(ctx, http.MethodPost, projectPath(repo)+"/jobs/"+url.PathEscape(run)+"/retry", object{}, nil)
}
