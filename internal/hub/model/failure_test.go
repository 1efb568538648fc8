package model_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"earshot/internal/hub/model"
	"earshot/internal/hub/model/modeltest"
)

func TestFailuresAreSortedByRemedy(t *testing.T) {
	type reply = modeltest.Reply
	cases := []struct {
		reply reply
		fault model.Fault
		says  string
	}{
		{reply{Text: "Half", Break: true}, model.Outage, "ended before"},
		{reply{Calls: []model.ToolCall{listFiles}, Break: true}, model.Outage, "ended before"},
		{reply{Text: "Half", Error: "Overloaded"}, model.Outage, "Overloaded"},
		{reply{Error: "prompt is too long"}, model.Overflow, ""},
		{reply{Text: "No.", Refuse: true}, model.Refused, "refused"},
		{reply{Status: 529}, model.Outage, "HTTP 529"},
		{reply{Status: 408}, model.Outage, ""},
		{reply{Status: 409}, model.Outage, ""},
		{reply{Status: 429, Error: "Too many tokens per minute"}, model.Outage, ""},
		{reply{Status: 502, Body: "<html>\x1b[2J\nBad gateway" + strings.Repeat(".", 1<<17)}, model.Outage, "\uFFFD[2J Bad gateway"},
		{reply{Status: 400, Header: http.Header{"x-should-retry": {"true"}}}, model.Outage, ""},
		{reply{Status: 500, Header: http.Header{"x-should-retry": {"false"}}}, model.Rejected, ""},
		{reply{Status: 400, Error: "Something odd"}, model.Rejected, "Something odd"},
		{reply{Status: 500, Error: "input (1202 tokens) is too large to process"}, model.Overflow, ""},
		{reply{Status: 413}, model.Overflow, ""},
		{reply{Status: 400, Body: `[{"error":{"code":400,"message":"The input token count (9) exceeds the maximum"}}]`}, model.Overflow, "The input"},
		{reply{Status: 500, Body: `{"error":"the request exceeds the available context size"}`}, model.Overflow, "HTTP 500: the request"},
		{reply{Status: 400, Error: "The number of tokens is greater than the context length"}, model.Overflow, ""},
		{reply{Status: 429, Error: "Invalid `signature` in `thinking` block"}, model.StaleHistory, ""},
		{reply{Status: 400, Error: "The `reasoning_content` must be passed back to the API."}, model.StaleHistory, ""},
		{reply{Status: 400, Error: "You have reached your specified API usage limits."}, model.Setup, "raise the limit"},
		{reply{Status: 429, Body: `{"error":{"message":"Out of quota","code":"insufficient_quota"}}`}, model.Setup, "add credit"},
		{reply{Status: 402}, model.Setup, "add credit"},
		{reply{Status: 401, Error: "Incorrect key: " + testKey[:20] + "*****" + testKey[30:]}, model.Setup, "env:TEST_KEY"},
		{reply{Status: 400, Error: "Function tools with reasoning_effort are not supported"}, model.Setup, "openai-responses"},
		{reply{Status: 400, Error: "This model does not support the effort parameter."}, model.Setup, `[providers.test.models."small"]`},
		{reply{Status: 200, Body: "<html>Welcome</html>"}, model.Setup, "base_url"},
		{reply{Status: 200, Error: "Busy", Body: `{"error":{"message":"Busy"}}`, Header: http.Header{"Content-Type": {"application/json"}}}, model.Outage, "Busy"},
	}
	eachFormat(t, func(t *testing.T, d dialect) {
		for _, c := range cases {
			server := replying(c.reply)
			failed := fails(t, d.serve(t, server), ask("Go."), c.fault, "test/small: ", c.says)
			if len(server.Requests()) != 1 || len(failed.Message) > 1000 {
				t.Errorf("%d calls gave %q", len(server.Requests()), failed.Message)
			}
		}
	})
}

