package mailbox

import (
	"cmp"
	"context"
	"errors"
	"time"

	"earshot/internal/hub/store"
)

// A State is where an agent stands. It is read off its row and the database's
// clock, so no crash can leave it stale.
type State string

// The states, each with the moves that lead to it.
const (
	Idle    State = "idle"    // [Agent.Conclude] with nothing unread, also in a call that waits
	Queued  State = "queued"  // [Deliver], [Rouse], [Resume], [InterruptAll], or a lease that runs out
	Running State = "running" // [Agent.Claim]
	Waiting State = "waiting" // [Agent.LetGo] with a reason
	Paused  State = "paused"  // [Disable], or LetGo with a reason that only a person or a new day ends
)

// A Reason is what an agent waits for.
type Reason string

// The reasons. They are stored.
const (
	ForProvider     Reason = "provider"
	ForFallback     Reason = "fallback"
	ForOwner        Reason = "owner"
	ForDatabase     Reason = "database"
	ForRunner       Reason = "runner"
	ForDisk         Reason = "disk"
	ForSetup        Reason = "setup"
	ForCodeHost     Reason = "code host"
	ForReservations Reason = "reservations"
	ForPlan         Reason = "plan"

	// These pause it.
	AtPause     Reason = "pause"
	AtWorkerCap Reason = "worker cap"
	AtDayCap    Reason = "day cap"
	AtTotalCap  Reason = "total cap"
)

// SQL on agents a, for the queries of other packages that join them.
const (
	IsRunning = `(a.lease_until > 0 AND a.lease_until > now_ms())`
	// IsPausedAlone leaves out a pause or cap that holds every agent.
	IsPausedAlone = `(NOT a.enabled OR a.waiting_for = '` + string(AtWorkerCap) + `')`
	StateColumn   = `CASE WHEN ` + isPaused + ` THEN 'paused' WHEN ` + IsRunning + ` THEN 'running'
		WHEN NOT ` + hasWork + ` THEN 'idle' WHEN a.waiting_for = '' THEN 'queued' ELSE 'waiting' END`
)

const (
	hasWork  = `(mid_turn OR wake_seq > read_seq)`
	runnable = `enabled AND ` + hasWork
	isPaused = `(` + IsPausedAlone + ` OR a.waiting_for IN ('` + string(AtPause+`', '`+AtDayCap+`', '`+AtTotalCap) + `'))`
	// interrupt takes an agent from its holder, which can write no more.
	interrupt = `epoch = epoch + 1, lease_until = 0, strikes = 0`
)

// An Agent is the Router or a Worker, as its holder knows it.
type Agent struct {
	ID    string
	Role  string
	Epoch int64
	// Viewer says which private records it may read.
	Viewer store.Viewer
}

// IsWorker reports whether the agent is a Worker.
func (a Agent) IsWorker() bool { return a.Role == WorkerRole }

// Claim moves a runnable agent to [Running] under the next epoch, unless another
// hub was first or so many Workers run already. The try costs a strike before it begins.
func (a Agent) Claim(tx *store.Tx, maxWorkers int) (held Agent, won bool, err error) {
	won, err = tx.Changed(`UPDATE agents SET epoch = epoch + 1, lease_until = now_ms() + $3, strikes = strikes + 1
		WHERE id = $1 AND epoch = $2 AND `+runnable+` AND lease_until <= now_ms()
			AND (role <> $4 OR $5 > (SELECT COUNT(*) FROM agents a WHERE `+IsRunning+` AND role = $4))`,
		a.ID, a.Epoch, store.LeaseTerm.Milliseconds(), WorkerRole, maxWorkers)
	if err != nil || !won {
		return a, false, err
	}
	a.Epoch++
	return a, true, a.announce(tx)
}

// Renew keeps the agent [Running], and reports whether it is still this holder's.
func (a Agent) Renew(tx *store.Tx) (bool, error) {
	return tx.Changed(`UPDATE agents SET lease_until = now_ms() + $3 WHERE id = $1 AND epoch = $2 AND lease_until > 0`,
		a.ID, a.Epoch, store.LeaseTerm.Milliseconds())
}

// ErrLost ends a holder's work when the agent is no longer its to run.
var ErrLost = errors.New("the agent was stopped or taken over")

// Guard fails a write unless the agent is still this holder's.
func (a Agent) Guard(tx *store.Tx) error {
	if held, err := a.Renew(tx); err != nil || !held {
		return cmp.Or(err, ErrLost)
	}
	return nil
}

