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

// A Run is a finished run of the workflow "CI".
type Run struct {
	Actor, Branch, Commit string
	// Fork is the owner of the fork that the code is from, if it is from one.
	Fork string
	// Event started the run. The default is "push", or "pull_request" for a fork.
	Event string
	Jobs  []Job
	// Held says that it waits for a maintainer to allow it, as a newcomer's does. It then has no Jobs.
	Held bool

	// reruns counts the times that it was started again, and running holds until [Server.Finish].
	reruns    int
	running   bool
	id, suite int64
	at        time.Time
	pulls     []object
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
	} else if r.running && failed {
		o["status"], o["conclusion"] = "queued", nil
	}
	return o
}

func (r *Run) object() object {
	return with(r.report(r.id, "CI", slices.ContainsFunc(r.Jobs, func(j Job) bool { return j.Failed })), object{
		"html_url": fmt.Sprintf("%s/actions/runs/%d", site, r.id), "event": r.Event, "workflow_id": 7, "run_attempt": r.reruns + 1,
		"actor": account(r.Actor), "head_repository": repository(r.Fork), "pull_requests": r.pulls, "created_at": r.at, "updated_at": r.at,
	})
}

func (r *Run) job(j Job) object {
	return with(r.report(j.id, j.Name, j.Failed), object{
		"run_id": r.id, "run_attempt": r.reruns + 1, "steps": []object{{"name": "Run " + j.Name, "conclusion": conclusion(j.Failed)}},
	})
}

// Run records a run. It queues two webhooks for each job, and two for the whole.
// As on GitHub, none of them names a pull request from a fork.
func (s *Server) Run(run Run) {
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
	r.suite = s.newID()
	s.announceRun(r)
}

func (s *Server) announceRun(r *Run) {
	check := object{"app": object{"slug": "github-actions", "name": "GitHub Actions"}, "pull_requests": r.pulls}
	suite := with(r.report(r.suite, "", r.object()["conclusion"] == "failure"), check)
	for i := range r.Jobs {
		r.Jobs[i].id = s.newID()
		j := r.Jobs[i]
		s.queue("workflow_job", "completed", r.Actor, object{"workflow_job": r.job(j)})
		checkRun := with(r.report(j.id, j.Name, j.Failed), with(check, object{"check_suite": suite}))
		s.queue("check_run", "completed", r.Actor, object{"check_run": checkRun})
	}
	s.queue("check_suite", "completed", r.Actor, object{"check_suite": suite})
	s.queue("workflow_run", "completed", r.Actor, object{"workflow_run": r.object()})
}

func (s *Server) listRuns(c call) (int, any) {
	var all []object
	for _, r := range slices.Backward(s.runs) {
		suite, commit := c.URL.Query().Get("check_suite_id"), c.URL.Query().Get("head_sha")
		if c.URL.Query().Get("status") == "completed" && r.running {
			continue
		}
		if (suite == "" || suite == fmt.Sprint(r.suite)) && (commit == "" || commit == r.Commit) {
			all = append(all, r.object())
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
