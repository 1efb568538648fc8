// Package mcptasks is the Tasks extension of MCP as it crosses the wire. The
// official SDK lacks it, and the hub's server and the runner's client share it.
package mcptasks

import (
	"encoding/base64"
	"encoding/json"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// Extension is the key under which clients and servers declare Tasks.
	Extension = "io.modelcontextprotocol/tasks"
	// Revision is the first of MCP to have the extension, and to need no "initialize".
	Revision = "2026-07-28"
	// Elicit is the one method of an [InputRequest] that Earshot sends or answers.
	Elicit = "elicitation/create"
)

// A Status is where a task stands.
type Status string

// The first two statuses may alternate; the rest are final.
const (
	Working       Status = "working"
	InputRequired Status = "input_required"
	Completed     Status = "completed"
	Failed        Status = "failed"
	Cancelled     Status = "cancelled"
)

// Final reports whether the status can change no more.
func (s Status) Final() bool { return s == Completed || s == Failed || s == Cancelled }

// A Task is a tool call that goes on after its request.
type Task[Result any] struct {
	ID            string `json:"taskId"`
	Status        Status `json:"status"`
	StatusMessage string `json:"statusMessage,omitempty"`
	Created       string `json:"createdAt"`
	Updated       string `json:"lastUpdatedAt"`
	// TTLMs is nil for a task that is kept for ever.
	TTLMs          *float64 `json:"ttlMs"`
	PollIntervalMs float64  `json:"pollIntervalMs,omitempty"`

	// At most one of these is set, by the status.
	InputRequests map[string]InputRequest `json:"inputRequests,omitempty"`
	Result        *Result                 `json:"result,omitempty"`
	Error         *jsonrpc.Error          `json:"error,omitempty"`
}

// Params are those of "tasks/*", and of "subscriptions/listen" and its acknowledgement.
type Params struct {
	mcp.ParamsBase
	TaskID         string            `json:"taskId,omitempty"`
	InputResponses map[string]Answer `json:"inputResponses,omitempty"`
	Notifications  *Subscription     `json:"notifications,omitempty"`
}

// A Subscription is what "subscriptions/listen" asks for, or was granted.
type Subscription struct {
	TaskIDs []string `json:"taskIds,omitempty"`
}

// An InputRequest is something that a server needs before it can go on.
type InputRequest struct {
	Method string   `json:"method"`
	Params Question `json:"params"`
}

// A Question asks for the fields of a flat JSON Schema. A runner stores the
// hash of its JSON, so that must not change.
type Question struct {
	Mode    string          `json:"mode,omitempty"`
	Message string          `json:"message"`
	Schema  json.RawMessage `json:"requestedSchema,omitempty"`
}

// An Answer is the reply to a [Question].
type Answer struct {
	// Action is "accept", "decline" or "cancel".
	Action  string         `json:"action"`
	Content map[string]any `json:"content,omitzero"`
}

// NameHeader repeats a request's task ID or tool name, for proxies to route by.
// The SDK knows it only for tools, and only unwrapped.
const NameHeader = "Mcp-Name"

const wrapStart, wrapEnd = "=?base64?", "?="

// EncodeHeader wraps a value that a header could not carry as it is.
func EncodeHeader(value string) string {
	plain := !strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' })
	if plain && value == strings.TrimSpace(value) && (!strings.HasPrefix(value, wrapStart) || !strings.HasSuffix(value, wrapEnd)) {
		return value
	}
	return wrapStart + base64.StdEncoding.EncodeToString([]byte(value)) + wrapEnd
}

// DecodeHeader undoes [EncodeHeader]. A broken wrapping gives "".
func DecodeHeader(value string) string {
	inner, opened := strings.CutPrefix(value, wrapStart)
	inner, closed := strings.CutSuffix(inner, wrapEnd)
	if !opened || !closed {
		return value
	}
	decoded, err := base64.StdEncoding.DecodeString(inner)
	if err != nil {
		return ""
	}
	return string(decoded)
}
