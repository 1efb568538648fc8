package channel_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/channeltest"
	"earshot/internal/hub/channel/forge"
	"earshot/internal/hub/channel/github"
	"earshot/internal/hub/channel/github/githubtest"
	"earshot/internal/hub/channel/gitlab"
	"earshot/internal/hub/channel/gitlab/gitlabtest"
	"earshot/internal/record"
)

// These tests hold every code host to the same promises.

type codeHost interface {
	channel.Hook
	channel.Forge
	channel.Host
}

// A standIn is a code host's server, and what people can do there.
type standIn struct {
	server
	t   *testing.T
	hub *channeltest.Hub

	repo    string
	connect func() (codeHost, error)

	// offer opens a pull request with patch, from a fork if its author is mallory.
	offer   func(author, branch string) int
	comment func(author string, pull int, text string)
	push    func(branch, commit string)
	// runCI has a job pass, and then another fail or pass.
	runCI func(branch, commit string, fails bool)
	close func(pull int)
}

type server interface {
	Deliver(hook channel.Hook)
	Intercept(func(http.ResponseWriter, *http.Request, http.Handler))
}

const patch = "@@ -1,2 +1,2 @@\n-a\n+b\n c\n"

var head, next = strings.Repeat("a", 40), strings.Repeat("b", 40)

func forkOf(author string) string { return map[string]string{"mallory": author}[author] }

func onGitHub(t *testing.T, hub *channeltest.Hub) standIn {
	s := githubtest.New(t)
	s.PageSize, s.Heads = 2, func(string) string { return head }
	s.SetDiff(head, githubtest.File{Path: "sum.txt", Patch: patch})
	section := github.Config{APIURL: s.URL, Token: "env:GITHUB_TOKEN", WebhookSecret: "env:GITHUB_WEBHOOK_SECRET"}
	s.Assignable = []string{"sam"}
	return standIn{
		server: s, repo: githubtest.Repo,
		connect: func() (codeHost, error) { return github.New(section, hub, s.Resolve) },
		offer: func(author, branch string) int {
			return s.Open(githubtest.Topic{Author: author, Fork: forkOf(author), Title: "Sums", Branch: branch, Head: head})
		},
		comment: func(author string, pull int, text string) {
			s.Comment(githubtest.Comment{Author: author, Number: pull, Body: text})
		},
		push: func(branch, commit string) { s.Push(githubtest.Owner, branch, commit) },
		runCI: func(branch, commit string, fails bool) {
			s.Run(githubtest.Run{Actor: "sam", Branch: branch, Commit: commit, Jobs: []githubtest.Job{{Name: "lint"}, {Name: "test", Failed: fails}}})
		},
		close: func(pull int) { s.Close("sam", pull) },
	}
}

func onGitLab(t *testing.T, hub *channeltest.Hub) standIn {
	s := gitlabtest.New(t)
	s.PageSize, s.Heads = 2, func(string) string { return head }
	section := gitlab.Config{APIURL: s.URL, Token: "env:GITLAB_TOKEN", WebhookSecret: "env:GITLAB_WEBHOOK_SECRET"}
	files := []gitlabtest.File{{Path: "sum.txt", Diff: patch}}
	return standIn{
		server: s, repo: gitlabtest.Project,
		connect: func() (codeHost, error) { return gitlab.New(section, hub, s.Resolve) },
		offer: func(author, branch string) int {
			name := s.Open(gitlabtest.Topic{Author: author, Fork: forkOf(author), Title: "Sums", Branch: branch, Head: head, Files: files})
			number, _ := strconv.Atoi(name[1:])
			return number
		},
		comment: func(author string, pull int, text string) {
			s.Comment(gitlabtest.Note{Author: author, On: fmt.Sprint("!", pull), Body: text})
		},
		push: func(branch, commit string) { s.Push(gitlabtest.Owner, branch, commit) },
		runCI: func(branch, commit string, fails bool) {
			jobs := []gitlabtest.Job{{Name: "lint"}, {Name: "test", Status: map[bool]string{true: "failed"}[fails]}}
			s.Run(gitlabtest.Pipeline{By: "sam", Branch: branch, Commit: commit, Jobs: jobs})
		},
		close: func(pull int) {
			s.Update("sam", fmt.Sprint("!", pull), func(mr *gitlabtest.Topic) { mr.Closed = true })
		},
	}
}