func TestWhatEveryRequestWouldGetIsToldFromWhatThisOneGot(t *testing.T) {
	said := func(message string, fields ...string) string {
		return fmt.Sprintf(`{"error":{"message":%q%s}}`, message, strings.Join(append([]string{""}, fields...), ","))
	}
	routed := func(raw string) string {
		return said("Provider returned error", fmt.Sprintf(`"metadata":{"provider_name":"Upstream","raw":%q}`, raw))
	}
	for _, c := range []struct {
		status int
		body   string
		fault  model.Fault
		doubt  bool
		says   string
	}{
		{400, said("anthropic-workspace-id is required with an identity-linked API key"), model.Setup, true, `headers = { anthropic-workspace-id = "…" }`},
		{400, said("Missing header: tenant"), model.Setup, true, "check headers under [providers.test]"},
		{400, `{"object":"error","message":"\"auto\" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set","code":400}`,
			model.Setup, true, `HTTP 400: "auto" tool choice`},
		{400, said("Start it with --embeddings"), model.Setup, true, "start the server as it says"},
		{400, said("Not for this model", `"param":"prompt_cache_key"`), model.Setup, true, "check the settings"},
		{400, said("tools.3.input_schema: oneOf is not supported"), model.Setup, true, "check the settings"},
		{400, said("Your organization must be verified to stream this model"), model.Setup, true, "your account"},
		{400, `{"code":"Client specified an invalid argument","error":"Incorrect API key provided"}`, model.Setup, true, "env:TEST_KEY"},
		{403, "<html>Blocked by the firewall</html>", model.Setup, true, ""},
		{400, said("Your credit balance is too low"), model.Setup, false, "add credit"},
		{404, said("No endpoints found that support tool use"), model.Setup, false, "can call tools"},
		{422, `{"detail":"System role not supported"}`, model.Rejected, true, "HTTP 422: System role"},
		{400, said("Bad role", `"param":"messages[0].role"`), model.Rejected, true, ""},
		{400, said("messages.14.content: no header here"), model.Rejected, false, ""},
		{400, said("The call lacks max_tokens: prompt is too long", `"code":"tool_use_failed"`), model.Rejected, false, ""},
		{403, said("This model requires moderation. Your input was flagged for violence"), model.Refused, false, "violence"},
		{400, said("The response was filtered", `"code":"content_filter"`), model.Refused, false, ""},
		{400, routed(said("prompt is too long: 9 tokens")), model.Overflow, false, "Provider returned error: Upstream: prompt is too long"},
		{400, routed(`{"message":"Invalid ` + "`signature`" + ` in thinking block"}`), model.StaleHistory, false, ""},
		{429, said("Quota exceeded for 'GenerateContent input token count limit per model per minute'"), model.Outage, false, ""},
		{400, said("The input token count (9) exceeds the maximum number of tokens allowed (8)"), model.Overflow, false, ""},
		{400, said("Range of input length should be [1, 129024]"), model.Overflow, false, ""},
		{400, said("invalid params, context window exceeds limit"), model.Overflow, false, ""},
		{400, said("prompt token count of 9 exceeds the limit of 8"), model.Overflow, false, ""},
		{422, said("`inputs` tokens + `max_new_tokens` must be <= 8193"), model.Overflow, false, ""},
		{500, said("Failed to parse input at pos 9: <tool_call>grep 'invalid api key' log"), model.Rejected, false, ""},
		{500, said(`error parsing tool call: raw='{"command":"grep content_filter'`), model.Rejected, false, ""},
		{429, routed("It is rate-limited upstream"), model.Outage, false, "rate-limited upstream"},
		{400, routed(said("Bad key " + testKey)), model.Rejected, true, "Bad key [key]"},
	} {
		failed := fails(t, chat.through(t, "", inProcess(replying(modeltest.Reply{Status: c.status, Body: c.body}))), ask("Go."), c.fault, c.says)
		if (failed.Doubt != "") != c.doubt || !strings.HasPrefix(failed.Message, strings.TrimSuffix(failed.Doubt, ".")) {
			t.Errorf("%s leaves the doubt %q", c.body, failed.Doubt)
		}
	}
}

func TestRefusalSaysWhy(t *testing.T) {
	fails(t, dialects[0].serve(t, replying(modeltest.Reply{Refuse: true})), ask("Go."), model.Refused, "cyber: It could be used")
}

func TestProvidersOwnRefusals(t *testing.T) {
	eachFormat(t, func(t *testing.T, d dialect) {
		server := replying(modeltest.Reply{Text: "Hello."})
		client := d.through(t, "", inProcess(server))
		server.SetContextLimit(500)
		fails(t, client, ask(strings.Repeat("word ", 500)), model.Overflow)
		server.Models = []string{"large"}
		fails(t, client, ask("Go."), model.Setup, "model's name")
		server.Key = "another"
		fails(t, client, ask("Go."), model.Setup, "check the key in env:TEST_KEY")
		if refusals := server.Refusals(); len(refusals) != 3 {
			t.Errorf("the refusals are %q", refusals)
		}
	})
}

