package github

import (
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/github/githubtest"
	"earshot/internal/record"
)

func TestFailedJobWakesOnceWithItsLog(t *testing.T) {
	eitherWay(t, func(t *testing.T, s *scene) {
		s.samsPull()
		s.Run(Run{Actor: "sam", Branch: "add", Commit: first, Jobs: append(green, red...)})
		e := s.wakes(1)[0]
		wantText(t, e.Summary, "PR #1", "TestAdd")
		wantText(t, e.Text, "got 3, want 4")
		if e.Kind != record.KindCIFailed || e.Receipt.ThreadID != "thr_pr_1" || string(e.Body) != red[0].Log || e.Commit != first || e.ReplyTo != repo+"#1" {
			t.Errorf("got %+v", e)
		}
		s.Run(Run{Actor: "sam", Branch: "add", Commit: first, Jobs: red})
		s.wakes(1)
	})
}

func TestFailedJobWakesOnceInAnyOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 24 {
		s := newScene(t)
		if i%2 == 0 {
			s.withoutToken()
		}
		s.samsPull()
		s.Run(Run{Actor: "sam", Branch: "add", Commit: first, Jobs: red})
		deliveries := s.Deliveries()
		for _, next := range random.Perm(len(deliveries)) {
			if _, err := s.receive(deliveries[next]); err != nil {
				t.Fatal(err)
			}
		}
		s.wakes(1)
	}
}

func TestFailureIsStoredWhenGitHubIsAway(t *testing.T) {
	s := newScene(t)
	s.samsPull()
	s.Run(Run{Actor: "sam", Branch: "add", Commit: first, Jobs: red})
	s.Intercept(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(http.StatusBadGateway) })
	wantText(t, s.wakes(1)[0].Text, `"Run test" failed`, "could not be fetched", "502")
}

func TestCIBeforeItsPullRequest(t *testing.T) {
	s := newScene(t).withoutToken()
	s.Run(Run{Actor: "sam", Branch: "add", Commit: first, Jobs: red})
	early := s.wakes(1)[0]
	s.samsPull()
	if claims := s.one("pr_opened").Thread.Claims; len(claims) != 1 || claims[0] != early.Thread.Key {
		t.Errorf("the pull request claims %v, not %s", claims, early.Thread.Key)
	}

	s.Open(Topic{Author: "sam", Title: "Its webhook is lost", Branch: "lost", Head: second})
	s.Deliveries()
	s.Run(Run{Actor: "sam", Branch: "lost", Commit: second, Jobs: red})
	if receipt, err := s.receive(s.Deliveries()[1]); err != nil || receipt.ThreadID != "thr_pr_2" || !receipt.Woke {
		t.Errorf("got %+v, %v", receipt, err)
	}
}

func TestForkPullRequestIsFoundByCommit(t *testing.T) {
	s := newScene(t)
	s.Open(Topic{Author: "sam", Title: "From a fork", Fork: "sam", Branch: "main", Head: first})
	s.Deliveries()
	s.Run(Run{Actor: "sam", Fork: "sam", Branch: "main", Commit: first, Jobs: red})
	if e := s.wakes(1)[0]; e.Receipt.ThreadID != "thr_pr_1" || e.Thread.Ref != "refs/pull/1/head" || e.Branch != "" {
		t.Errorf("got %+v", e)
	}
}

func TestDefaultBranchIsTrustedWhoeverMerged(t *testing.T) {
	eitherWay(t, func(t *testing.T, s *scene) {
		s.Push("merge-queue[bot]", "main", first)
		s.Open(Topic{Author: "mallory", Title: "Same commit", Fork: "mallory", Branch: "copy", Head: first})
		s.Run(Run{Actor: "merge-queue[bot]", Branch: "main", Commit: first, Jobs: red})
		if e := s.wakes(1)[0]; e.Trust != channel.Trusted || e.Thread.Ref != "refs/heads/main" || !strings.HasPrefix(e.Receipt.ThreadID, "thr_commit_") {
			t.Errorf("went to %s: %+v", e.Receipt.ThreadID, e.Thread)
		}
		s.Run(Run{Actor: "mallory", Event: "issue_comment", Branch: "main", Commit: first, Jobs: red})
		s.wakes(0)
	})
}

