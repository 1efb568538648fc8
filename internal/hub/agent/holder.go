package agent

import (
	"context"
	"errors"
	"sync"

	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/store"
)

// errLetGo ends a holder's work when the agent is no longer its to run.
var errLetGo = errors.New("the agent was stopped or taken over")

// A holder runs one agent for as long as it has the lease.
type holder struct {
	Agent
	db          *store.DB
	role        Role
	drafts      *Drafts
	transcripts *sync.Map
	// answering is the Thread that the Router's draft is for, if that is clear.
	answering string
	// noticed says that the conversation has told a marked Worker of its mark.
	noticed bool

	// The agent's row, as it was at the start of the step.
	lastSeq, wakeSeq, readSeq, singlyUntil int64
	conversation, nudge                    string
	waitingFor, problem                    string
	delays, strikes                        int
	learntModel                            string
	learntBudget                           int
}

// refresh reads the agent's row, and deals first with a step that keeps failing.
func (h *holder) refresh(ctx context.Context) error {
	_, err := store.One(h.db.Read(ctx), func(row store.Row) (struct{}, error) {
		return struct{}{}, row.Scan(&h.lastSeq, &h.wakeSeq, &h.readSeq, &h.singlyUntil, &h.conversation, &h.nudge,
			&h.waitingFor, &h.problem, &h.delays, &h.strikes, &h.learntModel, &h.learntBudget)
	}, `SELECT last_seq, wake_seq, read_seq, singly_until, conversation, nudge, waiting_for, problem, delays, strikes,
		learnt_model, learnt_budget FROM agents WHERE id = $1 AND epoch = $2`, h.ID, h.Epoch)
	switch {
	case errors.Is(err, store.ErrNoRows):
		return errLetGo
	case err == nil && h.strikes > maxStrikes:
		return h.isolate(ctx)
	}
	return err
}

// write commits a change only if this is still the agent's holder.
func (h *holder) write(ctx context.Context, change func(*store.Tx) error) error {
	return h.db.Write(ctx, func(tx *store.Tx) error {
		if err := h.Guard(tx); err != nil {
			return err
		}
		return change(tx)
	})
}

// Guard fails a write unless the agent is still this holder's.
func (a Agent) Guard(tx *store.Tx) error {
	held, err := a.renew(tx)
	if err == nil && !held {
		return errLetGo
	}
	return err
}

func (a Agent) renew(tx *store.Tx) (bool, error) {
	return tx.Changed(`UPDATE agents SET lease_until = now_ms() + $3 WHERE id = $1 AND epoch = $2 AND lease_until > 0`,
		a.ID, a.Epoch, store.LeaseTerm.Milliseconds())
}

// conclude closes a step. Checking the mailbox and going idle are one statement,
// so no message can slip in between.
func (h *holder) conclude(ctx context.Context, step window.Step) (idle bool, err error) {
	err = h.write(ctx, func(tx *store.Tx) error {
		next, err := h.role.Conclude(tx, h.Agent, step)
		if err != nil {
			return err
		}
		if err := tx.Exec(`UPDATE steps SET concluded = TRUE WHERE id = $1`, step.ID); err != nil {
			return err
		}
		idle, err = store.Value[bool](tx, `UPDATE agents SET mid_turn = $2, nudge = $3,
				waiting_for = '', problem = '', delays = 0, not_before = 0, due_at = 0,
				strikes = CASE WHEN $2 OR wake_seq > read_seq THEN 1 ELSE 0 END,
				lease_until = CASE WHEN $2 OR wake_seq > read_seq THEN lease_until ELSE 0 END
			WHERE id = $1 RETURNING lease_until = 0`, h.ID, next.GoOn, next.Nudge)
		if err != nil {
			return err
		}
		return h.announce(tx)
	})
	return idle, err
}

// announce tells followers of the event stream that a Worker has moved on, and
// other hubs that its slot may be free.
func (a Agent) announce(tx *store.Tx) error {
	if a.Role != mailbox.WorkerRole {
		return nil
	}
	tx.Hint(mailbox.Topic)
	return store.Announce(tx, a.ID, "", string(a.Viewer))
}
