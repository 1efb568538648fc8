package mcpclient

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"earshot/internal/mcpwire"
)

// maxJunk is how much a server may print between two messages. Many print a
// banner or a log line there, which does no harm.
const maxJunk = 1 << 20

// A waiter is a request that has no response yet.
type waiter struct {
	method string
	heard  func(mcpwire.Message)
	answer chan mcpwire.Message
}

func (p *process) exchange(ctx context.Context, m mcpwire.Message, _ http.Header, heard func(mcpwire.Message)) (mcpwire.Message, error) {
	w := &waiter{m.Method, heard, make(chan mcpwire.Message, 1)}
	if m.IsRequest() {
		p.mu.Lock()
		p.waiting[string(m.ID)] = w
		p.mu.Unlock()
		defer func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			delete(p.waiting, string(m.ID))
		}()
	}
	for outgoing, line := p.outgoing, lineOf(m); ; outgoing = nil {
		select {
		case outgoing <- line:
			if !m.IsRequest() {
				return mcpwire.Message{}, nil
			}
		case answer := <-w.answer:
			return answer, nil
		case <-p.alive.Done():
			if len(w.answer) > 0 {
				return <-w.answer, nil
			}
			return mcpwire.Message{}, p.withJunk(context.Cause(p.alive))
		case <-ctx.Done():
			return mcpwire.Message{}, p.withJunk(context.Cause(ctx))
		}
	}
}

func lineOf(m mcpwire.Message) []byte { return append(mcpwire.JSON(m), '\n') }

// withJunk adds what the server printed in place of an answer, if anything.
func (p *process) withJunk(err error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.junk == nil || errors.Is(err, mcpwire.ErrJunk) {
		return err
	}
	return fmt.Errorf("%w\nIt %w", err, p.junk)
}

// write has a goroutine of its own, so that a server that reads nothing holds up no caller.
func (p *process) write(in io.Writer) {
	for {
		select {
		case line := <-p.outgoing:
			_, _ = in.Write(line) // The server's exit will say more than a broken pipe.
		case line := <-p.replies:
			_, _ = in.Write(line)
		case <-p.alive.Done():
			return
		}
	}
}

func (p *process) read(out io.Reader) {
	lines := bufio.NewScanner(out)
	lines.Buffer(nil, mcpwire.MaxMessage)
	for lines.Scan() {
		p.take(lines.Bytes())
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		p.fail(mcpwire.ErrTooLarge)
	}
}

func (p *process) take(line []byte) {
	m, bad := mcpwire.Parse(line)
	p.mu.Lock()
	defer p.mu.Unlock()
	if bad != nil {
		if len(bytes.TrimSpace(line)) > 0 {
			p.junk = mcpwire.Junk(line)
		}
		// A mangled response would leave its caller waiting for ever.
		mangled := bytes.HasPrefix(line, []byte("{")) && bytes.Contains(line, []byte(`"jsonrpc"`))
		if p.junkSize += len(line) + 1; mangled || p.junkSize > maxJunk {
			p.fail(mcpwire.Junk(line))
		}
		return
	}
	p.junk, p.junkSize = nil, 0
	switch w := p.addressee(m); {
	case w != nil && m.Method == "":
		delete(p.waiting, string(m.ID))
		w.answer <- m
	case w != nil:
		w.heard(m)
	case m.IsRequest():
		select {
		case p.replies <- lineOf(Hooks{}.reply(p.alive, m)):
		default:
			p.fail(errFlood)
		}
	}
}

// addressee returns the request that a message is about, or nil.
func (p *process) addressee(m mcpwire.Message) (found *waiter) {
	if m.Method == "" {
		return p.waiting[string(m.ID)]
	}
	if !m.IsRequest() {
		return p.waiting[subjectOf(m)]
	}
	// A question does not say which call it is for. It is better declined than
	// shown to the wrong caller.
	for _, w := range p.waiting {
		if w.method == "tools/call" || w.method == "tasks/result" {
			if found != nil {
				return nil
			}
			found = w
		}
	}
	return found
}

// subjectOf returns the ID of the request that a notification belongs to.
func subjectOf(m mcpwire.Message) string {
	params, _ := m.Read()
	if params.ProgressToken != nil {
		return string(params.ProgressToken)
	}
	return string(params.Meta.SubscriptionID)
}
