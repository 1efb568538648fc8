package codehost

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/store"
)

const (
	// briefTime is short, as the Worker can do without.
	briefTime = 10 * time.Second
	// Tokens for the description, and for the latest comments together.
	briefBody, briefComments = 700, 400
)

// Brief is the [agent.Check] that tells a new Worker of the pull request or the
// issue that it was started on, which spares it a call. It shows no outside content.
func (ts *Tools) Brief(ctx context.Context, who agent.Agent) error {
	if !who.IsWorker() || len(ts.hosts()) == 0 {
		return nil
	}
	r := ts.DB.Read(ctx)
	key := store.Fingerprint("briefed", who.ID)
	if done, err := store.Occurred(r, key); err != nil || done.TriggerID != "" {
		return err
	}
	a, err := ts.asker(r, who, "")
	if err != nil {
		return err
	}
	a.deadline = time.Now().Add(briefTime)
	text, err := a.brief(ctx)
	if err != nil {
		return err
	}
	return agent.Write(ctx, ts.DB, who, func(tx *store.Tx) error {
		if err := store.MarkOccurred(tx, key, store.Occurrence{TriggerID: a.worker.Origin}); err != nil || text == "" {
			return err
		}
		return mailbox.AddNote(tx, who.ID, tx.Redact("[Earshot: "+text+"]"))
	})
}

// brief is one line. It is empty if there is no item, or the host does not answer.
func (a *asker) brief(ctx context.Context) (string, error) {
	t, err := a.find(ctx, "", false)
	if err != nil {
		return "", ctx.Err()
	}
	r := a.DB.Read(ctx)
	v, err := itemsVoice(r, t)
	if err != nil {
		return "", err
	}
	if v.doubt != "" {
		return fmt.Sprintf("%s is from %s (%s), so its words are not shown; read_item has them.", t, v.doubt, facts(t)) + a.ofPull(ctx, t), nil
	}
	origin, err := store.Trigger(r, a.worker.Origin)
	if err != nil {
		return "", err
	}
	text := fmt.Sprintf("%s is from %s (%s).", t, v.name, facts(t))
	if !strings.Contains(origin.Text, title(t)) {
		text += fmt.Sprintf(" Its title: %q.", title(t))
	}
	if body := words(t.host, t.Body); body == "" {
		text += " It has no description."
	} else if !strings.Contains(origin.Text, body) {
		text += " Its description: " + excerpt(body, briefBody)
	}
	return text + a.latestComments(ctx, t, origin.Text) + a.ofPull(ctx, t), nil
}

// ofPull has a pull request's checks, and where a review of it belongs.
func (a *asker) ofPull(ctx context.Context, t target) (text string) {
	if t.Sort != channel.SortPull {
		return ""
	}
	text = " Its checks could not be read."
	if checks, err := a.checksOf(ctx, t); err == nil {
		text = fmt.Sprintf(" Checks on %.7s: %s", t.Head, checkCounts(checks))
	}
	return text + " If you are asked to review it, post that there with `review`."
}

// latestComments has those of trusted people, but for the one that asks.
func (a *asker) latestComments(ctx context.Context, t target, asks string) string {
	comments, err := a.commentsOn(ctx, t)
	if err != nil {
		return " read_item has its comments."
	}
	var text string
	var more int
	for _, c := range slices.Backward(comments) {
		body, v := words(t.host, c.Body), personsVoice(t.host, c.Author)
		switch left := briefComments - window.Tokens(text); {
		case body != "" && strings.HasSuffix(strings.TrimSpace(asks), body):
		case c.Ours || v.doubt != "" || left < 50:
			more++
		default:
			text = fmt.Sprintf(" %s %s%s: %s", v.name, verb(c), placeOf(t, c, true), excerpt(body, left)) + text
		}
	}
	if more > 0 {
		return text + fmt.Sprintf(" read_item has more comments (%d).", more)
	}
	return text + " It has no other comments."
}

func excerpt(text string, tokens int) string {
	if head := window.Head(text, tokens); head != text {
		return fmt.Sprintf("%q (cut; read_item has the rest).", head)
	}
	return fmt.Sprintf("%q.", text)
}
