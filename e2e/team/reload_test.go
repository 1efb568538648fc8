package team

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/api"
	"earshot/internal/hub/channel/github/githubtest"
	"earshot/internal/hub/channel/slack/slacktest"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
)

// rewrite replaces a text in the configuration or, with none, adds to its end.
func rewrite(w *rig.World, old, with string) {
	w.TB.Helper()
	text, _ := os.ReadFile(w.ConfigFile)
	if !strings.Contains(string(text), old) {
		w.TB.Fatalf("the configuration lacks %q:\n%s", old, text)
	}
	edited := strings.Replace(string(text), old, with, 1)
	if old == "" {
		edited = string(text) + with
	}
	rig.WriteFiles(w.TB, filepath.Dir(w.ConfigFile), map[string]string{"config.toml": edited})
}

// mustSay runs a command that must end with this code, and print each phrase.
func mustSay(w *rig.World, code int, command string, phrases ...string) {
	w.TB.Helper()
	output, got := w.Run(strings.Fields(command)...)
	if got != code || slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(output, phrase) }) {
		w.TB.Fatalf("earshot %s: want the code %d and %q, got %d:\n%s", command, code, phrases, got, output)
	}
}

func tokenOf(w *rig.World, name string) *rig.API {
	token := w.MustRun("tokens", "create", name, "--scope", "read,send,jobs,approve")
	return &rig.API{TB: w.TB, URL: w.URL, Token: strings.TrimSpace(token)}
}

func alertsOf(w *rig.World) (text string) {
	for _, alert := range rig.Get[api.Status](w.API, "/status").Alerts {
		text += alert.Text + "\n"
	}
	return text
}

var sayHeard = rig.Router(func(_ modeltest.Request, news rig.News) rig.Args {
	return rig.Args{"action": "reply", "text": "Heard " + news.Text[strings.LastIndex(news.Text, " ")+1:]}
})

func TestAReloadChangesWhoCounts(t *testing.T) {
	o := openOffice(t, sayHeard, "")
	sam, script, job := tokenOf(o.World, "sam"), tokenOf(o.World, "script"), o.StartJob("sleep 600")
	say := func(user, text string) {
		o.slack.Say(slacktest.Message{Channel: "C1", User: user, Text: "<@" + slacktest.BotUser + "> " + text})
	}
	say("UANN", "too-early")
	say("USAM", "first")
	o.slack.WaitPosts(1)

	rewrite(o.World, "[people.sam]\ngithub = \"sam-hub\"\nslack = \"USAM\"\n", "")
	rewrite(o.World, "", "trusted = [\"UANN\"]\n")
	sam.Expect(http.StatusForbidden, "POST", "/reload", nil)
	(&rig.API{TB: t, URL: o.URL, Token: "stranger"}).Expect(http.StatusUnauthorized, "POST", "/reload", nil)
	sam.Expect(http.StatusOK, "GET", "/status", nil)
	mustSay(o.World, 0, "reload", "Applied: people.sam, slack.", "The token sam is refused")

	wantPhrases(t, "the refusal", string(sam.Expect(http.StatusUnauthorized, "GET", "/status", nil).Body), "no longer under [people]")
	mustSay(o.World, 0, "tokens list", "refused")
	script.Expect(http.StatusOK, "GET", "/status", nil)
	say("USAM", "too-late")
	say("UANN", "second")
	if posts := o.slack.WaitPosts(2); !strings.Contains(posts[1].Text, "second") || o.prompted("too-early") || o.prompted("too-late") {
		t.Errorf("someone who does not count was heard: %+v", posts)
	}
	if got := rig.Get[record.Job](o.API, "/jobs/"+job); got.Status.Ended() {
		t.Errorf("the job is %+v", got)
	}
	o.Restart()
	sam.URL = o.URL
	sam.Expect(http.StatusUnauthorized, "GET", "/status", nil)
	mustSay(o.World, 0, "tokens revoke sam")
	tokenOf(o.World, "sam").Expect(http.StatusOK, "GET", "/status", nil)
}

