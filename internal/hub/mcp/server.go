// Package mcp serves Earshot's jobs, memory and Workers to other agents.
//
// A [Server] is the official SDK's, with scopes and the Tasks extension added.
// [New] fills one with Earshot's tools. It keeps no session and no state outside
// the store, so any hub can answer any request, and a task outlives a restart.
// The request's context must carry its principal.
package mcp

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"earshot/internal/hub/store"
	"earshot/internal/mcptasks"
	"earshot/internal/record"
	"earshot/internal/version"
)

// cacheMs is how long a client may keep what changes only with Earshot's version.
const cacheMs = 300_000

// A Server answers at /mcp.
type Server struct {
	db      *store.DB
	kinds   map[string]Kind
	tools   []Spec
	sdk     *sdk.Server
	handler http.Handler
}

// NewServer returns a Server with no tools yet: see [AddTool]. Kinds has what a
// task can stand for, by a name that is stored with it.
func NewServer(db *store.DB, instructions string, kinds map[string]Kind) *Server {
	capabilities := &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}}
	capabilities.AddExtension(mcptasks.Extension, nil)
	s := &Server{db: db, kinds: kinds}
	s.sdk = sdk.NewServer(&sdk.Implementation{Name: "earshot", Version: version.String()}, &sdk.ServerOptions{
		Instructions: instructions, Capabilities: capabilities,
		SetCacheable: func(_ context.Context, _ sdk.Request, c *sdk.Cacheable) { c.TTLMs, c.CacheScope = cacheMs, "private" },
	})
	s.sdk.AddReceivingMiddleware(guard, s.extend)
	// These fail only for the name of a standard method.
	_ = sdk.AddReceivingCustomMethod(s.sdk, "tasks/get", s.getTask)
	_ = sdk.AddReceivingCustomMethod(s.sdk, "tasks/update", s.updateTask)
	_ = sdk.AddReceivingCustomMethod(s.sdk, "tasks/cancel", s.cancelTask)
	s.handler = sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return s.sdk }, &sdk.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true,
		// It would refuse the Host of a reverse proxy on this machine. ServeHTTP checks Origin instead.
		DisableLocalhostProtection: true,
	})
	return s
}

// extend steps in where scopes or Tasks change a standard method.
func (s *Server) extend(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
		if listen, ok := req.(*sdk.SubscriptionsListenRequest); ok {
			return s.listen(ctx, listen.Session)
		}
		result, err := next(ctx, method, req)
		if err != nil {
			return nil, err
		}
		switch result := result.(type) {
		case *sdk.ListToolsResult:
			result.Tools = s.allowed(ctx, result.Tools)
		case *sdk.CallToolResult:
			if task, ok := result.StructuredContent.(*taskResult); ok {
				return task, nil
			}
		}
		return result, nil
	}
}

// guard ends a method with its HTTP request, and keeps a fault's details in the
// log. The SDK runs methods on goroutines of its own, where a panic would end the hub.
func guard(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, req sdk.Request) (result sdk.Result, err error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(postOf(ctx).Context(), cancel)()
		defer func() {
			if fault := recover(); fault != nil {
				err = fmt.Errorf("panic: %v\n%s", fault, debug.Stack())
			}
			if err != nil {
				result, err = nil, errorOf(ctx, err)
			}
		}()
		return next(ctx, method, req)
	}
}

func errorOf(ctx context.Context, err error) *jsonrpc.Error {
	if failure, ok := errors.AsType[*jsonrpc.Error](err); ok {
		return failure
	}
	if record.Refused(err) {
		return errorf(jsonrpc.CodeInvalidParams, "%v", err)
	}
	if ctx.Err() == nil {
		slog.Error("an MCP request failed", "error", err)
	}
	return errorf(jsonrpc.CodeInternalError, "Earshot could not do this now; its log says why")
}

func errorf(code int64, format string, args ...any) *jsonrpc.Error {
	return &jsonrpc.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}
