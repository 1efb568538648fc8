package console

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

func TestSigningInAndOut(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{})
	link := strings.TrimPrefix(strings.TrimSpace(w.MustRun("console")), w.URL+"/ui/")
	first, second := newTab(t, w), newTab(t, w)
	first.open(link)
	first.see("#running", "Nothing is running")
	if got := first.eval(`document.cookie + location.search`); got != "" {
		t.Errorf("a script can read %q", got)
	}
	second.open(link)
	second.see("[role=alert]", "has been used")

	token := strings.TrimSpace(w.MustRun("tokens", "create", "reader", "--scope", "read"))
	second.open("cost")
	second.write("[name=token]", token+"\r")
	second.see("h1", "Cost")
	second.open("")
	if second.eval(`document.querySelector(".compose")`) != "null" {
		t.Error("a token that may only read is offered the chat's box")
	}
	w.Expect(http.StatusOK, http.MethodDelete, "/tokens/reader", nil)
	w.Send("chat", "anything, so that open pages look again")
	second.see("h1", "Sign in")

	first.write(".compose textarea", "half a thought")
	w.Process.Kill()
	first.await(`document.body.dataset.stream === "offline"`)
	first.write(".compose textarea", "\r")
	first.see("#toast", "cannot be reached")
	w.Up("--listen", strings.TrimPrefix(w.URL, "http://"))
	first.await(`document.body.dataset.stream === "live"`)
	first.write(".compose textarea", "\r")
	first.see(".message", "half a thought")

	first.click("button", "Sign out")
	first.see("h1", "Sign in")
	first.open("threads")
	first.see("h1", "Sign in")
}

func TestChattingDuringAJobAndStoppingIt(t *testing.T) {
	t.Parallel()
	var stalled atomic.Bool
	router := rig.Router(func(_ modeltest.Request, news rig.News) rig.Args {
		if strings.Contains(news.Text, "build it") {
			return rig.Args{"action": "start", "task": "Build everything"}
		}
		return rig.Args{"action": "reply", "text": "Still **building**."}
	})
	w := rig.Start(t, rig.Options{Script: rig.Roles(func(ctx context.Context, req modeltest.Request) modeltest.Reply {
		if strings.Contains(req.LastText(), "slowly") && !stalled.Swap(true) {
			return modeltest.Reply{Text: "Let me think", Stall: true}
		}
		return router(ctx, req)
	}, rig.Steps(startJob(`i=0; while sleep 0.2; do seq $i $((i+49)); i=$((i+50)); done`, "build")))})
	b := signedIn(t, w)
	b.write(".compose textarea", "build it\r")
	b.see("#running", "Build everything")
	b.write(".compose textarea", "how far?\rand half of the ne")
	b.see(".message strong", "building")
	worker := w.AwaitWorker(0, record.WorkerWaiting)
	if got := b.eval(`document.activeElement.value`); got != "and half of the ne" {
		t.Errorf("after the page changed, the focused box holds %q", got)
	}
	b.write(".compose textarea", "xt, slowly\r")
	b.see(".draft", "Let me think")

	b.open(worker.Jobs[0])
	const atEnd = `((log) => log.scrollTop > 0 && log.scrollHeight - log.scrollTop - log.clientHeight < 2)(document.querySelector(".log"))`
	b.await(`(window.last ??= document.querySelector(".log").lastChild.id) !== document.querySelector(".log").lastChild.id && ` + atEnd)
	b.eval(`(document.querySelector(".log").scrollTop = 0, window.last = document.querySelector(".log").lastChild.id)`)
	b.await(`window.last !== document.querySelector(".log").lastChild.id`)
	if b.eval(atEnd) != "false" {
		t.Error("the log was pulled to its end while it was being read")
	}

	b.open(worker.ID)
	b.click("summary", "start_job")
	b.write(".compose textarea", "skip the docs\r")
	b.see(".step", "Waiting.")
	rig.Eventually(t, "the Worker to be steered", func() bool {
		requests := w.Model.Requests()
		return strings.Contains(requests[len(requests)-1].LastText(), "skip the docs")
	})
	b.await(`document.querySelectorAll(".lanes circle").length === 2 && document.querySelector(".call[open]")`)
	b.click("button", "Stop")
	b.see("h1", "stopped")
	if job := w.AwaitJob(worker.Jobs[0]); job.Reason != record.ReasonCancelled || b.eval(`sessionStorage.asked`) == "undefined" {
		t.Errorf("the job ended as %q, after the question %q", job.Reason, b.eval(`sessionStorage.asked`))
	}
}

