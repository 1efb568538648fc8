package mcpclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"earshot/internal/mcpwire"
	"earshot/internal/version"
)

const (
	// probeTime is how long a process may ignore "server/discover" before it is
	// taken for a server of an earlier revision.
	probeTime = 3 * time.Second
	// courtesyTime bounds a message whose failure changes nothing.
	courtesyTime = 2 * time.Second
	// maxUnanswered bounds a server's own requests, as each holds memory until it is answered.
	maxUnanswered = 64
)

var errFlood = fmt.Errorf("%w: over %d requests of its own at once", mcpwire.ErrJunk, maxUnanswered)

// A transport carries messages to one server.
type transport interface {
	// exchange sends a message, and returns the response if it is a request. What
	// the server says about that request meanwhile goes to heard, which must not block.
	exchange(ctx context.Context, m mcpwire.Message, header http.Header, heard func(mcpwire.Message)) (mcpwire.Message, error)
	lost() bool
	close()
}

// A session is a transport on which a revision has been agreed.
type session struct {
	transport
	options Options
	// legacy is the earlier revision in use, if one is.
	legacy             string
	lastID, unanswered atomic.Int64
	tools              atomic.Pointer[map[string]listedTool]
}

// A request is one call of a method.
type request struct {
	method string
	params mcpwire.Params
	header http.Header
	// endless lifts the client's patience.
	endless bool
	hooks   Hooks
	notice  func(mcpwire.Message)
}

func connect(ctx context.Context, o Options) (*session, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, o.Patience, silence(o.Patience))
	defer cancel()
	s := &session{options: o}
	if err := s.dial(); err != nil {
		return nil, err
	}
	if err := s.agree(ctx); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func silence(limit time.Duration) error { return fmt.Errorf("%w (%s)", ErrSilent, limit) }

func (s *session) dial() error {
	if s.options.Command == nil {
		s.transport = &remote{Options: s.options}
		return nil
	}
	p, err := startProcess(s.options.Command)
	if err == nil {
		s.transport = p
	}
	return err
}

// agree tries the newest revision first. Earlier servers refuse that in every
// possible way: with any error, with silence, or by exiting.
func (s *session) agree(ctx context.Context) error {
	probe := ctx
	if s.options.Command != nil {
		var cancel func()
		probe, cancel = context.WithTimeoutCause(ctx, min(probeTime, s.options.Patience/2), ErrSilent)
		defer cancel()
	}
	refusal := s.discover(probe)
	if refusal == nil || ctx.Err() != nil || errors.Is(refusal, ErrUnreachable) || errors.Is(refusal, errDenied) {
		return refusal
	}
	if s.lost() {
		s.close()
		if err := s.dial(); err != nil {
			return err
		}
	}
	err := s.initialize(ctx)
	if _, refused := errors.AsType[*mcpwire.Error](err); refused && errors.Is(refusal, ErrSilent) {
		// It is a new server that was slow to start.
		s.legacy = ""
		return s.discover(ctx)
	}
	return err
}

func (s *session) discover(ctx context.Context) error {
	var found struct{ SupportedVersions []string }
	if err := s.do(ctx, request{method: "server/discover"}, &found); err != nil {
		return err
	}
	if slices.Contains(found.SupportedVersions, mcpwire.Version) {
		return nil
	}
	return fmt.Errorf("does not speak revision %s of MCP", mcpwire.Version)
}

func (s *session) initialize(ctx context.Context) error {
	s.legacy = mcpwire.LastLegacy
	var agreed struct{ ProtocolVersion string }
	err := s.do(ctx, request{method: "initialize", params: mcpwire.Params{
		ProtocolVersion: s.legacy, ClientInfo: self(), Capabilities: &mcpwire.Capabilities{Elicitation: map[string]any{}},
	}}, &agreed)
	if err != nil {
		return err
	}
	if s.legacy = agreed.ProtocolVersion; !mcpwire.Legacy(s.legacy) {
		return fmt.Errorf("speaks revision %.40q of MCP, and Earshot only %q; upgrade one of them", s.legacy, mcpwire.Versions)
	}
	return s.tell(ctx, mcpwire.Request(nil, "notifications/initialized", struct{}{}))
}

