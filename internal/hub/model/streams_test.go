package model_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"earshot/internal/hub/model"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/hub/model/openai"
)

var chat = dialect{modeltest.Chat, "small"}

func callsOf(answer model.Answer) string {
	var calls []string
	for _, call := range answer.Message.Calls {
		calls = append(calls, call.Name+call.Arguments)
	}
	return strings.Join(calls, " ")
}

// The streams in testdata are llama.cpp's, recorded with SmolLM2-360M-Instruct.
func TestRecordedStreams(t *testing.T) {
	eachFormat(t, func(t *testing.T, d dialect) {
		req := ask("Weather in Paris?")
		answer := step(t, d.canned(t, recorded(t, d.format)), &req, "", "")
		if got := strings.ReplaceAll(callsOf(answer), " ", ""); got != `weather{"city":"Paris"}` || answer.Usage.Prompt < 100 || answer.Usage.Output < 10 {
			t.Errorf("got %s with %+v", got, answer.Usage)
		}
	})
}

func recorded(tb testing.TB, format string) string {
	stream, err := os.ReadFile("testdata/llama.cpp-" + format + ".sse")
	if err != nil {
		tb.Fatal(err)
	}
	return string(stream)
}

func TestChatCallsAreAssembledHoweverTheyAreStreamed(t *testing.T) {
	for name, parts := range map[string][]string{
		"interleaved":       {`{"index":0,"id":"1","function":{"name":"a","arguments":"{\"x\""}}`, `{"index":1,"id":"2","function":{"name":"b"}}`, `{"index":0,"function":{"arguments":":1}"}}`},
		"one index":         {`{"index":0,"id":"1","function":{"name":"a","arguments":"{\"x\":1}"}}`, `{"index":0,"id":"2","function":{"name":"b"}}`},
		"one ID":            {`{"index":0,"id":"1","function":{"name":"a","arguments":"{\"x\":1}"}}`, `{"index":1,"id":"1","function":{"name":"b"}}`},
		"no index or ID":    {`{"function":{"name":"a"}}`, `{"index":null,"function":{"arguments":"{\"x\":1}"}}`, `{"function":{"name":"b"}}`},
		"repeated ID, name": {`{"index":0,"id":"1","function":{"name":"a","arguments":"{\"x\""}}`, `{"index":0,"id":"1","function":{"name":"a","arguments":":1}"}}`, `{"index":1,"function":{"name":"b"}}`},
		"object arguments":  {`{"index":0,"function":{"name":"a","arguments":{"x":1}}},{"index":1,"function":{"name":"b","arguments":null}}`},
	} {
		var lines []string
		for _, part := range parts {
			lines = append(lines, `{"choices":[{"delta":{"tool_calls":[`+part+`]}}]}`)
		}
		// Nor need the stream have [DONE], or a line end after its last event.
		stream, req := events(lines...)+`data: {"choices":[{"delta":{},"finish_reason":"tool"}]}`, ask("Go.")
		answer := step(t, chat.canned(t, strings.ReplaceAll(stream, "\n", "\r\n")), &req, "", "")
		if calls := answer.Message.Calls; callsOf(answer) != `a{"x":1} b{}` || calls[0].ID == "" || calls[0].ID == calls[1].ID {
			t.Errorf("%s: got %+v", name, calls)
		}
	}
}

func TestCachedTokensAreNeverAdded(t *testing.T) {
	for _, fields := range []string{
		`"cached_tokens":60,"prompt_tokens_details":{"cached_tokens":60,"cache_write_tokens":30}`,
		`"prompt_cache_hit_tokens":60,"prompt_tokens_details":{"cached_tokens":60,"cache_write_tokens":30}`,
	} {
		req := ask("Go.")
		stream := events(`{"choices":[{"delta":{"content":"Hi"},"finish_reason":"stop"}]}`, `{"choices":[],"usage":{"prompt_tokens":100,"completion_tokens":5,`+fields+`}}`)
		if got := step(t, chat.canned(t, stream), &req, "", "").Usage; got != (model.Usage{Prompt: 100, CacheRead: 60, CacheWrite: 30, Output: 5}) {
			t.Errorf("%s gave %+v", fields, got)
		}
	}
}

