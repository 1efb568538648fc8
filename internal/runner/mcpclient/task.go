package mcpclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"earshot/internal/mcpwire"
)

const (
	defaultPoll = time.Second
	fastestPoll = 100 * time.Millisecond
	slowestPoll = time.Hour
	// backupPoll catches a notification that was lost.
	backupPoll = 30 * time.Second
	// maxRetryPause bounds the pause between tries at a server that is away.
	maxRetryPause = 30 * time.Second
	// maxRestarts is how often in a row a process is started again to find a task.
	maxRestarts  = 2
	maxQuestions = 100
)

// Resume follows a task to its end, as [Client.Call] does. It waits out a server
// that is away for as long as ctx lasts. Open questions are asked again.
func (c *Client) Resume(ctx context.Context, taskID string, hooks Hooks) (mcpwire.ToolResult, error) {
	ctx, release := c.bound(ctx)
	defer release()
	f := &follower{id: taskID, hooks: hooks, asked: map[string]context.CancelFunc{}, answered: make(chan answered), unsent: map[string]mcpwire.InputResponse{}}
	for {
		var result mcpwire.ToolResult
		err := c.with(ctx, func(s *session) (err error) {
			result, err = f.follow(ctx, s)
			return err
		})
		f.setbacks++
		passing := errors.Is(err, ErrUnreachable) || errors.Is(err, ErrSilent) || mcpwire.HasCode(err, mcpwire.CodeInternal) ||
			errors.Is(err, ErrExited) && f.setbacks <= maxRestarts
		if !passing || f.over || ctx.Err() != nil {
			return result, c.named(err)
		}
		f.tell("waiting for the server, which is away")
		select {
		case <-time.After(min(fastestPoll<<min(f.setbacks, 10), maxRetryPause)):
		case <-ctx.Done():
			return result, c.named(fmt.Errorf("%w, while it %w", context.Cause(ctx), err))
		}
	}
}

// Cancel asks the server to stop a task. Whoever follows it learns how it ends.
func (c *Client) Cancel(ctx context.Context, taskID string) error {
	ctx, release := c.bound(ctx)
	defer release()
	return c.named(c.with(ctx, func(s *session) error {
		return s.do(ctx, request{method: "tasks/cancel", params: mcpwire.Params{TaskID: taskID}}, new(struct{}))
	}))
}

// A follower is what is known of one task, across connections.
type follower struct {
	id    string
	hooks Hooks
	line  string
	// setbacks counts the failures since the server last answered.
	setbacks int
	// over means that an error is the task's own, and no reason to try again.
	over bool

	asked    map[string]context.CancelFunc
	answered chan answered
	unsent   map[string]mcpwire.InputResponse
}

type answered struct {
	key    string
	answer mcpwire.InputResponse
	err    error
}

func (f *follower) follow(ctx context.Context, s *session) (result mcpwire.ToolResult, err error) {
	if s.legacy != "" {
		// An experimental task's result is one request that blocks until the end.
		err = s.do(ctx, request{method: "tasks/result", params: mcpwire.Params{TaskID: f.id}, endless: true, hooks: f.hooks}, &result)
		_, f.over = errors.AsType[*mcpwire.Error](err)
		return result, err
	}
	listening, stop := context.WithCancel(ctx)
	defer stop()
	var news *subscription
	task, err := f.poll(ctx, s)
	for err == nil && !task.Status.Final() {
		f.tell(task.StatusMessage)
		if err = f.ask(ctx, task.InputRequests); err != nil {
			break
		}
		if news == nil {
			news = subscribe(listening, s, f.id)
		}
		task, err = f.next(ctx, s, news, task)
	}
	if err != nil {
		return result, err
	}
	f.over = true
	return resultOf(task)
}

func resultOf(task mcpwire.Task) (mcpwire.ToolResult, error) {
	switch {
	case task.Status == mcpwire.Cancelled:
		return mcpwire.ToolResult{}, ErrCancelled
	case task.Error != nil:
		return mcpwire.ToolResult{}, task.Error
	case task.Result == nil:
		return mcpwire.ToolResult{}, fmt.Errorf("says that the task has %s, and gives no result. %s", task.Status, task.StatusMessage)
	}
	return *task.Result, nil
}

// next waits for a notification, an answer or the time to poll.
func (f *follower) next(ctx context.Context, s *session, news *subscription, last mcpwire.Task) (mcpwire.Task, error) {
	asked := time.Duration(min(last.PollIntervalMs, float64(slowestPoll.Milliseconds())) * float64(time.Millisecond))
	pause := max(cmp.Or(asked, defaultPoll), fastestPoll)
	if news.live.Load() {
		pause = max(pause, backupPoll)
	}
	select {
	case task := <-news.tasks:
		// A notification may leave out what its status brings with it, and may be
		// older than the last poll, so it is not trusted to withdraw a question.
		if task.Result != nil || task.Error != nil || last.Status == mcpwire.Working && (task.Status == mcpwire.Working || task.InputRequests != nil) {
			return task, nil
		}
	case <-news.changed:
	case <-time.After(pause):
	case a := <-f.answered:
		if f.over = a.err != nil; f.over {
			return last, a.err
		}
		f.unsent[a.key] = a.answer
	case <-ctx.Done():
		return last, context.Cause(ctx)
	}
	return f.poll(ctx, s)
}

// poll hands in the answers that are due, and gets the task.
func (f *follower) poll(ctx context.Context, s *session) (task mcpwire.Task, err error) {
	if len(f.unsent) > 0 {
		if err := s.do(ctx, request{method: "tasks/update", params: mcpwire.Params{TaskID: f.id, InputResponses: f.unsent}}, new(struct{})); err != nil {
			return task, err
		}
		clear(f.unsent)
	}
	var found struct {
		mcpwire.Task
		Nested *mcpwire.Task `json:"task"`
	}
	err = s.do(ctx, request{method: "tasks/get", params: mcpwire.Params{TaskID: f.id}}, &found)
	switch task = *cmp.Or(found.Nested, &found.Task); {
	case mcpwire.HasCode(err, mcpwire.CodeInvalidParams):
		err = fmt.Errorf("no longer knows the task, so its outcome is unknown: %w", err)
	case err != nil:
	case !task.Status.Final() && task.Status != mcpwire.Working && task.Status != mcpwire.InputRequired:
		err = fmt.Errorf("%w: a task with the status %.40q", mcpwire.ErrJunk, task.Status)
	default:
		f.setbacks = 0
	}
	return task, err
}

// ask puts each question once, however often it is seen, and withdraws those
// that are no longer open.
func (f *follower) ask(ctx context.Context, open map[string]mcpwire.InputRequest) error {
	if len(open) > maxQuestions {
		return fmt.Errorf("asks over %d questions at once", maxQuestions)
	}
	for key, withdraw := range f.asked {
		if _, still := open[key]; !still {
			withdraw()
		}
	}
	for key, input := range open {
		if f.asked[key] != nil {
			continue
		}
		var wanted context.Context
		wanted, f.asked[key] = context.WithCancel(ctx)
		go func() {
			answer, err := f.hooks.ask(wanted, key, input)
			if wanted.Err() != nil {
				return
			}
			select {
			case f.answered <- answered{key, answer, err}:
			case <-wanted.Done():
			}
		}()
	}
	return nil
}

func (f *follower) tell(line string) {
	if line != f.line {
		f.line = line
		f.hooks.progress(line)
	}
}
