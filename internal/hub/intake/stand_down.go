package intake

import (
	"earshot/internal/hub/crew"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// standDown ends the work that a merge, a close or a push has overtaken.
func (in *Intake) standDown(tx *store.Tx, thread record.Thread, cause record.Trigger) error {
	return crew.StandDown(tx, thread, cause, func(r store.Reader, id string) (bool, error) {
		// A review is of one commit, and is still wanted after the next.
		if reviews, err := crew.OnlyReviews(r, id); err != nil || reviews && FactOf(cause.Kind) == "pr_pushed" {
			return true, err
		}
		return in.waitsOnWatch(r, id)
	})
}

// Closed ends the work on an issue that an agent has closed, as its echo ends none. The agent's own tree has yet to report, and goes on.
func (in *Intake) Closed(tx *store.Tx, key, agentID string) error {
	thread, err := store.ThreadByKey(tx, key)
	if err != nil || thread.ID == "" {
		return err
	}
	if seated, err := crew.Seated(tx, thread); err != nil || len(seated) == 0 {
		return err
	}
	closer, err := crew.RootOf(tx, agentID)
	if err != nil {
		return err
	}
	cause, err := outbox.Post(tx, outbox.Message{ThreadID: thread.ID, Kind: record.KindNotice, Text: "Earshot has closed this issue."})
	if err != nil {
		return err
	}
	return crew.StandDown(tx, thread, cause, func(r store.Reader, id string) (bool, error) {
		if root, err := crew.RootOf(r, id); err != nil || root == closer {
			return true, err
		}
		return in.waitsOnWatch(r, id)
	})
}
