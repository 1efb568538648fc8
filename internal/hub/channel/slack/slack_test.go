package slack

import (
	"context"
	"testing"
	"time"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/channeltest"
	"earshot/internal/hub/channel/slack/slacktest"
)

const mention = "<@" + slacktest.BotUser + "> "

// A rig is the channel between a stand-in workspace and an in-memory hub.
type rig struct {
	*Channel
	t     *testing.T
	slack *slacktest.Server
	hub   *channeltest.Hub
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, slack: slacktest.New(t, "C1", "C2", "C3", "D1"), hub: channeltest.New("USAM")}
	r.hub.Approvers = []string{"UBOSS"}
	var err error
	r.Channel, err = New(Config{
		BotToken: "env:SLACK_BOT_TOKEN", AppToken: "env:SLACK_APP_TOKEN", SigningSecret: "env:SLACK_SIGNING_SECRET", APIURL: r.slack.APIURL(),
	}, r.hub, slacktest.Resolve)
	r.must(err)
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// listen runs the listener until stop is called or the test ends.
func (r *rig) listen() (stop func()) {
	ctx, cancel := context.WithCancel(r.t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := r.Listen(ctx); ctx.Err() == nil {
			r.t.Errorf("Listen: %v", err)
		}
	}()
	stop = func() { r.slack.Drop(); cancel(); <-done }
	r.t.Cleanup(stop)
	if r.cfg.AppToken != "" {
		r.slack.WaitConnected()
	}
	return stop
}

func (r *rig) receive(body []byte) (any, error) {
	return r.Receive(r.t.Context(), slacktest.Sign(body, time.Now()), body)
}

func (r *rig) deliver(event any) channel.Receipt {
	r.t.Helper()
	answer, err := r.receive(slacktest.Delivery(event))
	r.must(err)
	receipt, _ := answer.(channel.Receipt)
	return receipt
}

func (r *rig) say(conversation, thread, user, text string) slacktest.Message {
	return r.slack.Say(slacktest.Message{Channel: conversation, ThreadTS: thread, User: user, Text: text})
}

// hear says something, delivers it to the hook and returns the last stored event.
func (r *rig) hear(conversation, thread, user, text string) (slacktest.Message, channeltest.Stored) {
	r.t.Helper()
	m := r.say(conversation, thread, user, text)
	r.deliver(m)
	events := r.hub.Events()
	return m, events[len(events)-1]
}

func (r *rig) woken() (texts []string) {
	for _, e := range r.hub.Events() {
		if e.Receipt.Woke {
			texts = append(texts, e.Text)
		}
	}
	return texts
}
