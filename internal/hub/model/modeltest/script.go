package modeltest

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"earshot/internal/hub/model"
)

// The wire formats, by their names in the configuration.
const (
	Chat      = "openai"
	Responses = "openai-responses"
	Anthropic = "anthropic"
)

// Formats lists every wire format.
var Formats = []string{Chat, Responses, Anthropic}

// A Script plays the model. It sees only requests that passed every check, may
// be called from several goroutines, and may block until ctx ends.
type Script func(ctx context.Context, req Request) Reply

// A Request is a call as the server understood it.
type Request struct {
	Format string
	Model  string
	System string
	Tools  []model.Tool
	// Messages alternate: adjacent turns of one role are merged. Raw is never
	// set, and only the Anthropic format carries IsError.
	Messages []model.Message
	Header   http.Header
	Body     []byte
	// Tokens is the size of the prompt, at four bytes or 750 pixels a token.
	Tokens int
}

// HasTool reports whether the model was offered the tool.
func (r Request) HasTool(name string) bool {
	return slices.ContainsFunc(r.Tools, func(tool model.Tool) bool { return tool.Name == name })
}

// Last is the newest turn, which is the user's.
func (r Request) Last() model.Message { return r.Messages[len(r.Messages)-1] }

// LastText is the results and the text of the newest turn.
func (r Request) LastText() string { return textOf(r.Last()) }

// Text is the text, calls and results of every turn, without System.
func (r Request) Text() string { return textOf(r.Messages...) }

func textOf(messages ...model.Message) string {
	var lines []string
	for _, message := range messages {
		for _, result := range message.Results {
			lines = append(lines, result.Text)
		}
		if message.Text != "" {
			lines = append(lines, message.Text)
		}
		for _, call := range message.Calls {
			lines = append(lines, call.Name+" "+call.Arguments)
		}
	}
	return strings.Join(lines, "\n")
}

// A Reply is the model's turn, or a fault. Reasoning is always added, so the
// zero Reply is a turn of reasoning alone.
type Reply struct {
	Text string
	// Calls with no ID are given one.
	Calls []model.ToolCall
	// Cut ends the turn at the output limit, and Refuse ends it as a refusal.
	Cut, Refuse bool

	// Status, if set, is sent with Header in place of a stream. Body is sent
	// as it is; without one, the format's own error body says Error.
	Status int
	Header http.Header
	Body   string
	// Error without Status is an overload event, after the content, in a 200.
	Error string
	// Break ends the stream after the content, with no final event.
	Break bool
	// Stall sends only keep-alives after the content, until the client leaves.
	Stall bool
}

// Call makes a tool call. A string is taken as the arguments' text, valid JSON
// or not; anything else is marshalled.
func Call(name string, args any) model.ToolCall {
	switch args := args.(type) {
	case nil:
		return model.ToolCall{Name: name, Arguments: "{}"}
	case string:
		return model.ToolCall{Name: name, Arguments: args}
	}
	return model.ToolCall{Name: name, Arguments: canonical(args)}
}

// Calls is a Reply of tool calls alone.
func Calls(calls ...model.ToolCall) Reply { return Reply{Calls: calls} }

// ending picks a format's word for how the turn ended.
func (r Reply) ending(stop, calls, cut, refused string) string {
	switch {
	case r.Refuse:
		return refused
	case r.Cut:
		return cut
	case len(r.Calls) > 0:
		return calls
	}
	return stop
}
