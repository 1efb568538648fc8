package mcp

import (
	"context"
	"strings"
	"testing"
	"time"

	"earshot/e2e/rig"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

// A puppet is a Worker whose model the test plays, turn by turn.
type puppet struct {
	*rig.World
	t        *testing.T
	thread   string
	requests chan modeltest.Request
	replies  chan modeltest.Reply
	// seen is the request that waits for a reply.
	seen modeltest.Request
}

func newPuppet(t *testing.T, options rig.Options) *puppet {
	p := idlePuppet(t, options)
	p.Up()
	p.hire()
	return p
}

// idlePuppet starts nothing yet.
func idlePuppet(t *testing.T, options rig.Options) *puppet {
	p := &puppet{t: t, requests: make(chan modeltest.Request, 100), replies: make(chan modeltest.Reply, 1)}
	options.Script = rig.Roles(rig.StartAll, func(ctx context.Context, req modeltest.Request) modeltest.Reply {
		p.requests <- req
		select {
		case reply := <-p.replies:
			return reply
		case <-ctx.Done():
			return rig.Wait
		}
	})
	p.World = rig.New(t, options)
	return p
}

func (p *puppet) hire() {
	_, p.thread = p.Send("task", "Use the tools.")
	p.next()
}

func (p *puppet) next() string {
	p.t.Helper()
	select {
	case p.seen = <-p.requests:
	case <-time.After(2 * time.Minute):
		p.t.Fatalf("the Worker was not woken after:\n%s\n%s", p.seen.LastText(), p.Process.Output())
	}
	return p.seen.LastText()
}

// call makes one tool call, and returns what the Worker is told.
func (p *puppet) call(tool string, args rig.Args) string {
	p.t.Helper()
	p.replies <- rig.Call(tool, args)
	return p.next()
}

// rest ends the Worker's turn.
func (p *puppet) rest() {
	p.t.Helper()
	p.replies <- rig.Wait
	p.AwaitWorker(0, record.WorkerWaiting)
}

// until waits for a turn with the phrase in it, which may be the present one.
func (p *puppet) until(phrase string) string {
	p.t.Helper()
	for !strings.Contains(p.seen.LastText(), phrase) {
		p.replies <- rig.Wait
		p.next()
	}
	return p.seen.LastText()
}

// start makes a call that will not end by itself, cuts its wait short with a message, and returns its job.
func (p *puppet) start(tool string, args rig.Args) string {
	p.t.Helper()
	p.replies <- rig.Call(tool, args)
	p.AwaitWorker(0, record.WorkerWaiting)
	p.Send("task", "Carry on.")
	p.next()
	return p.job()
}

// ask makes a call whose server has a question, and returns its job.
func (p *puppet) ask(tool string, args rig.Args) string {
	p.t.Helper()
	has(p.t, p.call(tool, args), " has question 1")
	return p.job()
}

// job is that of the latest result.
func (p *puppet) job() string {
	p.t.Helper()
	result := p.seen.Last().Results[0].Text
	id := rig.LastID(result[:min(30, len(result))], "job_")
	if id == "" {
		p.t.Fatalf("no job was started: %s", p.seen.LastText())
	}
	return id
}

func use(server, tool string, arguments rig.Args) rig.Args {
	return rig.Args{"server": server, "tool": tool, "arguments": arguments}
}

func has(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is missing from:\n%.2000s", phrase, text)
		}
	}
}

func hasNot(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(text, phrase) {
			t.Errorf("%q is in:\n%.2000s", phrase, text)
		}
	}
}
