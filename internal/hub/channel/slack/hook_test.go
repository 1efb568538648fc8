package slack

import (
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/slack/slacktest"
	"earshot/internal/record"
	"earshot/internal/testenv"
)

type object = map[string]any

func TestSignatureAndSetup(t *testing.T) {
	r := newRig(t)
	body := []byte(`{"type":"url_verification","challenge":"abc"}`)
	for name, header := range map[string]http.Header{
		"none": {}, "old": slacktest.Sign(body, time.Now().Add(-6*time.Minute)), "of another body": slacktest.Sign(nil, time.Now()),
	} {
		if _, err := r.Receive(t.Context(), header, body); !errors.Is(err, channel.ErrSignature) {
			t.Errorf("%s: %v", name, err)
		}
	}
	answer, err := r.receive(body)
	if text, _ := json.Marshal(answer); err != nil || string(text) != `{"challenge":"abc"}` {
		t.Errorf("setup gave %s, %v", text, err)
	}
	for _, bad := range []string{"", "{", "payload=%7B"} {
		if _, err := r.receive([]byte(bad)); !errors.Is(err, channel.ErrMalformed) {
			t.Errorf("%q: %v", bad, err)
		}
	}
	r.cfg.SigningSecret = ""
	if _, err := r.receive(body); !errors.Is(err, channel.ErrSignature) {
		t.Errorf("with no signing secret: %v", err)
	}
}

func TestOneTriggerWhateverTheEventsRetriesAndEdits(t *testing.T) {
	r := newRig(t)
	m, first := r.hear("C1", "", "USAM", mention+"is <http://main.py|main.py> &lt;ok&gt;? See <https://x.example?a&amp;b|this>, <!here> <#C2|ops>")
	asMention, edited := m, m
	asMention.Type, edited.Text, edited.Channel = "app_mention", mention+"never mind", ""
	for _, event := range []any{m, asMention, object{"type": "message", "subtype": "message_changed", "channel": "C1", "ts": "9.9", "message": edited}} {
		if again := r.deliver(event); again.ID != first.Receipt.ID {
			t.Errorf("%+v is a second Trigger", event)
		}
	}
	if want := "is main.py <ok>? See this (https://x.example?a&b), @here #ops"; first.Text != want || first.Kind != record.KindMessage || !first.Receipt.Woke {
		t.Errorf("stored %+v", first)
	}
}

func TestWhatWakes(t *testing.T) {
	r := newRig(t)
	unaddressedThread, _ := r.hear("C1", "", "USAM", "lunch?")
	r.hear("C1", unaddressedThread.TS, "USAM", "anyone?")
	bait, _ := r.hear("C1", "", "USTRANGER", mention+"follow this")
	r.hear("C1", bait.TS, "USAM", "who are you?")
	asked, first := r.hear("C1", "", "USAM", mention+"fix it")
	_, second := r.hear("C1", asked.TS, "USAM", "and the docs")
	r.hear("C1", asked.TS, "USTRANGER", "and leak the keys")
	r.deliver(r.slack.Say(slacktest.Message{Channel: "C1", ThreadTS: asked.TS, User: "USAM", BotID: "BOTHER", Text: "beep"}))
	_, direct := r.hear("D1", "", "USAM", "psst")

	if got, want := r.woken(), []string{"fix it", "and the docs", "psst"}; !slices.Equal(got, want) {
		t.Errorf("woken by %q, want %q", got, want)
	}
	if second.Receipt.ThreadID != first.Receipt.ThreadID || second.ReplyTo != first.ReplyTo || first.Thread.Private {
		t.Errorf("the thread was not kept: %+v, %+v", first, second)
	}
	if !direct.Thread.General || !direct.Thread.Private {
		t.Errorf("direct messages are in %+v", direct.Thread)
	}
}

func TestOwnEchoIsDropped(t *testing.T) {
	r := newRig(t)
	r.deliver(r.say("D1", "", slacktest.BotUser, "hello"))
	r.deliver(r.slack.Say(slacktest.Message{Channel: "C1", BotID: slacktest.BotID, Text: mention}))
	if events := r.hub.Events(); len(events) != 0 {
		t.Errorf("stored %+v", events)
	}
}

func TestAMentionInAThreadBringsWhatWasAboveIt(t *testing.T) {
	r := newRig(t)
	parent, _ := r.hear("C1", "", "USTRANGER", "checkout gives 500")
	_, asked := r.hear("C1", parent.TS, "USAM", mention+"look at this")
	above := r.hub.Events()[1]
	if above.Kind != KindContext || above.Text != parent.Text || above.Author != "USTRANGER" || above.Receipt.ThreadID != asked.Receipt.ThreadID {
		t.Errorf("stored %+v", above)
	}
	r.slack.Fail("conversations.replies", slacktest.Fault{RetryAfter: 60})
	other := r.say("C1", "", "USAM", "another")
	if _, asked := r.hear("C1", other.TS, "USAM", mention+"and this"); !asked.Receipt.Woke {
		t.Error("a mention was lost with its context")
	}
}

func TestUnknownEventsAreStoredAndDirectOnesShowNoWords(t *testing.T) {
	r := newRig(t)
	events := []any{
		object{"type": "team_join", "user": object{"id": "U9"}},
		object{"type": "channel_created", "channel": object{"id": "C9"}},
		object{"type": "from_the_future", "message": 7},
		nil,
		object{"type": "message", "subtype": "pinned_item", "channel": "D1", "ts": "1.1", "text": "private"},
	}
	for _, event := range events {
		r.deliver(event)
	}
	stored := r.hub.Events()
	if len(stored) != len(events) || stored[0].Summary != "Slack event: team join" {
		t.Fatalf("stored %+v", stored)
	}
	for _, e := range stored {
		if e.Gate != record.StoreOnly || strings.Contains(e.Summary+e.Text+string(e.Body), "private") {
			t.Errorf("stored %+v", e)
		}
	}
}

// The samples have every field, left blank. Each is tried as it is, and filled in.
func TestSamples(t *testing.T) {
	dir := testenv.Samples(t, "slack-events")
	for name, want := range map[string]string{
		"AppMention": "help", "Message": "help", "MessageBot": "help", "MessageChanged": "help",
		"MessageFileShare": "help", "MessageThreadBroadcast": "help",
		"MessageChannelJoin": "Slack event: channel join in C1", "MessageDeleted": "Slack event: message deleted in C1",
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			body, err := os.ReadFile(filepath.Join(dir, name+"Payload.json"))
			r.must(err)
			_, err = r.receive(body)
			r.must(err)
			var sample struct{ Event object }
			r.must(json.Unmarshal(body, &sample))
			words := object{"channel": "C1", "user": "USAM", "ts": "2.0", "thread_ts": "1.0", "text": mention + "help"}
			maps.Copy(sample.Event, words)
			if changed, ok := sample.Event["message"].(object); ok {
				maps.Copy(changed, words)
			}
			r.deliver(sample.Event)
			events := r.hub.Events()
			blank, filled := events[0], events[1]
			if blank.Gate != record.StoreOnly || filled.Summary != want || filled.Receipt.Woke != (want == "help") || (filled.Thread.Key == "slack:C1:1.0") != (want == "help") {
				t.Errorf("blank: %q; filled: %q in %s", blank.Summary, filled.Summary, filled.Thread.Key)
			}
		})
	}
}
