package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/coder/websocket"

	"earshot/internal/sleep"
	"earshot/internal/tunnel"
)

// A Preview leads local connections to one port of a Worker.
type Preview struct {
	Hub    *Client
	Worker string
	Port   int
	// Ready is called when the first connection can be taken, and Trouble with whatever
	// the preview outlives. Trouble is called from many goroutines, and with nil when all is well.
	Ready   func()
	Trouble func(error)
}

// Serve takes connections until ctx ends or the hub refuses, as it does once the Worker has ended.
// It waits for a hub or a runner that goes away on the way.
func (p Preview) Serve(ctx context.Context, listener *net.TCPListener) error {
	through, err := p.open(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	arrivals := make(chan *net.TCPConn)
	go func() { cancel(accept(ctx, listener, arrivals)) }()
	p.Ready()
	for err == nil {
		select {
		case conn := <-arrivals:
			go p.carry(ctx, through, conn)
		case <-through.Lost:
			through.Close()
			through, err = p.reopen(ctx)
		}
	}
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

func accept(ctx context.Context, listener *net.TCPListener, arrivals chan<- *net.TCPConn) error {
	for {
		conn, err := listener.AcceptTCP()
		if err != nil {
			return err
		}
		select {
		case arrivals <- conn:
		case <-ctx.Done():
			return conn.Close()
		}
	}
}

func (p Preview) open(ctx context.Context) (*tunnel.Tunnel, error) {
	options := &websocket.DialOptions{HTTPHeader: http.Header{"Authorization": {"Bearer " + p.Hub.Token}}}
	address := p.Hub.URL + "/workers/" + url.PathEscape(p.Worker) + "/preview"
	socket, resp, err := websocket.Dial(ctx, address, options)
	switch {
	case err == nil:
		return tunnel.Open(ctx, websocket.NetConn(ctx, socket, websocket.MessageBinary))
	case resp != nil && resp.Body != nil:
		return nil, p.Hub.problemOf(resp)
	}
	return nil, fmt.Errorf("%w at %s (%w)", ErrUnreachable, p.Hub.URL, err)
}

func (p Preview) reopen(ctx context.Context) (*tunnel.Tunnel, error) {
	for wait := 100 * time.Millisecond; sleep.For(ctx, wait); wait = time.Second {
		through, err := p.open(ctx)
		if err == nil {
			p.Trouble(nil)
		}
		if err == nil || !transient(err) {
			return through, err
		}
		p.Trouble(err)
	}
	return nil, context.Cause(ctx)
}

func (p Preview) carry(ctx context.Context, through *tunnel.Tunnel, conn *net.TCPConn) {
	defer conn.Close()
	answer, err := through.Dial(ctx, p.Port, &guarded{conn: conn, trouble: p.Trouble})
	if ctx.Err() == nil && !errors.Is(err, errTLS) {
		p.Trouble(err)
	}
	if err != nil {
		return
	}
	defer answer.Close()
	if _, err := io.Copy(conn, answer); err != nil {
		_ = conn.SetLinger(0) // A reset says that the answer is not whole.
	}
}