func TestCompletedAnswerAtTheOutputLimitIsCut(t *testing.T) {
	req := ask("Go.")
	stream := events(`{"type":"response.completed","response":{"usage":{"output_tokens":1000}}}`)
	if !step(t, dialects[1].canned(t, stream), &req, "", "").Cut {
		t.Error("the answer passed as whole")
	}
}

func TestOddEndingsAreFailures(t *testing.T) {
	anthropic := func(reason string) string {
		return events(`{"type":"content_block_start","content_block":{"type":"tool_use","id":"a","name":"shell"}}`,
			fmt.Sprintf(`{"type":"message_delta","delta":{"stop_reason":%q}}`, reason), `{"type":"message_stop"}`)
	}
	for _, c := range []struct {
		format, stream string
		fault          model.Fault
	}{
		{modeltest.Anthropic, anthropic("schema_enforcement_failed"), model.Rejected},
		{modeltest.Anthropic, anthropic("model_context_window_exceeded"), model.Overflow},
		{modeltest.Anthropic, anthropic("server_timeout"), model.Outage},
		{modeltest.Anthropic, events(`{"type":"message_delta","delta":{"stop_reason":"end_turn"}}`), model.Outage},
		{modeltest.Anthropic, events(`{"type":"content_block_delta","index":3}`), model.Outage},
		{modeltest.Chat, events(`{"choices":[{"delta":{"content":"Half"}}],"usage":{"prompt_tokens":9,"completion_tokens":1}}`), model.Outage},
		{modeltest.Chat, events(`{"choices":[{"delta":{"reasoning":"Hm"}}]}`, "[DONE]"), model.Outage},
		{modeltest.Chat, events(`{"choices":[{"delta":{"tool_calls":[{"function":{"name":"a","arguments":"{\"x"}}]}}]}`, "[DONE]"), model.Outage},
		{modeltest.Chat, events(`{"choices":[{"finish_reason":"content_filter: PROHIBITED_CONTENT"}]}`), model.Refused},
		{modeltest.Chat, events(`{"choices":[{"finish_reason":"stop","native_finish_reason":"refusal"}]}`), model.Refused},
		{modeltest.Chat, events(`{"choices":[{"finish_reason":"error","native_finish_reason":"MALFORMED_FUNCTION_CALL"}]}`), model.Rejected},
		{modeltest.Chat, events(`{"choices":[{"finish_reason":"model_length"}]}`), model.Overflow},
		{modeltest.Chat, events(`{"choices":[{"delta":{},"finish_reason":"insufficient_system_resource"}]}`), model.Outage},
		{modeltest.Chat, events(`{"error":{"code":401,"message":"No"}}`), model.Setup},
		{modeltest.Chat, `data: {"choices":[{"del`, model.Outage},
		{modeltest.Responses, events(`{"type":"error","code":"context_length_exceeded","message":"No"}`), model.Overflow},
		{modeltest.Responses, events(`{"type":"response.failed","response":{}}`), model.Outage},
		{modeltest.Responses, events(`{"type":"response.failed","response":{"error":{"code":"invalid_prompt","message":"No"}}}`), model.Rejected},
		{modeltest.Responses, events(`{"type":"response.completed","response":{"output":[{"type":"message","content":[{"type":"refusal","refusal":"No"}]}]}}`), model.Refused},
	} {
		fails(t, dialect{c.format, "small"}.canned(t, c.stream), ask("Go."), c.fault)
	}
}

