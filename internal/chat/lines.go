package chat

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"earshot/internal/client"
	"earshot/internal/hub/api"
	"earshot/internal/hub/channel"
	"earshot/internal/record"
	"earshot/internal/sniff"
)

// lines is the screen for pipes and dumb terminals: a line in is a message.
type lines struct {
	chat *Chat
	mu   sync.Mutex
}

func (l *lines) print(render func(Style) string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	fmt.Fprintln(l.chat.Out, render(StyleFor(l.chat.Out)))
}

// show is called only when the connection changes.
func (l *lines) show(b panel) {
	if b.offline {
		l.chat.tell("The hub is away; reconnecting…")
	} else {
		l.chat.tell("The hub is back.")
	}
}

func (l *lines) draft(string)        {}
func (l *lines) approvals() []string { return nil }

func (l *lines) run(ctx context.Context) error {
	ended := make(chan error, 1)
	if l.chat.Guide == nil {
		// A read cannot be interrupted, so it is left behind when ctx ends.
		go func() { ended <- l.read(ctx) }()
	}
	select {
	case <-ctx.Done():
		return nil
	case err := <-ended:
		return err
	}
}

// read takes lines to the end of the input, and then waits for their answers.
func (l *lines) read(ctx context.Context) error {
	c := l.chat
	input := bufio.NewScanner(c.In)
	input.Buffer(nil, api.MaxEvent)
	var sent []channel.Receipt
	for input.Scan() {
		line := strings.TrimPrefix(input.Text(), "\uFEFF")
		if sniff.Binary(input.Bytes()) || strings.HasPrefix(line, "\x89PNG") {
			return errors.New("the chat reads only text; send a picture or another file with `earshot send --attach FILE`")
		}
		if name, args, isCommand := parseCommand(line); isCommand {
			if c.command(ctx, name, args) {
				return nil
			}
		} else if strings.TrimSpace(line) != "" {
			message, ok := c.checked(ctx, line)
			if !ok {
				continue
			}
			receipt, err := c.Hub.Deliver(ctx, message)
			if err != nil {
				return err
			}
			sent = append(sent, receipt)
		}
	}
	if err := input.Err(); err != nil {
		return fmt.Errorf("read a message (25 MiB at most): %w", err)
	}
	for _, receipt := range sent {
		err := c.Hub.AwaitAnswer(ctx, receipt, func(record.Trigger) error { return nil })
		if _, unfinished := errors.AsType[client.UnfinishedError](err); err != nil && !unfinished {
			return err
		}
	}
	if len(sent) == 0 {
		return nil
	}
	return l.catchUp(ctx, sent[0].ThreadID)
}

// catchUp waits until all that the Thread holds now has been printed.
func (l *lines) catchUp(ctx context.Context, threadID string) error {
	thread, err := client.Get[record.Thread](ctx, l.chat.Hub, "/threads/"+threadID)
	if err != nil {
		return err
	}
	for _, shown := l.chat.own(); shown < thread.Triggers && ctx.Err() == nil; _, shown = l.chat.own() {
		time.Sleep(10 * time.Millisecond)
	}
	return nil
}
