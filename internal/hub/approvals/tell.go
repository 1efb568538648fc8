package approvals

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"earshot/internal/config"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/places"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

// Run posts questions and expires them, until ctx ends. Every hub may run it.
// answering names the channels on which a question can be answered in place.
func Run(ctx context.Context, db *store.DB, cfg *config.Live, answering ...string) {
	db.Work(ctx, Topic, func(ctx context.Context) (time.Duration, error) {
		waitMS, err := store.Value[int64](db.Read(ctx), `SELECT COALESCE(MIN(CASE WHEN `+isDue+` THEN 0 ELSE a.post_at - now_ms() END), $1)
			FROM approvals a WHERE a.state = 'pending'`, store.SlowPoll.Milliseconds())
		if err != nil || waitMS > 0 {
			return min(time.Duration(waitMS)*time.Millisecond, store.SlowPoll), err
		}
		return 0, db.Write(ctx, func(tx *store.Tx) error {
			if err := expireDue(tx); err != nil {
				return err
			}
			return postDue(tx, cfg.Now(), answering)
		})
	})
}

func postDue(tx *store.Tx, cfg *config.Config, answering []string) error {
	due, err := store.All(tx, scan, `SELECT `+columns+` FROM approvals a WHERE `+isQuestion+`
		AND a.bundle IN (SELECT bundle FROM approvals WHERE state = 'pending' AND post_at <= now_ms()) ORDER BY a.seq`)
	if err != nil {
		return err
	}
	return store.ForEach(due, func(a Approval) error { return post(tx, cfg, a, answering) })
}

// post asks a question where its Worker was asked, in the general chat, and in its places.
func post(tx *store.Tx, cfg *config.Config, a Approval, answering []string) error {
	a, err := withLikeRequests(tx, a)
	if err != nil {
		return err
	}
	err = tx.Exec(`UPDATE approvals SET post_at = NULL
		WHERE state = 'pending' AND bundle = (SELECT bundle FROM approvals WHERE id = $1)`, a.ID)
	if err != nil {
		return err
	}
	whole := outbox.Message{ThreadID: a.ThreadID, Kind: record.KindNotice, Text: a.question(), Approval: a.ID}
	whole.Summary = a.ID + " needs approval: " + a.Requests[len(a.Requests)-1].Summary
	bare := whole
	bare.Text, bare.Summary = fmt.Sprintf("A step needs approval: %s. `earshot approve` shows it to an approver.", a.ID), ""

	if whole.SecondHand, err = crew.Marked(tx, a.WorkerID); err != nil {
		return err
	}
	whole.SecondHand = whole.SecondHand || a.trigger != ""
	home, last, err := addresses(tx, a)
	if err != nil {
		return err
	}
	messages := []outbox.Message{whole}
	if slices.Contains(answering, home.Channel) {
		// Its buttons answer in place, so the whole question has to be there.
		messages[0].To = home
	} else if slices.Contains(answering, last.To.Channel) {
		messages[0].To = last.To
	}
	// A plan has been shown there already, with how to agree to it.
	if a.Kind != Plan && last.To.Channel != "" && !slices.Contains(answering, last.To.Channel) {
		// A pull request or a mail chain has readers who are not to see hosts, paths and bodies.
		notice := bare
		notice.ThreadID, notice.To = last.ThreadID, last.To
		messages = append(messages, notice)
	}
	inChat := whole
	if a.privateTo != "" {
		inChat = bare
	}
	first, err := postAll(tx, messages, inChat)
	if err != nil {
		return err
	}
	also, err := placesFor(tx, cfg, a, cmp.Or(messages[0].To.Channel, last.To.Channel) != "", answering)
	if err != nil {
		return err
	}
	return store.ForEach(also, func(place places.Place) error { return askInPlace(tx, place, a, first, whole, bare, answering) })
}

// addresses returns where an approval's Worker was started, and a message that is
// addressed to where it was last asked, which may be its pull request.
func addresses(r store.Reader, a Approval) (home record.Address, last outbox.Message, err error) {
	if a.trigger != "" {
		t, err := store.Trigger(r, a.trigger)
		return t.ReplyTo, outbox.Message{ThreadID: t.ThreadID, To: t.ReplyTo}, err
	}
	if a.WorkerID == "" {
		return home, last, nil
	}
	w, err := crew.Get(r, a.WorkerID)
	if err != nil {
		return home, last, err
	}
	last.ThreadID, last.To, err = crew.LastAsked(r, w)
	return w.ReplyTo, last, err
}

// postAll posts messages in their Thread and, unless that is the general chat, one more there. It returns the first.
func postAll(tx *store.Tx, messages []outbox.Message, inChat outbox.Message) (first record.Trigger, err error) {
	if inChat.ThreadID, err = store.LocalThread(tx, store.ChatKey); err != nil {
		return first, err
	}
	if inChat.ThreadID != messages[0].ThreadID {
		messages = append(messages, inChat)
	}
	if first, err = outbox.Post(tx, messages[0]); err != nil {
		return first, err
	}
	return first, store.ForEach(messages[1:], func(m outbox.Message) error {
		_, err := outbox.Post(tx, m)
		return err
	})
}

