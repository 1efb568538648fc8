package wire

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"earshot/internal/link"
	"earshot/internal/record"
	"earshot/internal/sleep"
)

// A Conn is the hub's end of a link.
type Conn struct {
	// Identity is the same each time that one runner dials, and secret.
	Identity string

	*end
	lastID  atomic.Uint64
	waiting sync.Map // call ID to chan link.Outcome
}

const minIdentity = 16

// Check refuses a request that is not a runner's of this version.
func Check(r *http.Request) error {
	switch version := r.Header.Get(versionHeader); {
	case version == "" || len(r.Header.Get(identityHeader)) < minIdentity:
		return record.Invalid("this route is for `earshot runner`")
	case version != Version:
		return record.Invalid("the runner speaks version %s of the link and the hub version %s; upgrade the older of the two",
			record.Line(version, 20), Version)
	case !strings.EqualFold(r.Header.Get("Upgrade"), "websocket"):
		return record.Invalid("the request arrived without its Upgrade header; let the proxy in front of the hub pass WebSockets")
	}
	return nil
}

// Accept turns a request that passed [Check] into a link, which lasts until
// [Conn.Close]. If it fails, it has answered the request.
func Accept(w http.ResponseWriter, r *http.Request) (*Conn, error) {
	socket, err := websocket.Accept(w, r, nil)
	if err != nil {
		return nil, err
	}
	c := &Conn{Identity: r.Header.Get(identityHeader), end: newEnd(context.WithoutCancel(r.Context()), socket)}
	go func() { _ = c.readFrames(c.deliver) }()
	return c, nil
}

func (c *Conn) deliver(f frame) {
	if f.Outcome == nil {
		return
	}
	if waiter, ok := c.waiting.LoadAndDelete(f.ID); ok {
		waiter.(chan link.Outcome) <- *f.Outcome
	}
}

// Runner returns the runner at the other end.
func (c *Conn) Runner() link.Runner { return link.Remote(c.call) }

func (c *Conn) call(ctx context.Context, call link.Call) (link.Outcome, error) {
	id, answered := c.lastID.Add(1), make(chan link.Outcome, 1)
	data, err := encode(frame{ID: id, Call: &call})
	if err != nil {
		return link.Outcome{Error: err.Error()}, nil
	}
	c.waiting.Store(id, answered)
	defer c.waiting.Delete(id)
	if err := c.send(ctx, data); err != nil {
		return link.Outcome{}, err
	}
	select {
	case outcome := <-answered:
		return outcome, nil
	case <-ctx.Done():
		go c.tell(frame{ID: id, Cancel: true})
		return link.Outcome{}, ctx.Err()
	case <-c.ctx.Done():
		return link.Outcome{}, context.Cause(c.ctx)
	}
}

// Welcome tells the runner that it is at work, and under which name.
func (c *Conn) Welcome(name string) { c.tell(frame{Welcome: name}) }

// Close ends the link, and tells the runner why if it still listens.
func (c *Conn) Close(goodbye Goodbye) {
	go c.tell(frame{Goodbye: &goodbye})
	if sleep.For(c.ctx, time.Second) {
		c.fail(&goodbye)
	}
}
