package mailbox

import (
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// An Entry is a Trigger in a mailbox.
type Entry struct {
	record.Trigger
	Agent    string
	Position int64
	Note     string
	// Steps counts those that have left it undecided.
	Steps    int
	Reminded bool
}

// entries selects from mailbox m and triggers t.
func entries(r store.Reader, where string, args ...any) ([]Entry, error) {
	return store.All(r, func(row store.Row) (e Entry, err error) {
		e.Trigger, err = store.ScanTrigger(store.Prefixed(row, &e.Agent, &e.Position, &e.Note, &e.Steps, &e.Reminded))
		return e, err
	}, `SELECT m.agent_id, m.seq, m.note, m.steps, m.reminded, `+store.TriggerColumns+`
		FROM mailbox m JOIN triggers t ON t.id = m.trigger_id WHERE `+where, args...)
}

// Unread returns the first waking entries past an agent's cursor, as of its status.
func Unread(r store.Reader, s Status, limit int) ([]Entry, error) {
	return entries(r, `m.agent_id = $1 AND m.pending AND m.seq > $2 AND m.seq <= $3 ORDER BY m.seq LIMIT $4`,
		s.ID, s.ReadSeq, s.LastSeq, limit)
}

// Folds groups by Thread, most recent first, the unread entries up to a position
// that only tell, and counts the Threads. However long the backlog, it costs one query.
// A report among the latest entries has a line to itself, so that no later event hides an outcome.
func Folds(r store.Reader, s Status, upTo int64, limit int) (folds []window.Fold, threads int, err error) {
	folds, err = store.All(r, func(row store.Row) (f window.Fold, err error) {
		f.Latest, err = store.ScanTrigger(store.Prefixed(row, &threads, &f.Count, &f.Note))
		return f, err
	}, `SELECT g.threads, g.events, m.note, `+store.TriggerColumns+` FROM (
			SELECT COUNT(*) OVER () AS threads, COUNT(*) AS events, MAX(seq) AS latest FROM mailbox m
			WHERE agent_id = $1 AND seq > $2 AND seq <= $3 AND NOT wake
			GROUP BY thread_id, CASE WHEN seq + 200 < $3 THEN 0
				WHEN EXISTS (SELECT 1 FROM triggers t WHERE t.id = m.trigger_id AND t.kind = 'report') THEN seq ELSE 0 END
			ORDER BY latest DESC LIMIT $4
		) g JOIN mailbox m ON m.agent_id = $1 AND m.seq = g.latest JOIN triggers t ON t.id = m.trigger_id
		ORDER BY g.latest DESC`, s.ID, s.ReadSeq, upTo, limit)
	return folds, threads, err
}

// NotSetAside holds for a Trigger t unless every try at it failed.
const NotSetAside = `NOT EXISTS (SELECT 1 FROM decisions d WHERE d.trigger_id = t.id AND d.action = '` + record.SetAside + `')`

// Asks returns the latest waking entries that a Worker has read, newest first.
// Of what Earshot itself wrote, only the Trigger origin counts.
func Asks(r store.Reader, workerID, origin string, limit int) ([]Entry, error) {
	return entries(r, `m.agent_id = $1 AND m.wake AND NOT m.pending AND (t.source <> $2 OR t.id = $3) AND `+NotSetAside+`
		ORDER BY m.seq DESC LIMIT $4`, workerID, outbox.Source, origin, limit)
}

// ReadAfter returns all waking entries past a position that a Worker has read.
func ReadAfter(r store.Reader, workerID string, position int64) ([]Entry, error) {
	return entries(r, `m.agent_id = $1 AND m.seq > $2 AND m.wake AND NOT m.pending ORDER BY m.seq`, workerID, position)
}

// Woke reports whether a Trigger has woken an agent.
func Woke(r store.Reader, agentID, triggerID string) (bool, error) {
	return store.Exists(r, `SELECT 1 FROM mailbox WHERE agent_id = $1 AND trigger_id = $2 AND wake`, agentID, triggerID)
}

// Pending reports whether some agent has yet to deal with a Trigger.
func Pending(r store.Reader, triggerID string) (bool, error) {
	return store.Exists(r, `SELECT 1 FROM mailbox WHERE pending AND trigger_id = $1`, triggerID)
}

// Backlog returns how many waking entries an agent has yet to deal with, and what holds it up, if anything does.
func Backlog(r store.Reader, agentID string) (pending int, problem string, err error) {
	err = store.Scan(r, []any{&pending, &problem},
		`SELECT (SELECT COUNT(*) FROM mailbox WHERE agent_id = $1 AND pending), problem FROM agents WHERE id = $1`, agentID)
	return pending, problem, err
}
