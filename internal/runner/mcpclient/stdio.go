package mcpclient

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// maxJunk is how much a server may print between two messages. Many print a
// banner or a log line there, at which the SDK's own transport would give up.
const maxJunk = 1 << 20

// A waiter is a call that has no response yet.
type waiter struct {
	ctx    context.Context
	method string
	// answered ends the wait.
	answered func()
}

func (p *process) Connect(context.Context) (mcp.Connection, error) { return p, nil }

func (p *process) SessionID() string { return "" }

// Write returns once a call has its response, as the SDK does not wait for a subscription's end.
func (p *process) Write(ctx context.Context, m jsonrpc.Message) error {
	call := m.(*jsonrpc.Request) // The SDK is never asked anything.
	if call.Method == "notifications/cancelled" && requestOf(ctx) == nil {
		return nil // An earlier server expects nothing before "initialize".
	}
	if !call.IsCall() {
		return p.send(ctx, m)
	}
	waiting, answered := context.WithCancel(ctx)
	defer answered()
	defer context.AfterFunc(p.alive, answered)()
	p.mu.Lock()
	p.waiting[call.ID] = waiter{ctx, call.Method, answered}
	p.mu.Unlock()
	if p.send(ctx, m) == nil {
		<-waiting.Done()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.waiting, call.ID)
	return nil
}

func (p *process) send(ctx context.Context, m jsonrpc.Message) error {
	line, _ := jsonrpc.EncodeMessage(m) // Its parts are JSON already.
	select {
	case p.outgoing <- append(line, '\n'):
		return nil
	case <-p.alive.Done():
		return io.EOF
	case <-ctx.Done():
		return ctx.Err()
	}
}

// write has a goroutine of its own, so that a server that reads nothing holds up no caller.
func (p *process) write(in io.Writer) {
	for {
		select {
		case line := <-p.outgoing:
			_, _ = in.Write(line) // The server's exit will say more than a broken pipe.
		case <-p.alive.Done():
			return
		}
	}
}

func (p *process) Read(context.Context) (jsonrpc.Message, error) {
	select {
	case response := <-p.responses:
		return response, nil
	case <-p.alive.Done():
		return nil, io.EOF
	}
}

func (p *process) read(out io.Reader) {
	lines := bufio.NewScanner(out)
	lines.Buffer(nil, MaxMessage)
	for lines.Scan() {
		if response := p.take(lines.Bytes()); response != nil {
			select {
			case p.responses <- response:
			case <-p.alive.Done():
			}
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		p.fail(ErrTooLarge)
	}
}

// take deals with a line, and returns what the SDK is to get of it.
func (p *process) take(line []byte) *jsonrpc.Response {
	m, err := jsonrpc.DecodeMessage(line)
	p.mu.Lock()
	defer p.mu.Unlock()
	// That code stands for a response with no ID, which some servers give to a notification.
	if err != nil && !HasCode(err, jsonrpc.CodeInvalidRequest) {
		p.takeJunk(line)
		return nil
	}
	p.junk, p.junkSize = nil, 0
	switch m := m.(type) {
	case *jsonrpc.Response:
		if w, found := p.waiting[m.ID]; found {
			defer w.answered()
			delete(p.waiting, m.ID)
			return requestOf(w.ctx).keep(m.ID, m)
		}
	case *jsonrpc.Request:
		p.hear(m)
	}
	return nil
}

func (p *process) takeJunk(line []byte) {
	if len(bytes.TrimSpace(line)) > 0 {
		p.junk = junk(line)
	}
	// A mangled response would leave its caller waiting for ever.
	mangled := bytes.HasPrefix(line, []byte("{")) && bytes.Contains(line, []byte(`"jsonrpc"`))
	if p.junkSize += len(line) + 1; mangled || p.junkSize > maxJunk {
		p.fail(junk(line))
	}
}

func (p *process) hear(m *jsonrpc.Request) {
	var callers []context.Context
	for _, w := range p.waiting {
		if !m.IsCall() {
			requestOf(w.ctx).notify(m)
		} else if w.method == "tools/call" || w.method == "tasks/result" {
			callers = append(callers, w.ctx)
		}
	}
	// A question does not say which call it is for. It is better declined than
	// shown to the wrong caller.
	ctx := p.alive
	if len(callers) == 1 {
		ctx = callers[0]
	}
	if m.IsCall() && !p.replies.TryGo(func() error { return p.send(ctx, requestOf(ctx).reply(ctx, m)) }) {
		p.fail(errFlood)
	}
}

// explain adds what the server printed in place of an answer, if anything.
func (p *process) explain(ctx context.Context, err error) error {
	err = cmp.Or(context.Cause(ctx), context.Cause(p.alive), serversOwn(err))
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.junk == nil || errors.Is(err, ErrJunk) {
		return err
	}
	return fmt.Errorf("%w\nIt %w", err, p.junk)
}
