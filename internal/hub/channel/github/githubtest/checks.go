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

// Reruns returns how often a run has been started again, all runs together.
func (s *Server) Reruns() (count int) {
	for _, r := range copies(s, &s.runs) {
		count += r.reruns
	}
	return count
}

// Finish ends the runs that were started again, with their failed jobs passing or failing once more.
func (s *Server) Finish(failed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.runs {
		if !r.running {
			continue
		}
		for i := range r.Jobs {
			r.Jobs[i].Failed = r.Jobs[i].Failed && failed
		}
		r.running, r.at = false, s.tick()
		s.announceRun(r)
	}
}

func (s *Server) checkRoutes(route router) {
	route("POST ~/actions/runs/{id}/rerun-failed-jobs", "actions_write", s.rerun)
	route("GET ~/commits/{commit}/check-runs", "checks", s.listCheckRuns)
	route("GET ~/commits/{commit}/status", "statuses", func(c call) (int, any) {
		return http.StatusOK, object{"statuses": s.page(c, slices.Clone(s.statuses[c.PathValue("commit")]))}
	})
}

func (s *Server) listCheckRuns(c call) (int, any) {
	var all []object
	for _, r := range s.runs {
		// Only the newest run of a commit is listed.
		if r.Commit == c.PathValue("commit") {
			all = nil
			for _, j := range r.Jobs {
				all = append(all, with(r.report(j.id, j.Name, j.Failed), object{"app": object{"slug": "github-actions"}}))
			}
		}
	}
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
	case r.running:
		return refuse(http.StatusForbidden, "This workflow is already running")
	case r.object()["conclusion"] == "success":
		return refuse(http.StatusForbidden, "This workflow run cannot be retried")
	}
	r.Held, r.running, r.at = false, true, s.tick()
	r.reruns++
	return http.StatusCreated, object{}
}
