package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"

	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/agent/written"
	"earshot/internal/hub/model"
	"earshot/internal/hub/store"
	"earshot/internal/lazy"
)

// A server can leave a model's reasoning and tool calls in its text, or drop part of the prompt, and answer 200 all the same.

// answerOf makes a step's call, and returns the turn that the model meant.
func (h *holder) answerOf(ctx context.Context, brief Brief, p prompt, req model.Request) (model.Answer, error) {
	unopened, known := h.thinkers.known(brief.Model.Name)
	if unopened {
		req.ShowText(written.Think)
	}
	got, err := brief.Model.Complete(ctx, req)
	if err != nil {
		return got, err
	}
	proprietary := brief.Model.Proprietary()
	// Such a model at a local address is behind a gateway.
	if p.conversation.CutShort(p.step, got.Usage, brief.Model.Local && !proprietary) {
		return model.Answer{}, cutShort(brief.Model, got.Usage, p.conversation.Estimate(p.step))
	}
	text := got.Message.Text
	if unopened && known && got.Cut {
		text = written.Think + text
	}
	if unopened = false; !proprietary || written.OpensWithThought(text) {
		text, unopened = written.WithoutThoughts(text)
	}
	h.thinkers.learn(brief.Model.Name, unopened, got.Cut || text == "")
	calls := got.Message.Calls
	if inText := callsIn(text, brief.Tools, req.Messages, proprietary); len(inText) > 0 {
		// Beside real calls, they are most likely the same ones again.
		if text = ""; len(calls) == 0 {
			calls = inText
		}
	}
	if text != got.Message.Text {
		got.Message = brief.Model.Restate(got.Message, text, calls)
	}
	return got, nil
}

func cutShort(m *model.Model, used model.Usage, sent int) error {
	usd, priced := m.Cost(used)
	return &model.Error{Fault: model.Setup, Costly: usd > 0 || !priced && !m.Local, Message: fmt.Sprintf(
		"the server of %s cut the prompt short: it read %d tokens of about %d, so its answer is not used. Give it a context that holds "+
			"context_tokens and an answer (OLLAMA_CONTEXT_LENGTH for Ollama, -c for llama-server), or lower context_tokens",
		m.Name, used.Prompt, sent)}
}

// thinkers knows, by name, the models whose answers begin in the middle of a thought. Their drafts are held until it ends.
type thinkers struct{ seen sync.Map }

var likelyThinker = lazy.Regexp(`(?i)\br1\b|qwq|thinking`)

// known goes by the model's name until it has answered.
func (t *thinkers) known(name string) (unopened, sure bool) {
	if seen, ok := t.seen.Load(name); ok {
		return seen.(bool), true
	}
	return likelyThinker().MatchString(name), false
}

func (t *thinkers) learn(name string, unopened, inDoubt bool) {
	if unopened || !inDoubt {
		t.seen.Store(name, unopened)
	}
}

// attemptPrefix begins the ID of a call that was written as text and is not run. Its arguments are that text.
const attemptPrefix = "as_text_"

const attemptRefusal = "not run, and not shown to anyone: you wrote a tool call as text. Call the tool itself or, if you cannot, " +
	"answer with only one JSON object that has its name and arguments. To show a call to someone, explain it and put it in a code block."

// callsIn returns the calls that a text stands for.
func callsIn(text string, tools []Tool, messages []model.Message, makesRealCalls bool) []model.ToolCall {
	var names []string
	for _, tool := range tools {
		names = append(names, tool.Name)
	}
	read := written.Read(text, names, messages, makesRealCalls)
	if read.Attempt {
		return []model.ToolCall{{ID: attemptPrefix + rand.Text(), Name: cmp.Or(read.Tool, "unnamed"), Arguments: text}}
	}
	for i := range read.Calls {
		read.Calls[i].ID = "call_" + rand.Text()
	}
	return read.Calls
}

func isAttempt(step window.Step) bool {
	return len(step.Calls) == 1 && strings.HasPrefix(step.Calls[0].Request.ID, attemptPrefix)
}

// maxAttempts is how many answers in a row may be calls in text, with nothing new between them.
const maxAttempts = 3

const attemptsCause = "the model keeps writing its tool calls as text. Turn on tool calling in its server " +
	"(--jinja for llama-server, --tool-call-parser for vLLM), or choose a model that can call tools"

// next is the role's word on what follows a step, unless asking again is of no use.
func (h *holder) next(tx *store.Tx, step window.Step) (Next, error) {
	if !isAttempt(step) {
		return h.role.Conclude(tx, h.Agent, step)
	}
	last, err := LatestSteps(tx, h.ID, maxAttempts)
	if err != nil {
		return Next{}, err
	}
	breaksRow := func(s window.Step) bool { return !isAttempt(s) || s.Input != "" }
	if len(last) == maxAttempts && isAttempt(last[0]) && !slices.ContainsFunc(last[1:], breaksRow) {
		return Next{}, h.role.GiveUp(tx, h.Agent, attemptsCause)
	}
	return h.role.Conclude(tx, h.Agent, step)
}
