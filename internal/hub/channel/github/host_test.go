package github

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/forge"
	"earshot/internal/hub/channel/github/githubtest"
)

func (s *scene) lookUp(number int) channel.Item {
	s.t.Helper()
	item, err := s.channel.Item(s.t.Context(), channel.Ref{Repo: repo, Number: number})
	if err != nil {
		s.t.Fatal(err)
	}
	return item
}

func onLine(line int) []channel.LineComment {
	at := channel.DiffLine{New: line}
	return []channel.LineComment{{Path: "add.go", First: at, Last: at, Text: "@earshot look", Suggestion: new("a + b")}}
}

func TestWhatEarshotDoesIsDoneOnceAndComesBackAsAnEcho(t *testing.T) {
	for _, asApp := range []bool{false, true} {
		t.Run(fmt.Sprint("app=", asApp), func(t *testing.T) {
			eitherWay(t, func(t *testing.T, s *scene) {
				if asApp {
					s.start(s.AppConfig())
				}
				s.SetDiff(first, githubtest.File{Path: "add.go", Patch: "@@ -1 +1 @@\n-a\n+a - b"})
				pull := s.lookUp(s.samsPull())
				s.news()
				review := channel.Review{ID: "one", Pull: pull, Commit: first, Text: "@earshot mend it", Comments: onLine(1)}
				wanted := channel.NewIssue{
					ID: "two", Asked: time.Now(), Repo: repo, Title: "Add is off", Labels: []string{"earshot"}, Assignees: []string{githubtest.Owner},
				}
				for range 2 {
					if _, err := s.channel.Review(t.Context(), review); err != nil {
						t.Fatal(err)
					}
					if _, err := s.channel.OpenIssue(t.Context(), wanted); err != nil {
						t.Fatal(err)
					}
				}
				closed, err := s.channel.Change(t.Context(), s.lookUp(2), channel.Change{Closed: new(true)})
				if err != nil || !closed.Closed || closed.Writer != "" || len(s.Topics()) != 2 || len(s.Reviews()) != 1 || len(s.Comments()) != 1 {
					t.Fatalf("GitHub has %+v and %+v, and the issue is %+v (%v)", s.Topics(), s.Reviews(), closed, err)
				}
				news := s.news()
				for _, event := range news {
					if !event.Echo || event.Receipt.Woke || event.StandDown || len(news) < 4 {
						t.Fatalf("not all of this is an echo:\n%s", outline(news))
					}
				}
			})
		})
	}
}

func TestLastWeeksIssueIsNoTryAtThisOne(t *testing.T) {
	s := newScene(t)
	wanted := channel.NewIssue{ID: "weekly", Asked: time.Now(), Repo: repo, Title: "The week's chores"}
	for number := 1; number <= 2; number++ {
		opened, err := s.channel.OpenIssue(t.Context(), wanted)
		if err != nil || opened.Number != number {
			t.Fatalf("want #%d, got %+v (%v)", number, opened, err)
		}
		s.Advance(7 * 24 * time.Hour)
		s.Close("sam", number)
		wanted.Asked = wanted.Asked.Add(7 * 24 * time.Hour)
	}
}

func TestGitHubRefusesAWholeReviewForOneLine(t *testing.T) {
	s := newScene(t)
	s.SetDiff(first, githubtest.File{Path: "add.go", Patch: "@@ -1 +1 @@\n-a\n+b"})
	_, err := s.channel.Review(t.Context(), channel.Review{ID: "one", Pull: s.lookUp(s.samsPull()), Commit: first, Comments: onLine(2)})
	if forge.Status(err) != http.StatusUnprocessableEntity || len(s.Reviews()) != 0 {
		t.Errorf("got %v and %+v", err, s.Reviews())
	}
	wantText(t, err, "line must be part of the diff")
}

func TestOnlyAFailedCheckOfCodeCanBeRunAgain(t *testing.T) {
	for _, c := range []struct {
		run    Run
		denied []string
		want   string
	}{
		{Run{Jobs: red}, nil, "[CI / test failed true lint running false]"},
		{Run{Jobs: red}, []string{"checks", "statuses"}, "[CI / test failed true unread]"},
		{Run{Jobs: red}, []string{"actions"}, "[test passed false test failed false lint running false unread]"},
		{Run{Jobs: red, Event: "workflow_dispatch"}, []string{"statuses"}, "[CI / test failed false unread]"},
		{Run{Held: true, Fork: "mallory"}, []string{"statuses"}, "[CI awaits approval false unread]"},
	} {
		s := newScene(t)
		c.run.Commit, s.Denied = first, c.denied
		s.Run(Run{Commit: first, Fork: c.run.Fork, Event: c.run.Event, Jobs: green})
		s.Run(c.run)
		s.SetStatus(first, "lint", "pending")
		checks, err := s.channel.Checks(t.Context(), s.lookUp(s.samsPull()))
		var got []string
		for _, check := range checks {
			if check.State == channel.CheckUnread {
				got = append(got, "unread")
			} else {
				got = append(got, fmt.Sprint(check.Name, " ", check.State, " ", check.Run != ""))
			}
		}
		if err != nil || fmt.Sprint(got) != c.want {
			t.Errorf("%+v without %v gives %v (%v), want %s", c.run, c.denied, got, err, c.want)
		}
	}
}

func TestListsAndThreadsSpanPages(t *testing.T) {
	s := newScene(t)
	s.PageSize = 1
	number := s.samsPull()
	s.Open(Topic{Author: "mallory", Title: "Forged", Body: forge.Marker("one", 0)})
	s.Open(Topic{Author: "sam", Title: "Newest"})
	issues, err := s.channel.ListOpen(t.Context(), repo, channel.SortIssue)
	if err != nil || len(issues) != 2 || issues[0].Title != "Newest" || issues[1].Writer != "mallory" {
		t.Errorf("the issues are %+v (%v)", issues, err)
	}
	root := s.Comment(Comment{Number: number, Author: "sam", Path: "add.go", Body: "Why?"})
	s.Review("sam", number, "approved", "")
	s.Comment(Comment{Number: number, Author: "mallory", Path: "add.go", Body: forge.Marker("one", 1), InReplyTo: root})
	said, err := s.channel.Comments(t.Context(), s.lookUp(number))
	if err != nil || len(said) != 3 || said[1].Verdict != "approved" || said[2].Thread != said[0].Thread || said[2].Ours {
		t.Errorf("the comments are %+v (%v)", said, err)
	}
}