func TestARemovedPersonsWorkerGoesOnAndTheirWatchEnds(t *testing.T) {
	release, watching := make(chan struct{}), watcher(map[string]rig.Args{"triage": {"kinds": "issue_opened", "task": "Triage.", "repeat": true}})
	o := openOffice(t, rig.Roles(watching, func(ctx context.Context, req modeltest.Request) modeltest.Reply {
		select {
		case <-release:
		case <-ctx.Done():
		}
		return reporter(ctx, req)
	}), "", `trusted = ["ann"]`)
	o.mention("triage every new issue")
	rig.Eventually(t, "the watch", func() bool { return len(o.watches()) == 1 })
	o.slack.WaitPosts(1)
	o.mention("mend the sums")
	o.AwaitWorker(0, record.WorkerRunning)

	rewrite(o.World, "[people.sam]\ngithub = \"sam-hub\"\nslack = \"USAM\"\n", "")
	o.MustRun("reload")
	close(release)
	o.AwaitWorker(0, record.WorkerDone)
	o.github.Open(githubtest.Topic{Author: "ann", Title: "Sums are off"})
	o.deliver()
	rig.Eventually(t, "the watch to end", func() bool { return len(o.watches()) == 0 })
	wantWorkers(t, o.World, 1)
}

func TestAReloadOfOneHubAmongTwo(t *testing.T) {
	t.Parallel()
	a := rig.New(t, rig.Options{Config: "[people.sam]\n", Env: []string{"EARSHOT_DATABASE=" + storetest.Postgres(t)}})
	b, api := *a, *a.API
	b.API, b.Data = &api, t.TempDir()
	b.Env = append(slices.Clone(a.Env), "EARSHOT_DATA="+b.Data)
	a.Serve("hub")
	b.Serve("hub")
	sam, ann := tokenOf(&b, "sam"), tokenOf(&b, "ann")

	rewrite(a, "[people.sam]\n", "[people.ann]\n[schedules.morning]\ncron = '0 9 * * *'\ntext = 'Sum up.'\n")
	mustSay(a, 0, "reload", "Applied: people.ann, people.sam, schedules.morning.", "Each other hub")
	sam.Expect(http.StatusUnauthorized, "GET", "/status", nil)
	ann.Expect(http.StatusOK, "GET", "/status", nil)
	mustSay(&b, 0, "schedules", "Sum up.")

	rewrite(a, "[people.ann]\n", "[people.ann]\n[people.sam]\n")
	mustSay(&b, 0, "reload", "Applied: people.ann, schedules.morning.")
	sam.Expect(http.StatusOK, "GET", "/status", nil)
}

func TestABadFileChangesNothingAndNamesItsLine(t *testing.T) {
	t.Parallel()
	w := rig.New(t, rig.Options{Script: sayHeard, Config: "[people.sam]\n"})
	w.Serve("up")
	sam := tokenOf(w, "sam")
	rewrite(w, "[people.sam]\n", "[[gate.rules]]\naction = \"tell\"\n")
	good, _ := os.ReadFile(w.ConfigFile)
	line := fmt.Sprintf("config.toml, line %d", strings.Count(string(good), "\n")+2)
	for _, bad := range []string{
		"[limits]\nworkers = -1\n", "[limits]\nworker = 1\n", "[limits]\nworkers = \n", "[workspaces.gone]\npath = \"nowhere\"\n",
		"[workers.deep]\nmodel = \"nobody/large\"\n", "\n[[gate.rules]]\naction = \"dance\"\n",
	} {
		rig.WriteFiles(t, filepath.Dir(w.ConfigFile), map[string]string{"config.toml": string(good) + bad})
		mustSay(w, 1, "reload", line, "stays in force")
	}
	if err := os.Remove(w.ConfigFile); err != nil {
		t.Fatal(err)
	}
	mustSay(w, 1, "reload", "is gone")
	sam.Expect(http.StatusOK, "GET", "/status", nil)
}

