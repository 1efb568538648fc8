package codehost

import (
	"earshot/internal/hub/agent"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// keep stores what the asker has posted in the item's Thread, where it can be recalled and counts towards the cap.
func (a *asker) keep(tx *store.Tx, t target, to record.Address, text string) (record.Trigger, error) {
	thread, err := t.host.Intake.Place(tx, t.host.Source, t.Thread)
	if err != nil {
		return record.Trigger{}, err
	}
	m := outbox.Message{ThreadID: thread.ID, To: to, Kind: record.KindReply, Author: a.author(), Text: text}
	if m.SecondHand, err = agent.Exposed(tx, a.call.Step); err != nil {
		return record.Trigger{}, err
	} else if m.SecondHand {
		m.Summary = "on " + t.String() + ", from an agent that has read outside data; recall it for its words"
	}
	return outbox.Record(tx, m)
}