func TestRefusedAnswerIsStillBilled(t *testing.T) {
	eachFormat(t, func(t *testing.T, d dialect) {
		failed := fails(t, d.serve(t, replying(modeltest.Reply{Refuse: true})), ask("Go."), model.Refused)
		if failed.Usage.Prompt == 0 {
			t.Errorf("usage is %+v", failed.Usage)
		}
	})
}

func TestRetryAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for want, header := range map[time.Duration]http.Header{
			7 * time.Second:        {"Retry-After": {"7"}},
			250 * time.Millisecond: {"Retry-After": {"1"}, "Retry-After-Ms": {"250"}},
			time.Minute:            {"Retry-After": {time.Now().Add(time.Minute).UTC().Format(http.TimeFormat)}},
			24 * time.Hour:         {"Retry-After": {"1e30"}},
			0:                      {"Retry-After": {"NaN"}},
		} {
			client := dialects[0].through(t, "", inProcess(replying(modeltest.Reply{Status: 429, Header: header})))
			if got := fails(t, client, ask("Go."), model.Outage).RetryAfter; got != want {
				t.Errorf("%v gave %s, want %s", header, got, want)
			}
		}
	})
}

func TestRedirectIsNotFollowed(t *testing.T) {
	eachFormat(t, func(t *testing.T, d dialect) {
		elsewhere := listen(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the key followed a redirect") }))
		fails(t, d.serve(t, http.RedirectHandler(elsewhere, http.StatusTemporaryRedirect)), ask("Go."), model.Setup, elsewhere, "base_url")
	})
}

func TestDroppedConnectionIsAnOutage(t *testing.T) {
	client := dialects[0].serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	fails(t, client, ask("Go."), model.Outage, "127.0.0.1")
}

func TestPlainConnectionIsNotReused(t *testing.T) {
	server, peers := replying(modeltest.Reply{Text: "Hello."}), make(chan string, 2)
	client, req := chat.serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		peers <- r.RemoteAddr
		server.ServeHTTP(w, r)
	})), ask("Go.")
	step(t, client, &req, "", "Again.")
	step(t, client, &req, "", "")
	if first, second := <-peers, <-peers; first == second {
		t.Errorf("both calls came from %s", first)
	}
}

func TestUntrustedCertificateNeedsAPerson(t *testing.T) {
	server := httptest.NewUnstartedServer(replying())
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	server.StartTLS()
	defer server.Close()
	d := dialects[0]
	fails(t, d.open(t, d.catalog(t, server.URL, "")), ask("Go."), model.Setup, "certificate")
}

// dripping sends first, and then again once a second until the call ends.
func dripping(first, again string) transport {
	return func(r *http.Request) (*http.Response, error) {
		body, w := io.Pipe()
		context.AfterFunc(r.Context(), func() { w.CloseWithError(r.Context().Err()) })
		go func() {
			for text := first + again; r.Context().Err() == nil; text = again {
				_, _ = io.WriteString(w, text)
				select {
				case <-time.After(time.Second):
				case <-r.Context().Done():
				}
			}
		}()
		return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
	}
}

// streamsOf has, for each format, a start, a keep-alive and a delta of text.
var streamsOf = map[string]struct{ start, keepAlive, delta string }{
	modeltest.Anthropic: {`{"type":"content_block_start","content_block":{"type":"text"}}`, `{"type":"ping"}`, `{"type":"content_block_delta","delta":{"text":"%s"}}`},
	modeltest.Responses: {`{"type":"response.created"}`, `{"type":"response.in_progress"}`, `{"type":"response.output_text.delta","delta":"%s"}`},
	modeltest.Chat:      {`{"choices":[]}`, `{"choices":[{"delta":{"content":""}}]}`, `{"choices":[{"delta":{"content":"%s"}}]}`},
}

func TestDeadlines(t *testing.T) {
	eachFormat(t, func(t *testing.T, d dialect) {
		synctest.Test(t, func(t *testing.T) {
			s := streamsOf[d.format]
			for _, c := range []struct {
				again, says string
				want        time.Duration
			}{
				{": keep-alive\n\n\n" + events(s.keepAlive), "raise idle_timeout", 10 * time.Second},
				{events(fmt.Sprintf(s.delta, "more")), "raise timeout", time.Minute},
			} {
				start := time.Now()
				fails(t, d.through(t, "idle_timeout = '10s'\ntimeout = '1m'", dripping(events(s.start), c.again)), ask("Go."), model.Outage, c.says)
				if took := time.Since(start); took != c.want {
					t.Errorf("%q ended after %s, want %s", c.again, took, c.want)
				}
			}
		})
	})
}

