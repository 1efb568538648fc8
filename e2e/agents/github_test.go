package agents

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
	"earshot/internal/testenv"
)

var goProject = map[string]string{
	"go.mod":      "module sum\n\ngo 1.22\n",
	"sum.go":      "package sum\n\nfunc Add(a, b int) int { return a - b }\n",
	"sum_test.go": "package sum\n\nimport \"testing\"\n\nfunc TestAdd(t *testing.T) {\n\tif Add(2, 3) != 5 {\n\t\tt.Fatal(\"2 + 3 is not 5\")\n\t}\n}\n",
}

func sample(t *testing.T, name string) []byte {
	t.Helper()
	payload, err := os.ReadFile(filepath.Join(testenv.Samples(t, "github-webhooks"), name+".payload.json"))
	if err != nil {
		t.Fatal(err)
	}
	return payload
}

func withGitHub(o rig.Options) (rig.Options, string) {
	secret := rand.Text()
	o.Config += "[github]\nwebhook_secret = \"env:HOOK\"\ntrusted = [\"Codertocat\"]\n"
	o.Env = append(o.Env, "HOOK="+secret)
	return o, secret
}

func goFixer(_ context.Context, req modeltest.Request) modeltest.Reply {
	news := req.Last().Text
	switch {
	case len(req.Messages) == 1:
		return start("first", "go test -vet=off ./...")
	case strings.Contains(news, "1 failed: TestAdd"):
		edit := rig.Call("edit_file", rig.Args{"path": "sum.go", "old_text": "a - b", "new_text": "a + b"})
		return modeltest.Calls(append(edit.Calls, start("second", "go test -vet=off ./...").Calls...)...)
	case strings.Contains(news, "job_done"):
		return rig.Report("Add subtracted. Fixed.", rig.NewsIn(modeltest.Request{Messages: req.Messages[:1]})[0].ID)
	case strings.Contains(news, "job_failed"):
		return rig.Call("report", rig.Args{"status": "failed", "text": news})
	}
	return rig.Wait
}

func TestRedCIEndsInAReportAndAGreenBranch(t *testing.T) {
	t.Parallel()
	opened, failed := sample(t, "pull_request/opened"), sample(t, "check_run/completed.1")
	options, secret := withGitHub(rig.Options{Files: goProject, Script: rig.Roles(rig.StartAll, goFixer)})
	w := rig.Start(t, options)

	w.GitHub(secret, "pull_request", opened)
	ci, thread := w.GitHub(secret, "check_run", failed)
	if again, _ := w.GitHub(secret, "check_run", failed); thread != "thr_pr_2" || again != ci {
		t.Fatalf("the failure is %s in %s, and %s when it is delivered again", ci, thread, again)
	}
	if report := w.AwaitTrigger("thr_pr_2", record.KindReport, ""); !strings.Contains(report.Text, "Fixed.") {
		t.Fatal(report.Text)
	}
	worker := w.AwaitWorker(0, record.WorkerDone)
	if !slices.Contains(worker.Report.Cites, ci) {
		t.Errorf("the report cites %v, not %s", worker.Report.Cites, ci)
	}
	w.Git("checkout", "-q", worker.Branch)
	tests := exec.Command("go", "test", "-vet=off", "./...")
	tests.Dir = w.Workspace
	if output, err := tests.CombinedOutput(); err != nil {
		t.Errorf("the branch's tests fail: %v\n%s", err, output)
	}
}

func TestHookChecksItsSignatureAndTakesForms(t *testing.T) {
	t.Parallel()
	options, secret := withGitHub(rig.Options{})
	w := rig.Start(t, options)
	ping := []byte(`{"zen": "Keep it logically awesome.", "hook_id": 1}`)

	w.Expect(http.StatusUnauthorized, http.MethodPost, "/hooks/github", ping, rig.GitHubHeaders("wrong", "ping", ping)...)
	broken := []byte(`{"zen": `)
	w.Expect(http.StatusBadRequest, http.MethodPost, "/hooks/github", broken, rig.GitHubHeaders(secret, "ping", broken)...)

	form := []byte(url.Values{"payload": {string(ping)}}.Encode())
	headers := append(rig.GitHubHeaders(secret, "ping", form), "Content-Type", "application/x-www-form-urlencoded")
	first := w.Expect(http.StatusOK, http.MethodPost, "/hooks/github", form, headers...).Field("id")
	if again := w.Expect(http.StatusOK, http.MethodPost, "/hooks/github", form, headers...).Field("id"); again != first || first == "" {
		t.Errorf("a redelivery of %q gave %q", first, again)
	}
}
