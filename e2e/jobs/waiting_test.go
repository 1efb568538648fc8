package jobs

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/model"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

// rests gives an answer, and waits until the Worker rests in it with no further model call.
func (p *puppet) rests(reply modeltest.Reply) record.Worker {
	p.t.Helper()
	p.answers <- reply
	worker := p.AwaitWorker(0, record.WorkerWaiting)
	if len(p.asked) > 0 {
		p.t.Fatalf("a waiting Worker was called with:\n%s", p.next())
	}
	return worker
}

func (p *puppet) tell(w record.Worker, text string) {
	p.t.Helper()
	p.Expect(http.StatusAccepted, http.MethodPost, "/workers/"+w.ID+"/messages", rig.Args{"text": text})
}

// said counts the Worker's replies with a text.
func (p *puppet) said(w record.Worker, text string) int {
	return len(slices.DeleteFunc(p.Triggers(w.ThreadID), func(t record.Trigger) bool { return t.Kind != record.KindReply || t.Summary != text }))
}

func TestAShellCallWaitsThroughARestartAndRunsItsCommandOnce(t *testing.T) {
	t.Parallel()
	p := newPuppet(t, "")
	command := "echo run >>runs; echo up; " + until("go") + "; seq 30000; echo \"error: got $((3+4)) in $(wc -l <runs) run\"; exit 1"
	worker := p.rests(rig.Call("shell", rig.Args{"command": command}))
	p.AwaitOutput(worker.Jobs[0], "up")
	p.Restart()
	p.touch(worker, "go")
	if shown := p.next(`"exit_code":1`, "error: got 7 in 1 run", "telling lines"); strings.Contains(shown, "# New") {
		t.Errorf("the end came as an event too:\n%s", shown)
	}
	p.call("shell", rig.Args{"command": "seq 30000"}, "\n1\n2\n3\n", "\n30000", "the start and the end")
	if shown := p.call("shell", rig.Args{"command": "seq 30000; echo 12 passed in 0.31s"}, "12 passed in"); len(shown) > 1500 {
		t.Errorf("a test run that passed takes %d bytes", len(shown))
	}
}

func TestAMessageCutsAWaitShortAndTheCommandGoesOn(t *testing.T) {
	t.Parallel()
	p := newPuppet(t, "")
	slow := modeltest.Call("shell", rig.Args{"command": "echo run >>runs; " + until("go") + "; echo \"$(wc -l <runs) run\""})
	worker := p.rests(modeltest.Calls(slow, modeltest.Call("report", rig.Args{"status": "done", "text": "All passed."})))
	p.tell(worker, "how is it going?")
	p.next(worker.Jobs[0], "goes on in the background", "not run: something new came", "how is it going?")

	p.rests(modeltest.Reply{Text: "Half way.", Calls: []model.ToolCall{modeltest.Call("wait", nil)}})
	p.tell(worker, "thanks")
	p.next(worker.Jobs[0], "goes on in the background", "thanks")
	if count := p.said(worker, "Half way."); count != 1 {
		t.Errorf("its answer was posted %d times", count)
	}

	p.rests(modeltest.Reply{Text: "You are welcome.", Calls: []model.ToolCall{slow}})
	p.touch(worker, "go")
	p.next(worker.Jobs[0], `"done"`, "1 run")
	if count := p.said(worker, "You are welcome."); count != 1 {
		t.Errorf("its answer beside the same command was posted %d times", count)
	}
}

func TestACommandThatEndsWhileTheModelThinksIsNotRunAgain(t *testing.T) {
	t.Parallel()
	p := newPuppet(t, "")
	slow := rig.Args{"command": "echo run >>runs; " + until("go") + "; echo \"$(wc -l <runs) run\""}
	worker := p.rests(rig.Call("shell", slow))
	p.tell(worker, "how is it going?")
	p.next("goes on in the background")
	p.touch(worker, "go")
	p.AwaitJob(worker.Jobs[0])
	if shown := p.call("shell", slow, worker.Jobs[0], "1 run", "began before this call"); strings.Contains(shown, "# New") {
		t.Errorf("the end came as an event too:\n%s", shown)
	}
	if shown := p.call("shell", slow, "2 run"); strings.Contains(shown, "began before this call") {
		t.Errorf("a fresh run is shown as:\n%s", shown)
	}
}

func TestAPlanIsNothingToWaitFor(t *testing.T) {
	t.Parallel()
	p := newPuppet(t, "")
	worker := p.AwaitWorker(0, record.WorkerRunning)
	p.tell(worker, "plan first")
	p.call("grep", rig.Args{"glob": "*"}, "Plan first: look around")
	p.answers <- rig.Call("plan", rig.Args{"steps": []string{"Add retries"}})
	p.AwaitWorker(0, record.WorkerBlocked)
	p.tell(worker, "how many?")
	p.next("no plain yes")
	p.call("wait", nil, "nothing to wait for")
	p.tell(worker, "go ahead")
	p.call("grep", rig.Args{"glob": "*"}, "The plan is agreed")
	p.answers <- modeltest.Reply{Text: "Starting now."}
	p.next("Go on with the task")
}

