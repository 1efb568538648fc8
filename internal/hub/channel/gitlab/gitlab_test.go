package gitlab

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/channeltest"
	"earshot/internal/hub/channel/forge"
	"earshot/internal/hub/channel/gitlab/gitlabtest"
	"earshot/internal/record"
	"earshot/internal/testenv"
)

var first, second = strings.Repeat("a", 40), strings.Repeat("b", 40)

// hostile has each way of writing a command that GitLab obeys.
const hostile = "/close\nThe log says:\n/merge\n\r/approve\n/\rrebase\n/LABEL ~bug\r\n/ready\f\n@all"

func request(more object) object {
	mr := object{"iid": 4, "title": "Add", "state": "opened", "source_branch": "add", "source_project_id": 1, "target_project_id": 1, "last_commit": object{"id": first}}
	maps.Copy(mr, more)
	return mr
}

func (s *scene) change(by string, fields object) channeltest.Stored {
	return s.deliver("merge_request", by, object{"object_attributes": request(fields)})[0]
}

func TestEverySampleGetsItsThreadAndASummary(t *testing.T) {
	dir := testenv.Samples(t, "gitlab-webhooks")
	want := map[string]string{
		"build":                 "store gitlab:gitlab-org/gitlab-test@2293ada",
		"job":                   "store gitlab:gitlab-org/gitlab-test@2293ada",
		"comment-commit":        "wake gitlab:gitlabhq/gitlab-test@cfe32cf",
		"comment-issue":         "wake gitlab:gitlab-org/gitlab-test#17",
		"comment-merge-request": "wake gitlab:gitlab-org/gitlab-test!1",
		"deployment":            "tell gitlab:root/test-deployment-webhooks",
		"issue":                 "tell gitlab:gitlabhq/gitlab-test#23",
		"merge-request":         "tell gitlab:gitlabhq/gitlab-test!1",
		"pipeline":              "tell gitlab:gitlab-org/gitlab-test!1",
		"push":                  "tell gitlab:mike/diaspora",
		"release":               "tell gitlab:gitlab-org/release-webhook-example",
		"tag":                   "store gitlab:jsmith/example",
	}
	s := newScene(t)
	for name, outcome := range want {
		body, err := os.ReadFile(filepath.Join(dir, name+"-event.json"))
		s.hub, s.section.Token = channeltest.New("root"), ""
		if _, refusal := s.start().receive(body); err != nil || refusal != nil {
			t.Fatal(name, err, refusal)
		}
		e := s.hub.Events()[0]
		t.Log(e.Summary)
		if got := fmt.Sprint(e.Gate, " ", e.Thread.Key); !strings.HasPrefix(got, outcome) || len(e.Summary) < 20 || e.Why == "" || e.ReplyTo != "" {
			t.Errorf("%s: %s: %s", name, got, e.Summary)
		}
	}
}

