package jobs

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"earshot/e2e/rig"
	"earshot/internal/record"
)

func TestTheContract(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{})
	order := rig.Args{"command": "echo first; " + until("go") + "; echo second"}
	w.Expect(http.StatusBadRequest, http.MethodPost, "/jobs", order)

	started := w.Expect(http.StatusAccepted, http.MethodPost, "/jobs", order, "Idempotency-Key", "one")
	id := started.Field("job_id")
	path := "/jobs/" + id
	if want := fmt.Sprintf(`{"job_id":%q,"status":"queued"}`, id); strings.TrimSpace(string(started.Body)) != want || started.Header.Get("Location") != path {
		t.Fatalf("the start gave %s at %q", started.Body, started.Header.Get("Location"))
	}
	rig.Eventually(t, "progress", func() bool { return status(w, id).Progress == "first" })
	w.AwaitOutput(id, "first")
	again := w.Expect(http.StatusAccepted, http.MethodPost, "/jobs", order, "Idempotency-Key", "one")
	if again.Field("job_id") != id || again.Field("status") != "running" {
		t.Errorf("the same key gave %s", again.Body)
	}
	for field, value := range map[string]any{"command": "true", "timeout": "1m", "depends_on": []string{id}, "workspace": "local/" + workspaceName(w)} {
		other := rig.Args{"command": order["command"]}
		other[field] = value
		w.Expect(http.StatusUnprocessableEntity, http.MethodPost, "/jobs", other, "Idempotency-Key", "one")
	}
	if early := w.Expect(http.StatusConflict, http.MethodGet, path+"/result", nil); early.Header.Get("Content-Type") != "application/problem+json" {
		t.Errorf("an early result came as %q", early.Header.Get("Content-Type"))
	}
	page := rig.Get[record.Output](w.API, path+"/output")
	if page.Text != "first\n" || page.HasMore {
		t.Errorf("the output so far is %+v", page)
	}

	open(t, w, "go")
	if job := expectEnd(t, w, id, ""); *job.ExitCode != 0 {
		t.Errorf("the exit code is %d", *job.ExitCode)
	}
	if rest := rig.Get[record.Output](w.API, path+"/output?cursor="+page.NextCursor); rest.Text != "second\n" {
		t.Errorf("the rest of the output is %+v", rest)
	}
	if late := w.Expect(http.StatusConflict, http.MethodDelete, path, nil); late.Field("job_status") != "done" {
		t.Errorf("a stop after the end gave %s", late.Body)
	}
	for _, route := range []string{"", "/result", "/output"} {
		w.Expect(http.StatusNotFound, http.MethodGet, path[:len(path)-1]+route, nil)
	}
	w.Expect(http.StatusNotFound, http.MethodDelete, path+"x", nil)
	for _, cursor := range []string{"-1", "x", "999"} {
		w.Expect(http.StatusUnprocessableEntity, http.MethodGet, path+"/output?cursor="+cursor, nil)
	}

	other := &rig.API{TB: t, URL: w.URL, Token: strings.TrimSpace(w.MustRun("tokens", "create", "ci", "--scope", "jobs"))}
	theirs := other.Expect(http.StatusAccepted, http.MethodPost, "/jobs", order, "Idempotency-Key", "one").Field("job_id")
	if theirs == id {
		t.Error("two callers share a key")
	}
}

func workspaceName(w *rig.World) string {
	return rig.Get[struct {
		Runners []struct{ Workspaces []struct{ Name string } }
	}](w.API, "/status").Runners[0].Workspaces[0].Name
}

func TestBadStartsAreRefusedWithTheirCause(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{})
	for cause, order := range map[string]rig.Args{
		"empty":        {"command": " "},
		"NUL":          {"command": "echo \x00"},
		"limit":        {"command": strings.Repeat("x", 200<<10)},
		`"90s"`:        {"command": "true", "timeout": "90"},
		"168h":         {"command": "true", "timeout": "-1s"},
		"no known job": {"command": "true", "depends_on": []string{"job_aaaaaaaaaaaa"}},
		"http":         {"command": "true", "callback_url": "file:///result"},
		"no workspace": {"command": "true", "workspace": "other"},
		"command":      {},
	} {
		refusal := w.Expect(http.StatusUnprocessableEntity, http.MethodPost, "/jobs", order, "Idempotency-Key", "k")
		if !strings.Contains(refusal.Field("detail"), cause) {
			t.Errorf("the refusal %q does not name %s", refusal.Field("detail"), cause)
		}
	}
	if left := rig.List[record.Job](w.API, "/jobs"); len(left) > 0 {
		t.Errorf("refused starts left %+v", left)
	}
}

