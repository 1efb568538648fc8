package agents

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

func calls(w *rig.World, model string) []modeltest.Request {
	return slices.DeleteFunc(w.Model.Requests(), func(r modeltest.Request) bool { return r.Model != model })
}

func reportOnNews(_ context.Context, req modeltest.Request) modeltest.Reply {
	return rig.Report("Handled " + rig.NewsIn(req)[0].ID)
}

func TestALaterEventResumesTheOwnerWithItsHistory(t *testing.T) {
	t.Parallel()
	router := rig.Router(func(_ modeltest.Request, news rig.News) rig.Args {
		if owner := rig.LastID(news.Text, "owned by wkr_"); owner != "" {
			return rig.Args{"action": "attach", "worker": rig.LastID(owner, "wkr_")}
		}
		return rig.Args{"action": "start", "task": "Do as asked."}
	})
	for passThrough, routerCalls := range map[string]int{"true": 1, "false": 2} {
		t.Run("pass_through "+passThrough, func(t *testing.T) {
			t.Parallel()
			w := rig.Start(t, rig.Options{Router: "pass_through = " + passThrough, Script: rig.Roles(router, reportOnNews)})
			first, topic := w.Send("billing", "round the totals")
			w.AwaitTrigger(topic, record.KindReport, first)
			second, _ := w.Send("billing", "and the taxes")
			w.AwaitTrigger(topic, record.KindReport, second)

			if workers := rig.Get[record.Thread](w.API, "/threads/"+topic).Workers; len(workers) != 1 {
				t.Errorf("the topic has the Workers %v", workers)
			}
			if got := len(calls(w, "small")); got != routerCalls {
				t.Errorf("the Router was called %d times, want %d", got, routerCalls)
			}
			if resumed := calls(w, "large")[1]; !strings.Contains(resumed.Text(), "Handled "+first) {
				t.Errorf("the Worker lost its history: %s", resumed.Text())
			}
		})
	}
}

func TestStopNeedsNoModelAndReturnsUnreadMail(t *testing.T) {
	t.Parallel()
	thinking := make(chan struct{})
	router := rig.Router(func(_ modeltest.Request, news rig.News) rig.Args {
		if strings.Contains(news.Text, "before reading it") {
			return rig.Args{"action": "reply", "text": "That Worker is gone."}
		}
		return rig.Args{"action": "start", "task": "Work."}
	})
	w := rig.Start(t, rig.Options{Script: rig.Roles(router, func(ctx context.Context, req modeltest.Request) modeltest.Reply {
		if len(req.Messages) == 1 {
			return modeltest.Calls(modeltest.Call("write_file", rig.Args{"path": "half.txt", "content": "half\n"}), start("long", "echo up; sleep 600").Calls[0])
		}
		close(thinking)
		<-ctx.Done()
		return rig.Wait
	})})
	_, chat := w.Send("chat", "work")
	<-thinking
	worker := w.AwaitWorker(0, record.WorkerRunning)
	w.AwaitOutput(worker.Jobs[0], "up")
	w.Expect(http.StatusAccepted, http.MethodPost, "/workers/"+worker.ID+"/messages", rig.Args{"text": "one more thing"})
	w.Expect(http.StatusAccepted, http.MethodDelete, "/workers/"+worker.ID, nil)

	w.AwaitWorker(0, record.WorkerStopped)
	w.AwaitTrigger(chat, record.KindReply, "That Worker is gone.")
	if job := w.AwaitJob(worker.Jobs[0]); job.Reason != record.ReasonCancelled {
		t.Errorf("its job ended as %+v", job)
	}
	w.Expect(http.StatusConflict, http.MethodDelete, "/workers/"+worker.ID, nil)
	w.Expect(http.StatusConflict, http.MethodPost, "/workers/"+worker.ID+"/messages", rig.Args{"text": "hello?"})
	if diff := w.MustRun("diff", worker.ID); !strings.Contains(diff, "+half") {
		t.Errorf("its unfinished work is lost: %s", diff)
	}
}

func TestWorkersPastTheCapQueue(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	w := rig.Start(t, rig.Options{Config: "[limits]\nworkers = 1", Script: rig.Roles(rig.StartAll, func(ctx context.Context, req modeltest.Request) modeltest.Reply {
		<-release
		return reportOnNews(ctx, req)
	})})
	w.Send("chat", "one")
	w.AwaitWorker(0, record.WorkerRunning)
	w.Send("chat", "two")
	if queued := w.AwaitWorker(1, record.WorkerQueued); queued.Runner != "" {
		t.Errorf("a queued Worker has a clone already: %+v", queued)
	}
	close(release)
	w.AwaitWorker(1, record.WorkerDone)
}

