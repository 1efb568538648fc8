package model_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"earshot/internal/hub/model"
	"earshot/internal/hub/model/modeltest"
)

var listFiles = modeltest.Call("shell", map[string]string{"command": "ls \"é\" 世界"})

func TestToolRoundTrip(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		server := replying(modeltest.Reply{Text: "Let me look…", Calls: []model.ToolCall{listFiles, modeltest.Call("status", nil)}}, modeltest.Reply{Text: "Done."})
		client, req := d.serve(t, server), ask("What is here?")
		var streamed []string
		req.OnText = func(delta string) { streamed = append(streamed, delta) }

		first := step(t, client, &req, "main.go", "Also, hurry.")
		calls := first.Message.Calls
		if first.Message.Text != "Let me look…" || len(calls) != 2 || calls[0].Arguments != listFiles.Arguments || calls[1].Arguments != "{}" || first.Cut {
			t.Fatalf("the answer is %+v", first)
		}
		if len(streamed) < 2 || strings.Join(streamed, "") != first.Message.Text {
			t.Errorf("the text was streamed as %q", streamed)
		}
		if want := server.Requests()[0].Tokens; first.Usage.Prompt != want || first.Usage.Output < 2 {
			t.Errorf("usage is %+v, want a prompt of %d", first.Usage, want)
		}

		step(t, client, &req, "", "")
		seen := server.Requests()[1]
		want := slices.Clone(req.Messages[:3])
		want[1].Raw = nil
		if !reflect.DeepEqual(seen.Messages, want) || seen.System != req.System || !seen.HasTool("status") {
			t.Errorf("the server saw\n%+v, want\n%+v", seen.Messages, want)
		}
		if d.format != modeltest.Chat && !bytes.Contains(seen.Body, []byte(`"signature"`)) && !bytes.Contains(seen.Body, []byte(`"encrypted_content"`)) {
			t.Errorf("the reasoning did not go back: %s", seen.Body)
		}
	})
}

// Whatever a model says and whatever the tools give, the next request is
// accepted, and it extends the last one byte for byte.
func TestNoTurnPoisonsTheConversation(t *testing.T) {
	texts := rapid.SampledFrom([]string{"", " \n", "fine", "<b>&\u2028\x00", "\xff"})
	call := rapid.Custom(func(t *rapid.T) model.ToolCall {
		return model.ToolCall{
			ID:        rapid.SampledFrom([]string{"", " ", "call_0", "functions.x:0", strings.Repeat("i", 100)}).Draw(t, "id"),
			Name:      rapid.SampledFrom([]string{"shell", "", "functions.shell", strings.Repeat("é", 100)}).Draw(t, "name"),
			Arguments: rapid.SampledFrom([]string{"", "{}", `{"a": 1e999}`, `{"b": "<\ud83d"}`, `{"command": "l`, "null", "[1]", "{}{}"}).Draw(t, "arguments"),
		}
	})
	eachDialect(t, func(t *testing.T, d dialect) {
		var reply modeltest.Reply
		var sent []byte
		server := modeltest.New(func(_ context.Context, req modeltest.Request) modeltest.Reply {
			sent = bytes.ReplaceAll(req.Body, []byte(`,"cache_control":{"type":"ephemeral"}`), nil)
			return reply
		})
		server.Discard = true
		client := d.through(t, "", inProcess(server))
		rapid.Check(t, func(t *rapid.T) {
			req := ask("Start.")
			var before []byte
			for range 4 {
				reply = modeltest.Reply{Text: texts.Draw(t, "text"), Calls: rapid.SliceOfN(call, 0, 2).Draw(t, "calls"), Cut: rapid.Bool().Draw(t, "cut")}
				answer := step(t, client, &req, texts.Draw(t, "result"), texts.Draw(t, "next"))
				if !bytes.HasPrefix(sent, before) {
					t.Fatalf("the request\n%s\ndoes not extend\n%s", sent, before)
				}
				before = bytes.TrimSuffix(sent, []byte("]}"))
				if d.format == modeltest.Anthropic && bytes.Contains(sent, []byte(`\ud83d`)) {
					t.Fatalf("half a surrogate pair was sent: %s", sent)
				}
				// With no index, a nameless call under the last one's ID is a part of it.
				if answer.Cut != reply.Cut || len(answer.Message.Calls) != len(reply.Calls) && d.model != "gemini-3" {
					t.Fatalf("%+v came out as %+v", reply, answer)
				}
				last := &req.Messages[len(req.Messages)-1]
				switch rapid.IntRange(0, 5).Draw(t, "mishap") {
				case 0:
					last.Results = nil
				case 1:
					last.Results = append(last.Results, last.Results...)
				case 2:
					last.Results = append(last.Results, model.ToolResult{CallID: "long_gone", IsError: true})
				}
			}
		})
	})
}

func inProcess(handler http.Handler) transport {
	return func(r *http.Request) (*http.Response, error) {
		recorder := httptest.NewRecorder()
		handler.ServeHTTP(recorder, r)
		return recorder.Result(), nil
	}
}

