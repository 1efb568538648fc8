package gitlab

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/channeltest"
	"earshot/internal/hub/channel/gitlab/gitlabtest"
)

const (
	repo  = gitlabtest.Project
	trace = "\x1b[32;1m$ go test ./...\x1b[0;m\n--- FAIL: TestAdd (0.00s)\n    add_test.go:9: got 3, want 4\nFAIL\nERROR: Job failed: exit code 1\n"
)

// A scene is a channel between the stand-in for GitLab and a hub that trusts sam, whose token it is.
type scene struct {
	*gitlabtest.Server
	t       *testing.T
	hub     *channeltest.Hub
	channel *Channel
	section Config
}

func newScene(t *testing.T) *scene {
	s := &scene{Server: gitlabtest.New(t), t: t, hub: channeltest.New("sam")}
	s.Login, s.PageSize, s.section = "sam", 2, Config{APIURL: s.URL, Token: s.Token, WebhookSecret: s.Secret}
	return s.start()
}

// news delivers the stand-in's webhooks, and returns the events that they added.
func (s *scene) news() []channeltest.Stored {
	s.t.Helper()
	before := len(s.hub.Events())
	s.Deliver(s.channel)
	s.channel.client.Reacting.Wait()
	return s.hub.Events()[before:]
}

// loseAnswers makes each write succeed and answer 502, until the function that it returns is called.
func (s *scene) loseAnswers() (mend func()) {
	s.Intercept(func(w http.ResponseWriter, r *http.Request, api http.Handler) {
		if r.Method != http.MethodGet {
			w.WriteHeader(http.StatusBadGateway)
			w = httptest.NewRecorder()
		}
		api.ServeHTTP(w, r)
	})
	return func() { s.Intercept(nil) }
}

func (s *scene) start() *scene {
	var err error
	if s.channel, err = New(s.section, s.hub, func(_ context.Context, ref string) (string, error) { return ref, nil }); err != nil {
		s.t.Fatal(err)
	}
	s.channel.client.WriteGap = 0
	return s
}

func (s *scene) receive(body []byte) (channel.Receipt, error) {
	answer, err := s.channel.Receive(s.t.Context(), http.Header{"X-Gitlab-Token": {s.section.WebhookSecret}, "Idempotency-Key": {rand.Text()}}, body)
	s.channel.client.Reacting.Wait()
	receipt, _ := answer.(channel.Receipt)
	return receipt, err
}

// deliver sends a handmade event of the project, and returns the events that it added.
func (s *scene) deliver(kind, by string, fields object) []channeltest.Stored {
	s.t.Helper()
	fields["object_kind"], fields["user"] = kind, object{"username": by}
	fields["project"] = object{"path_with_namespace": repo, "default_branch": "main"}
	body, _ := json.Marshal(fields)
	before := len(s.hub.Events())
	if _, err := s.receive(body); err != nil {
		s.t.Fatal(err)
	}
	return s.hub.Events()[before:]
}
