package intake

import (
	"context"
	"errors"
	"strings"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

// LocalSource is the source of messages that come through the API.
const LocalSource = "api"

// MCPSource is the source of the messages with which an MCP client starts a Worker.
const MCPSource = "mcp"

// MaxTopic is the most bytes in a topic's name.
const MaxTopic = 200

// A Message is from a person or script that holds a token.
type Message struct {
	From store.Viewer
	// Thread is a topic's name, [store.ChatKey] or a Thread's ID. Worker may be
	// set instead, to write to that Worker in its own Thread.
	Thread, Worker string
	Text, Body     string
	// Files are its attachments. With any, Text may be empty.
	Files []record.File
	// Workspace, if set, is where any Worker that is started for it works.
	Workspace string
	// Key, if set, makes sending again harmless.
	Key string
}

// Send stores a message, which wakes an agent.
func (in *Intake) Send(ctx context.Context, m Message) (channel.Receipt, error) {
	if strings.TrimSpace(m.Text) == "" && len(m.Files) == 0 {
		return channel.Receipt{}, record.Invalid("text is empty; say what you want")
	}
	if err := checkTopic(m.Thread); err != nil && m.Worker == "" {
		return channel.Receipt{}, err
	}
	a := in.redacted(channel.Event{
		Source: LocalSource, Kind: record.KindMessage, Author: string(m.From), Trust: channel.Trusted,
		Text: m.Text, Body: []byte(m.Body), Files: m.Files, Gate: record.Wake, Why: "a person asked",
		Thread: in.topic(m.Thread),
	})
	if m.Key != "" {
		a.Key, a.fingerprint = store.Fingerprint(string(m.From), m.Key), m.fingerprint()
	}
	command, err := in.lookUp(ctx, m, a)
	if err != nil {
		return channel.Receipt{}, err
	}
	return store.Write(ctx, in.DB, func(tx *store.Tx) (_ channel.Receipt, err error) {
		a := a // a write may be tried again
		if a.threadID, err = m.threadID(tx); err != nil {
			return channel.Receipt{}, err
		}
		a.worker, a.workspace = m.Worker, record.Line(tx.Redact(m.Workspace), MaxTopic)
		if a.workspace != "" {
			if _, err := runners.Pick(tx, a.workspace, ""); err != nil && !errors.Is(err, link.ErrAway) {
				return channel.Receipt{}, err
			}
		}
		if err := in.aim(tx, &a, command); err != nil {
			return channel.Receipt{}, err
		}
		return in.take(tx, a)
	})
}

// fingerprint leaves out an empty workspace, as stored ones do.
func (m Message) fingerprint() string {
	parts := []string{m.Thread, m.Worker, m.Text, m.Body}
	if m.Workspace != "" {
		parts = append(parts, m.Workspace)
	}
	for _, file := range m.Files {
		parts = append(parts, file.Name, string(file.Data))
	}
	return store.Fingerprint(parts...)
}

// threadID returns the Thread that the message names by ID, if it does.
func (m Message) threadID(r store.Reader) (string, error) {
	switch {
	case m.Worker != "":
		w, err := store.Visible(r, m.From, record.WorkerPrefix, m.Worker, crew.Get)
		return w.ThreadID, err
	case record.ThreadPrefix.Names(m.Thread):
		return m.Thread, store.Check(r, m.From, m.Thread)
	}
	return "", nil
}

func checkTopic(name string) error {
	if strings.TrimSpace(name) == "" || len(name) > MaxTopic {
		return record.Invalid(`thread must be "chat", a Thread's ID or a topic's name of up to %d bytes`, MaxTopic)
	}
	return nil
}

func (in *Intake) topic(name string) channel.Thread {
	if name == store.ChatKey {
		return channel.Thread{Key: store.ChatKey, Title: store.ChatKey, General: true}
	}
	name, _ = in.Secrets.Scrubber().String(name)
	return channel.Thread{Key: store.TopicPrefix + name, Title: name}
}

// Named returns the Thread that a message to this name would go to, and makes
// it if need be.
func (in *Intake) Named(tx *store.Tx, from store.Viewer, name string) (record.Thread, error) {
	if err := checkTopic(name); err != nil {
		return record.Thread{}, err
	}
	a := in.redacted(channel.Event{Source: LocalSource, Trust: channel.Trusted, Thread: in.topic(name)})
	var err error
	if a.threadID, err = (Message{From: from, Thread: name}).threadID(tx); err != nil {
		return record.Thread{}, err
	}
	return in.place(tx, a)
}

// ScheduleSource is the source of the Triggers that schedules make.
const ScheduleSource = "schedule"

// A Run is a schedule whose time has come.
type Run struct {
	ThreadID string
	// Worker, if set, gets it in place of whoever handles the Thread.
	Worker            string
	Kind              record.Kind
	Author, Text, Why string
	ReplyTo           record.Address
	// DeliverTo, if set, is the place that gets the answer.
	DeliverTo string
	// SecondHand says that an agent wrote Text after reading outside content.
	SecondHand bool
}

// Fire stores a run, which wakes an agent.
func (in *Intake) Fire(tx *store.Tx, run Run) (channel.Receipt, error) {
	a := in.redacted(channel.Event{
		Source: ScheduleSource, Kind: run.Kind, Author: run.Author, Trust: channel.Trusted,
		Text: run.Text, Gate: record.Wake, Why: run.Why, ReplyTo: run.ReplyTo.To,
	})
	a.threadID, a.worker, a.replyChannel, a.secondHand = run.ThreadID, run.Worker, run.ReplyTo.Channel, run.SecondHand
	a.deliverTo = run.DeliverTo
	return in.take(tx, a)
}