func TestKeepAlivesWhileAModelThinksAreProgressAndArePaidFor(t *testing.T) {
	thinking := map[string][]string{
		modeltest.Anthropic: {
			`{"type":"message_start"}`, `{"type":"content_block_start","content_block":{"type":"thinking"}}`,
			`{"type":"content_block_start","content_block":{"type":"tool_use"}}`,
		},
		modeltest.Responses: {`{"type":"response.output_item.added","item":{"type":"reasoning"}}`},
		modeltest.Chat:      {`{"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.text","text":""}]}}]}`},
	}
	eachFormat(t, func(t *testing.T, d dialect) {
		synctest.Test(t, func(t *testing.T) {
			req := ask("Go.")
			req.Tokens = 70
			for _, start := range thinking[d.format] {
				for _, alive := range []string{": keep-alive\n\n", events(streamsOf[d.format].keepAlive)} {
					client := d.through(t, "idle_timeout = '2s'\ntimeout = '5s'", dripping(events(start), alive))
					failed := fails(t, client, req, model.Outage, "raise timeout")
					if failed.Usage != (model.Usage{Prompt: 70, Output: 500}) || !failed.Costly {
						t.Errorf("after %s: %+v", start, failed)
					}
				}
				// Silence still ends it, and no more is booked than the model could write.
				failed := fails(t, d.through(t, "idle_timeout = '1m'", dripping(events(start), "")), req, model.Outage, "raise idle_timeout")
				if failed.Usage != (model.Usage{Prompt: 70, Output: 1000}) || failed.Costly {
					t.Errorf("after %s and silence: %+v", start, failed)
				}
			}
		})
	})
}

func TestAStallInTheTextIsNotBookedAsWriting(t *testing.T) {
	eachFormat(t, func(t *testing.T, d dialect) {
		synctest.Test(t, func(t *testing.T) {
			s := streamsOf[d.format]
			client := d.through(t, "", dripping(events(s.start, fmt.Sprintf(s.delta, strings.Repeat("word", 50))), ": keep-alive\n\n"))
			if used := fails(t, client, ask("Go."), model.Outage, "raise idle_timeout").Usage; used.Output < 50 || used.Output > 400 {
				t.Errorf("50 words and silence are booked as %+v", used)
			}
		})
	})
}

func TestOnlyACallThatBeganIsBooked(t *testing.T) {
	eachFormat(t, func(t *testing.T, d dialect) {
		req := ask("Go.")
		req.Tokens = 70
		half := modeltest.Reply{Text: strings.Repeat("word", 600), Break: true}
		broken := fails(t, d.through(t, "", inProcess(replying(half))), req, model.Outage).Usage
		busy := fails(t, d.through(t, "", inProcess(replying(modeltest.Reply{Status: 529}))), req, model.Outage).Usage
		if broken.Prompt == 0 || broken.Output < 600 || busy != (model.Usage{}) {
			t.Errorf("a broken stream used %+v, and a busy server %+v", broken, busy)
		}
	})
}

func TestAnswerIsBounded(t *testing.T) {
	eachFormat(t, func(t *testing.T, d dialect) {
		s := streamsOf[d.format]
		delta := events(fmt.Sprintf(s.delta, strings.Repeat("x", 100<<10)))
		fails(t, d.canned(t, events(s.start)+strings.Repeat(delta, 42)), ask("Go."), model.Rejected, "size limit")
	})
}

func TestStoppingACallIsNoFault(t *testing.T) {
	eachFormat(t, func(t *testing.T, d dialect) {
		ctx, cancel := context.WithCancel(t.Context())
		req := ask("Go.")
		req.OnText = func(string) { cancel() }
		answer, err := d.serve(t, replying(modeltest.Reply{Text: strings.Repeat("Half", 30), Stall: true})).Complete(ctx, req)
		if !errors.Is(err, context.Canceled) || model.FaultOf(err) != "" || answer.Usage.Output < 10 {
			t.Errorf("got %v, with %+v", err, answer.Usage)
		}
	})
}
