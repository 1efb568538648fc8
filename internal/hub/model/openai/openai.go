// Package openai speaks OpenAI's Chat Completions and Embeddings formats, as
// OpenAI and the many compatible servers do.
//
// A [Client] sends only fields that all of them take, reads each one's way of
// streaming calls and usage, and returns reasoning to the server that gave it.
package openai

import (
	"context"
	"encoding/json"
	"path"
	"slices"
	"strings"

	"earshot/internal/hub/model"
	"earshot/internal/hub/model/wire"
	"earshot/internal/lazy"
)

// Format is the format's name in the configuration.
const Format = "openai"

// Definition describes the format to the catalog.
var Definition = wire.Format{Name: Format, Title: "OpenAI", Embeds: true, Open: func(e wire.Endpoint) model.Client { return &Client{e} }}

// A Client is a [model.Client].
type Client struct{ wire.Endpoint }

type request struct {
	Model               string          `json:"model"`
	Stream              bool            `json:"stream"`
	StreamOptions       json.RawMessage `json:"stream_options"`
	MaxTokens           int             `json:"max_tokens,omitempty"`
	MaxCompletionTokens int             `json:"max_completion_tokens,omitempty"`
	ReasoningEffort     string          `json:"reasoning_effort,omitempty"`
	PromptCacheKey      string          `json:"prompt_cache_key,omitempty"`
	Tools               []tool          `json:"tools,omitempty"`
	Messages            []any           `json:"messages"`
}

type tool struct {
	Type     string   `json:"type"`
	Function function `json:"function"`
}

type function struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Parameters  json.RawMessage `json:"parameters"`
}

type message struct {
	Role       string `json:"role"`
	ToolCallID string `json:"tool_call_id,omitempty"`
	// Content is a string, which every server takes, unless there are pictures or cache markers.
	Content any `json:"content"`
}

type part struct {
	Type         string          `json:"type"`
	Text         string          `json:"text,omitempty"`
	ImageURL     imageURL        `json:"image_url,omitzero"`
	CacheControl json.RawMessage `json:"cache_control,omitempty"`
}

type imageURL struct {
	URL string `json:"url"`
}

// Dialects go by the model's name, so that they hold behind a gateway too.
var (
	byOpenAI = lazy.Regexp(`^(gpt-\d|o\d)`)
	// These refuse tools in this format while they reason.
	toolsOrReasoning = lazy.Regexp(`^gpt-(5\.[6-9]|[6-9])`)
	byMistral        = lazy.Regexp(`(mi[sx]|minis|magis|devs|codes|pix)tral`)
)

func (c *Client) family() string { return strings.ToLower(path.Base(c.Model)) }

// Complete implements [model.Client].
func (c *Client) Complete(ctx context.Context, req model.Request) (model.Answer, error) {
	body := request{
		Model: c.Model, Stream: true, StreamOptions: json.RawMessage(`{"include_usage":true}`),
		ReasoningEffort: c.Effort, Messages: c.messages(req),
	}
	for _, each := range req.Tools {
		body.Tools = append(body.Tools, tool{"function", function{each.Name, each.Description, wire.Schema(each)}})
	}
	family := c.family()
	if byOpenAI().MatchString(family) {
		body.PromptCacheKey = req.CacheKey
	}
	if !c.OnlyMaxTokens && (byOpenAI().MatchString(family) || strings.HasPrefix(family, "kimi")) {
		body.MaxCompletionTokens = c.MaxOutputTokens
	} else {
		body.MaxTokens = c.MaxOutputTokens
	}
	if c.Effort == "" && len(req.Tools) > 0 && toolsOrReasoning().MatchString(family) {
		body.ReasoningEffort = "none"
	}
	return c.Endpoint.Complete(ctx, req, wire.Post{Path: "/chat/completions", Body: body}, &assembler{client: c, req: req})
}

func (c *Client) messages(req model.Request) []any {
	var out []any
	// The end of the last request, like that of this one, is the last message before an answer.
	var system, lastEnd []*message
	if !wire.Blank(req.System) {
		system = []*message{{Role: "system", Content: req.System}}
		out = append(out, system[0])
	}
	var end *message
	for _, turn := range wire.Turns(req.Messages) {
		if turn.Role != model.Assistant {
			for _, end = range c.user(turn) {
				out = append(out, end)
			}
			continue
		}
		kept := wire.Kept(turn, Format)
		if kept == nil {
			kept = []any{c.assistant(turn, nil)}
		}
		out, lastEnd = append(out, kept...), []*message{end}
	}
	// Claude caches only up to markers, which go where they do in its own format.
	if strings.Contains(c.family(), "claude") {
		mark(out, append(slices.Concat(system, lastEnd), end))
	}
	return out
}

// mark sets a cache marker on each of the ends. Only a part takes one, so all
// messages get parts, and stay the same once their marker has moved on.
func mark(all []any, ends []*message) {
	for _, each := range all {
		if m, ok := each.(*message); ok {
			if text, ok := m.Content.(string); ok {
				m.Content = parts(text, nil)
			}
		}
	}
	for _, m := range ends {
		// Only text takes one. Each picture has a label before it.
		content := m.Content.([]part)
		for i := range slices.Backward(content) {
			if content[i].Type == "text" {
				content[i].CacheControl = wire.CacheMarker
				break
			}
		}
	}
}

// user writes a turn. A tool's message takes no pictures, so they open the user's that follows.
func (c *Client) user(turn model.Message) (out []*message) {
	var content []part
	for _, result := range turn.Results {
		out = append(out, &message{"tool", result.CallID, wire.ResultText(result)})
		content = append(content, parts("", result.Pictures)...)
	}
	next := &message{Role: "user", Content: turn.Text}
	if len(content)+len(turn.Pictures) > 0 {
		next.Content = append(content, parts(turn.Text, turn.Pictures)...)
	} else if turn.Text == "" {
		return out
	}
	if len(out) > 0 && byMistral().MatchString(c.family()) {
		// These refuse a user's message straight after a tool's.
		out = append(out, &message{Role: "assistant", Content: "I have the results."})
	}
	return append(out, next)
}

func parts(text string, pictures []model.Picture) []part {
	return wire.Parts(text, pictures,
		func(text string) part { return part{Type: "text", Text: text} },
		func(p model.Picture) part { return part{Type: "image_url", ImageURL: imageURL{p.URL()}} })
}

// assistant writes a turn. extras holds the unknown fields of each call, if any.
func (c *Client) assistant(turn model.Message, extras []wire.Object) wire.Object {
	// Kimi refuses empty text, so a turn of calls alone has null.
	out := wire.Object{"role": wire.JSON("assistant"), "content": wire.JSON(nil)}
	if !wire.Blank(turn.Text) {
		out["content"] = wire.JSON(turn.Text)
	}
	if family := c.family(); strings.HasPrefix(family, "deepseek") || strings.HasPrefix(family, "kimi") {
		// They want the field in every turn, even one that had no reasoning.
		out["reasoning_content"] = wire.JSON("")
	}
	var calls []wire.Object
	for i, each := range turn.Calls {
		call := wire.Object{}
		if extras != nil {
			call = extras[i]
		}
		call["id"], call["type"] = wire.JSON(each.ID), wire.JSON("function")
		call["function"] = wire.JSON(map[string]string{"name": wire.Identifier(each.Name), "arguments": wire.Arguments(each.Arguments)})
		calls = append(calls, call)
	}
	if calls != nil {
		out["tool_calls"] = wire.JSON(calls)
	}
	return out
}