func TestChatStreamsThatAreOddButWhole(t *testing.T) {
	const hi, usage = `{"choices":[{"delta":{"content":"Hi"},"finish_reason":null}]}`, `"usage":{"prompt_tokens":9,"completion_tokens":2}`
	for want, streams := range map[string][]string{
		"Hi": {
			events(hi, "[DONE]"),
			events(hi, `{"choices":[],`+usage+`}`),
			events(hi, `{"choices":[{"delta":{},"finish_reason":""}],`+usage+`}`, `{"choices":[],"cost":"0"}`),
			events(`{"choices":[{"delta":{"content":{"type":"text","text":"Hi"},"reasoning":{}},"finish_reason":"stop"}],"usage":{"cost":{}}}`),
		},
		`a{"x":1}`: {events(`{"choices":[{"delta":{"tool_calls":[{"function":{"name":"a","arguments":"{\"x\":1}"}}]}}]}`, "[DONE]")},
	} {
		for _, stream := range streams {
			req := ask("Go.")
			if answer := step(t, chat.canned(t, stream), &req, "", ""); answer.Message.Text+callsOf(answer) != want || answer.Cut {
				t.Errorf("%s gave %+v", stream, answer)
			}
		}
	}
}

func TestUsageHasWhatIsBilled(t *testing.T) {
	for fields, want := range map[string]model.Usage{
		`"completion_tokens":5,"total_tokens":305,"cost_in_usd_ticks":5000000000`:                      {Prompt: 100, Output: 205, USD: 0.5},
		`"completion_tokens":5,"total_tokens":0,"cost":1,"cost_details":{"upstream_inference_cost":1}`: {Prompt: 100, Output: 5, USD: 1},
		`"completion_tokens":5,"total_tokens":9105,"cache_read_input_tokens":9000`:                     {Prompt: 9100, CacheRead: 9000, Output: 5},
		`"completion_tokens":5,"total_tokens":165,"cache_creation_input_tokens":60`:                    {Prompt: 160, CacheWrite: 60, Output: 5},
		`"completion_tokens":5,"total_tokens":105,"cache_read_input_tokens":60`:                        {Prompt: 100, CacheRead: 60, Output: 5},
		`"cost":1,"is_byok":true,"cost_details":{"upstream_inference_cost":20}`:                        {Prompt: 100, USD: 21},
	} {
		req := ask("Go.")
		stream := events(`{"choices":[{"delta":{"content":"Hi"},"finish_reason":"stop"}],"usage":{"prompt_tokens":100,`+fields+`}}`, `{"usage":{}}`)
		if got := step(t, chat.canned(t, stream), &req, "", "").Usage; got != want {
			t.Errorf("%s gave %+v", fields, got)
		}
	}
}

