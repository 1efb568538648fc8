package memory

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/channel/github/githubtest"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

// earlierWork returns that section of each conversation that a Worker has had.
func earlierWork(w *rig.World, worker string) (sections []string) {
	for _, req := range w.Model.Requests() {
		if len(req.Messages) == 1 && strings.Contains(req.Text(), "You are "+worker) {
			sections = append(sections, capture(`(?s)# Earlier work[^\n]*\n\n(.*?)\n\n`, req.Text()))
		}
	}
	return sections
}

func TestAFlakeOnThreePullRequestsIsKnownAsOne(t *testing.T) {
	t.Parallel()
	triage := rig.Router(func(_ modeltest.Request, news rig.News) rig.Args {
		if news.Kind == string(record.KindCIFailed) && !strings.Contains(news.Text, "thr_pr_2") {
			return rig.Args{"action": "start", "task": "Find out why CI fails."}
		}
		return rig.Args{"action": "ignore"}
	})
	w, github, deliver := withGitHub(t, rig.Options{Script: rig.Roles(triage, func(context.Context, modeltest.Request) modeltest.Reply {
		return rig.Report("The gateway's stub is slow to start.\n\nDetails follow.")
	})})
	var runs []record.Trigger
	for n := range 3 {
		branch := fmt.Sprint("change-", n)
		w.Git("commit", "-q", "--allow-empty", "-m", branch)
		commit, noise := w.Git("rev-parse", "HEAD"), strings.Repeat("--- PASS: TestChargeLater (0.01s)\n", 550)
		pull := fmt.Sprint("thr_pr_", github.Open(githubtest.Topic{Author: "sam", Title: branch, Branch: branch, Head: commit}))
		github.Run(githubtest.Run{Actor: "sam", Branch: branch, Commit: commit, Jobs: []githubtest.Job{{
			Name: "test", Failed: true, Log: noise + "--- FAIL: TestCharge (30.01s)\n" + noise + "FAIL\tacme/pay\t31.2s\n",
		}}})
		deliver()
		runs = append(runs, w.AwaitTrigger(pull, record.KindCIFailed, "TestCharge"))
		if n != 1 {
			w.AwaitTrigger(pull, record.KindReport, "")
		}
	}
	first, third := w.AwaitWorker(0, record.WorkerDone), w.AwaitWorker(1, record.WorkerDone)
	// Two webhooks have the log, and the later counts.
	at := func(t record.Trigger) string {
		for _, later := range w.Triggers(t.ThreadID, record.KindCIFailed) {
			if strings.Contains(later.Text, "TestCharge") {
				t = later
			}
		}
		return fmt.Sprintf("%s (%s, %s)", t.ThreadID, t.ID, t.Time.Format("2006-01-02"))
	}
	worked := fmt.Sprintf("\n- %s worked on TestCharge; done, %s, %s: \"The gateway's stub is slow to start.\"",
		first.ID, first.Updated.Format("2006-01-02"), first.Report.ID)
	want := "- TestCharge failed before, in 2 other Threads: " + at(runs[1]) + ", " + at(runs[0]) + worked
	if got := earlierWork(w, first.ID)[0]; got != "" {
		t.Errorf("the first Worker is told %q", got)
	}
	if got := earlierWork(w, third.ID)[0]; got != want || third.Outside {
		t.Fatalf("the third Worker, marked %t, is told:\n%s\nwant:\n%s", third.Outside, got, want)
	}

	w.Expect(http.StatusOK, http.MethodDelete, "/records/"+first.Report.ID, nil)
	w.Expect(http.StatusOK, http.MethodDelete, "/records/"+runs[1].ThreadID, nil)
	w.Expect(http.StatusAccepted, http.MethodPost, "/workers/"+third.ID+"/messages", map[string]string{"text": "And now?"})
	rig.Eventually(t, "a fresh conversation", func() bool { return len(earlierWork(w, third.ID)) > 1 })
	worked, _, _ = strings.Cut(worked, ", trg_")
	if got, want := earlierWork(w, third.ID)[1], "- TestCharge failed before, in 1 other Thread: "+at(runs[0])+worked; got != want {
		t.Errorf("after forgetting it is told:\n%s\nwant:\n%s", got, want)
	}
}

func TestAFlakeThatOnlyAWorkersCommandMetIsKnown(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{Script: rig.Roles(rig.StartAll, rig.Steps(
		rig.Call("shell", rig.Args{"command": "printf 'FAIL pay.test.js\\n  ● pay › refunds in part\\n'; exit 1"}),
		rig.Report("Only `refunds in part` was red, and `pays in full` was not."), rig.Report("Fine."), rig.Report("Fine."),
	))})
	w.Send("first", "run the tests")
	first := w.AwaitWorker(0, record.WorkerDone)
	for n, c := range [][2]string{{"refunds in part", "- " + first.ID + ` worked on "refunds in part"`}, {"pays in full", ""}} {
		w.Send(c[0], "look at `"+c[0]+"`")
		if got, _, _ := strings.Cut(earlierWork(w, w.AwaitWorker(n+1, record.WorkerDone).ID)[0], ";"); got != c[1] {
			t.Errorf("of %q it is told %q", c[0], got)
		}
	}
}

func TestAWorkerHearsWhoChangedTheFilesOfItsPullRequest(t *testing.T) {
	t.Parallel()
	router := rig.Router(func(_ modeltest.Request, news rig.News) rig.Args {
		if news.Kind == string(record.KindMessage) {
			return rig.Args{"action": "start", "task": "Do as asked."}
		}
		return rig.Args{"action": "ignore"}
	})
	w, github, deliver := withGitHub(t, rig.Options{Script: rig.Roles(router, rig.Steps(
		rig.Call("write_file", rig.Args{"path": "pay/retry.go", "content": "package pay\n"}), rig.Report("Added retries."), rig.Report("Fine."),
	))})
	w.Send("chat", "add retries")
	first := w.AwaitWorker(0, record.WorkerDone)
	w.MustRun("apply", first.ID)
	w.Commit("Add retries")
	w.Git("checkout", "-q", "-b", "more")
	rig.WriteFiles(t, w.Workspace, map[string]string{"pay/retry.go": "package pay // more\n"})
	commit := w.Commit("Retry more")
	w.Git("checkout", "-q", "main")
	number := github.Open(githubtest.Topic{Author: "sam", Title: "Retry more", Branch: "more", Head: commit})
	deliver()
	w.Send(fmt.Sprint("thr_pr_", number), "have a look")
	got := earlierWork(w, w.AwaitWorker(1, record.WorkerDone).ID)[0]
	if !strings.HasPrefix(got, "- "+first.ID+` changed "pay/retry.go"; done`) || !strings.HasSuffix(got, `"Added retries."`) {
		t.Errorf("it is told %q", got)
	}
}
