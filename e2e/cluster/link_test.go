package cluster

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
)

func startHub(t *testing.T, o rig.Options, args ...string) *rig.World {
	t.Helper()
	hub := rig.New(t, o)
	hub.Serve(append([]string{"hub"}, args...)...)
	return hub
}

func TestAJobGoesOnWhileTheLinkIsDown(t *testing.T) {
	t.Parallel()
	hub := startHub(t, rig.Options{})
	early := hub.StartJob("true")
	awaitProgress(hub, early, "waiting for a runner to connect")
	line := newBalancer(t, hub.URL)
	home := newLaptop(t, hub, "laptop", rig.Options{}).dial(line.URL)
	hub.AwaitJob(early)

	const until = "until [ -e %s ]; do sleep 0.05; done; "
	long := hub.StartJob("echo ran >> runs; seq 1 50000; " + fmt.Sprintf(until, "go") + "seq 50001 100000; touch ended")
	doomed := hub.StartJob("echo started; sleep 600")
	hub.AwaitOutput(long, "\n50000\n")
	hub.AwaitOutput(doomed, "started")
	line.route("")
	line.cut()
	awaitRunner(hub, "laptop", false)
	hub.Expect(http.StatusAccepted, http.MethodDelete, "/jobs/"+doomed, nil)
	queued := hub.StartJob("true")
	awaitProgress(hub, queued, `waiting for the runner "laptop", which is away`)
	home.touch("go")
	rig.Eventually(t, "the job to end with no link", func() bool { return strings.Contains(home.Git("status", "--short"), "ended") })

	line.mu.Lock()
	line.frames = nil
	line.mu.Unlock()
	line.route(hub.URL)
	var want strings.Builder
	for i := 1; i <= 100000; i++ {
		fmt.Fprintln(&want, i)
	}
	if job := hub.AwaitJob(long); job.Status != record.JobDone || hub.Output(long) != want.String() || home.ReadFile("runs") != "ran\n" {
		t.Errorf("the job is %+v, and ran %q", job, home.ReadFile("runs"))
	}
	if stopped, next := hub.AwaitJob(doomed), hub.AwaitJob(queued); stopped.Reason != record.ReasonCancelled || next.Status != record.JobDone {
		t.Errorf("the stopped job is %+v, and the queued one %+v", stopped, next)
	}
	if traffic := line.traffic(); strings.Index(traffic, "StopJob") > strings.Index(traffic, "StartJob") {
		t.Error("a job was started before the stop was passed on")
	}
}

func awaitProgress(hub *rig.World, id, phrase string) {
	hub.TB.Helper()
	rig.Eventually(hub.TB, id+" to say "+phrase, func() bool { return strings.Contains(rig.Get[record.Job](hub.API, "/jobs/"+id).Progress, phrase) })
}

// traffic is every frame as text, with job output decoded.
func (b *balancer) traffic() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	var text strings.Builder
	for _, frame := range b.frames {
		var read struct{ Outcome struct{ Result []byte } }
		_ = json.Unmarshal(frame, &read)
		fmt.Fprintf(&text, "%s\n%s\n", frame, read.Outcome.Result)
	}
	return text.String()
}

func TestASleepingLaptopHoldsUpOnlyItsOwnWork(t *testing.T) {
	t.Parallel()
	hub := startHub(t, rig.Options{Script: rig.Roles(workOrReply, oneJob("echo begun; sleep 3; echo once >> ran.txt"))})
	home := newLaptop(t, hub, "laptop", rig.Options{}).dial(hub.URL)
	_, first := hub.Send("first", "please work")
	rig.Eventually(t, "the job to begin", func() bool {
		return slices.ContainsFunc(rig.List[record.Job](hub.API, "/jobs"), func(j record.Job) bool { return j.Output > 0 })
	})
	_ = home.Process.Cmd.Process.Signal(syscall.SIGSTOP)
	_, second := hub.Send("second", "please work")
	id, chat := hub.Send("chat", "are you there?")
	hub.AwaitTrigger(chat, record.KindReply, id)
	for _, thread := range []string{first, second} {
		hub.AwaitTrigger(thread, record.KindNotice, `waiting for the runner "laptop"`)
	}
	wantText(t, "the first Worker's problem", hub.AwaitWorker(0, record.WorkerWaiting).Problem, "laptop")

	_ = home.Process.Cmd.Process.Signal(syscall.SIGCONT)
	for n := range 2 {
		worker := hub.AwaitWorker(n, record.WorkerDone)
		if ran := home.Git("show", worker.Branch+":ran.txt"); ran != "once" {
			t.Errorf("%+v ran %q", worker, ran)
		}
		rig.Eventually(t, "the problem to be taken back", func() bool { return hub.AwaitWorker(n, record.WorkerDone).Problem == "" })
	}
}

