package app

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"earshot/internal/config"
	"earshot/internal/datadir"
	"earshot/internal/hub/store"
	"earshot/internal/redact"
)

// These run a hub in the test's own process, for -cpuprofile. Package bench has
// the figures.

func profiledHub(b *testing.B, model http.HandlerFunc) *Hub {
	provider := httptest.NewServer(model)
	b.Cleanup(provider.Close)
	cfg, err := config.Parse("", fmt.Appendf(nil, "router.model = 'ollama/any'\nproviders.ollama.base_url = %q\nlimits.tokens_per_day = 1_000_000_000", provider.URL))
	if err != nil {
		b.Fatal(err)
	}
	hub, err := StartHub(b.Context(), Options{Config: cfg, Data: datadir.Dir(b.TempDir()), Listen: "127.0.0.1:0", Secrets: new(redact.Set)})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = hub.Stop() })
	return hub
}

func postTrigger(b *testing.B, hub *Hub, body string) {
	req, answer := httptest.NewRequest(http.MethodPost, "/triggers", strings.NewReader(body)), httptest.NewRecorder()
	req.Header.Set("Authorization", "Bearer "+hub.Token)
	if hub.api.ServeHTTP(answer, req); answer.Code != http.StatusAccepted {
		b.Error(answer.Body)
	}
}

func BenchmarkIntake(b *testing.B) {
	hub := profiledHub(b, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	var clients atomic.Int32
	b.SetParallelism(16)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		body := fmt.Sprintf(`{"thread": "load-%d", "text": %q}`, clients.Add(1), strings.Repeat("the refund fails again ", 44))
		for pb.Next() {
			postTrigger(b, hub, body)
		}
	})
}

func BenchmarkRouterStep(b *testing.B) {
	hub := profiledHub(b, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, `data: {"choices": [{"delta": {"content": "Noted."}, "finish_reason": "stop"}]}`+"\n\ndata: [DONE]\n\n")
	})
	for b.Loop() {
		postTrigger(b, hub, `{"thread": "chat", "text": "when was the last release of the payments client, and who made it?"}`)
		err := hub.db.Await(b.Context(), store.EventsTopic, func() (bool, error) {
			pending, err := store.Exists(hub.db.Read(b.Context()), `SELECT 1 FROM mailbox WHERE pending`)
			return !pending, err
		})
		if err != nil {
			b.Fatal(err)
		}
	}
}
