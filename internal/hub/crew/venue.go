package crew

import (
	"cmp"
	"slices"
	"strings"

	"earshot/internal/hub/mark"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// A venue is a place where a Worker may speak. It has two at most: where it was
// started, and its pull request. Writing to it from elsewhere adds none, so its
// words never go to whoever happened to write last.
type venue struct {
	threadID string
	to       record.Address
}

func (v venue) post(tx *store.Tx, m outbox.Message, cites []string) (record.Trigger, error) {
	m.ThreadID, m.To = v.threadID, v.to
	marked, err := mark.Has(tx, m.Author)
	if err != nil {
		return record.Trigger{}, err
	}
	if m.SecondHand = marked && m.Kind != record.KindNotice; m.SecondHand {
		// Agents are shown summaries unasked, and these words may repeat a stranger's.
		state, _, _ := strings.Cut(m.Summary, ":")
		m.Summary = cmp.Or(state, "progress") + ": from a Worker that has read outside data; recall it for its words"
	}
	t, err := outbox.Post(tx, m)
	if err != nil {
		return t, err
	}
	return t, store.AddLinks(tx, t.ID, store.Cites, cites...)
}

// venueFor returns where a Worker answers a Trigger.
func venueFor(r store.Reader, w record.Worker, pull Pull, t record.Trigger) (venue, error) {
	home, there := venue{w.ThreadID, w.ReplyTo}, venue{t.ThreadID, t.ReplyTo}
	if t.ThreadID != w.ThreadID {
		if t.ThreadID == pull.ThreadID && w.PrivateTo == "" {
			return there, nil
		}
		return home, nil
	}
	// All of a pull request has the same readers, so a review comment can be answered in place.
	onForge, err := store.Value[bool](r, `SELECT repo <> '' AND NOT general FROM threads WHERE id = $1`, t.ThreadID)
	if onForge && t.ReplyTo.Channel != "" && (t.ReplyTo.Channel == w.ReplyTo.Channel || t.ThreadID == pull.ThreadID) {
		return there, err
	}
	return home, err
}

// venues returns where a Worker has been asked since its last final report,
// latest first, or else where it was asked last. It is never empty.
func venues(r store.Reader, w record.Worker) ([]venue, error) {
	type ask struct {
		record.Trigger
		open bool
	}
	asks, err := store.All(r, func(row store.Row) (a ask, err error) {
		a.Trigger, err = store.ScanTrigger(store.Prefixed(row, &a.open))
		return a, err
	}, `SELECT m.seq > (SELECT answered_seq FROM workers WHERE id = $1), `+store.TriggerColumns+`
		FROM mailbox m JOIN triggers t ON t.id = m.trigger_id
		WHERE m.agent_id = $1 AND m.wake AND m.seq <= (SELECT read_seq FROM agents WHERE id = $1) AND (t.source <> $2 OR t.id = $3)
		ORDER BY m.seq DESC LIMIT 50`, w.ID, outbox.Source, w.Origin)
	if err != nil || len(asks) == 0 {
		return []venue{{w.ThreadID, w.ReplyTo}}, err
	}
	pull, err := PullOf(r, w.ID)
	var found []venue
	for i := 0; err == nil && i < len(asks) && (i == 0 || asks[i].open); i++ {
		var v venue
		v, err = venueFor(r, w, pull, asks[i].Trigger)
		if at := slices.IndexFunc(found, func(has venue) bool { return has.threadID == v.threadID }); at < 0 {
			found = append(found, v)
		} else if found[at].to.Channel == "" {
			found[at] = v
		}
	}
	return found, err
}
