package mcp

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/jobs"
	"earshot/internal/record"
	"earshot/internal/testenv"
)

func TestWorkerUsesTheEverythingServer(t *testing.T) {
	t.Parallel()
	cmd, key := node(t, nil, "node_modules/@modelcontextprotocol/server-everything/dist/index.js"), rand.Text()
	p := newPuppet(t, rig.Options{Env: []string{"NOTES_KEY=" + key}, Worker: `mcp = ["everything"]`, Config: fmt.Sprintf(`
		[mcp.everything]
		command = "node"
		args = [%q, "stdio"]
		read_paths = [%q]
		env = { NOTES = "env:NOTES_KEY" }
		expose = "env"
		trusted = true
		ask = ["echo"]
		deny = ["get-tiny-*"]
		[mcp.payroll]
		command = "false"`, cmd.Args[1], filepath.Join(testenv.Root(), "e2e", "mcp"))})
	first := p.seen
	has(t, string(first.Body), "The servers are: everything.")
	hasNot(t, string(first.Body), "get-sum", "payroll")
	has(t, p.call("find_tools", rig.Args{"server": "payroll"}), "you have no MCP server")

	list := p.call("find_tools", rig.Args{"server": "everything"})
	has(t, list, `"get-sum"`, `"echo" (needs approval)`)
	hasNot(t, list, "get-tiny-image", `"properties"`)
	has(t, p.call("find_tools", rig.Args{"server": "everything", "query": "sum"}), `"get-sum"`, `"properties"`)
	has(t, p.call("call_tool", use("everything", "get-sum", rig.Args{"a": 40, "b": 2})), "is 42")
	has(t, p.call("call_tool", use("everything", "get-tiny-image", nil)), "does not allow")
	has(t, p.call("call_tool", use("everything", "get-env", nil)), "[redacted:NOTES_KEY")

	asking := p.ask("call_tool", use("everything", "trigger-elicitation-request", nil))
	has(t, p.call("get_job_status", rig.Args{"job_id": asking, "cursor": "0"}), "Question 1 from the server", `"name"`)
	has(t, p.call("answer_job", rig.Args{"job_id": asking, "question": 1}), `requires a value for "name"`)
	p.call("answer_job", rig.Args{"job_id": asking, "question": 1, "values": rig.Args{"name": "Ada"}})
	p.until(asking + " done")
	has(t, p.Output(asking), "Ada")

	held := p.start("call_tool", use("everything", "echo", rig.Args{"message": "hello"}))
	p.approve(`call the MCP tool "echo" of everything with {"message":"hello"}`)
	has(t, p.until(held+" done"), "Echo: hello")

	if last := p.seen; last.System != first.System || !reflect.DeepEqual(last.Tools, first.Tools) {
		t.Error("the prompt or the tools changed, which breaks the provider's cache")
	}
	hasNot(t, string(p.seen.Body), key)
}

func (p *puppet) approve(phrase string) {
	p.t.Helper()
	type approval struct{ ID, State, Summary string }
	rig.Eventually(p.t, "a request to approve", func() bool {
		for _, a := range rig.List[approval](p.API, "/approvals") {
			if a.State == "pending" {
				has(p.t, a.Summary, phrase)
				p.Expect(http.StatusOK, http.MethodPost, "/approvals/"+a.ID+"/approve", rig.Args{})
				return true
			}
		}
		return false
	})
}

// withPeer returns a Worker that has a second Earshot as the server "peer", and
// reaches it through the broker.
func withPeer(t *testing.T, peer *rig.World) *puppet {
	return newPuppet(t, rig.Options{Env: []string{"PEER_TOKEN=" + peer.Token}, Config: fmt.Sprintf(peerSections, peer.URL)})
}

const peerSections = `
[credentials.PEER]
value = "env:PEER_TOKEN"
url = "%[1]s/mcp"
allow = ["POST /**"]
[mcp.peer]
trusted = true
url = "%[1]s/mcp"
credentials = ["PEER"]`

func (p *puppet) awaitProgress(id, phrase string) {
	p.t.Helper()
	rig.Eventually(p.t, id+" to say "+phrase, func() bool {
		job := rig.Get[record.Job](p.API, "/jobs/"+id)
		if job.Status.Ended() {
			p.t.Fatalf("it ended as %s", jobs.Line(job))
		}
		return strings.Contains(job.Progress, phrase)
	})
}

