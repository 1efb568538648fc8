package crew

import (
	"slices"

	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// A Lull is where a Worker stands that has reported, has been woken again, and has done no work since.
type Lull struct {
	// State is the one that it reported. It is empty if the Worker owes a report.
	State record.WorkerState
	// OnlyTalk says that nothing but people's messages has woken it, and AllDeclined that it has handed back all that has.
	OnlyTalk, AllDeclined bool
}

// LullOf tells whether a Worker may end its turn with no report.
func LullOf(r store.Reader, w record.Worker) (Lull, error) {
	state, err := store.Optional[record.WorkerState](r, `SELECT w.resumed_from FROM workers w WHERE w.id = $1 AND `+isAtWork+`
		AND NOT w.owes AND NOT EXISTS (SELECT 1 FROM workers p WHERE p.parent = w.id AND (p.owes OR p.updated >= w.updated))
		AND NOT EXISTS (SELECT 1 FROM jobs j WHERE j.worker_id = w.id AND j.created >= w.updated)
		AND NOT EXISTS (SELECT 1 FROM steps s JOIN calls c ON c.step_id = s.id WHERE s.agent_id = w.id AND s.created >= w.updated
			AND c.name IN ('write_file', 'edit_file', 'publish'))`, w.ID)
	if err != nil || state == "" {
		return Lull{}, err
	}
	open, err := asks(r, w)
	if err != nil {
		return Lull{}, err
	}
	declined, err := store.Linked(r, w.ID, store.HandedBack)
	return Lull{
		State:       state,
		OnlyTalk:    !slices.ContainsFunc(open, func(e mailbox.Entry) bool { return e.Kind != record.KindMessage }),
		AllDeclined: !slices.ContainsFunc(open, func(e mailbox.Entry) bool { return !slices.Contains(declined, e.ID) }),
	}, err
}

// End moves the Worker back to the state that it reported, and posts nothing. A
// message that it has yet to read keeps it at work.
func (l Lull) End(tx *store.Tx, w record.Worker) error {
	if err := markAnswered(tx, w.ID); err != nil {
		return err
	}
	if status, err := mailbox.StatusOf(tx, w.ID); err != nil || status.HasMail() {
		return err
	}
	return end(tx, w, Ending{State: l.State})
}
