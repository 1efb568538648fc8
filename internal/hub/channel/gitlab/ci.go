package gitlab

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/forge"
	"earshot/internal/record"
)

// An origin is what a pipeline ran for. Its own events tell, and its jobs' do not.
type origin struct {
	// Source is GitLab's word, such as "push". It is empty if that is unknown.
	Source  string `json:"source,omitempty"`
	Request int    `json:"request,omitempty"`
}

// forRequest reports whether the code, and the branch's name, may be a fork's.
func (o origin) forRequest() bool {
	return o.Request != 0 || o.Source == "merge_request_event" || o.Source == "external_pull_request_event"
}

// A result is the state of a job or, if the job has no ID, of a whole pipeline.
type result struct {
	job
	pipeline pipeline
	origin   origin
	request  *topic
}

func (in *arrival) pipeline(p pipelineEvent) (channel.Receipt, error) {
	r := result{pipeline: p.Pipeline, origin: origin{Source: p.Pipeline.Source}}
	if mr := p.MergeRequest; mr != nil && mr.IID > 0 {
		r.request, r.origin.Request = mr, mr.IID
	}
	in.memory.Save("pipeline", p.Pipeline.ID, r.origin)
	// It is the jobs that have logs, and their own events may be switched off.
	for _, r.job = range p.Builds {
		if p.Pipeline.Status == "failed" && r.Status == "failed" && !r.AllowFailure {
			if _, err := in.result(r); err != nil {
				return channel.Receipt{}, err
			}
		}
	}
	r.job = job{Name: fmt.Sprintf("pipeline %d", p.Pipeline.ID), Status: p.Pipeline.Status}
	return in.result(r)
}

func (in *arrival) job(p jobEvent) (channel.Receipt, error) {
	partOf := pipeline{ID: p.PipelineID, Ref: p.Ref, SHA: p.SHA, Tag: p.Tag}
	r := result{job: job{p.ID, p.Name, p.Status, p.AllowFailure, p.Reason}, pipeline: partOf}
	in.memory.Load("pipeline", p.PipelineID, &r.origin)
	found := pipeline{Ref: p.Ref}
	if r.origin.Source == "" && p.Status == "failed" && in.fetch(&found, "/pipelines/%d", p.PipelineID) {
		r.origin.Source = found.Source
	}
	if r.origin.Request == 0 {
		_, _ = fmt.Sscanf(found.Ref, "refs/merge-requests/%d/", &r.origin.Request) // any other ref leaves 0
	}
	return in.result(r)
}

func (in *arrival) result(r result) (channel.Receipt, error) {
	sha := r.pipeline.SHA
	if !forge.IsCommit(sha) {
		return channel.Receipt{}, in.missing("sha")
	}
	event := in.event("ci_progress", channel.Thread{}, "CI has no verdict")
	event.Key, event.Commit, event.URL = in.memory.Key("@%s/job/%d/%s", sha, r.ID, r.Status), sha, r.pipeline.URL
	if r.ID == 0 {
		event.Key = in.memory.Key("@%s/pipeline/%d/%s/%s", sha, r.pipeline.ID, r.Status, r.pipeline.FinishedAt)
	} else if in.Repository.Homepage != "" {
		event.URL = fmt.Sprintf("%s/-/jobs/%d", in.Repository.Homepage, r.ID)
	}
	outcome := "is " + forge.Words(r.Status)
	switch {
	case r.Status == "failed" && r.AllowFailure:
		outcome, event.Kind, event.Gate, event.Why = "failed, as it may,", "ci_ended", record.Tell, "the job is allowed to fail"
	case r.Status == "failed":
		outcome, event.Kind, event.Gate, event.Why = "failed", record.KindCIFailed, record.Wake, "CI failed"
		event.WakeKey = in.memory.WakeKey(sha, r.ID)
	case r.Status == "success" && r.ID != 0:
		outcome, event.Kind, event.Why, event.Echo = "passed", record.KindCIPassed, "the pipeline reports the success", true
	case r.Status == "success":
		outcome, event.Kind, event.Gate, event.Why = "passed", record.KindCIPassed, record.Tell, "CI passed"
	}
	// Noise and repeats are worth no request.
	worthIt := event.Gate != record.StoreOnly && !in.memory.Seen(event.Key)
	where := in.locate(&event, r, worthIt)
	event.Summary = fmt.Sprintf("CI %s on %s at %s in %s (%s)", outcome, where, forge.Short(event.Commit), in.project,
		record.Line(r.Name, 60))
	if worthIt && event.Kind == record.KindCIFailed && r.ID != 0 {
		in.explain(&event, r.job)
	}
	if worthIt && event.Kind == record.KindCIPassed && in.channel.token != "" {
		in.channel.settler.Settle(in.lookups, in.memory, in.project, &event, sha)
	}
	return in.memory.Submit(event)
}

// passed reports whether no pipeline of some commits is failing or under way. They are read whole or not at all.
func (c *Channel) passed(ctx context.Context, project string, commits ...string) (passed bool, unread string, _ error) {
	pipelines, err := c.pipelinesOf(ctx, project, commits...)
	if status := forge.Status(err); status == http.StatusForbidden || status == http.StatusNotFound {
		c.hub.Warn(ctx, Source, fmt.Errorf("the pipelines of %s cannot be read, so Earshot cannot tell when CI there has "+
			`passed as a whole; give the token the scope "api" and the role Developer`, project))
	}
	var checks []channel.Check
	for _, p := range pipelines {
		checks = append(checks, p.check())
	}
	passed, unread = channel.Passed(checks)
	return passed, unread, err
}

// Listen only asks again for pipelines that could not be read. Events come by webhook.
func (c *Channel) Listen(ctx context.Context) error { return c.settler.Run(ctx, 30*time.Second) }

func (in *arrival) explain(event *channel.Event, j job) {
	event.Text = "GitLab gives the reason as: " + forge.Words(cmp.Or(j.Reason, "unknown")) + "."
	if in.channel.token == "" {
		event.Text += " The job's log was not fetched, since no GitLab token is configured."
		return
	}
	trace := forge.Request{Path: fmt.Sprintf("%s/jobs/%d/trace", projectPath(in.project), j.ID), Token: in.channel.token}
	log, err := in.channel.client.Log(in.lookups, trace)
	in.memory.AttachLog(event, log, err)
}
