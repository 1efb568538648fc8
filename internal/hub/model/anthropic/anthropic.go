// Package anthropic speaks the Anthropic Messages format.
//
// A [Client] sends thinking blocks back unchanged and in place, and sets the
// cache markers. It sends no sampling, thinking or tool_choice field, since
// current models refuse most of their values.
package anthropic

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"earshot/internal/hub/model"
	"earshot/internal/hub/model/wire"
)

// Format is the format's name in the configuration.
const Format = "anthropic"

// Definition describes the format to the catalog.
var Definition = wire.Format{Name: Format, Title: "Anthropic", Open: func(e wire.Endpoint) model.Client { return &Client{e} }}

// defaultVersion is the older one, which gateways know.
const defaultVersion = "2023-06-01"

// A Client is a [model.Client]. Its base URL may end in /v1 or leave it out.
type Client struct{ wire.Endpoint }

type request struct {
	Model        string       `json:"model"`
	MaxTokens    int          `json:"max_tokens"`
	Stream       bool         `json:"stream"`
	OutputConfig outputConfig `json:"output_config,omitzero"`
	Tools        []tool       `json:"tools,omitempty"`
	System       []block      `json:"system,omitempty"`
	Messages     []message    `json:"messages"`
}

type outputConfig struct {
	Effort string `json:"effort"`
}

type tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	InputSchema json.RawMessage `json:"input_schema"`
}

type message struct {
	Role    model.Role `json:"role"`
	Content []any      `json:"content"`
}

type block struct {
	Type         string          `json:"type"`
	Text         string          `json:"text,omitempty"`
	ID           string          `json:"id,omitempty"`
	Name         string          `json:"name,omitempty"`
	Input        json.RawMessage `json:"input,omitempty"`
	ToolUseID    string          `json:"tool_use_id,omitempty"`
	Content      any             `json:"content,omitempty"`
	Source       source          `json:"source,omitzero"`
	IsError      bool            `json:"is_error,omitempty"`
	CacheControl json.RawMessage `json:"cache_control,omitempty"`
}

type source struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}

// Complete implements [model.Client].
func (c *Client) Complete(ctx context.Context, req model.Request) (model.Answer, error) {
	body := request{
		Model: c.Model, MaxTokens: cmp.Or(c.MaxOutputTokens, wire.DefaultMaxTokens), Stream: true,
		OutputConfig: outputConfig{c.Effort}, Messages: messages(wire.Turns(req.Messages)),
	}
	for _, each := range req.Tools {
		body.Tools = append(body.Tools, tool{each.Name, each.Description, wire.Schema(each)})
	}
	if !wire.Blank(req.System) {
		// This entry outlives a spill, and Workers of one profile share it.
		body.System = []block{{Type: "text", Text: req.System, CacheControl: wire.CacheMarker}}
	}
	post := wire.Post{
		Path: "/v1/messages", KeyHeader: "X-Api-Key", Body: body,
		Header: map[string]string{"Anthropic-Version": cmp.Or(c.Version, defaultVersion)},
	}
	if strings.HasSuffix(strings.TrimRight(c.BaseURL, "/"), "/v1") {
		post.Path = "/messages"
	}
	return c.Endpoint.Complete(ctx, req, post, &assembler{req: req})
}

// messages marks two places for the cache: the end, and the end of the last
// request, which may lie beyond the 20 blocks that a marker looks back.
func messages(turns []model.Message) []message {
	var out []message
	var end, lastEnd *block
	for _, turn := range turns {
		if turn.Role == model.Assistant {
			out, lastEnd = append(out, message{turn.Role, assistant(turn)}), end
			continue
		}
		var content []any
		for _, end = range user(turn) {
			content = append(content, end)
		}
		out = append(out, message{turn.Role, content})
	}
	end.CacheControl = wire.CacheMarker
	if lastEnd != nil {
		lastEnd.CacheControl = wire.CacheMarker
	}
	return out
}

func user(turn model.Message) (content []*block) {
	for _, result := range turn.Results {
		b := &block{Type: "tool_result", ToolUseID: wire.Identifier(result.CallID), Content: result.Text, IsError: result.IsError}
		if len(result.Pictures) > 0 {
			// A result that is marked as an error may hold only text.
			b.Content, b.IsError = parts(wire.ResultText(result), result.Pictures), false
		}
		content = append(content, b)
	}
	return append(content, parts(turn.Text, turn.Pictures)...)
}

func parts(text string, pictures []model.Picture) []*block {
	return wire.Parts(text, pictures,
		func(text string) *block { return &block{Type: "text", Text: text} },
		func(p model.Picture) *block { return &block{Type: "image", Source: source{"base64", p.Type, p.Data}} })
}

func assistant(turn model.Message) []any {
	content := wire.Kept(turn, Format)
	if content != nil {
		return content
	}
	if turn.Text != "" {
		content = append(content, block{Type: "text", Text: turn.Text})
	}
	for _, call := range turn.Calls {
		content = append(content, block{Type: "tool_use", ID: wire.Identifier(call.ID), Name: wire.Identifier(call.Name), Input: input(call)})
	}
	return content
}

func input(call model.ToolCall) json.RawMessage {
	return json.RawMessage(wire.Arguments(call.Arguments))
}
