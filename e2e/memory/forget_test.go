package memory

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/memory/recall"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

// word is found nowhere else, and looks like no key.
func word() string { return "zq" + strings.ToLower(rand.Text()[:14]) }

// holding returns the files of the data folder, and the database, that have a text.
func holding(t *testing.T, w *rig.World, text string) (paths []string) {
	t.Helper()
	err := filepath.WalkDir(w.Data, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			// A file may go between the listing and the read.
			if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(text)) {
				paths = append(paths, path)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	if bytes.Contains(w.Unpacked(), []byte(text)) {
		paths = append(paths, "compressed rows")
	}
	if w.OnPostgres() && bytes.Contains(w.Stored(), []byte(text)) {
		paths = append(paths, "PostgreSQL")
	}
	return paths
}

// ask sends a message, and returns the request that showed it to the Router.
func ask(w *rig.World, text string) modeltest.Request {
	id, thread := w.Send("chat", text)
	w.AwaitTrigger(thread, record.KindReply, id)
	requests := w.Model.Requests()
	return requests[len(requests)-1]
}

func acknowledge(_ modeltest.Request, news rig.News) rig.Args {
	return rig.Args{"action": "reply", "text": "Seen " + news.ID}
}

func TestForgettingLeavesNoByteBehind(t *testing.T) {
	t.Parallel()
	secret := word()
	text := "my address is " + secret
	w := rig.Start(t, rig.Options{Script: rig.Roles(func(ctx context.Context, req modeltest.Request) modeltest.Reply {
		news := rig.NewsIn(req)
		if len(news) == 0 || !strings.Contains(news[0].Text, secret) {
			return rig.Router(acknowledge)(ctx, req)
		}
		return modeltest.Calls(
			modeltest.Call("remember", rig.Args{"text": "They live at " + secret, "cites": []string{news[0].ID}}),
			modeltest.Call("recall", rig.Args{"id": news[0].ID}),
			modeltest.Call("route", rig.Args{"decisions": []rig.Args{{"trigger": news[0].ID, "action": "start", "task": "Write to " + secret, "text": "You said: " + text}}}))
	}, rig.Steps(rig.Report("Written.")))})
	// A recap is sure to have its ID. How many of its words fit depends on the tokens that random IDs take.
	kept := rig.NewsIn(ask(w, "this one stays"))[0].ID
	sent := w.Expect(http.StatusAccepted, http.MethodPost, "/triggers", map[string]string{"thread": "chat", "text": text, "body": strings.Repeat("log "+secret+"\n", 5000)})
	id := sent.Field("id")
	report := w.AwaitTrigger(sent.Field("thread_id"), record.KindReport, "Written.")
	if !strings.Contains(w.MustRun("search", secret), id) || !strings.Contains(ask(w, "and then?").Text(), secret) || holding(t, w, secret) == nil {
		t.Fatal("the text never spread")
	}

	if output := w.MustRun("forget", id); !strings.Contains(output, report.ID) {
		t.Errorf("the report is not named as kept: %s", output)
	}
	if paths := holding(t, w, secret); paths != nil {
		t.Errorf("the text is still in %v", paths)
	}
	for _, path := range []string{"/triggers/" + id, "/triggers/" + id + "/body", "/recall/" + id} {
		w.Expect(http.StatusGone, http.MethodGet, path, nil)
	}
	w.Expect(http.StatusGone, http.MethodDelete, "/records/"+id, nil)
	if found := w.MustRun("search", secret); strings.Contains(found, "_") {
		t.Errorf("search finds %s", found)
	}
	if shown := ask(w, "still there?").Text(); strings.Contains(shown, secret) || !strings.Contains(shown, "You were shown: "+kept) {
		t.Errorf("the Router is shown %s", shown)
	}
}

func TestAStepUnderWayCannotStoreWhatWasForgotten(t *testing.T) {
	t.Parallel()
	secret, thinking := word(), make(chan struct{}, 1)
	w := rig.Start(t, rig.Options{Script: func(ctx context.Context, req modeltest.Request) modeltest.Reply {
		if strings.Contains(req.Text(), secret) {
			thinking <- struct{}{}
			<-ctx.Done()
		}
		return rig.Router(acknowledge)(ctx, req)
	}})
	_, thread := w.Send("about "+secret, "hello "+secret)
	<-thinking
	w.MustRun("forget", thread)
	ask(w, "next")
	if paths := holding(t, w, secret); paths != nil {
		t.Errorf("the text is still in %v", paths)
	}
}

func TestForgettingARunningJobStopsIt(t *testing.T) {
	t.Parallel()
	w, secret := rig.Start(t, rig.Options{}), word()
	job := w.StartJob("echo " + secret + "; sleep 600")
	w.AwaitOutput(job, secret)
	w.MustRun("forget", job)
	w.Expect(http.StatusGone, http.MethodGet, "/jobs/"+job+"/output", nil)
	rig.Eventually(t, "the runner to drop its copy", func() bool { return holding(t, w, secret) == nil })
}

func TestScrubbingTakesOutAValueAndKeepsTheRest(t *testing.T) {
	t.Parallel()
	w, secret := rig.Start(t, rig.Options{Script: rig.Router(acknowledge)}), word()
	encoded := base64.StdEncoding.EncodeToString([]byte(secret + "!!"))
	ask(w, "it is "+secret+" or "+encoded+", and the rest stays")
	scrub := w.Command("secrets", "scrub")
	scrub.Stdin = strings.NewReader(secret + "\n")
	if output, err := scrub.CombinedOutput(); err != nil || !strings.Contains(string(output), "Rotate") {
		t.Fatalf("%v: %s", err, output)
	}
	if shown := ask(w, "again: "+secret).Text(); strings.Contains(shown, secret) {
		t.Errorf("the Router is shown %s", shown)
	}
	if paths := append(holding(t, w, secret), holding(t, w, encoded[:16])...); paths != nil {
		t.Errorf("the value is still in %v", paths)
	}
	if found := w.MustRun("search", "rest stays"); !strings.Contains(found, "it is [redacted:scrubbed] or") {
		t.Errorf("search finds %s", found)
	}
	if output, code := w.Run("secrets", "scrub", secret); code == 0 || strings.Contains(output, secret) {
		t.Errorf("a value as an argument gave %d: %s", code, output)
	}
}

func TestAShellCommandsEndStillArrivesWhenItsStepIsForgotten(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{Script: rig.Roles(rig.StartAll, func(_ context.Context, req modeltest.Request) modeltest.Reply {
		switch {
		case strings.Contains(req.Text(), " job_failed: "):
			return rig.Report("Heard of its end.")
		case strings.Contains(req.Text(), "sleep 600"):
			return rig.Wait
		}
		return rig.Call("shell", rig.Args{"command": "sleep 600"})
	})})
	w.Send("billing", "work")
	var jobs []record.Job
	rig.Eventually(t, "the command", func() bool {
		jobs = rig.List[record.Job](w.API, "/jobs")
		return len(jobs) > 0
	})
	// The pause keeps the step open, however slow this machine is.
	w.Expect(http.StatusOK, http.MethodPost, "/pause", nil)
	for _, link := range rig.Get[recall.Result](w.API, "/recall/"+jobs[0].WorkerID).Links {
		if link.Relation == "latest_step" {
			w.MustRun("forget", link.ID)
		}
	}
	w.MustRun("resume")
	w.AwaitWorker(0, record.WorkerWaiting)
	w.Expect(http.StatusAccepted, http.MethodDelete, "/jobs/"+jobs[0].ID, nil)
	w.AwaitWorker(0, record.WorkerDone)
}
