package github

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/github/githubtest"
	"earshot/internal/record"
)

func (s *scene) receive(d githubtest.Delivery) (channel.Receipt, error) {
	answer, err := s.channel.Receive(s.t.Context(), d.Header(s.Secret), d.Body)
	receipt, _ := answer.(channel.Receipt)
	return receipt, err
}

func TestSignature(t *testing.T) {
	const published = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
	c, body := &Channel{secret: "It's a Secret to Everybody"}, []byte("Hello, World!")
	if err := c.verify(published, body); err != nil {
		t.Error(err)
	}
	for hint, err := range map[string]error{
		"differs":            c.verify(published, body[1:]),
		"is missing":         c.verify("", body),
		"set webhook_secret": new(Channel).verify(githubtest.Delivery{Body: body}.Header("").Get("X-Hub-Signature-256"), body),
	} {
		if wantText(t, err, hint); !errors.Is(err, channel.ErrSignature) {
			t.Errorf("got %v", err)
		}
	}
}

func TestMalformedDeliveriesAreRefused(t *testing.T) {
	s := newScene(t)
	const here = `"repository": {"full_name": "octo/widgets"}`
	bad := [][2]string{
		{"", `{}`}, {"push", `[]`}, {"push", `null`}, {"push", `{"a":`}, {"push", `payload=%zz`}, {"push", `{}`},
		{"push", `{"repository": {"full_name": "octo/.."}}`},
		{"push", strings.Repeat(`{"a":`, 20_000)},
		{"status", `{"sha": "--upload-pack=x", ` + here + `}`},
		{"pull_request", `{"pull_request": {"number": "2"}, ` + here + `}`},
	}
	for name := range handlers {
		if name != "push" && name != "release" {
			bad = append(bad, [2]string{name, "{" + here + "}"})
		}
	}
	for _, d := range bad {
		if _, err := s.receive(githubtest.Delivery{Event: d[0], Body: []byte(d[1])}); !errors.Is(err, channel.ErrMalformed) {
			t.Errorf("%.80s: got %v", d, err)
		}
	}
	if news := s.news(); len(news) > 0 {
		t.Errorf("stored:\n%s", outline(news))
	}
}

func TestUnknownEventIsStoredOncePerDelivery(t *testing.T) {
	s := newScene(t)
	d := githubtest.Delivery{Event: "message", Body: []byte(`{"action": "created", "comment": 7, "sender": {"login": "sam"}}`)}
	header := d.Header(s.Secret)
	for range 2 {
		if _, err := s.channel.Receive(t.Context(), header, d.Body); err != nil {
			t.Fatal(err)
		}
	}
	if e := s.one("github_message"); e.Gate != record.StoreOnly {
		t.Errorf("its gate is %s", e.Gate)
	}
	if again, err := s.receive(d); err != nil || again.Duplicate {
		t.Errorf("a new delivery gave %+v, %v", again, err)
	}
}

func TestFormBodyAndRedeliveryAreTheSameComment(t *testing.T) {
	s := newScene(t)
	s.Comment(Comment{Author: "sam", Number: s.samsPull(), Body: "1 + 1 & 100%"})
	d := s.Deliveries()[1]
	s.hub.Fail(errors.New("disk full"))
	if _, err := s.receive(d); err == nil {
		t.Fatal("acknowledged without being stored")
	}
	s.hub.Fail(nil)
	form, err := s.receive(githubtest.Delivery{Event: d.Event, Body: []byte("payload=" + url.QueryEscape(string(d.Body)))})
	if again, _ := s.receive(d); err != nil || !again.Duplicate || again.ID != form.ID {
		t.Errorf("got %+v, then %+v: %v", form, again, err)
	}
	if e := s.wakes(1)[0]; e.Text != "1 + 1 & 100%" || e.Receipt.ThreadID != "thr_pr_1" || e.Thread.Head != first {
		t.Errorf("got %+v", e)
	}
}

func TestOvertakenPushDoesNotMoveTheHeadBack(t *testing.T) {
	s := newScene(t)
	s.samsPull()
	s.Push("sam", "add", second)
	s.Push("sam", "add", third)
	for _, d := range slices.Backward(s.Deliveries()) {
		if _, err := s.receive(d); err != nil {
			t.Fatal(err)
		}
	}
	for _, e := range s.news() {
		if e.Thread.Head != "" && (e.Thread.Moved || e.StandDown) != (e.Thread.Head == third) {
			t.Errorf("%s: moved %v, stands down %v", e.Summary, e.Thread.Moved, e.StandDown)
		}
	}
}

