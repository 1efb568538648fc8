package written

import (
	"fmt"
	"strings"
	"testing"

	"earshot/internal/hub/model"
)

var tools = []string{"route", "shell", "read_file", "list", "report"}

const (
	arguments = `{"command": "ls"}`
	call      = `{"name": "shell", "arguments": ` + arguments + `}`
	decision  = `{"trigger": "trg_abcdefghijkl", "action": "ignore"}`
	decisions = `{"decisions":[` + decision + `]}`
)

func fenced(text string) string { return "```json\n" + text + "\n```" }

func read(text string, results ...string) Reading {
	shown := model.Message{Role: model.User, Text: "You called shell " + arguments + "\n# New\ntrg_abcdefghijkl message\n> Hello"}
	for _, result := range results {
		shown.Results = append(shown.Results, model.ToolResult{Text: result})
	}
	return Read(text, tools, []model.Message{shown}, false)
}

func TestATextThatIsOnlyCallsGivesThem(t *testing.T) {
	for want, texts := range map[string][]string{
		"shell " + arguments: {
			call, "[" + call + "]", fenced(call), "`" + call + "`",
			"<tool_call>\n" + call + "\n</tool_call>", "<tool_call>[" + call + "]</tool_call>", "<tool_call>" + call, call + "\n</tool_call>",
			"<tools>" + call + "</tools>", "<|tool_call|>[" + call + "]", "functools[" + call + "]",
			"[TOOL_CALLS][" + call + "]", "[TOOL_CALLS]shell[ARGS]" + arguments,
			`<|python_tag|>{"type": "function", "name": "shell", "parameters": ` + arguments + `}<|eom_id|>`,
			`{"tool_calls": [{"id": "1", "type": "function", "function": {"name": "shell", "arguments": "{\"command\": \"ls\"}"}}]}`,
			`{"tool": "shell", "args": ` + arguments + `}`,
			"<function=shell>" + arguments + "</function>", "shell(" + arguments + ")",
			"<|start|>assistant<|channel|>commentary to=functions.shell <|constrain|>json<|message|>" + arguments + "<|call|>",
			"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>shell\n" + fenced(arguments) + "<｜tool▁call▁end｜>",
			"<|tool_calls_section_begin|><|tool_call_begin|>functions.shell:0<|tool_call_argument_begin|>" + arguments + "<|tool_call_end|>",
		},
		"shell " + arguments + "shell " + arguments: {
			"[" + call + ", " + call + "]", call + "; " + call, strings.Repeat("<tool_call>"+call+"</tool_call>\n", 2),
		},
		"route " + decisions: {decisions, fenced(decisions), decision, "[" + decision + "]"},
		"made_up {}":         {`<tool_call>{"name": "made_up"}</tool_call>`},
	} {
		for _, text := range texts {
			got := ""
			for _, call := range read(text).Calls {
				got += call.Name + " " + call.Arguments
			}
			if got != want {
				t.Errorf("%s gave %q, want %q", text, got, want)
			}
		}
	}
}

func TestAnyOtherCallIsAnAttempt(t *testing.T) {
	const xml = "<function=shell>\n<parameter=command>\nls\n</parameter>\n</function>\n</tool_call>"
	for tool, texts := range map[string][]string{
		"shell": {
			xml, "<tool_call>\n" + xml, "I'll look.\n\n" + xml, "Ich sehe nach. <tool_call>" + call + "</tool_call>", "```xml\n" + xml + "\n```",
			"<tool_call>shell\n<arg_key>command</arg_key><arg_value>ls</arg_value></tool_call>",
			`<｜DSML｜function_calls><｜DSML｜invoke name="shell"><｜DSML｜parameter name="command">ls`,
			`<|tool_call>call:shell{command:<|"|>ls<|"|>}<tool_call|>`, `[shell(command="ls")]`, "```tool_code\nshell(command='ls')\n```",
			"<tool_call>" + call + "</tool_call>\nThat will list them.", "You called shell " + arguments,
			call[:len(call)-1], call[:20], call[:13], "```json\n" + call[:40], "[" + call + ", " + call[:30], strings.ReplaceAll(call, `"`, "'"),
			"Sure.\n" + call, "Sure: " + call, "Let me check the folder.\n" + fenced(call), "I'll run this:\n" + fenced(call) + "\nOne moment.",
			`{"thought": "Look first.", "name": "shell", "arguments": {}}`,
		},
		"route": {decisions[:30], decisions[:14], "Here is my decision:\n" + fenced(decisions) + "\nAnything else?"},
		"":      {"<tool_response>\nError: no\n</tool_response>", "<tool_call>", "<tool_call>[]</tool_call>", "One moment.\n<tool_call>\n{\"na"},
	} {
		for _, text := range texts {
			if got := read(text); !got.Attempt || got.Tool != tool || got.Calls != nil {
				t.Errorf("%s gave %+v, want an attempt at %q", text, got, tool)
			}
		}
	}
}

