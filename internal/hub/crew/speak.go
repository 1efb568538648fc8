package crew

import (
	"slices"
	"strings"

	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// A destination is a place where a Worker may speak. It has two at most: where it
// was started, and its pull request. Writing to it from elsewhere adds none, so its
// words never go to whoever happened to write last.
type destination struct {
	threadID string
	to       record.Address
}

// Say posts a Worker's words where it was last asked.
func Say(tx *store.Tx, w record.Worker, kind record.Kind, text string, cites []string) (record.Trigger, error) {
	waiting, err := destinations(tx, w)
	if err != nil {
		return record.Trigger{}, err
	}
	return waiting[0].post(tx, outbox.Message{Kind: kind, Author: w.ID, Text: text}, "progress", cites)
}

// SayClosing posts, once, the words with which a step ended a Worker's turn. It
// leaves out a bare "Waiting", which the Worker's state says already.
func SayClosing(tx *store.Tx, workerID, stepID, text string) (posted bool, _ error) {
	if word := strings.Trim(text, " \t\r\n.…*_()"); word == "" || strings.EqualFold(word, "waiting") {
		return false, nil
	}
	key := store.Fingerprint("closing words", stepID)
	if said, err := store.Occurred(tx, key); err != nil || said.TriggerID != "" {
		return true, err
	}
	w, err := Get(tx, workerID)
	if err != nil {
		return false, err
	}
	said, err := Say(tx, w, record.KindReply, strings.TrimSpace(text), nil)
	if err != nil {
		return false, err
	}
	return true, store.MarkOccurred(tx, key, store.Occurrence{TriggerID: said.ID})
}

// LastAsked returns the Thread and the address at which [Say] would post.
func LastAsked(r store.Reader, w record.Worker) (threadID string, to record.Address, err error) {
	waiting, err := destinations(r, w)
	if err != nil {
		return "", record.Address{}, err
	}
	return waiting[0].threadID, waiting[0].to, nil
}

// postReport posts at each destination, and returns the report at the first, which the Router is told of.
func postReport(tx *store.Tx, w record.Worker, waiting []destination, e Ending) (report record.Trigger, err error) {
	pull, err := PullOf(tx, w.ID)
	if err != nil {
		return report, err
	}
	for _, at := range slices.Backward(waiting) {
		m := outbox.Message{Kind: record.KindReport, Author: w.ID, Summary: string(e.State) + ": " + e.Text, Text: e.Text}
		if e.LocalAdvice != "" && at.to.Channel == "" {
			m.Text += "\n" + e.LocalAdvice
		}
		if pull.URL != "" && at.threadID != pull.ThreadID {
			m.Text += "\nPull request: " + pull.URL
		}
		if report, err = at.post(tx, m, string(e.State), e.Cites); err != nil {
			return report, err
		}
	}
	if err := store.AddLinks(tx, w.ID, store.Reported, report.ID); err != nil {
		return report, err
	}
	status, err := mailbox.StatusOf(tx, w.ID)
	if err != nil {
		return report, err
	}
	if err := tx.Exec(`UPDATE workers SET report = $2, answered_seq = $3 WHERE id = $1`, w.ID, report.ID, status.ReadSeq); err != nil {
		return report, err
	}
	note := ""
	if w.FollowUp {
		note = "You asked to be woken at this Worker's end. Its report has been posted already."
	}
	return report, mailbox.ToRouter(tx, report, w.FollowUp, note)
}

func (d destination) post(tx *store.Tx, m outbox.Message, status string, cites []string) (record.Trigger, error) {
	m.ThreadID, m.To = d.threadID, d.to
	marked, err := Marked(tx, m.Author)
	if err != nil {
		return record.Trigger{}, err
	}
	if m.SecondHand = marked && m.Kind != record.KindNotice; m.SecondHand {
		// Agents are shown summaries unasked, and these words may repeat a stranger's.
		m.Summary = status + ": from a Worker that has read outside data; recall it for its words"
	}
	t, err := outbox.Post(tx, m)
	if err != nil {
		return t, err
	}
	return t, store.AddLinks(tx, t.ID, store.Cites, cites...)
}

// destinationFor returns where a Worker answers a Trigger.
func destinationFor(r store.Reader, w record.Worker, t record.Trigger) (destination, error) {
	home, there := destination{w.ThreadID, w.ReplyTo}, destination{t.ThreadID, t.ReplyTo}
	pull, err := PullOf(r, w.ID)
	if err != nil {
		return home, err
	}
	if t.ThreadID != w.ThreadID {
		if t.ThreadID == pull.ThreadID && w.PrivateTo == "" {
			return there, nil
		}
		return home, nil
	}
	// All of a pull request has the same readers, so a review comment can be answered in place.
	thread, err := store.Thread(r, t.ThreadID)
	onForge := thread.Repo != "" && !thread.General
	if onForge && t.ReplyTo.Channel != "" && (t.ReplyTo.Channel == w.ReplyTo.Channel || t.ThreadID == pull.ThreadID) {
		return there, err
	}
	return home, err
}

// destinations returns where a Worker has been asked since its last final report,
// latest first, or else where it was asked last. It is never empty.
func destinations(r store.Reader, w record.Worker) (found []destination, _ error) {
	asks, err := mailbox.Asks(r, w.ID, w.Origin, 50)
	if err != nil || len(asks) == 0 {
		return []destination{{w.ThreadID, w.ReplyTo}}, err
	}
	answered, err := store.Value[int64](r, `SELECT answered_seq FROM workers WHERE id = $1`, w.ID)
	if err != nil {
		return nil, err
	}
	for i, ask := range asks {
		if i > 0 && ask.Position <= answered {
			break
		}
		d, err := destinationFor(r, w, ask.Trigger)
		if err != nil {
			return nil, err
		}
		if at := slices.IndexFunc(found, func(has destination) bool { return has.threadID == d.threadID }); at < 0 {
			found = append(found, d)
		} else if found[at].to.Channel == "" {
			found[at] = d
		}
	}
	return found, nil
}
