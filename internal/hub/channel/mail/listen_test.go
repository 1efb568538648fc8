package mail

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/mail/mailtest"
)

// connect opens a session that the test drives step by step.
func (r *rig) connect() *session {
	r.t.Helper()
	s := &session{Channel: r.Channel, watchdog: time.NewTimer(time.Hour)}
	r.must(s.open(r.t.Context()))
	return s
}

func TestNewMailIsHeardAndOldMailIsNot(t *testing.T) {
	for _, security := range []mailtest.Security{mailtest.Plain, mailtest.StartTLS, mailtest.TLS} {
		r := newRig(t, security)
		r.server.Deliver(r.signed("0@x", "before the first start"))
		stop := r.listen()
		r.server.WaitIdle()
		r.server.Deliver(r.signed("1@x", "live"))
		r.hub.Wait(t, 1)
		stop()

		r.server.Deliver([]byte("not a header\r\n\r\n\x00"))
		r.server.Deliver(r.signed("2@x", "while down"))
		r.listen()
		if got := r.texts(3); !slices.Equal(got, []string{"live", "", "while down"}) {
			t.Errorf("stored %q", got)
		}
		if events := r.hub.Events(); events[1].Kind != KindUnreadable || !events[2].Receipt.Woke {
			t.Errorf("stored %+v", events)
		}
	}
}

func TestARenumberedMailboxLosesAndRepeatsNothing(t *testing.T) {
	r := newRig(t, mailtest.Plain)
	s := r.connect()
	heard := r.signed("1@x", "heard")
	r.server.Deliver(heard)
	r.must(s.collect(t.Context()))

	r.server.Rebuild()
	r.server.Deliver(r.signed("2@x", "missed"))
	r.server.DeliverAt(r.signed("0@x", "before the first start"), time.Now().Add(-10*time.Minute))
	r.server.Deliver(heard)
	r.must(r.connect().collect(t.Context()))
	if got := r.texts(0); !slices.Equal(got, []string{"heard", "missed"}) {
		t.Errorf("stored %q", got)
	}
}

func TestMailIsPutOffWhileDNSFailsAndBlocksNothing(t *testing.T) {
	r := newRig(t, mailtest.Plain)
	r.LookupTXT = dnsOutage
	s := r.connect()
	r.server.Deliver(r.signed("1@x", "put off"))
	r.server.Deliver(mailtest.Compose("x@else.example", "2@x", "Hi", "later"))
	r.must(s.collect(t.Context()))

	r.LookupTXT = mailtest.LookupTXT
	r.must(r.connect().collect(t.Context()))
	if got := r.texts(0); !slices.Equal(got, []string{"later", "put off"}) || !r.hub.Events()[1].Receipt.Woke {
		t.Errorf("stored %+v", r.hub.Events())
	}
}

func TestPatienceWithDNSEnds(t *testing.T) {
	r := newRig(t, mailtest.Plain)
	r.LookupTXT = dnsOutage
	s := r.connect()
	r.server.Deliver(r.signed("1@x", "hello"))
	r.must(s.collect(t.Context()))
	s.cursor.PutOff[1] = time.Now().Add(-retryFor - time.Minute)
	r.must(s.collect(t.Context()))
	if events := r.hub.Events(); len(events) != 1 || events[0].Trust != channel.Unproven || events[0].Text != "hello" || len(s.cursor.PutOff) > 0 {
		t.Errorf("stored %+v, put off %v", events, s.cursor.PutOff)
	}
}

func TestMailThatTheHubRefusesIsTriedAgain(t *testing.T) {
	r := newRig(t, mailtest.Plain)
	s := r.connect()
	r.server.Deliver(r.signed("1@x", "hello"))
	r.hub.Fail(errors.New("disk full"))
	r.must(s.collect(t.Context()))
	r.hub.Fail(nil)
	r.must(s.collect(t.Context()))
	if got := r.texts(0); !slices.Equal(got, []string{"hello"}) {
		t.Errorf("stored %q", got)
	}
}

func TestOnlyTheStartOfAHugeMailIsFetched(t *testing.T) {
	r := newRig(t, mailtest.Plain)
	s := r.connect()
	r.server.Deliver(mailtest.Compose(sam, "1@x", "Video", "--b\n\nsee this\n--b\nContent-Type: video/mp4\n\n"+strings.Repeat("x", maxSize), "Content-Type: multipart/mixed; boundary=b"))
	r.must(s.collect(t.Context()))
	if e := r.hub.Events()[0]; e.Text != "see this" || e.Trust != channel.Unproven || !strings.Contains(e.Summary, "over 16 MiB") {
		t.Errorf("stored %q, %q", e.Summary, e.Text)
	}
}

func TestNothingIsSentOverAConnectionThatIsNotSafe(t *testing.T) {
	noTLS, unknownCA := newRig(t, mailtest.Plain), newRig(t, mailtest.TLS)
	noTLS.imap.StartTLS, noTLS.smtp.StartTLS = true, true
	unknownCA.RootCAs = noTLS.RootCAs
	for want, r := range map[string]*rig{"start TLS": noTLS, "certificate": unknownCA} {
		for _, err := range []error{r.Listen(t.Context()), r.deliver(t.Context(), sam, []byte("x"))} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	}
}

func TestAWrongPasswordNamesItsKey(t *testing.T) {
	r := newRig(t, mailtest.Plain)
	r.resolve = func(context.Context, string) (string, error) { return "wrong", nil }
	if err := r.Listen(t.Context()); !strings.Contains(err.Error(), "mail.password") {
		t.Error(err)
	}
}