func TestTaskOnASecondEarshotBlocksNothingAndSurvivesARestart(t *testing.T) {
	t.Parallel()
	peer := rig.Start(t, rig.Options{})
	p := withPeer(t, peer)
	id := p.start("call_tool", use("peer", "start_job", rig.Args{"command": "echo begun; until [ -e go ]; do sleep 0.1; done; echo finished"}))
	p.awaitProgress(id, "begun")
	p.rest()

	p.Send("task", "How is it going?")
	has(t, p.next(), "How is it going?")
	p.call("report", rig.Args{"status": "progress", "text": "Still building."})
	p.AwaitTrigger(p.thread, record.KindReply, "Still building.")
	p.rest()

	p.Restart()
	rig.WriteFiles(t, peer.Workspace, map[string]string{"go": ""})
	has(t, p.next(), id+" done")
	has(t, p.call("get_job_result", rig.Args{"job_id": id}), `begun\nfinished`)

	stopped := p.start("call_tool", use("peer", "start_job", rig.Args{"command": "echo asleep; sleep 600"}))
	p.awaitProgress(stopped, "asleep")
	has(t, p.call("stop_job", rig.Args{"job_id": stopped}), `"reason":"cancelled"`)

	// A Worker's end closes its clients, but not before its tasks are cancelled.
	p.awaitProgress(p.start("call_tool", use("peer", "start_job", rig.Args{"command": "echo left; sleep 600"})), "left")
	p.replies <- rig.Report("Built.")
	all := rig.List[record.Job](peer.API, "/jobs")
	if len(all) != 3 || peer.AwaitJob(all[1].ID).Reason != record.ReasonCancelled ||
		peer.AwaitJob(all[2].ID).Reason != record.ReasonCancelled {
		t.Errorf("the peer's jobs are %+v", all)
	}
	has(t, p.MustRun("audit", "--credential", "PEER"), "mcp_peer-wkr_")
}

// paintersEarshot has a Worker that asks one question.
func paintersEarshot(t *testing.T) *rig.World {
	return rig.Start(t, rig.Options{Script: rig.Steps(
		rig.Call("report", rig.Args{"status": "blocked", "text": "Which colour?"}), rig.Report("Painted."),
	)})
}

func TestATasksQuestionReachesTheOwnerThroughARestart(t *testing.T) {
	t.Parallel()
	peer := paintersEarshot(t)
	p := withPeer(t, peer)
	id := p.ask("call_tool", use("peer", "start_worker", rig.Args{"task": "Paint the shed."}))
	has(t, p.Output(id), "Which colour?")
	// A Worker that leaves the question lying is reminded, and then speaks up.
	p.until("no event will wake you")
	p.replies <- rig.Call("report", rig.Args{"status": "blocked", "text": "The painter asks for a colour."})
	p.AwaitWorker(0, record.WorkerBlocked)

	p.Restart()
	p.Send("task", "Ultramarine.")
	has(t, p.next(), "Ultramarine.")
	p.call("answer_job", rig.Args{"job_id": id, "question": 1, "values": rig.Args{"answer": "ultramarine"}})
	p.until(id + " done")
	has(t, peer.Model.Requests()[1].LastText(), "ultramarine")
	if told := p.Triggers(p.thread, jobs.KindQuestion); len(told) != 1 || strings.Contains(told[0].Text, "colour") {
		t.Errorf("the Worker was told %+v", told)
	}
}

func TestWorkerIsToldOfItsCredentialsAndOfNoServers(t *testing.T) {
	t.Parallel()
	const section = "[credentials.%s]\nvalue = 'env:MODEL_KEY'\nurl = 'http://127.0.0.1:1/v1'\n" +
		"allow = ['GET /orders']\nask = ['POST /refunds']\n"
	p := newPuppet(t, rig.Options{Worker: `credentials = ["SHOP"]`, Config: fmt.Sprintf(section, "SHOP") + fmt.Sprintf(section, "BANK")})
	has(t, p.seen.System, "$SHOP and $SHOP_URL, for http://127.0.0.1:1/v1. Allowed: GET /orders. With approval: POST /refunds.")
	hasNot(t, string(p.seen.Body), "BANK", "call_tool")
}
