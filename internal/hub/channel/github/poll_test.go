package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"earshot/internal/hub/channel"
	"earshot/internal/record"
)

func pollingScene(t *testing.T) *scene {
	s := newScene(t)
	s.sync = s.poll
	return s
}

func TestPollingSkipsHistoryAndCatchesUpAfterARestart(t *testing.T) {
	s := pollingScene(t)
	s.PageSize = 3
	n := s.samsPull()
	s.Comment(Comment{Author: "sam", Number: n, Body: "old"})
	s.Review("sam", n, "changes_requested", "old")
	s.Run(Run{Actor: "sam", Branch: "add", Commit: first, Jobs: red})
	if news := s.news(); len(news) > 0 {
		t.Fatalf("history was replayed:\n%s", outline(news))
	}
	for i := range 10 {
		s.Comment(Comment{Author: "sam", Number: n, Body: fmt.Sprint(i)})
		s.Advance(time.Hour)
	}
	for i, e := range s.start(s.Config()).wakes(10) {
		if e.Text != fmt.Sprint(i) {
			t.Errorf("comment %d is %q", i, e.Text)
		}
	}
	s.Requests()
	s.start(s.Config()).poll()
	if requests := s.Requests(); len(requests) != 7 || strings.Count(fmt.Sprint(requests), "304 ") != 7 {
		t.Errorf("an idle poll made %v", requests)
	}
}

func TestWebhookAndPollingMakeNoDuplicates(t *testing.T) {
	for _, webhookFirst := range []bool{true, false} {
		s := newScene(t)
		s.poll()
		for _, act := range []func(){
			func() { s.samsPull() },
			func() { s.Push("sam", "add", second) },
			func() { s.Comment(Comment{Author: "sam", Number: 1, Body: "a"}) },
			func() { s.Comment(Comment{Author: "sam", Number: 1, Path: "a.go", Body: "b"}) },
			func() { s.Run(Run{Actor: "sam", Branch: "add", Commit: second, Jobs: red}) },
			func() { s.Merge("sam", 1) },
		} {
			if act(); webhookFirst {
				s.sync()
			}
			s.poll()
			s.sync()
		}
		counts := map[record.Kind]int{}
		for _, e := range s.hub.Events() {
			counts[e.Kind]++
		}
		if got := fmt.Sprint(counts); got != "map[ci_failed:4 message:3 pr_merged:1 pr_opened:1 pr_pushed:1 push:1]" {
			t.Errorf("webhook first %v: %s", webhookFirst, got)
		}
		s.wakes(3)
	}
}

func TestPollingReportsRecoveryAndNotOldFailures(t *testing.T) {
	s := pollingScene(t)
	s.poll()
	s.Run(Run{Actor: "sam", Branch: "main", Commit: first, Jobs: green})
	if news := s.news(); len(news) > 0 {
		t.Errorf("a routine success was stored:\n%s", outline(news))
	}
	s.Run(Run{Actor: "sam", Branch: "main", Commit: second, Jobs: red})
	s.Run(Run{Actor: "sam", Branch: "main", Commit: third, Jobs: green})
	if news := s.news(); len(news) != 3 || news[0].Gate != record.Tell || news[2].Kind != record.KindCIPassed {
		t.Errorf("got:\n%s", outline(news))
	}
}

func TestPollingLosesNothingToAFault(t *testing.T) {
	for _, status := range []int{http.StatusBadGateway, http.StatusTooManyRequests} {
		s := pollingScene(t)
		s.poll()
		s.Comment(Comment{Author: "sam", Number: s.samsPull(), Body: "hello"})
		s.Intercept(func(w http.ResponseWriter, r *http.Request, api http.Handler) {
			if strings.HasSuffix(r.URL.Path, "/issues/1") {
				w.WriteHeader(status)
			} else {
				api.ServeHTTP(w, r)
			}
		})
		err := s.channel.Poll(t.Context(), repo)
		if _, limited := errors.AsType[channel.RateLimited](err); err == nil || limited != (status == http.StatusTooManyRequests) {
			t.Errorf("after %d: %v", status, err)
		}
		s.Intercept(nil)
		s.start(s.Config()).wakes(1)
	}
}

func TestListenGoesOnPastWhatItMayNotRead(t *testing.T) {
	s := pollingScene(t)
	s.Denied = []string{"actions"}
	s.poll()
	section := s.Config()
	section.Repos, section.PollEvery.Duration = []string{"octo/gone", repo}, 20*time.Millisecond
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	s.start(section)
	go func() { ended <- s.channel.Listen(ctx) }()
	s.samsPull()
	s.hub.Wait(t, 1)
	s.Comment(Comment{Author: "sam", Number: 1, Body: "hello"})
	s.hub.Wait(t, 2)
	stop()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Errorf("ended with %v", err)
	}
}

func TestANewBaseOrAMergeMayBringConflicts(t *testing.T) {
	eitherWay(t, func(t *testing.T, s *scene) {
		n := s.samsPull()
		if e := s.one("pr_opened"); e.Thread.Base != "main" || e.MayConflict {
			t.Errorf("it was opened as %+v", e.Thread)
		}
		s.Retarget("sam", n, "release")
		if e := s.one("pr_edited"); e.Thread.Base != "release" || !e.Thread.Moved || !e.MayConflict {
			t.Errorf("it was edited to %+v", e.Thread)
		}
		s.Merge("sam", n)
		if !s.one("pr_merged").MayConflict {
			t.Error("a merge calls for no check")
		}
	})
}
