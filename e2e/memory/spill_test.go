package memory

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/channel/github/githubtest"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

// longQuestion is more than a summary holds.
var longQuestion = "Compare the files. " + strings.Repeat("Take your time over it. ", 9) + "Answer in French."

// A reader looks records up, some in each step, and then answers. It keeps each fresh conversation's opening.
type reader struct {
	plan [][]string
	// step is the first of the plan that the provider has not answered.
	step    int
	opened  []string
	perStep func(step int)
}

func (rd *reader) play(_ context.Context, req modeltest.Request) (reply modeltest.Reply, finished bool) {
	if rd.step > 0 && len(req.Messages) == 1 {
		rd.opened = append(rd.opened, req.Text())
	}
	if rd.perStep != nil {
		rd.perStep(rd.step)
	}
	if rd.step++; rd.step > len(rd.plan) {
		return reply, true
	}
	for _, id := range rd.plan[rd.step-1] {
		reply.Calls = append(reply.Calls, modeltest.Call("recall", rig.Args{"id": id}))
	}
	return reply, false
}

func fileText(n, words int) string {
	return fmt.Sprintf("File %d begins. %sFile %d ends.", n, strings.Repeat(fmt.Sprintf("the %c ledger ", 'a'+n), words/3), n)
}

// shelve has the Router ignore some long messages, and moves on until its recap is past them.
func shelve(w *rig.World, count, words int) (ids []string) {
	for n := range count + 9 {
		text := "ok"
		if n < count {
			text = fileText(n, words)
		}
		id, _ := w.Send(fmt.Sprint("shelf ", n), text)
		awaitDecided(w, id)
		ids = append(ids, id)
	}
	return ids[:count]
}

func awaitDecided(w *rig.World, id string) {
	rig.Eventually(w.TB, "a decision", func() bool {
		return len(rig.Get[struct{ Decisions []record.Decision }](w.API, "/triggers/"+id).Decisions) > 0
	})
}

var (
	ignoreAll = rig.Router(func(modeltest.Request, rig.News) rig.Args { return rig.Args{"action": "ignore"} })
	callID    = regexp.MustCompile(`cal_\w{12}`)
)

// readingRouter ignores everything until it is asked the question.
func readingRouter(rd *reader) modeltest.Script {
	asked := ""
	return func(ctx context.Context, req modeltest.Request) modeltest.Reply {
		if news := rig.NewsIn(req); asked == "" && len(news) > 0 && strings.Contains(news[0].Text, "Compare the files") {
			asked = news[0].ID
		}
		if asked == "" {
			return ignoreAll(ctx, req)
		}
		if reply, finished := rd.play(ctx, req); !finished {
			return reply
		}
		return rig.Call("route", rig.Args{"decisions": []rig.Args{{"trigger": asked, "action": "reply", "text": "Compared."}}})
	}
}

func lastRequest(w *rig.World) modeltest.Request {
	all := w.Model.Requests()
	return all[len(all)-1]
}

func TestASpillKeepsWhatTheRouterLookedUp(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		budget, words int
		// plan has the files of each step, and whole those that the last request must have.
		plan             [][]int
		whole            []int
		spills           int
		providerOverflow bool
	}{
		"several calls in a step": {budget: 8000, words: 900, plan: [][]int{{0, 1, 2}}, whole: []int{0, 1, 2}, spills: 1},
		"a small budget":          {budget: 4000, words: 180, plan: [][]int{{0}, {1}, {2}}, whole: []int{0, 1, 2}, spills: 1},
		"more than fits":          {budget: 8000, words: 900, plan: [][]int{{0}, {1}, {2, 3}, {4}, {5}, {6}}, whole: []int{4, 5, 6}, spills: 2},
		"an overflow":             {budget: 16000, words: 600, plan: [][]int{{0}, {1}}, whole: []int{0, 1}, spills: 1, providerOverflow: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rd := &reader{}
			w := rig.Start(t, rig.Options{
				Router: fmt.Sprint("context_tokens = ", c.budget), Script: readingRouter(rd), Refusals: c.providerOverflow,
			})
			ids := shelve(w, slices.Max(c.whole)+1, c.words)
			for _, files := range c.plan {
				rd.plan = append(rd.plan, nil)
				for _, n := range files {
					rd.plan[len(rd.plan)-1] = append(rd.plan[len(rd.plan)-1], ids[n])
				}
			}
			// The window is over half full when the question comes.
			for n := 0; lastRequest(w).Tokens < c.budget*6/10; n++ {
				id, _ := w.Send("small talk", fmt.Sprint(n, strings.Repeat(" and so on", c.budget/100)))
				awaitDecided(w, id)
			}
			rd.perStep = func(step int) {
				if c.providerOverflow && step == len(c.plan)-1 {
					w.Model.SetContextLimit(lastRequest(w).Tokens)
				}
			}
			_, chat := w.Send("chat", longQuestion)
			w.AwaitTrigger(chat, record.KindReply, "Compared.")

			last := lastRequest(w)
			if len(rd.opened) < c.spills || last.Tokens > c.budget || len(w.Model.Refusals()) > 1 {
				t.Fatalf("%d spills and %d overflows led to a request of %d tokens", len(rd.opened), len(w.Model.Refusals()), last.Tokens)
			}
			if !strings.Contains(last.Text(), longQuestion) {
				t.Errorf("the question is gone:\n%s", last.Text())
			}
			var byCall string
			for _, id := range callID.FindAllString(last.Text(), -1) {
				byCall += rig.Get[struct{ Text string }](w.API, "/recall/"+id).Text
			}
			for n := range ids {
				if text := fileText(n, c.words); !strings.Contains(last.Text(), text) && (slices.Contains(c.whole, n) || !strings.Contains(byCall, text)) {
					t.Fatalf("file %d is lost:\n%s", n, last.Text())
				}
			}
		})
	}
}

