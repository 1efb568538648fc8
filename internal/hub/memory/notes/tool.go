package notes

import (
	"cmp"
	"context"
	_ "embed"
	"slices"
	"strings"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

//go:embed remember.md
var description string

type arguments struct {
	Text     string   `json:"text" doc:"One or two sentences that stand alone, close to the person's."`
	Quote    string   `json:"quote,omitempty" doc:"The person's own words, exactly."`
	Cites    []string `json:"cites,omitempty"`
	Replaces string   `json:"replaces,omitempty" doc:"The ID of a Note that this one supersedes."`
}

// Tool is remember for the Router and for Workers. Owner gives the owner's name.
func Tool(owner func() string) agent.Tool {
	return agent.NewTool("remember", description, func(ctx context.Context, call *agent.Call, args arguments) (agent.Result, error) {
		return call.Commit(ctx, func(tx *store.Tx) (agent.Result, error) {
			d, err := draft(tx, call, args)
			if err != nil {
				return agent.Result{}, err
			}
			if d.Doubt != "" && d.PrivateTo != "" && d.PrivateTo != owner() {
				return agent.Result{}, record.Forbidden("not remembered: %s, and the owner cannot approve what is private to others; "+
					"ask the person to state it in one sentence", d.Doubt)
			}
			note, err := Add(tx, d)
			if note.State == record.NoteProposed {
				text := note.ID + " is not in force: it waits for the owner, because " + note.Doubt + "."
				if d.Replaces != "" {
					text += " " + d.Replaces + " stays as it is."
				}
				return agent.Result{Text: text}, err
			}
			return agent.Result{Text: "Remembered as " + line(note)}, err
		})
	})
}

// draft lets a Note come into force by itself only in the words of a trusted person.
func draft(r store.Reader, call *agent.Call, args arguments) (d Draft, err error) {
	a := call.Agent
	d = Draft{Text: args.Text, Cites: args.Cites, Replaces: args.Replaces, Author: a.ID, Viewer: a.Viewer, PrivateTo: string(a.Viewer)}
	if !a.IsWorker() {
		d.Author = mailbox.RouterRole
	}
	if d.Outside, err = agent.Exposed(r, call.Step); err != nil {
		return d, err
	}
	if len(d.Cites) == 0 && !a.IsWorker() {
		if d.Cites, err = soleSubject(r, call); err != nil {
			return d, err
		}
	}
	var messages []record.Trigger
	for _, id := range d.Cites[:min(len(d.Cites), MaxCites)] {
		if store.CheckKind(r, a.Viewer, record.TriggerPrefix, id) != nil {
			continue
		}
		t, err := store.Trigger(r, id)
		if err != nil {
			return d, err
		}
		if d.Outside = d.Outside || t.Outside || t.SecondHand; t.Kind == record.KindMessage {
			messages = append(messages, t)
		}
	}
	if d.Outside {
		d.Doubt = "it may rest on the words of someone who is not trusted"
		return d, nil
	}
	d.Doubt = "it cites no message from a trusted person"
	for _, message := range messages {
		// A text that is the person's own words needs no quote beside it.
		if err := d.restOn(r, message, cmp.Or(args.Quote, args.Text)); err != nil || d.Doubt != notFound {
			return d, err
		}
	}
	return d, nil
}

// restOn gives a draft the words of a message, or a doubt.
func (d *Draft) restOn(r store.Reader, message record.Trigger, quote string) error {
	// Add refuses a text that is too long, and this runs inside a write.
	binding, doubt := ground(message.Text, record.Head(quote, MaxText), record.Head(d.Text, MaxText))
	if d.Doubt = doubt; doubt != "" || len(d.Text) > MaxText {
		return nil
	}
	ended, err := store.Column[string](r, `SELECT n.text FROM links l JOIN notes n ON n.id = l.from_id
		WHERE l.to_id = $1 AND l.relation = $2 AND n.state IN ('replaced', 'removed') AND n.doubt = ''`, message.ID, store.Cites)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(ended, func(text string) bool { return overlaps(wordsOf(text), wordsOf(binding)) }) {
		d.Doubt = "a Note with those words was ended since"
		return nil
	}
	if d.Replaces != "" {
		old, err := current(r, d.Viewer, d.Replaces)
		if err != nil {
			return err
		}
		about := strings.Contains(message.Text, old.ID) || concerns(wholeSentences(message.Text, quote), old.Text)
		if message.Time.Before(old.Created) || !about {
			d.Doubt = "the message does not take back " + old.ID
			return nil
		}
	}
	d.Text = binding
	return nil
}

func wholeSentences(message, quote string) string {
	said, _ := around(sentencesOf(message), wordsOf(record.Head(quote, MaxText)))
	return said.text
}

func overlaps(a, b words) bool { return a.index(b) >= 0 || b.index(a) >= 0 }

// soleSubject returns the Trigger before the Router if there is just one, as it
// can then mean no other. An earlier call of the same step may have decided it.
func soleSubject(r store.Reader, call *agent.Call) ([]string, error) {
	ids, err := mailbox.Subjects(r, call.Agent.ID, call.Step)
	if len(ids) != 1 {
		return nil, err
	}
	return ids, err
}