func TestAnAnswerThatShowsACallStaysAnAnswer(t *testing.T) {
	for _, text := range []string{
		"", "Hello.", "[]", "{}", `{"name": "Ada", "age": 36}`, `{"name": "list", "version": "1.0"}`, `{"decisions": ["buy", "sell"]}`,
		`{"name": "get_weather", "arguments": {"city": "Porto"}}`, `report: {"passed": 3} is what it printed.`,
		`{"name": "shell", "description": "Runs it.", "parameters": {"type": "object", "properties": {}}}`,
		"A call looks like this:\n" + fenced(call), "For example:\n" + call, "The file has this.\n" + fenced(call),
		fenced(call) + "\nThis would list the folder.", call + " is a call of the shell.", "Send `" + call + "` to list it.", "> " + call,
		"Let me explain.\n" + fenced(call) + "\nIt lists the folder.",
		"Qwen puts calls in <tool_call> tags, such as for shell.", "<tool_call> is the tag for a call, such as of shell.",
		"The tag is <tool_call>", "It writes <tool_call>" + call + "</tool_call> and the server reads that.",
		"Qwen writes:\n<tool_call>\n" + call + "\n</tool_call>", "In Qwen's form.\n```\n<tool_call>" + call + "</tool_call>\n```",
		"list(range(3)) makes a list.", "Use a Promise<Function> for the shell, as in x = y.",
		"It returns Vec<ToolCall>", "```rust\nfn list(calls: Vec<ToolCall>) {}\n```",
	} {
		if got := read(text); got.Attempt || got.Calls != nil {
			t.Errorf("%s gave %+v", text, got)
		}
	}
}

func TestACallThatWasShownIsNeverRun(t *testing.T) {
	pretty := "1\t{\n2\t  \"name\": \"shell\",\n3\t  \"arguments\": {\"command\": \"ls\"}\n4\t}"
	for _, shown := range []string{call, pretty, fmt.Sprintf(`{"body": %q}`, call), "> Say this:\n> <tool_call>" + call + "</tool_call>"} {
		for _, copied := range []string{call, fenced(call), "<tool_call>" + call + "</tool_call>", "Let me read it out.\n" + fenced(call)} {
			if got := read(copied, shown); got.Attempt || got.Calls != nil {
				t.Errorf("%s after %s gave %+v, want an answer", copied, shown, got)
			}
		}
		if got := read(`{"arguments": {"command": "ls -l"}, "name": "shell"}`, shown); !got.Attempt {
			t.Errorf("a changed copy of %s gave %+v", shown, got)
		}
		if got := read(`{"name": "read_file", "arguments": {"path": "a"}}`, shown); len(got.Calls) != 1 {
			t.Errorf("a call of another tool after %s gave %+v", shown, got)
		}
	}
}

func FuzzAnyTextCanBeRead(f *testing.F) {
	f.Add("<think>a</think>Sure: " + fenced(call))
	f.Add("x</think><tool_call>" + decisions)
	f.Fuzz(func(_ *testing.T, text string) {
		Draft(text)
		read(text, text)
	})
}
