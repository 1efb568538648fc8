package channels

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"earshot/e2e/rig"
	"earshot/internal/hub/channel/slack/slacktest"
	"earshot/internal/record"
	"earshot/internal/testenv"
)

func TestEveryWebhookSampleIsTakenIn(t *testing.T) {
	t.Parallel()
	options := withSlack(slacktest.New(t), nil, slacktest.BotToken)
	options.Env = append(options.Env, "HOOK="+slacktest.SigningSecret)
	options.Config += "signing_secret = 'env:HOOK'\n[github]\nwebhook_secret = 'env:HOOK'\n[gitlab]\nwebhook_secret = 'env:HOOK'"
	w := rig.Start(t, options)
	deliver := func(service, event string, body []byte) {
		headers := append(rig.GitHubHeaders(slacktest.SigningSecret, event, body), "X-Gitlab-Token", slacktest.SigningSecret)
		for name, values := range slacktest.Sign(body, time.Now()) {
			headers = append(headers, name, values[0])
		}
		// Slack takes no body in answer.
		if id := w.Expect(http.StatusOK, http.MethodPost, "/hooks/"+service, body, headers...).Field("id"); service != "slack" {
			got := rig.Get[record.Trigger](w.API, "/triggers/"+id)
			if got.Summary == "" || strings.HasPrefix(event, "pull_request") && !strings.HasPrefix(got.ThreadID, "thr_pr_") {
				t.Errorf("%s of %s became %+v", event, service, got)
			}
		}
	}
	for _, service := range []string{"github", "gitlab"} {
		deliver(service, "not_invented_yet", []byte(`{"object_kind": "not_invented_yet"}`))
	}
	for service, set := range map[string][2]string{"github": {"github-webhooks", "*/*.json"}, "gitlab": {"gitlab-webhooks", "*.json"}, "slack": {"slack-events", "*.json"}} {
		files, _ := filepath.Glob(filepath.Join(testenv.Samples(t, set[0]), set[1]))
		for _, file := range files {
			body, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			deliver(service, filepath.Base(filepath.Dir(file)), body)
		}
	}
}
