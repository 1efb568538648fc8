package modeltest_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"earshot/internal/hub/model/modeltest"
)

// post sends a request with the fields, and returns the response's body. It
// fails the test unless the server refuses in those words, or for "", accepts.
func post(t *testing.T, path, model, fields, refusal string) string {
	t.Helper()
	server := modeltest.New(func(context.Context, modeltest.Request) modeltest.Reply { return modeltest.Reply{Text: "Hi"} })
	request := httptest.NewRequest(http.MethodPost, path, strings.NewReader(fmt.Sprintf(`{"model":%q,"stream":true,%s}`, model, fields)))
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Anthropic-Version", "2023-06-01")
	response := httptest.NewRecorder()
	server.ServeHTTP(response, request)
	got := strings.Join(server.Refusals(), "\n")
	if accepted := refusal == ""; accepted != (got == "") || accepted != (response.Code == http.StatusOK) || !strings.Contains(got, refusal) {
		t.Errorf("%s\ngave %d %q, want %q", fields, response.Code, got, refusal)
	}
	return response.Body.String()
}

// turns makes messages that alternate, from the user's on, out of lists of blocks.
func turns(contents ...string) string {
	for i, content := range contents {
		contents[i] = fmt.Sprintf(`{"role":%q,"content":[%s]}`, []string{"user", "assistant"}[i%2], content)
	}
	return `"max_tokens":9,"messages":[` + strings.Join(contents, ",") + "]"
}

const (
	hi     = `{"type":"text","text":"Hi"}`
	marked = `{"type":"text","text":"Hi","cache_control":{"type":"ephemeral"}}`
)

func TestAnthropicRefusals(t *testing.T) {
	const (
		use    = `{"type":"tool_use","id":"a","name":"x","input":{}}`
		result = `{"type":"tool_result","tool_use_id":"a"}`
		tool   = `{"name":"x","input_schema":{"type":"object"}}`
	)
	for fields, refusal := range map[string]string{
		turns(hi, use, result+","+hi):                                    "",
		turns(hi, use, hi):                                               "ids were found without",
		turns(hi, use, hi+","+result):                                    "ids were found without",
		turns(hi, hi, result):                                            "unexpected `tool_use_id`",
		turns(hi, use, result+","+result):                                "must have a single result",
		turns(hi, use, result, use, result):                              "ids must be unique",
		turns(hi, hi):                                                    "does not support assistant message prefill",
		turns(hi, "", hi):                                                "non-empty content",
		turns(strings.Replace(hi, "Hi", "", 1)):                          "must be non-empty",
		turns(strings.Replace(hi, "Hi", " ", 1)):                         "must contain non-whitespace text",
		turns(strings.Replace(marked, "Hi", "", 1)):                      "cannot be set for empty text blocks",
		turns(strings.Repeat(marked+",", 4) + hi):                        "",
		turns(strings.Repeat(marked+",", 5) + hi):                        "maximum of 4",
		turns(hi, strings.Replace(use, `"a"`, `"f.x:0"`, 1), result):     "String should match pattern",
		turns(hi, strings.Replace(use, "{}", "null", 1), result):         "Input should be",
		turns(hi) + `,"tools":null`:                                      "Input should be",
		turns(hi) + `,"tools":[` + tool + "," + tool + "]":               "Tool names must be unique",
		turns(hi) + `,"tools":[{"name":"a.b"}]`:                          "String should match pattern",
		turns(hi) + `,"tools":[{"name":"x","input_schema":{}}]`:          "Input should be",
		turns(hi) + `,"store":false`:                                     "Extra inputs are not permitted",
		turns(hi) + `,"temperature":1`:                                   "sampling",
		turns(hi) + `,"tool_choice":{"type":"any"}`:                      "forced",
		turns(hi) + `,"thinking":{"type":"enabled","budget_tokens":100}`: "thinking",
	} {
		post(t, "/v1/messages", "claude", fields, refusal)
	}
}

