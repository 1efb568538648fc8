// Package mcp serves Earshot's jobs, memory and Workers to other agents.
//
// A [Server] is the protocol: streamable HTTP, both generations of it, and the
// Tasks extension. [New] fills one with Earshot's tools. It keeps no session
// and no state outside the store, so any hub can answer any request, and a
// task outlives a restart. The request's context must carry its principal.
package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"

	"earshot/internal/hub/store"
	"earshot/internal/mcpwire"
	"earshot/internal/record"
	"earshot/internal/version"
)

// MaxRequest is the most bytes in a request.
const MaxRequest = 1 << 20

// A Server answers at /mcp.
type Server struct {
	DB           *store.DB
	Instructions string
	Tools        []Tool
	// Kinds has what a task can stand for, by a name that is stored with it.
	Kinds map[string]Kind
}

// A request is a message that has passed the checks of its revision.
type request struct {
	mcpwire.Params
	id     json.RawMessage
	method string
	legacy bool
	// client is empty for an earlier revision, which declares nothing per request.
	client mcpwire.Capabilities
}

// fields is a result before the fields that every result has are added.
type fields = map[string]any

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m, status, bad := receive(w, r)
	if bad != nil {
		send(w, status, mcpwire.Failure(nil, bad))
		return
	}
	if !m.IsRequest() {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	req, bad := admit(m, r.Header)
	if bad != nil {
		send(w, http.StatusBadRequest, mcpwire.Failure(m.ID, bad))
		return
	}
	var err error
	if req.method == "subscriptions/listen" && !req.legacy {
		err = s.listen(r.Context(), w, req)
	} else {
		var result any
		if result, err = s.answer(r.Context(), req); err == nil {
			send(w, http.StatusOK, req.response(result))
		}
	}
	if err != nil {
		failure := errorOf(r.Context(), err)
		send(w, req.statusOf(failure), mcpwire.Failure(m.ID, failure))
	}
}

func receive(w http.ResponseWriter, r *http.Request) (m mcpwire.Message, status int, bad *mcpwire.Error) {
	if origin := r.Header.Get("Origin"); origin != "" && !onLoopback(origin) {
		return m, http.StatusForbidden, mcpwire.Errorf(mcpwire.CodeInvalidRequest, "web pages of other sites may not call /mcp; use a client that sends no Origin")
	}
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return m, http.StatusMethodNotAllowed, mcpwire.Errorf(mcpwire.CodeInvalidRequest, `/mcp takes only POST; choose the transport "streamable HTTP", not SSE`)
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, MaxRequest))
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return m, http.StatusRequestEntityTooLarge, mcpwire.Errorf(mcpwire.CodeInvalidRequest, "the request is over the limit of %d MiB", MaxRequest>>20)
	}
	m, bad = mcpwire.Parse(body)
	return m, http.StatusBadRequest, bad
}

// onLoopback does not compare with Host, which DNS rebinding would match.
func onLoopback(origin string) bool {
	parsed, err := url.Parse(origin)
	if err != nil {
		return false
	}
	address, _ := netip.ParseAddr(parsed.Hostname())
	return parsed.Hostname() == "localhost" || address.IsLoopback()
}

// admit tells the revisions apart, and checks what the newest demands.
func admit(m mcpwire.Message, header http.Header) (request, *mcpwire.Error) {
	params, err := m.Read()
	if err != nil {
		return request{}, mcpwire.Errorf(mcpwire.CodeInvalidParams, "the params have the wrong shape: %s", record.Line(err.Error(), 200))
	}
	req := request{Params: params, id: m.ID, method: m.Method}
	announced, asked := header.Get(mcpwire.HeaderVersion), params.Meta.Version
	switch {
	case m.Method == "initialize", mcpwire.Legacy(asked), asked == "" && (announced == "" || mcpwire.Legacy(announced)):
		req.legacy = true
		return req, nil
	case asked == "" && announced != mcpwire.Version:
		return req, unsupported(announced)
	case asked == "" || params.Meta.Capabilities == nil:
		return req, mcpwire.Errorf(mcpwire.CodeInvalidParams, "params._meta needs io.modelcontextprotocol/protocolVersion and io.modelcontextprotocol/clientCapabilities")
	}
	expected := mcpwire.Headers(m)
	for _, name := range []string{mcpwire.HeaderVersion, mcpwire.HeaderMethod, mcpwire.HeaderName} {
		if want := mcpwire.DecodeHeader(expected.Get(name)); want != "" && mcpwire.DecodeHeader(header.Get(name)) != want {
			return req, mcpwire.Errorf(mcpwire.CodeHeader, "the header %s must say %q, as the body does", name, record.Line(want, 100))
		}
	}
	if asked != mcpwire.Version {
		return req, unsupported(asked)
	}
	req.client = *params.Meta.Capabilities
	return req, nil
}

