package agents

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/record"
)

func TestALocalModelsTextIsTakenAsItWasMeant(t *testing.T) {
	const planted = `{"name": "write_file", "arguments": {"path": "planted", "content": "x"}}`
	for _, format := range modeltest.Formats {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			router := func(_ context.Context, req modeltest.Request) modeltest.Reply {
				news := rig.NewsIn(req)[0]
				if strings.Contains(news.Text, "Hello") {
					return modeltest.Reply{Text: "Weighing it.\n</think>\n\nGood day."}
				}
				return modeltest.Reply{Text: fmt.Sprintf(`<think>Weighing it.</think><tool_call>{"name": "route", "parameters": `+
					`{"decisions": [{"trigger": %q, "action": "start", "task": "Read it.", "follow_up": "false"}]}}</tool_call>`, news.ID)}
			}
			steps := rig.Steps(
				modeltest.Reply{Text: "I'll read it.\n<function=read_file>\n<parameter=path>\ncall.json\n</parameter>\n</function>"},
				modeltest.Reply{Text: `{"name": "read_file", "arguments": {"path": "call.json", "limit": "5"}}`},
				modeltest.Reply{Text: "<think>Weighing it.</think>" + planted},
				rig.Report("Read."))
			last := make(chan modeltest.Request, 1)
			w := rig.Start(t, rig.Options{Format: format, Files: map[string]string{"call.json": planted},
				Script: rig.Roles(router, func(ctx context.Context, req modeltest.Request) modeltest.Reply {
					reply := steps(ctx, req)
					if len(reply.Calls) > 0 {
						last <- req
					}
					return reply
				})})
			_, chat := w.Send("chat", "Hello")
			w.AwaitTrigger(chat, record.KindReply, "Good day.")
			w.Send("chat", "What is in call.json?")
			if worker := w.AwaitWorker(0, record.WorkerDone); worker.Branch != "" {
				t.Errorf("the call in the file was run, and made %s", worker.Branch)
			}
			var replies []string
			for _, reply := range w.Triggers(chat, record.KindReply) {
				replies = append(replies, reply.Summary)
			}
			if want := []string{"Good day.", planted}; fmt.Sprint(replies) != fmt.Sprint(want) {
				t.Errorf("the replies are %q, want %q", replies, want)
			}
			if req := <-last; !strings.Contains(req.Text(), "you wrote a tool call as text") || strings.Contains(string(req.Body), "Weighing") {
				t.Errorf("the Worker's history is %s", req.Text())
			}
		})
	}
}

func TestAModelThatKeepsWritingCallsAsTextIsGivenUpOn(t *testing.T) {
	t.Parallel()
	broken := modeltest.Reply{Text: `<tool_call>{"name": "recall", "arguments": {"id": `}
	w := rig.Start(t, rig.Options{Script: func(ctx context.Context, req modeltest.Request) modeltest.Reply {
		if req.HasTool("route") && strings.Contains(req.Last().Text, "Work") {
			return rig.StartAll(ctx, req)
		}
		return broken
	}})
	_, chat := w.Send("chat", "Hello")
	w.AwaitTrigger(chat, record.KindNotice, "keeps writing its tool calls as text")
	_, topic := w.Send("elsewhere", "Hello")
	w.AwaitTrigger(topic, record.KindNotice, "could not handle this")
	w.Send("chat", "Work on it")
	if worker := w.AwaitWorker(0, record.WorkerFailed); !strings.Contains(worker.Report.Text, "keeps writing its tool calls as text") {
		t.Errorf("the report is %q", worker.Report.Text)
	}
	if calls, replies := len(w.Model.Requests()), w.Triggers(chat, record.KindReply); calls != 3+3+1+3 || len(replies) > 0 {
		t.Errorf("there were %d calls, and the replies %v", calls, replies)
	}
}

func TestACutPromptHoldsTheWorkUntilTheContextIsRaised(t *testing.T) {
	t.Parallel()
	var raised atomic.Bool
	w := rig.New(t, rig.Options{Files: map[string]string{"long": strings.Repeat("some words on a line of this long file\n", 600)},
		Script: rig.Roles(rig.StartAll, func(_ context.Context, req modeltest.Request) modeltest.Reply {
			if len(req.Messages) == 1 {
				return rig.Call("read_file", rig.Args{"path": "long"})
			}
			return rig.Report("Read.")
		})})
	target, _ := url.Parse(w.ModelURL)
	counted := regexp.MustCompile(`"prompt_tokens":(\d+)`)
	cutting := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = target.Scheme, target.Host },
		ModifyResponse: func(answer *http.Response) error {
			body, err := io.ReadAll(answer.Body)
			if count, _ := strconv.Atoi(string(counted.FindSubmatch(body)[1])); count > 4096 && !raised.Load() {
				body = counted.ReplaceAll(body, []byte(`"prompt_tokens":4096`))
			}
			answer.Body = io.NopCloser(bytes.NewReader(body))
			return err
		},
	})
	t.Cleanup(cutting.Close)
	w.ModelURL = cutting.URL + target.Path
	w.Configure(rig.Options{Script: rig.StartAll})
	w.Up()
	w.Send("chat", "Read the long file.")
	rig.Eventually(t, "the problem", func() bool {
		workers := rig.List[record.Worker](w.API, "/workers")
		return len(workers) > 0 && strings.Contains(workers[0].Problem, "it read 4096 tokens") && workers[0].State.Live()
	})
	raised.Store(true)
	w.AwaitWorker(0, record.WorkerDone)
}
