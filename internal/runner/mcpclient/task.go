package mcpclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"earshot/internal/mcptasks"
	"earshot/internal/sleep"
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

type toolTask = mcptasks.Task[Result]

// Resume follows a task to its end, as [Client.Call] does. It waits out a server
// that is away for as long as ctx lasts. Open questions are asked again.
func (c *Client) Resume(ctx context.Context, taskID string, hooks Hooks) (Result, error) {
	ctx, release := c.bound(ctx)
	defer release()
	f := &follower{
		id: taskID, hooks: hooks,
		asked: map[string]context.CancelFunc{}, answered: make(chan answered), unsent: map[string]mcptasks.Answer{},
	}
	for {
		var result Result
		err := c.with(ctx, func(s *session) (err error) {
			result, err = f.follow(ctx, s)
			return err
		})
		f.failures++
		temporary := errors.Is(err, ErrUnreachable) || errors.Is(err, ErrSilent) || HasCode(err, jsonrpc.CodeInternalError) ||
			errors.Is(err, ErrExited) && f.failures <= maxRestarts
		if !temporary || f.over || ctx.Err() != nil {
			return result, c.named(err)
		}
		f.tell("waiting for the server, which is away")
		if !sleep.For(ctx, min(fastestPoll<<min(f.failures, 10), maxRetryPause)) {
			return result, c.named(fmt.Errorf("%w, while it %w", context.Cause(ctx), err))
		}
	}
}

// Cancel asks the server to stop a task. Whoever follows it learns how it ends.
func (c *Client) Cancel(ctx context.Context, taskID string) error {
	ctx, release := c.bound(ctx)
	defer release()
	return c.named(c.with(ctx, func(s *session) error {
		return s.do(ctx, request{method: "tasks/cancel", params: forTask(taskID, nil)}, new(struct{}))
	}))
}

func forTask(id string, answers map[string]mcptasks.Answer) params {
	return params{Params: mcptasks.Params{TaskID: id, InputResponses: answers}}
}

// A follower is what is known of one task, across connections.
type follower struct {
	id    string
	hooks Hooks
	line  string
	// failures counts the failures since the server last answered.
	failures int
	// over means that an error is the task's own, and no reason to try again.
	over bool

	asked    map[string]context.CancelFunc
	answered chan answered
	unsent   map[string]mcptasks.Answer
}

type answered struct {
	key    string
	answer mcptasks.Answer
	err    error
}

func (f *follower) follow(ctx context.Context, s *session) (result Result, err error) {
	if s.legacy() {
		// An experimental task's result is one request that blocks until the end.
		err = s.do(ctx, request{method: "tasks/result", params: forTask(f.id, nil), endless: true, hooks: f.hooks}, &result)
		_, f.over = errors.AsType[*jsonrpc.Error](err)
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

func resultOf(task toolTask) (Result, error) {
	switch {
	case task.Status == mcptasks.Cancelled:
		return Result{}, ErrCancelled
	case task.Error != nil:
		return Result{}, serversOwn(task.Error)
	case task.Result == nil:
		return Result{}, fmt.Errorf("says that the task has %s, and gives no result. %s", task.Status, task.StatusMessage)
	}
	return *task.Result, nil
}

// next waits for a notification, an answer or the time to poll.
func (f *follower) next(ctx context.Context, s *session, news *subscription, last toolTask) (toolTask, error) {
	asked := time.Duration(min(last.PollIntervalMs, float64(slowestPoll.Milliseconds())) * float64(time.Millisecond))
	pause := max(cmp.Or(asked, defaultPoll), fastestPoll)
	if news.live.Load() {
		pause = max(pause, backupPoll)
	}
	select {
	case task := <-news.tasks:
		// A notification may leave out what its status brings with it, and may be
		// older than the last poll, so it is not trusted to withdraw a question.
		whole := task.Status == mcptasks.Working || task.InputRequests != nil
		if task.Result != nil || task.Error != nil || last.Status == mcptasks.Working && whole {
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
func (f *follower) poll(ctx context.Context, s *session) (task toolTask, err error) {
	if len(f.unsent) > 0 {
		if err := s.do(ctx, request{method: "tasks/update", params: forTask(f.id, f.unsent)}, new(struct{})); err != nil {
			return task, err
		}
		clear(f.unsent)
	}
	var found struct {
		toolTask
		Nested *toolTask `json:"task"`
	}
	err = s.do(ctx, request{method: "tasks/get", params: forTask(f.id, nil)}, &found)
	switch task = *cmp.Or(found.Nested, &found.toolTask); {
	case HasCode(err, jsonrpc.CodeInvalidParams):
		err = fmt.Errorf("no longer knows the task, so its outcome is unknown: %w", err)
	case err != nil:
	case !task.Status.Final() && task.Status != mcptasks.Working && task.Status != mcptasks.InputRequired:
		err = fmt.Errorf("%w: a task with the status %.40q", ErrJunk, task.Status)
	default:
		f.failures = 0
	}
	return task, err
}

// ask puts each question once, however often it is seen, and withdraws those
// that are no longer open.
func (f *follower) ask(ctx context.Context, open map[string]mcptasks.InputRequest) error {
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
