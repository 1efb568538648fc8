package credentials

import (
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"earshot/e2e/rig"
	"earshot/internal/record"
)

const charges = `curl -sS -H "Authorization: Bearer $PAY" "$PAY_URL/v1/charges"`

func TestExecRunsBesideUpWithPlaceholders(t *testing.T) {
	t.Parallel()
	pay := newService(t, nil)
	w := rig.Start(t, rig.Options{
		Script: rig.Steps(), Config: pay.section("env:PAY_VALUE"), Env: []string{"PAY_VALUE=" + pay.key}, Refusals: true,
	})
	output, code := w.Run("exec", "--credential", "PAY", "--env", "EXTRA=given", "--", "sh", "-c", charges+`
		curl -sS -X POST "$PAY_URL/v1/refunds"
		curl -sS -H "Authorization: Bearer $TEST_API_KEY" -H 'Content-Type: application/json' "$TEST_BASE_URL/chat/completions" \
			-d '{"model": "large", "stream": true, "messages": [{"role": "user", "content": "hello"}]}'
		echo "$EXTRA $TEST_API_KEY <$MODEL_KEY>"; exit 7`)
	wantAll(t, output, "served GET /v1/charges", "a use of PAY needs approval", "data: [DONE]", "given earshot_ph_", "<>")
	if code != 7 || pay.called("POST /v1/refunds") != 0 {
		t.Errorf("exit code %d; the service got %q", code, pay.calls)
	}
	wantAll(t, w.MustRun("exec", "--no-model-keys", "sh", "-c", `echo "<$PAY$TEST_API_KEY>"`), "<>")
	output, _ = w.Run("exec", "--credential", "PYA", "true")
	wantAll(t, output, "add [credentials.PYA]")
}

func TestExecSharesTheTerminalAsAShellExpects(t *testing.T) {
	t.Parallel()
	w := rig.New(t, rig.Options{})
	shell := exec.Command("bash", "--norc", "-i")
	shell.Env, shell.Dir = w.Env, w.Workspace
	terminal, err := pty.Start(shell)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		terminal.Close()
		_ = shell.Process.Signal(syscall.SIGHUP)
		_ = shell.Wait()
	})
	screen := new(screen)
	go io.Copy(screen, terminal) //nolint:errcheck // it ends with the terminal
	typeIn := func(keys, awaited string) {
		t.Helper()
		fmt.Fprint(terminal, keys)
		rig.Eventually(t, awaited+" on the screen", func() bool { return screen.shows(awaited) })
	}
	rig.WriteFiles(t, w.Workspace, map[string]string{"agent": `test -t 1 && echo ready; read -r a; echo "got $a"; read -r b; echo "got $b"; exec sleep 600`})
	typeIn(rig.Binary(t)+" exec sh agent\n", "ready")
	typeIn("one\n", "got one")
	typeIn("\x1a", "Stopped")
	typeIn("fg; echo ended $?\ntwo\n", "got two")
	typeIn("\x03", "ended 130")
}

type screen struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(p)
}

func (s *screen) shows(text string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Contains(s.text.String(), text)
}

func TestARunnerUsesABrokerThatRunsAlone(t *testing.T) {
	t.Parallel()
	pay := newService(t, nil)
	keeper := rig.New(t, rig.Options{Config: pay.section("env:PAY_VALUE"), Env: []string{"PAY_VALUE=" + pay.key}})
	alone, section := startBroker(t, keeper)

	w := rig.Start(t, rig.Options{Config: section, Script: rig.Steps()})
	job := w.AwaitJob(w.StartJob(charges + "; cat " + filepath.Join(keeper.Data, "broker", "token") + " || echo no token"))
	wantAll(t, w.Output(job.ID), "served GET /v1/charges", "no token")
	wantAll(t, w.MustRun("doctor"), "behind the broker: PAY")

	if code := alone.End(syscall.SIGTERM); code != 0 {
		t.Errorf("the broker ended with %d", code)
	}
	wantAll(t, w.AwaitJob(w.StartJob("true")).Summary, "start `earshot broker`")
}

func TestAJobKeepsItsPlaceholderThroughARestartAndAnApproval(t *testing.T) {
	t.Parallel()
	pay := newService(t, nil)
	w := rig.Start(t, rig.Options{Config: pay.section("env:PAY_VALUE"), Env: []string{"PAY_VALUE=" + pay.key}, Script: rig.Steps()})
	id := w.StartJob(`echo begun; until [ -e go ]; do sleep 0.05; done; curl -sS -H "Authorization: Bearer $PAY" -d amount=5 ` + pay.URL + "/v1/refunds")
	w.AwaitOutput(id, "begun")
	w.Restart()
	rig.WriteFiles(t, w.Workspace, map[string]string{"go": ""})
	var asks []struct{ ID string }
	rig.Eventually(t, "an approval", func() bool {
		asks = rig.List[struct{ ID string }](w.API, "/approvals")
		return len(asks) > 0
	})
	if pay.called("POST /v1/refunds") != 0 {
		t.Error("the refund was sent unasked")
	}
	w.MustRun("approve", asks[0].ID)
	if job := w.AwaitJob(id); job.Status != record.JobDone || pay.called("POST /v1/refunds") != 1 {
		t.Errorf("the job says %q, and the service got %q", job.Summary, pay.calls)
	}
}

func TestDoctorNamesEachFaultAndItsFix(t *testing.T) {
	t.Parallel()
	w := rig.New(t, rig.Options{Script: rig.Steps()})
	wantAll(t, w.MustRun("doctor"), "test/small routes", "passed its self-test")

	w.Configure(rig.Options{Top: `sandbox = "off"`, Config: "[credentials.PAY]\npreset = 'stripe'\nvalue = 'vault:PAY'"})
	output, code := w.Run("doctor", "--json")
	var report struct {
		OK     bool
		Checks []struct{ Name, Status string }
	}
	if err := json.Unmarshal([]byte(output), &report); err != nil || code != 1 || report.OK {
		t.Fatalf("exit code %d, %v:\n%s", code, err, output)
	}
	wantAll(t, fmt.Sprint(report.Checks), "{config ok}", "{credentials failed}", "{sandbox warning}")
	wantAll(t, output, "earshot secrets set PAY", "Jobs run unconfined")

	w.Configure(rig.Options{Top: `sandbox = "jail"`})
	output, _ = w.Run("doctor")
	wantAll(t, output, `line 1: sandbox is "jail"`)
}
