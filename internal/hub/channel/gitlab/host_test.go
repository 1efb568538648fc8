package gitlab

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/forge"
	"earshot/internal/hub/channel/gitlab/gitlabtest"
	"earshot/internal/record"
)

// These tests have what is GitLab's own. Package forge has those that hold for every host.

func (s *scene) item(sort channel.Sort, number int) channel.Item {
	s.t.Helper()
	item, err := s.channel.Item(s.t.Context(), channel.Ref{Repo: repo, Number: number, Sort: sort})
	if err != nil {
		s.t.Fatal(err)
	}
	return item
}

func TestADraftIsOpenedOnceAndCommandsNothing(t *testing.T) {
	s := newScene(t)
	s.openRequest(gitlabtest.Topic{Author: "mallory", Fork: "mallory", Branch: "earshot/wkr_abc"})
	draft := channel.Draft{Repo: repo, Branch: "earshot/wkr_abc", Title: "Draft: " + strings.Repeat("@a ", 200), Body: hostile + strings.Repeat("\n😀", 300_000)}
	// Another try gets in between the search and the request.
	s.Intercept(func(w http.ResponseWriter, r *http.Request, api http.Handler) {
		if r.Method == http.MethodPost {
			s.Intercept(nil)
			_, _ = s.start().channel.OpenPull(t.Context(), draft)
		}
		api.ServeHTTP(w, r)
	})
	pull, err := s.channel.OpenPull(t.Context(), draft)
	if err != nil || pull.Number != 2 || !pull.Draft || pull.Fork || pull.Base != "main" || pull.ReplyTo != repo+"!2" || len(s.Topics()) != 2 {
		t.Fatalf("got %+v (%v) among %d", pull, err, len(s.Topics()))
	}
	if title := s.Topics()[1].Title; len(s.Commands()) > 0 || strings.Count(title, "Draft:") != 1 || strings.Contains(title, "@a") {
		t.Errorf("%q set off %q", title, s.Commands())
	}
	s.Intercept(func(w http.ResponseWriter, r *http.Request, api http.Handler) {
		if r.URL.Query().Has("source_branch") {
			api = http.NotFoundHandler()
		}
		api.ServeHTTP(w, r)
	})
	if pull, err := s.channel.OpenPull(t.Context(), channel.Draft{Repo: repo, Branch: "earshot/wkr_bcd"}); err != nil || pull.Number != 3 {
		t.Errorf("with no search, got %+v (%v)", pull, err)
	}
	s.Role, draft.Branch = gitlabtest.Reporter, "earshot/wkr_def"
	if _, err := s.channel.OpenPull(t.Context(), draft); !forge.IsPermanent(err) || !strings.Contains(err.Error(), "Developer") {
		t.Errorf("a Reporter gets %v", err)
	}
}

func TestIssuesAndMergeRequestsAreNumberedApart(t *testing.T) {
	s := newScene(t)
	s.openRequest(gitlabtest.Topic{})
	s.Open(gitlabtest.Topic{Author: "sam", Title: "Slow"})
	s.Open(gitlabtest.Topic{Author: "sam", Title: "Slower"})
	for ref, want := range map[channel.Ref]string{
		{Number: 1, Sort: channel.SortPull}: "MR !1", {Number: 1, Sort: channel.SortIssue}: "issue #1", {Number: 1}: "write !1 or issue 1",
		{Number: 2}: "issue #2", {Number: 2, Sort: channel.SortPull}: "404", {Number: 3}: "has no merge request or issue 3",
	} {
		ref.Repo = repo
		if item, err := s.channel.Item(t.Context(), ref); item.Name != want && (!forge.IsPermanent(err) || !strings.Contains(err.Error(), want)) {
			t.Errorf("%+v is %q (%v), want %s", ref, item.Name, err, want)
		}
	}
}

func TestWhatIsConfidentialIsNotRead(t *testing.T) {
	s := newScene(t)
	s.Open(gitlabtest.Topic{Author: "sam", Title: "A hole", Confidential: true})
	issue := s.Open(gitlabtest.Topic{Author: "sam", Title: "Slow"})
	for _, n := range []gitlabtest.Note{{Body: "Between us", Internal: true}, {Body: "mentioned in issue #1", System: true}, {Body: "Very."}} {
		n.On, n.Author = issue, "sam"
		s.Comment(n)
	}
	if item, err := s.channel.Item(t.Context(), channel.Ref{Repo: repo, Number: 1}); !forge.IsPermanent(err) || item.Title != "" {
		t.Errorf("read %q (%v)", item.Title, err)
	}
	if open, err := s.channel.ListOpen(t.Context(), repo, channel.SortIssue); len(open) != 1 || open[0].Title != "Slow" {
		t.Errorf("listed %+v (%v)", open, err)
	}
	if comments, err := s.channel.Comments(t.Context(), s.item("", 2)); len(comments) != 1 || comments[0].Body != "Very." {
		t.Errorf("read %+v (%v)", comments, err)
	}
}

