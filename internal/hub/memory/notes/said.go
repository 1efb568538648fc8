package notes

import (
	"cmp"
	"slices"
	"strings"

	"earshot/internal/hub/access"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// note lets a Note come into force, or end, by itself only on the words of a trusted person who may say so.
func (w *wish) note() (_ string, err error) {
	if len(w.Text) > MaxText {
		_, err := clean(w.tx, w.Text, false)
		return "", err
	}
	if w.Replaces == "" && !w.Outside {
		if w.Replaces, err = meantToEnd(w.tx, w.Viewer, w.Text, w.messages); err != nil {
			return "", err
		}
	}
	old, err := w.replaced(w.tx)
	if err != nil {
		return "", err
	}
	if err := w.findWords(old); err != nil {
		return "", err
	}
	advice := "ask the person to state it in one sentence"
	if w.Ends {
		advice = `ask the person to write "forget ` + old.ID + `"`
	}
	if w.saidIn != "" && old.ID != "" {
		person, err := store.Speaker(w.tx, w.saidIn)
		if err != nil {
			return "", err
		}
		if !w.mayChange(person, old) {
			whose := cmp.Or(old.Person, w.people.Owner().Name)
			w.Doubt, advice = person+" asked for it, and "+old.ID+" is "+whose+"'s", "say that "+whose+" must ask for it"
		}
	}
	note, fresh, err := w.keep(advice)
	if err != nil {
		return "", err
	}
	if fresh {
		if err := w.tellAsker(note); err != nil {
			return "", err
		}
	}
	return w.answer(note)
}

// findWords gives the draft the words of a message that it cites, or a doubt.
func (w *wish) findWords(old record.Note) error {
	if w.Outside {
		w.Doubt = untrusted
		return nil
	}
	doubt := ""
	for _, message := range w.messages {
		if err := w.restOn(message, old); err != nil {
			return err
		}
		if w.Doubt == "" {
			w.saidIn = message.ID
			return nil
		}
		if doubt == "" || doubt == notFound {
			doubt = w.Doubt
		}
	}
	w.Doubt = cmp.Or(doubt, "it cites no message from a trusted person")
	return nil
}

func (w *wish) restOn(message record.Trigger, old record.Note) (err error) {
	var asked request
	if old.ID != "" {
		if asked, w.Doubt, err = askedToEnd(w.tx, w.Viewer, message, old); err != nil {
			return err
		}
	}
	// A text that is the person's own words needs no quote beside it.
	quote, text := cmp.Or(w.quote, w.Text), wordsOf(w.Text)
	binding, doubt := ground(message.Text, quote, w.Text)
	// "Forget the rule about Fridays" is no Note to keep, even if the agent gives it as one.
	if asked.sentence != "" && (w.Ends || doubt != "" || 2*text.shared(asked.clause) >= len(text.telling())) {
		w.Text, w.Ends = record.Head(asked.sentence, MaxText), true
	}
	if w.Ends {
		return nil
	}
	if w.Doubt = doubt; doubt != "" {
		return nil
	}
	ended, err := store.Column[string](w.tx, `SELECT n.text FROM links l JOIN notes n ON n.id = l.from_id
		WHERE l.to_id = $1 AND l.relation = $2 AND n.state IN ('replaced', 'removed') AND n.doubt = ''`, message.ID, store.Cites)
	switch {
	case slices.ContainsFunc(ended, func(text string) bool { return overlaps(wordsOf(text), wordsOf(binding)) }):
		w.Doubt = "a Note with those words was ended since"
	case old.ID != "" && asked.sentence == "" && !takesBack(message, quote, old):
		w.Doubt = "the message does not take back " + old.ID
	default:
		w.Text = binding
	}
	return err
}

func takesBack(message record.Trigger, quote string, old record.Note) bool {
	said, _ := around(sentencesOf(message.Text), wordsOf(quote))
	return !predates(message, old) && (strings.Contains(message.Text, old.ID) || concerns(said.text, old.Text))
}

// predates reports whether a message is older than a Note, or than the owner's words in it.
func predates(message record.Trigger, note record.Note) bool {
	return message.Time.Before(note.Created) || note.Author == note.Person && message.Time.Before(note.Updated)
}

func overlaps(a, b words) bool { return a.index(b) >= 0 || b.index(a) >= 0 }

// mayChange reports whether a person's word is enough to end a Note. One in an agent's words is the owner's, once approved.
func (w *wish) mayChange(person string, old record.Note) bool {
	nobodys := old.Person == "" && old.State == record.NoteProposed
	// One that is private to them is theirs, whoever worded it.
	theirs := person == old.Person || person == old.PrivateTo
	return nobodys || theirs || person == w.people.Owner().Name || w.people.Named(person).Role == access.Owner
}

// tellAsker says what a person would not expect. The agent may have written its reply before it knew.
func (w *wish) tellAsker(note record.Note) error {
	i := slices.IndexFunc(w.messages, func(m record.Trigger) bool { return w.saidIn == "" || m.ID == w.saidIn })
	waits := note.State == record.NoteProposed && (w.Ends || w.saidIn != "")
	if i < 0 || w.Outside || !waits && note.Was == "" {
		return nil
	}
	// An agent must not be able to make Earshot speak wherever it cites.
	if woke, err := mailbox.Woke(w.tx, w.call.Agent.ID, w.messages[i].ID); err != nil || !woke {
		return err
	}
	if waits {
		return outbox.Notify(w.tx, w.messages[i], "%s stays as it is until the owner decides, because %s.", w.Replaces, note.Doubt)
	}
	return outbox.Notify(w.tx, w.messages[i], "%s, which has now ended, was %s's.", w.Replaces, note.Was)
}

func (w *wish) answer(note record.Note) (string, error) {
	was := ""
	if note.Was != "" {
		was = " " + w.Replaces + " was " + note.Was + "'s."
	}
	switch {
	case note.State == record.NoteProposed && w.call.Agent.IsWorker() && w.Replaces == "":
		return w.waits(note) + " A lesson needs the job_ ID that shows it in cites.", nil
	case note.State == record.NoteProposed:
		return w.waits(note), nil
	case w.Ends:
		return w.Replaces + " has ended, and no Note takes its place." + was, nil
	}
	// Code cannot tell whether two Notes conflict, but it can put them side by side.
	standing, err := inForce(w.tx, w.Viewer)
	own := wordsOf(note.Text)
	if i := slices.IndexFunc(standing, func(other record.Note) bool {
		shared := own.shared(wordsOf(other.Text))
		return other.Person != note.Person && shared >= 2 && 2*shared >= len(own.telling())
	}); i >= 0 {
		was += "\nAlso in force is " + line(standing[i]) + "\nIf the two conflict, say so."
	}
	return "Remembered as " + line(note) + was, err
}
