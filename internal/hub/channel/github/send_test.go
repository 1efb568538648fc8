package github

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/forge"
	"earshot/internal/hub/channel/github/githubtest"
)

func (s *scene) send(message channel.Message) Comment {
	s.t.Helper()
	if _, err := s.channel.Send(s.t.Context(), message); err != nil {
		s.t.Fatal(err)
	}
	comments := s.Comments()
	return comments[len(comments)-1]
}

func TestReplyJoinsItsThreadAndItsEchoWakesNobody(t *testing.T) {
	eitherWay(t, func(t *testing.T, s *scene) {
		n := s.samsPull()
		top := s.Comment(Comment{Author: "sam", Number: n, Path: "add.go", Body: "why?"})
		s.Comment(Comment{Author: "sam", Number: n, Path: "add.go", Body: "and this?", InReplyTo: top})
		reply := s.send(channel.Message{ID: "out_1", To: s.wakes(2)[1].ReplyTo, Text: "Ask @everyone, or @earshot."})
		if reply.InReplyTo != top || strings.Contains(reply.Body, "@e") {
			t.Errorf("posted %+v", reply)
		}
		for _, e := range s.news() {
			if e.Kind != forge.KindEcho {
				t.Errorf("came back as %s", e.Kind)
			}
		}
		// The token is the owner's, whose own words count, also when they quote ours.
		s.Comment(Comment{Author: githubtest.Owner, Number: n, Body: "> " + reply.Body + "\n\nNo."})
		s.wakes(1)
	})
}

func TestLongReplyIsSentOnceAcrossALostAnswer(t *testing.T) {
	s := newScene(t)
	s.PageSize = 2
	n := s.samsPull()
	message := channel.Message{ID: "out_1", To: repo + "#1", Text: "```\n" + strings.Repeat("a line of a long log\n", 8000) + "```", Queued: time.Now()}
	s.Comment(Comment{Author: "mallory", Number: n, Body: forge.Marker("out_1", 3)})
	s.Intercept(func(w http.ResponseWriter, r *http.Request, api http.Handler) {
		if len(s.Comments()) < 2 {
			api.ServeHTTP(w, r)
			return
		}
		api.ServeHTTP(httptest.NewRecorder(), r)
		w.WriteHeader(http.StatusBadGateway)
	})
	if _, err := s.channel.Send(t.Context(), message); err == nil || forge.IsPermanent(err) {
		t.Fatalf("got %v", err)
	}
	s.Intercept(nil)
	message.Retry = true
	s.start(s.Config()).send(message)
	s.send(message)
	lines := 0
	for i, c := range s.Comments()[1:] {
		if lines += strings.Count(c.Body, "long log"); !strings.HasPrefix(c.Body, forge.Marker("out_1", i+1)) || strings.Count(c.Body, "```") != 2 {
			t.Errorf("part %d starts %.60q", i+1, c.Body)
		}
	}
	if lines != 8000 {
		t.Errorf("%d lines were posted", lines)
	}
}

func TestOtherAddresses(t *testing.T) {
	s := newScene(t)
	s.samsPull()
	if c := s.send(channel.Message{ID: "out_1", To: repo + "#1/review/9", Text: "its thread is gone"}); c.Number != 1 || c.Path != "" {
		t.Errorf("posted %+v", c)
	}
	c := s.send(channel.Message{ID: "out_2", To: repo + "@" + first, Text: "May I?", Approval: "apr_x", Retry: true})
	if wantText(t, c.Body, "earshot approve apr_x"); c.Commit != first {
		t.Errorf("posted %+v", c)
	}
}

func TestFailuresThatNoRetryMends(t *testing.T) {
	s := newScene(t)
	s.samsPull()
	try := func(to, text, hint string) {
		t.Helper()
		_, err := s.channel.Send(t.Context(), channel.Message{ID: "out_1", To: to, Text: text})
		if wantText(t, err, hint); !forge.IsPermanent(err) {
			t.Errorf("%v is not permanent", err)
		}
	}
	try(repo+"#9", "hi", "does not exist")
	try("octo/../x#1", "hi", "OWNER/REPO")
	try("nowhere", "hi", "not an address")
	try(repo+"#1", " ", "empty")
	s.Token = "wrong"
	s.start(s.Config())
	try(repo+"#1", "hi", "expired")
	s.withoutToken()
	try(repo+"#1", "hi", "set token")
}

func TestAppKeepsItsTokenUntilItIsRefused(t *testing.T) {
	s := newScene(t)
	s.samsPull()
	s.start(s.AppConfig())
	for i := range 4 {
		if i == 2 {
			s.RevokeAppTokens()
		}
		if c := s.send(channel.Message{ID: fmt.Sprint(i), To: repo + "#1", Text: "hi"}); c.Author != githubtest.Bot {
			t.Errorf("posted as %s", c.Author)
		}
	}
	if grants := strings.Count(fmt.Sprint(s.Requests()), "access_tokens"); grants != 2 {
		t.Errorf("asked for %d tokens", grants)
	}
	s.Comment(Comment{Author: githubtest.Bot, Number: 1, Body: "unmarked"})
	s.hub.Trusted = append(s.hub.Trusted, githubtest.Bot)
	s.wakes(0)
}

func TestOpenPullIsIdempotent(t *testing.T) {
	for _, noDrafts := range []bool{false, true} {
		s := newScene(t)
		s.NoDrafts = noDrafts
		draft := channel.Draft{Repo: repo, Branch: "earshot/wkr_abc", Title: strings.Repeat("Fix ", 100), Body: strings.Repeat("cc @sam\n", 10_000)}
		if _, err := s.channel.OpenPull(t.Context(), draft); !forge.IsPermanent(err) {
			t.Errorf("before the push: %v", err)
		}
		s.Push(githubtest.Owner, draft.Branch, first)
		for range 2 {
			pr, err := s.channel.OpenPull(t.Context(), draft)
			if err != nil || pr.Number != 1 || pr.Draft == noDrafts || pr.Thread.ID != "thr_pr_1" || pr.Base != "main" || !strings.HasSuffix(pr.URL, "/pull/1") {
				t.Fatalf("got %+v, %v", pr, err)
			}
		}
		s.Push(githubtest.Owner, draft.Branch, second)
		if pr, err := s.channel.Pull(t.Context(), repo, 1); err != nil || pr.Head != second || strings.Contains(s.Topics()[0].Body, "@sam") {
			t.Errorf("got %+v, %v", pr, err)
		}
	}
}

func TestCheckSaysWhatIsMissing(t *testing.T) {
	s := newScene(t)
	if report, err := s.channel.Check(t.Context(), repo); err != nil || len(report.Missing) > 0 || report.Login != githubtest.Owner {
		t.Errorf("got %+v, %v", report, err)
	}
	_, err := s.channel.Check(t.Context(), "octo/gone")
	wantText(t, err, "octo/gone", "may not see it")

	s.Denied = []string{"actions", "contents"}
	section := s.Config()
	section.Repos, section.WebhookSecret = nil, ""
	report, _ := s.start(section).channel.Check(t.Context(), repo)
	if wantText(t, report.Missing, "Actions: read", "Contents: read and write", "No events"); len(report.Missing) != 3 || len(s.Topics()) > 0 {
		t.Errorf("got %q", report.Missing)
	}
	if _, err := s.withoutToken().channel.Check(t.Context(), repo); !errors.Is(err, ErrNoToken) {
		t.Errorf("got %v", err)
	}
}
