package slack

import (
	"maps"
	"testing"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/slack/slacktest"
)

// expectRooms checks the room of each stored event, by its summary.
func (r *rig) expectRooms(want map[string]string) {
	r.t.Helper()
	got := map[string]string{}
	for _, e := range r.hub.Events() {
		got[e.Summary] = e.Thread.Room
	}
	if !maps.Equal(got, want) {
		r.t.Errorf("the rooms are %q, want %q", got, want)
	}
}

func asMention(m slacktest.Message) slacktest.Message {
	m.Type, m.ChannelType = "app_mention", ""
	return m
}

func TestPrivateTalkHasARoomHoweverItArrives(t *testing.T) {
	r := newRig(t)
	_, err := r.cursor(t.Context())
	r.must(err)
	r.slack.SetType("C2", "group")
	r.slack.SetType("C3", "mpim")
	r.deliver(asMention(r.say("C1", "", "USAM", mention+"public")))
	r.deliver(asMention(r.say("C2", "", "USAM", mention+"mention")))
	r.hear("C2", "", "USTRANGER", "chatter")
	r.hear("C3", "", "USAM", "group message")
	r.deliver(object{"type": "message", "subtype": "message_changed", "channel": "C2", "channel_type": "group", "message": object{"ts": "1.0", "user": "USAM", "text": "edit"}})
	r.deliver(object{"type": "reaction_added", "item": object{"channel": "C2"}})
	r.say("C1", "", "USAM", "missed in public")
	r.say("C2", "", "USAM", "missed")
	r.say("C3", "", "USAM", "missed in a group")
	r.must(r.catchUp(t.Context()))
	r.expectRooms(map[string]string{
		"public": "", "missed in public": "", "group message": "slack:C3", "missed in a group": "slack:C3",
		"mention": "slack:C2", "chatter": "slack:C2", "edit": "slack:C2", "missed": "slack:C2", "Slack event: reaction added in C2": "slack:C2",
	})
}

func TestWhatSlackDoesNotCallPublicIsPrivate(t *testing.T) {
	r := newRig(t)
	r.hear("C1", "", "USAM", "before")
	r.slack.Fail("conversations.info", slacktest.Fault{Error: "missing_scope"}, slacktest.Fault{RetryAfter: 60}, slacktest.Fault{LoseAnswer: true})
	for _, text := range []string{"refused", "limited", "lost", "answered"} {
		if !r.deliver(asMention(r.say("C1", "", "USAM", mention+text))).Woke {
			t.Errorf("%q woke nobody", text)
		}
	}
	r.expectRooms(map[string]string{"before": "", "refused": "slack:C1", "limited": "slack:C1", "lost": "slack:C1", "answered": ""})
}

func TestStoredTalkFollowsItsChannelIntoPrivacy(t *testing.T) {
	r := newRig(t)
	r.hear("C1", "", "USAM", "stays public")
	r.hear("C2", "", "USAM", mention+"made private while we listen")
	r.hear("C3", "", "USAM", "private all along")
	_, err := r.hub.Submit(t.Context(), channel.Event{Source: Source, Kind: KindContext, Summary: "left since", Thread: channel.Thread{Key: "slack:C9:1.0"}})
	r.must(err)
	r.slack.SetType("C2", "group")
	r.slack.SetType("C3", "group")
	r.hear("C2", "", "USAM", "after")
	want := map[string]string{"stays public": "", "made private while we listen": "slack:C2", "after": "slack:C2", "private all along": "", "left since": ""}
	r.expectRooms(want)

	r.slack.Fail("conversations.info", slacktest.Fault{Error: "internal_error"})
	if err := r.hideStoredPrivateTalk(t.Context()); err == nil {
		t.Error("a failed look-up passed for an answer")
	}
	r.must(r.hideStoredPrivateTalk(t.Context()))
	want["private all along"], want["left since"] = "slack:C3", "slack:C9"
	r.expectRooms(want)
}

func TestAnAppWithNoScopeForGroupMessagesCatchesUp(t *testing.T) {
	r := newRig(t)
	_, err := r.cursor(t.Context())
	r.must(err)
	r.say("C1", "", "USAM", "missed")
	r.slack.Fail("users.conversations", slacktest.Fault{Error: "missing_scope"})
	r.must(r.catchUp(t.Context()))
	r.expectRooms(map[string]string{"missed": ""})
}
