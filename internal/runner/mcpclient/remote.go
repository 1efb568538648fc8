package mcpclient

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tmaxmax/go-sse"
	"golang.org/x/sync/errgroup"

	"earshot/internal/mcptasks"
	"earshot/internal/runner/broker"
)

const sessionHeader = "Mcp-Session-Id"

// A remote is a server over streamable HTTP. The SDK makes the requests, and
// RoundTrip reads the answers, so that a bad one fails no other call.
type remote struct {
	Options
	conn      mcp.Connection
	forgotten atomic.Bool
}

// Post sends one call to a server over HTTP, outside any session. The server's
// notifications about it go to notice.
func Post(ctx context.Context, o Options, call *jsonrpc.Request, notice func(*jsonrpc.Request)) (*jsonrpc.Response, error) {
	server, r := &remote{Options: o}, &request{notice: notice}
	conn, _ := server.Connect(ctx) // It sends nothing yet, and cannot fail.
	defer conn.Close()
	if err := conn.Write(context.WithValue(ctx, requestKey{}, r), call); err != nil {
		return nil, server.explain(ctx, err)
	}
	return r.response, nil
}

func (r *remote) Connect(ctx context.Context) (_ mcp.Connection, err error) {
	transport := mcp.StreamableClientTransport{Endpoint: r.URL, HTTPClient: &http.Client{Transport: r}, DisableStandaloneSSE: true}
	r.conn, err = transport.Connect(ctx)
	return r.conn, err
}

func (r *remote) lost() bool { return r.forgotten.Load() }

func (r *remote) explain(ctx context.Context, err error) error {
	switch failed, ours := errors.AsType[*url.Error](err); {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case ours:
		return failed.Err
	case errors.Is(err, mcp.ErrConnectionClosed) && r.lost():
		return errSessionLost
	}
	return serversOwn(err)
}

func (r *remote) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Header.Get("Mcp-Method") == "notifications/cancelled" {
		return nil, errors.New("in the newest revision, closing a request is what cancels it")
	}
	req, call := r.prepare(req)
	resp, err := r.Transport.RoundTrip(req)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	defer resp.Body.Close()
	if err := r.refusal(req, resp); err != nil {
		return nil, err
	}
	if call == nil {
		return &http.Response{StatusCode: http.StatusAccepted, Body: http.NoBody}, nil
	}
	response, err := r.receive(req, resp)
	if err != nil {
		return nil, err
	}
	body, _ := jsonrpc.EncodeMessage(requestOf(req.Context()).keep(call.ID, response))
	header := http.Header{"Content-Type": {"application/json"}}
	if call.Method == "initialize" {
		header.Set(sessionHeader, resp.Header.Get(sessionHeader))
	}
	return &http.Response{StatusCode: http.StatusOK, Header: header, Body: io.NopCloser(bytes.NewReader(body))}, nil
}

// prepare adds the headers that the SDK lacks, and returns the call that is sent, if one is.
func (r *remote) prepare(original *http.Request) (*http.Request, *jsonrpc.Request) {
	req := original.Clone(original.Context())
	// The SDK's HTTP client makes this of a user in the address, and only the configured one counts.
	req.Header.Del("Authorization")
	for name, values := range r.Header {
		if req.Header.Get(name) == "" {
			req.Header[name] = values
		}
	}
	if req.GetBody == nil {
		return req, nil
	}
	body, _ := req.GetBody() // It is in memory.
	data, _ := io.ReadAll(body)
	message, _ := jsonrpc.DecodeMessage(data)
	call, ok := message.(*jsonrpc.Request)
	if !ok || !call.IsCall() {
		return req, nil
	}
	var named params
	if _ = json.Unmarshal(call.Params, &named); req.Header.Get("Mcp-Method") != "" && named.TaskID+named.Name != "" {
		req.Header.Set(mcptasks.NameHeader, mcptasks.EncodeHeader(cmp.Or(named.TaskID, named.Name)))
	}
	if own := requestOf(req.Context()); own != nil {
		maps.Copy(req.Header, own.header)
	}
	return req, call
}

