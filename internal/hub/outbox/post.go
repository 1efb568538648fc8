// Package outbox carries what Earshot says to where it was asked.
//
// [Post] stores a reply as a Trigger and queues it in the same transaction.
// A [Courier] then sends what is queued, in order for each address, until it
// gets through or fails for good, which the owner is told.
package outbox

import (
	"cmp"
	"fmt"

	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// Source is the source of every Trigger that Earshot itself writes.
const Source = "earshot"

// Topic is hinted when something is queued.
const Topic store.Topic = "outbox"

// A Message is something that Earshot says in a Thread.
type Message struct {
	ThreadID string
	To       record.Address
	Kind     record.Kind
	// Author is the agent that speaks; empty for code.
	Author string
	Text   string
	// Summary defaults to the start of Text.
	Summary string
	// Answers is the Trigger that is answered, if any.
	Answers string
	// Approval is the approval that is asked for, if any.
	Approval string
	// SecondHand says that it has the words of an agent that had read outside content.
	SecondHand bool
	// Place names the place that To is the address of, if it is one's.
	Place string
	// Deliveries take it to places. To then only hears what became of it.
	Deliveries []Delivery
	// DeliverTo is the place for any answer to it.
	DeliverTo string
}

// Line is the summary that a message is stored with.
func (m Message) Line(tx *store.Tx) string {
	return record.Line(tx.Redact(cmp.Or(m.Summary, m.Text)), record.MaxSummary)
}

// Answer begins a message that goes back to where t came from.
func Answer(t record.Trigger, kind record.Kind, author, text string) Message {
	return Message{ThreadID: t.ThreadID, To: t.ReplyTo, Answers: t.ID, Kind: kind, Author: author, Text: text}
}

// Post stores a message, and queues it if its address is on a channel.
func Post(tx *store.Tx, m Message) (record.Trigger, error) {
	t, err := store.AppendTrigger(tx, record.Trigger{
		ThreadID: m.ThreadID, Kind: m.Kind, Source: Source, Author: cmp.Or(m.Author, Source), ReplyTo: m.To,
		Summary: m.Line(tx), Text: tx.Redact(m.Text),
		Gate: record.StoreOnly, GateReason: "our own words", SecondHand: m.SecondHand, DeliverTo: m.DeliverTo,
	}, nil)
	if err != nil {
		return t, err
	}
	if err := store.AddLinks(tx, t.ID, store.Answers, m.Answers); err != nil {
		return t, err
	}
	if len(m.Deliveries) > 0 || m.To.Channel == "" {
		return t, store.ForEach(m.Deliveries, func(d Delivery) error { return Forward(tx, t.ID, d) })
	}
	return t, Queue(tx, Item{To: m.To, ThreadID: m.ThreadID, RecordID: t.ID, Approval: m.Approval, Place: m.Place})
}

// Notify has code tell the sender of t something.
func Notify(tx *store.Tx, t record.Trigger, format string, args ...any) error {
	_, err := Post(tx, Answer(t, record.KindNotice, "", fmt.Sprintf(format, args...)))
	return err
}
