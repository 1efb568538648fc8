package agents

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/approvals"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

// planner writes a file and tries to deliver it whenever it is woken, and plans only when that is refused.
func planner(_ context.Context, req modeltest.Request) modeltest.Reply {
	if last := req.LastText(); strings.Contains(last, "not reported") {
		return rig.Call("plan", rig.Args{"steps": []any{"[x] Read the code", rig.Args{"step": "Add retries", "status": "pending"}}})
	} else if strings.Contains(last, "was denied") {
		return rig.Call("report", rig.Args{"status": "blocked", "text": "What should change?"})
	}
	return modeltest.Calls(modeltest.Call("write_file", rig.Args{"path": "retry.txt", "content": "3\n"}),
		modeltest.Call("report", rig.Args{"status": "done", "text": "Added."}))
}

func questions(w *rig.World) []approvals.Approval {
	return rig.Get[record.Page[approvals.Approval]](w.API, "/approvals?state=pending").Items
}

func pendingPlan(w *rig.World, not string) (id string) {
	rig.Eventually(w.TB, "one question about a plan", func() bool {
		pending := questions(w)
		if len(pending) == 1 && pending[0].Kind == approvals.Plan {
			id = pending[0].ID
		}
		return id != "" && id != not
	})
	return id
}

func TestPlanFirstDeliversNothingUntilAPersonAgrees(t *testing.T) {
	t.Parallel()
	for name, agree := range map[string]func(w *rig.World, approval string){
		"in words":    func(w *rig.World, _ string) { w.Send("retries", "Looks good, go ahead!") },
		"by approval": func(w *rig.World, approval string) { w.MustRun("approve", approval) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := rig.Start(t, rig.Options{Script: rig.Roles(rig.StartAll, planner)})
			_, thread := w.Send("retries", "Add retries, but plan first.")
			first := pendingPlan(w, "")
			worker := w.AwaitWorker(0, record.WorkerBlocked)
			if !strings.Contains(worker.Report.Text, "- [x] Read the code\n- [ ] Add retries") || worker.Agreement != record.PlanProposed {
				t.Fatalf("the Worker is %+v, and says %s", worker, worker.Report.Text)
			}

			w.Send("retries", "yes, but only for GET")
			second := pendingPlan(w, first)
			w.Expect(http.StatusConflict, http.MethodPost, "/approvals/"+first+"/approve", nil)
			w.MustRun("deny", second)
			w.AwaitTrigger(thread, record.KindReport, "What should change?")
			w.Send("retries", "ok")
			third := pendingPlan(w, second)
			if output, code := w.Run("apply", worker.ID); code == 0 || w.Git("branch", "--list", "earshot/*") != "" {
				t.Fatalf("something was delivered: %s", output)
			}

			agree(w, third)
			if worker = w.AwaitWorker(0, record.WorkerDone); worker.Agreement != record.PlanAgreed || w.Git("show", worker.Branch+":retry.txt") != "3" {
				t.Errorf("the Worker is %+v", worker)
			}
			rig.Eventually(t, "no question to be left", func() bool { return len(questions(w)) == 0 })
		})
	}
}

func TestAPlanShowsInStatusAndOutlastsASpill(t *testing.T) {
	t.Parallel()
	options := rig.Options{Script: rig.Roles(rig.StartAll, rig.Steps(
		rig.Call("plan", rig.Args{"steps": make([]string, 16)}),
		rig.Call("plan", rig.Args{"steps": []string{"[x] Find the cause", "Mend the parser", "Run the tests"}}),
		rig.Call("shell", rig.Args{"command": "sleep 600"}),
	))}
	w := rig.Start(t, options)
	w.Send("parser", "Mend it.")
	rig.Eventually(t, "its command", func() bool { return len(rig.List[record.Job](w.API, "/jobs")) > 0 })
	if status := w.MustRun("status"); !strings.Contains(status, "step 2 of 3: Mend the parser") {
		t.Errorf("the status is:\n%s", status)
	}
	// Another tool changes what a conversation has frozen.
	options.Config = "[jobs.lint]\ncommand = \"true\""
	w.Configure(options)
	w.Restart()
	w.Send("parser", "How far are you?")
	rig.Eventually(t, "a fresh conversation with the plan", func() bool {
		all := w.Model.Requests()
		return strings.Contains(all[len(all)-1].Messages[0].Text, "# Your plan\n\n- [x] Find the cause\n- [ ] Mend the parser")
	})
}
