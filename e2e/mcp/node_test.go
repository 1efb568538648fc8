// Package mcp tests both directions of MCP against the official peers.
package mcp

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/record"
	"earshot/internal/testenv"
)

// node returns a command that runs a script of this folder.
func node(t *testing.T, env []string, script string, args ...string) *exec.Cmd {
	t.Helper()
	path := testenv.Program(t, "node")
	dir := filepath.Join(testenv.Root(), "e2e", "mcp")
	if _, err := os.Stat(filepath.Join(dir, "node_modules")); err != nil {
		testenv.Missing(t, "e2e/mcp/node_modules (run `npm ci --ignore-scripts --prefix e2e/mcp`)")
	}
	cmd := exec.CommandContext(t.Context(), path, append([]string{filepath.Join(dir, script)}, args...)...)
	cmd.Dir, cmd.Env = t.TempDir(), append([]string{"NO_COLOR=1"}, env...)
	return cmd
}

func mustRun(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, record.Tail(string(output), 6000))
	}
	return string(output)
}

func TestOfficialClientFollowsAndCancelsJobsAsTasks(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{})
	mustRun(t, node(t, w.Env, "tasks-client.js", w.URL+"/mcp"))
	all := rig.List[record.Job](w.API, "/jobs")
	if len(all) != 2 || all[0].Reason != record.ReasonExit || w.AwaitJob(all[1].ID).Reason != record.ReasonCancelled {
		t.Errorf("the jobs are %+v", all)
	}
}

func TestOfficialClientOfTheEarlierRevisionUsesTheTools(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{})
	mustRun(t, node(t, w.Env, "earlier-client.js", w.URL+"/mcp", rig.Binary(t)))
	if all := rig.List[record.Job](w.API, "/jobs"); len(all) != 4 {
		t.Errorf("the jobs are %+v", all)
	}
}
