// Package post takes words to a place: an agent's own, and the reports that have a deliver_to.
package post

import (
	"context"
	"fmt"
	"strings"

	"earshot/internal/config"
	"earshot/internal/hub/agent"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/places"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// maxText is a few messages' worth on any channel.
const maxText = 16 << 10

// An Office posts by the configuration in force.
type Office struct {
	DB       *store.DB
	Config   *config.Live
	Channels []config.Channel
}

type arguments struct {
	To   string `json:"to" doc:"A place, or a thr_ ID."`
	Text string `json:"text"`
}

// RouterTool returns post, which names the places as they are now.
func (o *Office) RouterTool() agent.Tool {
	description := "Say something elsewhere than where you were asked, if someone wants that. It names no asker unless you do.\n" +
		places.Listing(o.Config.Now())
	return agent.NewTool("post", description, o.post)
}

// WorkerTool is [Office.RouterTool], loaded on demand.
func (o *Office) WorkerTool() agent.Tool {
	hint := "say something in another Thread"
	if names := o.Config.Now().PlaceNames(); len(names) > 0 {
		hint += ", or to " + record.Line(strings.Join(names, ", "), 120)
	}
	return agent.Rare(hint, o.RouterTool())
}

func (o *Office) post(ctx context.Context, call *agent.Call, args arguments) (agent.Result, error) {
	cfg, text := o.Config.Now(), strings.TrimSpace(args.Text)
	if text == "" || len(text) > maxText {
		return agent.Result{}, record.Invalid("not sent: text must have something to say, in up to %d bytes", maxText)
	}
	place, err := o.find(o.DB.Read(ctx), cfg, call, args.To)
	if err != nil {
		return agent.Result{}, err
	}
	if err := call.NeedApproval(ctx, fmt.Sprintf("Post to %s: %s", describe(place), text)); err != nil {
		return agent.Result{}, err
	}
	return call.Commit(ctx, func(tx *store.Tx) (_ agent.Result, err error) {
		m := outbox.Message{Kind: record.KindReply, Author: mailbox.RouterRole, Text: text}
		if call.Agent.IsWorker() {
			m.Author = call.Agent.ID
		}
		if m.SecondHand, err = agent.Exposed(tx, call.Step); err != nil {
			return agent.Result{}, err
		}
		// The channel may have turned private since.
		if place, err = o.find(tx, cfg, call, args.To); err != nil {
			return agent.Result{}, err
		}
		t, err := place.Post(tx, m, string(call.Agent.Viewer))
		if err != nil {
			return agent.Result{}, err
		}
		return tell(tx, cfg, call, place, t)
	})
}

// find returns a place that the call may post to.
func (o *Office) find(r store.Reader, cfg *config.Config, call *agent.Call, to string) (place places.Place, err error) {
	if to = strings.TrimSpace(to); record.ThreadPrefix.Names(to) {
		place, err = places.OfThread(r, cfg, o.Channels, call.Agent.Viewer, to)
	} else {
		place, err = places.Named(r, cfg, to)
	}
	if err != nil {
		return place, err
	}
	return place, place.Allow(r, cfg, call.Agent, call.Step)
}

// tell says what becomes of a post. One past the cap is refused, which takes it back.
func tell(r store.Reader, cfg *config.Config, call *agent.Call, place places.Place, t record.Trigger) (agent.Result, error) {
	fate, err := outbox.FateOf(r, cfg, t)
	switch {
	case err != nil:
		return agent.Result{}, err
	case fate.Capped:
		return agent.Result{}, record.Refuse(record.ErrTooMany, "not sent: %s has had as many posts as it may within an hour", place.Name)
	case !call.Agent.Viewer.Sees(t.PrivateTo):
		return agent.Result{Text: "It " + fate.Words + ". That conversation is private, so you will not see an answer."}, nil
	}
	return agent.Result{Text: fmt.Sprintf("%s in %s %s.", t.ID, t.ThreadID, fate.Words)}, nil
}

// describe names a place for an approver.
func describe(place places.Place) string {
	if place.Target.Name == "" {
		return place.Name
	}
	return fmt.Sprintf("%s (%s %s)", place.Name, place.To.Channel, place.Target.Name)
}
