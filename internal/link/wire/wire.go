// Package wire carries a runner's link over a WebSocket that the runner dials.
//
// The hub calls [Accept] and the runner calls [Dialer.Serve]. Every message is
// one JSON frame. Calls run side by side, and each can be cancelled. Both ends
// send a heartbeat, so either notices within [Silence] that the other has gone
// to sleep. Nothing is resent here: a call that was cut off fails with
// [link.ErrAway], and is safe to repeat.
package wire

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/coder/websocket"

	"earshot/internal/link"
)

// Path is where a hub takes links.
const Path = "/link"

// Version changes only when the two ends could no longer understand each other.
// New calls and new fields leave it as it is.
const Version = "2"

const (
	versionHeader  = "Earshot-Link-Version"
	identityHeader = "Earshot-Runner-Identity"
)

// Limits of a link.
const (
	// MaxFrame holds the largest attachment, in base64.
	MaxFrame = 28 << 20
	// MaxCalls is how many calls a runner works on at once.
	MaxCalls = 256
	// Silence is how long an end may send no byte before it counts as gone.
	Silence   = 7 * time.Second
	heartbeat = 2 * time.Second
)

// A frame with nothing in it is a heartbeat.
type frame struct {
	ID      uint64        `json:"id,omitempty"`
	Call    *link.Call    `json:"call,omitempty"`
	Cancel  bool          `json:"cancel,omitempty"`
	Outcome *link.Outcome `json:"outcome,omitempty"`
	// Welcome has the name under which the hub has put the runner to work.
	Welcome string   `json:"welcome,omitempty"`
	Goodbye *Goodbye `json:"goodbye,omitempty"`
}

// A Goodbye is the hub's reason for ending a link.
type Goodbye struct {
	Reason string `json:"reason"`
	// Final means that dialling again would not help.
	Final bool `json:"final,omitempty"`
}

func (g *Goodbye) Error() string { return g.Reason }

var errSilent = fmt.Errorf("nothing came from the other end for %v", Silence)

func encode(f frame) ([]byte, error) {
	data, err := json.Marshal(f)
	if len(data) > MaxFrame {
		return nil, fmt.Errorf("the link carries at most %d MiB at once, and this has more; do it in smaller parts", MaxFrame>>20)
	}
	return data, err
}

// An end is what the two sides of a link have in common.
type end struct {
	socket *websocket.Conn
	// ctx ends with the link, and has the reason as its cause.
	ctx  context.Context
	fail context.CancelCauseFunc
	out  chan []byte
}

func newEnd(ctx context.Context, socket *websocket.Conn) *end {
	socket.SetReadLimit(MaxFrame)
	e := &end{socket: socket, out: make(chan []byte)}
	e.ctx, e.fail = context.WithCancelCause(ctx)
	context.AfterFunc(e.ctx, func() { _ = socket.CloseNow() })
	go e.writeFrames()
	return e
}

// send hands a frame to the one writer, so that a caller who gives up cannot
// leave half a frame on the socket.
func (e *end) send(ctx context.Context, data []byte) error {
	select {
	case e.out <- data:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-e.ctx.Done():
		return context.Cause(e.ctx)
	}
}

// tell sends a small frame that has no answer.
func (e *end) tell(f frame) {
	if data, err := encode(f); err == nil {
		_ = e.send(e.ctx, data)
	}
}

func (e *end) writeFrames() {
	for e.ctx.Err() == nil {
		data := []byte("{}")
		select {
		case data = <-e.out:
		case <-time.After(heartbeat):
		case <-e.ctx.Done():
		}
		// The reader ends the link: it may yet find the other end's last words.
		_ = e.socket.Write(e.ctx, websocket.MessageText, data)
	}
}

// readFrames passes each frame on until the link ends, and returns the reason.
func (e *end) readFrames(handle func(frame)) error {
	silence := time.AfterFunc(Silence, func() { e.fail(errSilent) })
	defer silence.Stop()
	for e.ctx.Err() == nil {
		if f, err := e.read(silence); errors.Is(err, io.EOF) {
			e.fail(errors.New("the other end closed the link"))
		} else if err != nil {
			e.fail(err)
		} else {
			handle(f)
		}
	}
	return context.Cause(e.ctx)
}

func (e *end) read(silence *time.Timer) (f frame, err error) {
	_, message, err := e.socket.Reader(e.ctx)
	if err != nil {
		return f, err
	}
	data, err := io.ReadAll(activityReader{message, silence})
	if err != nil {
		return f, err
	}
	return f, json.Unmarshal(data, &f)
}

// activityReader counts any bytes as a sign of life, as heartbeats wait behind a large
// frame on a slow line.
type activityReader struct {
	io.Reader
	silence *time.Timer
}

func (l activityReader) Read(p []byte) (int, error) {
	l.silence.Reset(Silence)
	return l.Reader.Read(p[:min(len(p), 16<<10)])
}