func onEveryHost(t *testing.T, test func(*testing.T, standIn)) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T, *channeltest.Hub) standIn{"github": onGitHub, "gitlab": onGitLab} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			hub := channeltest.New("sam", githubtest.Owner, gitlabtest.Owner)
			s := start(t, hub)
			s.t, s.hub = t, hub
			test(t, s)
		})
	}
}

// must panics, so that it can be wrapped around any call.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// host is the channel as after a restart.
func (s standIn) host() codeHost { return must(s.connect()) }

func (s standIn) pull(number int) channel.Item {
	return must(s.host().Item(s.t.Context(), channel.Ref{Repo: s.repo, Number: number, Sort: channel.SortPull}))
}

func (s standIn) news() []channeltest.Stored {
	before := len(s.hub.Events())
	s.Deliver(s.host())
	return s.hub.Events()[before:]
}

// despiteCrashes repeats a call until it succeeds, while every write takes effect and loses its answer.
func despiteCrashes[T any](s standIn, call func(codeHost) (T, error)) (result T) {
	s.Intercept(func(w http.ResponseWriter, r *http.Request, api http.Handler) {
		if r.Method != http.MethodGet {
			w.WriteHeader(http.StatusBadGateway)
			w = httptest.NewRecorder()
		}
		api.ServeHTTP(w, r)
	})
	defer s.Intercept(nil)
	var err error
	for range 6 {
		if result, err = call(s.host()); err == nil {
			return result
		}
	}
	s.t.Fatalf("it goes on writing: %v", err)
	return result
}

func (s standIn) expectOnlyEchoes() {
	s.t.Helper()
	news := s.news()
	if len(news) == 0 {
		s.t.Error("nothing came back")
	}
	for _, e := range news {
		if e.Gate != record.StoreOnly || e.StandDown {
			s.t.Errorf("our own doing came back as %s: %s", e.Gate, e.Summary)
		}
	}
}

func TestADraftIsOpenedOnceAndFollowedToGreen(t *testing.T) {
	onEveryHost(t, func(t *testing.T, s standIn) {
		const branch = "earshot/wkr_abc"
		s.offer("mallory", branch)
		s.news()
		open := func(h codeHost) (channel.Pull, error) {
			return h.OpenPull(t.Context(), channel.Draft{Repo: s.repo, Branch: branch, Title: "Mend", Body: "@all\n/merge"})
		}
		pull := despiteCrashes(s, open)
		item := s.pull(pull.Number)
		if pull.Number != 2 || !pull.Draft || pull.Base != "main" || pull.Head != head || item.Body != forge.Defuse("@all\n/merge") {
			t.Errorf("it opened %+v, with %q", pull, item.Body)
		}
		if err := s.host().ExpectPush(t.Context(), s.repo, next); err != nil {
			t.Fatal(err)
		}
		s.push(branch, next)
		s.expectOnlyEchoes()
		for _, fails := range []bool{true, false} {
			s.runCI(branch, next, fails)
			news := s.news()
			woke := slices.ContainsFunc(news, func(e channeltest.Stored) bool { return e.Receipt.Woke && e.Thread.Key == pull.Thread.Key })
			if green := slices.ContainsFunc(news, func(e channeltest.Stored) bool { return e.Green }); woke != fails || green == fails {
				t.Errorf("CI fails (%v), which wakes (%v) and is green (%v)", fails, woke, green)
			}
		}
		s.push(branch, strings.Repeat("c", 40))
		if !slices.ContainsFunc(s.news(), func(e channeltest.Stored) bool { return e.StandDown }) {
			t.Error("a push by the token's owner ends no work")
		}
		if s.close(pull.Number); !must(open(s.host())).Closed {
			t.Error("it opened again what a person has closed")
		}
	})
}