func (a Approval) question() string {
	heading := "This needs approval"
	if len(a.Requests) > 1 {
		heading = fmt.Sprintf("These %d requests need approval, and one answer covers them all", len(a.Requests))
	}
	// A model chose part of this text, and it must not get out of its block.
	block := a.Summary
	for strings.Contains(block, "```") {
		block = strings.ReplaceAll(block, "```", "`` `")
	}
	text := fmt.Sprintf("%s:\n\n```\n%s\n```\n\nAnswer with `earshot approve %[3]s` or `earshot deny %[3]s`.", heading, block, a.ID)
	if a.DefaultScope == link.ForWorker {
		text += " A yes allows the host for this task alone, until it ends. Add `--scope once` to allow one connection."
	} else if a.Kind.Scoped() {
		text += " A yes allows only what is shown. Add `--scope worker` to allow the host until this task ends."
	}
	if a.Kind.Scoped() && a.ownRunner {
		text += " The owner can allow it for good with `--scope always`."
	}
	return text
}

func tellLocally(tx *store.Tx, a Approval, text string) error {
	notice := outbox.Message{ThreadID: a.ThreadID, Kind: record.KindNotice, Text: text}
	_, err := postAll(tx, []outbox.Message{notice}, notice)
	return err
}

// tellOfAnswer tells a Worker of a verdict. If the job that asked was still waiting
// and has it, that job's end is the event that a Worker at work needs.
func tellOfAnswer(tx *store.Tx, a Approval, jobHasIt bool) error {
	gate, advice := record.Wake, "It has not been done yet: make exactly the same request again, within an hour."
	if a.Scope == link.ForWorker || a.Scope == link.Always {
		advice = "The host is open to you until your task ends. The request has not been sent yet: make it again."
	}
	if jobHasIt {
		gate, advice = record.Tell, "The job that asked goes on with it, so do not ask again."
	}
	if a.State == Denied {
		advice = "Do not try it again or another way; say that it was denied."
	}
	if a.Kind == Plan {
		if advice = crew.PlanAgreed; a.State == Denied {
			advice = "Do not carry it out. Ask what to change with a blocked report, unless you have been told."
		}
		if err := crew.Decide(tx, a.WorkerID, a.ID, a.State == Approved); err != nil {
			return err
		}
	}
	return tell(tx, a, gate, "was "+string(a.State)+" by "+a.AnsweredBy, advice)
}

// tell gives a Worker the outcome of its request. An answer resumes one that is
// blocked and, if it wakes, one that is done; an expiry is only for one at work.
func tell(tx *store.Tx, a Approval, gate record.Gate, outcome, advice string) error {
	if a.place != "" {
		return release(tx, a)
	}
	if a.trigger != "" && a.State != Expired {
		return tellRouter(tx, a, outcome, advice)
	}
	if a.WorkerID == "" {
		return nil
	}
	w, err := crew.Get(tx, a.WorkerID)
	if err != nil || w.State.Final() || a.State == Expired && !w.State.Live() {
		return err
	}
	// What asked may be a service or a process in the background, with no end to come.
	expected, err := jobs.Expected(tx, w.ID)
	if err != nil {
		return err
	}
	if resting := w.State == record.WorkerWaiting || w.State == record.WorkerPaused; resting && !expected || w.State == record.WorkerBlocked {
		gate = record.Wake
	}
	t, err := a.storeOutcome(tx, record.Trigger{ThreadID: w.ThreadID, Gate: gate, SecondHand: w.Outside}, outcome, advice)
	if err != nil {
		return err
	}
	if gate == record.Tell {
		return mailbox.Deliver(tx, w.ID, t, false, "")
	}
	return crew.Send(tx, w, t, "")
}

// tellRouter wakes the Router that asked, with a Trigger that is answered where the first one was.
func tellRouter(tx *store.Tx, a Approval, outcome, advice string) error {
	asked, err := store.Trigger(tx, a.trigger)
	if err != nil {
		return err
	}
	t := record.Trigger{ThreadID: asked.ThreadID, ReplyTo: asked.ReplyTo, Gate: record.Wake, SecondHand: true}
	if t, err = a.storeOutcome(tx, t, outcome, advice+" It was for "+asked.ID+"."); err != nil {
		return err
	}
	if err := store.AddLinks(tx, t.ID, store.Answers, asked.ID); err != nil {
		return err
	}
	return mailbox.ToRouter(tx, t, true, "")
}

func (a Approval) storeOutcome(tx *store.Tx, t record.Trigger, outcome, advice string) (record.Trigger, error) {
	t.Kind, t.Source, t.Author, t.GateReason = crew.KindApproval, outbox.Source, outbox.Source, "an agent waits for this approval"
	t.Summary = record.Line(a.ID+" "+outcome+": "+a.Summary, record.MaxSummary)
	t.Text = fmt.Sprintf("%s %s. %s\nThe request: %s", a.ID, outcome, advice, a.Summary)
	return store.AppendTrigger(tx, t, nil)
}