func self() *mcpwire.Peer { return &mcpwire.Peer{Name: "earshot", Version: version.String()} }

// do makes a request and reads its result.
func (s *session) do(ctx context.Context, r request, result any) error {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	if !r.endless {
		var cancel func()
		ctx, cancel = context.WithTimeoutCause(ctx, s.options.Patience, silence(s.options.Patience))
		defer cancel()
	}
	m, header := s.frame(r)
	answer, err := s.exchange(ctx, m, header, func(heard mcpwire.Message) {
		if err := s.hear(ctx, r, heard); err != nil {
			abort(err)
		}
	})
	// In the newest revision, closing an HTTP request is what cancels it.
	if err != nil && ctx.Err() != nil && r.endless && (s.legacy != "" || s.options.Command != nil) {
		courtesy, cancel := context.WithTimeout(context.WithoutCancel(ctx), courtesyTime)
		defer cancel()
		_ = s.tell(courtesy, mcpwire.Request(nil, "notifications/cancelled", mcpwire.Params{RequestID: m.ID}))
	}
	switch {
	case errors.Is(err, errFlood):
		s.close()
		return err
	case err != nil:
		return err
	case answer.Error != nil:
		return answer.Error
	}
	if err := json.Unmarshal(answer.Result, result); err != nil {
		return fmt.Errorf("%w in answer to %s: %w", mcpwire.ErrJunk, r.method, err)
	}
	return nil
}

func (s *session) frame(r request) (mcpwire.Message, http.Header) {
	id := json.RawMessage(strconv.FormatInt(s.lastID.Add(1), 10))
	if s.legacy == "" {
		r.params.Meta = mcpwire.Meta{Version: mcpwire.Version, Client: self(), Capabilities: &mcpwire.Capabilities{
			Elicitation: map[string]any{"form": struct{}{}}, Extensions: mcpwire.TasksExtension(),
		}}
	}
	if r.hooks.Progress != nil {
		r.params.Meta.ProgressToken = id
	}
	m := mcpwire.Request(id, r.method, r.params)
	header := s.header(m)
	for name := range r.header {
		header.Set(name, r.header.Get(name))
	}
	return m, header
}

func (s *session) header(m mcpwire.Message) http.Header {
	header := mcpwire.Headers(m)
	if s.legacy != "" && m.Method != "initialize" {
		header.Set(mcpwire.HeaderVersion, s.legacy)
	}
	return header
}

// tell sends a notification or a response.
func (s *session) tell(ctx context.Context, m mcpwire.Message) error {
	_, err := s.exchange(ctx, m, s.header(m), nil)
	return err
}

func (s *session) hear(ctx context.Context, r request, m mcpwire.Message) error {
	switch {
	case m.IsRequest() && s.unanswered.Load() >= maxUnanswered:
		return errFlood
	case m.IsRequest():
		// Only an earlier revision asks in the middle of a call.
		s.unanswered.Add(1)
		go func() {
			defer s.unanswered.Add(-1)
			_ = s.tell(ctx, r.hooks.reply(ctx, m))
		}()
	case m.Method == "notifications/progress":
		r.hooks.progress(progressLine(m.Params))
	case r.notice != nil:
		r.notice(m)
	}
	return nil
}

func progressLine(params json.RawMessage) string {
	var p struct {
		Progress, Total float64
		Message         string
	}
	switch err := json.Unmarshal(params, &p); {
	case err != nil || p.Message != "":
		return p.Message
	case p.Total > 0:
		return fmt.Sprintf("%v of %v", p.Progress, p.Total)
	}
	return fmt.Sprint(p.Progress)
}