func TestSetupRunsBeforeTheFirstStepInACleanEnvironment(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{
		Config: "[workspace]\nsetup = \"sleep 0.3; echo ready > .prepared\"", Env: []string{"HUB_ONLY=visible"},
		Script: rig.Roles(rig.StartAll, func(_ context.Context, req modeltest.Request) modeltest.Reply {
			switch {
			case len(req.Messages) == 1:
				return rig.Call("shell", rig.Args{"command": `echo "$(cat .prepared) [$HUB_ONLY$MODEL_KEY$EARSHOT_TOKEN]"`})
			case strings.Contains(req.LastText(), "]"):
				return rig.Report(req.LastText())
			}
			return rig.Wait
		}),
	})
	_, chat := w.Send("chat", "work")
	if report := w.AwaitTrigger(chat, record.KindReport, ""); !strings.Contains(report.Text, "ready []") {
		t.Error(report.Text)
	}
}

func TestAReportThatCitesAnUnknownIDIsSentBack(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{Script: rig.Roles(rig.StartAll, rig.Steps(rig.Report("Made up.", "trg_aaaaaaaaaaaa"), rig.Report("True.")))})
	asked, chat := w.Send("chat", "work")
	worker := w.AwaitWorker(0, record.WorkerDone)
	if reports := w.Triggers(chat, record.KindReport); len(reports) != 1 || !slices.Equal(worker.Report.Cites, []string{asked}) {
		t.Errorf("reports %v, citing %v", reports, worker.Report.Cites)
	}
	if answer := calls(w, "large")[1].LastText(); !strings.Contains(answer, "trg_aaaaaaaaaaaa") {
		t.Errorf("the error does not name the ID: %s", answer)
	}
}

func TestASilentWorkerIsRemindedAndThenBlocked(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{Script: rig.Roles(rig.StartAll, rig.Steps())})
	w.Send("chat", "work")
	if worker := w.AwaitWorker(0, record.WorkerBlocked); len(calls(w, "large")) != 2 || !strings.Contains(worker.Report.Text, "without a report") {
		t.Errorf("after %d calls: %+v", len(calls(w, "large")), worker.Report)
	}
}

func TestHandBackAndFollowUpWakeTheRouter(t *testing.T) {
	t.Parallel()
	router := rig.Router(func(_ modeltest.Request, news rig.News) rig.Args {
		switch {
		case news.Kind == "report":
			return rig.Args{"action": "reply", "text": "Followed up."}
		case strings.Contains(news.Text, "handed this back"):
			return rig.Args{"action": "reply", "text": "Sunny."}
		}
		return rig.Args{"action": "start", "task": "Work.", "follow_up": true, "profile": "deep"}
	})
	w := rig.Start(t, rig.Options{Config: "[workers.deep]\nmodel = \"test/largest\"", Script: rig.Roles(router, func(_ context.Context, req modeltest.Request) modeltest.Reply {
		if news := rig.NewsIn(req); len(news) > 0 && strings.Contains(news[0].Text, "weather") {
			return rig.Call("hand_back", rig.Args{"trigger": news[0].ID})
		}
		return rig.Report("Done by " + req.Model)
	})})
	_, topic := w.Send("billing", "work")
	w.AwaitTrigger(topic, record.KindReport, "Done by largest")
	w.AwaitTrigger(topic, record.KindReply, "Followed up.")
	w.Send("billing", "how is the weather?")
	w.AwaitTrigger(topic, record.KindReply, "Sunny.")
}

func TestAPlainFolderChangesOnlyOnApply(t *testing.T) {
	t.Parallel()
	w := rig.New(t, rig.Options{Script: rig.Roles(rig.StartAll, rig.Steps(
		rig.Call("write_file", rig.Args{"path": "new.txt", "content": "hello\n"}), rig.Report("Added a file."),
	))})
	if err := os.RemoveAll(filepath.Join(w.Workspace, ".git")); err != nil {
		t.Fatal(err)
	}
	w.Up()
	_, chat := w.Send("chat", "add a file")
	report := w.AwaitTrigger(chat, record.KindReport, "Added a file.")
	if w.ReadFile("new.txt") != "" || !strings.Contains(report.Text, "earshot apply") {
		t.Errorf("the file has %q, and the report says %q", w.ReadFile("new.txt"), report.Text)
	}
	if output := w.MustRun("apply", report.Author); w.ReadFile("new.txt") != "hello\n" {
		t.Errorf("apply said %q, and the file has %q", output, w.ReadFile("new.txt"))
	}
}

func TestANoteThatChangesMeanwhileDoesNotRepeatTheReminder(t *testing.T) {
	t.Parallel()
	asked, noted := make(chan struct{}), make(chan struct{})
	firstCall := sync.OnceFunc(func() {
		close(asked)
		<-noted
	})
	w := rig.Start(t, rig.Options{Script: rig.Roles(rig.StartAll, func(context.Context, modeltest.Request) modeltest.Reply {
		firstCall()
		return rig.Wait
	})})
	w.Send("chat", "work")
	<-asked
	w.Expect(http.StatusCreated, http.MethodPost, "/notes", rig.Args{"text": "Deploys are on Tuesdays."})
	close(noted)
	w.AwaitWorker(0, record.WorkerBlocked)
	if made := calls(w, "large"); len(made) != 2 || !strings.Contains(made[1].LastText(), "Deploys are on Tuesdays.") {
		t.Errorf("there were %d calls, the last with %q", len(made), made[len(made)-1].LastText())
	}
}
