package github

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"earshot/internal/hub/channel/forge"
	"earshot/internal/hub/channel/github/githubtest"
	"earshot/internal/record"
)

// busy has runs of another workflow pass, an hour apart, and polls after each.
func (s *scene) busy(runs int) {
	for range runs {
		s.Advance(time.Hour)
		s.Run(Run{Actor: "sam", Branch: "main", Commit: third, Workflow: 1, Jobs: green})
		s.poll()
	}
}

func pagedScene(t *testing.T) *scene {
	s := pollingScene(t)
	s.PageSize = 3
	s.poll()
	return s
}

func TestAFailureIsHeardWhileTheIndexLacksIt(t *testing.T) {
	s := pagedScene(t)
	s.Run(Run{Actor: "sam", Branch: "main", Commit: first, Jobs: red})
	wantText(t, s.wakes(1)[0].Summary, "TestAdd")
}

func TestARunThatFailsDaysAfterItBeganIsHeardAtOnce(t *testing.T) {
	s := pagedScene(t)
	s.Run(Run{Actor: "sam", Branch: "main", Commit: first, Jobs: red, Running: true})
	s.busy(50)
	s.wakes(0)
	s.Finish(true)
	s.start(s.Config()).wakes(1)
}

func TestAFailedRerunOfAnOldRunIsHeardOnce(t *testing.T) {
	for _, restarts := range []bool{false, true} {
		s := pollingScene(t)
		s.PageSize = 3
		old := s.Run(Run{Actor: "sam", Branch: "main", Commit: first, Jobs: green})
		s.Run(Run{Actor: "sam", Branch: "main", Commit: second, Workflow: 2, Jobs: red})
		s.Advance(29 * 24 * time.Hour)
		s.poll()
		s.busy(12)
		s.Rerun(old, red)
		if s.Finish(true); restarts {
			s.start(s.Config())
		}
		// The first page is no sign of it, and the runs that come after must not move the cursor past it.
		s.busy(10)
		if e := s.wakes(1)[0]; e.Commit != first {
			t.Errorf("woke for %s", e.Summary)
		}
	}
}

func TestAnIdlePollStaysConditionalWithOldAndUnfinishedRuns(t *testing.T) {
	s := pagedScene(t)
	s.Run(Run{Actor: "sam", Branch: "main", Commit: first, Jobs: red, Running: true})
	s.busy(10)
	for range 8 {
		s.poll()
	}
	for range 5 {
		s.Requests()
		s.poll()
		if requests := s.Requests(); len(requests) != 9 || strings.Count(fmt.Sprint(requests), "304 ") != 9 {
			t.Fatalf("an idle poll made %v", requests)
		}
	}
}

func TestAnEarlierPassIsNoNewsToALaterWatch(t *testing.T) {
	s := pagedScene(t)
	s.busy(1)
	s.hub.Awaited = []record.Kind{record.KindCIPassed}
	s.Run(Run{Actor: "sam", Branch: "main", Commit: first, Jobs: red, Running: true})
	if news := s.news(); len(news) > 0 {
		t.Errorf("got:\n%s", outline(news))
	}
	if s.Finish(false); s.one("ci_passed").Unsettled {
		t.Error("the pass is unsettled")
	}
}

func TestAFaultLosesNoFailureOnAnOlderPage(t *testing.T) {
	s := pagedScene(t)
	old := s.Run(Run{Actor: "sam", Branch: "main", Commit: first, Jobs: green})
	s.busy(4)
	s.Rerun(old, red)
	s.Finish(true)
	s.Intercept(func(w http.ResponseWriter, r *http.Request, api http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/jobs") {
			w.WriteHeader(http.StatusBadGateway)
		} else {
			api.ServeHTTP(w, r)
		}
	})
	if err := s.channel.Poll(t.Context(), repo); err == nil {
		t.Error("the poll went well")
	}
	s.Intercept(nil)
	s.wakes(1)
}

func TestPollingGoesOnFromAnEarlierReleasesCursor(t *testing.T) {
	s := pollingScene(t)
	memory, start := forge.NewMemory(t.Context(), s.hub, Source, repo), time.Now()
	memory.Save("watch", "", repoState{Start: start.Add(-time.Hour)})
	memory.Save("cursor", "runs", cursor{ETag: `W/"filtered"`, Last: start.Add(time.Hour)})
	s.Run(Run{Actor: "sam", Branch: "main", Commit: first, Workflow: 1, Jobs: red})
	s.Advance(2 * time.Hour)
	s.Run(Run{Actor: "sam", Branch: "main", Commit: second, Jobs: red})
	if e := s.wakes(1)[0]; e.Commit != second {
		t.Errorf("woke for %s", e.Summary)
	}
}

func TestASuitesRunIsFoundWhileTheIndexLacksIt(t *testing.T) {
	s := newScene(t)
	s.Run(Run{Actor: "sam", Fork: "mallory", Branch: "patch", Commit: first, Jobs: red})
	for _, delivery := range s.Deliveries() {
		if delivery.Event != "check_suite" {
			continue
		}
		if _, err := s.receive(delivery); err != nil || s.one("ci_failed").Author != "mallory" {
			t.Errorf("got %v, and:\n%s", err, outline(s.hub.Events()))
		}
	}
}

func TestARefusedLookUpIsToldOnce(t *testing.T) {
	s := pagedScene(t)
	s.Denied = []string{"issues"}
	for _, branch := range []string{"a", "b"} {
		s.Open(Topic{Author: githubtest.Owner, Title: "Work", Branch: branch, Head: strings.Repeat(branch, 40)})
		s.poll()
	}
	if told := fmt.Sprint(s.hub.Warnings()); strings.Count(told, "lacks the permission issues=read") != 1 {
		t.Errorf("the owner was told %s", told)
	}
}
