package github

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"earshot/internal/hub/channel/channeltest"
	"earshot/internal/hub/channel/github/githubtest"
)

type (
	Topic   = githubtest.Topic
	Comment = githubtest.Comment
	Run     = githubtest.Run
)

const repo = githubtest.Repo

var (
	first, second, third = strings.Repeat("a", 40), strings.Repeat("b", 40), strings.Repeat("c", 40)

	red   = []githubtest.Job{{Name: "test", Failed: true, Log: "--- FAIL: TestAdd (0.00s)\n    add_test.go:9: got 3, want 4\nFAIL\n##[error]Process completed with exit code 1.\n"}}
	green = []githubtest.Job{{Name: "test"}}
)

// A scene is a channel between the stand-in and a hub that trusts sam and the token's owner.
type scene struct {
	*githubtest.Server
	t       *testing.T
	hub     *channeltest.Hub
	channel *Channel
	// sync brings the channel up to date.
	sync func()
	read int
}

func newScene(t *testing.T) *scene {
	s := &scene{Server: githubtest.New(t), t: t, hub: channeltest.New("sam", githubtest.Owner)}
	s.sync = func() { s.Deliver(s.channel) }
	return s.start(s.Config())
}

func sectionFor(server *githubtest.Server) Config {
	return Config{APIURL: server.URL, Token: "env:GITHUB_TOKEN", WebhookSecret: "env:GITHUB_WEBHOOK_SECRET", Repos: []string{repo}}
}

func (s *scene) Config() Config { return sectionFor(s.Server) }

// AppConfig has the App in place of the token.
func (s *scene) AppConfig() Config {
	section := s.Config()
	section.Token, section.AppID, section.PrivateKey = "", githubtest.AppID, "env:GITHUB_APP_KEY"
	return section
}

// start makes a new channel, as a restart does.
func (s *scene) start(section Config) *scene {
	var err error
	if s.channel, err = New(section, s.hub, s.Resolve); err != nil {
		s.t.Fatal(err)
	}
	s.channel.client.WriteGap = 0
	return s
}

func (s *scene) withoutToken() *scene {
	section := s.Config()
	section.Token = ""
	return s.start(section)
}

func (s *scene) poll() {
	s.t.Helper()
	if err := s.channel.Poll(s.t.Context(), repo); err != nil {
		s.t.Fatal(err)
	}
}

// eitherWay runs a test by webhook and again by polling.
func eitherWay(t *testing.T, test func(*testing.T, *scene)) {
	t.Run("webhook", func(t *testing.T) { test(t, newScene(t)) })
	t.Run("polling", func(t *testing.T) {
		s := newScene(t)
		s.sync = s.poll
		s.poll()
		test(t, s)
	})
}

// news returns what has been stored since it was last called.
func (s *scene) news() []channeltest.Stored {
	s.t.Helper()
	s.sync()
	s.channel.client.Reacting.Wait()
	events := s.hub.Events()[s.read:]
	s.read += len(events)
	return events
}

// wakes returns the news that woke an agent, which must be n events.
func (s *scene) wakes(n int) []channeltest.Stored {
	s.t.Helper()
	news := s.news()
	woke := slices.DeleteFunc(slices.Clone(news), func(e channeltest.Stored) bool { return !e.Receipt.Woke })
	if len(woke) != n {
		s.t.Fatalf("%d events woke, want %d:\n%s", len(woke), n, outline(news))
	}
	return woke
}

// one returns the only news of a kind.
func (s *scene) one(kind string) channeltest.Stored {
	s.t.Helper()
	news := s.news()
	found := slices.DeleteFunc(slices.Clone(news), func(e channeltest.Stored) bool { return string(e.Kind) != kind })
	if len(found) != 1 {
		s.t.Fatalf("want one %s in:\n%s", kind, outline(news))
	}
	return found[0]
}

func outline(events []channeltest.Stored) (text string) {
	for _, e := range events {
		text += fmt.Sprintf("%s %s %s by %s, trust %d: %s\n", e.Receipt.ThreadID, e.Kind, e.Gate, e.Author, e.Trust, e.Summary)
	}
	return text
}

func (s *scene) samsPull() int {
	return s.Open(Topic{Author: "sam", Title: "Add numbers", Branch: "add", Head: first})
}

func wantText(t *testing.T, got any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if text := fmt.Sprintf("%s", got); !strings.Contains(text, part) {
			t.Errorf("%q lacks %q", text, part)
		}
	}
}
