package mailbox

import (
	"slices"
	"time"

	"earshot/internal/hub/store"
)

// A Delay selects the messages from people that are owed an explanation.
type Delay struct {
	condition string
	argument  any
}

// OlderThan is the delay of the messages that have waited so long.
func OlderThan(patience time.Duration) Delay {
	return Delay{`m.created < now_ms() - $1`, patience.Milliseconds()}
}

// LocalTo is the delay of an agent's messages whose senders wait at the terminal or the API.
func LocalTo(agentID string) Delay {
	// The concatenation keeps the query off the index of the agent's whole backlog.
	return Delay{`m.agent_id || '' = $1 AND t.reply_channel = ''`, agentID}
}

// Unexplained returns the first such message in each Thread of each agent.
func Unexplained(r store.Reader, d Delay) ([]Entry, error) {
	all, err := entries(r, `m.pending AND NOT m.explained AND `+d.condition+` ORDER BY m.created, m.seq LIMIT 200`, d.argument)
	seen := map[[2]string]bool{}
	return slices.DeleteFunc(all, func(e Entry) bool {
		key := [2]string{e.Agent, e.ThreadID}
		repeat := seen[key]
		seen[key] = true
		return repeat
	}), err
}

// Explained records that all who wait in an entry's Thread for its agent have been told why.
func Explained(tx *store.Tx, e Entry) error {
	return tx.Exec(`UPDATE mailbox SET explained = TRUE WHERE pending AND NOT explained AND agent_id || '' = $1 AND thread_id = $2`,
		e.Agent, e.ThreadID)
}

// Oldest returns the waking entry that has waited longest, if that is over an age.
// It passes over agents that are paused, and has no ID if there is none.
func Oldest(r store.Reader, age time.Duration) (Entry, error) {
	old, err := entries(r, `m.pending AND (m.agent_id, m.seq) IN (SELECT agent_id, MIN(seq) FROM mailbox WHERE pending GROUP BY agent_id)
		AND m.created < now_ms() - $1 AND EXISTS (SELECT 1 FROM agents a WHERE a.id = m.agent_id AND NOT `+isPaused+`)
		ORDER BY m.created LIMIT 1`, age.Milliseconds())
	if len(old) == 0 {
		return Entry{}, err
	}
	return old[0], err
}
