// Package model is the conversation that an agent has with a language model,
// in terms that no provider owns.
//
// A [Client] makes one streamed call and never retries: waiting is a row with
// a due time, which the agent loop keeps. Each sub-package speaks one wire
// format.
package model

import (
	"context"
	"encoding/json"

	"earshot/internal/lazy"
)

// A Client calls one model.
type Client interface {
	// Complete returns a whole answer or an error, never half an answer. Unless
	// ctx ended, the error is an [*Error]; if it did, the answer may have a Usage.
	Complete(ctx context.Context, req Request) (Answer, error)
}

// A Model is a [Client] and what is known of the model behind it.
type Model struct {
	Client
	// Name is "provider/model".
	Name string
	// Format is the wire format, which decides what [Message.Raw] holds.
	Format string
	// Price is nil when it is not known.
	Price *Price
	// MaxOutput is the most tokens in an answer, as far as that is known.
	MaxOutput int
	// Blind says that it takes no pictures.
	Blind bool
	// Local says that its server is on this machine or network.
	Local bool
	// Restater is its adapter, if that is one.
	Restater Restater
}

var proprietary = lazy.Regexp(`/(?:\w+\.)*(?:claude-|gpt-\d|o\d\b|gemini-|grok-)`)

// Proprietary reports whether only its maker's software serves the model, which takes calls and reasoning out of the text.
// It goes by the name, so that it holds behind a gateway too.
func (m Model) Proprietary() bool { return proprietary().MatchString(m.Name) }

// Through returns the same model with its calls made by another function.
func (m Model) Through(complete func(context.Context, Request) (Answer, error)) *Model {
	m.Client = clientFunc(complete)
	return &m
}

type clientFunc func(context.Context, Request) (Answer, error)

func (f clientFunc) Complete(ctx context.Context, req Request) (Answer, error) { return f(ctx, req) }

// A Request is a whole conversation. Equal leading Messages are always sent as
// equal bytes, apart from cache markers.
type Request struct {
	System   string
	Tools    []Tool
	Messages []Message
	// CacheKey is the same for every request of one conversation.
	CacheKey string
	// Tokens is about how large the request is, or zero if nobody has worked it out.
	Tokens int
	// OnText and OnArguments, if set, get the answer's text and the arguments of
	// its calls as they arrive.
	OnText, OnArguments func(delta string)
}

// ShowText passes a piece of the answer's text to OnText.
func (r Request) ShowText(delta string) {
	if delta != "" && r.OnText != nil {
		r.OnText(delta)
	}
}

// ShowArguments passes a piece of a call's arguments to OnArguments.
func (r Request) ShowArguments(delta string) {
	if delta != "" && r.OnArguments != nil {
		r.OnArguments(delta)
	}
}

// A Tool is something that the model may call.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"schema"`
}

// A Role says whose a [Message] is.
type Role string

// The two sides of a conversation.
const (
	User      Role = "user"
	Assistant Role = "assistant"
)

// A Message is one turn. A user turn has the Results of the calls before it,
// then Text, then Pictures. An assistant turn has Text and Calls. A turn with
// none of these is left off the wire.
type Message struct {
	Role     Role         `json:"role"`
	Text     string       `json:"text,omitempty"`
	Calls    []ToolCall   `json:"calls,omitempty"`
	Results  []ToolResult `json:"results,omitempty"`
	Pictures []Picture    `json:"pictures,omitempty"`
	// Raw is an assistant turn as its provider gave it, reasoning included.
	// When set, it is what the same format sends back.
	Raw json.RawMessage `json:"raw,omitempty"`
}

// A ToolCall is the model's request to run a tool.
type ToolCall struct {
	// ID is never empty, and unique within its Message.
	ID   string `json:"id"`
	Name string `json:"name"`
	// Arguments is what the model wrote, which may not be valid JSON.
	Arguments string `json:"arguments"`
}

// A ToolResult answers the [ToolCall] with the same ID.
type ToolResult struct {
	CallID   string    `json:"call_id"`
	Text     string    `json:"text"`
	IsError  bool      `json:"is_error,omitempty"`
	Pictures []Picture `json:"pictures,omitempty"`
}

// An Answer is the model's turn and what it used.
type Answer struct {
	Message Message
	Usage   Usage
	// Cut says that the answer hit the output limit. Its calls must be answered
	// with an error, not run.
	Cut bool
}

// Usage counts tokens. It is zero when the provider gave no count.
type Usage struct {
	// Prompt is the whole prompt, CacheRead and CacheWrite included.
	Prompt     int `json:"prompt_tokens"`
	CacheRead  int `json:"cache_read_tokens"`
	CacheWrite int `json:"cache_write_tokens"`
	// Output includes reasoning.
	Output int `json:"output_tokens"`
	// USD is what the provider says that the call cost, or zero.
	USD float64 `json:"-"`
}

// Plus returns the counts of both.
func (u Usage) Plus(other Usage) Usage {
	return Usage{
		Prompt: u.Prompt + other.Prompt, Output: u.Output + other.Output, USD: u.USD + other.USD,
		CacheRead: u.CacheRead + other.CacheRead, CacheWrite: u.CacheWrite + other.CacheWrite,
	}
}

// Cost returns what a call cost, by the model's price or else by the provider's word, if either is known.
func (m *Model) Cost(u Usage) (usd float64, known bool) {
	if m.Price != nil {
		return m.Price.Cost(u), true
	}
	return u.USD, u.USD > 0
}

// A Price is in US dollars per million tokens.
type Price struct {
	Input      float64 `json:"input"`
	Output     float64 `json:"output"`
	CacheRead  float64 `json:"cache_read"`
	CacheWrite float64 `json:"cache_write"`
}

// Cost is what u costs, in US dollars.
func (p Price) Cost(u Usage) float64 {
	fresh := max(u.Prompt-u.CacheRead-u.CacheWrite, 0)
	return (float64(fresh)*p.Input + float64(u.CacheRead)*p.CacheRead +
		float64(u.CacheWrite)*p.CacheWrite + float64(u.Output)*p.Output) / 1e6
}
