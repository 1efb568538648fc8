package intake

import (
	"context"
	"errors"
	"strings"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/store"
)

// roomPrefix makes a viewer of a room. No person, token or handle has a name that begins so.
const roomPrefix = "room:"

func isRoom(privateTo string) bool { return strings.HasPrefix(privateTo, roomPrefix) }

// nobody is the viewer of steps that showed a room's talk beside other things.
const nobody = roomPrefix

// errShared keeps an event that may be private out of a shared Thread. Its channel delivers it again.
var errShared = errors.New("the event may be private, and its Thread is shared")

// SharedKeys returns the keys of the shared Threads that begin with a prefix.
func (in *Intake) SharedKeys(ctx context.Context, prefix string) ([]string, error) {
	return store.Column[string](in.DB.Read(ctx), `SELECT key FROM threads WHERE private_to = '' AND NOT forgotten AND key LIKE $1`, prefix+"%")
}

// Seclude makes what is stored of a room private to it.
func (in *Intake) Seclude(ctx context.Context, s channel.Seclusion) error {
	return in.DB.Write(ctx, func(tx *store.Tx) error {
		room := roomPrefix + s.Room
		threads, err := tx.Changed(`UPDATE threads SET private_to = $1 WHERE private_to = '' AND (key = $2 OR key LIKE $3)`, room, s.Room, s.Room+":%")
		if err != nil {
			return err
		}
		strays, err := tx.Changed(`UPDATE triggers SET private_to = $1 WHERE private_to = '' AND summary LIKE $3
			AND thread_id IN (SELECT thread_id FROM thread_keys WHERE key = $2)`, room, s.StrayKey, "%"+s.StraySuffix)
		if err != nil || !threads && !strays {
			return err
		}
		for _, statement := range seclusion {
			if err := tx.Exec(statement, room); err != nil {
				return err
			}
		}
		if err := hideSteps(tx, room); err != nil {
			return err
		}
		return redeliver(tx, room)
	})
}

const (
	roomThreads = `(SELECT id FROM threads WHERE private_to = $1)`
	roomWorkers = `(SELECT id FROM workers WHERE private_to = $1)`
	roomRecords = `(SELECT id FROM threads WHERE private_to = $1 UNION ALL SELECT id FROM triggers WHERE private_to = $1
		UNION ALL SELECT id FROM workers WHERE private_to = $1 UNION ALL SELECT id FROM jobs WHERE private_to = $1)`
	// letGo makes a step that is under way start over, with the agent's new row.
	letGo = `epoch = epoch + 1, lease_until = 0, strikes = 0`
)

// seclusion takes to the room $1 all that belongs to its Threads.
var seclusion = []string{
	`UPDATE triggers SET private_to = $1 WHERE private_to = '' AND thread_id IN ` + roomThreads,
	`UPDATE workers SET private_to = $1 WHERE private_to = '' AND thread_id IN ` + roomThreads,
	`UPDATE jobs SET private_to = $1 WHERE private_to = '' AND thread_id IN ` + roomThreads,
	`UPDATE schedules SET private_to = $1 WHERE private_to = '' AND thread_id IN ` + roomThreads,
	`UPDATE approvals SET private_to = $1 WHERE private_to = '' AND worker_id IN ` + roomWorkers,
	`UPDATE agents SET private_to = $1, ` + letGo + ` WHERE private_to = '' AND id IN ` + roomWorkers,
	`UPDATE spend SET private_to = $1 WHERE private_to = '' AND agent_id IN ` + roomWorkers,
	`UPDATE steps SET private_to = $1 WHERE private_to = '' AND agent_id IN ` + roomWorkers,
	`UPDATE calls SET private_to = $1 WHERE private_to = '' AND step_id IN (SELECT id FROM steps WHERE private_to = $1)`,
	`UPDATE events SET private_to = $1 WHERE private_to = '' AND (thread_id IN ` + roomThreads + ` OR record_id IN ` + roomRecords + `)`,
	`UPDATE search_docs SET private_to = $1 WHERE private_to = '' AND record_id IN ` + roomRecords,
	`DELETE FROM follows WHERE thread_id IN ` + roomThreads + ` AND worker_id NOT IN ` + roomWorkers,
	`UPDATE threads SET owner = '' WHERE private_to = $1 AND owner NOT IN ` + roomWorkers,
}

// hideSteps takes from everyone the steps in which a shared agent was shown a
// room's records, with the rest of that conversation, and has it start a fresh one.
func hideSteps(tx *store.Tx, room string) error {
	tx.Hint(mailbox.Topic)
	const showing = `(SELECT s.id FROM steps s JOIN (
		SELECT o.conversation_id, MIN(o.seq) AS seq FROM shown h JOIN steps o ON o.id = h.step_id
		WHERE h.record_id IN ` + roomRecords + ` GROUP BY o.conversation_id
	) since ON s.conversation_id = since.conversation_id AND s.seq >= since.seq)`
	return errors.Join(
		tx.Exec(`UPDATE agents SET conversation = '', `+letGo+` WHERE id IN (SELECT agent_id FROM steps WHERE private_to = '' AND id IN `+showing+`)
			OR private_to = '' AND role = $2`, room, mailbox.RouterRole),
		tx.Exec(`UPDATE calls SET private_to = $2 WHERE private_to = '' AND step_id IN `+showing, room, nobody),
		tx.Exec(`UPDATE steps SET private_to = $2 WHERE private_to = '' AND id IN `+showing, room, nobody),
	)
}

// redeliver takes a room's Triggers out of other mailboxes, and gives its Router those that still wait.
func redeliver(tx *store.Tx, room string) error {
	const elsewhere = `thread_id IN ` + roomThreads + ` AND agent_id IN (SELECT id FROM agents WHERE private_to <> $1)`
	waiting, err := store.All(tx, store.ScanTrigger, `SELECT `+store.TriggerColumns+` FROM triggers t
		WHERE t.id IN (SELECT trigger_id FROM mailbox WHERE pending AND `+elsewhere+`) ORDER BY t.created, t.seq`, room)
	if err == nil {
		err = tx.Exec(`DELETE FROM mailbox WHERE `+elsewhere, room)
	}
	for i := 0; i < len(waiting) && err == nil; i++ {
		err = mailbox.ToRouter(tx, waiting[i], true, "")
	}
	return err
}
