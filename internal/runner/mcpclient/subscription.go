package mcpclient

import (
	"context"
	"encoding/json"
	"slices"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"earshot/internal/mcptasks"
	"earshot/internal/sleep"
)

// A subscription brings news of one task, if the server offers that.
type subscription struct {
	live atomic.Bool
	// tasks holds the latest notification that has not been read.
	tasks chan toolTask
	// changed says that live has, so news may have been missed.
	changed chan struct{}
}

func subscribe(ctx context.Context, s *session, taskID string) *subscription {
	sub := &subscription{tasks: make(chan toolTask, 1), changed: make(chan struct{}, 1)}
	listen := request{method: "subscriptions/listen", endless: true, notice: func(m *jsonrpc.Request) { sub.hear(taskID, m) }}
	listen.params.Notifications = &mcptasks.Subscription{TaskIDs: []string{taskID}}
	go func() {
		for {
			_ = s.do(ctx, listen, new(struct{})) // Polling goes on, and meets any trouble that matters.
			if !sub.live.Load() {
				return
			}
			sub.set(false)
			if !sleep.For(ctx, defaultPoll) {
				return
			}
		}
	}()
	return sub
}

func (sub *subscription) hear(taskID string, m *jsonrpc.Request) {
	var task toolTask
	var granted params
	if m.Method == "notifications/subscriptions/acknowledged" && json.Unmarshal(m.Params, &granted) == nil {
		if granted.Notifications != nil && slices.Contains(granted.Notifications.TaskIDs, taskID) {
			sub.set(true)
		}
	} else if m.Method == "notifications/tasks" && json.Unmarshal(m.Params, &task) == nil && task.ID == taskID {
		select {
		case <-sub.tasks:
		default:
		}
		sub.tasks <- task
	}
}

func (sub *subscription) set(live bool) {
	sub.live.Store(live)
	select {
	case sub.changed <- struct{}{}:
	default:
	}
}