func TestInterruptedCallIsAnsweredAndALateResultBecomesText(t *testing.T) {
	eachFormat(t, func(t *testing.T, d dialect) {
		server := replying(modeltest.Calls(listFiles), modeltest.Reply{Text: "I see."})
		client, req := d.serve(t, server), ask("Go.")
		step(t, client, &req, "it passed", "")
		req.Messages = slices.Insert(req.Messages, 2, user("Are you there?"))
		step(t, client, &req, "", "")
		last := server.Requests()[1].Last()
		if !strings.Contains(last.Results[0].Text, "outcome is unknown") || !strings.Contains(last.Text, "it passed") {
			t.Errorf("the last turn is %+v", last)
		}
	})
}

func TestAnotherFormatsTurnGoesBackAsPlainTextAndCalls(t *testing.T) {
	for _, from := range dialects[:4] {
		for _, to := range dialects[:4] {
			if from.format == to.format {
				continue
			}
			req := ask("Go.")
			step(t, from.serve(t, replying(modeltest.Reply{Text: "Looking.", Calls: []model.ToolCall{{ID: "functions.x:0", Name: "shell"}}})), &req, "ok", "")
			server := replying(modeltest.Reply{Text: "Done."})
			step(t, to.serve(t, server), &req, "", "")
			if got := server.Requests()[0].Text(); got != "Go.\nLooking.\nshell {}\nok" {
				t.Errorf("from %s to %s: %q", from, to, got)
			}
		}
	}
}

func TestEachRequestReadsTheLastFromTheCache(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		// So many calls put the last request's end beyond one marker's reach.
		client := d.serve(t, replying(modeltest.Calls(slices.Repeat([]model.ToolCall{listFiles}, 15)...)))
		req := ask(strings.Repeat("A long task. ", 300))
		var last model.Usage
		for i := range 3 {
			usage := step(t, client, &req, "ok", "").Usage
			if usage.CacheRead != last.Prompt {
				t.Errorf("call %d read %d tokens from the cache, want %d", i, usage.CacheRead, last.Prompt)
			}
			if d.format == modeltest.Anthropic && usage.CacheWrite != usage.Prompt-last.Prompt {
				t.Errorf("call %d has the usage %+v", i, usage)
			}
			last = usage
		}
	})
}

func TestEditedHistoryIsStaleUntilItsBlocksAreDropped(t *testing.T) {
	client, req := dialects[0].serve(t, replying(modeltest.Calls(listFiles))), ask("Go.")
	step(t, client, &req, "ok", "")
	req.System += " It is noon."
	fails(t, client, req, model.StaleHistory, "bound to a different conversation")
	req.Messages[1].Raw = nil
	step(t, client, &req, "ok", "")
}

func TestEmbeddingsComeBackInOrder(t *testing.T) {
	server := replying()
	embedder, err := dialects[1].catalog(t, listen(t, server), "").Embedder("test/embed")
	if err != nil {
		t.Fatal(err)
	}
	texts := []string{""}
	for i := range 70 {
		texts = append(texts, fmt.Sprint("text number ", i))
	}
	vectors, usage, err := embedder.Embed(t.Context(), texts)
	if err != nil || len(vectors) != len(texts) || usage.Prompt < len(texts) {
		t.Fatalf("got %d vectors, %+v, %v", len(vectors), usage, err)
	}
	for i := 1; i < len(texts); i++ {
		if !slices.Equal(vectors[i], modeltest.Vector(texts[i])) {
			t.Errorf("vector %d is another text's", i)
		}
	}
	if _, _, err := embedder.Embed(t.Context(), []string{strings.Repeat("long ", 9000)}); model.FaultOf(err) != model.Overflow {
		t.Errorf("a long text gave %v", err)
	}
}

func TestMissingEmbeddingIsAnError(t *testing.T) {
	for _, body := range []string{`{"data":[{"index":0,"embedding":[1]},{"index":7,"embedding":[1]}]}`, `{"data":[]}`, "<html>"} {
		url := listen(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, body) }))
		embedder, _ := dialects[1].catalog(t, url, "").Embedder("test/embed")
		if _, _, err := embedder.Embed(t.Context(), []string{"a", "b"}); model.FaultOf(err) != model.Setup {
			t.Errorf("%s gave %v", body, err)
		}
	}
}

// BenchmarkLongConversation measures the adapters' own share of a step: a
// request of 100 turns and about 50,000 tokens, and a short answer.
func BenchmarkLongConversation(b *testing.B) {
	for _, d := range dialects[:3] {
		b.Run(d.format, func(b *testing.B) {
			var stream string
			record := inProcess(replying(modeltest.Calls(listFiles)))
			req := ask("Go.")
			step(b, d.through(b, "", func(r *http.Request) (*http.Response, error) {
				response, err := record(r)
				var body bytes.Buffer
				_, _ = body.ReadFrom(response.Body)
				stream = body.String()
				response.Body = io.NopCloser(&body)
				return response, err
			}), &req, "ok", "")
			client := d.canned(b, stream)
			for range 100 {
				step(b, client, &req, strings.Repeat("a line of output\n", 120), "")
			}
			b.ReportAllocs()
			for b.Loop() {
				if _, err := client.Complete(b.Context(), req); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
