package githubtest

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"net/http"

	"earshot/internal/hub/channel"
)

// A Delivery is one webhook.
type Delivery struct {
	Event string
	Body  []byte
}

// Header returns the delivery's headers, signed with secret, under a new delivery ID.
func (d Delivery) Header(secret string) http.Header {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(d.Body)
	return http.Header{
		"Content-Type":        {"application/json"},
		"X-Github-Event":      {d.Event},
		"X-Github-Delivery":   {rand.Text()},
		"X-Hub-Signature-256": {"sha256=" + hex.EncodeToString(mac.Sum(nil))},
	}
}

func (s *Server) queue(event, action, sender string, fields object) {
	body, _ := json.Marshal(with(fields, object{"action": action, "sender": account(sender), "repository": repository("")}))
	s.deliveries = append(s.deliveries, Delivery{event, body})
}

// Deliveries takes the queued webhooks, for a test to send, reorder or lose.
func (s *Server) Deliveries() []Delivery {
	s.mu.Lock()
	defer s.mu.Unlock()
	queued := s.deliveries
	s.deliveries = nil
	return queued
}

// Deliver hands the queued webhooks to a hook, which must accept them.
func (s *Server) Deliver(hook channel.Hook) {
	s.tb.Helper()
	for _, d := range s.Deliveries() {
		if _, err := hook.Receive(s.tb.Context(), d.Header(s.Secret), d.Body); err != nil {
			s.tb.Fatalf("deliver %s: %v", d.Event, err)
		}
	}
}

// DeliverTo posts the queued webhooks to a URL, which must accept them.
func (s *Server) DeliverTo(url string) {
	s.tb.Helper()
	for _, d := range s.Deliveries() {
		request, err := http.NewRequestWithContext(s.tb.Context(), http.MethodPost, url, bytes.NewReader(d.Body))
		if err != nil {
			s.tb.Fatal(err)
		}
		request.Header = d.Header(s.Secret)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			s.tb.Fatalf("deliver %s: %v", d.Event, err)
		}
		answer, _ := io.ReadAll(response.Body)
		response.Body.Close()
		if response.StatusCode/100 != 2 {
			s.tb.Fatalf("deliver %s: %s: %s", d.Event, response.Status, answer)
		}
	}
}
