package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"earshot/internal/mcptasks"
	"earshot/internal/version"
)

const (
	// probeTime is how long a process may ignore "server/discover" before it is
	// taken for a server of an earlier revision.
	probeTime = 3 * time.Second
	// lastLegacy is the newest revision that opens with "initialize".
	lastLegacy = "2025-11-25"
)

// A transport carries the SDK's messages, and shows each [request] its own.
type transport interface {
	mcp.Transport
	// explain says what an error of the SDK stands for. Its own text may quote the
	// address, which can hold a key, or a secret cut in two, which would pass redaction.
	explain(ctx context.Context, err error) error
	lost() bool
}

// A session is the SDK's, on one process or one address.
type session struct {
	transport
	options Options
	sdk     *mcp.ClientSession
	// refusal is why "server/discover" failed, and failure why "initialize" did.
	refusal, failure error
	tools            atomic.Pointer[map[string]listedTool]
}

// connect has the SDK try the newest revision, and then an earlier one. A process
// gets a second start if the first try made it exit, or came before it was ready.
func connect(ctx context.Context, o Options) (*session, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, o.Timeout, silence(o.Timeout))
	defer cancel()
	s := &session{options: o}
	err := s.open(ctx, mcptasks.Revision, min(probeTime, o.Timeout/2))
	switch _, refused := errors.AsType[*jsonrpc.Error](err); {
	case errors.Is(err, ErrExited):
		err = s.open(ctx, lastLegacy, o.Timeout)
	case refused && errors.Is(s.refusal, ErrSilent):
		err = s.open(ctx, mcptasks.Revision, o.Timeout)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

func silence(limit time.Duration) error { return fmt.Errorf("%w (%s)", ErrSilent, limit) }

func (s *session) open(ctx context.Context, revision string, probe time.Duration) (err error) {
	if s.options.Command == nil {
		s.transport, probe = &remote{Options: s.options}, s.options.Timeout
	} else if s.transport, err = startProcess(s.options.Command); err != nil {
		return err
	}
	capabilities := &mcp.ClientCapabilities{Elicitation: &mcp.ElicitationCapabilities{Form: &mcp.FormElicitationCapabilities{}}}
	capabilities.AddExtension(mcptasks.Extension, nil)
	client := mcp.NewClient(&mcp.Implementation{Name: "earshot", Version: version.String()}, &mcp.ClientOptions{Capabilities: capabilities})
	for _, method := range []string{"tasks/get", "tasks/update", "tasks/cancel", "tasks/result"} {
		_ = mcp.AddSendingCustomMethod[*params, *mcp.ResultBase](client, method) // It fails only for a standard method.
	}
	client.AddSendingMiddleware(s.watchHandshake(probe))
	s.failure = fmt.Errorf("speaks none of the revisions %q of MCP; upgrade it or Earshot", mcp.SupportedProtocolVersions())
	if s.sdk, err = client.Connect(ctx, s.transport, &mcp.ClientSessionOptions{ProtocolVersion: revision}); err != nil {
		return s.failure
	}
	return nil
}

// watchHandshake bounds "server/discover", which some earlier servers ignore, and
// keeps the SDK from taking an outage for a sign of such a server.
func (s *session) watchHandshake(probe time.Duration) mcp.Middleware {
	return func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			outcome := &s.failure
			switch {
			case requestOf(ctx) != nil:
				return next(ctx, method, req)
			case method == "server/discover":
				var cancel func()
				ctx, cancel = context.WithTimeoutCause(ctx, probe, ErrSilent)
				defer cancel()
				outcome = &s.refusal
			case errors.Is(s.refusal, ErrUnreachable) || errors.Is(s.refusal, ErrDenied):
				s.failure = s.refusal
				return nil, s.refusal
			}
			result, err := next(ctx, method, req)
			if err != nil {
				*outcome = s.explain(ctx, err)
			}
			return result, err
		}
	}
}

func (s *session) legacy() bool { return s.sdk.InitializeResult().ProtocolVersion != mcptasks.Revision }