func TestTrustCannotBeBorrowed(t *testing.T) {
	for name, act := range map[string]func(*scene){
		"a fork's branch is named main, and a maintainer runs it": func(s *scene) {
			s.Run(Run{Actor: "sam", Fork: "mallory", Branch: "main", Commit: second, Jobs: red})
		},
		"a maintainer opens a pull request from a stranger's fork": func(s *scene) {
			s.Open(Topic{Author: "sam", Title: "Theirs", Fork: "mallory", Branch: "add", Head: second})
			s.Run(Run{Actor: "sam", Fork: "mallory", Branch: "add", Commit: second, Jobs: red})
		},
		"a stranger pushes, and a maintainer runs it": func(s *scene) {
			s.Push("mallory", "add", second)
			s.Run(Run{Actor: "sam", Branch: "add", Commit: second, Jobs: red})
		},
		"the news of a stranger's push is lost": func(s *scene) {
			s.Push("mallory", "add", second)
			s.Deliveries()
			s.Run(Run{Actor: "mallory", Branch: "add", Commit: second, Jobs: red})
		},
	} {
		t.Run(name, func(t *testing.T) {
			eitherWay(t, func(t *testing.T, s *scene) {
				s.samsPull()
				s.news()
				act(s)
				failures := 0
				for _, e := range s.news() {
					if e.Kind != record.KindCIFailed {
						continue
					}
					failures++
					byThread := e.Trust == channel.ByThread && s.hub.Trusts(Source, e.Thread.Author)
					if e.Receipt.Woke || byThread {
						t.Errorf("trusted: %s (%s)", e.Summary, e.Key)
					}
				}
				if failures == 0 {
					t.Error("no failure was stored")
				}
			})
		})
	}
}

func TestStrangersPushCountsUntilATrustedOne(t *testing.T) {
	eitherWay(t, func(t *testing.T, s *scene) {
		n := s.samsPull()
		s.Push("mallory", "add", second)
		s.news()
		s.Comment(Comment{Author: "sam", Number: n, Body: "hm"})
		if e := s.wakes(1)[0]; e.Thread.Author != "mallory" {
			t.Errorf("the code counts as %s's", e.Thread.Author)
		}
		s.Push("sam", "add", third)
		s.Run(Run{Actor: "sam", Branch: "add", Commit: third, Jobs: red})
		s.wakes(1)
	})
}

func TestCIOnTheAppsOwnPullRequestWakes(t *testing.T) {
	eitherWay(t, func(t *testing.T, s *scene) {
		s.start(s.AppConfig())
		s.Push(githubtest.Bot, "earshot/wkr_abc", first)
		if _, err := s.channel.OpenPull(t.Context(), channel.Draft{Repo: repo, Branch: "earshot/wkr_abc", Title: "Fix"}); err != nil {
			t.Fatal(err)
		}
		s.Run(Run{Actor: githubtest.Bot, Branch: "earshot/wkr_abc", Commit: first, Jobs: red})
		if e := s.wakes(1)[0]; e.Receipt.ThreadID != "thr_pr_1" {
			t.Errorf("went to %s", e.Receipt.ThreadID)
		}
	})
}

func TestFailureAfterAFastForwardIsNotTheClosedPullRequests(t *testing.T) {
	eitherWay(t, func(t *testing.T, s *scene) {
		n := s.samsPull()
		s.news()
		s.Merge("sam", n)
		s.Push("sam", "main", first)
		s.Run(Run{Actor: "sam", Branch: "main", Commit: first, Jobs: red})
		if e := s.wakes(1)[0]; e.Receipt.ThreadID == "thr_pr_1" {
			t.Error("it went to the merged pull request")
		}
	})
}
