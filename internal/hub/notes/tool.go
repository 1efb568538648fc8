package notes

import (
	"context"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/mark"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

const description = `Keep a lasting fact or rule as a Note that every later conversation is shown. Cite the message in which a person stated it; otherwise it waits for the owner.`

type arguments struct {
	Text     string   `json:"text" doc:"One or two sentences that stand alone."`
	Cites    []string `json:"cites,omitempty"`
	Replaces string   `json:"replaces,omitempty" doc:"The ID of a Note that this one supersedes."`
}

// Tool is remember for the Router and for Workers. Owner is the owner's name.
func Tool(owner string) agent.Tool {
	return agent.NewTool("remember", description, func(ctx context.Context, call *agent.Call, args arguments) (agent.Result, error) {
		return call.Commit(ctx, func(tx *store.Tx) (agent.Result, error) {
			d, err := draft(tx, call, args)
			if err != nil {
				return agent.Result{}, err
			}
			if d.Doubt != "" && d.PrivateTo != "" && d.PrivateTo != owner {
				return agent.Result{}, record.Refuse(record.ErrForbidden, "not remembered: %s, and the owner cannot approve what is private to someone else", d.Doubt)
			}
			note, err := Add(tx, d)
			if note.State == record.NoteProposed {
				return agent.Result{Text: note.ID + " is not in force: it waits for the owner, because " + note.Doubt + "."}, err
			}
			return agent.Result{Text: "Remembered as " + line(note)}, err
		})
	})
}

// draft decides, from who sent what and never from the text, whether a Note may
// come into force by itself.
func draft(r store.Reader, call *agent.Call, args arguments) (d Draft, err error) {
	a := call.Agent
	d = Draft{Text: args.Text, Cites: args.Cites, Replaces: args.Replaces, Author: a.ID, Viewer: a.Viewer, PrivateTo: string(a.Viewer)}
	if a.Role == mailbox.RouterRole {
		d.Author = mailbox.RouterRole
	}
	if d.Outside, err = mark.Exposed(r, call.Step); err != nil {
		return d, err
	}
	if len(d.Cites) == 0 && a.Role == mailbox.RouterRole {
		if d.Cites, err = soleSubject(r, call); err != nil {
			return d, err
		}
	}
	stated := false
	for _, id := range d.Cites[:min(len(d.Cites), MaxCites)] {
		if store.CheckKind(r, a.Viewer, record.TriggerPrefix, id) != nil {
			continue
		}
		t, err := store.Trigger(r, id)
		if err != nil {
			return d, err
		}
		stated, d.Outside = stated || t.Kind == record.KindMessage, d.Outside || t.Outside
	}
	if d.Outside {
		d.Doubt = "it may rest on the words of someone who is not trusted"
	} else if !stated {
		d.Doubt = "it cites no message from a trusted person"
	}
	return d, nil
}

// soleSubject returns the Trigger before the Router if there is just one, as it
// can then mean no other. An earlier call of the same step may have decided it.
func soleSubject(r store.Reader, call *agent.Call) ([]string, error) {
	ids, err := store.Column[string](r, `SELECT id FROM triggers WHERE NOT forgotten AND id IN (
		SELECT m.trigger_id FROM mailbox m JOIN agents a ON a.id = m.agent_id WHERE a.id = $1 AND m.pending AND m.seq <= a.read_seq
		UNION SELECT trigger_id FROM decisions WHERE step_id = $2 AND trigger_id IN (
			SELECT trigger_id FROM mailbox WHERE agent_id = $1 AND wake ORDER BY seq DESC LIMIT 1000))`, call.Agent.ID, call.Step)
	if len(ids) != 1 {
		return nil, err
	}
	return ids, err
}
