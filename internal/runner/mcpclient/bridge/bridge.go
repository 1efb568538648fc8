// Package bridge serves MCP on standard input and output, by passing each
// message on to a running hub.
//
// It looks for the hub afresh for every message, so a host keeps one bridge
// through the hub's restarts.
package bridge

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"earshot/internal/runner/mcpclient"
)

const (
	// maxInFlight bounds the requests that wait for the hub; more are refused.
	maxInFlight = 256
	// grace is how long answers are still awaited after the input has ended.
	grace = 5 * time.Second
)

var errCancelled = errors.New("cancelled by the client")

type bridge struct {
	find func() (url, token string, err error)

	mu       sync.Mutex
	out      io.Writer
	inFlight map[jsonrpc.ID]context.CancelCauseFunc
}

// Serve runs until in or ctx ends.
func Serve(ctx context.Context, in io.Reader, out io.Writer, find func() (url, token string, err error)) error {
	b := &bridge{find: find, out: out, inFlight: map[jsonrpc.ID]context.CancelCauseFunc{}}
	requests, abandon := context.WithCancel(ctx)
	defer abandon()
	done := make(chan error, 1)
	go func() {
		var running sync.WaitGroup
		lines := bufio.NewScanner(in)
		lines.Buffer(nil, mcpclient.MaxMessage)
		for lines.Scan() {
			b.take(requests, &running, bytes.TrimSpace(lines.Bytes()))
		}
		defer time.AfterFunc(grace, abandon).Stop()
		running.Wait()
		done <- lines.Err()
	}()
	select {
	case err := <-done:
		if errors.Is(err, bufio.ErrTooLong) {
			return fmt.Errorf("a line of input is over %d MiB; send one JSON-RPC message a line", mcpclient.MaxMessage>>20)
		}
		return err
	case <-ctx.Done():
		return nil
	}
}

// take passes on requests only: the hub has no session for a notification to change.
func (b *bridge) take(ctx context.Context, running *sync.WaitGroup, line []byte) {
	message, err := jsonrpc.DecodeMessage(line)
	switch m, _ := message.(*jsonrpc.Request); {
	case len(line) == 0:
	case !json.Valid(line):
		b.write(failure(jsonrpc.ID{}, jsonrpc.CodeParseError, "this is not JSON"))
	case err != nil:
		b.write(failure(jsonrpc.ID{}, jsonrpc.CodeInvalidRequest, "this is not one JSON-RPC 2.0 message; send each by itself, not in a batch"))
	case m == nil:
	case m.Method == "notifications/cancelled":
		var params mcp.CancelledParams
		_ = json.Unmarshal(m.Params, &params) // Bad ones name no request.
		id, _ := jsonrpc.MakeID(params.RequestID)
		b.end(id)
	case m.IsCall():
		ctx, cancel := context.WithCancelCause(ctx)
		if !b.begin(m.ID, cancel) {
			cancel(nil)
			b.write(failure(m.ID, jsonrpc.CodeInvalidRequest, "this ID is in use, or %d requests are under way; wait for an answer", maxInFlight))
			return
		}
		running.Go(func() {
			if answer := b.forward(ctx, m); !errors.Is(context.Cause(ctx), errCancelled) {
				b.end(m.ID)
				b.write(answer)
			}
		})
	}
}

func (b *bridge) forward(ctx context.Context, m *jsonrpc.Request) *jsonrpc.Response {
	url, token, err := b.find()
	if err != nil {
		return failure(m.ID, jsonrpc.CodeInternalError, "%v", err)
	}
	header := http.Header{"Authorization": {"Bearer " + token}}
	to := mcpclient.Options{URL: url + "/mcp", Header: header, Transport: http.DefaultTransport}
	answer, err := mcpclient.Post(ctx, to, m, func(notice *jsonrpc.Request) { b.write(notice) })
	switch own, refused := errors.AsType[*jsonrpc.Error](err); {
	case refused:
		return &jsonrpc.Response{ID: m.ID, Error: own}
	case errors.Is(err, mcpclient.ErrDenied):
		return failure(m.ID, jsonrpc.CodeInternalError,
			"%s refused the token; set EARSHOT_TOKEN to one with the scope read, send or jobs", url)
	case errors.Is(err, mcpclient.ErrUnreachable):
		return failure(m.ID, jsonrpc.CodeInternalError, "Earshot at %s %v; start it with `earshot up`", url, err)
	case err != nil:
		return failure(m.ID, jsonrpc.CodeInternalError, "%s %v", url, err)
	}
	return answer
}

func failure(id jsonrpc.ID, code int64, format string, args ...any) *jsonrpc.Response {
	return &jsonrpc.Response{ID: id, Error: &jsonrpc.Error{Code: code, Message: fmt.Sprintf(format, args...)}}
}

func (b *bridge) begin(id jsonrpc.ID, cancel context.CancelCauseFunc) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.inFlight) >= maxInFlight || b.inFlight[id] != nil {
		return false
	}
	b.inFlight[id] = cancel
	return true
}

func (b *bridge) end(id jsonrpc.ID) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if cancel := b.inFlight[id]; cancel != nil {
		cancel(errCancelled)
		delete(b.inFlight, id)
	}
}

func (b *bridge) write(m jsonrpc.Message) {
	line, _ := jsonrpc.EncodeMessage(m) // Its parts are JSON already.
	b.mu.Lock()
	defer b.mu.Unlock()
	_, _ = b.out.Write(append(line, '\n')) // A host that has gone closes the input too.
}
