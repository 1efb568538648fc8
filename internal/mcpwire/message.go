// Package mcpwire is the Model Context Protocol as it crosses the wire: what
// the hub's server and the runner's client both need, and no behaviour of either.
//
// It covers tools and the Tasks extension, in revision [Version] and in the
// earlier revisions that open with "initialize".
package mcpwire

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// Version is the revision in which every request stands alone.
const Version = "2026-07-28"

// LastLegacy is the newest revision that opens with "initialize".
const LastLegacy = "2025-11-25"

// Versions lists the revisions that Earshot speaks, newest first.
var Versions = []string{Version, LastLegacy, "2025-06-18", "2025-03-26", "2024-11-05"}

// Legacy reports whether a version is a known one from before [Version].
func Legacy(version string) bool { return slices.Contains(Versions[1:], version) }

// The codes of an [Error].
const (
	CodeParse          = -32700
	CodeInvalidRequest = -32600
	CodeUnknownMethod  = -32601
	CodeInvalidParams  = -32602
	CodeInternal       = -32603
	CodeHeader         = -32020
	CodeCapability     = -32021
	CodeVersion        = -32022
)

// An Error is a JSON-RPC error.
type Error struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
	Data    any    `json:"data,omitempty"`
}

// Errorf makes an [Error] with no data.
func Errorf(code int, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return fmt.Sprintf("%s (MCP error %d)", e.Message, e.Code) }

// HasCode reports whether err is an [Error] with one of the codes.
func HasCode(err error, codes ...int) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && slices.Contains(codes, e.Code)
}

// A Message is a request, a notification or a response.
type Message struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  json.RawMessage `json:"params,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   *Error          `json:"error,omitempty"`
}

// Request makes a request, or a notification if id is nil.
func Request(id json.RawMessage, method string, params any) Message {
	return Message{JSONRPC: "2.0", ID: id, Method: method, Params: JSON(params)}
}

// Response makes the answer to a request.
func Response(id json.RawMessage, result any) Message {
	return Message{JSONRPC: "2.0", ID: id, Result: JSON(result)}
}

// Failure makes the answer to a request that failed. Its id may be unknown.
func Failure(id json.RawMessage, err *Error) Message {
	return Message{JSONRPC: "2.0", ID: id, Error: err}
}

// JSON encodes a value that is known to be encodable.
func JSON(value any) json.RawMessage {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

// Parse reads one message.
func Parse(data []byte) (m Message, _ *Error) {
	err := json.Unmarshal(data, &m)
	if _, broken := errors.AsType[*json.SyntaxError](err); broken {
		return Message{}, Errorf(CodeParse, "this is not JSON: %v", err)
	}
	if err != nil || m.JSONRPC != "2.0" || m.Method == "" && m.Result == nil && m.Error == nil {
		return Message{}, Errorf(CodeInvalidRequest, "this is not one JSON-RPC 2.0 message; send each by itself, not in a batch")
	}
	return m, nil
}

// IsRequest reports whether the message expects an answer.
func (m Message) IsRequest() bool { return m.Method != "" && m.ID != nil }

// Read returns the message's parameters.
func (m Message) Read() (p Params, err error) {
	if m.Params != nil {
		err = json.Unmarshal(m.Params, &p)
	}
	return p, err
}

// Params has the parameters of every method that Earshot uses.
type Params struct {
	Meta Meta `json:"_meta,omitzero"`

	Name           string                   `json:"name,omitempty"`
	Arguments      json.RawMessage          `json:"arguments,omitempty"`
	Cursor         string                   `json:"cursor,omitempty"`
	TaskID         string                   `json:"taskId,omitempty"`
	InputResponses map[string]InputResponse `json:"inputResponses,omitempty"`
	RequestState   *string                  `json:"requestState,omitempty"`
	Notifications  *Subscription            `json:"notifications,omitempty"`
	RequestID      json.RawMessage          `json:"requestId,omitempty"`
	ProgressToken  json.RawMessage          `json:"progressToken,omitempty"`

	// The rest belongs to the earlier revisions.
	ProtocolVersion string          `json:"protocolVersion,omitempty"`
	Capabilities    *Capabilities   `json:"capabilities,omitempty"`
	ClientInfo      *Peer           `json:"clientInfo,omitempty"`
	Task            json.RawMessage `json:"task,omitempty"`
}

// Meta is the "_meta" of parameters and results.
type Meta struct {
	Version        string          `json:"io.modelcontextprotocol/protocolVersion,omitempty"`
	Capabilities   *Capabilities   `json:"io.modelcontextprotocol/clientCapabilities,omitempty"`
	Client         *Peer           `json:"io.modelcontextprotocol/clientInfo,omitempty"`
	Server         *Peer           `json:"io.modelcontextprotocol/serverInfo,omitempty"`
	SubscriptionID json.RawMessage `json:"io.modelcontextprotocol/subscriptionId,omitempty"`
	ProgressToken  json.RawMessage `json:"progressToken,omitempty"`
}

// A Peer names a client or a server.
type Peer struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// Capabilities is what a client or a server declares.
type Capabilities struct {
	Tools       map[string]any `json:"tools,omitzero"`
	Elicitation map[string]any `json:"elicitation,omitzero"`
	Extensions  map[string]any `json:"extensions,omitzero"`
}

// TasksExtension declares Tasks, as the Extensions of [Capabilities].
func TasksExtension() map[string]any { return map[string]any{tasksKey: struct{}{}} }

const tasksKey = "io.modelcontextprotocol/tasks"

// Tasks reports whether the Tasks extension is declared.
func (c Capabilities) Tasks() bool { return c.Extensions[tasksKey] != nil }

// Forms reports whether a client can be asked to fill in a form.
func (c Capabilities) Forms() bool {
	return c.Elicitation != nil && (len(c.Elicitation) == 0 || c.Elicitation["form"] != nil)
}

// A Subscription is what "subscriptions/listen" asks for, or was granted.
type Subscription struct {
	TaskIDs []string `json:"taskIds,omitempty"`
}
