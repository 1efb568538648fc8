package githubtest

import (
	"net/http"
	"slices"
)

// SetStatus records another service's verdict on a commit: "success", "failure" or "pending". It queues no webhook.
func (s *Server) SetStatus(commit, name, state string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.statuses[commit] = append(s.statuses[commit], object{"context": name, "state": state, "target_url": "https://ci.example/" + name})
}

// SetCheck records the check of an app other than Actions, and queues its webhook. With no conclusion it is under way.
func (s *Server) SetCheck(commit, name, conclusion string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	check, action := object{
		"id": s.newID(), "name": name, "head_sha": commit, "status": "completed", "conclusion": conclusion, "app": object{"slug": "other-ci"},
	}, "completed"
	if conclusion == "" {
		check["status"], check["conclusion"], action = "in_progress", nil, "created"
	}
	s.checks[commit] = append(slices.DeleteFunc(s.checks[commit], func(o object) bool { return o["name"] == name }), check)
	s.queue("check_run", action, "other-ci[bot]", object{"check_run": check})
}

// Rerun has a person start a run again, whose jobs are now these. They end at [Server.Finish].
func (s *Server) Rerun(id int64, jobs []Job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.runs[slices.IndexFunc(s.runs, func(r *Run) bool { return r.id == id })]
	r.Jobs = slices.Clone(jobs)
	s.restart(r)
}

func (s *Server) restart(r *Run) {
	r.Held, r.Running, r.at = false, true, s.tick()
	r.reruns++
	s.announceRun(r)
}

// Reruns returns how often a run has been started again, all runs together.
func (s *Server) Reruns() (count int) {
	for _, r := range copies(s, &s.runs) {
		count += r.reruns
	}
	return count
}

// Finish ends the runs that are under way, with their failed jobs passing or failing.
func (s *Server) Finish(failed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.runs {
		if !r.Running {
			continue
		}
		for i := range r.Jobs {
			r.Jobs[i].Failed = r.Jobs[i].Failed && failed
		}
		r.Running, r.at = false, s.tick()
		s.announceRun(r)
	}
}

func (s *Server) checkRoutes(route router) {
	route("POST ~/actions/runs/{id}/rerun-failed-jobs", "actions_write", s.rerun)
	route("GET ~/commits/{commit}/check-runs", "checks", s.listCheckRuns)
	route("GET ~/commits/{commit}/status", "statuses", func(c call) (int, any) {
		all := slices.Clone(s.statuses[c.PathValue("commit")])
		return http.StatusOK, object{"total_count": len(all), "statuses": s.page(c, all)}
	})
}

// listCheckRuns has the jobs of every run, also of one that a later run has replaced: each has a suite of its own.
func (s *Server) listCheckRuns(c call) (int, any) {
	var all []object
	for _, r := range s.runs {
		for _, j := range r.Jobs {
			if r.Commit == c.PathValue("commit") {
				from := object{"app": object{"slug": "github-actions"}, "check_suite": object{"id": r.suite}}
				all = append(all, with(r.report(j.id, j.Name, j.Failed), from))
			}
		}
	}
	all = append(all, s.checks[c.PathValue("commit")]...)
	return http.StatusOK, object{"total_count": len(all), "check_runs": s.page(c, all)}
}

// rerun lets a run that is held begin, so that a test sees one that was allowed by mistake.
func (s *Server) rerun(c call) (int, any) {
	i := slices.IndexFunc(s.runs, func(r *Run) bool { return r.id == c.number("id") })
	if i < 0 {
		return notFound(c)
	}
	r := s.runs[i]
	switch {
	case r.Running:
		return refuse(http.StatusForbidden, "This workflow is already running")
	case r.object()["conclusion"] == "success":
		return refuse(http.StatusForbidden, "This workflow run cannot be retried")
	}
	s.restart(r)
	return http.StatusCreated, object{}
}
