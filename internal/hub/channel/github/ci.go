package github

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/forge"
	"earshot/internal/record"
)

// A result is a CI report, from whichever of GitHub's five events for them.
type result struct {
	progress
	key, detail string
	// job is 0 if the report sums up several. For Actions it has a log.
	job     int64
	actions bool
	// run is the Actions run behind the report, once known; runID or suiteID leads to it.
	run            *workflowRun
	runID, suiteID int64
	attempt        int
	// echoes says that another event reports the same success.
	echoes bool
	// overtaken says that a later run of the same workflow has ended.
	overtaken bool
}

func failed(conclusion string) bool {
	return conclusion == "failure" || conclusion == "timed_out" || conclusion == "startup_failure" || conclusion == "error"
}

func (in *arrival) resultKey(sort string, p progress) string {
	return in.memory.Key("@%s/%s/%d/%s", p.HeadSHA, sort, p.ID, p.Conclusion)
}

const actionsApp = "github-actions"

func (in *arrival) checkRun(p payload) (channel.Receipt, error) {
	check := p.CheckRun
	if check == nil {
		return channel.Receipt{}, in.missing("check_run")
	}
	r := result{
		progress: check.progress, key: in.resultKey("check", check.progress), job: check.ID, actions: check.App.Slug == actionsApp,
		detail: forge.Paragraphs(check.Output.Title, check.Output.Summary, check.Output.Text),
	}
	r.HeadBranch, r.suiteID = check.Suite.HeadBranch, check.Suite.ID
	if _, rest, ok := strings.Cut(check.URL, "/actions/runs/"); ok && r.actions {
		id, _, _ := strings.Cut(rest, "/")
		r.runID, _ = strconv.ParseInt(id, 10, 64) // 0 is for an unknown run
	}
	return in.result(r)
}

func (in *arrival) checkSuite(p payload) (channel.Receipt, error) {
	suite := p.CheckSuite
	if suite == nil {
		return channel.Receipt{}, in.missing("check_suite")
	}
	r := result{progress: suite.progress, key: in.resultKey("suite", suite.progress), actions: suite.App.Slug == actionsApp, echoes: true}
	r.Name, r.suiteID = "the checks of "+cmp.Or(suite.App.Name, "an app"), suite.ID
	return in.result(r)
}

func (in *arrival) workflowJob(p payload) (channel.Receipt, error) {
	if p.WorkflowJob == nil {
		return channel.Receipt{}, in.missing("workflow_job")
	}
	return in.result(in.jobResult(*p.WorkflowJob))
}

func (in *arrival) jobResult(job workflowJob) result {
	r := result{progress: job.progress, key: in.resultKey("job", job.progress),
		job: job.ID, actions: true, runID: job.RunID, attempt: job.Attempt, echoes: true}
	for _, step := range job.Steps {
		if failed(step.Conclusion) {
			r.detail += fmt.Sprintf("The step %q failed.\n", step.Name)
		}
	}
	return r
}

func (in *arrival) workflowRun(p payload) (channel.Receipt, error) {
	if p.WorkflowRun == nil {
		return channel.Receipt{}, in.missing("workflow_run")
	}
	return in.runEnded(*p.WorkflowRun, false)
}

func (in *arrival) runKey(run workflowRun) string {
	return fmt.Sprintf("%s/%d", in.resultKey("run", run.progress), run.Attempt)
}

// series names the runs that follow on from each other.
func (run workflowRun) series() string {
	return fmt.Sprintf("%d/%d/%s", run.WorkflowID, run.HeadRepository.ID, run.HeadBranch)
}

// runEnded stores a run, after those of its failed jobs that are not stored
// yet: it is the jobs that have logs.
func (in *arrival) runEnded(run workflowRun, overtaken bool) (channel.Receipt, error) {
	var jobs []workflowJob
	if in.Action == "completed" && failed(run.Conclusion) {
		in.memory.Save("red", run.series(), true)
		if in.channel.auth != nil {
			var err error
			jobs, err = listIn[workflowJob](in.lookups, in.channel, in.repo, run.jobsPath(), "jobs")
			in.succeeded(err)
		}
	}
	for _, job := range jobs {
		r := in.jobResult(job)
		if !failed(job.Conclusion) || in.memory.Seen(r.key) || in.memory.Seen(in.resultKey("check", job.progress)) {
			continue
		}
		r.run, r.PullRequests, r.overtaken = &run, run.PullRequests, overtaken
		if _, err := in.result(r); err != nil {
			return channel.Receipt{}, err
		}
	}
	r := result{progress: run.progress, key: in.runKey(run), actions: true, run: &run, overtaken: overtaken}
	r.Name = strings.TrimSpace("the workflow " + run.Name)
	receipt, err := in.result(r)
	if err != nil {
		return receipt, err
	}
	if run.Conclusion == "success" && in.memory.Is("red", run.series()) {
		in.memory.Save("red", run.series(), false)
	}
	return receipt, nil
}

