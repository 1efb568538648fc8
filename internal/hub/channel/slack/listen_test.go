package slack

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"earshot/internal/hub/channel/slack/slacktest"
)

func TestSocketModeAcknowledgesOnlyWhatIsStored(t *testing.T) {
	r := newRig(t)
	r.listen()
	r.hub.Fail(errors.New("disk full"))
	r.slack.Push("events_api", slacktest.Delivery(slacktest.Message{Type: "message", Channel: "D1", TS: "1.0", User: "USAM", Text: "hello"}))
	r.slack.Push("events_api", slacktest.Delivery(object{"type": "from_the_future"}))
	// This needs no store, so its acknowledgement shows that the others were tried.
	r.slack.Push("interactive", []byte(`{"type":"shortcut"}`))
	r.slack.WaitUnacked(2)

	r.hub.Fail(nil)
	r.slack.Retry()
	r.slack.WaitUnacked(0)
	if events := r.hub.Events(); len(events) != 2 || events[0].Text != "hello" || events[1].Kind != KindEvent {
		t.Errorf("stored %+v", events)
	}
}

func TestWhatWasMissedIsCaughtUpOnceAndInOrder(t *testing.T) {
	r := newRig(t)
	old := r.say("C2", "", "USAM", mention+"from before the first start")
	stop := r.listen()
	asked := r.say("C1", "", "USAM", mention+"live")
	r.slack.WaitUnacked(0)
	stop()

	r.say("C1", asked.TS, "USAM", "followed")
	fresh := r.say("C1", "", "USAM", mention+"new")
	for range 4 {
		r.say("C1", "", "USAM", "chatter")
	}
	r.say("C1", fresh.TS, "USAM", "its reply")
	r.say("C2", old.TS, "USAM", mention+"in an old thread")
	r.say("D1", "", "USAM", "direct")
	r.slack.Fail("conversations.replies", slacktest.Fault{RetryAfter: 1})
	r.listen()
	r.hub.Wait(t, 11)
	want := []string{"live", "followed", "new", "its reply", "in an old thread", "direct"}
	if got := r.woken(); !slices.Equal(got, want) {
		t.Errorf("woken by %q, want %q", got, want)
	}
}

func TestACutSocketIsReopenedAndTheGapRead(t *testing.T) {
	r := newRig(t)
	r.listen()
	r.slack.Fail("apps.connections.open", slacktest.Fault{RetryAfter: 1})
	r.slack.Drop()
	r.say("D1", "", "USAM", "while asleep")
	if got := r.hub.Wait(t, 1)[0]; got.Text != "while asleep" {
		t.Errorf("stored %+v", got)
	}
}

func TestTheEventsAPIAloneCatchesUpToo(t *testing.T) {
	r := newRig(t)
	r.cfg.AppToken = ""
	_, err := r.cursor(t.Context())
	r.must(err)
	r.say("C3", "", "USAM", mention+"while down")
	r.listen()
	if got := r.hub.Wait(t, 1)[0]; !got.Receipt.Woke {
		t.Errorf("stored %+v", got)
	}
}

func TestAFailingConversationHoldsTheCursorButNotTheOthers(t *testing.T) {
	for code, moves := range map[string]bool{"internal_error": false, "channel_not_found": true} {
		r := newRig(t)
		const long = "1000000000.000000"
		r.must(r.hub.Save(t.Context(), cursorKey, long))
		r.say("D1", "", "USAM", "hello")
		r.slack.Fail("conversations.history", slacktest.Fault{Error: code})
		err := r.catchUp(t.Context())
		cursor, _ := r.cursor(t.Context())
		if (err == nil) != moves || (cursor != long) != moves || len(r.woken()) != 1 {
			t.Errorf("%s: error %v, cursor %s, woken by %q", code, err, cursor, r.woken())
		}
	}
}

func TestALiveReplyWaitsForItsMissedMention(t *testing.T) {
	r := newRig(t)
	_, err := r.cursor(t.Context())
	r.must(err)
	missed := r.say("C1", "", "USAM", mention+"deploy")
	reply := r.say("C1", missed.TS, "USAM", "to staging only")
	r.behind.Store(true)
	if _, err := r.receive(slacktest.Delivery(reply)); !errors.Is(err, errBehind) {
		t.Fatalf("the reply gave %v", err)
	}
	r.must(r.catchUp(t.Context()))
	r.deliver(reply)
	if got := r.woken(); !slices.Equal(got, []string{"deploy", "to staging only"}) {
		t.Errorf("woken by %q", got)
	}
}

func TestAWrongTokenNamesItsKey(t *testing.T) {
	r := newRig(t)
	r.cfg.AppToken = r.cfg.BotToken
	if err := r.Listen(t.Context()); !strings.Contains(err.Error(), "slack.app_token") {
		t.Error(err)
	}
	for _, r.cfg.BotToken = range []string{r.cfg.SigningSecret, "env:SLACK_APP_TOKEN"} {
		if err := r.Listen(t.Context()); !strings.Contains(err.Error(), "slack.bot_token") {
			t.Error(err)
		}
	}
}