// refusal returns the error that an HTTP status stands for, if any.
func (r *remote) refusal(req *http.Request, resp *http.Response) error {
	status, byBroker := resp.StatusCode, resp.Header.Get(broker.RefusalHeader)
	if status/100 == 2 && byBroker == "" {
		return nil
	}
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 64<<10)) // What came is better than nothing.
	var answer struct{ Error *jsonrpc.Error }
	_ = json.Unmarshal(body, &answer)
	temporary := status/100 == 5 || status == http.StatusTooManyRequests
	switch {
	case byBroker == broker.NeedsLogin:
		why := bytes.TrimSpace(bytes.TrimPrefix(body, []byte(broker.RefusalPrefix)))
		if len(r.Header) > 0 {
			return fmt.Errorf("%w: %s, or mend its headers if it takes a key", ErrLogin, why)
		}
		return fmt.Errorf("%w: %s", ErrLogin, why)
	case byBroker != "" && (status/100 == 5 || byBroker == "no_lease"):
		return fmt.Errorf("%w: %s", ErrUnreachable, bytes.TrimSpace(body))
	case byBroker != "":
		// The broker's words say how to mend the configuration.
		return fmt.Errorf("%w: %s", ErrDenied, bytes.TrimSpace(body))
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return fmt.Errorf("%w (HTTP %d); check its headers and credentials in the configuration", ErrDenied, status)
	case status == http.StatusNotFound && req.Header.Get(sessionHeader) != "":
		r.forgotten.Store(true)
		return errSessionLost
	case status/100 == 3:
		return fmt.Errorf("redirects elsewhere (HTTP %d); configure the final address as its url", status)
	case temporary && answer.Error != nil:
		return fmt.Errorf("%w (HTTP %d): %w", ErrUnreachable, status, serversOwn(answer.Error))
	case temporary:
		return fmt.Errorf("%w (HTTP %d)", ErrUnreachable, status)
	case answer.Error != nil:
		return serversOwn(answer.Error)
	}
	return fmt.Errorf("answered HTTP %d; check that its url is one for streamable HTTP, which often ends in /mcp", status)
}

// receive reads the answer to a call, as JSON or as a stream of events.
func (r *remote) receive(req *http.Request, resp *http.Response) (*jsonrpc.Response, error) {
	if kind, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type")); kind == "text/event-stream" {
		return r.receiveStream(req, resp.Body)
	}
	data, err := io.ReadAll(io.LimitReader(resp.Body, MaxMessage+1))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	if len(data) > MaxMessage {
		return nil, ErrTooLarge
	}
	message, _ := jsonrpc.DecodeMessage(data)
	if response, ok := message.(*jsonrpc.Response); ok {
		return response, nil
	}
	return nil, junk(data)
}

func (r *remote) receiveStream(req *http.Request, body io.Reader) (*jsonrpc.Response, error) {
	own := requestOf(req.Context())
	var replies errgroup.Group
	replies.SetLimit(maxUnanswered)
	for event, err := range sse.Read(body, &sse.ReadConfig{MaxEventSize: MaxMessage}) {
		switch {
		case errors.Is(err, bufio.ErrTooLong):
			return nil, ErrTooLarge
		case err != nil:
			return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
		case event.Data == "" || event.Type != "" && event.Type != "message":
			continue
		}
		switch m, _ := jsonrpc.DecodeMessage([]byte(event.Data)); m := m.(type) {
		case nil:
			return nil, junk([]byte(event.Data))
		case *jsonrpc.Response:
			return m, nil
		case *jsonrpc.Request:
			if !m.IsCall() {
				own.notify(m)
			} else if !replies.TryGo(func() error { return r.conn.Write(req.Context(), own.reply(req.Context(), m)) }) {
				return nil, errFlood
			}
		}
	}
	return nil, fmt.Errorf("%w: %w", ErrUnreachable, io.ErrUnexpectedEOF)
}
