// Package slacktest stands in for one Slack workspace: the Web API, Socket Mode
// and signed deliveries.
//
// Start with [New], and give the channel [Server.APIURL] and [Resolve]. Like
// Slack, it refuses with "ok": false, pages its lists, echoes the bot's posts
// and reports a mention twice.
package slacktest

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"
)

// The app's identity, and its made-up secrets.
const (
	BotUser = "UEARSHOT"
	BotID   = "BEARSHOT"

	BotToken      = "made-up-bot-token"
	AppToken      = "made-up-app-token"
	SigningSecret = "made-up-signing-secret"
)

// Env holds the secrets by the names of their variables.
func Env() map[string]string {
	return map[string]string{"SLACK_BOT_TOKEN": BotToken, "SLACK_APP_TOKEN": AppToken, "SLACK_SIGNING_SECRET": SigningSecret}
}

// Resolve resolves references to the variables of [Env].
func Resolve(_ context.Context, ref string) (string, error) {
	if value, ok := Env()[strings.TrimPrefix(ref, "env:")]; ok {
		return value, nil
	}
	return "", errors.New("no secret at " + ref)
}

// A Message is one in a conversation. An ID that starts with D is a direct one.
type Message struct {
	Type        string          `json:"type"`
	Channel     string          `json:"channel,omitempty"`
	ChannelType string          `json:"channel_type,omitempty"`
	TS          string          `json:"ts"`
	ThreadTS    string          `json:"thread_ts,omitempty"`
	LatestReply string          `json:"latest_reply,omitempty"`
	User        string          `json:"user,omitempty"`
	BotID       string          `json:"bot_id,omitempty"`
	Text        string          `json:"text"`
	Subtype     string          `json:"subtype,omitempty"`
	Files       []File          `json:"files,omitempty"`
	Blocks      json.RawMessage `json:"blocks,omitempty"`
	Metadata    json.RawMessage `json:"metadata,omitempty"`
	// OnlyFor is the one user who sees an ephemeral message.
	OnlyFor string `json:"-"`
}

// A Server is the workspace.
type Server struct {
	tb  testing.TB
	web *httptest.Server

	mu       sync.Mutex
	changed  chan struct{}
	messages []*Message
	members  []string
	types    map[string]string
	faults   map[string][]Fault
	socket   *websocket.Conn
	unacked  map[string][]byte
	serial   int
	lastTS   int64

	directory

	uploads     map[string]upload
	filesDenied bool
	filesHeld   chan struct{}
	downloads   int
}

