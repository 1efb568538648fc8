package soak

import (
	"fmt"
	"net/http"
	"strings"

	"earshot/e2e/rig"
	"earshot/internal/hub/channel/github/githubtest"
)

// A request is sent until it is acknowledged, and some are sent again after that.
type request struct {
	name, path string
	body       any
	headers    []string
	repeats    int
}

// act makes one thing happen in the world, and queues what Earshot is told of it.
func (s *soak) act() {
	s.acts++
	tag := fmt.Sprintf("t%05d", s.acts)
	keys := fmt.Sprintf("I used %s and %s and %s", s.planted, s.github.Token, s.world.ModelKey)
	keyed := []string{"Idempotency-Key", tag}
	message := func(thread, text string) {
		body := map[string]string{"thread": thread, "text": text + ". " + keys, "body": strings.Repeat("a line of a log\n", 200) + keys}
		s.queue(request{name: tag, path: "/triggers", body: body, headers: keyed})
	}
	comment := func(number int, text string) {
		// Earshot writes to GitHub once a second at most, and a mention costs one
		// write for its reaction. So most comments wake by a rule instead.
		if s.plan.IntN(10) == 0 {
			text = "@earshot " + text
		}
		s.github.Comment(githubtest.Comment{Number: number, Author: "sam", Body: text + ". " + keys})
	}
	switch s.plan.IntN(12) {
	case 0, 1, 2:
		message("chat", "a question on "+tag)
	case 3, 4:
		message(fmt.Sprint("topic-", s.plan.IntN(5)), "a question on "+tag)
	case 5:
		message([]string{"chat", "task-" + tag}[s.plan.IntN(2)], "work on "+tag)
	case 6, 7:
		if s.issue == 0 || s.plan.IntN(10) == 0 {
			s.issue = s.github.Open(githubtest.Topic{Author: "sam", Title: "Questions"})
		}
		comment(s.issue, "a question on "+tag)
	case 8:
		comment(s.github.Open(githubtest.Topic{Author: "sam", Title: "A task"}), "work on "+tag)
	case 9:
		branch, commit := "topic-"+tag, fmt.Sprintf("%07d%033d", s.acts, 0)
		s.github.Open(githubtest.Topic{Author: "sam", Title: "A change", Branch: branch, Head: commit})
		s.github.Run(githubtest.Run{Actor: "sam", Branch: branch, Commit: commit, Jobs: []githubtest.Job{
			{Name: "test", Failed: true, Log: "--- FAIL: TestSum (0.00s)\n    sum_test.go:9: " + keys + "\nFAIL\n"},
		}})
	default:
		command := "cd api && " + s.command(tag, fmt.Sprintf("0.%d", s.plan.IntN(6))) + " # " + s.planted
		s.queue(request{name: tag, path: "/jobs", body: map[string]string{"command": command, "callback_url": s.callbackURL}, headers: keyed})
	}
	s.queueWebhooks(tag)
}

// queueWebhooks takes what GitHub has to tell, which includes the echoes of
// Earshot's own comments.
func (s *soak) queueWebhooks(tag string) {
	for _, d := range s.github.Deliveries() {
		s.webhooks++
		name := fmt.Sprintf("webhook %d (%s)", s.webhooks, d.Event)
		if strings.Contains(string(d.Body), " on "+tag+". I used") {
			name = tag
		}
		s.queue(request{name: name, path: "/hooks/github", body: d.Body, headers: rig.GitHubHeaders(s.github.Secret, d.Event, d.Body)})
	}
}

func (s *soak) queue(r request) {
	if s.order.IntN(3) == 0 {
		r.repeats = 1
	}
	s.unsent = append(s.unsent, r)
}

// send takes the queue in a random order, so that webhooks overtake each other.
// It returns when all is acknowledged or one request is not.
func (s *soak) send(l *life) {
	api := rig.API{URL: l.url, Token: s.world.Token}
	for len(s.unsent) > 0 && !l.over.Load() {
		i := s.order.IntN(len(s.unsent))
		r := &s.unsent[i]
		s.reach(requestSent)
		answer, err := api.Try(http.MethodPost, r.path, r.body, r.headers...)
		switch {
		case err != nil:
			s.tally("requests cut off")
			return
		case answer.Status >= 500 && s.disk.full:
			s.tally(fmt.Sprintf("requests refused on a full disk with %d", answer.Status))
			return
		case answer.Status >= 300:
			s.t.Errorf("%s: status %d: %s", r.name, answer.Status, answer.Body)
		case r.path == "/jobs":
			s.note(s.jobs, r.name, answer.Field("job_id"))
		default:
			s.note(s.events, r.name, answer.Field("id"))
		}
		if r.repeats--; r.repeats < 0 {
			s.unsent = append(s.unsent[:i], s.unsent[i+1:]...)
		}
	}
}
