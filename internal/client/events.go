package client

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/tmaxmax/go-sse"

	"earshot/internal/record"
	"earshot/internal/sleep"
)

const (
	maxEvent     = 4 << 20
	longestPause = 3 * time.Second
)

// An Event is a record as it was when the hub sent it. At most one field is set;
// none is for a change of another kind.
type Event struct {
	Trigger *record.Trigger
	Worker  *record.Worker
	Job     *record.Job
}

// Follow passes on every event after a status's LastEvent, reconnecting as needed,
// and tells connected of each change in the connection. It returns when ctx ends
// or the hub refuses the token.
func (c *Client) Follow(ctx context.Context, after int64, each func(Event), connected func(bool)) error {
	cursor, online := strconv.FormatInt(after, 10), true
	for failures := 0; ; failures++ {
		stream, err := c.Open(ctx, Request{Method: http.MethodGet, Path: "/events", Header: http.Header{"Last-Event-Id": {cursor}}})
		if err == nil {
			if failures = 0; !online {
				connected(true)
			}
			online = true
			for sent, err := range sse.Read(stream, &sse.ReadConfig{MaxEventSize: maxEvent}) {
				if err != nil {
					break
				}
				if event, whole := decode(sent); whole && sent.LastEventID != "" {
					each(event)
					cursor = sent.LastEventID
				}
			}
			stream.Close()
		} else if !transient(err) {
			return err
		} else if online && ctx.Err() == nil {
			online = false
			connected(false)
		}
		if !pause(ctx, failures) {
			return ctx.Err()
		}
	}
}

// decode reports an event as not whole if the stream broke off inside it.
func decode(sent sse.Event) (event Event, whole bool) {
	var into any = new(json.RawMessage)
	switch sent.Type {
	case "trigger":
		into = &event.Trigger
	case "worker":
		into = &event.Worker
	case "job":
		into = &event.Job
	}
	err := json.Unmarshal([]byte(sent.Data), into)
	_, cut := errors.AsType[*json.SyntaxError](err)
	return event, !cut
}

// pause waits longer after each failure, and reports false if ctx ended first.
func pause(ctx context.Context, failures int) bool {
	return sleep.For(ctx, min(100*time.Millisecond<<min(failures, 8), longestPause))
}
