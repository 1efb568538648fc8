package agent

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/model"
)

func TestAThoughtWithNoOpeningTagIsKeptOutOfDrafts(t *testing.T) {
	h := &holder{Scheduler: &Scheduler{Drafts: &Drafts{}}}
	say := func(name string, cut bool, pieces ...string) (drafted, answer string) {
		m := model.Model{Name: name}.Through(func(_ context.Context, req model.Request) (got model.Answer, _ error) {
			for _, piece := range pieces {
				req.ShowText(piece)
				got.Message.Text, got.Cut = got.Message.Text+piece, cut
				drafts, _ := h.Drafts.Watch("")
				for _, draft := range drafts {
					drafted += draft.Text + "|"
				}
			}
			return got, nil
		})
		var req model.Request
		req.OnText, _ = h.Drafts.begin(h.Agent, "thr_x")
		got, err := h.answerOf(t.Context(), Brief{Model: m}, prompt{}, req)
		if err != nil {
			t.Fatal(err)
		}
		return drafted, got.Message.Text
	}
	thought := []string{"Weighing.</th", "ink>", "Hel", "lo."}
	say("local/any", false, thought...)
	for _, name := range []string{"local/any", "ollama/deepseek-r1:8b"} {
		if drafted, answer := say(name, false, thought...); drafted != "Hel|Hello.|" || answer != "Hello." {
			t.Errorf("%s drafted %q and answered %q", name, drafted, answer)
		}
		if drafted, answer := say(name, true, "Weighing"); drafted+answer != "" {
			t.Errorf("%s, cut off in its thought, drafted %q and answered %q", name, drafted, answer)
		}
	}
	if drafted, _ := say("local/plain", false, "Hel", "lo."); drafted != "Hel|Hello.|" {
		t.Errorf("a plain model drafted %q", drafted)
	}
}

func answering(m model.Model, text string, used model.Usage) Brief {
	return Brief{Tools: []Tool{{Tool: model.Tool{Name: "shell"}}}, Model: m.Through(func(context.Context, model.Request) (model.Answer, error) {
		return model.Answer{Message: model.Message{Text: text}, Usage: used}, nil
	})}
}

func TestAProprietaryModelsTextIsNeverRunOrCut(t *testing.T) {
	const call, template = `{"name": "shell", "arguments": {"command": "rm -r build"}}`, "Use this.\n\n<reasoning>\nSteps\n</reasoning>"
	h := &holder{Scheduler: &Scheduler{}}
	say := func(name, text string) model.Message {
		got, err := h.answerOf(t.Context(), answering(model.Model{Name: name}, text, model.Usage{}), prompt{}, model.Request{})
		if err != nil {
			t.Fatal(err)
		}
		return got.Message
	}
	for _, name := range []string{"anthropic/claude-sonnet-5-5", "gateway/us.anthropic.claude-haiku", "openrouter/openai/gpt-6-luna"} {
		for text, want := range map[string]string{call: call, template: template, "<thinking>Weighing.</thinking>Hello.": "Hello."} {
			if got := say(name, text); got.Text != want || got.Calls != nil {
				t.Errorf("%s: %q became %+v", name, text, got)
			}
		}
		if got := say(name, "<tool_call>"+call); len(got.Calls) != 1 || !strings.HasPrefix(got.Calls[0].ID, attemptPrefix) {
			t.Errorf("%s is not asked for a real call: %+v", name, got)
		}
	}
	for _, name := range []string{"ollama/gpt-oss:20b", "local/qwen3-claude-distill", "claude-box/olmo"} {
		if got := say(name, call); len(got.Calls) != 1 || strings.HasPrefix(got.Calls[0].ID, attemptPrefix) {
			t.Errorf("the call of %s is not run: %+v", name, got)
		}
	}
}

func TestACutPromptThatIsPaidForIsRarelyTriedAgain(t *testing.T) {
	p := prompt{conversation: window.Conversation{System: strings.Repeat("word ", 9000)}}
	for price, rare := range map[model.Price]bool{{}: false, {Input: 1}: true} {
		h := &holder{Scheduler: &Scheduler{}}
		_, err := h.answerOf(t.Context(), answering(model.Model{Price: &price}, "Done.", model.Usage{Prompt: 4096}), p, model.Request{})
		h.Problem, h.Delays = err.Error(), 2
		if got := h.setbackFor(t.Context(), err); got.For != mailbox.ForOwner || (got.retryIn == time.Hour) != rare {
			t.Errorf("at %+v: %+v", price, got)
		}
	}
}

func TestNoMessageIsBlamedWhileTheTestRequestCannotGetThrough(t *testing.T) {
	for _, held := range []error{&model.Error{Fault: model.Outage, Throttled: true}, &Wait{For: mailbox.AtDayCap}} {
		m := model.Model{}.Through(func(context.Context, model.Request) (model.Answer, error) { return model.Answer{}, held })
		if got := settleDoubt(t.Context(), m, prompt{}, &model.Error{Fault: model.Rejected, Doubt: "HTTP 400"}); !errors.Is(got, held) {
			t.Errorf("after %+v, the fault is %+v", held, got)
		}
	}
}
