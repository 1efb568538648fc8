package github

import (
	"errors"
	"strings"
	"testing"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/channeltest"
	"earshot/internal/hub/channel/github/githubtest"
)

func FuzzAPayloadIsStoredOrRefusedAsMalformed(f *testing.F) {
	server, commit := githubtest.New(f), strings.Repeat("a", 40)
	number := server.Open(githubtest.Topic{Author: "sam", Title: "Sums", Branch: "sums", Head: commit})
	server.Push("sam", "sums", commit)
	server.Comment(githubtest.Comment{Number: server.Open(githubtest.Topic{Author: "sam"}), Author: "sam", Body: "@earshot `why`?"})
	server.Comment(githubtest.Comment{Number: number, Author: "sam", Path: "sum.go", Body: "> quoted\n@earshot here"})
	server.Comment(githubtest.Comment{Commit: commit, Author: "sam", Body: "@earshot look"})
	server.Run(githubtest.Run{Actor: "sam", Branch: "sums", Commit: commit, Jobs: []githubtest.Job{{Name: "test", Failed: true}}})
	server.Merge("sam", number)
	for _, d := range server.Deliveries() {
		f.Add(d.Event, d.Body)
	}
	section := sectionFor(server)
	section.Token = ""
	f.Fuzz(func(t *testing.T, event string, body []byte) {
		s := (&scene{Server: server, t: t, hub: channeltest.New("sam")}).start(section)
		if _, err := s.receive(githubtest.Delivery{Event: event, Body: body}); err != nil && !errors.Is(err, channel.ErrMalformed) {
			t.Fatal(err)
		}
		for _, e := range s.hub.Events() {
			if e.Key == "" || e.Thread.Key == "" {
				t.Errorf("it cannot be told from a repeat, or placed: %s", e.Summary)
			}
		}
	})
}
