package intake

import (
	"context"
	"strings"

	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// A Sighting is an event as watches see it.
type Sighting struct {
	record.Trigger
	Thread record.Thread
	// Facts are the kinds by which a watch can wait for it.
	Facts         []record.Kind
	Branch, Label string
	// OnDefault says that a push is to the default branch, and Echo that the event is Earshot's own doing.
	OnDefault, Echo bool
}

// Watches are the standing requests that wait for events.
type Watches interface {
	// See fires those that an event fits. It returns a Worker that was given the event, if one was.
	See(tx *store.Tx, s Sighting) (taker string, err error)
	// Keeps reports whether a Worker has one.
	Keeps(r store.Reader, workerID string) (bool, error)
	// Awaits reports whether one waits for a kind in a repository.
	Awaits(ctx context.Context, repo string, kind record.Kind) (bool, error)
}

// FactOf returns the one name that a kind has for watches, on every code host.
func FactOf(kind record.Kind) record.Kind {
	if rest, ok := strings.CutPrefix(string(kind), "mr_"); ok {
		return record.Kind("pr_" + rest)
	}
	return kind
}

// Lapsed reports whether the person who sent a Trigger no longer counts.
func (in *Intake) Lapsed(asked record.Trigger) bool {
	byToken := asked.Source == LocalSource || asked.Source == MCPSource
	return asked.Kind == record.KindMessage && !byToken && !in.Trusts(asked.Source, asked.Author)
}
