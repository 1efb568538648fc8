// Package chat is the conversation in a terminal, as a client of the API.
//
// Start at [Run]. Typing never waits for the hub, what has been said goes to the
// terminal's own scrollback, and no text from anyone can drive the terminal.
// Off a terminal, the same chat reads and writes plain lines.
package chat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"

	"earshot/internal/client"
	"earshot/internal/hub/api"
	"earshot/internal/record"
)

// Options says what to talk to, and where.
type Options struct {
	Hub *client.Client
	// Thread is a topic's name or a Thread's ID; empty is the general conversation.
	Thread string
	In     io.Reader
	Out    io.Writer

	// Guide, if set, takes the person's place, and the chat ends when it returns.
	Guide func(context.Context, *Chat) error
	// Seen, if set, gets each event after it has been shown.
	Seen func(client.Event)
}

// A screen shows the chat. Its methods are safe for concurrent use.
type screen interface {
	// run takes input until the person leaves or ctx ends.
	run(ctx context.Context) error
	// print adds to the history.
	print(func(Style) string)
	show(panel)
	// draft replaces what is being typed.
	draft(string)
	// approvals returns the IDs of those that the person can see.
	approvals() []string
}

// A Chat is one open conversation.
type Chat struct {
	Options
	screen screen
	// outgoing holds typed messages, which leave in order.
	outgoing chan string
	// attached goes with the next message. Only the goroutine that sends touches it.
	attached      []api.NewFile
	attachedPaths []string
	unsent        atomic.Int32
	offline       atomic.Bool
	// customNames has the workspace's commands, as they were last read.
	customNames atomic.Pointer[[]string]
	// stale asks for the panel to be read again.
	stale chan struct{}

	mu       sync.Mutex
	threadID string
	// shown is the position in the Thread up to which it has been printed.
	shown int64
	// reporter is the Worker whose report was printed last.
	reporter  string
	jobsShown map[string]bool
}

const maxUnsent = 1000

// Run opens the chat and returns when the person leaves or ctx ends.
func Run(ctx context.Context, o Options) error {
	o.Thread = cmp.Or(o.Thread, client.GeneralThread)
	c := &Chat{Options: o, outgoing: make(chan string, maxUnsent), stale: make(chan struct{}, 1), jobsShown: map[string]bool{}}
	status, err := o.Hub.Status(ctx)
	if err != nil {
		return err
	}
	thread, err := c.findThread(ctx, status)
	if err != nil {
		return err
	}
	c.threadID = thread.ID

	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	if c.screen = (&lines{chat: c}); Interactive(o.In, o.Out) {
		c.screen = newTerminal(ctx, c)
	}
	var tasks sync.WaitGroup
	tasks.Go(func() { end(c.follow(ctx, thread, status.LastEvent)) })
	tasks.Go(func() { c.sendTyped(ctx) })
	if _, live := c.screen.(*terminal); live {
		tasks.Go(func() { c.keepPanel(ctx) })
		tasks.Go(func() { _, _ = c.readCustom(ctx) }) // /help says what is wrong
	}
	if o.Guide != nil {
		tasks.Go(func() { end(cmp.Or(o.Guide(ctx, c), errGuideDone)) })
	}
	end(c.screen.run(ctx))
	tasks.Wait()
	return c.outcome(context.Cause(ctx))
}

var errGuideDone = errors.New("the guide is done")

func (c *Chat) outcome(cause error) error {
	if n := int(c.unsent.Load()); n > 0 && c.Guide == nil {
		fmt.Fprintf(c.Out, "%s may not have reached the hub.\n", Count(n, "message"))
	}
	if errors.Is(cause, errGuideDone) || c.Guide == nil && errors.Is(cause, context.Canceled) {
		return nil
	}
	return cause
}

// Enter takes a line as if it had been typed, and waits for a command to end.
// It reports whether the person asked to leave.
func (c *Chat) Enter(ctx context.Context, line string) (leave bool) {
	name, args, isCommand := parseCommand(line)
	if isCommand {
		return c.command(ctx, name, args)
	}
	if strings.TrimSpace(line) == "" {
		return false
	}
	select {
	case c.outgoing <- line:
		c.unsent.Add(1)
		c.refresh()
	default:
		go c.showError(fmt.Errorf("%d messages are waiting for the hub already, so this one was not sent", maxUnsent))
	}
	return false
}

func (c *Chat) sendTyped(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case text := <-c.outgoing:
			var err error
			if message, ok := c.checked(ctx, text); ok {
				_, err = c.Hub.Deliver(ctx, message)
			}
			if err != nil && ctx.Err() != nil {
				return
			}
			c.unsent.Add(-1)
			c.refresh()
			if err != nil {
				c.showError(fmt.Errorf("%q was not sent: %w", record.Line(text, 40), err))
			}
		}
	}
}

// Draft shows text as if it were being typed.
func (c *Chat) Draft(text string) { c.screen.draft(text) }

// Narrate prints a remark from outside the conversation.
func (c *Chat) Narrate(text string) {
	c.screen.print(func(s Style) string { return "\n" + s.tinted(magenta, text, "» ", "  ") })
}

func (c *Chat) tell(text string) {
	c.screen.print(func(s Style) string { return "\n" + s.tinted(dim, text, indent, indent) })
}

func (c *Chat) showError(err error) {
	c.screen.print(func(s Style) string { return "\n" + s.tinted(red, err.Error(), "! ", "  ") })
}
