package githubtest

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"time"
)

// A Run is a run of a workflow.
type Run struct {
	Actor, Branch, Commit string
	// Fork is the owner of the fork that the code is from, if it is from one.
	Fork string
	// Event started the run. The default is "push", or "pull_request" for a fork.
	Event string
	Jobs  []Job
	// Held says that it waits for a maintainer to allow it, as a newcomer's does. It then has no Jobs.
	Held bool
	// Running says that the jobs that are to fail, and so the run, have no result until [Server.Finish].
	Running bool
	// Workflow tells one workflow from another. All are named "CI".
	Workflow int

	// reruns counts the times that it was started again.
	reruns      int
	id, suite   int64
	created, at time.Time
	pulls       []object
	// states has the run as it was after each change, for the index.
	states []object
}

// A Job is part of a [Run]. One without a Log answers as if that had expired.
type Job struct {
	Name, Log string
	Failed    bool

	id int64
}

func conclusion(failed bool) string {
	if failed {
		return "failure"
	}
	return "success"
}

func (r *Run) report(id int64, name string, failed bool) object {
	o := object{
		"id": id, "name": name, "status": "completed", "conclusion": conclusion(failed), "head_sha": r.Commit, "head_branch": r.Branch,
		"html_url": fmt.Sprintf("%s/actions/runs/%d/job/%d", site, r.id, id),
	}
	if r.Held {
		o["conclusion"] = "action_required"
	} else if r.Running && failed {
		o["status"], o["conclusion"] = "queued", nil
	}
	return o
}

func (r *Run) object() object {
	return with(r.report(r.id, "CI", slices.ContainsFunc(r.Jobs, func(j Job) bool { return j.Failed })), object{
		"html_url": fmt.Sprintf("%s/actions/runs/%d", site, r.id), "event": r.Event, "workflow_id": 7 + r.Workflow, "run_attempt": r.reruns + 1,
		"actor": account(r.Actor), "head_repository": repository(r.Fork), "pull_requests": r.pulls, "created_at": r.created, "updated_at": r.at,
		"check_suite_id": r.suite,
	})
}

func (r *Run) job(j Job) object {
	return with(r.report(j.id, j.Name, j.Failed), object{
		"run_id": r.id, "run_attempt": r.reruns + 1, "steps": []object{{"name": "Run " + j.Name, "conclusion": conclusion(j.Failed)}},
	})
}

// Run records a run, and returns its ID. Once it ends, it queues two webhooks for each job, and two for the whole.
// As on GitHub, none of them names a pull request from a fork.
func (s *Server) Run(run Run) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := &run
	r.id, r.at, r.pulls, r.Jobs = s.newID(), s.tick(), []object{}, slices.Clone(r.Jobs)
	if r.Fork != "" {
		r.Event = cmp.Or(r.Event, "pull_request")
	}
	r.Event = cmp.Or(r.Event, "push")
	for _, t := range s.topics {
		if r.Fork == "" && t.Fork == "" && t.Branch == r.Branch && !t.Closed {
			r.pulls = append(r.pulls, t.brief())
		}
	}
	s.runs = append(s.runs, r)
	r.suite, r.created = s.newID(), r.at
	s.announceRun(r)
	return r.id
}

func (s *Server) announceRun(r *Run) {
	r.states = append(r.states, r.object())
	for i := range r.Jobs {
		r.Jobs[i].id = s.newID()
	}
	if r.Running {
		return
	}
	check := object{"app": object{"slug": "github-actions", "name": "GitHub Actions"}, "pull_requests": r.pulls}
	suite := with(r.report(r.suite, "", r.object()["conclusion"] == "failure"), check)
	for _, j := range r.Jobs {
		s.queue("workflow_job", "completed", r.Actor, object{"workflow_job": r.job(j)})
		checkRun := with(r.report(j.id, j.Name, j.Failed), with(check, object{"check_suite": suite}))
		s.queue("check_run", "completed", r.Actor, object{"check_run": checkRun})
	}
	s.queue("check_suite", "completed", r.Actor, object{"check_suite": suite})
	s.queue("workflow_run", "completed", r.Actor, object{"workflow_run": r.object()})
}

// listRuns is up to date with no filter. With any, it answers from an index that lags.
func (s *Server) listRuns(c call) (int, any) {
	query := c.URL.Query()
	filtered := slices.ContainsFunc([]string{"actor", "branch", "check_suite_id", "created", "event", "head_sha", "status"}, query.Has)
	fits := func(filter string, values ...any) bool {
		return !query.Has(filter) || slices.ContainsFunc(values, func(v any) bool { return fmt.Sprint(v) == query.Get(filter) })
	}
	var all []object
	for _, r := range slices.Backward(s.runs) {
		var o object
		for _, state := range r.states {
			if !filtered || s.now.Sub(state["updated_at"].(time.Time)) > s.IndexLag {
				o = state
			}
		}
		if o != nil && fits("check_suite_id", r.suite) && fits("head_sha", r.Commit) && fits("status", o["status"], o["conclusion"]) {
			all = append(all, o)
		}
	}
	return http.StatusOK, object{"total_count": len(all), "workflow_runs": s.page(c, all)}
}

func (s *Server) withRun(route func(call, *Run) any) func(call) (int, any) {
	return func(c call) (int, any) {
		for _, r := range s.runs {
			if r.id == c.number("id") {
				return http.StatusOK, route(c, r)
			}
		}
		return notFound(c)
	}
}

func (s *Server) listJobs(c call, r *Run) any {
	var all []object
	for _, j := range r.Jobs {
		all = append(all, r.job(j))
	}
	return object{"total_count": len(all), "jobs": s.page(c, all)}
}

func (s *Server) log(id string) string {
	for _, r := range s.runs {
		for _, j := range r.Jobs {
			if fmt.Sprint(j.id) == id {
				return j.Log
			}
		}
	}
	return ""
}

func (s *Server) redirectToLog(c call) (int, any) {
	if s.log(c.PathValue("id")) == "" {
		return refuse(http.StatusGone, "Gone")
	}
	c.header.Set("Location", s.storage+"/logs/"+c.PathValue("id")+"?sig=signed")
	return http.StatusFound, nil
}

// serveLog is the storage host, which takes a signed link and no token.
func (s *Server) serveLog(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Authorization") != "" || r.URL.Query().Get("sig") != "signed" {
		http.Error(w, "InvalidAuthenticationInfo", http.StatusForbidden)
		return
	}
	s.mu.Lock()
	log := s.log(path.Base(r.URL.Path))
	s.mu.Unlock()
	_, _ = io.WriteString(w, log)
}
