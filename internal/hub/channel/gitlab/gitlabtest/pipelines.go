package gitlabtest

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// A Pipeline is a run of CI on a branch or, with a Request, for a merge request.
type Pipeline struct {
	ID                 int64
	By, Branch, Commit string
	// Request is a merge request's name, and gives Branch and Commit.
	Request string
	// MergedAs makes it a pipeline for merged results: it runs on this commit, which GitLab made of Commit and the base.
	MergedAs string
	// Parent is the ID of the pipeline that started it.
	Parent int64
	// InFork says that it ran in the fork, so the project hears nothing of it.
	InFork bool
	Jobs   []Job
}

// A Job is one of a pipeline's.
type Job struct {
	ID   int64
	Name string
	// Status is GitLab's word, such as "failed". Empty means "success".
	Status  string
	MayFail bool
	// Bridge says that it only starts another pipeline.
	Bridge bool
	Log    string
}

// Run runs a pipeline until its jobs have the status that they are given, and returns its ID.
func (s *Server) Run(p Pipeline) int64 {
	defer s.lock()()
	p.ID, p.Jobs = s.newID(), slices.Clone(p.Jobs)
	var request object
	if p.Request != "" {
		t := s.mustFind(p.Request)
		p.Branch, p.Commit, request = t.Branch, cmp.Or(p.Commit, t.Head), with(s.shared(t), object{"url": s.urlOf(t)})
	}
	s.pipelines = append(s.pipelines, &p)
	for i := range p.Jobs {
		p.Jobs[i].ID, p.Jobs[i].Status = s.newID(), cmp.Or(p.Jobs[i].Status, "success")
	}
	if p.InFork {
		return p.ID
	}
	// Webhooks name the branch, also a fork's, where the API names the merge request's ref.
	ran := object{"ref": p.Branch, "sha": p.sha(), "tag": false}
	for _, j := range p.jobs(false) {
		s.queue("build", p.By, with(ran, object{
			"pipeline_id": p.ID, "build_id": j.ID, "build_name": j.Name, "build_status": j.Status,
			"build_allow_failure": j.MayFail, "build_failure_reason": "script_failure",
		}))
	}
	attributes := with(ran, object{"id": p.ID, "source": p.source(), "status": p.status(), "finished_at": s.tick().Format(hookTime)})
	attributes["url"] = s.pipelineObject(&p)["web_url"]
	s.queue("pipeline", p.By, object{"merge_request": request, "builds": each(p.jobs(false), s.jobObject), "object_attributes": attributes})
	return p.ID
}

func (p *Pipeline) sha() string { return cmp.Or(p.MergedAs, p.Commit) }

func (p *Pipeline) jobs(bridges bool) []Job {
	return slices.DeleteFunc(slices.Clone(p.Jobs), func(j Job) bool { return j.Bridge != bridges })
}

func (p *Pipeline) source() string {
	switch {
	case p.Parent != 0:
		return "parent_pipeline"
	case p.Request != "":
		return "merge_request_event"
	}
	return "push"
}

func (p *Pipeline) status() string {
	for _, status := range []string{"running", "pending", "failed", "canceled", "manual"} {
		if slices.ContainsFunc(p.Jobs, func(j Job) bool { return j.Status == status && !j.MayFail }) {
			return status
		}
	}
	return "success"
}

func (s *Server) pipelineObject(p *Pipeline) object {
	ref, fork := p.Branch, ""
	if number, ok := strings.CutPrefix(p.Request, "!"); ok && p.MergedAs != "" {
		ref = "refs/merge-requests/" + number + "/merge"
	} else if ok {
		ref = "refs/merge-requests/" + number + "/head"
	}
	if p.InFork {
		fork = s.find(p.Request).Fork
	}
	return object{
		"id": p.ID, "project_id": projectID(fork), "ref": ref, "sha": p.sha(), "source": p.source(), "status": p.status(),
		"web_url": fmt.Sprintf("%s/-/pipelines/%d", s.project(fork)["web_url"], p.ID),
	}
}

func (s *Server) jobObject(j Job) object {
	return object{
		"id": j.ID, "name": j.Name, "status": j.Status, "allow_failure": j.MayFail,
		"web_url": fmt.Sprintf("%s/%s/-/jobs/%d", s.URL, s.Project, j.ID),
	}
}

// listPipelines leaves out those that another started, unless it is asked for them.
func (s *Server) listPipelines(c call) (int, any) {
	query := c.URL.Query()
	var found []object
	for _, p := range slices.Backward(s.pipelines) {
		wanted := query.Get("source") == p.source() || !query.Has("source") && p.Parent == 0
		if wanted && !p.InFork && cmp.Or(query.Get("sha"), p.sha()) == p.sha() {
			found = append(found, s.pipelineObject(p))
		}
	}
	return s.page(c, found)
}

func (s *Server) onPipeline(route func(call, *Pipeline) (int, any)) func(call) (int, any) {
	return func(c call) (int, any) {
		if i := slices.IndexFunc(s.pipelines, func(p *Pipeline) bool { return p.ID == c.id("id") && !p.InFork }); i >= 0 {
			return route(c, s.pipelines[i])
		}
		return notFound("Pipeline")
	}
}

func (s *Server) listJobs(bridges bool) func(call, *Pipeline) (int, any) {
	return func(c call, p *Pipeline) (int, any) { return s.page(c, each(p.jobs(bridges), s.jobObject)) }
}

func (s *Server) onJob(route func(*Job) (int, any)) func(call) (int, any) {
	return func(c call) (int, any) {
		for _, p := range s.pipelines {
			if i := slices.IndexFunc(p.Jobs, func(j Job) bool { return j.ID == c.id("id") && !j.Bridge }); i >= 0 {
				return route(&p.Jobs[i])
			}
		}
		return notFound("Job")
	}
}

// retry puts a new job in the place of one that has ended.
func (s *Server) retry(j *Job) (int, any) {
	if !slices.Contains([]string{"success", "failed", "canceled"}, j.Status) {
		return refuse(http.StatusForbidden, "403 Forbidden - Job is not retryable")
	}
	j.ID, j.Status = s.newID(), "pending"
	return http.StatusCreated, s.jobObject(*j)
}

// getCommit knows the commits that pipelines ran on.
func (s *Server) getCommit(c call) (int, any) {
	for _, p := range s.pipelines {
		switch sha := c.PathValue("sha"); sha {
		case p.MergedAs:
			return http.StatusOK, object{"id": sha, "parent_ids": []string{startSHA, p.Commit}}
		case p.Commit:
			return http.StatusOK, object{"id": sha, "parent_ids": []string{baseSHA}}
		}
	}
	return notFound("Commit")
}
