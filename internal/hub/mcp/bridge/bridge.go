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

	"earshot/internal/client"
	"earshot/internal/mcpwire"
)

const (
	// maxInFlight bounds the requests that wait for the hub; more are refused.
	maxInFlight = 256
	// grace is how long answers are still awaited after the input has ended.
	grace = 5 * time.Second
)

var errCancelled = errors.New("cancelled by the client")

type bridge struct {
	find func() (*client.Client, error)

	mu       sync.Mutex
	out      *json.Encoder
	inFlight map[string]context.CancelCauseFunc
}

// Serve runs until in or ctx ends.
func Serve(ctx context.Context, in io.Reader, out io.Writer, find func() (*client.Client, error)) error {
	b := &bridge{find: find, out: json.NewEncoder(out), inFlight: map[string]context.CancelCauseFunc{}}
	requests, abandon := context.WithCancel(ctx)
	defer abandon()
	done := make(chan error, 1)
	go func() {
		var running sync.WaitGroup
		lines := bufio.NewScanner(in)
		lines.Buffer(nil, mcpwire.MaxMessage)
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
			return fmt.Errorf("a line of input is over %d MiB; send one JSON-RPC message a line", mcpwire.MaxMessage>>20)
		}
		return err
	case <-ctx.Done():
		return nil
	}
}

// take passes on requests only: the hub has no session for a notification to change.
func (b *bridge) take(ctx context.Context, running *sync.WaitGroup, line []byte) {
	m, bad := mcpwire.Parse(line)
	switch {
	case len(line) == 0:
	case bad != nil:
		b.write(mcpwire.Failure(nil, bad))
	case m.Method == "notifications/cancelled":
		params, _ := m.Read()
		b.end(params.RequestID)
	case m.IsRequest():
		ctx, cancel := context.WithCancelCause(ctx)
		if !b.begin(m.ID, cancel) {
			cancel(nil)
			b.write(mcpwire.Failure(m.ID, mcpwire.Errorf(mcpwire.CodeInvalidRequest, "this ID is in use, or %d requests are under way; wait for an answer", maxInFlight)))
			return
		}
		running.Go(func() {
			answer, err := b.forward(ctx, m)
			if err != nil {
				answer = mcpwire.Failure(m.ID, mcpwire.Errorf(mcpwire.CodeInternal, "%v", err))
			}
			if answer.ID = m.ID; !errors.Is(context.Cause(ctx), errCancelled) {
				b.end(m.ID)
				b.write(answer)
			}
		})
	}
}

func (b *bridge) forward(ctx context.Context, m mcpwire.Message) (mcpwire.Message, error) {
	hub, err := b.find()
	if err != nil {
		return m, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, hub.URL+"/mcp", bytes.NewReader(mcpwire.JSON(m)))
	if err != nil {
		return m, err
	}
	req.Header = mcpwire.Headers(m)
	req.Header.Set("Authorization", "Bearer "+hub.Token)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return m, fmt.Errorf("%w at %s (%w); start it with `earshot up`", client.ErrUnreachable, hub.URL, errors.Unwrap(err))
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusUnauthorized {
		return m, fmt.Errorf("%s refused the token; set EARSHOT_TOKEN to one that it knows", hub.URL)
	}
	answer, err := mcpwire.Receive(resp, b.write)
	if err != nil {
		err = fmt.Errorf("%s (%s): %w", hub.URL, resp.Status, err)
	}
	return answer, err
}

func (b *bridge) begin(id json.RawMessage, cancel context.CancelCauseFunc) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.inFlight) >= maxInFlight || b.inFlight[string(id)] != nil {
		return false
	}
	b.inFlight[string(id)] = cancel
	return true
}

func (b *bridge) end(id json.RawMessage) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if cancel := b.inFlight[string(id)]; cancel != nil {
		cancel(errCancelled)
		delete(b.inFlight, string(id))
	}
}

func (b *bridge) write(m mcpwire.Message) {
	b.mu.Lock()
	defer b.mu.Unlock()
	_ = b.out.Encode(m) // A host that has gone closes the input too.
}