func TestAReloadAppliesRulesHooksSchedulesAndProfiles(t *testing.T) {
	t.Parallel()
	secret := "hook-" + rand.Text()
	w := rig.New(t, rig.Options{Script: rig.Roles(sayHeard, rig.Steps(rig.Report("Looked."))), Files: map[string]string{"README.md": "\n"}})
	w.Up("--model", "test/flag")
	// The secret lies where a job could read it.
	rig.WriteFiles(t, w.Workspace, map[string]string{"plain": secret})
	rewrite(w, "test/large", "test/other")
	rewrite(w, "", fmt.Sprintf(`[gate]
mode = "observe"
[[gate.rules]]
source = "alerts"
kind = "*"
action = "start"
task = "Look."
profile = "deep"
[workers.deep]
model = "test/deep"
[hooks.alerts]
token = "file:%s/plain"
[schedules.morning]
cron = "0 9 * * *"
text = "Sum up."
[hub]
url = "https://earshot.example.com"
`, w.Workspace))
	mustSay(w, 0, "reload", "Applied: gate, hooks.alerts, schedules.morning, worker, workers.deep.", "Not applied until a restart: hub.")
	mustSay(w, 0, "reload", "Not applied until a restart: hub.")
	mustSay(w, 0, "schedules", "Sum up.")
	if status := rig.Get[api.Status](w.API, "/status"); status.WorkerModel != "test/flag" {
		t.Errorf("the Workers' model is %s", status.WorkerModel)
	}
	id, _ := w.Send("chat", "It is "+secret)
	if text := string(w.Expect(http.StatusOK, "GET", "/triggers/"+id, nil).Body); strings.Contains(text, secret) {
		t.Errorf("the new secret was stored: %s", text)
	}
	if job := w.AwaitJob(w.StartJob("grep -q hook- plain")); job.Status != record.JobFailed {
		t.Errorf("a job read the new secret's file: %+v", job)
	}

	hook := &rig.API{TB: t, URL: w.URL, Token: secret}
	hook.Expect(http.StatusOK, "POST", "/hooks/alerts", rig.Args{"n": 1})
	rewrite(w, "observe", "act")
	w.MustRun("reload")
	if workers := rig.List[record.Worker](w.API, "/workers"); len(workers) > 0 {
		t.Errorf("work began while observing: %+v", workers)
	}
	(&rig.API{TB: t, URL: w.URL, Token: "stranger"}).Expect(http.StatusUnauthorized, "POST", "/hooks/alerts", rig.Args{"n": 2})
	hook.Expect(http.StatusOK, "POST", "/hooks/alerts", rig.Args{"n": 3})
	w.AwaitWorker(0, record.WorkerDone)
	if !slices.ContainsFunc(w.Model.Requests(), func(r modeltest.Request) bool { return r.Model == "deep" }) {
		t.Error("the new profile's model was not called")
	}
	rewrite(w, "[hooks.alerts]", "[hooks.other]")
	w.MustRun("reload")
	hook.Expect(http.StatusNotFound, "POST", "/hooks/alerts", rig.Args{"n": 4})
}

func TestRaisingACapLetsPausedWorkGoOn(t *testing.T) {
	t.Parallel()
	script := rig.Roles(rig.StartAll, rig.Steps(rig.Report("Done.")))
	w := rig.Start(t, rig.Options{Script: script, Config: "[limits]\ntokens_per_worker = 1\n"})
	w.Send("task", "Do it.")
	w.AwaitWorker(0, record.WorkerPaused)
	rewrite(w, "tokens_per_worker = 1", "tokens_per_worker = 1000000")
	mustSay(w, 0, "reload", "Applied: limits.")
	w.AwaitWorker(0, record.WorkerDone)
}

