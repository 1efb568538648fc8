package written

import (
	"strings"
	"testing"
)

var thoughts = []string{
	"<think>\nWeighing.\n</think>\n\nHello.", "\n<think>Weighing.</think>Hello.", "<think></think>Hello.",
	"<think> weighing it</think> Hello.", "<think>Weighing.</think><think>Weighing.</think>Hello.",
	"<think>Weighing `</think>` and ``` and \"it.\n</think>\nHello.", "<think>Weighing a <think> tag.</think>Hello.",
	"Hello.\n<think>Weighing.</think>", "Hello. <think>Weighing",
	"<thinking>Weighing.</thinking>Hello.", "<seed:think>Weighing.</seed:think>Hello.", "[THINK]Weighing.[/THINK]Hello.",
	"◁think▷Weighing.◁/think▷Hello.", "<|channel>thought\nWeighing.<channel|>Hello.",
	"<|START_THINKING|>Weighing.<|END_THINKING|><|START_RESPONSE|>Hello.<|END_RESPONSE|>",
	"<|channel|>analysis<|message|>Weighing.<|end|><|start|>assistant<|channel|>final<|message|>Hello.<|return|>",
}

func TestThoughtsAreTakenOut(t *testing.T) {
	check := func(text, want string, wantUnopened bool) {
		if got, unopened := WithoutThoughts(text); got != want || unopened != wantUnopened {
			t.Errorf("%q gave %q and %t", text, got, unopened)
		}
	}
	for _, text := range thoughts {
		check(text, "Hello.", false)
	}
	check("<think>\nWeighing", "", false)
	check("<think>Weighing.</think>Close it with </think>.", "Close it with </think>.", false)
	for _, text := range []string{
		"Weighing.\n</think>\n\nHello.", "Weighing it</think>Hello.", "</think>Hello.", "Weighing. </think> Hello.", "想好了。</think>Hello.",
		"Weighing the <think> tag.\n</think>\nHello.",
	} {
		check(text, "Hello.", true)
	}
}

func TestAnAnswerAboutTheTagsKeepsItsWords(t *testing.T) {
	for _, text := range []string{
		"Qwen reasons in <think> tags.", "<think> is a tag.", "<think> and </think> are tags.", "It ends with </think>.",
		"Use `<think>` and `</think>`.", "Write <think>this</think> first.", `The log has "a.</think>b".`, "The closing tag is </think>",
		"| <think> | Qwen |\n| [THINK] | Mistral |", "Tags\n- <think>\n- </think>", "## <think> Tags\nThey hold reasoning.",
		"So:\n```\n<think>\nWeighing.\n</think>\n```", "It looks like this:\n<think>\nWeighing.\n</think>\nThat is all.",
		"模型会先输出<think>标签，然后给出答案。", "推理以</think>结尾，之后是答案。", "Qwen3 <think> Tags are stripped.",
		"Run sed s/<think>//g on it.", "Run sed s,a/</think>//g on it.", "1. Good.\n2. It is text → </think> → answer.\n3. Add a test.",
		`{"name": "write_file", "arguments": {"content": "a.<think>b</think>"}}`,
	} {
		if got, _ := WithoutThoughts(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestADraftShowsNoPartOfAThoughtOrACall(t *testing.T) {
	for _, text := range append(thoughts, call, fenced(call), decisions, "Hello.\n<tool_call>"+call, "[TOOL_CALLS]["+call+"]") {
		for i := range text {
			if got := strings.TrimSpace(Draft(text[:i])); !strings.HasPrefix("Hello.", got) {
				t.Errorf("%q shows as %q", text[:i], got)
				break
			}
		}
	}
	if got := Draft("<think>Weighing.</think>Hel"); got != "Hel" {
		t.Errorf("the answer shows as %q", got)
	}
}
