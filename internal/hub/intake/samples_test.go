package intake_test

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/github"
	"earshot/internal/hub/channel/github/githubtest"
	"earshot/internal/hub/channel/gitlab"
	"earshot/internal/hub/channel/mail"
	"earshot/internal/hub/channel/mail/mailtest"
	"earshot/internal/hub/channel/slack"
	"earshot/internal/hub/channel/slack/slacktest"
	"earshot/internal/hub/intake"
	"earshot/internal/hub/memory/forget"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
	"earshot/internal/testenv"
)

// Answer makes a scene a [channel.Hub].
func (scene) Answer(_ context.Context, _, _, id string, _ bool) error { return record.NotFound(id) }

func (s scene) Seclude(ctx context.Context, room channel.Seclusion) error {
	return forget.Seclude(ctx, s.DB, room)
}

func itself(_ context.Context, reference string) (string, error) { return reference, nil }

// eachSample visits the files of one set, of which there must be some.
func eachSample(t *testing.T, set, pattern string, visit func(name string, content []byte)) {
	dir := testenv.Samples(t, set)
	files := must(filepath.Glob(filepath.Join(dir, pattern)))
	if len(files) == 0 {
		t.Fatalf("no samples match %s", pattern)
	}
	for _, file := range files {
		visit(must(filepath.Rel(dir, file)), must(os.ReadFile(file)))
	}
}

func (s scene) events() []intake.Outcome { return must(intake.Review(s.read(), "ann", 1000)) }

// checkEvents checks what holds for any event, and that there are enough of them.
func (s scene) checkEvents(least int) {
	s.t.Helper()
	all := s.events()
	if len(all) < least {
		s.t.Errorf("%d events are stored, want at least %d", len(all), least)
	}
	for _, e := range all {
		if n := utf8.RuneCountInString(e.Summary); n < 4 || n > record.MaxSummary || strings.Contains(e.Summary, "\n") || e.GateReason == "" {
			s.t.Errorf("%s has the summary %q and the reason %q", e.Kind, e.Summary, e.GateReason)
		}
		if e.Outside {
			s.expect(e.Trigger, "")
		}
	}
}

func TestGitHubSamples(t *testing.T) {
	onBoth(t, "[github]\ntrusted = [\"Codertocat\"]", func(t *testing.T, s scene) {
		hook := must(github.New(github.Config{WebhookSecret: "shared"}, s, itself))
		deliver := func(name string, body []byte) record.Trigger {
			header := githubtest.Delivery{Event: filepath.Dir(name), Body: body}.Header("shared")
			receipt := must(hook.Receive(t.Context(), header, body)).(channel.Receipt)
			if again := must(hook.Receive(t.Context(), header, body)).(channel.Receipt); again.ID != receipt.ID {
				t.Errorf("%s was stored twice", name)
			}
			return must(store.Trigger(s.read(), receipt.ID))
		}
		eachSample(t, "github-webhooks", "pull_request/opened.payload.json", func(name string, body []byte) { deliver(name, body) })
		eachSample(t, "github-webhooks", "check_run/completed.1.payload.json", func(name string, body []byte) {
			if red := deliver(name, body); red.ThreadID != "thr_pr_2" || red.Gate != record.Wake {
				t.Errorf("the failure became %+v", red)
			}
		})
		eachSample(t, "github-webhooks", "*/*.json", func(name string, body []byte) {
			got := deliver(name, body)
			for prefix, thread := range map[string]string{"pull_request": "thr_pr_", "deployment": "thr_"} {
				if strings.HasPrefix(name, prefix) && !strings.HasPrefix(got.ThreadID, thread) {
					t.Errorf("%s went to %s", name, got.ThreadID)
				}
			}
			if about := s.thread(got); strings.HasPrefix(name, "issue") && !strings.Contains(about.Key, "#") {
				t.Errorf("%s went to %s", name, about.Key)
			}
		})
		s.checkEvents(100)
	})
}

