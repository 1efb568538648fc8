package gitlab

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"testing"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/channeltest"
	"earshot/internal/hub/channel/gitlab/gitlabtest"
	"earshot/internal/record"
)

var (
	red   = []gitlabtest.Job{{Name: "test", Status: "failed", Log: trace}}
	green = []gitlabtest.Job{{Name: "test"}, {Name: "lint", Status: "failed", MayFail: true}}
)

// openRequest opens a merge request that Earshot hears of. By default it is sam's, from the branch add.
func (s *scene) openRequest(mr gitlabtest.Topic) string {
	mr.Author, mr.Title, mr.Branch, mr.Head = cmp.Or(mr.Author, "sam"), cmp.Or(mr.Title, "Add"), cmp.Or(mr.Branch, "add"), first
	defer s.news()
	return s.Open(mr)
}

func (s *scene) goAway() {
	s.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(http.StatusServiceUnavailable)
	})
}

// only delivers the queued webhooks of one kind, loses the rest, and returns the first event.
func (s *scene) only(kind string) channeltest.Stored {
	s.t.Helper()
	before := len(s.hub.Events())
	for _, d := range s.Deliveries() {
		if d.Kind != kind {
			continue
		} else if _, err := s.receive(d.Body); err != nil {
			s.t.Fatal(err)
		}
	}
	return s.hub.Events()[before]
}

func TestFailedJobWakesOnceWithItsLog(t *testing.T) {
	for _, order := range []func([]gitlabtest.Delivery){func([]gitlabtest.Delivery) {}, slices.Reverse[[]gitlabtest.Delivery]} {
		s := newScene(t)
		s.Run(gitlabtest.Pipeline{By: "sam", Request: s.openRequest(gitlabtest.Topic{}), Jobs: red})
		deliveries := s.Deliveries()
		order(deliveries)
		for _, d := range append(deliveries, deliveries...) {
			if _, err := s.receive(d.Body); err != nil {
				t.Fatal(err)
			}
		}
		events := s.hub.Events()
		if job := events[1]; len(events) != 3 || !job.Receipt.Woke || events[2].Receipt.Woke || job.Receipt.ThreadID != "thr_mr_1" ||
			string(job.Body) != trace || !strings.Contains(job.Summary, "TestAdd") || job.ReplyTo != repo+"!1" || job.Branch != "add" {
			t.Errorf("got %+v", events)
		}
	}
}

func TestTrustOfCI(t *testing.T) {
	type P = gitlabtest.Pipeline
	type T = gitlabtest.Topic
	onMain := P{By: "anyone", Branch: "main", Commit: first}
	for name, tc := range map[string]struct {
		setUp func(*scene) P
		want  bool
	}{
		"the default branch": {func(*scene) P { return onMain }, true},
		"sam's own fork":     {func(s *scene) P { return P{By: "anyone", Request: s.openRequest(T{Fork: "sam"})} }, true},
		"Earshot's push, under any name": {func(s *scene) P {
			_ = s.channel.ExpectPush(t.Context(), repo, first)
			return P{By: "deploy-key", Branch: "earshot/wkr_abc", Commit: first}
		}, true},
		"a maintainer runs a fork's main": {func(s *scene) P {
			return P{By: "sam", Request: s.openRequest(T{Author: "mallory", Fork: "mallory", Branch: "main"})}
		}, false},
		"sam offers a stranger's fork, unheard": {func(s *scene) P {
			return P{By: "sam", Request: s.Open(T{Author: "sam", Title: "Add", Fork: "mallory", Branch: "add", Head: first})}
		}, false},
		"a stranger's branch, unheard": {func(s *scene) P {
			s.Open(T{Author: "mallory", Title: "Add", Branch: "add", Head: first})
			return P{By: "sam", Branch: "add", Commit: first}
		}, false},
		"a stranger pushed": {func(s *scene) P {
			s.openRequest(T{})
			s.Push("mallory", "add", second)
			s.news()
			return P{By: "sam", Branch: "add", Commit: second}
		}, false},
		"a stranger pushed, unheard": {func(s *scene) P {
			mr := s.openRequest(T{})
			s.Push("mallory", "add", second)
			return P{By: "mallory", Request: mr}
		}, false},
	} {
		for _, kind := range []string{"build", "pipeline"} {
			s := newScene(t)
			p := tc.setUp(s)
			p.Jobs = red
			s.Run(p)
			// The hub for tests does not know who wrote a Thread's code.
			e := s.only(kind)
			if counts := e.Receipt.Woke || e.Thread.Author == "sam" && e.Trust == channel.ByThread; counts != tc.want {
				t.Errorf("%s, by its %s event: counts %v, as %s's", name, kind, counts, e.Author)
			}
		}
	}
}

