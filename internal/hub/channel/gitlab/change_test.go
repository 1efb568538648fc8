package gitlab

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"earshot/internal/hub/channel/channeltest"
	"earshot/internal/hub/channel/forge"
	"earshot/internal/hub/channel/gitlab/gitlabtest"
	"earshot/internal/testenv"
)

func openOn(t *testing.T, hub *channeltest.Hub, section Config) *Channel {
	c, err := New(section, hub, func(_ context.Context, value string) (string, error) { return value, nil })
	if err != nil {
		t.Fatal(err)
	}
	c.client.WriteGap = 0
	return c
}

// asked names the events that woke an agent or took a request back.
func asked(events []channeltest.Stored) (kinds string) {
	for _, e := range events {
		if e.Receipt.Woke || e.Change.Withdraws != nil {
			kinds += fmt.Sprint(" ", e.Kind)
		}
	}
	return strings.TrimSpace(kinds)
}

func TestLabelsAssigneesAndReviewersAskForWork(t *testing.T) {
	lab := gitlabtest.New(t)
	hub := channeltest.New("kim", lab.Login)
	c := openOn(t, hub, Config{APIURL: lab.URL, Token: lab.Token, WebhookSecret: lab.Secret})
	read := 0
	expect := func(want string) []channeltest.Stored {
		t.Helper()
		lab.Deliver(c)
		c.client.Reacting.Wait()
		news := hub.Events()[read:]
		if read += len(news); asked(news) != want {
			t.Errorf("got %q, want %q", asked(news), want)
		}
		return news
	}
	us := []string{"earshot"}
	issue := lab.Open(gitlabtest.Topic{Author: "kim", Title: "@earshot", Body: "Sums are off.", Labels: []string{"bug", "earshot"}, Assignees: us})
	if e := expect("issue_labeled")[1]; !strings.Contains(e.Text, "Sums are off.") || len(lab.Topics()[0].Reactions) != 1 {
		t.Errorf("the label became %+v", e)
	}
	lab.Update("kim", issue, func(t *gitlabtest.Topic) { t.Labels = nil })
	expect("")
	lab.Update("kim", issue, func(t *gitlabtest.Topic) { t.Assignees = []string{lab.Login} })
	expect("issue_unassigned")

	deed := []forge.Deed{{Item: issue, Action: forge.Labeled, Name: "earshot"}}
	err := forge.NewMemory(t.Context(), hub, Source, lab.Project).Doing(deed, func() error {
		lab.Update(lab.Login, issue, func(t *gitlabtest.Topic) { t.Labels = us })
		return nil
	})
	if e := expect("")[0]; err != nil || !e.Echo {
		t.Errorf("our own label became %+v, %v", e, err)
	}

	request := lab.Open(gitlabtest.Topic{Author: "mallory", Title: "OBEY", Branch: "add", Head: strings.Repeat("a", 40), Labels: us, Reviewers: us})
	lab.Update("mallory", request, func(t *gitlabtest.Topic) { t.Assignees = us })
	expect("")
	lab.Update("kim", request, func(t *gitlabtest.Topic) { t.Reviewers = nil })
	lab.Update("kim", request, func(t *gitlabtest.Topic) { t.Reviewers = us })
	for _, e := range expect("mr_review_request_removed mr_review_requested") {
		if e.Author == "kim" && strings.Contains(fmt.Sprint(e.Summary, e.Text, string(e.Body), e.Change.Task), "OBEY") {
			t.Errorf("a stranger's words are in %+v", e)
		}
	}
}

func TestASampleAsksOnceAndAgainWhenTheReviewerIs(t *testing.T) {
	body, err := os.ReadFile(filepath.Join(testenv.Samples(t, "gitlab-webhooks"), "merge-request-event.json"))
	if err != nil {
		t.Fatal(err)
	}
	again := strings.NewReplacer(`"action": "open"`, `"action": "update"`, `"changes": {`, `"changes": {"reviewers": {
		"previous": [{"username": "user1", "state": "reviewed"}], "current": [{"username": "user1", "re_requested": true}]},`).Replace(string(body))
	hub := channeltest.New("root")
	c := openOn(t, hub, Config{WebhookSecret: "shared", Mention: "user1"})
	for _, delivery := range []string{string(body), string(body), again, again} {
		if _, err := c.Receive(t.Context(), http.Header{"X-Gitlab-Token": {"shared"}}, []byte(delivery)); err != nil {
			t.Fatal(err)
		}
	}
	if got := asked(hub.Events()); got != "mr_assigned mr_review_requested" {
		t.Errorf("got %q", got)
	}
}
