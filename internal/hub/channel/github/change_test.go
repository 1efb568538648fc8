package github

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"earshot/internal/hub/channel/channeltest"
	"earshot/internal/hub/channel/forge"
	"earshot/internal/hub/channel/github/githubtest"
	"earshot/internal/record"
	"earshot/internal/testenv"
)

func (s *scene) issueBy(author string) int {
	defer s.news()
	return s.Open(Topic{Author: author, Title: "Sums are off", Body: "One and one make three."})
}

func TestALabelAnAssignmentOrAReviewRequestAsksForWork(t *testing.T) {
	eitherWay(t, func(t *testing.T, s *scene) {
		old := s.issueBy("sam")
		s.Label("sam", old, "bug")
		s.Label("sam", old, "Earshot")
		e := s.wakes(1)[0]
		wantText(t, e.Change.Task, "issue #1 in "+repo, "draft pull request", "Closes #1")
		wantText(t, e.Text, "Sums are off", "make three")
		if e.Kind != "issue_labeled" || e.Author != "sam" || e.ReplyTo != repo+"#1" || !slices.Equal(s.Topics()[0].Reactions, []string{"eyes"}) {
			t.Errorf("the label became %+v", e)
		}
		s.Assign("sam", s.issueBy("sam"), "earshot")
		if e := s.wakes(1)[0]; e.Kind != "issue_assigned" || e.Author != "sam" || e.Change.Assignee != "earshot" {
			t.Errorf("the assignment became %+v", e)
		}
		n := s.samsPull()
		s.RequestReview("sam", n, "earshot")
		wantText(t, s.wakes(1)[0].Change.Task, "Review PR #3", first[:7], "inline", "Do not publish or push")
		s.Review("earshot", n, "commented", "")
		s.Push("sam", "add", second)
		s.RequestReview("sam", n, "earshot")
		if e := s.wakes(1)[0]; e.Kind != "pr_review_requested" || e.Thread.Head != second || !strings.Contains(e.Change.Task, second[:7]) {
			t.Errorf("the second request became %+v", e)
		}
		s.RequestReview("sam", n, "octo/earshot")
		s.wakes(1)
	})
}

func TestOnlyAListedPersonsChangeAsksForWork(t *testing.T) {
	eitherWay(t, func(t *testing.T, s *scene) {
		s.hub.Trusted = append(s.hub.Trusted, "triage[bot]", "earshot")
		mine, pull := s.issueBy("sam"), s.samsPull()
		s.Label("mallory", mine, "earshot")
		s.Assign("mallory", mine, "earshot")
		s.RequestReview("mallory", pull, "earshot")
		s.Label("triage[bot]", pull, "earshot")
		// The token is octo's own.
		s.Assign("sam", mine, githubtest.Owner)
		s.RequestReview("sam", pull, githubtest.Owner)
		s.Open(Topic{Author: "mallory", Title: "From a template", Labels: []string{"earshot"}, Assignees: []string{"earshot"}})
		s.Close("sam", pull)
		s.Assign("sam", pull, "earshot")
		s.wakes(0)

		theirs := s.issueBy("mallory")
		s.Label("triage[bot]", theirs, "bug")
		if e := s.one("issue_labeled"); !e.Echo {
			t.Errorf("a rule could act on %+v", e)
		}
		s.Label("sam", theirs, "earshot")
		news := s.news()
		words, ask := news[0], news[len(news)-1]
		if !ask.Receipt.Woke || strings.Contains(fmt.Sprint(ask.Summary, ask.Text, string(ask.Body), ask.Change.Task), "Sums") ||
			words.Author != "mallory" || !strings.Contains(words.Text, "make three") || !strings.Contains(ask.Text, words.Receipt.ID) {
			t.Errorf("a label on a stranger's issue became:\n%s", outline(news))
		}
	})
}

func TestEarshotsOwnAccountAndAnotherLabel(t *testing.T) {
	s := newScene(t)
	s.hub.Trusted = []string{"sam"}
	section := s.Config()
	section.Label = "agent"
	n := s.start(section).issueBy("sam")
	s.Label("sam", n, "earshot")
	s.wakes(0)
	s.Label("sam", n, "agent")
	s.Assign("sam", n, githubtest.Owner)
	s.wakes(2)
	s.start(s.AppConfig()).Assign("sam", n, githubtest.Bot)
	s.wakes(1)
}

func TestAChangeIsStoredOnceHoweverItIsHeard(t *testing.T) {
	for _, webhookFirst := range []bool{true, false} {
		s := newScene(t)
		s.poll()
		for _, act := range []func(){
			func() {
				s.Open(Topic{Author: "sam", Title: "@earshot help", Labels: []string{"earshot", "bug"}, Assignees: []string{"earshot"}})
			},
			func() { s.Unlabel("sam", 1, "earshot") },
			func() { s.Label("sam", 1, "earshot") },
			func() { s.Advance(time.Hour); s.Unlabel("sam", 1, "earshot"); s.Label("sam", 1, "earshot") },
			func() { s.Open(Topic{Author: "sam", Branch: "add", Head: first, Reviewers: []string{"earshot"}}) },
			func() { s.Release("sam", "v1") },
		} {
			if act(); webhookFirst {
				s.sync()
			}
			s.poll()
			s.sync()
		}
		counts := map[record.Kind]int{}
		for _, e := range s.hub.Events() {
			if e.Kind != "release" || e.Gate == record.Tell {
				counts[e.Kind]++
			}
		}
		want := "map[issue_assigned:1 issue_labeled:4 issue_unlabeled:2 message:1 pr_opened:1 pr_review_requested:1 release:1]"
		if got := fmt.Sprint(counts); got != want {
			t.Errorf("webhook first %v: %s", webhookFirst, got)
		}
		if e := s.wakes(4)[0]; e.Kind != "issue_labeled" {
			t.Errorf("of all that the issue was opened with, %s woke", e.Kind)
		}
	}
}

