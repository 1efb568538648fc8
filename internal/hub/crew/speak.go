package crew

import (
	"cmp"
	"slices"
	"strings"

	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// Say posts a Worker's words where it was last asked. Those of a part that only its parent has asked go to that.
func Say(tx *store.Tx, w record.Worker, kind record.Kind, text string, cites []string) (record.Trigger, error) {
	if _, people, err := listeners(tx, w); err != nil {
		return record.Trigger{}, err
	} else if !people && kind != record.KindNotice {
		return tellParent(tx, w, text)
	}
	waiting, err := destinations(tx, w, false)
	if err != nil {
		return record.Trigger{}, err
	}
	return waiting[0].post(tx, outbox.Message{Kind: kind, Author: w.ID, Text: text}, "progress", cites)
}

// Answer posts a Worker's words where one Trigger came from, such as a review comment's own thread.
func Answer(tx *store.Tx, w record.Worker, triggerID, text string, cites []string) (record.Trigger, error) {
	if given, err := store.HasLink(tx, w.ID, store.Given, triggerID); err != nil || !given {
		return record.Trigger{}, cmp.Or(err, record.Invalid("%q is not a Trigger that you were given; name one, or leave `answers` out",
			record.Line(triggerID, 60)))
	}
	t, err := store.Trigger(tx, triggerID)
	if err != nil {
		return t, err
	}
	switch t.Kind {
	case record.KindTask:
		return tellParent(tx, w, text)
	case record.KindPartReport:
		return t, record.Invalid("a report goes to people; answer %s with `delegate`, naming it as `worker`", t.Author)
	}
	at, err := destinationFor(tx, w, t)
	if err != nil {
		return t, err
	}
	return at.post(tx, outbox.Message{Kind: record.KindReply, Author: w.ID, Text: text, Answers: t.ID}, "progress", cites)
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

// LastAsked returns the Thread and the address of the person for whom a Worker, or the tree that it is in, now works.
func LastAsked(r store.Reader, w record.Worker) (threadID string, to record.Address, err error) {
	if _, people, err := listeners(r, w); err != nil {
		return "", to, err
	} else if !people {
		if w, err = Get(r, w.Parent); err != nil {
			return "", to, err
		}
		return LastAsked(r, w)
	}
	waiting, err := destinations(r, w, false)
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
	whole, further, err := forReport(tx, w, pull, waiting)
	if err != nil {
		return report, err
	}
	if whole, err = divert(tx, w, whole, e.State); err != nil {
		return report, err
	}
	for _, at := range slices.Backward(further) {
		m := outbox.Message{Kind: record.KindReply, Author: w.ID, Text: e.Text}
		if e.State != record.WorkerBlocked {
			m.Answers = at.ask // A question leaves it unanswered.
		}
		if _, err := at.post(tx, m, string(e.State), nil); err != nil {
			return report, err
		}
	}
	text := strings.TrimSpace(e.Text + "\n\n" + e.Footer)
	for _, at := range slices.Backward(whole) {
		m := outbox.Message{Kind: record.KindReport, Author: w.ID, Summary: string(e.State) + ": " + text, Text: text}
		if e.LocalAdvice != "" && at.to.Channel == "" && len(at.places) == 0 {
			m.Text += "\n" + e.LocalAdvice
		}
		if pull.URL != "" && at.threadID != pull.ThreadID {
			m.Text += "\nPull request: " + pull.URL
		}
		if report, err = at.post(tx, m, string(e.State), e.Cites); err != nil {
			return report, err
		}
	}
	if err := setReport(tx, w.ID, report.ID); err != nil {
		return report, err
	}
	if !w.FollowUp {
		return report, mailbox.ToRouter(tx, report, false, "")
	}
	fate, err := outbox.FateOf(tx, nil, report)
	if err != nil {
		return report, err
	}
	return report, mailbox.ToRouter(tx, report, true, "You asked to be woken at this Worker's end. Its report "+fate.Words+".")
}

// setReport records a Worker's latest final report, which answers all that it has read.
func setReport(tx *store.Tx, workerID, reportID string) error {
	if err := store.AddLinks(tx, workerID, store.Reported, reportID); err != nil {
		return err
	}
	if err := markAnswered(tx, workerID); err != nil {
		return err
	}
	return tx.Exec(`UPDATE workers SET report = $2 WHERE id = $1`, workerID, reportID)
}

func (d destination) post(tx *store.Tx, m outbox.Message, status string, cites []string) (record.Trigger, error) {
	m.ThreadID, m.To, m.Deliveries, m.DeliverTo = d.threadID, d.to, d.places, d.standing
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
