package forge

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"earshot/internal/hub/channel"
	"earshot/internal/record"
	"earshot/internal/sleep"
)

// A Settler finds out whether a passed check is a commit's last. No later event may
// come to raise that question again, so it keeps those that the host failed to answer.
type Settler struct {
	Hub    channel.Hub
	Source string
	// Look is [channel.Passed] for the checks of some commits.
	Look func(ctx context.Context, repo string, commits ...string) (passed bool, unread string, err error)

	mu sync.Mutex
}

// Limits on the questions that are kept.
const (
	maxQuestions = 100
	questionLife = 24 * time.Hour
)

// A question has what is needed to report a pass later. Of its Thread that is the key alone, as the rest may be stale by then.
type question struct {
	Repo    string        `json:"repo"`
	Commits []string      `json:"commits"`
	Asked   time.Time     `json:"asked"`
	Key     string        `json:"key"`
	Thread  string        `json:"thread"`
	Branch  string        `json:"branch"`
	Summary string        `json:"summary"`
	Author  string        `json:"author"`
	Trust   channel.Trust `json:"trust"`
}

// Settle fills in a pass's verdict, if Earshot pushed its commit or a watch waits for that.
// Others are further commits whose checks count for it.
func (s *Settler) Settle(lookups context.Context, m *Memory, repo string, event *channel.Event, others ...string) {
	if !m.WePushed(event.Commit) && (event.Echo || !m.AwaitsPass()) {
		return
	}
	commits := append(others, event.Commit)
	if s.look(lookups, m, repo, event, commits) {
		return
	}
	summary, _, _ := strings.Cut(event.Summary, " (") // the rest names one check
	s.change(m, func(open map[string]question) {
		// An echo has had no look-ups, so it knows less of where it belongs.
		name := m.Key("@%s", event.Commit)
		if _, known := open[name]; known && !event.Echo || !known && len(open) < maxQuestions {
			open[name] = question{
				Repo: repo, Commits: commits, Asked: time.Now(), Key: event.Key + "/settled", Thread: event.Thread.Key,
				Branch: event.Branch, Summary: summary, Author: event.Author, Trust: event.Trust,
			}
		}
	})
}

// look fills in a verdict, and reports whether asking again would give no better one.
func (s *Settler) look(ctx context.Context, m *Memory, repo string, event *channel.Event, commits []string) (final bool) {
	passed, unread, err := s.Look(ctx, repo, commits...)
	if err != nil {
		slog.Warn("could not read a commit's checks", "channel", s.Source, "repo", repo, "error", err)
		event.Unsettled = true
		return IsPermanent(err)
	}
	all := passed && unread == ""
	event.Green, event.Unsettled, event.Unread = all && m.WePushed(event.Commit), !all, unread
	return true
}

// change updates the questions of all repositories. A failure sticks to m.
func (s *Settler) change(m *Memory, update func(map[string]question)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	all, open := s.questions(m.ctx)
	update(open)
	if all.Save("unsettled", "", open); m.Err == nil {
		m.Err = all.Err
	}
}

func (s *Settler) questions(ctx context.Context) (*Memory, map[string]question) {
	all, open := NewMemory(ctx, s.Hub, s.Source, ""), map[string]question{}
	all.Load("unsettled", "", &open)
	return all, open
}

// AskAgain reports the passes that can be told by now. It stops once the host fails, and a map's order gives each its turn.
func (s *Settler) AskAgain(ctx context.Context) error {
	all, open := s.questions(ctx)
	for name, q := range open {
		m := NewMemory(ctx, s.Hub, s.Source, q.Repo)
		if time.Since(q.Asked) < questionLife {
			event := channel.Event{
				Kind: record.KindCIPassed, Key: q.Key, Thread: channel.Thread{Key: q.Thread}, Author: q.Author, Trust: q.Trust,
				Commit: q.Commits[len(q.Commits)-1], Branch: q.Branch, Summary: q.Summary,
				Gate: record.StoreOnly, Why: "the checks could not be read at first",
			}
			if !m.Knows(q.Thread) && m.Err == nil { // its event is still on the way, or was forgotten
				continue
			}
			if !s.look(ctx, m, q.Repo, &event, q.Commits) {
				return nil
			}
			if !event.Unsettled || event.Unread != "" {
				if _, err := m.Submit(event); err != nil {
					return fmt.Errorf("store a pass in %s: %w", q.Repo, err)
				}
			}
		}
		s.change(m, func(open map[string]question) {
			if open[name].Key == q.Key {
				delete(open, name)
			}
		})
		if m.Err != nil {
			return m.Err
		}
	}
	return all.Err
}

// Run calls [Settler.AskAgain] until ctx ends.
func (s *Settler) Run(ctx context.Context, every time.Duration) error {
	for {
		if err := s.AskAgain(ctx); err != nil {
			return err
		}
		if !sleep.For(ctx, every) {
			return ctx.Err()
		}
	}
}
