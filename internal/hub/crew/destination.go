package crew

import (
	"slices"

	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// maxAsks is how many of its latest Triggers can be owed a Worker's answer.
const maxAsks = 200

// A destination is a place where a Worker was asked: its own Thread, one that the
// Router has attached to it, or a review thread in either.
type destination struct {
	threadID string
	to       record.Address
	// ask is the latest Trigger from there, if one is known.
	ask string
	// places get the report in its stead, and standing is one that gets any answer to that too.
	places   []outbox.Delivery
	standing string
}

// destinationFor returns where a Worker answers a Trigger. That is never a place
// with other readers than its own Thread has, whoever wrote last.
func destinationFor(r store.Reader, w record.Worker, t record.Trigger) (destination, error) {
	home, there := destination{threadID: w.ThreadID, to: w.ReplyTo, ask: t.ID}, destination{threadID: t.ThreadID, to: t.ReplyTo, ask: t.ID}
	pull, err := PullOf(r, w.ID)
	if err != nil {
		return home, err
	}
	onOwnPull := t.ThreadID == pull.ThreadID
	if t.ThreadID != w.ThreadID {
		// A sender with no channel reads the Worker's own Thread, unless they only asked for a watch.
		if t.PrivateTo == w.PrivateTo && (onOwnPull || t.ReplyTo.Channel != "" || t.Kind == KindWatch) {
			return there, nil
		}
		return home, nil
	}
	// All of a pull request has the same readers, so a review comment can be answered in place.
	thread, err := store.Thread(r, t.ThreadID)
	onForge := thread.Repo != "" && !thread.General
	if onForge && t.ReplyTo.Channel != "" && (t.ReplyTo.Channel == w.ReplyTo.Channel || onOwnPull) {
		return there, err
	}
	return home, err
}

// asks returns the Triggers that a Worker has read since its last final report, latest first, and else the last one.
// Earlier are those before them that have had only a question for an answer.
func asks(r store.Reader, w record.Worker) (open, earlier []mailbox.Entry, _ error) {
	all, err := mailbox.Asks(r, w.ID, w.Origin, maxAsks)
	if err != nil {
		return nil, nil, err
	}
	var answered, settled int64
	err = store.Scan(r, []any{&answered, &settled}, `SELECT answered_seq, settled_seq FROM workers WHERE id = $1`, w.ID)
	for i, e := range all {
		if i == 0 || e.Position > answered {
			open = append(open, e)
		} else if e.Position > settled && e.DeliverTo == "" { // A place hears the outcome under the question.
			earlier = append(earlier, e)
		}
	}
	return open, earlier, err
}

// destinations returns where those Triggers are answered, latest first. It is never empty. Only an outcome goes to the earlier ones.
func destinations(r store.Reader, w record.Worker, outcome bool) (found []destination, _ error) {
	open, earlier, err := asks(r, w)
	if err != nil {
		return nil, err
	}
	if outcome {
		open = append(open, earlier...)
	}
	declined, err := store.Linked(r, w.ID, store.HandedBack)
	open = slices.DeleteFunc(open, func(e mailbox.Entry) bool { return slices.Contains(declined, e.ID) })
	if err != nil || len(open) == 0 {
		return []destination{{threadID: w.ThreadID, to: w.ReplyTo}}, err
	}
	for _, ask := range open {
		d, err := destinationFor(r, w, ask.Trigger)
		if err != nil {
			return nil, err
		}
		// Whoever reads a Thread through the API sees all that is posted in it.
		at := slices.IndexFunc(found, func(has destination) bool {
			return has.threadID == d.threadID && (has.to == d.to || has.to.Channel == "" || d.to.Channel == "")
		})
		if at < 0 {
			found = append(found, d)
		} else if found[at].to.Channel == "" {
			found[at].to = d.to
		}
	}
	return found, nil
}

// forReport divides destinations into one for each Thread, which gets the whole report,
// and the further review threads that have had no answer of their own.
func forReport(r store.Reader, w record.Worker, pull Pull, waiting []destination) (whole, further []destination, _ error) {
	var owed []destination
	for _, d := range waiting {
		answered, err := store.Exists(r, `SELECT 1 FROM links l JOIN triggers t ON t.id = l.from_id
			WHERE l.to_id = $1 AND l.relation = $2 AND t.author = $3`, d.ask, store.Answers, w.ID)
		if err != nil {
			return nil, nil, err
		}
		if !answered {
			owed = append(owed, d)
		}
	}
	for _, d := range waiting {
		inThread := func(other destination) bool { return other.threadID == d.threadID }
		if slices.ContainsFunc(whole, inThread) {
			continue
		}
		conversation := slices.IndexFunc(waiting, func(o destination) bool { return inThread(o) && o.to == pull.ReplyTo })
		switch first := slices.IndexFunc(owed, inThread); {
		case d.threadID == pull.ThreadID && d.to.Channel != "" && (conversation >= 0 || first < 0):
			d.to = pull.ReplyTo
		case first >= 0:
			d = owed[first]
		}
		whole = append(whole, d)
		owed = slices.DeleteFunc(owed, func(o destination) bool { return inThread(o) && o.to == d.to })
	}
	return whole, owed, nil
}

// markAnswered closes all that a Worker has read so far.
func markAnswered(tx *store.Tx, workerID string) error {
	status, err := mailbox.StatusOf(tx, workerID)
	if err != nil {
		return err
	}
	return tx.Exec(`UPDATE workers SET answered_seq = $2 WHERE id = $1`, workerID, status.ReadSeq)
}