func TestFiftyStartsWithOneKeyRunOnce(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{})
	var answers [50]rig.Answer
	var starts sync.WaitGroup
	for i := range answers {
		starts.Go(func() {
			answers[i], _ = w.Try(http.MethodPost, "/jobs", rig.Args{"command": "echo ran >> runs"}, "Idempotency-Key", "same")
		})
	}
	starts.Wait()
	id := answers[0].Field("job_id")
	for _, answer := range answers {
		if answer.Status != http.StatusAccepted || answer.Field("job_id") != id {
			t.Fatalf("one start gave %d %s, and another %s", answer.Status, answer.Body, id)
		}
	}
	expectEnd(t, w, id, "")
	if runs, all := w.ReadFile("runs"), rig.List[record.Job](w.API, "/jobs"); runs != "ran\n" || len(all) != 1 {
		t.Errorf("%d jobs wrote %q", len(all), runs)
	}
}

func TestDependenciesAndTheCap(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{Config: "[runner]\nmax_jobs = 2"})
	build := w.StartJob(until("go") + "; echo build >> order")
	test := w.StartJob("echo test >> order; exit 3", "depends_on", []string{build})
	deploy := w.StartJob("echo deploy >> order", "depends_on", []string{build, test})
	announce := w.StartJob("echo announce >> order", "depends_on", []string{deploy})

	// The waiting ones take no slot, so one more starts, and one after it does not.
	second := w.StartJob("echo up; " + until("go"))
	w.AwaitOutput(second, "up")
	third := w.StartJob("test -e go")
	if job := status(w, test); job.Status != record.JobQueued || !strings.Contains(job.Progress, build) {
		t.Errorf("the dependant is %+v", job)
	}
	unwanted := w.StartJob("echo unwanted >> order")
	if answer := stop(w, unwanted); answer.Field("job_status") != "failed" {
		t.Errorf("stopping a queued job gave %s", answer.Body)
	}

	open(t, w, "go")
	expectEnd(t, w, third, "")
	expectEnd(t, w, unwanted, record.ReasonCancelled)
	if job := expectEnd(t, w, test, record.ReasonExit); *job.ExitCode != 3 {
		t.Errorf("the exit code is %d", *job.ExitCode)
	}
	for _, id := range []string{deploy, announce, w.StartJob("echo late >> order", "depends_on", []string{test})} {
		expectEnd(t, w, id, record.ReasonDependencyFailed)
	}
	if order := w.ReadFile("order"); order != "build\ntest\n" {
		t.Errorf("these ran: %q", order)
	}
}

func TestOutputOfEveryKind(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{})
	binary := w.StartJob(`printf 'a\000b\377\376\033[31mred\033]0;title\007é\n'; exit 1`)
	failing := w.StartJob("seq 20000; echo '--- FAIL: TestRefund (0.00s)'; echo '    pay_test.go:41: got 1, want 2'; seq 20000; exit 1")
	huge := w.StartJob("echo head; yes " + strings.Repeat("x", 999) + " | head -c 12000000; echo; echo tail")

	got := result(w, binary)
	if strings.ContainsAny(got.Summary+got.Excerpt, "\x00\x1b\x07") || !strings.Contains(w.Output(binary), "a\uFFFDb") {
		t.Errorf("binary output came as %+v and %q", got, w.Output(binary))
	}
	if raw := w.MustRun("jobs", "output", "--raw", binary); raw != "a\x00b\xff\xfe\x1b[31mred\x1b]0;title\x07é\n" {
		t.Errorf("the stored bytes are %q", raw)
	}
	if shown := w.MustRun("jobs", "output", binary); strings.ContainsAny(shown, "\x00\x1b\x07") || !utf8.ValidString(shown) || strings.Contains(shown, "[31m") {
		t.Errorf("the terminal got %q", shown)
	}

	got = result(w, failing)
	if !strings.Contains(got.Summary, "TestRefund") || utf8.RuneCountInString(got.Summary) > 200 ||
		!strings.Contains(got.Excerpt, "pay_test.go:41") || len(got.Excerpt) > 4096 {
		t.Errorf("the digest is %q\n%s", got.Summary, got.Excerpt)
	}

	w.AwaitJob(huge)
	log := w.Expect(http.StatusOK, http.MethodGet, "/jobs/"+huge+"/log", nil).Body
	if !bytes.HasPrefix(log, []byte("head\n")) || !bytes.HasSuffix(log, []byte("tail\n")) || len(log) > 11e6 || !bytes.Contains(log, []byte("were cut here")) {
		t.Errorf("%d bytes are kept, from %q to %q", len(log), log[:10], log[len(log)-10:])
	}
	if w.Output(huge) != string(log) {
		t.Error("the pages do not add up to the log")
	}
}
