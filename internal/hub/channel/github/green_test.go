package github

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/channeltest"
	"earshot/internal/hub/channel/github/githubtest"
)

func TestGreenNeedsEveryCheck(t *testing.T) {
	eitherWay(t, func(t *testing.T, s *scene) {
		s.Open(Topic{Author: githubtest.Owner, Title: "Fix", Branch: "earshot/wkr_abc", Head: first})
		s.news()
		green := func() (green bool) {
			s.Run(githubtest.Run{Actor: githubtest.Owner, Branch: "earshot/wkr_abc", Commit: first, Jobs: []githubtest.Job{{Name: "test"}}})
			for _, e := range s.news() {
				green = green || e.Green
			}
			return green
		}
		if green() {
			t.Error("a commit that Earshot did not push is green")
		}
		_ = s.channel.ExpectPush(t.Context(), repo, first)
		for path, unsettled := range map[string]string{
			"/check-runs": `{"check_runs": [{"status": "in_progress", "conclusion": null}]}`, "/status": `{"statuses": [{"state": "failure"}]}`,
		} {
			s.Intercept(func(w http.ResponseWriter, r *http.Request, api http.Handler) {
				if strings.HasSuffix(r.URL.Path, path) {
					_, _ = io.WriteString(w, unsettled)
				} else {
					api.ServeHTTP(w, r)
				}
			})
			if green() {
				t.Errorf("green despite %s", unsettled)
			}
		}
		if s.Intercept(nil); !green() {
			t.Error("not green with every check passed")
		}
	})
}

// ownPull opens a pull request whose head Earshot has pushed.
func (s *scene) ownPull() {
	s.Open(Topic{Author: githubtest.Owner, Title: "Fix", Branch: "earshot/wkr_abc", Head: first})
	s.news()
	_ = s.channel.ExpectPush(s.t.Context(), repo, first)
}

func ownRun(workflow int, jobs []githubtest.Job) Run {
	return Run{Actor: githubtest.Owner, Branch: "earshot/wkr_abc", Commit: first, Workflow: workflow, Jobs: jobs}
}

// pass lets a run pass, and returns what its events claim. Checks has to agree.
func (s *scene) pass() (all bool, unread string) {
	s.t.Helper()
	s.Run(ownRun(0, green))
	for _, e := range s.news() {
		all, unread = all || e.Green, max(unread, e.Unread)
	}
	checks, _ := s.channel.Checks(s.t.Context(), s.lookUp(1))
	if passed, unread := channel.Passed(checks); all != (passed && unread == "") {
		s.t.Errorf("green is %v, and the checks are %+v", all, checks)
	}
	return all, unread
}

func TestChecksThatCannotBeReadHaveNotPassed(t *testing.T) {
	for denied, want := range map[string][]string{
		"checks":   {"read the Actions runs and commit statuses", "cannot read other apps' checks", "classic token", `"Checks: read"`},
		"statuses": {"cannot read commit statuses", `"Commit statuses: read"`},
	} {
		eitherWay(t, func(t *testing.T, s *scene) {
			s.Denied = []string{denied}
			s.ownPull()
			for range 2 {
				all, unread := s.pass()
				if wantText(t, unread, want...); all {
					t.Errorf("green with no permission for %s", denied)
				}
			}
			if told := s.hub.Warnings(); len(told) != 1 || !strings.Contains(told[0], want[len(want)-1]) {
				t.Errorf("the owner was told %q", told)
			}
			s.Run(ownRun(1, red))
			if _, unread := s.pass(); unread != "" {
				t.Errorf("beside a failed run, it says %q", unread)
			}
		})
	}
}

func TestAFailureThatOnlyAWebhookToldOfStillCounts(t *testing.T) {
	s := newScene(t)
	s.Denied = []string{"checks"}
	s.ownPull()
	for _, conclusion := range []string{"failure", "success"} {
		s.SetCheck(first, "scan", conclusion)
		if _, unread := s.pass(); (unread != "") != (conclusion == "success") {
			t.Errorf("after a %s, it says %q", conclusion, unread)
		}
		checks, _ := s.channel.Checks(t.Context(), s.lookUp(1))
		if passed, _ := channel.Passed(checks); passed != (conclusion == "success") {
			t.Errorf("after a %s, the checks are %+v", conclusion, checks)
		}
	}
}

