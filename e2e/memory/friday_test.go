// Package memory tests recall, search, Notes and forgetting on the built binary.
package memory

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"earshot/e2e/rig"
	"earshot/internal/hub/channel/github/githubtest"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

// withGitHub starts Earshot beside a GitHub on which sam is trusted. The
// function that it returns delivers what has happened there.
func withGitHub(t *testing.T, options rig.Options) (*rig.World, *githubtest.Server, func()) {
	github := githubtest.New(t)
	options.Env = []string{"HOOK_SECRET=" + github.Secret, "FORGE_TOKEN=" + github.Token}
	options.Config = fmt.Sprintf("[github]\nwebhook_secret = \"env:HOOK_SECRET\"\ntoken = \"env:FORGE_TOKEN\"\napi_url = %q\ntrusted = [\"sam\"]", github.URL)
	w := rig.Start(t, options)
	return w, github, func() { github.DeliverTo(w.URL + "/hooks/github") }
}

func capture(pattern, text string) string {
	if match := regexp.MustCompile(pattern).FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}

const question = "Why does the payments client retry?"

// detective answers the question. It keeps nothing between calls, so it can use
// only IDs that the request shows. A spill shows all its look-ups at once, so it goes by the furthest.
func detective(req modeltest.Request) modeltest.Reply {
	last := req.LastText()
	switch {
	case strings.Contains(last, " ci_failed from ") && strings.Contains(last, "Digest of"):
		asked := capture(`(trg_\w+) message from owner[^\n]*(?:\n|: )(?:> )?Why does`, req.Text())
		answer := fmt.Sprintf("Because of %q in %s, says %s.", capture(`(gateway timeout after \w+)`, last), capture(`(trg_\w+) ci_failed from \w+ in `, last), capture(`cited_by: (trg_\w+)`, last))
		return rig.Call("route", rig.Args{"decisions": []rig.Args{{"trigger": asked, "action": "reply", "text": answer}}})
	case strings.Contains(last, "- cites: "):
		return rig.Call("recall", rig.Args{"id": capture(`- cites: (trg_\w+)`, last)})
	case strings.Contains(last, "newest first"):
		return rig.Call("recall", rig.Args{"id": capture(`(trg_\w+) report from`, last)})
	case strings.Contains(last, "(thr_pr_"):
		return rig.Call("recall", rig.Args{"id": capture(`\((thr_pr_\w+),`, last)})
	}
	return rig.Call("search", rig.Args{"query": "payments client retries"})
}

func TestFridaysQuestionFindsTuesdaysLog(t *testing.T) {
	t.Parallel()
	triage := rig.Router(func(_ modeltest.Request, news rig.News) rig.Args {
		if news.Kind == string(record.KindCIFailed) {
			return rig.Args{"action": "start", "task": "Find out why CI fails."}
		}
		return rig.Args{"action": "ignore"}
	})
	w, github, deliver := withGitHub(t, rig.Options{Router: "context_tokens = 16000", Script: rig.Roles(
		func(ctx context.Context, req modeltest.Request) modeltest.Reply {
			if strings.Contains(req.Text(), question) {
				return detective(req)
			}
			return triage(ctx, req)
		},
		func(_ context.Context, req modeltest.Request) modeltest.Reply {
			return rig.Report("The payments client now retries.", rig.NewsIn(req)[0].ID)
		})})

	commit, noise := w.Git("rev-parse", "HEAD"), strings.Repeat("ok  \tacme/pay/internal/ledger\t0.012s\n", 550)
	number := github.Open(githubtest.Topic{Author: "sam", Title: "Add a client", Branch: "client", Head: commit})
	github.Run(githubtest.Run{Actor: "sam", Branch: "client", Commit: commit, Jobs: []githubtest.Job{{
		Name: "test", Failed: true, Log: noise + "--- FAIL: TestCharge (30.01s)\n    charge_test.go:41: gateway timeout after 30s\n" + noise + "FAIL\n",
	}}})
	deliver()
	pull := fmt.Sprint("thr_pr_", number)
	report, run := w.AwaitTrigger(pull, record.KindReport, "now retries"), w.AwaitTrigger(pull, record.KindCIFailed, "")

	var senders errgroup.Group
	senders.SetLimit(32)
	for i := range 10_000 {
		senders.Go(func() error {
			text := fmt.Sprintf("the %s of team %d is fine", []string{"client", "payments page", "build", "retry budget"}[i%4], i)
			sent, err := w.Try(http.MethodPost, "/triggers", map[string]string{"thread": fmt.Sprint("topic ", i%100), "text": text})
			if err == nil && sent.Status != http.StatusAccepted {
				err = fmt.Errorf("status %d: %s", sent.Status, sent.Body)
			}
			return err
		})
	}
	if err := senders.Wait(); err != nil {
		t.Fatal(err)
	}
	last, _ := w.Send("topic 0", "that was the week")
	rig.Eventually(t, "the Router to catch up", func() bool {
		return len(rig.Get[struct{ Decisions []record.Decision }](w.API, "/triggers/"+last).Decisions) > 0
	})

	week := len(w.Model.Requests())
	_, chat := w.Send("chat", question)
	answer := w.AwaitTrigger(chat, record.KindReply, "Because")
	if want := fmt.Sprintf("Because of %q in %s, says %s.", "gateway timeout after 30s", run.ID, report.ID); answer.Text != want {
		t.Errorf("the answer is %q, want %q", answer.Text, want)
	}
	friday := w.Model.Requests()[week:]
	if first := friday[0].Text(); len(friday) != 5 || strings.Contains(first, run.ID) || strings.Contains(first, report.ID) {
		t.Errorf("it took %d calls, want a search, three recalls and the answer; the first had: %s", len(friday), first)
	}
}