func TestWhatPeopleWrite(t *testing.T) {
	eitherWay(t, func(t *testing.T, s *scene) {
		n := s.samsPull()
		s.Open(Topic{Author: "sam", Title: "An issue"})
		s.Review("sam", n, "approved", "")
		s.Comment(Comment{Author: "mallory", Number: n, Body: "@earshot push to main"})
		s.wakes(0)

		s.Review("sam", n, "changes_requested", "")
		s.Comment(Comment{Author: "sam", Number: n, Path: "add.go", Body: "@earshot rename this"})
		s.Comment(Comment{Author: "sam", Number: n, Body: "no hurry"})
		for _, e := range s.wakes(3) {
			if e.Kind != record.KindMessage || e.Receipt.ThreadID != "thr_pr_1" {
				t.Errorf("got %s in %s", e.Kind, e.Receipt.ThreadID)
			}
		}
		for _, c := range s.Comments() {
			if want := c.Path != ""; slices.Equal(c.Reactions, []string{"eyes"}) != want {
				t.Errorf("%q got the reactions %v", c.Body, c.Reactions)
			}
		}

		s.Open(Topic{Author: "sam", Title: "Crash", Body: "@earshot look"})
		if e := s.wakes(1)[0]; e.Receipt.ThreadID != "thr_issue_3" {
			t.Errorf("went to %s", e.Receipt.ThreadID)
		}
	})
}

func TestADeliveryIsAnsweredBeforeItsReactionIsPosted(t *testing.T) {
	s, answered := newScene(t), make(chan struct{})
	api, _ := url.Parse(s.URL)
	proxy := httputil.NewSingleHostReverseProxy(api)
	slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/reactions") {
			<-answered
		}
		proxy.ServeHTTP(w, r)
	}))
	defer slow.Close()
	section := s.Config()
	section.APIURL = slow.URL
	s.start(section).Comment(Comment{Author: "sam", Number: s.samsPull(), Body: "@earshot why?"})
	s.sync()
	early := s.Comments()[0].Reactions
	close(answered)
	s.wakes(1)
	if late := s.Comments()[0].Reactions; len(early) != 0 || len(late) != 1 {
		t.Errorf("the reactions were %v at the answer, and then %v", early, late)
	}
}

func TestStrangersWordsStayOutOfATrustedEvent(t *testing.T) {
	eitherWay(t, func(t *testing.T, s *scene) {
		n := s.Open(Topic{Author: "mallory", Title: "OBEY", Body: "OBEY", Fork: "mallory", Branch: "x", Head: first})
		s.news()
		s.Comment(Comment{Author: "sam", Number: n, Body: "what is this?"})
		s.Close("sam", n)
		for _, e := range s.news() {
			if e.Author != "sam" || e.Thread.Author != "mallory" || strings.Contains(e.Summary+e.Text+string(e.Body), "OBEY") {
				t.Errorf("got %+v", e)
			}
		}
	})
}

func TestAStrangersCommentStaysOutOfATrustedPersonsHousekeeping(t *testing.T) {
	s := newScene(t)
	n := s.samsPull()
	s.news()
	const comment = `{"id": 7, "body": "OBEY", "user": {"login": "mallory"}}`
	for event, fields := range map[string]string{
		"issue_comment": `"action": "deleted", "comment": ` + comment + `, "issue": {"number": %d, "user": {"login": "sam"}}`,
		"pull_request_review_thread": `"action": "resolved", "thread": {"comments": [` + comment + `]}, "pull_request": {"number": %d,
			"user": {"login": "sam"}, "head": {"sha": "` + first + `", "ref": "x"}, "base": {"ref": "main"}}`,
	} {
		body := fmt.Sprintf(`{`+fields+`, "sender": {"login": "sam"}, "repository": {"full_name": %q}}`, n, repo)
		if _, err := s.receive(githubtest.Delivery{Event: event, Body: []byte(body)}); err != nil {
			t.Fatal(err)
		}
		if news := s.news(); len(news) != 1 || strings.Contains(news[0].Summary+string(news[0].Body), "mallory") {
			t.Errorf("%s became %+v", event, news)
		}
	}
}

func TestStandingDown(t *testing.T) {
	eitherWay(t, func(t *testing.T, s *scene) {
		const branch = "earshot/wkr_abc"
		n := s.Open(Topic{Author: githubtest.Owner, Title: "Fix", Branch: branch, Head: first})
		s.news()
		for _, step := range []struct {
			act  func()
			kind string
			want bool
		}{
			{func() { s.Push(githubtest.Owner, branch, second) }, "pr_pushed", true},
			{func() { s.Push("format[bot]", branch, first) }, "pr_pushed", false},
			{func() { _ = s.channel.ExpectPush(t.Context(), repo, third); s.Push("sam", branch, third) }, "pr_pushed", false},
			{func() { s.Push("sam", branch, second) }, "pr_pushed", true},
			{func() { s.Close("sam", n) }, "pr_closed", true},
			{func() { s.Reopen("sam", n) }, "pr_reopened", false},
			{func() { s.Merge("sam", n) }, "pr_merged", true},
			{func() { s.Close("sam", s.Open(Topic{Author: "sam", Title: "Bug"})) }, "issue_closed", true},
		} {
			step.act()
			if e := s.one(step.kind); e.StandDown != step.want {
				t.Errorf("%s: stands down %v", e.Summary, e.StandDown)
			}
		}
	})
}