func TestAMorning(t *testing.T) {
	t.Parallel()
	m := newMorning(t)
	b := signedIn(t, m.World)
	b.see("#needs", "POST")
	b.see("#needs", "staging still runs")
	b.see("#running", "compiling package 60 of 212")
	b.see("#finished", "half cent")
	b.see("#stats", "spent today")

	t.Log("from the chat to a Thread, its report, and the log that the report rests on")
	b.click(".message a", "thr_pr_1")
	b.see("[data-kind=ci_failed] .fate", "started "+m.fixed.ID)
	b.see("[data-kind=message] .fate", "stored only")
	b.click("[data-kind=report] a.id", m.fixed.Report.ID)
	b.see("h1", "report from "+m.fixed.ID)
	b.click(".graph a", "cites")
	b.see(".log", "--- PASS: TestRounding")

	t.Log("from there to the Worker, its changes and its window")
	b.click(".graph a", m.fixed.ID)
	b.click("a", "See the changes")
	b.see(".diff .added", "RoundToEven")
	b.click("button", "Apply")
	b.see("#toast", "Applied")
	if got := m.ReadFile("money.go"); !strings.Contains(got, "RoundToEven") {
		t.Errorf("after applying, the file holds %q", got)
	}
	b.open("thr_pr_1")
	b.click("[data-kind=ci_failed] a", "what it saw")
	b.see("#spilled", "trg_")

	t.Log("approving")
	b.open("")
	if n := m.refunds.Load(); n != 0 {
		t.Fatalf("%d refunds were made before the approval", n)
	}
	b.click("#needs button", "Approve")
	b.await(`!document.querySelector(".request")`)
	if job := m.AwaitJob(m.refunding.Jobs[0]); job.Status != record.JobDone || m.refunds.Load() != 1 {
		t.Errorf("the job is %s, after %d refunds", job.Status, m.refunds.Load())
	}

	t.Log("pausing, and stopping a job")
	b.click("button", "Pause all")
	b.see("#held", "Everything is paused")
	b.click("#held button", "Resume")
	b.await(`!document.querySelector("#held")`)
	b.open(m.building.Jobs[0])
	b.click("button", "Stop")
	b.see("#head", "cancelled")

	t.Log("credentials and memory")
	b.open("credentials")
	b.see(".audit", "/v1/refunds")
	b.see(".rules", "GET /v1/charges/*")
	value := "typed-" + m.fixed.ID
	b.write("[name=name]", "NEW_KEY\t"+value+"\r")
	b.see("#vault li", "NEW_KEY")
	id, _ := m.Send("chat", "the key is "+value)
	if text := rig.Get[record.Trigger](m.API, "/triggers/"+id).Text; strings.Contains(text+b.eval(`document.body.innerHTML + document.querySelector("[name=value]").value`), value) {
		t.Errorf("the value shows on the page, or in %q", text)
	}
	b.open("memory")
	b.write(".compose textarea", "Never push on Fridays\r")
	b.see("#note-list", "Never push on Fridays")
	b.click("summary", "Edit")
	b.write(".edit textarea", "Mind: ")
	b.click("button", "Save")
	b.see("#note-list .verbatim", "Mind: ")
	b.eval(`document.activeElement.blur()`)
	b.press("/driver\r")
	b.see("#hits", "Move to the new driver")
}
