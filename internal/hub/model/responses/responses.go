// Package responses speaks OpenAI's Responses format, which newer OpenAI models
// need in order to reason and call tools in one turn.
//
// A [Client] has the provider store nothing. Reasoning comes back encrypted,
// and is sent again with the items that it led to.
package responses

import (
	"context"
	"encoding/json"

	"earshot/internal/hub/model"
	"earshot/internal/hub/model/wire"
)

// Format is the format's name in the configuration.
const Format = "openai-responses"

// Definition describes the format to the catalog.
var Definition = wire.Format{Name: Format, Title: "Responses", Embeds: true, Open: func(e wire.Endpoint) model.Client { return &Client{e} }}

// A Client is a [model.Client].
type Client struct{ wire.Endpoint }

type request struct {
	Model           string    `json:"model"`
	Stream          bool      `json:"stream"`
	Store           bool      `json:"store"`
	Include         []string  `json:"include"`
	MaxOutputTokens int       `json:"max_output_tokens,omitempty"`
	Reasoning       reasoning `json:"reasoning,omitzero"`
	PromptCacheKey  string    `json:"prompt_cache_key,omitempty"`
	Tools           []tool    `json:"tools,omitempty"`
	Instructions    string    `json:"instructions,omitempty"`
	Input           []any     `json:"input"`
}

type reasoning struct {
	Effort string `json:"effort"`
}

type tool struct {
	Type        string          `json:"type"`
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Parameters  json.RawMessage `json:"parameters"`
	// Strict is on unless it is sent, and would make every argument required.
	Strict bool `json:"strict"`
}

type item struct {
	Type      string     `json:"type"`
	Role      model.Role `json:"role,omitempty"`
	Content   []part     `json:"content,omitempty"`
	CallID    string     `json:"call_id,omitempty"`
	Name      string     `json:"name,omitempty"`
	Arguments string     `json:"arguments,omitempty"`
	Output    any        `json:"output,omitempty"`
}

type part struct {
	Type     string `json:"type"`
	Text     string `json:"text,omitempty"`
	ImageURL string `json:"image_url,omitempty"`
	Detail   string `json:"detail,omitempty"`
	Refusal  string `json:"refusal,omitempty"`
}

// Complete implements [model.Client].
func (c *Client) Complete(ctx context.Context, req model.Request) (model.Answer, error) {
	body := request{
		Model: c.Model, Stream: true, Include: []string{"reasoning.encrypted_content"}, MaxOutputTokens: c.MaxOutputTokens,
		Reasoning: reasoning{c.Effort}, PromptCacheKey: req.CacheKey, Instructions: req.System,
	}
	for _, each := range req.Tools {
		body.Tools = append(body.Tools, tool{Type: "function", Name: each.Name, Description: each.Description, Parameters: wire.Schema(each)})
	}
	for _, turn := range wire.Turns(req.Messages) {
		body.Input = append(body.Input, items(turn)...)
	}
	return c.Endpoint.Complete(ctx, req, wire.Post{Path: "/responses", Body: body}, &assembler{req: req, maxOutput: c.MaxOutputTokens})
}

func parts(role model.Role, text string, pictures []model.Picture) []part {
	kind := "input_text"
	if role == model.Assistant {
		kind = "output_text"
	}
	return wire.Parts(text, pictures,
		func(text string) part { return part{Type: kind, Text: text} },
		func(p model.Picture) part { return part{Type: "input_image", ImageURL: p.URL(), Detail: "auto"} })
}

func items(turn model.Message) []any {
	out := wire.Kept(turn, Format)
	if out != nil {
		return out
	}
	for _, result := range turn.Results {
		var output any = wire.ResultText(result)
		if len(result.Pictures) > 0 {
			output = parts(model.User, wire.ResultText(result), result.Pictures)
		}
		out = append(out, item{Type: "function_call_output", CallID: result.CallID, Output: output})
	}
	if content := parts(turn.Role, turn.Text, turn.Pictures); content != nil {
		out = append(out, item{Type: "message", Role: turn.Role, Content: content})
	}
	for _, call := range turn.Calls {
		arguments := wire.Arguments(call.Arguments)
		out = append(out, item{Type: "function_call", CallID: call.ID, Name: wire.Identifier(call.Name), Arguments: arguments})
	}
	return out
}