func TestWithGitLabAwayANameIsNoProof(t *testing.T) {
	for _, pushed := range []bool{false, true} {
		s := newScene(t)
		s.goAway()
		if pushed {
			s.Push("anyone", "main", first)
			s.news()
		}
		s.Run(gitlabtest.Pipeline{By: "anyone", Branch: "main", Commit: first, Jobs: red})
		if e := s.only("build"); e.Receipt.Woke != pushed || (e.Branch == "main") != pushed {
			t.Errorf("with the push heard of (%v), it woke (%v) on %q", pushed, e.Receipt.Woke, e.Branch)
		}
	}
	s := newScene(t)
	s.goAway()
	job := object{"ref": "refs/merge-requests/8/head", "sha": first, "pipeline_id": 9, "build_id": 1, "build_status": "failed"}
	if e := s.deliver("build", "sam", job)[0]; e.Receipt.Woke {
		t.Errorf("a merge request that cannot be looked up counts as %s's", e.Author)
	}
}

func TestAForkCannotClaimACommitOfTheDefaultBranch(t *testing.T) {
	s := newScene(t)
	s.Push("sam", "main", first)
	s.Open(gitlabtest.Topic{Author: "mallory", Title: "Mine", Fork: "mallory", Branch: "main", Head: first})
	if events := s.news(); len(events[1].Thread.Claims) > 0 {
		t.Errorf("it claims %q", events[1].Thread.Claims)
	}
}

func TestAPipelineFindsItsMergeRequest(t *testing.T) {
	for name, p := range map[string]gitlabtest.Pipeline{
		"of its branch": {Branch: "add", Commit: second}, "of its own": {Request: "!2"}, "on merged results": {Request: "!2", MergedAs: merged},
	} {
		s := newScene(t)
		s.openRequest(gitlabtest.Topic{Author: "mallory", Fork: "mallory"})
		s.openRequest(gitlabtest.Topic{})
		s.Push("sam", "add", second)
		p.By, p.Jobs = "sam", red
		s.Run(p)
		if e := s.only("build"); !e.Receipt.Woke || e.Receipt.ThreadID != "thr_mr_2" || e.Commit != second || e.Thread.Head != second || !e.Thread.Moved {
			t.Errorf("a pipeline %s, before the push is heard of: %+v", name, e)
		}
	}
}

var merged = strings.Repeat("d", 40)

func TestAWatchedPassIsUnsettledUntilEveryPipelineHasPassed(t *testing.T) {
	s := newScene(t)
	s.hub.Awaited = []record.Kind{record.KindCIPassed}
	mr := s.openRequest(gitlabtest.Topic{Branch: "add"})
	settles := func(p gitlabtest.Pipeline) bool {
		p.By, p.Branch, p.Commit = "sam", "add", first
		s.Run(p)
		return slices.ContainsFunc(s.news(), func(e channeltest.Stored) bool { return e.Kind == record.KindCIPassed && !e.Echo && !e.Unsettled })
	}
	if settles(gitlabtest.Pipeline{Jobs: red}) || settles(gitlabtest.Pipeline{Request: mr, Jobs: green}) {
		t.Error("it is settled while the branch's pipeline has failed")
	}
	if !settles(gitlabtest.Pipeline{Jobs: green}) {
		t.Error("it is not settled with both passed")
	}
}

