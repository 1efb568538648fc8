package intake

import (
	"cmp"
	"context"
	"errors"
	"time"

	"earshot/internal/hub/crew"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

// commandTimeout bounds a call to a runner that a sender waits for.
const commandTimeout = time.Minute

// A command is what a message of the form "/name arguments" stands for.
type command struct {
	text  string
	place runners.Place
}

// A site is where a message would be carried out, and by which Worker if that has a clone.
type site struct {
	runners.Place
	worker string
}

// siteOf returns the zero site if no runner has ever connected.
func (in *Intake) siteOf(r store.Reader, m Message) (site, error) {
	var thread record.Thread
	id, err := m.threadID(r)
	if err == nil && id != "" {
		thread, err = store.Thread(r, id)
	} else if err == nil {
		thread, err = store.ThreadByKey(r, record.Storable(in.topic(m.Thread).Key))
	}
	if err != nil {
		return site{}, err
	}
	workspace := record.Line(m.Workspace, MaxTopic)
	if owner := cmp.Or(m.Worker, thread.Owner); owner != "" {
		w, err := crew.Get(r, owner)
		if err != nil || w.Runner != "" {
			return site{runners.PlaceOf(w), w.ID}, err
		}
		workspace = cmp.Or(workspace, w.Workspace)
	}
	workspace, _ = in.Secrets.Scrubber().String(workspace)
	place, err := runners.PickOn(r, workspace, thread.Repo, runners.HostOf(thread))
	if errors.Is(err, link.ErrAway) {
		return site{}, nil
	}
	return site{Place: place}, err
}

// atSite makes a call to the runner that would carry out a message, if there is one.
func (in *Intake) atSite(ctx context.Context, m Message, call func(context.Context, link.Runner, site) error) error {
	at, err := in.siteOf(in.DB.Read(ctx), m)
	if err != nil || at.Runner == "" {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	runner, err := in.Runner(at.Runner)
	if err == nil {
		err = call(limited, runner, at)
	}
	switch {
	case err == nil || ctx.Err() != nil:
		return err
	case errors.Is(err, link.ErrAway) || limited.Err() != nil:
		// A client would go on sending after any other answer, and hold up the messages behind this one.
		return record.Conflict("the workspace's commands are on the runner %q, which is away; "+
			"try again when it is back, or put a space in front to send a line as a message", at.Runner)
	}
	return record.Invalid("%v", err)
}

// Commands lists those that a message could be, by where it is addressed.
func (in *Intake) Commands(ctx context.Context, m Message) (commands []link.Command, err error) {
	err = in.atSite(ctx, m, func(ctx context.Context, runner link.Runner, at site) (err error) {
		commands, err = runner.Commands(ctx, at.Workspace)
		return err
	})
	return commands, err
}

// lookUp finds the command that a message is. With a name that its workspace lacks, it is none.
func (in *Intake) lookUp(ctx context.Context, m Message, a arrival) (c command, err error) {
	name, arguments := link.ParseCommand(a.Text)
	if name == "" {
		return c, nil
	}
	if receipt, err := a.repeat(in.DB.Read(ctx)); receipt.Duplicate || err != nil {
		return c, err
	}
	err = in.atSite(ctx, m, func(ctx context.Context, runner link.Runner, at site) error {
		request := link.ExpandRequest{Workspace: at.Workspace, Worker: at.worker, Name: name, Arguments: record.Head(arguments, crew.MaxTask)}
		text, err := runner.Expand(ctx, request)
		c.text, _ = in.Secrets.Scrubber().String(record.Storable(text))
		c.place = at.Place
		return err
	})
	if c.text != "" && len(a.Text) > crew.MaxTask {
		return c, record.Invalid("a command with its arguments has at most %d KiB; send long text as the message's body", crew.MaxTask>>10)
	}
	return c, err
}

// aim gives a command to the Worker that owns its Thread, as part of the message. With
// no such Worker, it becomes the task of a new one. The Router has no part in either.
func (in *Intake) aim(tx *store.Tx, a *arrival, c command) error {
	if c.text == "" {
		return nil
	}
	thread, err := in.place(tx, *a)
	if a.worker = cmp.Or(a.worker, thread.Owner); a.worker == "" {
		a.command = c
	} else {
		a.Text += "\n\n" + c.text
	}
	return err
}

// startCommand sets a new Worker to a command.
func (in *Intake) startCommand(tx *store.Tx, c command, thread record.Thread, t record.Trigger) error {
	order := crew.Order{Origin: t, Task: t.Text, Command: c.text, Workspace: c.place.String()}
	name, _ := link.ParseCommand(t.Text)
	return in.start(tx, thread, order, "command", name)
}