// Conclude ends a step, or rests in one. The agent stays [Running] if it is to go on or has
// mail, and is [Idle] otherwise. That is one statement, so no message can slip in between.
func (a Agent) Conclude(tx *store.Tx, goOn bool, reminder string) (idle bool, err error) {
	idle, err = store.Value[bool](tx, `UPDATE agents SET mid_turn = $2, nudge = $3,
			waiting_for = '', problem = '', delays = 0, not_before = 0, due_at = 0,
			strikes = CASE WHEN $2 OR wake_seq > read_seq THEN 1 ELSE 0 END,
			lease_until = CASE WHEN $2 OR wake_seq > read_seq THEN lease_until ELSE 0 END
		WHERE id = $1 RETURNING lease_until = 0`, a.ID, goOn, reminder)
	if err != nil {
		return false, err
	}
	return idle, a.announce(tx)
}

// Rouse moves an agent that rests in a call to [Queued], as the call may now be able to answer.
func Rouse(tx *store.Tx, agentID string) (resting bool, err error) {
	resting, err = tx.Changed(`UPDATE agents SET runnable_since = CASE WHEN `+hasWork+` THEN runnable_since ELSE now_ms() END, mid_turn = TRUE
		WHERE id = $1 AND NOT mid_turn`, agentID)
	if resting {
		tx.Hint(Topic)
	}
	return resting, err
}

// A Retry says when an agent whose step did not finish is tried again.
type Retry struct {
	Reason  Reason
	Problem string
	// It runs after In, or on mail past the position Tried once AtLeast has gone by.
	In, AtLeast time.Duration
	Tried       int64
	// Strikes take the place of the one that the claim cost.
	Strikes int
}

// LetGo moves the agent to [Waiting] or [Paused] or, without a reason, to [Queued].
func (a Agent) LetGo(tx *store.Tx, r Retry) error {
	err := tx.Exec(`UPDATE agents SET lease_until = 0, not_before = now_ms() + $2, due_at = now_ms() + $3, tried_seq = $4,
			waiting_for = $5, problem = $6, delays = CASE WHEN $5 = '' THEN 0 ELSE delays + 1 END, strikes = strikes - 1 + $7
		WHERE id = $1`, a.ID, r.AtLeast.Milliseconds(), r.In.Milliseconds(), r.Tried, r.Reason, r.Problem, r.Strikes)
	if err != nil {
		return err
	}
	return a.announce(tx)
}

// announce tells followers of the event stream that a Worker has moved on, and
// other hubs that its slot may be free.
func (a Agent) announce(tx *store.Tx) error {
	if !a.IsWorker() {
		return nil
	}
	tx.Hint(Topic)
	return store.Announce(tx, a.ID, "", string(a.Viewer))
}

// Hasten has the agents that wait for one thing tried again at once.
func Hasten(tx *store.Tx, reason Reason) error {
	tx.Hint(Topic)
	return tx.Exec(`UPDATE agents SET due_at = 0, not_before = 0 WHERE `+runnable+` AND waiting_for = $1`, reason)
}

// ResumeAll moves the agents that are [Paused] for one reason to [Queued].
func ResumeAll(tx *store.Tx, reason Reason) error {
	tx.Hint(Topic)
	return tx.Exec(`UPDATE agents SET due_at = 0, not_before = 0, waiting_for = '', problem = '' WHERE enabled AND waiting_for = $1`, reason)
}

// Disable moves an agent to [Paused] until [Resume], or for good if its Worker has ended.
func Disable(tx *store.Tx, agentID, problem string) error {
	tx.Hint(Topic)
	return tx.Exec(`UPDATE agents SET enabled = FALSE, `+interrupt+`, problem = $2 WHERE id = $1`, agentID, problem)
}

// Resume moves one [Paused] agent to [Queued], or to [Idle] if it has nothing to do.
func Resume(tx *store.Tx, agentID string) error {
	tx.Hint(Topic)
	return tx.Exec(`UPDATE agents SET enabled = TRUE, due_at = 0, not_before = 0, waiting_for = '', problem = '' WHERE id = $1`, agentID)
}

// InterruptAll moves every [Running] agent to [Queued], so that its step starts over.
func InterruptAll(tx *store.Tx) error {
	tx.Hint(Topic)
	return tx.Exec(`UPDATE agents SET ` + interrupt + ` WHERE lease_until > 0`)
}

// Reset has every agent tried at once as a hub starts, since the configuration may
// have been mended. A hub that is alone need not wait for its predecessor's leases.
func Reset(ctx context.Context, db *store.DB) error {
	return db.Exec(ctx, `UPDATE agents SET due_at = 0, not_before = 0, delays = 0, learnt_budget = 0,
			lease_until = CASE WHEN $1 THEN lease_until ELSE 0 END
		WHERE lease_until > 0 OR due_at > 0 OR learnt_budget > 0`, db.Shared())
}

// RaiseEpochs is for a store that was restored from a backup. Runners refuse an
// epoch below the last that they saw, which the clock's count is above.
func RaiseEpochs(tx *store.Tx) error {
	return tx.Exec(`UPDATE agents SET epoch = now_ms() WHERE epoch < now_ms()`)
}