func TestTokenAndSignature(t *testing.T) {
	s, body, key := newScene(t), []byte(`{"object_kind": "wiki_page", "object_attributes": 7}`), []byte(rand.Text())
	signed := func(at time.Time) http.Header {
		mac := hmac.New(sha256.New, key)
		fmt.Fprintf(mac, "id.%d.%s", at.Unix(), body)
		return http.Header{"Webhook-Id": {"id"}, "Webhook-Timestamp": {fmt.Sprint(at.Unix())}, "Webhook-Signature": {"v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))}}
	}
	signing := "whsec_" + base64.StdEncoding.EncodeToString(key)
	for i, tc := range []struct {
		secret, signing string
		header          http.Header
		want            error
	}{
		{"", "", http.Header{"X-Gitlab-Token": {""}}, channel.ErrSignature},
		{"s", "", http.Header{"X-Gitlab-Token": {"x"}}, channel.ErrSignature},
		{"s", signing, http.Header{"X-Gitlab-Token": {"s"}}, channel.ErrSignature},
		{"", signing, signed(time.Now().Add(-time.Hour)), channel.ErrSignature},
		{"", signing, signed(time.Now()), nil},
		{"s", "", http.Header{"X-Gitlab-Token": {"s"}, "Idempotency-Key": {"id"}}, nil},
	} {
		s.section.WebhookSecret, s.section.SigningToken = tc.secret, tc.signing
		if _, err := s.start().channel.Receive(t.Context(), tc.header, body); !errors.Is(err, tc.want) {
			t.Errorf("case %d: got %v", i, err)
		}
	}
	if events := s.hub.Events(); len(events) != 1 || events[0].Gate != record.StoreOnly {
		t.Errorf("stored %+v", events)
	}
}

func TestMalformedDeliveriesAreRefused(t *testing.T) {
	s := newScene(t)
	for _, body := range []string{
		``, `[]`, `null`, `{"object_kind": "note"}`,
		`{"object_kind": "note", "project": {"path_with_namespace": "a/../b"}}`,
		`{"object_kind": "build", "sha": "-x", "project": {"path_with_namespace": "a/b"}}`,
		`{"object_kind": "merge_request", "project": {"path_with_namespace": "a/b"}}`,
	} {
		if _, err := s.receive([]byte(body)); !errors.Is(err, channel.ErrMalformed) {
			t.Errorf("%s: got %v", body, err)
		}
	}
}

func TestStandingDown(t *testing.T) {
	s := newScene(t)
	for i, tc := range []struct {
		fields object
		want   bool
	}{
		{object{"action": "update"}, false},
		{object{"action": "update", "oldrev": second, "source_branch": "earshot/wkr_abc"}, true},
		{object{"action": "update", "oldrev": second, "updated_at": "2026-01-02 10:00:00 UTC"}, true},
		{object{"action": "update", "oldrev": second, "updated_at": "2026-01-02T09:00:00Z"}, false},
		{object{"action": "merge", "state": "merged"}, true},
	} {
		if e := s.change("sam", tc.fields); e.StandDown != tc.want {
			t.Errorf("case %d: %s: stands down %v", i, e.Summary, e.StandDown)
		}
	}
}

func TestOwnWorkAndRepeatedSuccessAreEchoes(t *testing.T) {
	s := newScene(t)
	_ = s.channel.ExpectPush(t.Context(), repo, second)
	if e := s.change("sam", object{"action": "update", "oldrev": first, "last_commit": object{"id": second}}); !e.Echo {
		t.Errorf("our own push is no echo: %s", e.Summary)
	}
	if e := s.change("sam", object{"action": "update", "oldrev": second}); e.Echo {
		t.Errorf("a person's push is an echo: %s", e.Summary)
	}
	passed := object{"ref": "add", "sha": first, "pipeline_id": 9, "build_id": 1, "build_name": "test", "build_status": "success"}
	if e := s.deliver("build", "sam", passed)[0]; !e.Echo {
		t.Errorf("a success that its pipeline repeats is no echo: %s", e.Summary)
	}
}

func TestMentionIsAnsweredOnceInItsDiscussion(t *testing.T) {
	s := newScene(t)
	mr := s.openRequest(gitlabtest.Topic{})
	question := s.Comment(gitlabtest.Note{On: mr, Author: "sam", Body: "@earshot why?", Path: "add.go", OldLine: 3})
	asked := s.news()[0]
	if !asked.Receipt.Woke || !strings.HasPrefix(asked.Text, `On "add.go", the removed line 3:`) || len(s.Notes()[0].Reactions) != 1 {
		t.Fatalf("got %+v, with %+v", asked, s.Notes())
	}
	message := channel.Message{ID: "out_1", To: asked.ReplyTo, Text: hostile}
	mend := s.loseAnswers()
	if _, err := s.channel.Send(t.Context(), message); err == nil || forge.IsPermanent(err) {
		t.Fatalf("got %v", err)
	}
	mend()
	message.Retry = true
	if _, err := s.start().channel.Send(t.Context(), message); err != nil || len(s.Notes()) != 2 {
		t.Fatalf("posted %+v: %v", s.Notes(), err)
	}
	if answer := s.Notes()[1]; answer.Discussion != question.Discussion || len(s.Commands()) > 0 || strings.Contains(answer.Body, "@all") {
		t.Errorf("posted %+v, which set off %q", answer, s.Commands())
	}
	if echo := s.news()[0]; echo.Gate != record.StoreOnly {
		t.Errorf("the echo's gate is %s", echo.Gate)
	}
}

func TestSendToOtherAddresses(t *testing.T) {
	s := newScene(t)
	s.openRequest(gitlabtest.Topic{})
	for to, works := range map[string]bool{repo + "!1": true, repo + "@" + first: true, repo + "#1": false, "acme/../app!1": false} {
		if _, err := s.channel.Send(t.Context(), channel.Message{ID: "out_1", To: to, Text: "hi"}); (err == nil) != works || forge.IsPermanent(err) == works {
			t.Errorf("%s: got %v", to, err)
		}
	}
}

func TestAnEditBringsTheNewBase(t *testing.T) {
	e := newScene(t).change("sam", object{"action": "update", "target_branch": "release"})
	if e.Thread.Base != "release" || !e.Thread.Moved || !e.MayConflict {
		t.Errorf("it was edited to %+v", e.Thread)
	}
}

func TestTheEndOfADraftIsTold(t *testing.T) {
	s := newScene(t)
	s.Update("sam", s.openRequest(gitlabtest.Topic{Title: "Draft: Add"}), func(mr *gitlabtest.Topic) { mr.Title = "Add" })
	if e := s.news()[0]; e.Gate != record.Tell || !strings.Contains(e.Summary, "ended the draft of MR !1") {
		t.Errorf("got %s: %s", e.Gate, e.Summary)
	}
}
