package jobs

import (
	"encoding/json"
	"strings"
	"syscall"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/record"
)

func TestTheJobsCommand(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{})
	expect := func(code int, phrase string, args ...string) string {
		t.Helper()
		output, got := w.Run(append([]string{"jobs"}, args...)...)
		if got != code || !strings.Contains(output, phrase) {
			t.Fatalf("jobs %q: exit code %d, want %d and %q in:\n%s", args, got, code, phrase, output)
		}
		return strings.TrimSpace(output)
	}
	expect(0, "no jobs")
	expect(0, "<a b><$HOME><it's><-f><>", "start", "-f", "printf", "<%s>", "a b", "$HOME", "it's", "-f", "")
	expect(7, "failed (exit 7)", "start", "--follow", "echo oops; exit 7")
	expect(124, "timed_out", "start", "-f", "--timeout", "100ms", "sleep 600")

	id := expect(0, "job_", "start", "--key", "nightly", "sleep 600")
	expect(0, id, "start", "--key", "nightly", "--json", "sleep 600")
	expect(1, "fresh key", "start", "--key", "nightly", "true")
	expect(1, "--wait", "result", id)
	expect(0, id, "status", id)
	expect(0, "sleep 600", "list")
	expect(0, "Asked "+id, "stop", id)
	expect(1, `"reason": "cancelled"`, "result", "--wait", "--json", id)
	expect(1, "cannot be stopped", "stop", id)
	expect(1, "nothing has the ID", "follow", "job_../x")
	expect(2, "--help", "start")

	var listed struct{ Items []record.Job }
	if err := json.Unmarshal([]byte(expect(0, id, "--json")), &listed); err != nil || len(listed.Items) != 4 {
		t.Errorf("the list is %+v (%v)", listed, err)
	}
}

func TestFollowingOutlastsARestart(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{})
	id := w.StartJob("echo $((6*7)); " + until("go") + "; echo after")
	follower, leaver := rig.Spawn(t, w.Command("jobs", "follow", id)), rig.Spawn(t, w.Command("jobs", "follow", id))
	rig.Eventually(t, "the first line", func() bool { return follower.Output() == "42\n" && leaver.Output() == "42\n" })
	if code := leaver.End(syscall.SIGINT); code != 130 || !strings.Contains(leaver.Output(), "earshot jobs stop "+id) {
		t.Errorf("Ctrl-C gave exit code %d and %q", code, leaver.Output())
	}
	w.Restart()
	open(t, w, "go")
	rig.Eventually(t, "the follower to end", follower.Exited)
	if output := follower.Output(); follower.Cmd.ProcessState.ExitCode() != 0 || strings.Count(output, "42\n") != 1 || !strings.Contains(output, "\nafter\n") {
		t.Errorf("it printed %q", output)
	}
}
