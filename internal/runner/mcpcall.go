package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"earshot/internal/link"
	"earshot/internal/record"
	"earshot/internal/runner/mcpclient"
	"earshot/internal/runner/mcpclient/journal"
	"earshot/internal/runner/supervise"
)

const (
	// taskGrace is how long a stopped call may still turn out to be a task, which
	// would run on unless it is cancelled by its ID.
	taskGrace = time.Second
	// cancelTimeout bounds tasks/cancel, which may have to connect first.
	cancelTimeout = 20 * time.Second
)

// A callRun takes one call to its end, or as far as this runner lives.
type callRun struct {
	*Runner
	call   *journal.Call
	server *openServer
	// halted is why the call was cut short, and unconfirmed says that its task may
	// have been left running.
	halted      record.JobReason
	unconfirmed bool
}

type callEnd struct {
	result mcpclient.Result
	err    error
}

// resumeCalls follows the tasks of an earlier runner again. Any other call may
// have run, and so is not repeated.
func (r *Runner) resumeCalls() {
	for _, call := range r.calls.Unfinished() {
		if call.Record().Task == "" {
			call.End(record.ReasonInterrupted, -1, "interrupted: Earshot stopped during this call, so its outcome is unknown; it is not run again")
		} else {
			r.tasks.Go(func() { r.runCall(call, nil) })
		}
	}
}

// runCall makes a call or, without one to make, follows its task.
func (r *Runner) runCall(call *journal.Call, use *link.MCPCall) {
	r.learnSecrets(r.life)
	began := call.Record()
	server, err := r.useServer(r.life, began.Server, cmp.Or(began.Worker, call.ID))
	run := &callRun{Runner: r, call: call, server: server}
	if err != nil {
		run.finish(callEnd{err: err}, use == nil)
		return
	}
	defer r.servers.release(server)
	if began.Worker == "" {
		defer r.servers.retire(call.ID)
	}
	end := run.watch(use)
	run.cleanUp(end.err)
	run.noteLogin(end.err)
	run.finish(end, use == nil)
}

// cleanUp comes before the end is told, as the Worker may then call again at once.
func (run *callRun) cleanUp(err error) {
	if errors.Is(err, context.Canceled) {
		run.dropIfHung(run.server)
		return
	}
	_, serversOwn := errors.AsType[*jsonrpc.Error](err)
	over := err == nil || serversOwn || errors.Is(err, mcpclient.ErrCancelled) || errors.Is(err, mcpclient.ErrExited)
	if task := run.call.Record().Task; task != "" && !over && run.life.Err() == nil {
		// Nobody will follow this task any more, as when it answers with junk.
		limited, cancel := context.WithTimeout(run.life, hungAfter)
		defer cancel()
		_ = run.server.Cancel(limited, task) // The job's error says enough.
	}
}

func (run *callRun) send(ctx context.Context, use *link.MCPCall) (mcpclient.Result, error) {
	hooks := mcpclient.Hooks{Task: run.call.SetTask, Progress: run.call.Progress, Ask: run.call.Ask}
	if use == nil {
		return run.server.Resume(ctx, run.call.Record().Task, hooks)
	}
	if use.Tool == "" || !run.server.listed.Load() {
		tools, err := run.server.Tools(ctx)
		if run.server.listed.Store(err == nil); err != nil || use.Tool == "" {
			list := describeTools(tools, run.options.Config.MCP[use.Server], use.Query)
			return mcpclient.Result{Content: []mcpclient.Content{{Text: list}}}, err
		}
	}
	// A server can take long to start, and a call that was stopped meanwhile is not sent.
	if run.call.Record().Halt(time.Now()) != "" {
		<-ctx.Done()
		return mcpclient.Result{}, ctx.Err()
	}
	// Up to here the server has at most listed its tools.
	if !run.options.Config.MCP[use.Server].Trusted {
		if err := run.call.Distrust(); err != nil {
			return mcpclient.Result{}, err
		}
	}
	return run.server.Call(ctx, use.Tool, use.Arguments, hooks)
}

// watch sends the call, and cuts it short when it is stopped or its time is up.
func (run *callRun) watch(use *link.MCPCall) callEnd {
	ctx, abandon := context.WithCancel(run.life)
	defer abandon()
	ended := make(chan callEnd, 1)
	go func() {
		result, err := run.send(ctx, use)
		ended <- callEnd{result, err}
	}()
	var giveUp <-chan time.Time
	for cancelled := false; ; {
		now := run.call.Record()
		if run.halted == "" {
			if run.halted = now.Halt(time.Now()); run.halted != "" {
				giveUp = time.After(taskGrace)
			}
		}
		if run.halted != "" && now.Task != "" && !cancelled {
			limited, cancel := context.WithTimeout(ctx, cancelTimeout)
			_ = run.server.Cancel(limited, now.Task) // The task's own end says whether it worked.
			cancel()
			cancelled, giveUp = true, time.After(supervise.DefaultGrace)
		}
		var due <-chan time.Time
		if run.halted == "" {
			// Timers stand still while a laptop sleeps, and the deadline does not.
			due = time.After(min(time.Until(now.Due()), time.Minute))
		}
		select {
		case end := <-ended:
			return end
		case <-giveUp:
			run.unconfirmed = cancelled
			abandon()
		case <-run.call.Changed():
		case <-due:
		}
	}
}

func (run *callRun) finish(end callEnd, resumed bool) {
	switch {
	case end.err == nil && end.result.IsError:
		run.call.End(record.ReasonExit, 1, run.keepResult(end))
	case end.err == nil:
		run.call.End("", 0, run.keepResult(end))
	case run.life.Err() != nil:
		// The next runner takes it from here.
	case run.halted != "":
		run.call.End(run.halted, -1, run.haltedText(end.err))
	case errors.Is(end.err, mcpclient.ErrCancelled):
		run.call.End(record.ReasonCancelled, -1, end.err.Error())
	case resumed && (run.server == nil || mcpclient.HasCode(end.err, jsonrpc.CodeInvalidParams)):
		run.call.End(record.ReasonInterrupted, -1, "interrupted: "+run.workspaces.Sanitize(end.err.Error()))
	default:
		run.call.End(record.ReasonExit, -1, run.workspaces.Sanitize(end.err.Error()))
	}
}

func (run *callRun) haltedText(err error) string {
	text := "stopped"
	if run.halted == record.ReasonTimedOut {
		text = "timed out"
	}
	switch name := run.call.Record().Server; {
	case run.unconfirmed:
		return fmt.Sprintf("%s; MCP server %s has not confirmed that, so its task may go on", text, name)
	case errors.Is(err, context.Canceled):
		// Further lines tell of what it printed in place of an answer.
		_, more, _ := strings.Cut(err.Error(), "\n")
		return strings.TrimSpace(fmt.Sprintf("%s before MCP server %s answered\n%s", text, name, more))
	}
	return text + "; " + run.workspaces.Sanitize(err.Error())
}
