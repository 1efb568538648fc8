// Package modeltest stands in for a model provider, in every wire format.
//
// Serve the result of [New] and point a provider's base_url at it. A [Script]
// plays the model. The server refuses what real providers refuse, and shares no
// code with the adapters that it checks. A test should end by asserting that
// [Server.Refusals] is empty.
package modeltest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"earshot/internal/hub/model"
	"earshot/internal/sleep"
)

const maxBody = 32 << 20

// A Server is an [http.Handler] for paths that end in /chat/completions,
// /responses, /messages and /embeddings. Set its fields before it serves.
type Server struct {
	// Key, if set, must come with every request.
	Key string
	// Models, if set, are the only model names that exist.
	Models []string
	// Discard keeps no record of requests, for long benchmarks.
	Discard bool

	script Script
	limit  atomic.Int64
	serial atomic.Int64
	cache  cache

	mu       sync.Mutex
	requests []Request
	refusals []string
}

// New returns a Server that answers by script.
func New(script Script) *Server { return &Server{script: script} }

// SetContextLimit refuses prompts of more than tokens. Zero lifts the limit.
func (s *Server) SetContextLimit(tokens int) { s.limit.Store(int64(tokens)) }

// Requests returns the requests that reached the script, in order of arrival.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Refusals returns each error that the server gave of its own accord,
// overflows included. Faults that the script asked for are not among them.
func (s *Server) Refusals() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.refusals)
}

// An exchange is one request, and its answer, in one format.
type exchange interface {
	// read checks the body and describes it in p.
	read(body object, p *prompt) *refusal
	overflow(tokens, limit int) *refusal
	errorBody(r *refusal) object
	// content streams the turn, and finish ends it.
	content(out *stream, reply Reply, usage model.Usage)
	finish(out *stream, reply Reply, usage model.Usage)
	overloaded(out *stream, message string)
	keepAlive(out *stream)
}

type refusal struct {
	status        int
	code, message string
}

func invalid(format string, args ...any) *refusal {
	return &refusal{status: http.StatusBadRequest, message: fmt.Sprintf(format, args...)}
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p := &prompt{Request: Request{Format: Chat, Header: r.Header}}
	var ex exchange = &chatExchange{}
	switch {
	case strings.HasSuffix(r.URL.Path, "/messages"):
		p.Format, p.needsMarkers, ex = Anthropic, true, &anthropicExchange{}
	case strings.HasSuffix(r.URL.Path, "/responses"):
		p.Format, ex = Responses, &responsesExchange{}
	}
	body, refused := s.admit(w, r, p)
	switch {
	case refused != nil:
	case strings.HasSuffix(r.URL.Path, "/embeddings"):
		refused = embed(w, body)
	case p.Format == Chat && !strings.HasSuffix(r.URL.Path, "/chat/completions"):
		refused = &refusal{status: http.StatusNotFound, message: "Invalid URL (POST " + r.URL.Path + ")"}
	default:
		if refused = s.check(ex, body, p); refused == nil {
			s.answer(w, r, ex, p)
		}
	}
	if refused != nil {
		s.mu.Lock()
		s.refusals = append(s.refusals, fmt.Sprintf("%s %d: %s", p.Format, refused.status, refused.message))
		s.mu.Unlock()
		writeJSON(w, refused.status, ex.errorBody(refused))
	}
}

// admit makes the checks that all formats share.
func (s *Server) admit(w http.ResponseWriter, r *http.Request, p *prompt) (object, *refusal) {
	if r.Method != http.MethodPost {
		return nil, &refusal{status: http.StatusMethodNotAllowed, message: "Method Not Allowed"}
	}
	key := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	if p.Format == Anthropic {
		key = cmp.Or(r.Header.Get("X-Api-Key"), key)
	}
	if s.Key != "" && key != s.Key {
		// Some gateways do echo the key.
		return nil, &refusal{http.StatusUnauthorized, "invalid_api_key", "Incorrect API key provided: " + key}
	}
	var err error
	if p.Body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody)); err != nil {
		if r.Context().Err() != nil {
			// A client that died while sending made no mistake.
			panic(http.ErrAbortHandler)
		}
		return nil, &refusal{status: http.StatusRequestEntityTooLarge, message: "Request exceeds the maximum allowed number of bytes."}
	}
	var body object
	if err := json.Unmarshal(p.Body, &body); err != nil || !strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") {
		return nil, invalid("The request body is not valid JSON")
	}
	if p.Model = str(body["model"]); p.Model == "" {
		return nil, invalid("model: Field required")
	}
	if len(s.Models) > 0 && !slices.Contains(s.Models, p.Model) {
		return nil, &refusal{http.StatusNotFound, "model_not_found", "model: " + p.Model + " does not exist"}
	}
	return body, nil
}

func (s *Server) check(ex exchange, body object, p *prompt) *refusal {
	if body["stream"] != true {
		return invalid("stream: this server only streams")
	}
	if refused := ex.read(body, p); refused != nil {
		return refused
	}
	if len(p.Messages) == 0 {
		return invalid("messages: at least one message is required")
	}
	if limit := int(s.limit.Load()); limit > 0 && p.Tokens > limit {
		return ex.overflow(p.Tokens, limit)
	}
	return nil
}

func (s *Server) answer(w http.ResponseWriter, r *http.Request, ex exchange, p *prompt) {
	if !s.Discard {
		s.mu.Lock()
		s.requests = append(s.requests, p.Request)
		s.mu.Unlock()
	}
	usage := s.cache.lookUp(p)
	reply := s.script(r.Context(), p.Request)
	for name, values := range reply.Header {
		w.Header()[http.CanonicalHeaderKey(name)] = values
	}
	switch {
	case r.Context().Err() != nil:
	case reply.Status != 0 && reply.Body != "":
		w.WriteHeader(reply.Status)
		_, _ = io.WriteString(w, reply.Body)
	case reply.Status != 0:
		writeJSON(w, reply.Status, ex.errorBody(&refusal{status: reply.Status, message: cmp.Or(reply.Error, "Something went wrong")}))
	default:
		s.cache.store(p)
		w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
		play(r.Context(), &stream{w: w, serial: s.serial.Add(1)}, ex, reply, usage)
	}
}

func play(ctx context.Context, out *stream, ex exchange, reply Reply, usage model.Usage) {
	reply.Calls = slices.Clone(reply.Calls)
	for i := range reply.Calls {
		reply.Calls[i].ID = cmp.Or(reply.Calls[i].ID, fmt.Sprintf("call_%d_%d", out.serial, i))
	}
	usage.Output = 1 + tokens(textOf(model.Message{Text: reply.Text, Calls: reply.Calls}))
	ex.keepAlive(out)
	ex.content(out, reply, usage)
	switch {
	case reply.Error != "":
		ex.overloaded(out, reply.Error)
	case reply.Stall:
		for sleep.For(ctx, 20*time.Millisecond) {
			ex.keepAlive(out)
		}
	case !reply.Break:
		ex.finish(out, reply, usage)
	}
}
