package mcp

import (
	"bytes"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/store/storetest"
)

func TestServersAndTheirKeysStayWithARemoteRunner(t *testing.T) {
	t.Parallel()
	database, peer := storetest.Postgres(t), paintersEarshot(t)
	p := idlePuppet(t, rig.Options{})
	p.Database, p.Env = database, append(p.Env, "EARSHOT_DATABASE="+database)
	p.Serve("hub")
	laptop := rig.New(t, rig.Options{
		Env: []string{"PEER_TOKEN=" + peer.Token}, Config: brokenServer + "\ntrusted = true" + fmt.Sprintf(peerSections, peer.URL),
	})
	runner := laptop.Join(p.World, "laptop")

	has(t, expect(t, overHTTP(t, p.World), "start_job", rig.Args{"command": "cat README.md"}, hooks{}, "A repository."), `"done"`)
	p.hire()
	has(t, string(p.seen.Body), "The servers are: broken, peer.")
	has(t, p.call("call_tool", use("broken", "crash", nil)), "no licence")
	long := rig.LastID(p.call("call_tool", use("broken", "long", nil)), "job_")
	if output := p.Output(long); !strings.HasSuffix(output, " 99999 100000\n") || strings.Count(output, " ") != 99999 {
		t.Errorf("a long result arrived as %d bytes", len(output))
	}

	id := p.ask("call_tool", use("peer", "start_worker", rig.Args{"task": "Paint the shed."}))
	runner.End(syscall.SIGTERM)
	p.replies <- rig.Call("answer_job", rig.Args{"job_id": id, "question": 1, "values": rig.Args{"answer": "ultramarine"}})
	laptop.Join(p.World, "laptop")
	p.next()
	p.until(id + " done")
	has(t, peer.Model.Requests()[1].LastText(), "ultramarine")
	if bytes.Contains(p.Stored(), []byte(peer.Token)) {
		t.Error("the server's key is in the hub's database")
	}
}
