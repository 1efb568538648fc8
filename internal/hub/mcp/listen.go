package mcp

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"earshot/internal/hub/store"
	"earshot/internal/mcpwire"
	"earshot/internal/record"
)

const (
	maxListened = 100
	// maxListening makes a client ask again, so that a revoked token stops hearing.
	maxListening = 5 * time.Minute
	// lookPause keeps a job that prints fast from flooding its listeners.
	lookPause    = 100 * time.Millisecond
	keepAlive    = 15 * time.Second
	writeTimeout = 30 * time.Second
)

// listen streams each change of the tasks asked for, from their present state
// until all have ended. It returns an error only before the stream has begun.
func (s *Server) listen(ctx context.Context, w http.ResponseWriter, req request) error {
	told, err := s.accept(ctx, req)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Accel-Buffering", "no")
	out := &stream{w: w}
	tag := fields{"_meta": mcpwire.Meta{SubscriptionID: req.id}}
	granted := mcpwire.Subscription{TaskIDs: slices.Sorted(maps.Keys(told))}
	out.send(mcpwire.Request(nil, "notifications/subscriptions/acknowledged", merged(tag, fields{"notifications": granted})))

	ctx, cancel := context.WithTimeout(ctx, maxListening)
	defer cancel()
	// However this ends, the client listens again or polls, and learns more then.
	_ = s.DB.Await(ctx, store.EventsTopic, func() (bool, error) {
		for id, last := range told {
			_, task, err := s.find(ctx, req, id)
			if err != nil {
				return true, err
			}
			if told[id] = string(mcpwire.JSON(task)); told[id] != last {
				out.send(mcpwire.Request(nil, "notifications/tasks", merged(tag, task)))
			}
			if task.Status.Final() {
				delete(told, id)
			}
		}
		if time.Since(out.last) > keepAlive {
			out.write(":\n\n")
		}
		return len(told) == 0 || !store.Sleep(ctx, lookPause), out.err
	})
	out.send(req.response(tag))
	return nil
}

// accept returns the tasks asked for that are the caller's, as keys.
func (s *Server) accept(ctx context.Context, req request) (map[string]string, error) {
	if req.Notifications == nil || len(req.Notifications.TaskIDs) > maxListened {
		return nil, mcpwire.Errorf(mcpwire.CodeInvalidParams, "give notifications.taskIds, with at most %d IDs", maxListened)
	}
	accepted := map[string]string{}
	for _, id := range req.Notifications.TaskIDs {
		if _, _, err := s.find(ctx, req, id); err == nil {
			accepted[id] = ""
		} else if !record.Refused(err) {
			return nil, err
		}
	}
	return accepted, nil
}

// A stream writes server-sent events until a write fails.
type stream struct {
	w    http.ResponseWriter
	last time.Time
	err  error
}

func (s *stream) send(m mcpwire.Message) { s.write(fmt.Sprintf("data: %s\n\n", mcpwire.JSON(m))) }

func (s *stream) write(text string) {
	if s.err != nil {
		return
	}
	s.last = time.Now()
	control := http.NewResponseController(s.w)
	_ = control.SetWriteDeadline(s.last.Add(writeTimeout))
	if _, s.err = s.w.Write([]byte(text)); s.err == nil {
		s.err = control.Flush()
	}
}
