package notes

import (
	"context"
	_ "embed"
	"strings"

	"earshot/internal/hub/access"
	"earshot/internal/hub/agent"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

var (
	//go:embed remember_router.md
	forRouter string
	//go:embed remember_worker.md
	forWorker string
)

type arguments struct {
	Text     string   `json:"text,omitempty" doc:"One or two sentences that stand alone."`
	Quote    string   `json:"quote,omitempty" doc:"The person's own words, exactly."`
	Cites    []string `json:"cites,omitempty"`
	Replaces string   `json:"replaces,omitempty" doc:"The nte_ ID that this supersedes or, with no text, just ends."`
}

// RouterTool is remember for the Router.
func RouterTool(people *access.Directory) agent.Tool { return tool(forRouter, people) }

// WorkerTool is remember for a Worker, which can also leave a lesson.
func WorkerTool(people *access.Directory) agent.Tool { return tool(forWorker, people) }

func tool(description string, people *access.Directory) agent.Tool {
	return agent.NewTool("remember", description, func(ctx context.Context, call *agent.Call, args arguments) (agent.Result, error) {
		return call.Commit(ctx, func(tx *store.Tx) (agent.Result, error) {
			text, err := (&wish{tx: tx, call: call, people: people}).remember(args)
			return agent.Result{Text: text}, err
		})
	})
}

// A wish is one call of remember.
type wish struct {
	Draft
	tx     *store.Tx
	call   *agent.Call
	people *access.Directory
	quote  string
	// messages are those that it cites.
	messages []record.Trigger
}

const untrusted = "it may rest on the words of someone who is not trusted"

func (w *wish) remember(args arguments) (string, error) {
	if err := w.read(args); err != nil {
		return "", err
	}
	lesson, err := w.isLesson()
	if err != nil {
		return "", err
	}
	if lesson {
		return w.learn()
	}
	return w.note()
}

// read fills in the draft, and finds out whether a stranger may have had a hand in it.
func (w *wish) read(args arguments) (err error) {
	a := w.call.Agent
	w.Draft = Draft{
		Text: strings.TrimSpace(args.Text), Cites: args.Cites, Replaces: strings.TrimSpace(args.Replaces),
		Author: a.ID, Viewer: a.Viewer, PrivateTo: string(a.Viewer),
	}
	// This runs inside a write, so what is compared is kept short.
	w.Ends, w.quote = w.Text == "", record.Head(strings.TrimSpace(args.Quote), MaxText)
	if w.Ends && w.Replaces == "" {
		return record.Invalid("the text is empty; say what to remember, or name in replaces what to end")
	}
	if w.Outside, err = agent.Exposed(w.tx, w.call.Step); err != nil {
		return err
	}
	if !a.IsWorker() {
		if w.Author = mailbox.RouterRole; len(w.Cites) == 0 {
			w.Cites, err = soleSubject(w.tx, w.call)
		}
	}
	if err != nil {
		return err
	}
	for _, id := range w.Cites[:min(len(w.Cites), MaxCites)] {
		if store.CheckKind(w.tx, a.Viewer, record.TriggerPrefix, id) != nil {
			continue
		}
		t, err := store.Trigger(w.tx, id)
		if err != nil {
			return err
		}
		if w.Outside = w.Outside || t.Outside || t.SecondHand; t.Kind == record.KindMessage {
			w.messages = append(w.messages, t)
		}
	}
	return nil
}

// soleSubject returns the Trigger before the Router if there is just one, as it
// can then mean no other. An earlier call of the same step may have decided it.
func soleSubject(r store.Reader, call *agent.Call) ([]string, error) {
	ids, err := mailbox.Subjects(r, call.Agent.ID, call.Step)
	if len(ids) != 1 {
		return nil, err
	}
	return ids, err
}

// keep stores the draft, unless it would wait for an owner who may not read it.
func (w *wish) keep(advice string) (note record.Note, fresh bool, err error) {
	if w.Doubt != "" && w.PrivateTo != "" && w.PrivateTo != w.people.Owner().Name {
		return note, false, record.Forbidden("nothing was changed: %s, and the owner cannot approve what is private to others; %s",
			w.Doubt, advice)
	}
	return add(w.tx, w.Draft)
}

// waits is the answer for what is only proposed.
func (w *wish) waits(note record.Note) string {
	text := note.ID + " is not in force: it waits for the owner, because " + note.Doubt + "."
	if w.Ends {
		text = "The request " + note.ID + " waits for the owner, because " + note.Doubt + "."
	}
	if w.Replaces != "" {
		text += " " + w.Replaces + " stays as it is."
	}
	if w.Ends && !w.Outside && !w.call.Agent.IsWorker() {
		text += ` The owner has been told. It ends at once if they or its author write "forget ` + w.Replaces + `".`
	}
	return text
}