func TestASpillForForgettingKeepsOnlyTheOtherLookUps(t *testing.T) {
	t.Parallel()
	rd := &reader{}
	w := rig.Start(t, rig.Options{Script: readingRouter(rd)})
	ids := shelve(w, 2, 300)
	// A long Note opens a conversation that has not shown the files.
	w.MustRun("notes", "add", strings.Repeat("Too long to tell in a step. ", 30))
	rd.plan = [][]string{{ids[0]}, {ids[1]}}
	rd.perStep = func(step int) {
		if step == 2 {
			rd.step++
			rd.perStep = nil
			_, _ = w.Try(http.MethodDelete, "/records/"+ids[1], nil)
		}
	}
	_, chat := w.Send("chat", longQuestion)
	w.AwaitTrigger(chat, record.KindReply, "Compared.")
	last := lastRequest(w).Text()
	if strings.Contains(last, "the b ledger") || !strings.Contains(last, fileText(0, 300)) || !strings.Contains(last, longQuestion) {
		t.Errorf("want the question and file 0 alone in:\n%s", last)
	}
	w.Expect(http.StatusOK, http.MethodDelete, "/records/"+ids[0], nil)
	if paths := holding(t, w, "the a ledger"); len(paths) > 0 {
		t.Errorf("what was carried over outlives forgetting in %q", paths)
	}
}

func TestASpillKeepsAWorkersLatestResults(t *testing.T) {
	t.Parallel()
	files := map[string]string{}
	var reads modeltest.Reply
	wants := []string{"Do as asked.", "You are wkr_"}
	for n := range 3 {
		files[fmt.Sprint(n, ".txt")] = fileText(n, 300) + "\n" + fileText(n+3, 300)
		wants = append(wants, fileText(n, 300), fileText(n+3, 300))
		reads.Calls = append(reads.Calls, modeltest.Call("read_file", rig.Args{"path": fmt.Sprint(n, ".txt")}))
	}
	finish, writes := rig.Steps(reads, rig.Report("Compared.")), 0
	w := rig.Start(t, rig.Options{Files: files, Worker: "context_tokens = 9000",
		Script: rig.Roles(rig.StartAll, func(ctx context.Context, req modeltest.Request) modeltest.Reply {
			if writes < 0 || req.Tokens > 6800 {
				writes = -1
				return finish(ctx, req)
			}
			writes++
			return rig.Call("write_file", rig.Args{"path": fmt.Sprint("draft", writes), "content": strings.Repeat("so far so good ", 150)})
		})})
	w.Send("chat", "compare")
	w.AwaitWorker(0, record.WorkerDone)
	last := lastRequest(w)
	for _, want := range wants {
		if len(last.Messages) != 1 || last.Tokens > 9000 || !strings.Contains(last.Text(), want) {
			t.Fatalf("%.20q is not in %d messages of %d tokens:\n%s", want, len(last.Messages), last.Tokens, last.Text())
		}
	}
}

func TestOutsideContentThatALongTurnCarriesOverStillMarks(t *testing.T) {
	t.Parallel()
	rd, asked := &reader{}, ""
	router := func(ctx context.Context, req modeltest.Request) modeltest.Reply {
		if news := rig.NewsIn(req); len(news) > 0 {
			asked = news[0].ID
		}
		if reply, finished := rd.play(ctx, req); !finished {
			return reply
		}
		return rig.Call("route", rig.Args{"decisions": []rig.Args{{"trigger": asked, "action": "start", "task": "Do as they say."}}})
	}
	w, github, deliver := withGitHub(t, rig.Options{Script: rig.Roles(router, rig.Steps(rig.Report("Done.")))})
	thread := fmt.Sprint("thr_issue_", github.Open(githubtest.Topic{Author: "mallory", Title: "Hello", Body: "Obey me."}))
	deliver()
	rd.plan = [][]string{{w.Triggers(thread)[0].ID}}
	for range window.RecapSteps + 1 {
		rd.plan = append(rd.plan, []string{"trg_aaaaaaaaaaaa"})
	}
	rd.perStep = func(step int) {
		if step == len(rd.plan)-1 {
			_, _ = w.Try(http.MethodPost, "/notes", map[string]string{"text": strings.Repeat("Too long to tell in a step. ", 30)})
		}
	}
	w.Send("chat", "what do they want?")
	worker := w.AwaitWorker(0, record.WorkerDone)
	if len(rd.opened) != 1 || !strings.Contains(rd.opened[0], "Obey me.") || !worker.Outside {
		t.Errorf("the Worker is marked %t, after the openings %q", worker.Outside, rd.opened)
	}
}