func TestThinkingIsBoundToWhatCameBefore(t *testing.T) {
	send := func(fields, refusal string) string { return post(t, "/v1/messages", "claude", fields, refusal) }
	think := func(contents ...string) string {
		signature := regexp.MustCompile(`"signature":"[^"]+"`).FindString(send(turns(contents...), ""))
		return `{"type":"thinking","thinking":"",` + signature + "}," + hi
	}
	first := think(marked)
	second := think(hi, first, hi)
	third := think(hi, first, hi, second, hi)
	const bound = "bound to a different conversation"
	for fields, refusal := range map[string]string{
		turns(hi, first, hi, second, hi, third, hi):                                       "",
		turns(hi, hi, hi, second, hi, third, hi):                                          "",
		turns(hi, first, hi, hi, hi, third, hi):                                           bound,
		turns(hi, second, hi):                                                             bound,
		turns(hi+","+hi, first, hi):                                                       bound,
		turns(hi, first, hi) + `,"system":"New"`:                                          bound,
		turns(hi, strings.Replace(first, `:""`, `:"Hm"`, 1), hi):                          "cannot be modified",
		turns(hi, strings.Replace(first, `"thinking":"",`, "", 1), hi):                    "Field required",
		turns(hi, strings.Replace(first, `"signature":"`, `"signature":"0`, 1), hi):       "Invalid `signature`",
		turns(hi, first, hi) + `,"tools":[{"name":"x","input_schema":{"type":"object"}}]`: bound,
	} {
		send(fields, refusal)
	}
}

func TestChatRefusals(t *testing.T) {
	const (
		user   = `{"role":"user","content":"Hi"}`
		call   = `{"role":"assistant","tool_calls":[{"id":"a","type":"function","function":{"name":"x","arguments":"{}"}}]}`
		result = `{"role":"tool","tool_call_id":"a","content":"ok"}`
		tools  = `,"tools":[{"type":"function","function":{"name":"x","parameters":{"type":"object"}}}]`
	)
	messages := func(each ...string) string { return `"messages":[` + strings.Join(each, ",") + "]" }
	for _, c := range [][3]string{
		{"gpt-5", messages(user, call, result, user), ""},
		{"gpt-5", messages(user, call, user, result), "must be followed by tool messages"},
		{"gpt-5", messages(user, result), "must be a response to"},
		{"gpt-5", messages(user, `{"role":"assistant","content":null}`, user), "must not be empty"},
		{"gpt-5", messages(user, strings.Replace(call, `"{}"`, `"{"`, 1), result), "Failed to parse"},
		{"gpt-5", messages(user) + `,"max_tokens":9`, "max_completion_tokens"},
		{"gpt-6-luna", messages(user) + tools, "Function tools with reasoning_effort are not supported"},
		{"small", messages(user, call, result), "must be passed back to the API"},
		{"deepseek-flash", messages(user, `{"role":"assistant","content":"Hi"}`, user) + tools, "must be passed back to the API"},
		{"gemini-3", messages(user, call, result), "thought_signature"},
	} {
		post(t, "/chat/completions", c[0], c[1], c[2])
	}
}

func TestResponsesRefusals(t *testing.T) {
	const (
		user   = `{"role":"user","content":"Hi"}`
		call   = `{"type":"function_call","id":"fc_1_0","call_id":"a","name":"x","arguments":"{}"}`
		result = `{"type":"function_call_output","call_id":"a","output":"ok"}`
	)
	input := func(items ...string) string {
		return `"store":false,"include":["reasoning.encrypted_content"],"input":[` + strings.Join(items, ",") + "]"
	}
	reasoning := regexp.MustCompile(`{"encrypted_content"[^}]+}`).FindString(post(t, "/responses", "gpt", input(user), ""))
	for fields, refusal := range map[string]string{
		input(user, reasoning, call, result): "",
		input(user, reasoning, call):         "No tool output found",
		input(user, result):                  "No tool call found",
		input(user, call, result):            "without its required 'reasoning' item",
		input(user, reasoning, user):         "without its required following item",
		input(user, `{"type":"reasoning","id":"rs_1","summary":[]}`, call, result):            "not persisted",
		input(user, strings.Replace(reasoning, `content":"`, `content":"0`, 1), call, result): "could not be verified",
	} {
		post(t, "/responses", "gpt", fields, refusal)
	}
}