func TestChecksAreAskedForAgainAfterGitHubFails(t *testing.T) {
	for state, want := range map[string]int{"success": 1, "failure": 0} {
		eitherWay(t, func(t *testing.T, s *scene) {
			s.ownPull()
			s.SetStatus(first, "scan", state)
			s.Intercept(func(w http.ResponseWriter, r *http.Request, api http.Handler) {
				if strings.HasSuffix(r.URL.Path, "/status") {
					w.WriteHeader(http.StatusBadGateway)
				} else {
					api.ServeHTTP(w, r)
				}
			})
			askAgain := func() []channeltest.Stored {
				if err := s.start(s.Config()).channel.settler.AskAgain(t.Context()); err != nil {
					t.Fatal(err)
				}
				return s.news()
			}
			if all, _ := s.pass(); all || len(askAgain()) > 0 {
				t.Error("there is a verdict while GitHub fails")
			}
			s.Intercept(nil)
			news := askAgain()
			if len(news) != want || want == 1 && (!news[0].Green || news[0].Commit != first || news[0].Thread.Key != "github:"+repo+"#1") {
				t.Errorf("beside a %s, the news is %+v", state, news)
			}
			s.Requests()
			if err := s.channel.settler.AskAgain(t.Context()); err != nil || len(s.Requests()) > 0 {
				t.Errorf("it went on asking, and got %v", err)
			}
		})
	}
}

func TestGreenWaitsForWhatIsHardToSee(t *testing.T) {
	others := func(s *scene, n int) {
		for range n {
			s.Advance(time.Hour)
			s.Run(Run{Actor: "sam", Branch: "main", Commit: second, Jobs: green})
		}
	}
	for name, act := range map[string]func(*scene){
		"a status on a later page": func(s *scene) {
			for i, state := range []string{"success", "success", "failure"} {
				s.SetStatus(first, fmt.Sprint(i), state)
			}
		},
		"a check on a later page": func(s *scene) {
			for i, conclusion := range []string{"success", "success", "failure"} {
				s.SetCheck(first, fmt.Sprint(i), conclusion)
			}
		},
		"a check past the last page that is read": func(s *scene) {
			for i := range 2*maxPages + 1 {
				s.SetStatus(first, fmt.Sprint(i), "success")
			}
		},
		"a stale check": func(s *scene) { s.SetCheck(first, "scan", "stale") },
		"a run that the index lacks": func(s *scene) {
			s.Run(ownRun(1, green))
			s.Advance(time.Hour)
			s.Run(Run{Actor: githubtest.Owner, Branch: "earshot/wkr_abc", Commit: first, Workflow: 2, Held: true})
			s.Run(Run{Actor: "sam", Branch: "main", Commit: second, Jobs: green})
		},
		"an old run that the index has as passed": func(s *scene) {
			old := s.Run(ownRun(1, green))
			others(s, 6)
			s.Rerun(old, red)
			s.Intercept(func(w http.ResponseWriter, r *http.Request, api http.Handler) {
				if strings.HasSuffix(r.URL.Path, "/check-runs") { // a job that is not queued yet has none
					_, _ = io.WriteString(w, `{"total_count": 0, "check_runs": []}`)
				} else {
					api.ServeHTTP(w, r)
				}
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.PageSize = 2
			s.ownPull()
			act(s)
			s.Deliveries()
			if all, _ := s.pass(); all {
				t.Error("it is green")
			}
		})
	}
	s := newScene(t)
	s.PageSize = 2
	s.ownPull()
	s.Run(ownRun(0, red))
	s.Run(ownRun(1, green))
	others(s, 6)
	s.Deliveries()
	if all, unread := s.pass(); !all {
		t.Errorf("not green once the failed workflow has passed: %s", unread)
	}
}

func TestARunUnderWayHasNotPassedWithItsFirstJobs(t *testing.T) {
	run := workflowRun{progress: progress{Name: "CI", Status: "in_progress"}}
	if passed, _ := channel.Passed(run.checks([]progress{{Name: "build", Conclusion: "success"}})); passed {
		t.Error("it has passed")
	}
}

func TestADiffThatGitHubCutsSaysSo(t *testing.T) {
	s := newScene(t)
	pull := s.lookUp(s.samsPull())
	s.SetDiff(second, make([]githubtest.File, 300)...)
	if files, err := s.channel.Diff(t.Context(), pull, second); len(files) != 300 || !errors.Is(err, channel.ErrPartial) {
		t.Errorf("got %d files, %v", len(files), err)
	}
}

func TestCheckNamesThePermissionsForStatusesAndChecks(t *testing.T) {
	s := newScene(t)
	s.Denied = []string{"checks", "statuses"}
	report, _ := s.channel.Check(t.Context(), repo)
	wantText(t, report.Wanted, `"Commit statuses: read"`, `"Checks: read", which a fine-grained token cannot have`, `scope "repo"`)
	report, _ = s.start(s.AppConfig()).channel.Check(t.Context(), repo)
	wantText(t, report.Wanted, `App the permission "Commit statuses: read"`, `App the permission "Checks: read"`)
	wantText(t, s.channel.get(t.Context(), repo, "/commits/main/check-runs", nil), "not accessible by integration", "needs checks=read")

	s.Denied = nil
	s.Intercept(func(w http.ResponseWriter, r *http.Request, api http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/status") {
			w.WriteHeader(http.StatusBadGateway)
		} else {
			api.ServeHTTP(w, r)
		}
	})
	report, _ = s.channel.Check(t.Context(), repo)
	wantText(t, report.Wanted, `"Commit statuses: read" could not be tried`)
}
