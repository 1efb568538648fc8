package gitlab

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/channeltest"
)

const trace = "\x1b[32;1m$ go test ./...\x1b[0;m\n--- FAIL: TestAdd (0.00s)\n    add_test.go:9: got 3, want 4\nFAIL\nERROR: Job failed: exit code 1\n"

// A scene is a channel between a stand-in for GitLab and a hub that trusts sam,
// whose token it is.
type scene struct {
	t       *testing.T
	hub     *channeltest.Hub
	channel *Channel
	section Config

	mu sync.Mutex
	// posts holds a path under the project, and the text that was posted there.
	posts [][2]string
	// loseAnswers makes a post succeed and answer 502.
	loseAnswers bool
}

func newScene(t *testing.T) *scene {
	s := &scene{t: t, hub: channeltest.New("sam"), section: Config{Token: rand.Text(), WebhookSecret: rand.Text()}}
	mux, token := http.NewServeMux(), s.section.Token
	route := func(method, path string, serve func(http.ResponseWriter, *http.Request) any) {
		mux.HandleFunc(method+" /api/v4"+strings.Replace(path, "~", "/projects/{project}", 1), func(w http.ResponseWriter, r *http.Request) {
			s.mu.Lock()
			defer s.mu.Unlock()
			if r.Header.Get("Authorization") != "Bearer "+token {
				http.Error(w, `{"message":"401 Unauthorized"}`, http.StatusUnauthorized)
			} else if path != "/user" && r.PathValue("project") != "acme/tools/app" {
				http.NotFound(w, r)
			} else if answer := serve(w, r); answer != nil {
				_ = json.NewEncoder(w).Encode(answer)
			}
		})
	}
	route("GET", "/user", func(http.ResponseWriter, *http.Request) any { return object{"username": "sam"} })
	route("GET", "~/jobs/1/trace", func(w http.ResponseWriter, _ *http.Request) any { fmt.Fprint(w, trace); return nil })
	route("GET", "~/uploads/{secret}/{name}", func(w http.ResponseWriter, r *http.Request) any {
		fmt.Fprint(w, "the bytes of ", r.PathValue("name"))
		return nil
	})
	route("GET", "~/pipelines/50", func(http.ResponseWriter, *http.Request) any { return object{"source": "push", "ref": "main"} })
	route("GET", "~/merge_requests/4/discussions", s.listDiscussions)
	for _, path := range []string{"4/notes", "4/discussions/{id}/notes", "4/notes/{id}/award_emoji"} {
		route("POST", "~/merge_requests/"+path, s.post)
	}
	route("POST", "~/repository/commits/{sha}/discussions", s.post)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.section.APIURL = server.URL
	return s.start()
}

// listDiscussions has one on each page.
func (s *scene) listDiscussions(w http.ResponseWriter, r *http.Request) any {
	page, _ := strconv.Atoi(r.URL.Query().Get("page"))
	if page = max(page, 1); page > len(s.posts) {
		return []object{}
	}
	w.Header().Set("Link", fmt.Sprintf(`<http://%s%s?page=%d>; rel="next"`, r.Host, r.URL.EscapedPath(), page+1))
	return []object{{"notes": []object{{"body": s.posts[page-1][1], "author": object{"username": "sam"}}}}}
}

func (s *scene) post(w http.ResponseWriter, r *http.Request) any {
	var in struct{ Body, Name string }
	if json.NewDecoder(r.Body).Decode(&in) != nil || in.Body+in.Name == "" || utf8.RuneCountInString(in.Body) > 1_000_000 {
		w.WriteHeader(http.StatusBadRequest)
		return nil
	}
	s.posts = append(s.posts, [2]string{strings.TrimPrefix(r.URL.Path, "/api/v4/projects/acme/tools/app"), in.Body + in.Name})
	if s.loseAnswers {
		w.WriteHeader(http.StatusBadGateway)
	}
	return object{}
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

// deliver sends an event of the project, and returns the events that it added.
func (s *scene) deliver(kind, by string, fields object) []channeltest.Stored {
	s.t.Helper()
	fields["object_kind"], fields["user"] = kind, object{"username": by}
	fields["project"] = object{"path_with_namespace": "acme/tools/app", "default_branch": "main"}
	body, _ := json.Marshal(fields)
	before := len(s.hub.Events())
	if _, err := s.receive(body); err != nil {
		s.t.Fatal(err)
	}
	return s.hub.Events()[before:]
}