func TestARunnerOfOneHubServesAnotherUntilItIsRevoked(t *testing.T) {
	t.Parallel()
	database := storetest.Postgres(t)
	a := startHub(t, rig.Options{Script: rig.Roles(workOrReply, oneJob("echo once >> ran.txt"))}, "--database", database)
	b := sibling(t, a)
	b.Serve("hub", "--database", database)
	home := newLaptop(t, b, "laptop", rig.Options{}).dial(a.URL)
	_, thread := b.Send("topic", "please work")
	b.AwaitTrigger(thread, record.KindReport, "Finished.")
	wantText(t, "the diff", b.MustRun("diff", b.AwaitWorker(0, record.WorkerDone).ID), "+once")
	for _, hub := range []*rig.World{a, b} {
		wantText(t, "the metrics", string(hub.Expect(http.StatusOK, http.MethodGet, "/metrics", nil).Body),
			`earshot_runner_connected{runner="laptop"} 1`, `earshot_jobs_ended_total{status="done"} 1`, `earshot_steps_total{role="router",model="test/small"} 1`)
	}
	b.MustRun("tokens", "revoke", "laptop")
	rig.Eventually(t, "the runner to give up", home.Process.Exited)
	wantText(t, "the runner's output", home.Process.Output(), "token was revoked")
	awaitRunner(b, "laptop", false)
}

func TestANameStaysWithItsRunner(t *testing.T) {
	t.Parallel()
	hub := rig.Start(t, rig.Options{})
	named := rig.Options{Config: "[runner]\nname = \"build\"\npriority = 5"}
	first := newLaptop(t, hub, "first", named).dial(hub.URL)
	other := newLaptop(t, hub, "other", named)
	refused := func() {
		t.Helper()
		if output, code := other.Run("runner", "--hub", hub.URL); code != 1 || !strings.Contains(output, "belongs to another runner") {
			t.Errorf("exit code %d: %s", code, output)
		}
	}
	refused()
	if job := hub.AwaitJob(hub.StartJob("true")); job.Runner != "build" {
		t.Errorf("the job went to %q, not to the runner with the highest priority", job.Runner)
	}
	hub.Expect(http.StatusConflict, http.MethodDelete, "/runners/build", nil)
	first.Process.Kill()
	awaitRunner(hub, "build", false)
	refused()
	if job := hub.AwaitJob(hub.StartJob("true")); job.Runner != "local" {
		t.Errorf("the job went to %q, not to the runner that is there", job.Runner)
	}
	stranded := hub.StartJob("true", "workspace", "build/default")
	hub.MustRun("runners", "forget", "build")
	if job := hub.AwaitJob(stranded); job.Reason != record.ReasonInterrupted {
		t.Errorf("the forgotten runner's job is %+v", job)
	}
	other.dial(hub.URL)
}

func TestAPlantedCredentialNeverReachesTheHub(t *testing.T) {
	t.Parallel()
	planted := "planted-" + rand.Text()
	var used atomic.Int32
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer "+planted {
			used.Add(1)
		}
		fmt.Fprintln(w, "you sent", r.Header.Get("Authorization"))
	}))
	defer service.Close()
	const command = `curl -sS -H "Authorization: Bearer $SHOP_KEY" "$SHOP_KEY_URL/v1/orders"; env; cat notes.txt`
	hub := startHub(t, rig.Options{Script: rig.Roles(workOrReply, oneJob(command)), Worker: `credentials = ["SHOP_KEY"]`})
	line := newBalancer(t, hub.URL)
	newLaptop(t, hub, "laptop", rig.Options{
		Env: []string{"SHOP_KEY=" + planted}, Files: map[string]string{"notes.txt": "left lying about: " + planted + "\n"},
		Config: fmt.Sprintf("[credentials.SHOP_KEY]\nvalue = \"env:SHOP_KEY\"\nurl = %q\nheader = \"Authorization: Bearer {{value}}\"\nallow = [\"GET /v1/orders\"]", service.URL),
	}).dial(line.URL)

	hub.AwaitJob(hub.StartJob(command))
	_, thread := hub.Send("topic", "please work")
	hub.AwaitTrigger(thread, record.KindReport, "Finished.")
	wantText(t, "the metrics", string(hub.Expect(http.StatusOK, http.MethodGet, "/metrics", nil).Body), `earshot_broker_decisions_total{runner="laptop",decision="allowed"} 2`)
	if used.Load() != 2 {
		t.Errorf("the service got the key %d times, want 2", used.Load())
	}
	hub.Process.Kill()

	places := map[string]string{"the link": line.traffic(), "the hub's log": hub.Process.Output()}
	for _, request := range hub.Model.Requests() {
		places["the prompts"] += string(request.Body)
	}
	places["the hub's files"] = string(hub.Unpacked())
	_ = filepath.WalkDir(hub.Data, func(path string, entry fs.DirEntry, _ error) error {
		if entry.Type().IsRegular() {
			places["the hub's files"] += readFile(t, path)
		}
		return nil
	})
	for _, place := range []string{"the link", "the hub's files"} {
		wantText(t, place, places[place], "you sent Bearer", "left lying about")
	}
	for place, text := range places {
		forms := []string{planted}
		for shift := range 3 {
			forms = append(forms, base64.StdEncoding.EncodeToString([]byte(planted[shift:shift+24])))
		}
		if slices.ContainsFunc(forms, func(form string) bool { return strings.Contains(text, form) }) {
			t.Errorf("the key is in %s", place)
		}
	}
}
