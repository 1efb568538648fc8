package forget

import (
	"context"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/approvals"
	"earshot/internal/hub/attach"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/memory/notes"
	"earshot/internal/hub/memory/search"
	"earshot/internal/hub/oversight/spend"
	"earshot/internal/hub/schedule"
	"earshot/internal/hub/store"
	"earshot/internal/hub/watch"
)

// Seclude makes what is stored of a room private to it, so that all others forget it. It is safe to repeat.
func Seclude(ctx context.Context, db *store.DB, s channel.Seclusion) error {
	// No room has an empty name, so this viewer is nobody.
	room, nobody := store.RoomPrefix+s.Room, store.RoomPrefix
	owners := []func(tx *store.Tx, room string) error{
		notes.Seclude, // first, as the index follows it
		crew.Seclude, mailbox.Seclude, jobs.Seclude, schedule.Seclude, approvals.Seclude, spend.Seclude, search.Seclude, attach.Seclude,
		watch.Seclude,
	}
	return db.Write(ctx, func(tx *store.Tx) error {
		if found, err := store.Seclude(tx, room, s.Room, s.StrayKey, s.StraySuffix); err != nil || !found {
			return err
		}
		for _, seclude := range owners {
			if err := seclude(tx, room); err != nil {
				return err
			}
		}
		if err := agent.Seclude(tx, room, nobody); err != nil {
			return err
		}
		return attach.FollowCalls(tx, nobody)
	})
}