func TestGreenNeedsEveryPipeline(t *testing.T) {
	s := newScene(t)
	mr := s.openRequest(gitlabtest.Topic{Branch: "earshot/wkr_abc"})
	var last int64
	expect := func(want bool, when string, p gitlabtest.Pipeline) {
		t.Helper()
		p.By, p.Branch, p.Commit = "sam", "earshot/wkr_abc", first
		last = s.Run(p)
		if got := slices.ContainsFunc(s.news(), func(e channeltest.Stored) bool { return e.Green && e.Commit == first }); got != want {
			t.Errorf("%s, green is %v", when, got)
		}
	}
	expect(false, "on a commit that Earshot did not push", gitlabtest.Pipeline{Jobs: green})
	_ = s.channel.ExpectPush(t.Context(), repo, first)
	expect(false, "while it runs", gitlabtest.Pipeline{Jobs: []gitlabtest.Job{{Name: "lint"}, {Name: "test", Status: "running"}}})
	expect(false, "while the branch's runs", gitlabtest.Pipeline{Request: mr, Jobs: green})
	expect(true, "with both passed", gitlabtest.Pipeline{Jobs: green})
	parent := last
	expect(false, "on a failure", gitlabtest.Pipeline{Parent: parent, Jobs: red})
	expect(false, "while one that it started has failed", gitlabtest.Pipeline{Parent: parent, Jobs: green})
	expect(false, "while the branch's has started one that failed", gitlabtest.Pipeline{Request: mr, Jobs: green})
	expect(true, "once all have run again", gitlabtest.Pipeline{Jobs: green})
	expect(true, "on merged results", gitlabtest.Pipeline{Request: mr, MergedAs: merged, Jobs: green})
	s.goAway()
	expect(false, "with GitLab away", gitlabtest.Pipeline{Jobs: green})
	s.Intercept(nil)
	before := len(s.hub.Events())
	err := s.channel.settler.AskAgain(t.Context())
	if news := s.hub.Events()[before:]; err != nil || len(news) != 1 || !news[0].Green {
		t.Errorf("with GitLab back, got %v and %+v", err, news)
	}
}

func TestAFailedPipelineOnALaterPageOrOutOfSightIsNoPass(t *testing.T) {
	s := newScene(t)
	s.PageSize = 1
	mr := s.openRequest(gitlabtest.Topic{Branch: "earshot/wkr_abc"})
	_ = s.channel.ExpectPush(t.Context(), repo, first)
	expect := func(want bool, when string) {
		t.Helper()
		s.Run(gitlabtest.Pipeline{By: "sam", Request: mr, Jobs: green})
		checks, _ := s.channel.Checks(t.Context(), s.item(channel.SortPull, 1))
		passed, _ := channel.Passed(checks)
		if isGreen := slices.ContainsFunc(s.news(), func(e channeltest.Stored) bool { return e.Green }); isGreen != want || passed != want {
			t.Errorf("%s, green is %v, and the checks are %+v", when, isGreen, checks)
		}
	}
	s.Run(gitlabtest.Pipeline{By: "sam", Branch: "earshot/wkr_abc", Commit: first, Jobs: red})
	expect(false, "with the branch's pipeline failed")
	s.Run(gitlabtest.Pipeline{By: "sam", Branch: "earshot/wkr_abc", Commit: first, Jobs: green})
	expect(true, "with both passed")
	s.Intercept(func(w http.ResponseWriter, r *http.Request, api http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/pipelines") {
			http.Error(w, `{"message": "403 Forbidden"}`, http.StatusForbidden)
		} else {
			api.ServeHTTP(w, r)
		}
	})
	expect(false, "with the list refused")
	if told := s.hub.Warnings(); len(told) != 1 || !strings.Contains(told[0], "role Developer") {
		t.Errorf("the owner was told %q", told)
	}
}
