package model_test

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"earshot/internal/hub/model"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/testenv"
)

// recordedFaults has the class of each recorded error, by a part of its message.
var recordedFaults = map[string]model.Fault{
	"does not support effort level": model.Setup,
	"model: claude-sonet":           model.Setup,
	"does not exist":                model.Setup,
	"Web search options":            model.Setup,
	"Invalid 'temperature'":         model.Setup,
	"No tool output found":          model.Rejected,
	"Tool call validation failed":   model.Rejected,
	"Tool choice is required":       model.Rejected,
	"Content blocks are expected":   model.Rejected,
	"The file type you uploaded":    model.Rejected,
	"Token limit reached":           model.Rejected,
}

// The recordings are those of pydantic-ai (MIT) and the Vercel AI SDK (Apache-2.0).
func TestProvidersRecordings(t *testing.T) {
	files, err := filepath.Glob(filepath.Join(testenv.Samples(t, "provider-streams"), "*", "*.*"))
	if err != nil || len(files) == 0 {
		t.Fatal(files, err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			r := readRecording(t, file)
			client, want := dialect{r.format, "small"}.through(t, "", r.play), r.meaning(t)
			if want.failure != "" {
				failed := fails(t, client, ask("Go."), faultOf(t, want.failure), strings.TrimSuffix(want.failure, "."))
				if failed.Fault == model.Rejected && failed.Doubt != "" && r.status != http.StatusOK {
					t.Errorf("the error names the content at fault, and yet leaves doubt: %s", failed.Doubt)
				}
				return
			}
			req, shown := ask("Go."), ""
			req.OnText = func(delta string) { shown += delta }
			answer := step(t, client, &req, "", "")
			if answer.Message.Text != want.text || shown != want.text || callsOf(answer) != strings.TrimSpace(want.calls) || answer.Message.Raw == nil {
				t.Errorf("got %q, shown as %q, with %s; want %q with %s", answer.Message.Text, shown, callsOf(answer), want.text, want.calls)
			}
			if answer.Usage.USD = 0; answer.Usage != want.usage || want.usage.Output == 0 {
				t.Errorf("usage is %+v, want %+v", answer.Usage, want.usage)
			}
		})
	}
}

func faultOf(t *testing.T, message string) model.Fault {
	for fragment, fault := range recordedFaults {
		if strings.Contains(message, fragment) {
			return fault
		}
	}
	t.Fatalf("add the class of %q to recordedFaults", message)
	return ""
}

type recording struct {
	format, body string
	status       int
}

// readRecording reads PROVIDER.FORMAT.STATUS.NAME, or NAME.chunks.txt with a chunk on each line.
func readRecording(t *testing.T, file string) recording {
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	if strings.HasSuffix(file, ".chunks.txt") {
		return recording{modeltest.Chat, events(strings.Split(strings.TrimSpace(string(data)), "\n")...), http.StatusOK}
	}
	name := strings.Split(filepath.Base(file), ".")
	status, err := strconv.Atoi(name[2])
	if err != nil {
		t.Fatal(err)
	}
	return recording{strings.Replace(name[1], "responses", modeltest.Responses, 1), string(data), status}
}

func (r recording) play(*http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	recorder.WriteHeader(r.status)
	_, _ = recorder.WriteString(r.body)
	return recorder.Result(), nil
}

// A meaning is what a recording says, read with none of the adapters' code.
type meaning struct {
	text, calls, failure string
	usage                model.Usage
}

func (r recording) meaning(t *testing.T) (m meaning) {
	lines := strings.Split(r.body, "\n")
	if r.status != http.StatusOK {
		lines = []string{"data: " + r.body}
	}
	inCall := false
	for _, line := range lines {
		data, ok := strings.CutPrefix(line, "data: ")
		if !ok || data == "[DONE]" {
			continue
		}
		var event any
		if err := json.Unmarshal([]byte(data), &event); err != nil {
			t.Fatal(err)
		}
		m.failure += at[string](event, "error.message")
		switch r.format {
		case modeltest.Chat:
			m.readChat(event)
		case modeltest.Responses:
			m.readResponses(event)
		default:
			if kind := at[string](event, "content_block.type"); kind != "" {
				inCall = kind == "tool_use"
			}
			m.readAnthropic(event, inCall)
		}
	}
	return m
}

func (m *meaning) readChat(event any) {
	delta := at[any](event, "choices.0.delta")
	m.text += at[string](delta, "content") + at[string](delta, "content.0.text")
	for _, call := range at[[]any](delta, "tool_calls") {
		if name := at[string](call, "function.name"); name != "" {
			m.calls += " " + name
		}
		m.calls += at[string](call, "function.arguments")
	}
	if prompt := count(event, "usage.prompt_tokens"); prompt > 0 {
		m.usage = model.Usage{
			Prompt: prompt, Output: count(event, "usage.total_tokens") - prompt,
			CacheRead: count(event, "usage.prompt_tokens_details.cached_tokens"), CacheWrite: count(event, "usage.prompt_tokens_details.cache_write_tokens"),
		}
	}
}

func (m *meaning) readResponses(event any) {
	switch at[string](event, "type") {
	case "response.output_text.delta":
		m.text += at[string](event, "delta")
	case "response.function_call_arguments.delta":
		m.calls += at[string](event, "delta")
	case "response.output_item.added":
		if at[string](event, "item.type") == "function_call" {
			m.calls += " " + at[string](event, "item.name")
		}
	case "response.completed":
		usage := at[any](event, "response.usage")
		m.usage = model.Usage{
			Prompt: count(usage, "input_tokens"), Output: count(usage, "output_tokens"), CacheRead: count(usage, "input_tokens_details.cached_tokens"),
		}
	}
}

func (m *meaning) readAnthropic(event any, inCall bool) {
	m.text += at[string](event, "delta.text")
	if name := at[string](event, "content_block.name"); inCall && name != "" {
		m.calls += " " + name
	} else if inCall {
		m.calls += at[string](event, "delta.partial_json")
	}
	if usage := cmp.Or(at[any](event, "usage"), at[any](event, "message.usage")); usage != nil {
		read, written := count(usage, "cache_read_input_tokens"), count(usage, "cache_creation_input_tokens")
		m.usage = model.Usage{Prompt: count(usage, "input_tokens") + read + written, CacheRead: read, CacheWrite: written, Output: count(usage, "output_tokens")}
	}
}

func count(value any, path string) int { return int(at[float64](value, path)) }

// at follows a path of fields, in which 0 is the first item of a list.
func at[T any](value any, path string) T {
	for field := range strings.SplitSeq(path, ".") {
		object, _ := value.(map[string]any)
		list, _ := value.([]any)
		if value = object[field]; field == "0" && len(list) > 0 {
			value = list[0]
		}
	}
	typed, _ := value.(T)
	return typed
}
