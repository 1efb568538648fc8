package jobs

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

// A puppet is a Worker whose every answer the test gives.
type puppet struct {
	*rig.World
	t       *testing.T
	asked   chan string
	answers chan modeltest.Reply
}

func newPuppet(t *testing.T, config string, env ...string) *puppet {
	p := &puppet{t: t, asked: make(chan string, 100), answers: make(chan modeltest.Reply)}
	p.World = rig.Start(t, rig.Options{Config: config, Env: env, Script: rig.Roles(rig.StartAll, func(ctx context.Context, req modeltest.Request) modeltest.Reply {
		p.asked <- req.LastText()
		select {
		case reply := <-p.answers:
			return reply
		case <-ctx.Done():
			return rig.Wait
		}
	})})
	p.Send("chat", "run things")
	p.next()
	return p
}

// next waits for the model to be called, and checks what it is shown.
func (p *puppet) next(phrases ...string) string {
	p.t.Helper()
	rig.Eventually(p.t, "a model call", func() bool { return len(p.asked) > 0 })
	shown := <-p.asked
	for _, phrase := range phrases {
		if !strings.Contains(shown, phrase) {
			p.t.Fatalf("%q is not in:\n%s", phrase, shown)
		}
	}
	return shown
}

func (p *puppet) call(tool string, args rig.Args, phrases ...string) string {
	p.t.Helper()
	p.answers <- rig.Call(tool, args)
	return p.next(phrases...)
}

func (p *puppet) start(tool string, args rig.Args) string {
	p.t.Helper()
	shown := p.call(tool, args, `{"job_id":"`)
	_, id, _ := strings.Cut(shown, `{"job_id":"`)
	id, _, _ = strings.Cut(id, `"`)
	return id
}

// awaitEvent lets the Worker rest until it has been shown a phrase.
func (p *puppet) awaitEvent(phrase string) {
	p.t.Helper()
	for !strings.Contains(p.Model.Requests()[len(p.Model.Requests())-1].Text(), phrase) {
		p.answers <- rig.Wait
		p.next()
	}
}

// touch makes a file in a Worker's clone, for a job that waits for it.
func (p *puppet) touch(w record.Worker, name string) {
	p.t.Helper()
	if err := os.WriteFile(filepath.Join(p.Data, "runner", "clones", w.ID, "repo", name), nil, 0o600); err != nil {
		p.t.Fatal(err)
	}
}

func TestAWorkersJobTools(t *testing.T) {
	t.Parallel()
	p := newPuppet(t, "[runner]\nmax_jobs = 1")
	args := rig.Args{"command": "echo $((6*7)); " + until("go") + "; echo 'error: no luck'; exit 1", "idempotency_key": "first"}
	id := p.start("start_job", args)
	p.call("start_job", args, id, "earlier job", "fresh key")
	p.call("start_job", rig.Args{"command": "true", "idempotency_key": "first"}, id, "fresh key")
	p.call("start_job", rig.Args{"command": "true"}, "idempotency_key")
	dependant := p.start("start_job", rig.Args{"command": "true", "idempotency_key": "second", "depends_on": []string{id}})
	p.AwaitOutput(id, "42")
	p.call("get_job_status", rig.Args{"job_id": id, "cursor": "0"}, `"running"`, `"next_cursor":"3"`, "\n42")
	p.call("get_job_result", rig.Args{"job_id": id}, "has not ended")

	// The one slot is taken, and the shell does not wait for it.
	p.call("shell", rig.Args{"command": "echo $((5*5))"}, "\n25")
	p.call("write_file", rig.Args{"path": "go", "content": ""})
	p.awaitEvent(dependant + " failed (dependency_failed)")
	p.awaitEvent(id + " failed (exit 1)")
	p.call("get_job_result", rig.Args{"job_id": id}, `"reason":"exit"`, "error: no luck")
	p.call("stop_job", rig.Args{"job_id": id}, "ended already")

	endless := p.start("start_job", rig.Args{"command": "sleep 600", "idempotency_key": "third"})
	p.call("stop_job", rig.Args{"job_id": endless}, endless, `"reason":"cancelled"`)
	late := p.start("start_job", rig.Args{"command": "sleep 600", "idempotency_key": "fourth", "timeout": "100ms"})
	p.awaitEvent(late + " failed (timed_out)")
	expectEnd(t, p.World, late, record.ReasonTimedOut)

	p.call("stop_job", rig.Args{"job_id": p.StartJob("true")}, "not your job")
	p.call("get_job_status", rig.Args{"job_id": "job_aaaaaaaaaaaa"}, "nothing has the ID")
}

func TestNamedJobsTakeArgumentsAndNoShellText(t *testing.T) {
	t.Parallel()
	p := newPuppet(t, "[jobs.show]\ncommand = \"printf '<%s>'\"\n[jobs.slow]\ncommand = \"sleep 600\"\ntimeout = \"100ms\"")
	id := p.start("start_show", rig.Args{"idempotency_key": "a", "args": []string{"a b", "$(echo no)", "; echo no", "*", ""}})
	expectEnd(t, p.World, id, "")
	if output := p.Output(id); output != "<a b><$(echo no)><; echo no><*><>" {
		t.Errorf("it printed %q", output)
	}
	expectEnd(t, p.World, p.start("start_slow", rig.Args{"idempotency_key": "b"}), record.ReasonTimedOut)
}

func TestAPollerIsMadeToWait(t *testing.T) {
	t.Parallel()
	p := newPuppet(t, "")
	id := p.start("start_job", rig.Args{"command": "sleep 600", "idempotency_key": "a"})
	look := rig.Args{"job_id": id}
	for range 2 {
		p.call("get_job_status", look, "Do not poll")
		p.call("write_file", rig.Args{"path": "work.txt", "content": "Work in between is no polling.\n"})
	}
	p.call("get_job_status", look, "Do not poll")
	p.call("get_job_result", look, "Do not poll")
	p.rests(rig.Call("get_job_status", look))
	stop(p.World, id)
	p.next(id, `"reason":"cancelled"`)
}

func TestAWorkersJobsOutliveEarshotButNotTheWorker(t *testing.T) {
	t.Parallel()
	p := newPuppet(t, "")
	mark := newMark()
	first := p.start("start_job", rig.Args{"command": "echo up; sleep 600", "idempotency_key": "a"})
	second := p.start("start_job", rig.Args{"command": "echo up; while :; do sleep 1; done # " + mark, "idempotency_key": "b"})
	queued := p.start("start_job", rig.Args{"command": "true", "idempotency_key": "c", "depends_on": []string{second}})
	p.answers <- rig.Wait
	worker := p.AwaitWorker(0, record.WorkerWaiting)
	p.AwaitOutput(first, "up")
	p.AwaitOutput(second, "up")
	p.Restart()
	stop(p.World, first)
	p.next(first + " failed (cancelled)")

	p.Expect(http.StatusAccepted, http.MethodDelete, "/workers/"+worker.ID, nil)
	expectEnd(t, p.World, second, record.ReasonCancelled)
	expectEnd(t, p.World, queued, record.ReasonCancelled)
	if left := marked(mark); len(left) > 0 {
		t.Errorf("the Worker left %v", left)
	}
}
