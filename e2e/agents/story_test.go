package agents

import (
	"context"
	"slices"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

// The end-to-end suite never ends, so the story passes only if its job is stopped.
var shop = map[string]string{
	"AGENTS.md": "Run the tests with sh test.sh.\n",
	"total.sh":  "echo $(($1 - $2))\n",
	"test.sh": `if [ "$1" != --unit ]; then echo "running e2e"; while :; do sleep 1; done; fi
if [ "$(sh total.sh 2 3)" = 5 ]; then echo "ok: total"; else echo "FAIL: total of 2 and 3 is not 5"; exit 1; fi
`,
}

func storyRouter(req modeltest.Request, news rig.News) rig.Args {
	switch {
	case strings.Contains(news.Text, "fix the tests"):
		return rig.Args{"action": "start", "task": "Fix the failing tests.", "text": "On it."}
	case strings.Contains(news.Text, "skip the e2e"):
		return rig.Args{"action": "attach", "worker": rig.LastID(req.Text(), "wkr_")}
	}
	return rig.Args{"action": "reply", "text": "Lisbon."}
}

func start(key, command string) modeltest.Reply {
	return rig.Call("start_job", rig.Args{"command": command, "idempotency_key": key})
}

func storyWorker(_ context.Context, req modeltest.Request) modeltest.Reply {
	news := req.Last().Text
	switch {
	case len(req.Messages) == 1:
		return start("all", "sh test.sh")
	case strings.Contains(news, "skip the e2e"):
		stop := rig.Call("stop_job", rig.Args{"job_id": rig.LastID(req.Text(), "job_")})
		return modeltest.Calls(append(stop.Calls, start("unit", "sh test.sh --unit").Calls...)...)
	case strings.Contains(news, "FAIL: total"):
		edit := rig.Call("edit_file", rig.Args{"path": "total.sh", "old_text": "$1 - $2", "new_text": "$1 + $2"})
		return modeltest.Calls(append(edit.Calls, start("unit-again", "sh test.sh --unit").Calls...)...)
	case strings.Contains(news, "job_done"):
		return rig.Report("The total subtracted. Fixed.", rig.LastID(news, "job_"))
	}
	return rig.Wait
}

func TestTheStoryInEveryWireFormat(t *testing.T) {
	t.Parallel()
	for _, format := range modeltest.Formats {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			w := rig.Start(t, rig.Options{Format: format, Files: shop, Script: rig.Roles(rig.Router(storyRouter), storyWorker)})
			rig.WriteFiles(t, w.Workspace, map[string]string{"notes.txt": "not committed\n"})

			_, chat := w.Send("chat", "please fix the tests")
			suite := w.AwaitWorker(0, record.WorkerWaiting).Jobs[0]
			w.AwaitOutput(suite, "running e2e")

			w.Send("chat", "what is the capital of Portugal?")
			w.AwaitTrigger(chat, record.KindReply, "Lisbon.")
			if job := rig.Get[record.Job](w.API, "/jobs/"+suite); job.Status != record.JobRunning {
				t.Fatalf("the suite is %s while the question is answered, want it running", job.Status)
			}

			w.Send("chat", "skip the e2e tests")
			report := w.AwaitTrigger(chat, record.KindReport, "Fixed.")
			worker := w.AwaitWorker(0, record.WorkerDone)
			if job := w.AwaitJob(suite); job.Reason != record.ReasonCancelled {
				t.Errorf("the suite ended as %+v, want it cancelled", job)
			}
			if !slices.Equal(worker.Report.Cites, worker.Jobs[2:]) {
				t.Errorf("the report cites %v of the jobs %v", worker.Report.Cites, worker.Jobs)
			}
			for _, phrase := range []string{"earshot/" + worker.ID, w.Git("rev-parse", "--short=7", "HEAD"), "uncommitted"} {
				if !strings.Contains(report.Text, phrase) {
					t.Errorf("the report lacks %q: %s", phrase, report.Text)
				}
			}
			checkOnlyApplyChangesFiles(t, w, worker)

			requests := w.Model.Requests()
			if i := slices.IndexFunc(requests, func(r modeltest.Request) bool { return r.Model == "large" }); !strings.Contains(requests[i].System, shop["AGENTS.md"]) {
				t.Error("the Worker was not shown AGENTS.md")
			}
			if calls := len(slices.DeleteFunc(requests, func(r modeltest.Request) bool { return r.Model != "small" })); calls != 3 {
				t.Errorf("the Router was called %d times for three messages", calls)
			}
		})
	}
}

func checkOnlyApplyChangesFiles(t *testing.T, w *rig.World, worker record.Worker) {
	t.Helper()
	const fixed = "$1 + $2"
	if got := w.Git("show", worker.Branch+":total.sh"); !strings.Contains(got, fixed) {
		t.Errorf("the branch has %q", got)
	}
	if diff := w.MustRun("diff", worker.ID); !strings.Contains(diff, fixed) || strings.Contains(diff, "notes.txt") {
		t.Errorf("the diff should hold the fix, and none of the user's own changes:\n%s", diff)
	}
	if w.ReadFile("total.sh") != shop["total.sh"] {
		t.Error("the user's file changed before apply")
	}
	w.MustRun("apply", worker.ID)
	if !strings.Contains(w.ReadFile("total.sh"), fixed) {
		t.Error("apply did not bring the fix")
	}
}
