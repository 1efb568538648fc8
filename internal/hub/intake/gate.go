package intake

import (
	"cmp"
	"fmt"

	"earshot/internal/config"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// OwnAuthor is the Author of a Thread whose code a Worker wrote. No handle on
// any channel has this form.
const OwnAuthor = "<earshot>"

// trusts decides from the sender alone, never from the text.
func (in *Intake) trusts(a arrival, thread record.Thread) bool {
	switch {
	case a.Trust == channel.Trusted:
		return true
	case a.Trust == channel.Unproven:
		return false
	case a.Trust == channel.ByThread && thread.Author != "":
		return !thread.Outside
	}
	return in.Trusts(a.Source, a.Author)
}

// A verdict is how much attention an event gets, and why.
type verdict struct {
	gate record.Gate
	why  string
	// rule is the one that matched, if any did.
	rule *config.GateRule
}

// gate begins with what the channel asked for, or what a rule makes of that.
// The checks that follow can only lower it.
func (in *Intake) gate(r store.Reader, a arrival, thread record.Thread, trusted bool) (verdict, error) {
	asked := verdict{cmp.Or(a.Gate, record.StoreOnly), a.Why, in.match(a, thread)}
	if rule := asked.rule; rule != nil {
		asked.gate, asked.why = record.Gate(rule.Action), fmt.Sprintf("the rule %q says %s (%s)", rule.Name, rule.Action, a.Why)
		if rule.Action == "start" {
			asked.gate = record.Wake
		}
	}
	lower := func(gate record.Gate, why string) verdict {
		if asked.rule != nil {
			why = asked.why + ", but " + why
		}
		return verdict{gate, why, asked.rule}
	}
	switch {
	case asked.gate == record.StoreOnly:
		return asked, nil
	case a.Trust == channel.Unproven && in.Trusts(a.Source, a.Author):
		// Only the channel knows what the proof lacked.
		return verdict{record.StoreOnly, record.Line(a.Why, record.MaxSummary), asked.rule}, nil
	case !trusted:
		return lower(record.StoreOnly, "the sender is not trusted"), nil
	case asked.gate == record.Tell:
		return asked, nil
	case a.Kind == record.KindCIFailed && thread.Closed:
		return lower(record.Tell, "its pull request is closed"), nil
	case a.Kind == record.KindCIFailed && a.Gate == record.Tell:
		return lower(record.Tell, "it is no longer news"), nil
	}
	if old, err := superseded(r, a, thread); old || err != nil {
		return lower(record.Tell, "its commit has been superseded"), err
	}
	if begun, err := underWay(r, a, thread); begun && asked.rule == nil || err != nil {
		return lower(record.Tell, thread.Owner+" is at work on that already"), err
	}
	if a.WakeKey != "" {
		if first, err := store.Occurred(r, a.wakeKey(asked)); first.TriggerID != "" || err != nil {
			gate, other := repeatGate(r, a, first.TriggerID)
			return lower(gate, "it is the same news as "+first.TriggerID), cmp.Or(err, other)
		}
	}
	return asked, nil
}

// wakeKey is the same for all reports of one failure. Of all that an item was opened with, each rule hears once.
func (a arrival) wakeKey(v verdict) string {
	if v.rule == nil || a.Kind == record.KindCIFailed {
		return store.Fingerprint("wake", a.Source, a.WakeKey)
	}
	return store.Fingerprint("wake", a.Source, a.WakeKey, v.rule.Name)
}

// repeatGate keeps a second report of one fact out of every prompt, unless the first came without its cause.
func repeatGate(r store.Reader, a arrival, firstID string) (record.Gate, error) {
	first, err := store.Trigger(r, firstID)
	if a.Text != "" && first.Text == "" {
		return record.Tell, err
	}
	return record.StoreOnly, err
}

// superseded needs evidence that a commit is older than the head: a result may
// also arrive before the news of its push.
func superseded(r store.Reader, a arrival, thread record.Thread) (bool, error) {
	if a.Kind != record.KindCIFailed || a.Commit == "" || a.Commit == thread.Head {
		return false, nil
	}
	if a.Thread.Head != "" && a.Thread.Head != a.Commit {
		return true, nil
	}
	return store.WasHead(r, thread.ID, a.Commit)
}
