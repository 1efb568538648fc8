package mcp

import (
	"fmt"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/record"
)

func (p *puppet) expectMark(want bool) {
	p.t.Helper()
	told := strings.Contains(p.seen.Text(), "[Earshot: you have read outside content")
	if got := rig.List[record.Worker](p.API, "/workers")[0].Outside; got != want || told != want {
		p.t.Fatalf("the mark is %t and the Worker knows of it %t, want %t", got, told, want)
	}
}

func TestAResultMarksTheWorkerUnlessItsServerIsTrusted(t *testing.T) {
	t.Parallel()
	ours := strings.Replace(brokenServer, "[mcp.broken]", "[mcp.ours]\ntrusted = true", 1)
	p := newPuppet(t, rig.Options{Config: brokenServer + ours + "\n[mcp.absent]\ncommand = 'no-such-program'"})
	has(t, p.call("find_tools", rig.Args{"server": "broken"}), `"crash"`)
	has(t, p.call("call_tool", use("absent", "any", nil)), "no-such-program")
	has(t, p.call("call_tool", use("ours", "files/read all.ü", nil)), "fine")
	p.expectMark(false)

	has(t, p.call("call_tool", use("broken", "files/read all.ü", nil)), "fine")
	p.expectMark(true)
	held := p.start("call_tool", use("ours", "files/read all.ü", nil))
	p.approve("call the MCP tool")
	p.until(held + " done")
}

func TestAQuestionMarksTheWorker(t *testing.T) {
	t.Parallel()
	peer := paintersEarshot(t)
	p := newPuppet(t, rig.Options{
		Env: []string{"PEER_TOKEN=" + peer.Token}, Config: fmt.Sprintf(strings.Replace(peerSections, "trusted = true", "", 1), peer.URL),
	})
	p.ask("call_tool", use("peer", "start_worker", rig.Args{"task": "Paint the shed."}))
	p.expectMark(true)
}
