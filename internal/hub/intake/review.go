package intake

import (
	"slices"

	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// An Outcome is an event with what the gate and the Router made of it.
type Outcome struct {
	record.Trigger
	Decisions []record.Decision `json:"decisions"`
}

// Review returns the latest events that a viewer may see, oldest first. What
// Earshot itself wrote is left out.
func Review(r store.Reader, viewer store.Viewer, limit int) ([]Outcome, error) {
	all, err := store.All(r, func(row store.Row) (o Outcome, err error) {
		o.Trigger, err = store.ScanTrigger(row)
		return o, err
	}, `SELECT `+store.TriggerColumns+` FROM events e JOIN triggers t ON t.id = e.record_id
		WHERE t.source <> $1 AND t.private_to IN ('', $2) AND NOT t.forgotten AND e.private_to <> $4 ORDER BY e.seq DESC LIMIT $3`,
		outbox.Source, viewer, limit, store.Nobody)
	if err != nil {
		return nil, err
	}
	slices.Reverse(all)
	return all, store.Fill(r, all, func(r store.Reader, o Outcome) (_ Outcome, err error) {
		o.Decisions, err = mailbox.Decisions(r, o.ID)
		return o, err
	})
}