func TestGitLabSlackAndMailSamples(t *testing.T) {
	onBoth(t, "[gitlab]\ntrusted = [\"root\"]", func(t *testing.T, s scene) {
		count := 0
		lab := must(gitlab.New(gitlab.Config{WebhookSecret: "shared"}, s, itself))
		eachSample(t, "gitlab-webhooks", "*.json", func(name string, body []byte) {
			receipt := must(lab.Receive(t.Context(), http.Header{"X-Gitlab-Token": {"shared"}}, body)).(channel.Receipt)
			if count++; strings.HasPrefix(name, "comment") && !receipt.Woke {
				t.Errorf("%s woke nobody", name)
			}
		})
		section := slack.Config{BotToken: "env:SLACK_BOT_TOKEN", SigningSecret: "env:SLACK_SIGNING_SECRET", APIURL: slacktest.New(t).APIURL()}
		chat := must(slack.New(section, s, slacktest.Resolve))
		eachSample(t, "slack-events", "*.json", func(_ string, body []byte) {
			must(chat.Receive(t.Context(), slacktest.Sign(body, time.Now()), body))
		})
		s.checkEvents(count)

		server, before := mailtest.New(t, mailtest.Plain), len(s.events())
		box := must(mail.New(mail.Config{
			Address: mailtest.Address, IMAP: server.IMAP, SMTP: server.SMTP, Password: "env:" + mailtest.PasswordEnv,
		}, s, mailtest.Resolve))
		box.LookupTXT = mailtest.LookupTXT
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go func() { _ = box.Listen(ctx) }()
		server.WaitIdle()
		count = 0
		eachSample(t, "email", "*/*.eml", func(_ string, raw []byte) {
			// The line that opens a mail in an mbox file is no part of it on a server.
			if bytes.HasPrefix(raw, []byte("From ")) {
				_, raw, _ = bytes.Cut(raw, []byte("\n"))
			}
			server.Deliver(raw)
			count++
		})
		server.Deliver(mailtest.Compose("last@x.example", "last@x", "The last one", "Goodbye."))
		ctx, stop = context.WithTimeout(ctx, time.Minute)
		defer stop()
		err := s.DB.Await(ctx, store.EventsTopic, func() (bool, error) {
			return store.Exists(s.read(), `SELECT 1 FROM triggers WHERE author = 'last@x.example'`)
		})
		if err != nil {
			t.Fatal(err)
		}
		for _, e := range s.events()[before:] {
			if e.Kind == mail.KindUnreadable {
				t.Error(e.Summary)
			}
		}
		// Two of the samples are one mail, with different line ends.
		s.checkEvents(before + count)
	})
}

func failWith(t *testing.T, s scene) func(log string) record.Trigger {
	server := githubtest.New(t)
	section := github.Config{APIURL: server.URL, Token: "env:GITHUB_TOKEN", WebhookSecret: "env:GITHUB_WEBHOOK_SECRET"}
	hook, runs := must(github.New(section, s, server.Resolve)), 0
	return func(log string) record.Trigger {
		runs++
		server.Run(githubtest.Run{Actor: "sam", Branch: "main", Commit: fmt.Sprintf("%07xf", runs), Jobs: []githubtest.Job{{Name: "test", Failed: true, Log: log}}})
		server.Deliver(hook)
		woke := must(store.All(s.read(), store.ScanTrigger, `SELECT `+store.TriggerColumns+` FROM triggers t WHERE t.gate = 'wake' ORDER BY t.commit_sha`))
		if len(woke) != runs {
			t.Fatalf("%d failures woke the Router %d times", runs, len(woke))
		}
		return woke[runs-1]
	}
}

func TestCILogSamples(t *testing.T) {
	t.Parallel()
	fail := failWith(t, newScene(t, storetest.Open(t), ""))
	eachSample(t, "ci-logs", "*/raw.log", func(name string, log []byte) {
		if got := fail(string(log)); !got.Attached || !strings.Contains(got.Summary, "(test): ") || got.Text == "" {
			t.Errorf("%s became %q", name, got.Summary)
		}
	})
}

func TestASecretIsNotCutBeforeItIsRedacted(t *testing.T) {
	s := newScene(t, storetest.Open(t), "")
	secret := strings.Repeat("plum7", 400)
	s.Secrets.Add("SHOP_KEY", secret)
	got := failWith(t, s)("error: the key " + secret + " was refused\n")
	if stored := got.Summary + got.Text + string(must(store.Body(s.read(), got))); strings.Contains(stored, "plum7") || !strings.Contains(got.Text, "SHOP_KEY") {
		t.Errorf("stored %.400q", stored)
	}
}
