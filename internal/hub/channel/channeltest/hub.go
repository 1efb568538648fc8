// Package channeltest is an in-memory [channel.Hub] for the tests of channels.
//
// Start with [New]. The hub drops duplicates and finds Threads as intake does.
// It applies no gate rules: events are kept as the channel submitted them.
package channeltest

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"earshot/internal/hub/channel"
	"earshot/internal/record"
)

// A Stored is a submitted event and where it went.
type Stored struct {
	channel.Event
	Receipt channel.Receipt
}

// A Verdict is one call of [Hub.Answer] that the hub accepted.
type Verdict struct {
	Source, Author, ApprovalID string
	Approve                    bool
}

// Hub is safe for concurrent use. Set its fields before the channel starts.
type Hub struct {
	// Trusted and Approvers list handles, on any source and in any case.
	Trusted, Approvers []string
	// Awaited has the kinds that a watch waits for.
	Awaited []record.Kind

	mu       sync.Mutex
	events   []Stored
	verdicts []Verdict
	warnings []string
	receipts map[[2]string]channel.Receipt
	threads  map[string]string
	taken    map[string]bool
	woken    map[string]bool
	values   map[string]string
	failure  error
	changed  chan struct{}
}

// New returns an empty hub that trusts these handles.
func New(trusted ...string) *Hub {
	return &Hub{
		Trusted:  trusted,
		receipts: map[[2]string]channel.Receipt{},
		threads:  map[string]string{},
		taken:    map[string]bool{},
		woken:    map[string]bool{},
		values:   map[string]string{},
		changed:  make(chan struct{}),
	}
}

// Submit stores the event unless its Key is known. The receipt's Woke takes a
// machine result's Author for the author of the code.
func (h *Hub) Submit(ctx context.Context, event channel.Event) (channel.Receipt, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := cmp.Or(ctx.Err(), h.failure); err != nil {
		return channel.Receipt{}, err
	}
	if event.Source == "" || event.Kind == "" || event.Thread.Key == "" {
		return channel.Receipt{}, errors.New("an event needs a Source, a Kind and a Thread key")
	}
	key := [2]string{event.Source, event.Key}
	if first, ok := h.receipts[key]; ok && event.Key != "" {
		first.Duplicate, first.Woke = true, false
		return first, nil
	}
	receipt := channel.Receipt{ID: record.TriggerPrefix.New(), ThreadID: h.thread(event.Thread)}
	trusted := event.Trust == channel.Trusted || event.Trust != channel.Unproven && h.Trusts(event.Source, event.Author)
	if event.Gate == record.Wake && trusted && !h.woken[event.WakeKey] {
		receipt.Woke = true
		h.woken[event.WakeKey] = event.WakeKey != ""
	}
	h.receipts[key] = receipt
	h.events = append(h.events, Stored{event, receipt})
	close(h.changed)
	h.changed = make(chan struct{})
	return receipt, nil
}

func (h *Hub) thread(wish channel.Thread) string {
	var id string
	for _, key := range append(slices.Clone(wish.Prefer), wish.Key) {
		id = cmp.Or(id, h.threads[key])
	}
	if id == "" {
		id = cmp.Or(wish.ID, record.ThreadPrefix.New())
		for h.taken[id] {
			id += "_2"
		}
		h.taken[id], h.threads[wish.Key] = true, id
	}
	for _, key := range wish.Claims {
		h.threads[key] = id
	}
	return id
}

// Seen reports whether an event with this Source and Key is stored.
func (h *Hub) Seen(_ context.Context, source, key string) (bool, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	_, ok := h.receipts[[2]string{source, key}]
	return ok && key != "", nil
}

// Knows reports whether a Thread has this key.
func (h *Hub) Knows(_ context.Context, threadKey string) (bool, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.threads[threadKey] != "", nil
}

// SharedKeys returns the keys that begin with a prefix, of events with no room.
func (h *Hub) SharedKeys(_ context.Context, prefix string) (keys []string, _ error) {
	for _, e := range h.Events() {
		if strings.HasPrefix(e.Thread.Key, prefix) && e.Thread.Room == "" && !e.Thread.Private {
			keys = append(keys, e.Thread.Key)
		}
	}
	return keys, nil
}

// Seclude gives the room to the events of its Threads.
func (h *Hub) Seclude(_ context.Context, s channel.Seclusion) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	for i, e := range h.events {
		if strings.HasPrefix(e.Thread.Key+":", s.Room+":") || e.Thread.Key == s.StrayKey && strings.HasSuffix(e.Summary, s.StraySuffix) {
			h.events[i].Thread.Room = s.Room
		}
	}
	return nil
}

// Trusts reports whether the handle is in Trusted or Approvers.
func (h *Hub) Trusts(_, author string) bool {
	return listed(h.Trusted, author) || listed(h.Approvers, author)
}

// Name knows nobody by name.
func (h *Hub) Name(_, handle string) string { return handle }

func listed(handles []string, handle string) bool {
	return slices.ContainsFunc(handles, func(s string) bool { return strings.EqualFold(s, handle) })
}

// Load returns a saved value, or "".
func (h *Hub) Load(_ context.Context, key string) (string, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.values[key], nil
}

// Save keeps a value.
func (h *Hub) Save(_ context.Context, key, value string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.values[key] = value
	return nil
}

// Answer records a verdict, and refuses anyone who is not in Approvers.
func (h *Hub) Answer(_ context.Context, source, author, approvalID string, approve bool) error {
	if !listed(h.Approvers, author) {
		return errors.New("only an approver can answer this")
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.verdicts = append(h.verdicts, Verdict{source, author, approvalID, approve})
	return nil
}

// Fail makes Submit return err, until it is called with nil.
func (h *Hub) Fail(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.failure = err
}

// Events returns what is stored, oldest first.
func (h *Hub) Events() []Stored {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.events)
}

// Verdicts returns the accepted answers to approvals.
func (h *Hub) Verdicts() []Verdict {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.verdicts)
}

// Wait returns the stored events once there are at least n.
func (h *Hub) Wait(tb testing.TB, n int) []Stored {
	tb.Helper()
	giveUp := time.After(time.Minute)
	for {
		h.mu.Lock()
		events, changed := slices.Clone(h.events), h.changed
		h.mu.Unlock()
		if len(events) >= n {
			return events
		}
		select {
		case <-changed:
		case <-giveUp:
			tb.Fatalf("%d events were stored, want %d", len(events), n)
		}
	}
}

// Redact hides nothing.
func (h *Hub) Redact(text []byte) []byte { return text }

// Warn notes the fault, also if it is not the first time.
func (h *Hub) Warn(_ context.Context, _ string, fault error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.warnings = append(h.warnings, fault.Error())
}

// Warnings returns the faults that [Hub.Warn] was given.
func (h *Hub) Warnings() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.warnings)
}

// Awaits reports whether a kind is among those Awaited, in any repository.
func (h *Hub) Awaits(_ context.Context, _ string, kind record.Kind) (bool, error) {
	return slices.Contains(h.Awaited, kind), nil
}
