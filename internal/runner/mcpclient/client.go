// Package mcpclient calls the tools of one MCP server, over stdio or
// streamable HTTP, in revision 2026-07-28 or an earlier one.
//
// Make a [Client] with [New]. [Client.Call] returns a tool's result however the
// server delivers it: at once, after questions, or as a task. A task's ID is
// handed out before it is followed, so [Client.Resume] can pick it up in
// another process. A call is never sent again once it may have run.
//
// Results and errors hold the server's words as they came: the caller redacts them.
package mcpclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"time"
)

// Options says how to reach a server: by Command, or else by URL.
type Options struct {
	// Name is the server's name in errors.
	Name string

	// Command makes the server's process, and is called again after a crash. The
	// client sets its standard streams and gives it a process group. The context
	// ends once that process is gone, so that what it was lent can be taken back.
	Command func(context.Context) (*exec.Cmd, error)

	URL    string
	Header http.Header
	// Transport carries every request. Redirects are not followed.
	Transport http.RoundTripper

	// Timeout bounds the start, and every request but a tool call, which only
	// its context bounds. Zero means a minute.
	Timeout time.Duration
}

// A Client is safe for concurrent use. It connects on first use, and again
// after the connection is lost.
type Client struct {
	options Options
	closed  context.Context
	close   context.CancelCauseFunc
	// current is taken by whoever connects, so that others can give up waiting.
	current chan *session
}

// New returns a Client, and starts nothing yet.
func New(options Options) *Client {
	options.Timeout = cmp.Or(options.Timeout, time.Minute)
	c := &Client{options: options, current: make(chan *session, 1)}
	c.closed, c.close = context.WithCancelCause(context.Background())
	c.current <- nil
	return c
}

// Close ends the calls under way, and returns once a server's process group is
// gone. Tasks on a remote server go on.
func (c *Client) Close() {
	c.close(ErrClosed)
	if s := <-c.current; s != nil {
		s.sdk.Close()
	}
	c.current <- nil
}

// bound returns a context that also ends when the client is closed.
func (c *Client) bound(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	release := context.AfterFunc(c.closed, func() { cancel(ErrClosed) })
	return ctx, func() {
		release()
		cancel(nil)
	}
}

func (c *Client) session(ctx context.Context) (s *session, err error) {
	select {
	case s = <-c.current:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	defer func() { c.current <- s }()
	if c.closed.Err() != nil {
		return s, ErrClosed
	}
	if s != nil && !s.lost() {
		return s, nil
	}
	if s != nil && c.options.Command != nil {
		s.sdk.Close()
	} else if s != nil {
		go s.sdk.Close() // It waits for other calls, which a server may still answer.
	}
	return connect(ctx, c.options)
}

// with runs work in a session, and once more if the server had forgotten that
// session, which means that it did nothing.
func (c *Client) with(ctx context.Context, work func(*session) error) error {
	for again := false; ; again = true {
		s, err := c.session(ctx)
		if err != nil {
			return err
		}
		if err := work(s); again || !errors.Is(err, errSessionLost) {
			return err
		}
	}
}

func (c *Client) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("MCP server %s: %w", c.options.Name, err)
}
