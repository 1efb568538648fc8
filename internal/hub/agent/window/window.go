// Package window decides what an agent sees. It is pure: records in, text out.
//
// A [Conversation] is frozen and only ever appended to, so each request extends
// the last one byte for byte and the provider's cache stays warm. When it would
// pass its budget, the agent spills: a fresh conversation begins with an
// [Opening] that code renders from the store. Whatever is cut anywhere leaves
// an ID to recall it by.
package window

import (
	"cmp"
	"slices"
	"strings"

	"earshot/internal/hub/model"
)

// A Conversation is one run of steps with the same model, prompt and tools.
type Conversation struct {
	ID     string
	System string
	Tools  []model.Tool
	Steps  []Step
}

// A Step is one model call: what was newly shown, the answer, and its results.
type Step struct {
	ID string
	// Opening is set on the first step of a conversation.
	Opening string
	Input   string
	// Pictures go with Input, and with the results of the step before.
	Pictures []Picture
	// Reminded says that Input has a reminder from the agent's role. It is set for the role's Conclude.
	Reminded bool
	Answer   model.Message
	// Sealed is the original of an Answer that is redacted.
	Sealed string
	// Cut says that the answer hit the output limit.
	Cut   bool
	Calls []Call
	Usage model.Usage
	// Estimate is what [Conversation.Estimate] gave for the step's request.
	Estimate  int
	Forgotten bool
}

// A Call is one of a step's tool calls.
type Call struct {
	// ID is Earshot's own; Request has the provider's.
	ID      string
	Request model.ToolCall
	Done    bool
	Result  string
	IsError bool
	Turn    Turn
}

// A Turn says what a call's result means for the agent's turn.
type Turn string

// What a result can mean.
const (
	GoOn Turn = ""     // the model should see the result now
	Rest Turn = "rest" // the result can wait for the next event
	End  Turn = "end"  // as Rest, and the step's later calls are not run
	// Interrupted is as GoOn, and the step's later calls are not run: they may rest on what has yet to end.
	Interrupted Turn = "interrupted"
)

// Has reports whether any of the step's results means turn.
func (s Step) Has(turn Turn) bool {
	return slices.ContainsFunc(s.Calls, func(c Call) bool { return c.Turn == turn })
}

func (s Step) text() string {
	return strings.TrimSpace(s.Opening + "\n\n" + s.Input)
}

// Request returns the request for the next step, which has no answer yet.
func (c Conversation) Request(next Step) model.Request {
	req := model.Request{System: c.System, Tools: c.Tools, CacheKey: c.ID}
	var calls []Call
	var results []model.ToolResult
	for _, step := range append(slices.Clip(c.Steps), next) {
		text := step.text()
		if len(results) == 0 {
			text = cmp.Or(text, "Go on.")
		}
		pictures := step.place(calls, results)
		req.Messages = append(req.Messages, model.Message{Role: model.User, Results: results, Text: text, Pictures: pictures}, step.Answer)
		calls, results = step.Calls, nil
		for _, call := range calls {
			results = append(results, model.ToolResult{CallID: call.Request.ID, Text: call.Result, IsError: call.IsError})
		}
	}
	req.Messages = req.Messages[:len(req.Messages)-1]
	return req
}

// framing is about what a provider adds around a message, a call or a tool.
const framing = 12

// Fixed estimates the tokens of the system prompt and the tools.
func (c Conversation) Fixed() int {
	return RequestTokens(model.Request{System: c.System, Tools: c.Tools})
}

// RequestTokens estimates the tokens of a whole request.
func RequestTokens(req model.Request) int {
	tokens := Tokens(req.System)
	for _, tool := range req.Tools {
		tokens += Tokens(tool.Name) + Tokens(tool.Description) + Tokens(string(tool.Schema)) + framing
	}
	for _, message := range req.Messages {
		tokens += Tokens(message.Text) + framing
		for _, call := range message.Calls {
			tokens += Tokens(call.ID) + Tokens(call.Name) + Tokens(call.Arguments) + framing
		}
		for _, result := range message.Results {
			tokens += Tokens(result.CallID) + Tokens(result.Text) + framing
		}
	}
	for picture := range req.Pictures() {
		tokens += pictureTokens(*picture)
	}
	return tokens
}

// Estimate returns the tokens of the next step's request, by [Tokens] alone.
func (c Conversation) Estimate(next Step) int {
	if len(c.Steps) == 0 {
		return RequestTokens(c.Request(next))
	}
	last := len(c.Steps) - 1
	// Only the last answer and the turn after it are new.
	added := Conversation{Steps: c.Steps[last:]}.Request(next).Messages[1:]
	return c.Steps[last].Estimate + RequestTokens(model.Request{Messages: added})
}

// Size returns the tokens of the next step's request: the provider's count for
// what it has seen, and a cautious estimate for what is new.
func (c Conversation) Size(next Step) int {
	estimate := c.Estimate(next)
	if len(c.Steps) == 0 {
		return estimate
	}
	last := c.Steps[len(c.Steps)-1]
	seen := last.Usage.Prompt
	if seen < last.Estimate/2 {
		// No count, or that of a server which dropped part of the prompt.
		seen = last.Estimate
	}
	// Reasoning is not in the estimate, and comes back as part of the prompt.
	return seen + last.Usage.Output + int(float64(estimate-last.Estimate)*last.Density()*1.25)
}

// Density is how many of the provider's tokens made one estimated token, and
// never less than 1.
func (s Step) Density() float64 {
	return min(max(float64(s.Usage.Prompt)/float64(max(s.Estimate, 1)), 1), 3)
}

// Shows reports whether the conversation has put an ID before the model.
func (c Conversation) Shows(id string) bool {
	for _, step := range slices.Backward(c.Steps) {
		if strings.Contains(step.Input, id) || strings.Contains(step.Opening, id) ||
			slices.ContainsFunc(step.Calls, func(call Call) bool { return strings.Contains(call.Result, id) }) {
			return true
		}
	}
	return false
}