func (in *arrival) status(p payload) (channel.Receipt, error) {
	reported := progress{ID: p.ID, Name: p.Context, Status: p.State, Conclusion: p.State, HeadSHA: p.SHA, URL: p.TargetURL}
	r := result{progress: reported, key: in.resultKey("status", reported), detail: p.Description, job: p.ID}
	// These are the repository's own branches, so here the name is proof.
	for _, b := range p.Branches {
		if b.Commit.SHA == p.SHA && (r.HeadBranch == "" || b.Name == in.Repository.DefaultBranch) {
			r.HeadBranch = b.Name
		}
	}
	if r.HeadBranch != "" && r.HeadBranch == in.Repository.DefaultBranch {
		in.memory.Save("on-default", p.SHA, true)
	}
	if p.State != "pending" {
		in.Action = "completed"
	}
	return in.result(r)
}

func (in *arrival) result(r result) (channel.Receipt, error) {
	if !forge.IsCommit(r.HeadSHA) {
		return channel.Receipt{}, in.missing("commit")
	}
	event := in.event("ci_progress", channel.Thread{}, "CI has no verdict yet")
	event.Commit, event.Branch, event.URL, event.Text = r.HeadSHA, r.HeadBranch, r.URL, r.detail
	outcome := "is " + forge.Words(cmp.Or(r.Status, "pending"))
	switch {
	case in.Action == "rerequested":
		outcome = "was asked to run again"
	case in.Action != "completed" && r.Conclusion == "action_required":
		outcome = "awaits approval"
	case in.Action != "completed":
	case failed(r.Conclusion):
		outcome, event.Kind, event.Gate, event.Why = "failed", record.KindCIFailed, record.Wake, "CI failed"
		if r.Conclusion == "timed_out" {
			outcome = "timed out"
		}
		event.WakeKey = in.memory.WakeKey(r.HeadSHA, r.job)
	case r.Conclusion == "success" && r.echoes:
		outcome, event.Kind, event.Why, event.Echo = "passed", record.KindCIPassed, "another event reports the same success", true
	case r.Conclusion == "success":
		outcome, event.Kind, event.Gate, event.Why = "passed", record.KindCIPassed, record.Tell, "CI passed"
	default:
		outcome, event.Kind, event.Why = "ended as "+forge.Words(cmp.Or(r.Conclusion, "unknown")), "ci_ended", "CI ended without a verdict"
	}
	if in.Action == "completed" {
		event.Key = r.key
	}
	// Noise and repeats are worth no request.
	worthIt := event.Gate != record.StoreOnly && !in.memory.Seen(event.Key)
	if !r.actions && r.job != 0 && in.Action == "completed" && !in.memory.Seen(event.Key) {
		in.hear(r)
	}
	where := in.locate(&event, r, worthIt)
	if r.overtaken && event.Gate == record.Wake {
		event.Gate, event.Why = record.Tell, "a later run has ended since"
	}
	event.Summary = fmt.Sprintf("CI %s on %s in %s (%s)", outcome, where, in.repo, record.Line(r.Name, 60))
	if worthIt && event.Kind == record.KindCIFailed {
		in.explain(&event, r)
	}
	if event.Kind == record.KindCIPassed && in.channel.auth != nil && !in.memory.Seen(event.Key) {
		in.channel.settler.Settle(in.lookups, in.memory, in.repo, &event)
	}
	return in.memory.Submit(event)
}

// explain adds the cause of a failure: from the job's log, or else from the report.
func (in *arrival) explain(event *channel.Event, r result) {
	plain := event.Summary
	if r.actions && r.job != 0 && in.channel.auth == nil {
		event.Text = forge.Paragraphs(event.Text, "The job's log was not fetched, since no GitHub token is configured.")
	} else if r.actions && r.job != 0 {
		var log []byte
		download := forge.Request{Path: fmt.Sprintf("/actions/jobs/%d/logs", r.job)}
		err := in.channel.authorized(in.lookups, in.repo, download, func(request forge.Request) (err error) {
			log, err = in.channel.client.Log(in.lookups, request)
			return err
		})
		if _, limited := errors.AsType[channel.RateLimited](err); limited {
			in.succeeded(err)
		}
		in.memory.AttachLog(event, log, err)
	}
	if event.Summary == plain {
		first, _, _ := strings.Cut(r.detail, "\n")
		event.Summary = forge.Headline(plain, first)
	}
}
