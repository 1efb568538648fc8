// Package eval replays events through Router models and compares what they
// decide, so that a user can choose a cheap Router on their own traffic.
//
// [Replay] is given a scratch store with a Router and nothing else: no Worker
// runs and nothing is posted. [Compare] sums up several replays.
package eval

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/intake"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// Limits on a file of events.
const (
	MaxEvents = 10000
	maxLine   = 1 << 20
)

// An Event is one line of a file of events. Only Text is required.
type Event struct {
	ID string `json:"id,omitempty"`
	// Thread is any name; "chat" or none is the general conversation.
	Thread  string      `json:"thread,omitempty"`
	Title   string      `json:"title,omitempty"`
	Kind    record.Kind `json:"kind,omitempty"`
	Source  string      `json:"source,omitempty"`
	Author  string      `json:"author,omitempty"`
	Summary string      `json:"summary,omitempty"`
	Text    string      `json:"text"`
	// Tell marks an event that rides along and needs no decision.
	Tell bool `json:"tell,omitempty"`
}

// Read reads events, one JSON object to a line.
func Read(r io.Reader) ([]Event, error) {
	var events []Event
	lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxLine)
	for number := 1; lines.Scan(); number++ {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		var event Event
		if err := json.Unmarshal(lines.Bytes(), &event); err != nil || event.Text+event.Summary == "" {
			return nil, fmt.Errorf(`line %d is not an event; each line is one JSON object, such as {"thread": "chat", "text": "fix the tests"}`, number)
		}
		if events = append(events, event); len(events) > MaxEvents {
			return nil, fmt.Errorf("there are over %d events; split the file", MaxEvents)
		}
		events[len(events)-1].ID = cmp.Or(event.ID, fmt.Sprint("line ", number))
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return nil, errors.New("a line is over 1 MiB; shorten that event's text")
	}
	return events, lines.Err()
}

// Stored returns, oldest first, the latest events that reached a Router which
// the viewer may see.
func Stored(r store.Reader, viewer store.Viewer, limit int) ([]Event, error) {
	return store.All(r, func(row store.Row) (Event, error) {
		var e Event
		var general bool
		err := row.Scan(&e.ID, &e.Thread, &e.Title, &general, &e.Kind, &e.Source, &e.Author, &e.Summary, &e.Text, &e.Tell)
		if general {
			e.Thread = store.ChatKey
		}
		return e, err
	}, `SELECT id, thread_id, title, general, kind, source, author, summary, text, tell FROM (
			SELECT t.id, t.thread_id, CASE WHEN h.outside THEN '' ELSE h.title END AS title, h.general, t.kind, t.source, t.author,
				t.summary, t.text, NOT m.wake AS tell, m.created, m.seq
			FROM agents a JOIN mailbox m ON m.agent_id = a.id JOIN triggers t ON t.id = m.trigger_id JOIN threads h ON h.id = t.thread_id
			WHERE a.role = 'router' AND a.private_to IN ('', $1) AND m.seq > a.last_seq - $3 AND t.source <> 'earshot' AND NOT t.forgotten
			ORDER BY m.created DESC, m.seq DESC LIMIT $2
		) latest ORDER BY created, seq`, viewer, limit, 10*limit)
}

func (e Event) submission() channel.Event {
	thread := channel.Thread{Key: cmp.Or(e.Thread, store.ChatKey), Title: cmp.Or(e.Title, e.Thread, store.ChatKey)}
	thread.General = thread.Key == store.ChatKey
	event := channel.Event{
		Source: cmp.Or(e.Source, intake.LocalSource), Kind: cmp.Or(e.Kind, record.KindMessage), Author: cmp.Or(e.Author, "owner"),
		Trust: channel.Trusted, Thread: thread, Summary: e.Summary, Text: e.Text, Gate: record.Wake,
	}
	if e.Tell {
		event.Gate = record.Tell
	}
	return event
}
