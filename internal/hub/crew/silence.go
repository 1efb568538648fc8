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
	// OnlyLooked says that it has set nothing going that it might wait for.
	OnlyLooked bool
}

// The tools that always earn a report, and those that set nothing going.
var (
	changingTools = []string{"write_file", "edit_file", "publish"}
	lookingTools  = []string{"read_file", "grep", "recall", "search", "list", "remember", "report", "hand_back"}
)

// LullOf tells whether a Worker may end its turn with no report.
func LullOf(r store.Reader, w record.Worker) (Lull, error) {
	var state record.WorkerState
	var answered int64
	err := store.Scan(r, []any{&state, &answered}, `SELECT w.resumed_from, w.answered_seq FROM workers w
		WHERE w.id = $1 AND `+isAtWork+` AND NOT w.owes
		AND NOT EXISTS (SELECT 1 FROM jobs j WHERE j.worker_id = w.id AND j.created >= w.updated)
		AND NOT EXISTS (SELECT 1 FROM workers p JOIN links l ON l.from_id = p.id AND l.relation = $2 JOIN triggers t ON t.id = l.to_id
			WHERE p.parent = w.id AND t.kind = $3 AND t.created >= w.updated)`, w.ID, store.Given, record.KindTask)
	if err != nil || state == "" {
		return Lull{}, err
	}
	used, err := store.Column[string](r, `SELECT DISTINCT c.name FROM workers w
		JOIN steps s ON s.agent_id = w.id AND s.created >= w.updated JOIN calls c ON c.step_id = s.id WHERE w.id = $1`, w.ID)
	if err != nil || slices.ContainsFunc(used, among(changingTools)) {
		return Lull{}, err
	}
	woke, err := mailbox.ReadAfter(r, w.ID, answered)
	if err != nil {
		return Lull{}, err
	}
	// A report is owed on what the Router has promised to a place, and on a verdict that the Worker was blocked for.
	promised, err := store.Column[string](r, `SELECT trigger_id FROM deliveries WHERE worker_id = $1`, w.ID)
	owed := func(e mailbox.Entry) bool {
		return slices.Contains(promised, e.ID) || e.Kind == KindApproval && state == record.WorkerBlocked
	}
	if err != nil || slices.ContainsFunc(woke, owed) {
		return Lull{}, err
	}
	declined, err := store.Linked(r, w.ID, store.HandedBack)
	return Lull{
		State:       state,
		OnlyTalk:    !slices.ContainsFunc(woke, func(e mailbox.Entry) bool { return e.Kind != record.KindMessage }),
		AllDeclined: !slices.ContainsFunc(woke, func(e mailbox.Entry) bool { return !slices.Contains(declined, e.ID) }),
		OnlyLooked:  len(slices.DeleteFunc(used, among(lookingTools))) == 0,
	}, err
}

func among(tools []string) func(string) bool {
	return func(name string) bool { return slices.Contains(tools, name) }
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