func TestAReviewStandsOnTheLinesOfItsCommit(t *testing.T) {
	s := newScene(t)
	renamed := gitlabtest.File{Path: "sum.go", OldPath: "add.go", Diff: "@@ -1,3 +1,4 @@\n a\n-b\n+c\n+d\n e\n"}
	s.Update("sam", s.openRequest(gitlabtest.Topic{Files: []gitlabtest.File{renamed}}), func(mr *gitlabtest.Topic) { mr.Head, mr.Files = second, nil })
	mr := s.item(channel.SortPull, 1)
	if files, err := s.channel.Diff(t.Context(), mr, first); len(files) != 1 || files[0].Status != "renamed" || files[0].Patch != renamed.Diff {
		t.Errorf("the earlier diff is %+v (%v)", files, err)
	}
	if _, err := s.channel.Diff(t.Context(), mr, merged); !forge.IsPermanent(err) {
		t.Errorf("that of another commit gives %v", err)
	}
	on := func(from, to channel.DiffLine, suggestion *string) channel.LineComment {
		return channel.LineComment{Path: "sum.go", OldPath: "add.go", First: from, Last: to, Text: hostile, Suggestion: suggestion}
	}
	added, kept, removed, absent := channel.DiffLine{New: 2}, channel.DiffLine{Old: 3, New: 4}, channel.DiffLine{Old: 2}, channel.DiffLine{New: 9}
	_, err := s.channel.Review(t.Context(), channel.Review{ID: "cal_1", Pull: mr, Commit: first, Text: hostile, Comments: []channel.LineComment{
		on(added, added, new("f")), on(added, kept, new("g")), on(removed, removed, nil), on(absent, absent, new("h")),
	}})
	notes := s.Notes()
	if err != nil || len(notes) != 5 || len(s.Commands()) > 0 {
		t.Fatalf("posted %+v, which set off %q (%v)", notes, s.Commands(), err)
	}
	for i, want := range [][2]string{
		{"sum.go 0 2", "```suggestion:-0+0\nf\n```"}, {"sum.go 3 4", "```suggestion:-2+0\ng\n```"}, {"sum.go 2 0", ""}, {" 0 0", `On "sum.go", line 9`},
	} {
		if n := notes[i]; fmt.Sprint(n.Path, " ", n.OldLine, n.Line) != want[0] || !strings.Contains(n.Body, want[1]) {
			t.Errorf("comment %d is %+v", i, n)
		}
	}
}

func TestChecksAreTheJobsOfTheHeadsPipeline(t *testing.T) {
	jobs := []gitlabtest.Job{
		{Name: "test", Status: "failed"}, {Name: "lint", Status: "failed", MayFail: true}, {Name: "ship", Status: "manual"},
		{Name: "demo", Status: "manual", MayFail: true}, {Name: "docs", Bridge: true},
	}
	const all = "test failed*, lint (allowed to fail) failed, ship awaits approval*, demo skipped, docs passed, "
	for name, tc := range map[string]struct {
		pipeline gitlabtest.Pipeline
		want     string
	}{
		"its head": {want: all}, "merged results": {gitlabtest.Pipeline{MergedAs: merged}, all}, "an earlier commit": {gitlabtest.Pipeline{Commit: second}, ""},
		"in the fork": {gitlabtest.Pipeline{InFork: true}, "pipeline 1002 failed, "},
	} {
		s := newScene(t)
		tc.pipeline.Request, tc.pipeline.Jobs = s.openRequest(gitlabtest.Topic{Fork: "sam"}), jobs
		s.Run(tc.pipeline)
		checks, err := s.channel.Checks(t.Context(), s.item(channel.SortPull, 1))
		var got string
		for _, check := range checks {
			got += fmt.Sprintf("%s %s%s, ", check.Name, check.State, strings.Repeat("*", min(len(check.Run), 1)))
		}
		if got != tc.want || err != nil {
			t.Errorf("%s: %s (%v)", name, got, err)
		}
	}
}

func TestAssigningKeepsThoseWhoAreThere(t *testing.T) {
	s := newScene(t)
	name := s.Open(gitlabtest.Topic{Author: "sam", Title: "Slow"})
	before := s.item(channel.SortIssue, 1)
	s.Update("ann", name, func(issue *gitlabtest.Topic) { issue.Assignees = []string{"ann"} })
	after, err := s.channel.Change(t.Context(), before, channel.Change{Assign: []string{"Sam", "outsider", "nobody"}})
	if got := fmt.Sprint(after.Assignees); got != "[sam ann]" {
		t.Errorf("it has %s (%v)", got, err)
	}
	if after, err = s.channel.Change(t.Context(), after, channel.Change{Unassign: after.Assignees}); len(after.Assignees) > 0 || err != nil {
		t.Errorf("it keeps %q (%v)", after.Assignees, err)
	}
}

func TestOnlyAPersonsCloseStopsTheWorker(t *testing.T) {
	s := newScene(t)
	name := s.Open(gitlabtest.Topic{Author: "sam", Title: "Slow"})
	s.news()
	if _, err := s.channel.Change(t.Context(), s.item(channel.SortIssue, 1), channel.Change{Closed: new(true)}); err != nil {
		t.Fatal(err)
	}
	for _, closed := range []bool{false, true} {
		s.Update("sam", name, func(issue *gitlabtest.Topic) { issue.Closed = closed })
	}
	if e := s.news(); e[0].StandDown || e[0].Gate != record.StoreOnly || !*e[0].Thread.Closed || !e[2].StandDown {
		t.Errorf("got %+v", e)
	}
}