func unsupported(asked string) *mcpwire.Error {
	return &mcpwire.Error{
		Code: mcpwire.CodeVersion, Message: "this revision of MCP is not supported; use " + mcpwire.Version,
		Data: fields{"supported": mcpwire.Versions, "requested": record.Line(asked, 100)},
	}
}

// cacheMs is how long a client may keep what changes only with Earshot's version.
const cacheMs = 300_000

func (s *Server) answer(ctx context.Context, req request) (any, error) {
	switch {
	case req.method == "tools/call":
		return s.call(ctx, req)
	case req.method == "tools/list":
		return fields{"tools": s.list(ctx), "ttlMs": cacheMs, "cacheScope": "private"}, nil
	case req.legacy && req.method == "initialize":
		agreed := mcpwire.LastLegacy
		if mcpwire.Legacy(req.ProtocolVersion) {
			agreed = req.ProtocolVersion
		}
		return fields{"protocolVersion": agreed, "capabilities": mcpwire.Capabilities{Tools: fields{}}, "serverInfo": self(), "instructions": s.Instructions}, nil
	case req.legacy && req.method == "ping":
		return fields{}, nil
	case req.legacy:
	case req.method == "server/discover":
		return fields{
			"supportedVersions": mcpwire.Versions, "instructions": s.Instructions, "ttlMs": cacheMs, "cacheScope": "private",
			"capabilities": mcpwire.Capabilities{Tools: fields{}, Extensions: mcpwire.TasksExtension()},
		}, nil
	case req.method == "tasks/get":
		return s.getTask(ctx, req)
	case req.method == "tasks/update":
		return fields{}, s.updateTask(ctx, req)
	case req.method == "tasks/cancel":
		return fields{}, s.cancelTask(ctx, req)
	}
	return nil, mcpwire.Errorf(mcpwire.CodeUnknownMethod, "there is no method %q; Earshot offers tools and Tasks", record.Line(req.method, 60))
}

func self() *mcpwire.Peer { return &mcpwire.Peer{Name: "earshot", Version: version.String()} }

func (req request) response(result any) mcpwire.Message {
	if req.legacy {
		return mcpwire.Response(req.id, result)
	}
	return mcpwire.Response(req.id, merged(fields{"resultType": mcpwire.ResultComplete, "_meta": mcpwire.Meta{Server: self()}}, result))
}

// merged lays the fields of JSON objects over each other.
func merged(objects ...any) map[string]json.RawMessage {
	all := map[string]json.RawMessage{}
	for _, object := range objects {
		_ = json.Unmarshal(mcpwire.JSON(object), &all)
	}
	return all
}

// statusOf never gives an earlier client 404, which would mean a lost session.
func (req request) statusOf(failure *mcpwire.Error) int {
	switch {
	case req.legacy:
	case failure.Code == mcpwire.CodeUnknownMethod:
		return http.StatusNotFound
	case failure.Code == mcpwire.CodeCapability:
		return http.StatusBadRequest
	case failure.Code == mcpwire.CodeInternal:
		return http.StatusServiceUnavailable
	}
	return http.StatusOK
}

func errorOf(ctx context.Context, err error) *mcpwire.Error {
	if failure, ok := errors.AsType[*mcpwire.Error](err); ok {
		return failure
	}
	if record.Refused(err) {
		return mcpwire.Errorf(mcpwire.CodeInvalidParams, "%v", err)
	}
	if ctx.Err() == nil {
		slog.Error("an MCP request failed", "error", err)
	}
	return mcpwire.Errorf(mcpwire.CodeInternal, "Earshot could not do this now; its log says why")
}

func send(w http.ResponseWriter, status int, m mcpwire.Message) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(m)
}
