package mcp

import (
	"fmt"
	"path/filepath"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/testenv"
)

func TestValuesSentAsStringsReachAServerAsItsSchemaAsks(t *testing.T) {
	t.Parallel()
	cmd := node(t, nil, "node_modules/@modelcontextprotocol/server-everything/dist/index.js")
	p := newPuppet(t, rig.Options{Worker: `mcp = ["everything"]`, Config: fmt.Sprintf(`
		[mcp.everything]
		command = "node"
		args = [%q, "stdio"]
		read_paths = [%q]
		trusted = true`, cmd.Args[1], filepath.Join(testenv.Root(), "e2e", "mcp"))})
	sum := `{"server": "everything", "tool": "get-sum", "arguments": "{\"a\": \"40\", \"b\": \"2.5\"}"}`
	has(t, p.call("use_tool", rig.Args{"name": "call_tool", "arguments": sum}), "is 42.5")
	has(t, p.call("call_tool", use("everything", "echo", rig.Args{"message": "true"})), "Echo: true")

	asking := p.ask("call_tool", use("everything", "trigger-elicitation-request", nil))
	p.call("answer_job", rig.Args{"job_id": asking, "question": "1", "values": rig.Args{"name": "Ada", "integer": "7"}})
	p.until(asking + " done")
	has(t, p.Output(asking), `"integer": 7`)
}
