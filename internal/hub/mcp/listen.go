package mcp

import (
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"earshot/internal/hub/store"
	"earshot/internal/mcptasks"
	"earshot/internal/record"
	"earshot/internal/sleep"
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
// until all have ended. The SDK sends no notification of an extension, so these
// go straight to the response, ahead of the result that the SDK writes.
func (s *Server) listen(ctx context.Context, client *sdk.ServerSession) (sdk.Result, error) {
	p := postOf(ctx)
	told, err := s.accept(ctx, client, p.params.Notifications)
	if err != nil {
		return nil, err
	}
	p.w.Header().Set("X-Accel-Buffering", "no")
	out := &stream{w: p.w}
	tag := sdk.Meta{sdk.MetaKeySubscriptionID: p.message.ID.Raw()}
	granted := mcptasks.Subscription{TaskIDs: slices.Sorted(maps.Keys(told))}
	out.notify("notifications/subscriptions/acknowledged", mcptasks.Params{ParamsBase: sdk.ParamsBase{Meta: tag}, Notifications: &granted})

	ctx, cancel := context.WithTimeout(ctx, maxListening)
	defer cancel()
	// However this ends, the client listens again or polls, and learns more then.
	_ = s.db.Await(ctx, store.EventsTopic, func() (bool, error) {
		for id, last := range told {
			_, task, err := s.find(ctx, client, id)
			if err != nil {
				return true, err
			}
			if told[id] = task; !reflect.DeepEqual(task, last) {
				out.notify("notifications/tasks", taskResult{ResultBase: sdk.ResultBase{Meta: tag}, task: task})
			}
			if task.Status.Final() {
				delete(told, id)
			}
		}
		if time.Since(out.last) > keepAlive {
			out.write(":\n\n")
		}
		return len(told) == 0 || !sleep.For(ctx, lookPause), out.err
	})
	return &sdk.SubscriptionsListenResult{Meta: tag}, nil
}

// accept returns the tasks asked for that are the caller's, as keys.
func (s *Server) accept(ctx context.Context, client *sdk.ServerSession, asked *mcptasks.Subscription) (map[string]*task, error) {
	if asked == nil || len(asked.TaskIDs) > maxListened {
		return nil, record.Invalid("give notifications.taskIds, with at most %d IDs", maxListened)
	}
	accepted := map[string]*task{}
	for _, id := range asked.TaskIDs {
		if _, _, err := s.find(ctx, client, id); err == nil {
			accepted[id] = nil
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

func (s *stream) notify(method string, params any) {
	encoded, _ := json.Marshal(params) // They are Earshot's own types.
	line, _ := jsonrpc.EncodeMessage(&jsonrpc.Request{Method: method, Params: encoded})
	s.write("data: " + string(line) + "\n\n")
}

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