func TestProviderPartsAreKeptAsTheyCame(t *testing.T) {
	details := func(fields string) string {
		return `{"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.text","index":0,` + fields + `}]}}]}`
	}
	for _, c := range []struct{ format, stream, want string }{
		{modeltest.Anthropic, events(
			`{"type":"content_block_start","index":0,"content_block":{"type":"redacted_thinking","data":"xyz"}}`,
			`{"type":"some_new_event"}`,
			`{"type":"content_block_start","index":1,"content_block":{"type":"thinking","thinking":"","novel":1}}`,
			`{"type":"content_block_delta","index":1,"delta":{"type":"signature_delta","signature":"sig"}}`,
			`{"type":"content_block_start","index":2,"content_block":{"type":"text","text":"Hi"}}`,
			`{"type":"content_block_start","index":3,"content_block":{"type":"thinking","thinking":"cut sh"}}`,
			`{"type":"message_stop"}`),
			`[{"data":"xyz","type":"redacted_thinking"},{"novel":1,"signature":"sig","thinking":"","type":"thinking"},{"text":"Hi","type":"text"}]`},
		{modeltest.Chat, events(`{"choices":[{"delta":{"reasoning":"Hm","content":"Hi"},"finish_reason":"stop"}]}`),
			`[{"content":"Hi","reasoning":"Hm","role":"assistant"}]`},
		{modeltest.Chat, events(details(`"text":"A","signature":"","format":null`), details(`"text":"b","format":"f"`), details(`"signature":"1"`),
			details(`"text":"C"`), details(`"signature":"2"`),
			`{"choices":[{"delta":{"reasoning_details":[{"type":"reasoning.summary","summary":"D"},{"type":"reasoning.summary","summary":"e"},`+
				`{"type":"reasoning.encrypted","data":"x"},{"type":"reasoning.encrypted","data":"y"}],"content":"Hi"},"finish_reason":"stop"}]}`),
			`[{"content":"Hi","reasoning_details":[{"format":"f","index":0,"signature":"1","text":"Ab","type":"reasoning.text"},` +
				`{"index":0,"signature":"2","text":"C","type":"reasoning.text"},{"summary":"De","type":"reasoning.summary"},` +
				`{"data":"x","type":"reasoning.encrypted"},{"data":"y","type":"reasoning.encrypted"}],"role":"assistant"}]`},
		{modeltest.Chat, events(`{"choices":[{"delta":{"content":[{"type":"thinking","thinking":[{"type":"text","text":"Hm"}]},` +
			`{"type":"reference"},{"type":"text","text":"Hi"}]},"finish_reason":"stop"}]}`),
			`[{"content":[{"thinking":[{"type":"text","text":"Hm"}],"type":"thinking"},{"type":"text","text":"Hi"}],"role":"assistant"}]`},
		// Reasoning that a gateway gave with no content cannot go back.
		{modeltest.Responses, events(`{"type":"response.completed","response":{"output":[{"type":"reasoning","id":"rs_1","summary":[]},` +
			`{"type":"message","id":"msg_1","phase":"final","content":[{"type":"output_text","text":"Hi"}]}]}}`),
			`[{"content":[{"type":"output_text","text":"Hi"}],"phase":"final","type":"message"}]`},
	} {
		req := ask("Go.")
		var raw struct{ Parts json.RawMessage }
		answer := step(t, dialect{c.format, "small"}.canned(t, c.stream), &req, "", "")
		if err := json.Unmarshal(answer.Message.Raw, &raw); err != nil || string(raw.Parts) != c.want || answer.Message.Text != "Hi" {
			t.Errorf("%s kept %s, want %s", c.format, answer.Message.Raw, c.want)
		}
	}
}

func FuzzAnyStreamGivesAnAnswerOrAFault(f *testing.F) {
	for _, format := range modeltest.Formats {
		f.Add(recorded(f, format))
	}
	f.Add(events(`{"type":"content_block_start"}`, `{"type":"response.output_item.done"}`, `{"choices":[{"delta":{"tool_calls":[null]},"finish_reason":"stop"}]}`,
		`{"type":"message_stop"}`, `{"type":"response.completed"}`))
	f.Fuzz(func(t *testing.T, stream string) {
		for _, d := range dialects[:3] {
			answer, err := d.canned(t, stream).Complete(t.Context(), ask("Go."))
			if (model.FaultOf(err) == "") != (answer.Message.Role == model.Assistant) {
				t.Errorf("%s: got %+v, %v", d, answer, err)
			}
		}
	})
}

func TestARestatedTurnKeepsItsReasoning(t *testing.T) {
	for delta, want := range map[string]string{
		`"content":[{"type":"thinking","thinking":"Hm"},{"type":"text","text":"Old"}]`:    `"Hm"}],"type":"thinking"},{"type":"text","text":"New"}]`,
		`"content":"Old","reasoning_details":[{"type":"reasoning.encrypted","data":"x"}]`: `"content":"New","reasoning_details":[{"data":"x"`,
	} {
		req := ask("Go.")
		answer := step(t, chat.canned(t, events(`{"choices":[{"delta":{`+delta+`},"finish_reason":"stop"}]}`)), &req, "", "")
		if raw := string(new(openai.Client).Restate(model.Message{Text: "New", Raw: answer.Message.Raw}).Raw); !strings.Contains(raw, want) {
			t.Errorf("%s goes back as %s", delta, raw)
		}
	}
}
