package mcpclient

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"earshot/internal/mcptasks"
)

// params are those of every method that the client calls.
type params struct {
	mcptasks.Params
	Cursor       string          `json:"cursor,omitempty"`
	Name         string          `json:"name,omitempty"`
	Arguments    json.RawMessage `json:"arguments,omitempty"`
	RequestState *string         `json:"requestState,omitempty"`
	// Task asks for an experimental task of 2025-11-25.
	Task *struct{} `json:"task,omitempty"`
}

// A request is one call after the handshake. It reaches the transport in the
// context, and takes the server's messages there, before the SDK can: that drops
// a task's ID and notifications, cannot tell which call a question is for, and
// panics at some messages that lack params.
type request struct {
	method string
	params params
	header http.Header
	// endless lifts the client's timeout.
	endless bool
	hooks   Hooks
	// notice gets the server's notifications, which over stdio include those for other requests.
	notice   func(*jsonrpc.Request)
	response *jsonrpc.Response
}

type requestKey struct{}

// requestOf returns nil during the handshake.
func requestOf(ctx context.Context) *request {
	r, _ := ctx.Value(requestKey{}).(*request)
	return r
}

// keep stores a response, and returns what the SDK gets in its place.
func (r *request) keep(id jsonrpc.ID, response *jsonrpc.Response) *jsonrpc.Response {
	if response.ID = id; r == nil {
		return response
	}
	r.response = response
	return &jsonrpc.Response{ID: id, Result: json.RawMessage("{}")}
}

func (r *request) notify(m *jsonrpc.Request) {
	if r != nil && r.notice != nil {
		r.notice(m)
	}
}

// reply answers a request from a server of an earlier revision.
func (r *request) reply(ctx context.Context, m *jsonrpc.Request) *jsonrpc.Response {
	input, hooks := mcptasks.InputRequest{Method: m.Method}, Hooks{}
	if m.Method == "ping" {
		return &jsonrpc.Response{ID: m.ID, Result: json.RawMessage("{}")}
	}
	if m.Method != mcptasks.Elicit || json.Unmarshal(m.Params, &input.Params) != nil {
		refusal := &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "Earshot answers only ping and form elicitation"}
		return &jsonrpc.Response{ID: m.ID, Error: refusal}
	}
	if r != nil {
		hooks = r.hooks
	}
	key, _ := json.Marshal(m.ID.Raw())
	answer, err := hooks.ask(ctx, string(key), input)
	if err != nil {
		answer = mcptasks.Answer{Action: "cancel"}
	}
	result, err := json.Marshal(answer)
	return &jsonrpc.Response{ID: m.ID, Result: result, Error: err}
}

// do makes a request and reads its result.
func (s *session) do(ctx context.Context, r request, result any) error {
	ctx, cancel := context.WithCancel(context.WithValue(ctx, requestKey{}, &r))
	defer cancel()
	if !r.endless {
		ctx, cancel = context.WithTimeoutCause(ctx, s.options.Timeout, silence(s.options.Timeout))
		defer cancel()
	}
	_, err := mcp.CallCustomMethod[*params, mcp.Result](ctx, s.sdk, r.method, &r.params)
	switch {
	case r.response == nil:
		return s.explain(ctx, err)
	case r.response.Error != nil:
		return serversOwn(r.response.Error)
	}
	if err := json.Unmarshal(r.response.Result, result); err != nil {
		return fmt.Errorf("%w in answer to %s: %w", ErrJunk, r.method, err)
	}
	return nil
}
