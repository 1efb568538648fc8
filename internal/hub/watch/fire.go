package watch

import (
	"cmp"
	"fmt"
	"strings"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/intake"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// Source is that of the Triggers with which a watch sets a Worker to work.
const Source = "watch"

// maxQuoted is how much of an event's text a Worker is shown unasked.
const maxQuoted = 6000

// headline names and links what happened. It has a sender's words only where all of them are trusted.
func headline(fact record.Kind, s intake.Sighting) string {
	at := targetOf(s.Thread)
	if at.Repo != "" && at.Topic != "" {
		at.Topic = ""
		if !is(fact, ofRepo) {
			at.Repo = fmt.Sprintf("commit %.7s in %s", s.Thread.Head, at.Repo)
		}
	}
	text := fmt.Sprintf(kinds[fact].happened, at)
	text = strings.ToUpper(text[:1]) + text[1:]
	if s.Unread != "" {
		text = fmt.Sprintf("The checks that Earshot can read have passed on %s", at)
	} else if quotable(s) && (s.Thread.General || !s.Thread.Outside) && !is(fact, inWords) && s.Summary != "" {
		text = s.Headline()
	}
	if s.ID != "" {
		text += " (" + s.ID + ")"
	}
	// Whoever reports a check chooses its address.
	if s.URL != "" && (!s.Outside || at.Repo != "" && !ofCI(fact) && !strings.HasPrefix(string(fact), "deploy")) {
		text += ": " + record.Line(s.URL, 300)
	} else {
		text += "."
	}
	if s.Unread != "" {
		text += "\n\nThere may be others. " + s.Unread
	}
	return text
}

// quotable reports whether an event's words may be copied. Those of a chat stay where they are, as it can turn out to be private.
func quotable(s intake.Sighting) bool { return !s.Outside && !s.SecondHand && s.Thread.Repo != "" }

// briefing is what a Worker is told of an event.
func briefing(news string, s intake.Sighting) string {
	if s.Kind == release {
		return news + "\n\nIts notes, if it has any, are in that Trigger. " +
			"Your clone has the remote's tags, and starts at the head and not at the tag."
	}
	if quotable(s) && strings.TrimSpace(s.Text) != "" && len(s.Text) <= maxQuoted {
		return news + "\n\n" + strings.TrimSpace(s.Text)
	}
	return news
}

// fire does what a watch was set for. It returns the Worker that it gave the event itself to, if any.
func (k *Keeper) fire(tx *store.Tx, w Watch, news string, s intake.Sighting) (taker string, err error) {
	if err := tx.Exec(`UPDATE subscriptions SET fired = fired + 1 WHERE id = $1`, w.ID); err != nil {
		return "", err
	}
	if err := store.AddLinks(tx, w.ID, store.FiredFor, s.ID); err != nil {
		return "", err
	}
	if !w.Repeat {
		if err := end(tx, w, Fired); err != nil {
			return "", err
		}
	}
	if w.holdsBack(s) {
		return "", w.holdBack(tx, news)
	}
	if w.Text != "" || w.Task == "" && w.Worker == "" {
		if err := w.say(tx, record.KindReply, strings.TrimSpace(w.Text+"\n\n"+news)); err != nil {
			return "", err
		}
	}
	if woken, err := w.wakeOwn(tx, briefing(news, s)); woken || err != nil || w.Task == "" {
		return "", err
	}
	if w.worksInPlace() && s.ID != "" && !s.Outside && !s.Thread.Closed && !s.Thread.General && s.Thread.Repo != "" {
		return w.startInPlace(tx, news, s)
	}
	return "", w.start(tx, briefing(news, s), s)
}

func (w Watch) holdsBack(s intake.Sighting) bool { return s.Unread != "" && w.Text+w.Task != "" }

// holdBack gives the news in place of a watch's text and task, which take it for granted that every check has passed.
// It quotes them, so that no reminder is lost. Only the asker can decide on them, so nothing goes to the watch's place.
func (w Watch) holdBack(tx *store.Tx, news string) error {
	if w.Text != "" {
		news += fmt.Sprintf("\n\nOnce every check had passed, %s was to say: “%s”", w.ID, w.Text)
	}
	if w.Task != "" {
		news += fmt.Sprintf("\n\n%s has not started its task: “%s” Look at the checks, and tell me if I should go ahead.",
			w.ID, record.Line(w.Task, 300))
	}
	w.DeliverTo = here
	if err := w.say(tx, record.KindReply, news); err != nil || w.Worker == "" || w.Repeat {
		return err
	}
	worker, err := crew.Get(tx, w.Worker)
	if err != nil || !worker.State.Live() {
		return err
	}
	return w.wake(tx, worker, "Your watch "+w.ID+" has ended. The asker was told this: "+news)
}

// worksInPlace reports whether a watch's Workers may answer on the issue or pull request, as a rule's do. A private
// asker's task stays out of there, and a marked agent may not speak where it was not asked.
func (w Watch) worksInPlace() bool {
	return w.Repeat && w.privateTo == "" && !w.SecondHand && w.DeliverTo == ""
}

// say posts a notice where the watch was asked for, and a reply at its place if it has one.
func (w Watch) say(tx *store.Tx, kind record.Kind, text string) error {
	m := outbox.Message{ThreadID: w.ThreadID, To: w.replyTo, Kind: kind, Text: text, SecondHand: w.SecondHand}
	if kind == record.KindReply && w.place() != "" {
		m.To, m.Deliveries = record.Address{}, []outbox.Delivery{{Place: w.place(), Held: w.SecondHand}}
	}
	said, err := outbox.Post(tx, m)
	if err != nil {
		return err
	}
	return w.tellRouter(tx, said, "by "+w.ID)
}

// tellRouter lets the Router know with its next batch.
func (w Watch) tellRouter(tx *store.Tx, t record.Trigger, note string) error {
	if w.byRouter {
		return nil
	}
	return mailbox.ToRouter(tx, t, false, note)
}

// trigger stores what a Worker is given. It is where the watch was asked for, so that is where the Worker answers.
func (w Watch) trigger(tx *store.Tx, kind record.Kind, author, text string) (record.Trigger, error) {
	text = tx.Redact(text)
	first, _, _ := strings.Cut(text, "\n")
	return store.AppendTrigger(tx, record.Trigger{
		ThreadID: w.ThreadID, ReplyTo: w.replyTo, Kind: kind, Source: Source, Author: author, SecondHand: w.SecondHand,
		Summary: record.Line(first, record.MaxSummary), Text: text, Gate: record.Wake, GateReason: w.ID + " waited for it",
		DeliverTo: w.place(),
	}, nil)
}

// wakeOwn gives the news to the Worker that set a watch, if that is waiting for it.
func (w Watch) wakeOwn(tx *store.Tx, news string) (bool, error) {
	if w.Worker == "" {
		return false, nil
	}
	worker, err := crew.Get(tx, w.Worker)
	waits := !w.Repeat && (worker.State.Live() || worker.State == record.WorkerBlocked && w.Task != "")
	if err != nil || !waits && w.Text+w.Task != "" {
		return false, err
	}
	text := "Your watch " + w.ID + " has fired. " + news
	if w.Text != "" {
		text += "\n\nIt has said its text, so do not repeat that."
	}
	if w.Task != "" {
		text += "\n\nNo other Worker is started, so do its task yourself: " + w.Task
	}
	return true, w.wake(tx, worker, text)
}

// wake is by a reminder, which counts towards the Worker's rounds with no word from a person.
func (w Watch) wake(tx *store.Tx, worker record.Worker, text string) error {
	t, err := w.trigger(tx, crew.KindReminder, worker.ID, text)
	if err != nil {
		return err
	}
	return crew.Send(tx, worker, t, "")
}

// start sets a new Worker to the task, in the asker's Thread and on the event's code.
func (w Watch) start(tx *store.Tx, news string, s intake.Sighting) error {
	t, err := w.trigger(tx, crew.KindWatch, w.Author, w.ID+" has fired. "+news)
	if err != nil {
		return err
	}
	worker, err := w.order(tx, crew.Order{Origin: t, From: codeOf(s), Apart: true})
	if err != nil {
		return err
	}
	// The asker's next words may be about the watch, and what becomes of a pull request there is not this Worker's matter.
	asked, err := store.Thread(tx, w.ThreadID)
	if err == nil && (w.Repeat || asked.Repo != "") {
		err = crew.Unseat(tx, worker)
	}
	if err != nil {
		return err
	}
	return w.tellRouter(tx, t, "a watch gave it to "+worker.ID)
}

// startInPlace sets a Worker to the task in the event's own Thread. It answers there, and to the asker.
func (w Watch) startInPlace(tx *store.Tx, news string, s intake.Sighting) (string, error) {
	worker, err := w.order(tx, crew.Order{Origin: s.Trigger})
	if err != nil || w.ThreadID == s.Thread.ID {
		return worker.ID, err
	}
	// It is blocked if the Thread has had its rounds.
	if worker, err = crew.Get(tx, worker.ID); err != nil || !worker.State.Live() {
		return worker.ID, err
	}
	t, err := w.trigger(tx, crew.KindWatch, w.Author, w.ID+" has fired. "+news)
	if err != nil {
		return "", err
	}
	return worker.ID, crew.Send(tx, worker, t, "[Earshot: your report goes to "+s.Thread.ID+", and to this asker too.]")
}

func (w Watch) order(tx *store.Tx, order crew.Order) (record.Worker, error) {
	asked, err := store.Trigger(tx, w.origin)
	if err != nil {
		return record.Worker{}, err
	}
	order.Task, order.Workspace, order.SecondHand = w.Task, asked.Workspace, w.SecondHand
	worker, attached, err := crew.Start(tx, order)
	if err != nil {
		return worker, err
	}
	decision := record.Decision{Action: "start", Worker: worker.ID}
	if attached {
		decision.Action = "attach"
	}
	return worker, mailbox.Decide(tx, mailbox.Entry{Trigger: order.Origin}, decision)
}

// codeOf returns the code that an event is about. After a pull request's end, that is the branch that it was for.
func codeOf(s intake.Sighting) crew.From {
	thread, at := s.Thread, targetOf(s.Thread)
	switch {
	case thread.Repo == "":
		return crew.From{}
	case thread.Closed && at.Sort == channel.SortPull:
		return crew.From{Branch: thread.Base, Repo: thread.Repo, Host: at.source}
	case cmp.Or(thread.Head, thread.Ref) != "":
		return crew.From{ThreadID: thread.ID, Repo: thread.Repo}
	}
	return crew.From{Branch: s.Branch, Repo: thread.Repo, Host: at.source}
}