func TestWaitFollowsStartJobInOneTurn(t *testing.T) {
	t.Parallel()
	p := newPuppet(t, "")
	worker := p.rests(modeltest.Calls(
		modeltest.Call("start_job", rig.Args{"command": "echo early $((1+1))", "idempotency_key": "a"}),
		modeltest.Call("start_job", rig.Args{"command": until("go") + "; echo late $((2+2)); exit 3", "idempotency_key": "b"}),
		modeltest.Call("wait", nil)))
	p.AwaitJob(worker.Jobs[0])
	p.touch(worker, "go")
	if shown := p.next("early 2", "late 4", `"exit_code":3`); strings.Contains(shown, "# New") {
		t.Errorf("an end came as an event too:\n%s", shown)
	}
	p.AwaitTrigger(worker.ThreadID, record.KindJobDone, worker.Jobs[0])
	p.call("wait", nil, "nothing to wait for", "late 4")

	// An end that lies unread does not cut short the wait for it and another.
	first := p.start("start_job", rig.Args{"command": until("one") + "; echo first $((3+3))", "idempotency_key": "c"})
	p.start("start_job", rig.Args{"command": until("two") + "; echo second $((4+4))", "idempotency_key": "d"})
	p.touch(worker, "one")
	p.AwaitJob(first)
	p.rests(rig.Call("wait", nil))
	p.touch(worker, "two")
	p.next("first 6", "second 8")
}

func TestAWaitingCallHoldsNoSlot(t *testing.T) {
	t.Parallel()
	p := newPuppet(t, "[limits]\nworkers = 1")
	p.rests(rig.Call("shell", rig.Args{"command": "sleep 600"}))
	p.Send("other", "a second task")
	p.next("a second task")
}

func TestAServiceIsNothingToWaitForAndClosingWordsArePosted(t *testing.T) {
	t.Parallel()
	p := newPuppet(t, "[runner]\nmax_jobs = 1")
	server := p.start("start_job", rig.Args{"command": "echo listening $((40+2)); sleep 600", "idempotency_key": "a", "service": true})
	p.AwaitOutput(server, "42")
	p.call("wait", rig.Args{"job_ids": []string{server}}, "nothing to wait for", "listening 42")
	p.call("start_job", rig.Args{"command": "true", "idempotency_key": "b", "depends_on": []string{server}}, "not going to end")
	p.answers <- modeltest.Reply{Text: "Which port do you want?"}
	p.next("are in the Thread")

	// The service has left the one slot free.
	p.start("start_job", rig.Args{"command": until("go"), "idempotency_key": "c"})
	worker := p.rests(modeltest.Reply{Text: "Shall I keep the old flag?"})
	p.touch(worker, "go")
	p.next("job_done")
	p.answers <- rig.Wait
	p.next("nothing to wait for")
	p.answers <- modeltest.Reply{Text: "Is blue right?"}
	worker = p.AwaitWorker(0, record.WorkerBlocked)
	if !strings.Contains(worker.Report.Text, "Is blue right?") || p.said(worker, "Waiting.") != 0 ||
		p.said(worker, "Which port do you want?") != 1 || p.said(worker, "Shall I keep the old flag?") != 1 {
		t.Errorf("the Thread has %+v", p.Triggers(worker.ThreadID))
	}
	if job := status(p.World, server); job.Status != record.JobRunning || !job.Service {
		t.Errorf("the service of a blocked Worker is %+v", job)
	}
}

func TestARareToolIsDescribedAndRunOnDemand(t *testing.T) {
	t.Parallel()
	p := newPuppet(t, "")
	if first := p.Model.Requests()[len(p.Model.Requests())-1]; first.HasTool("follow") || !strings.Contains(string(first.Body), "follow(thread)") {
		t.Errorf("the first request is %s", first.Body)
	}
	p.call("use_tool", rig.Args{"name": "follow"}, "Its arguments", `"thread"`)
	p.call("use_tool", rig.Args{"name": "follow", "arguments": rig.Args{"topic": "x"}}, `follow needs "thread"`, "Its arguments")
	p.call("use_tool", rig.Args{"name": "fly"}, "no tool", "hand_back")
	asked := rig.LastID(p.Model.Requests()[0].Text(), "trg_")
	p.answers <- rig.Call("use_tool", rig.Args{"name": "hand_back", "arguments": `{"trigger": "` + asked + `"}`})
	p.AwaitWorker(1, record.WorkerRunning)
}

func TestATestOfColoursSeesItsUsualEnvironment(t *testing.T) {
	t.Parallel()
	p := newPuppet(t, "")
	p.call("shell", rig.Args{"command": `printf '\033[31m%s\033[0m\n' "${NO_COLOR-unset}"`}, `"colour_codes_removed":true`, "\nunset")
}
