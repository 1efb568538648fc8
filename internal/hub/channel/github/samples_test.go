package github

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"earshot/internal/hub/channel/channeltest"
	"earshot/internal/hub/channel/github/githubtest"
	"earshot/internal/record"
	"earshot/internal/testenv"
)

func TestEverySampleGetsItsThreadAndASummary(t *testing.T) {
	dir := testenv.Samples(t, "github-webhooks")
	// The first pattern that matches a sample gives its Thread's key.
	threads := [][2]string{
		{`^check_run/requested_action`, `electron#26764$`},
		{`^check_run/rereq|^check_suite/(completed\.1|requested)|^(status|workflow_|deployment)`, `@[0-9a-f]{40}$`},
		{`^(check_|pull_request)|milestoned`, `^github:codertocat/hello-world#2$`},
		{`^issue`, `#1$`},
		{``, `^github:[a-z/-]+$`},
	}
	wakes := regexp.MustCompile(`^check_run/completed\.1|^workflow_job/completed\.failure|_comment/created`)
	summary := regexp.MustCompile(`^\S.{19,199}$`)
	files, _ := filepath.Glob(filepath.Join(dir, "*", "*.json"))
	if len(files) == 0 {
		t.Fatal("no samples")
	}
	s := newScene(t)
	for _, file := range files {
		sample, _ := filepath.Rel(dir, file)
		body, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		s.hub = channeltest.New("Codertocat")
		if _, err := s.withoutToken().receive(githubtest.Delivery{Event: filepath.Dir(sample), Body: body}); err != nil {
			t.Fatalf("%s: %v", sample, err)
		}
		e := s.hub.Events()[0]
		want := wakes.MatchString(sample)
		if !summary.MatchString(e.Summary) || e.Why == "" || e.ReplyTo != "" || e.Receipt.Woke != want || (e.Gate == record.Wake) != want {
			t.Errorf("%s: %s", sample, outline(s.hub.Events()))
		}
		for _, rule := range threads {
			if regexp.MustCompile(rule[0]).MatchString(sample) {
				if !regexp.MustCompile(rule[1]).MatchString(e.Thread.Key) {
					t.Errorf("%s went to %s", sample, e.Thread.Key)
				}
				break
			}
		}
	}
	if requests := s.Requests(); len(requests) > 0 {
		t.Errorf("without a token, it asked for %v", requests)
	}
}