func TestAChannelWithAMissingSecretWaits(t *testing.T) {
	t.Parallel()
	github, asked, answer := githubtest.New(t), make(chan struct{}, 1), make(chan struct{})
	w := rig.New(t, rig.Options{
		Script: func(ctx context.Context, req modeltest.Request) modeltest.Reply {
			asked <- struct{}{}
			select {
			case <-answer:
			case <-ctx.Done():
			}
			return sayHeard(ctx, req)
		},
		Env: []string{"HOOK=" + github.Secret},
		Config: fmt.Sprintf(`[github]
api_url = %q
token = "file:~/token"
webhook_secret = "env:HOOK"
trusted = ["sam"]
[gitlab]
webhook_secret = "env:UNSET"
[hooks.alerts]
token = "vault:ALERTS"
`, github.URL),
	})
	w.Up()
	for name, fix := range map[string]string{"github": "put the value in", "gitlab": "export UNSET", "alerts": "earshot secrets set ALERTS"} {
		if alerts := alertsOf(w); !strings.Contains(alerts, "channel "+name) || !strings.Contains(alerts, fix) {
			t.Errorf("the alerts lack %s or its fix:\n%s", name, alerts)
		}
		if body := w.Expect(http.StatusServiceUnavailable, "POST", "/hooks/"+name, rig.Args{}).Body; strings.Contains(string(body), fix) {
			t.Errorf("a stranger is told %s", body)
		}
	}
	w.Restart()
	if alerts := alertsOf(w); strings.Count(alerts, "is closed") != 3 {
		t.Errorf("after a restart, the alerts are:\n%s", alerts)
	}

	rig.WriteFiles(t, w.Home, map[string]string{"token": github.Token})
	mustSay(w, 0, "reload", "The channel gitlab is closed")
	if alerts := alertsOf(w); strings.Contains(alerts, "channel github") {
		t.Errorf("the alert stands:\n%s", alerts)
	}
	number := github.Open(githubtest.Topic{Author: "sam", Title: "A question"})
	github.Comment(githubtest.Comment{Number: number, Author: "sam", Body: "@earshot hello"})
	github.DeliverTo(w.URL + "/hooks/github")
	<-asked

	// The answer comes while the channel is closed, and it opens again with no reload.
	rig.WriteFiles(t, w.Home, map[string]string{"token": ""})
	mustSay(w, 0, "reload", "The channel github is closed")
	close(answer)
	rig.Eventually(t, "the reply to be stored", func() bool { return rig.Get[api.Status](w.API, "/status").Waiting == 0 })
	rig.WriteFiles(t, w.Home, map[string]string{"token": github.Token})
	rig.Eventually(t, "the reply", func() bool { return len(github.Comments()) == 2 })
	rig.Eventually(t, "the alert to go", func() bool { return !strings.Contains(alertsOf(w), "channel github") })
}

func TestSlackDoesWhatNeedsNoMissingSecret(t *testing.T) {
	o := openOffice(t, sayHeard, `signing_secret = "file:~/signing"`)
	o.mention("by-socket")
	o.slack.WaitPosts(1)
	wantPhrases(t, "the alerts", alertsOf(o.World), "slack lacks a secret", "signing_secret")
	o.Expect(http.StatusServiceUnavailable, "POST", "/hooks/slack", rig.Args{})
	rig.WriteFiles(t, o.Home, map[string]string{"signing": rand.Text()})
	o.MustRun("reload")
	if o.Expect(http.StatusUnauthorized, "POST", "/hooks/slack", rig.Args{}); alertsOf(o.World) != "" {
		t.Errorf("an alert stands: %s", alertsOf(o.World))
	}
}

func TestPlacesAndLabelRulesFollowAReload(t *testing.T) {
	o := openOffice(t, rig.Roles(rig.StartAll, func(context.Context, modeltest.Request) modeltest.Reply { return rig.Report("Looked.") }), "")
	rewrite(o.World, "", `[places.triage]
slack = "C1"
[[gate.rules]]
label = "bug"
action = "start"
task = "Look."
deliver_to = "triage"
`)
	for i, place := range []string{"C1", "C2"} {
		rewrite(o.World, `slack = "C1"`, fmt.Sprintf("slack = %q", place))
		mustSay(o.World, 0, "reload", "places.triage")
		for _, by := range []string{"mallory", "sam-hub"} {
			o.github.Label(by, o.github.Open(githubtest.Topic{Author: "sam-hub", Title: "Sums are off"}), "bug")
		}
		o.deliver()
		if post := o.slack.WaitPosts(i + 1)[i]; post.Channel != place || !strings.Contains(post.Text, "Looked.") {
			t.Errorf("want the report in %s, got %+v", place, post)
		}
	}
	wantWorkers(t, o.World, 2)
}