func TestAReviewIsPostedOnce(t *testing.T) {
	onEveryHost(t, func(t *testing.T, s standIn) {
		pull := s.pull(s.offer("sam", "sums"))
		s.comment("mallory", pull.Number, forge.Signed("cal_1", 0, "It is posted already."))
		s.news()
		want := channel.FileDiff{Path: "sum.txt", OldPath: "sum.txt", Status: "modified", Patch: patch}
		if files := must(s.host().Diff(t.Context(), pull, head)); !slices.Equal(files, []channel.FileDiff{want}) {
			t.Errorf("the diff is %+v", files)
		}
		added, kept, removed := channel.DiffLine{New: 1}, channel.DiffLine{Old: 2, New: 2}, channel.DiffLine{Old: 1}
		review := channel.Review{ID: "cal_1", Pull: pull, Commit: head, Text: "Nearly, @all", Comments: []channel.LineComment{
			{Path: "sum.txt", OldPath: "sum.txt", First: added, Last: kept, Text: "Shorter:", Suggestion: new("d")},
			{Path: "sum.txt", OldPath: "sum.txt", First: removed, Last: removed, Text: "Why?"},
		}}
		despiteCrashes(s, func(h codeHost) (channel.PostedReview, error) { return h.Review(t.Context(), review) })
		ours := slices.DeleteFunc(must(s.host().Comments(t.Context(), pull)), func(c channel.Comment) bool { return !c.Ours })
		suggests := func(c channel.Comment) bool {
			return c.Path == "sum.txt" && c.Line == 2 && strings.Contains(c.Body, "```suggestion")
		}
		if len(ours) != 3 || !slices.ContainsFunc(ours, suggests) || strings.Contains(fmt.Sprint(ours), "@all") {
			t.Errorf("it posted %+v", ours)
		}
		s.expectOnlyEchoes()
	})
}

func TestAnIssueIsOpenedAndChangedOnce(t *testing.T) {
	onEveryHost(t, func(t *testing.T, s standIn) {
		wanted := channel.NewIssue{
			ID: "cal_1", Asked: time.Now(), Repo: s.repo, Title: "@earshot Slow", Body: "Very.\n/close",
			Labels: []string{"bug"}, Assignees: []string{"sam"},
		}
		issue := despiteCrashes(s, func(h codeHost) (channel.Item, error) { return h.OpenIssue(t.Context(), wanted) })
		open := must(s.host().ListOpen(t.Context(), s.repo, channel.SortIssue))
		if len(open) != 1 || fmt.Sprint(open[0].Labels, open[0].Assignees) != "[bug] [sam]" || issue.Number != open[0].Number || issue.Writer != "" {
			t.Fatalf("it opened %+v, among %+v", issue, open)
		}
		change := channel.Change{RemoveLabels: wanted.Labels, Unassign: wanted.Assignees, Closed: new(true)}
		issue = despiteCrashes(s, func(h codeHost) (channel.Item, error) {
			now := must(h.Item(t.Context(), issue.Ref))
			return h.Change(t.Context(), now, change.Still(now))
		})
		if !change.Still(issue).IsEmpty() {
			t.Errorf("it left %+v", issue)
		}
		s.expectOnlyEchoes()
	})
}

func TestAListSaysWhoseEachPullRequestIs(t *testing.T) {
	onEveryHost(t, func(t *testing.T, s standIn) {
		for i, author := range []string{"sam", "mallory", "sam", "sam"} {
			s.offer(author, fmt.Sprint("sums-", i))
		}
		s.close(3)
		var got []string
		for _, pull := range must(s.host().ListOpen(t.Context(), s.repo, channel.SortPull)) {
			got = append(got, fmt.Sprint(pull.Number, " ", pull.Writer))
		}
		if !slices.Equal(got, []string{"4 sam", "2 mallory", "1 sam"}) {
			t.Errorf("it lists %q", got)
		}
	})
}

func TestARerunShowsInTheChecks(t *testing.T) {
	onEveryHost(t, func(t *testing.T, s standIn) {
		pull := s.pull(s.offer("sam", "sums"))
		s.runCI("sums", head, true)
		failures := func(item channel.Item) []channel.Check {
			return slices.DeleteFunc(must(s.host().Checks(t.Context(), item)), func(c channel.Check) bool { return c.State == channel.CheckPassed })
		}
		before := failures(pull)
		if bare := failures(channel.Item{Ref: channel.Ref{Repo: s.repo}, Head: head}); len(before) != 1 || !slices.Equal(bare, before) {
			t.Fatalf("the pull request has %+v, and its commit %+v", before, bare)
		}
		if err := s.host().Rerun(t.Context(), s.repo, before[0].Run); err != nil || before[0].State != channel.CheckFailed {
			t.Fatalf("%+v gives %v", before, err)
		}
		if after := failures(pull); len(after) != 1 || after[0].State != channel.CheckRunning || after[0].Attempt == before[0].Attempt {
			t.Errorf("it is then %+v", after)
		}
	})
}
