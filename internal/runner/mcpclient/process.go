package mcpclient

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"golang.org/x/sync/errgroup"
)

const (
	// exitGrace is how long a server gets to exit once its input has closed, and
	// again after SIGTERM.
	exitGrace = time.Second
	// maxLastWords is how much of standard error is kept to explain a crash.
	maxLastWords = 2 << 10
)

// A process is a server on standard input and output. This file has its life,
// and stdio.go its messages.
type process struct {
	outgoing  chan []byte
	responses chan *jsonrpc.Response
	// replies answers the server's own requests.
	replies errgroup.Group
	// alive ends, with the reason, once the server is of no more use.
	alive context.Context
	fail  context.CancelCauseFunc
	// reaped closes once its whole process group has been killed.
	reaped chan struct{}

	mu      sync.Mutex
	waiting map[jsonrpc.ID]waiter
	// junk is the latest line that was no message, and junkSize counts those in a row.
	junk     error
	junkSize int
}

func startProcess(command func(context.Context) (*exec.Cmd, error)) (*process, error) {
	lent, takeBack := context.WithCancel(context.Background())
	cmd, err := command(lent)
	if err != nil {
		takeBack()
		return nil, fmt.Errorf("could not be started: %w", err)
	}
	var stderr lastWords
	in, out, err := launch(cmd, &stderr)
	if err != nil {
		takeBack()
		return nil, fmt.Errorf("could not be started: %w", err)
	}
	p := &process{
		outgoing: make(chan []byte), responses: make(chan *jsonrpc.Response),
		reaped: make(chan struct{}), waiting: map[jsonrpc.ID]waiter{},
	}
	p.replies.SetLimit(maxUnanswered)
	p.alive, p.fail = context.WithCancelCause(context.Background())
	spare, err := killAtExit(cmd.Process.Pid)
	if err != nil {
		p.fail(err)
	}
	drained, exited := make(chan struct{}), make(chan struct{})
	go p.write(in)
	go func() {
		p.read(out)
		close(drained)
	}()
	go func() {
		_ = cmd.Wait() // ProcessState says more.
		close(exited)
	}()
	go func() {
		select {
		case <-exited:
		case <-drained:
		case <-p.alive.Done():
		}
		reap(cmd.Process.Pid, in, exited)
		spare()
		// An answer that was written just before the exit still counts.
		within(exitGrace, drained)
		out.Close()
		p.fail(fmt.Errorf("%w (%s)%s", ErrExited, cmd.ProcessState, stderr.String()))
		takeBack()
		close(p.reaped)
	}()
	return p, nil
}

func launch(cmd *exec.Cmd, stderr io.Writer) (in io.WriteCloser, out *os.File, err error) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	// A session's leader has a group already, and may not ask for another.
	cmd.SysProcAttr.Setpgid = !cmd.SysProcAttr.Setsid
	// Wait would close a StdoutPipe before it has been read to its end.
	out, theirs, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer theirs.Close()
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = theirs, stderr, exitGrace
	if in, err = cmd.StdinPipe(); err != nil {
		return nil, nil, errors.Join(err, out.Close())
	}
	if err := cmd.Start(); err != nil {
		return nil, nil, errors.Join(err, out.Close())
	}
	return in, out, nil
}

// reap asks, then tells, then kills. Children go too, even of a server that left by itself.
func reap(group int, in io.Closer, exited <-chan struct{}) {
	in.Close()
	if !within(exitGrace, exited) {
		_ = syscall.Kill(-group, syscall.SIGTERM)
		within(exitGrace, exited)
	}
	_ = syscall.Kill(-group, syscall.SIGKILL)
	<-exited
}

func within(limit time.Duration, done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-time.After(limit):
		return false
	}
}

func (p *process) lost() bool { return p.alive.Err() != nil }

func (p *process) Close() error {
	p.fail(ErrClosed)
	<-p.reaped
	return nil
}

// lastWords keeps the end of standard error, in whole lines, since a secret
// that is cut in two would pass redaction.
type lastWords struct {
	text []byte
	// midLine means that the start of the first line was dropped.
	midLine bool
}

func (w *lastWords) Write(p []byte) (int, error) {
	w.text = append(w.text, p...)
	if over := len(w.text) - maxLastWords; over > 0 {
		w.midLine = w.text[over-1] != '\n'
		w.text = bytes.Clone(w.text[over:])
	}
	return len(p), nil
}

func (w *lastWords) String() string {
	text := string(w.text)
	if w.midLine {
		_, text, _ = strings.Cut(text, "\n")
	}
	if text = strings.TrimSpace(text); text == "" {
		return ""
	}
	return "; its last words:\n" + text
}

// killScript waits for its input to close, which only this process's death does.
const killScript = `read -r _; kill -s TERM -- "-$1" && sleep 1 && kill -s KILL -- "-$1"`

// killAtExit has a process group ended even if this process is killed. A server
// that hangs would never notice that its own input has closed.
func killAtExit(group int) (spare func(), err error) {
	killer := exec.Command("/bin/sh", "-c", killScript, "earshot-mcp-killer", strconv.Itoa(group))
	killer.Dir, killer.Env, killer.SysProcAttr = "/", []string{"PATH=/usr/bin:/bin"}, &syscall.SysProcAttr{Setsid: true}
	// The command keeps the pipe open until Wait.
	if _, err := killer.StdinPipe(); err != nil {
		return func() {}, fmt.Errorf("could not be watched over: %w", err)
	}
	if err := killer.Start(); err != nil {
		return func() {}, fmt.Errorf("could not be watched over: %w", err)
	}
	return func() {
		_ = killer.Process.Kill() // It may have been killed by someone else.
		_ = killer.Wait()
	}, nil
}
