package agent

import (
	"context"

	"earshot/internal/hub/attach"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/store"
)

// A position is that of a step in its agent's history.
type position struct {
	id, agent, conversation string
	seq                     int64
}

var scanPosition = store.Fields(func(at *position) []any { return []any{&at.id, &at.agent, &at.conversation, &at.seq} })

// ForgetSteps erases the steps that may hold a record's content, and adds their
// number to count. Those are a step itself or a call's, all of a Worker's own, those
// that were shown the ID, and those that decided on a Trigger or on the one that it answers.
func ForgetSteps(tx *store.Tx, id string, count *int) error {
	return forgetSelected(tx, count, `SELECT id FROM steps WHERE id = $1 UNION SELECT step_id FROM calls WHERE id = $1
		UNION SELECT id FROM steps WHERE agent_id = $1 UNION SELECT step_id FROM shown WHERE record_id = $1
		UNION SELECT step_id FROM decisions WHERE trigger_id = $1
		UNION SELECT d.step_id FROM links l JOIN decisions d ON d.trigger_id = l.to_id WHERE l.from_id = $1 AND l.relation = $2`,
		id, store.Answers)
}

// forgetSelected also erases all that follow in their conversations, as a model may have repeated anything that it was shown.
func forgetSelected(tx *store.Tx, count *int, query string, args ...any) error {
	starts, err := store.All(tx, scanPosition, `SELECT '', agent_id, conversation_id, MIN(seq) FROM steps
		WHERE id IN (`+query+`) AND NOT forgotten GROUP BY agent_id, conversation_id`, args...)
	if err != nil {
		return err
	}
	return store.ForEach(starts, func(at position) error { return forgetFrom(tx, at, count) })
}

func forgetFrom(tx *store.Tx, at position, count *int) error {
	steps, err := store.Column[string](tx, `UPDATE steps SET forgotten = TRUE, concluded = TRUE, opening = '', input = '', answer = '',
		pictures = '' WHERE conversation_id = $1 AND seq >= $2 AND NOT forgotten RETURNING id`, at.conversation, at.seq)
	if err != nil {
		return err
	}
	*count += len(steps)
	if err := mailbox.LeaveConversation(tx, at.agent, at.conversation); err != nil {
		return err
	}
	if err := jobs.DetachAll(tx, at.agent); err != nil {
		return err
	}
	return store.ForEach(steps, func(step string) error {
		calls, err := store.Column[string](tx, `UPDATE calls SET forgotten = TRUE, done = TRUE, result = '', full_result = ''
			WHERE step_id = $1 RETURNING id`, step)
		if err != nil {
			return err
		}
		erased := append(calls, step)
		for _, call := range calls {
			files, err := attach.ForgetOf(tx, call)
			if err != nil {
				return err
			}
			erased = append(erased, files...)
		}
		return store.ForEach(erased, func(id string) error { return forgetCopies(tx, id, count) })
	})
}

// forgetCopies erases the copies of a step, a call or its attachment: in what recall answered, and in
// the opening after a spill. The steps after such an opening stay. Every opening
// recaps the conversation before, so following them would erase all later history.
func forgetCopies(tx *store.Tx, id string, count *int) error {
	showing, err := store.All(tx, scanPosition, `SELECT s.id, s.agent_id, s.conversation_id, s.seq
		FROM shown JOIN steps s ON s.id = shown.step_id WHERE shown.record_id = $1 AND NOT s.forgotten`, id)
	if err != nil {
		return err
	}
	return store.ForEach(showing, func(at position) error {
		if err := tx.Exec(`UPDATE steps SET opening = $3 WHERE id = $1 AND opening LIKE $2`, at.id, "%"+id+"%", store.Gone); err != nil {
			return err
		}
		if err := mailbox.LeaveConversation(tx, at.agent, at.conversation); err != nil {
			return err
		}
		// A result of recall begins with the ID.
		return forgetSelected(tx, count, `SELECT step_id FROM calls WHERE step_id = $1 AND result LIKE $2`, at.id, id+"%")
	})
}

// DropOriginals drops the sealed original of each answer that holds something, or
// its conversation would go on showing that to the model. It counts them.
func DropOriginals(ctx context.Context, db *store.DB, holds func(original string) bool) (count int, err error) {
	r := db.Read(ctx)
	ids, err := store.Column[string](r, `SELECT id FROM steps WHERE answer LIKE '{"sealed":%'`)
	if err != nil {
		return 0, err
	}
	err = store.ForEach(ids, func(id string) error {
		answer, err := store.Value[string](r, `SELECT answer FROM steps WHERE id = $1`, id)
		if err != nil {
			return err
		}
		sealed := store.SealedIn(answer)
		if original, err := db.Unseal(r, sealed); store.Unopened(err) {
			return nil
		} else if err != nil || !holds(original) {
			return err
		}
		count++
		return db.Exec(ctx, `UPDATE steps SET answer = REPLACE(answer, $2, $3) WHERE id = $1`, id, sealed, store.SealedForGood)
	})
	return count, err
}

// Seclude makes the steps of a room's Workers private to it. The steps in which a
// shared agent was shown the room's records go to the viewer nobody, with the rest
// of that conversation, and the agent starts a fresh one.
func Seclude(tx *store.Tx, room, nobody string) error {
	const showing = `(SELECT s.id FROM steps s JOIN (
		SELECT o.conversation_id, MIN(o.seq) AS seq FROM shown h JOIN steps o ON o.id = h.step_id
		WHERE h.record_id IN ` + store.RoomRecords + ` GROUP BY o.conversation_id
	) since ON s.conversation_id = since.conversation_id AND s.seq >= since.seq)`
	err := tx.ExecAll([]string{
		`UPDATE steps SET private_to = $1 WHERE private_to = '' AND agent_id IN ` + store.RoomWorkers,
		`UPDATE calls SET private_to = $1 WHERE private_to = '' AND step_id IN (SELECT id FROM steps WHERE private_to = $1)`,
	}, room)
	if err != nil {
		return err
	}
	agents, err := store.Column[string](tx, `SELECT DISTINCT agent_id FROM steps WHERE private_to = '' AND id IN `+showing, room)
	if err != nil {
		return err
	}
	// The shared Router may have it in a step that is not stored yet.
	if err := store.ForEach(append(agents, mailbox.RouterID("")), func(id string) error { return mailbox.Restart(tx, id) }); err != nil {
		return err
	}
	return tx.ExecAll([]string{
		`UPDATE calls SET private_to = $2 WHERE private_to = '' AND step_id IN ` + showing,
		`UPDATE steps SET private_to = $2 WHERE private_to = '' AND id IN ` + showing,
	}, room, nobody)
}