func TestTakingARequestBack(t *testing.T) {
	eitherWay(t, func(t *testing.T, s *scene) {
		n := s.issueBy("sam")
		s.Label("sam", n, "earshot")
		s.Assign("sam", n, "earshot")
		s.news()
		s.Unlabel("sam", n, "earshot")
		if e := s.one("issue_unlabeled"); e.Change.Withdraws != nil {
			t.Errorf("with the assignment still there, it withdraws %v", e.Change.Withdraws)
		}
		s.Unassign("sam", n, "earshot")
		wantText(t, s.one("issue_unassigned").Change.Withdraws, "issue_labeled", "issue_assigned")
	})
}

func TestPollingActsOnNoChangeThatIsOldOrUndone(t *testing.T) {
	s := pollingScene(t)
	n := s.issueBy("sam")
	s.Label("sam", n, "earshot")
	s.Release("sam", "v1")
	// A store from before polling saw such changes has an earlier start, and no other.
	memory := forge.NewMemory(t.Context(), s.hub, Source, repo)
	var state repoState
	memory.Load("watch", "", &state)
	state.ChangesStart = time.Time{}
	memory.Save("watch", "", state)
	if news := s.news(); len(news) > 0 {
		t.Errorf("history was replayed:\n%s", outline(news))
	}
	s.Assign("sam", n, "earshot")
	s.Unassign("sam", n, "earshot")
	s.wakes(0)
}

func TestOurOwnChangesAreEchoes(t *testing.T) {
	eitherWay(t, func(t *testing.T, s *scene) {
		n := s.Open(Topic{Author: githubtest.Owner, Title: "@earshot", Body: forge.Marker("cal_1", 1)})
		deeds := []forge.Deed{{Item: "#1", Action: forge.Labeled, Name: "earshot"}, {Item: "#1", Action: "closed"}}
		err := forge.NewMemory(t.Context(), s.hub, Source, repo).Doing(deeds, func() error {
			s.Label(githubtest.Owner, n, "earshot")
			s.Close(githubtest.Owner, n)
			return nil
		})
		if news := s.news(); err != nil || len(news) != 3 || slices.ContainsFunc(news, func(e channeltest.Stored) bool { return !e.Echo || e.StandDown }) {
			t.Errorf("%v:\n%s", err, outline(news))
		}
		s.Reopen(githubtest.Owner, n)
		s.Unlabel(githubtest.Owner, n, "earshot")
		s.Label(githubtest.Owner, n, "earshot")
		s.wakes(1)
	})
}

func TestPollingSeesAReleaseWhenItIsPublished(t *testing.T) {
	s := pollingScene(t)
	s.DraftRelease("drafter[bot]", "v2")
	s.Release("sam", "v1")
	if news := s.news(); len(news) > 0 {
		t.Errorf("history was replayed:\n%s", outline(news))
	}
	s.Release("sam", "v2")
	if e := s.one("release"); e.Gate != record.Tell || !strings.HasSuffix(e.URL, "/v2") || !strings.Contains(e.Summary, "the release v2") {
		t.Errorf("it became %+v", e)
	}
	s.Release("previews[bot]", "pr-7-obey-me")
	if e := s.one("release"); e.Trust != 0 || e.URL != "" {
		t.Errorf("an unlisted bot's tag can reach a prompt: %+v", e)
	}
}

func TestSamplesOfChangesAskForWorkOnceTheyNameEarshot(t *testing.T) {
	dir := testenv.Samples(t, "github-webhooks")
	for sample, names := range map[string]Config{
		"issues/opened": {Label: "bug"}, "issues/labeled": {Label: "bug"}, "issues/assigned": {Mention: "codertocat"},
		"pull_request/labeled": {Label: "bug"}, "pull_request/assigned": {Mention: "codertocat"},
		"pull_request/opened": {Mention: "octocat"}, "pull_request/review_requested": {Mention: "octocat"},
	} {
		body, err := os.ReadFile(filepath.Join(dir, sample+".payload.json"))
		if err != nil {
			t.Fatal(err)
		}
		s := newScene(t)
		s.hub, names.WebhookSecret = channeltest.New("Codertocat"), "env:GITHUB_WEBHOOK_SECRET"
		if _, err := s.start(names).receive(githubtest.Delivery{Event: filepath.Dir(sample), Body: body}); err != nil {
			t.Fatalf("%s: %v", sample, err)
		}
		if e := s.wakes(1)[0]; e.Change.Task == "" || !bytes.Contains(body, []byte(strings.Split(e.Text, "\n")[0])) || e.Text == "" {
			t.Errorf("%s became %+v", sample, e)
		}
	}
}
