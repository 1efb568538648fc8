package terminal

import (
	"context"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

func TestSendDiffAndApply(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{Script: addsAFile()})
	rig.Eventually(t, "up to say where it listens", func() bool { return strings.Contains(w.Process.Output(), "listening on "+w.URL) })

	rig.WriteFiles(t, w.Home, map[string]string{"ci.log": "\uFEFFa long log"})
	piped := w.Command("send", "--thread", "ci", "--body", filepath.Join(w.Home, "ci.log"))
	piped.Stdin = strings.NewReader("from a pipe\n")
	id, err := piped.Output()
	if err != nil {
		t.Fatal(err)
	}
	path := "/triggers/" + strings.TrimSpace(string(id))
	if body := w.Expect(http.StatusOK, http.MethodGet, path+"/body", nil).Body; rig.Get[record.Trigger](w.API, path).Text != "from a pipe" || !strings.HasSuffix(string(body), "a long log") {
		t.Errorf("the body arrived as %q", body)
	}

	if answer := w.MustRun("send", "--wait", "a", "question"); !strings.HasSuffix(answer, " a question\n") || strings.Contains(answer, "\x1b") {
		t.Errorf("the answer was %q", answer)
	}
	if answer := w.MustRun("send", "--wait", "thanks"); answer != "" {
		t.Errorf("an ignored message was answered with %q", answer)
	}
	contains(t, w.MustRun("send", "--wait", "please add a file"), "Begun.", "Added a file.")

	worker := w.AwaitWorker(0, record.WorkerDone).ID
	contains(t, w.MustRun("__complete", "diff", ""), worker)
	rig.WriteFiles(t, w.Home, map[string]string{"fix.patch": w.MustRun("diff", worker)})
	contains(t, w.MustRun("apply", worker), "new.txt")
	// The piped patch undoes the change only if it is exact to the byte.
	w.Git("apply", "--reverse", filepath.Join(w.Home, "fix.patch"))
	if changes := w.Git("status", "--porcelain"); changes != "" {
		t.Errorf("the workspace has %q", changes)
	}
}

func TestHalfAPatchIsNeverPiped(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{Script: rig.Roles(router, func(_ context.Context, req modeltest.Request) modeltest.Reply {
		switch latest := req.LastText(); {
		case strings.Contains(latest, "job_done"):
			return rig.Report("Counted.")
		case strings.Contains(latest, "please"):
			return rig.Call("start_job", rig.Args{"command": "seq 700000 > numbers", "idempotency_key": "count"})
		}
		return rig.Wait
	})})
	w.MustRun("send", "--wait", "please count")
	output, code := w.Run("diff", w.AwaitWorker(0, record.WorkerDone).ID)
	if code != 1 || !strings.Contains(output, "git diff") || strings.Contains(output, "+++") {
		t.Errorf("exit code %d: %.300s", code, output)
	}
}

func TestStatusShowsWhatNeedsTheOwner(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{Script: rig.Roles(router, rig.Steps(rig.Call("report", rig.Args{"status": "blocked", "text": "Which branch?"})))})
	contains(t, w.MustRun("status"), "Nothing is running, and nothing needs you.")
	output, code := w.Run("send", "--wait", "please merge")
	if contains(t, output, "Which branch?", "ended as blocked"); code != 1 {
		t.Errorf("exit code %d for a blocked Worker", code)
	}
	worker, job := w.AwaitWorker(0, record.WorkerBlocked).ID, w.StartJob("sleep 600")
	contains(t, w.MustRun("status"), "Needs you", worker+" is blocked", "Running", job)
	var status struct {
		Blocked []record.Worker
		Jobs    []record.Job
	}
	if err := json.Unmarshal([]byte(w.MustRun("status", "--json")), &status); err != nil || len(status.Blocked) != 1 || len(status.Jobs) != 1 {
		t.Errorf("%v: %+v", err, status)
	}
	w.MustRun("stop", worker, job)
	w.AwaitWorker(0, record.WorkerStopped)
	w.AwaitJob(job)
}

func TestWithNoKeyMessagesWait(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{})
	rig.Eventually(t, "up to say what to set", func() bool { return strings.Contains(w.Process.Output(), "ANTHROPIC_API_KEY") })
	output, code := w.Run("send", "--timeout", "200ms", "hello")
	if contains(t, output, "not fully answered within 200ms"); code != 1 {
		t.Errorf("exit code %d", code)
	}
	contains(t, w.MustRun("status"), "Needs you", "ANTHROPIC_API_KEY")
}

func TestUpSaysWhereWorkersGetNoClone(t *testing.T) {
	t.Parallel()
	w := rig.New(t, rig.Options{Script: addsAFile()})
	for folder, warning := range map[string]string{w.Home: "closed to jobs"} {
		s := sit(t, w.Command("up", "--listen", "127.0.0.1:0", "--workspace", folder))
		s.sees(warning)
		s.ready()
		s.types("/quit\r")
		s.exits(0)
	}
}

func TestExitCodesWithNoHub(t *testing.T) {
	t.Parallel()
	w := rig.New(t, rig.Options{})
	file := filepath.Join(w.Home, "new", "earshot.toml")
	for _, c := range []struct {
		args, says string
		code       int
	}{
		{"version", "earshot ", 0},
		{"completion zsh", "#compdef earshot", 0},
		{"init --config " + file, "Wrote", 0},
		{"init", "left as it is", 1},
		{"status", "earshot up", 1},
		{"stop job_aaaaaaaaaaaa", "nothing has the ID", 1},
		{"stauts", "status", 2},
		{"diff", "`earshot diff ID`", 2},
		{"diff job_aaaaaaaaaaaa", "starts with wkr_", 2},
		{"approve wkr_aaaaaaaaaaaa", "starts with apr_", 2},
		{"tokens revok laptop", "it has: create, list, revoke", 2},
		{"tokens", "Available Commands", 0},
		{"up .", "--workspace", 2},
		{"send --body -", "as an argument", 2},
	} {
		if output, code := w.Run(strings.Fields(c.args)...); code != c.code || !strings.Contains(output, c.says) {
			t.Errorf("earshot %s: exit code %d, want %d and %q:\n%s", c.args, code, c.code, c.says, output)
		}
	}
	if kept, _ := os.ReadFile(w.ConfigFile); strings.Contains(string(kept), "##") {
		t.Error("init wrote over the configuration")
	}
}
