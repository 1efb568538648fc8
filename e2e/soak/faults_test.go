package soak

import (
	"context"
	"encoding/json"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"

	"earshot/e2e/rig"
	"earshot/internal/hub/model/modeltest"
)

// dice is a seeded source that the stand-ins' goroutines can share.
type dice struct {
	mu sync.Mutex
	*rand.Rand
}

// fault returns a number under sides. The low ones name faults, and do not come
// up once the run is over.
func (s *soak) fault(sides int) int {
	if s.calm.Load() {
		return sides
	}
	s.faults.mu.Lock()
	defer s.faults.mu.Unlock()
	return s.faults.IntN(sides)
}

func (s *soak) serveModel(ctx context.Context, req modeltest.Request) modeltest.Reply {
	s.keys.Search("a request to the model", req.Body)
	s.tally("model requests")
	reply := rig.Roles(playRouter, s.playWorker)(ctx, req)
	switch s.fault(60) {
	case 0:
		reply = modeltest.Reply{Status: http.StatusServiceUnavailable, Error: "No capacity for " + s.world.ModelKey}
	case 1:
		reply = modeltest.Reply{Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"1"}}}
	case 2:
		reply.Error = "Overloaded"
	case 3:
		reply.Break = true
	default:
		s.reach(modelAnswers)
		return reply
	}
	s.tally("provider errors and cut streams")
	return reply
}

// serveGitHub fails some comments before they are stored, and some after.
func (s *soak) serveGitHub(w http.ResponseWriter, r *http.Request, api http.Handler) {
	if r.Method != http.MethodPost || !strings.HasSuffix(r.URL.Path, "/comments") {
		api.ServeHTTP(w, r)
		return
	}
	fault, answer := s.fault(20), httptest.NewRecorder()
	if fault != 0 {
		api.ServeHTTP(answer, r)
		s.reach(commentStored)
	}
	if fault <= 1 {
		s.tally("GitHub errors")
		http.Error(w, "Bad Gateway", http.StatusBadGateway)
		return
	}
	w.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(w)
}

func (s *soak) serveCallback(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	s.keys.Search("a callback", body)
	var job struct {
		ID string `json:"job_id"`
	}
	if json.Unmarshal(body, &job) != nil || s.fault(10) == 0 {
		http.Error(w, "try again", http.StatusInternalServerError)
		return
	}
	s.note(s.callbacks, job.ID, r.Header.Get("Webhook-Id"))
	s.reach(callbackTaken)
}
