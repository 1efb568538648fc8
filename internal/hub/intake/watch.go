package intake

import (
	"context"
	"strings"

	"earshot/internal/hub/access"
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
	// Unread is set if CI has passed only as far as it can be read, and says what cannot be.
	Unread string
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

// factsOf leaves out what only has a fact's kind: a draft of a release, a result for an old commit, one check of several.
// It goes by the channel's own gate, so no rule changes what a watch sees.
func factsOf(r store.Reader, a arrival, thread record.Thread) (facts []record.Kind, _ error) {
	if a.Fact != "" {
		facts = append(facts, a.Fact)
	}
	holds := true
	switch a.Kind {
	case "release", "deployment":
		holds = a.Gate != record.StoreOnly && a.Fact == ""
	case "push":
		holds = a.Commit != "" && a.Branch != ""
	case record.KindMessage:
		// On a code host, a quiet one is a bot's, or the wrapper of comments that come on their own.
		holds = a.Gate == record.Wake || thread.Repo == ""
	case record.KindCIPassed:
		holds = !a.Echo && (!a.Unsettled || a.Unread != "") && (thread.Head == "" || thread.Head == a.Commit)
	case record.KindCIFailed:
		old, err := superseded(r, a, thread)
		if err != nil {
			return nil, err
		}
		holds = a.Gate == record.Wake && !old && !thread.Closed
	}
	if holds {
		facts = append(facts, FactOf(a.Kind))
	}
	return facts, nil
}

// showWatches returns the Worker that a watch gave the event to, if any did.
func (in *Intake) showWatches(tx *store.Tx, a arrival, thread record.Thread, t record.Trigger) (string, error) {
	if in.Watches == nil || in.observing() {
		return "", nil
	}
	return in.Watches.See(tx, Sighting{
		Trigger: t, Thread: thread, Facts: a.facts, Branch: a.Branch, Label: a.Change.Label, OnDefault: a.Gate == record.Tell, Echo: a.Echo,
		Unread: a.Unread,
	})
}

// waitsOnWatch reports whether a Worker has a watch, and so must outlive a merge.
func (in *Intake) waitsOnWatch(r store.Reader, workerID string) (bool, error) {
	if in.Watches == nil {
		return false, nil
	}
	return in.Watches.Keeps(r, workerID)
}

// Awaits reports whether a watch waits for a kind in a repository.
func (in *Intake) Awaits(ctx context.Context, repo string, kind record.Kind) (bool, error) {
	if in.Watches == nil {
		return false, nil
	}
	return in.Watches.Awaits(ctx, repo, kind)
}

// Lapsed reports whether the person who sent a Trigger no longer counts.
func (in *Intake) Lapsed(r store.Reader, asked record.Trigger) (bool, error) {
	if asked.Source == LocalSource || asked.Source == MCPSource {
		return access.Removed(r, asked.Author)
	}
	return asked.Kind == record.KindMessage && !in.Trusts(asked.Source, asked.Author), nil
}
