package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"earshot/internal/mcptasks"
	"earshot/internal/public"
	"earshot/internal/record"
)

// MaxRequest is the most bytes in a request.
const MaxRequest = 1 << 20

var (
	coreMethods = []string{"initialize", "ping", "server/discover", "tools/list", "tools/call"}
	taskMethods = []string{"tasks/get", "tasks/update", "tasks/cancel", "subscriptions/listen"}
)

// A post is an HTTP request, with what the SDK does not hand to a method.
type post struct {
	*http.Request
	w       http.ResponseWriter
	message jsonrpc.Request
	params  mcptasks.Params
}

type postKey struct{}

func postOf(ctx context.Context) *post { return ctx.Value(postKey{}).(*post) }

// ServeHTTP applies Earshot's own rules, and leaves those of the protocol to the SDK.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p := &post{w: w}
	p.Request = r.Clone(context.WithValue(r.Context(), postKey{}, p))
	if status, refusal := p.read(); refusal != nil {
		p.refuse(status, refusal)
		return
	}
	if !p.message.IsCall() {
		// There is no session for it to change.
		w.WriteHeader(http.StatusAccepted)
		return
	}
	if status, refusal := p.checkMethod(); refusal != nil {
		p.refuse(status, refusal)
		return
	}
	s.handler.ServeHTTP(w, p.Request)
}

func (p *post) read() (status int, refusal *jsonrpc.Error) {
	const invalid = jsonrpc.CodeInvalidRequest
	if origin := p.Header.Get("Origin"); origin != "" && !onLoopback(origin) {
		return http.StatusForbidden, errorf(invalid, "web pages of other sites may not call /mcp; use a client that sends no Origin")
	}
	if p.Method != http.MethodPost {
		p.w.Header().Set("Allow", http.MethodPost)
		return http.StatusMethodNotAllowed, errorf(invalid, `/mcp takes only POST; choose the transport "streamable HTTP", not SSE`)
	}
	body, _ := io.ReadAll(io.LimitReader(p.Body, MaxRequest+1)) // One that is cut off is not JSON.
	if len(body) > MaxRequest {
		return http.StatusRequestEntityTooLarge, errorf(invalid, "the request is over the limit of %d MiB", MaxRequest>>20)
	}
	if !json.Valid(body) {
		return http.StatusBadRequest, errorf(jsonrpc.CodeParseError, "this is not JSON")
	}
	message, err := jsonrpc.DecodeMessage(body)
	if err != nil {
		return http.StatusBadRequest, errorf(invalid, "this is not one JSON-RPC 2.0 message; send each by itself, not in a batch")
	}
	if request, ok := message.(*jsonrpc.Request); ok {
		p.message = *request
		_ = json.Unmarshal(request.Params, &p.params) // The SDK refuses a wrong shape.
	}
	p.Body = io.NopCloser(bytes.NewReader(body))
	// The SDK would refuse a script that leaves these out, and any wrapped header.
	p.Header.Set("Content-Type", "application/json")
	p.Header.Set("Accept", "*/*")
	for _, name := range []string{"Mcp-Method", mcptasks.NameHeader} {
		p.Header.Set(name, mcptasks.DecodeHeader(p.Header.Get(name)))
	}
	return 0, nil
}

// onLoopback does not compare with Host, which DNS rebinding would match.
func onLoopback(origin string) bool {
	parsed, err := url.Parse(origin)
	return err == nil && public.Loopback(parsed.Hostname())
}

func (p *post) checkMethod() (status int, refusal *jsonrpc.Error) {
	method := p.message.Method
	asked, _ := p.params.Meta[sdk.MetaKeyProtocolVersion].(string)
	unknown := errorf(jsonrpc.CodeMethodNotFound, "there is no method %q; Earshot offers tools and Tasks", record.Line(method, 60))
	switch {
	case slices.Contains(coreMethods, method):
	case max(asked, p.Header.Get("MCP-Protocol-Version")) < mcptasks.Revision:
		// To an earlier client, 404 would mean a lost session.
		return http.StatusOK, unknown
	case !slices.Contains(taskMethods, method):
		return http.StatusNotFound, unknown
	case p.params.TaskID == "" && strings.HasPrefix(method, "tasks/"):
		return http.StatusBadRequest, errorf(jsonrpc.CodeInvalidParams, "give params.taskId")
	case p.params.TaskID != "" && p.params.TaskID != p.Header.Get(mcptasks.NameHeader):
		return http.StatusBadRequest, errorf(sdk.CodeHeaderMismatch, "the header %s must repeat params.taskId", mcptasks.NameHeader)
	}
	return 0, nil
}

func (p *post) refuse(status int, refusal *jsonrpc.Error) {
	body, _ := jsonrpc.EncodeMessage(&jsonrpc.Response{ID: p.message.ID, Error: refusal})
	p.w.Header().Set("Content-Type", "application/json")
	p.w.WriteHeader(status)
	_, _ = p.w.Write(body)
}
