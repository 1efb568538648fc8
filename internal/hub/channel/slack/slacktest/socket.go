package slacktest

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"earshot/internal/sleep"
)

func (s *Server) serveSocket(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{OriginPatterns: []string{"api.slack.com"}})
	if err != nil {
		return
	}
	defer func() { _ = conn.CloseNow() }()
	s.change(func() {
		s.socket = conn
		s.write([]byte(`{"type":"hello","num_connections":1}`))
	})
	defer s.change(func() {
		if s.socket == conn {
			s.socket = nil
		}
	})
	go func() {
		for conn.Ping(r.Context()) == nil {
			sleep.For(r.Context(), 5*time.Second)
		}
	}()
	for {
		var ack struct {
			ID string `json:"envelope_id"`
		}
		if wsjson.Read(r.Context(), conn, &ack) != nil {
			return
		}
		s.change(func() { delete(s.unacked, ack.ID) })
	}
}

func (s *Server) write(frame []byte) {
	if s.socket != nil {
		_ = s.socket.Write(context.Background(), websocket.MessageText, frame) // a lost frame stays unacknowledged
	}
}

func (s *Server) push(kind string, payload []byte) {
	if s.socket == nil {
		return
	}
	s.serial++
	id := fmt.Sprintf("envelope-%06d", s.serial)
	s.unacked[id] = encode(map[string]any{"envelope_id": id, "type": kind, "payload": json.RawMessage(payload)})
	s.write(s.unacked[id])
}

// Push sends an envelope of the kind "events_api" or "interactive".
func (s *Server) Push(kind string, payload []byte) { s.change(func() { s.push(kind, payload) }) }

// Retry sends every unacknowledged envelope again.
func (s *Server) Retry() {
	s.change(func() {
		for _, id := range slices.Sorted(maps.Keys(s.unacked)) {
			s.write(s.unacked[id])
		}
	})
}

// Drop cuts the socket without a word, as a closed laptop does.
func (s *Server) Drop() {
	s.change(func() {
		if s.socket != nil {
			_ = s.socket.CloseNow()
		}
		s.socket = nil
		clear(s.unacked)
	})
}

// WaitConnected returns once a socket is open.
func (s *Server) WaitConnected() {
	s.tb.Helper()
	s.await("a socket", func() bool { return s.socket != nil })
}

// WaitUnacked returns once exactly n envelopes are without acknowledgement.
func (s *Server) WaitUnacked(n int) {
	s.tb.Helper()
	s.await("acknowledgements", func() bool { return len(s.unacked) == n })
}