// New starts a workspace in which the app is a member of these conversations.
func New(tb testing.TB, conversations ...string) *Server {
	s := &Server{tb: tb, changed: make(chan struct{}), members: conversations,
		types: map[string]string{}, faults: map[string][]Fault{}, unacked: map[string][]byte{}, uploads: map[string]upload{}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /api/{method}", s.serveAPI)
	mux.HandleFunc("GET /socket", s.serveSocket)
	mux.HandleFunc("GET /files-pri/{file}/", s.serveFile)
	mux.HandleFunc("GET /signin", serveSignIn)
	s.web = httptest.NewServer(mux)
	tb.Cleanup(func() {
		s.Drop()
		s.web.Close()
	})
	return s
}

// APIURL is the value of api_url that leads here.
func (s *Server) APIURL() string { return s.web.URL + "/api" }

// SetType makes a conversation a private channel ("group"), a group message
// ("mpim") or public again ("channel"). Its ID stays, and tells nothing.
func (s *Server) SetType(conversation, channelType string) {
	s.change(func() { s.types[conversation] = channelType })
}

func (s *Server) typeOf(conversation string) string {
	if strings.HasPrefix(conversation, "D") {
		return "im"
	}
	return cmp.Or(s.types[conversation], "channel")
}

// change runs f under the lock, and wakes whoever waits.
func (s *Server) change(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *Server) await(what string, done func() bool) {
	s.tb.Helper()
	for giveUp := time.After(time.Minute); ; {
		s.mu.Lock()
		ok, changed := done(), s.changed
		s.mu.Unlock()
		if ok {
			return
		}
		select {
		case <-changed:
		case <-giveUp:
			s.tb.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Say adds a message and returns it with its timestamp. With no socket open,
// only the history has it.
func (s *Server) Say(m Message) Message {
	s.change(func() { m = s.add(m) })
	return m
}

func (s *Server) add(m Message) Message {
	s.lastTS = max(s.lastTS+1, time.Now().UnixMicro()+1)
	m.Type, m.TS = "message", fmt.Sprintf("%d.%06d", s.lastTS/1e6, s.lastTS%1e6)
	if m.Files != nil {
		m.Subtype = "file_share"
	}
	stored := m
	s.messages = append(s.messages, &stored)
	if m.OnlyFor != "" {
		return m
	}
	if parent := s.find(m.Channel, m.ThreadTS); parent != nil {
		parent.ThreadTS, parent.LatestReply = parent.TS, m.TS
	}
	// Only a message event has the type: the history and a mention do not.
	m.ChannelType = s.typeOf(m.Channel)
	s.push("events_api", Delivery(m))
	if mention := m; strings.Contains(m.Text, "<@"+BotUser+">") && !strings.HasPrefix(m.Channel, "D") {
		// Nor can a mention be relied on for the files.
		mention.Type, mention.ChannelType, mention.Subtype, mention.Files = "app_mention", "", "", nil
		s.push("events_api", Delivery(mention))
	}
	return m
}

func (s *Server) find(conversation, ts string) *Message {
	if i := slices.IndexFunc(s.messages, func(m *Message) bool { return m.Channel == conversation && m.TS == ts }); i >= 0 {
		return s.messages[i]
	}
	return nil
}

// WaitPosts returns what the app has posted, ephemeral messages included, once
// there are at least n.
func (s *Server) WaitPosts(n int) (posts []Message) {
	s.tb.Helper()
	s.await(fmt.Sprintf("%d posts", n), func() bool {
		posts = nil
		for _, m := range s.messages {
			if m.BotID == BotID {
				posts = append(posts, *m)
			}
		}
		return len(posts) >= n
	})
	return posts
}

// Delivery wraps an event as the Events API does.
func Delivery(event any) []byte {
	inner := encode(event)
	id := sha256.Sum256(inner)
	eventID := fmt.Sprintf("Ev%X", id[:6])
	return encode(map[string]any{"type": "event_callback", "team_id": "T1", "event_id": eventID, "event": json.RawMessage(inner)})
}

// Press is the payload for a user's press of the button with this label.
func (s *Server) Press(post Message, user, label string) []byte {
	s.tb.Helper()
	var blocks []block
	_ = json.Unmarshal(post.Blocks, &blocks) // without blocks there is no button
	for _, b := range blocks {
		for _, button := range b.Elements {
			if button.Text.Text == label {
				return encode(map[string]any{
					"type": "block_actions", "user": map[string]string{"id": user}, "channel": map[string]string{"id": post.Channel}, "message": post,
					"actions": []map[string]string{{"type": "button", "block_id": "b1", "action_id": button.ActionID, "value": button.Value}},
				})
			}
		}
	}
	s.tb.Fatalf("%q has no %s button", post.Text, label)
	return nil
}

// Sign gives the headers of a delivery that Slack sent at the given time.
func Sign(body []byte, at time.Time) http.Header {
	timestamp := strconv.FormatInt(at.Unix(), 10)
	mac := hmac.New(sha256.New, []byte(SigningSecret))
	fmt.Fprintf(mac, "v0:%s:%s", timestamp, body)
	return http.Header{"X-Slack-Request-Timestamp": {timestamp}, "X-Slack-Signature": {fmt.Sprintf("v0=%x", mac.Sum(nil))}}
}

func encode(value any) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}
