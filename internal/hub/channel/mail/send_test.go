package mail

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/emersion/go-smtp"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/mail/mailtest"
	"earshot/internal/record"
)

func (r *rig) reply(message channel.Message) (channel.Sent, mailtest.Sent, *letter) {
	r.t.Helper()
	sent, err := r.Send(r.t.Context(), message)
	r.must(err)
	got := r.server.WaitSent()
	l, err := readLetter(bytes.NewReader(got.Raw))
	r.must(err)
	return sent, got, l
}

func TestAReplyIsThreadedMarkedAndTheSameOnEveryTry(t *testing.T) {
	for _, security := range []mailtest.Security{mailtest.Plain, mailtest.StartTLS, mailtest.TLS} {
		r := newRig(t, security)
		asked := r.read(r.signed("2@x", "status?", "References: <1@x>", "Reply-To: x@evil.example"))
		message := channel.Message{ID: "m1", To: asked.ReplyTo, Text: "Grün.\n.\n" + strings.Repeat("long", 500), Queued: time.Now()}
		_, got, l := r.reply(message)
		if !slices.Equal(got.To, []string{sam}) || l.text != message.Text {
			t.Errorf("sent %q to %q", l.text, got.To)
		}
		for name, want := range map[string]string{"Subject": "Re: Deploy", "In-Reply-To": "<2@x>", "References": "<1@x> <2@x>", "Auto-Submitted": "auto-replied"} {
			if got := l.header.Get(name); got != want {
				t.Errorf("%s is %q, want %q", name, got, want)
			}
		}
		message.Retry = true
		if _, again, _ := r.reply(message); !bytes.Equal(again.Raw, got.Raw) {
			t.Errorf("a retry sent\n%s\nafter\n%s", again.Raw, got.Raw)
		}
	}
}

func TestAnAnswerFindsTheThreadOfOurReplyAndABounceStaysOut(t *testing.T) {
	r := newRig(t, mailtest.Plain)
	asked := r.read(r.signed("1@x", "status?"))
	sent, got, l := r.reply(channel.Message{ID: "m1", To: asked.ReplyTo, Text: "May I?", Approval: "apr_1"})
	if !strings.Contains(l.text, "earshot approve apr_1") {
		t.Errorf("sent %q", l.text)
	}
	// The outbox records the claims.
	_, err := r.hub.Submit(t.Context(), channel.Event{Source: Source, Kind: record.KindReply, Thread: channel.Thread{Key: asked.Thread.Key, Claims: sent.Claims}})
	r.must(err)

	answer := r.read(r.signed("2@x", "thanks", "In-Reply-To: "+l.header.Get("Message-Id")))
	bounce := r.read(mailtest.Compose("MAILER-DAEMON@team.example", "3@x", "Undelivered",
		"--b\nContent-Type: message/delivery-status\n\nFinal-Recipient: rfc822; "+sam+"\nAction: failed\n--b\nContent-Type: message/rfc822\n\n"+
			strings.ReplaceAll(string(got.Raw), "\r", "")+"\n--b--",
		"Content-Type: multipart/report; report-type=delivery-status; boundary=b"))
	if answer.Receipt.ThreadID != asked.Receipt.ThreadID || bounce.Receipt.ThreadID == asked.Receipt.ThreadID {
		t.Errorf("the answer is in %s and the bounce in %s", answer.Thread.Key, bounce.Thread.Key)
	}
	if bounce.Summary != "Mail to "+sam+" failed" || bounce.Gate != record.StoreOnly || bounce.ReplyTo != "" {
		t.Errorf("stored %+v", bounce)
	}
	if echo := r.read(got.Raw); echo.Gate != record.StoreOnly {
		t.Errorf("our own reply: %+v", echo)
	}
}

func TestNoTextBecomesAHeader(t *testing.T) {
	r := newRig(t, mailtest.Plain)
	asked := r.read(mailtest.Sign(t, "team.example", mailtest.Compose(sam, "1@x", "=?utf-8?q?H=C3=A9=0D=0ABcc:_x@evil.example?=", "hello")))
	_, got, l := r.reply(channel.Message{ID: "m\r\nBcc: x@evil.example", To: asked.ReplyTo, Text: "Bcc: x@evil.example\n\nhi"})
	if l.header.Has("Bcc") || len(got.To) != 1 || l.subject() != "Re: Hé Bcc: x@evil.example" {
		t.Errorf("sent %s", got.Raw)
	}
	for _, to := range []string{"", replyAddress{1, sam + "\r\nBcc: x@evil.example", "", nil}.String(), replyAddress{1, sam, "", []string{"a\r\nBcc: x"}}.String()} {
		if _, err := r.Send(t.Context(), channel.Message{To: to}); !errors.As(err, new(channel.Permanent)) {
			t.Errorf("%s gave %v", to, err)
		}
	}
}

func TestOnlyFinalRefusalsArePermanent(t *testing.T) {
	r := newRig(t, mailtest.Plain)
	message := channel.Message{ID: "m1", To: r.read(r.signed("1@x", "hello")).ReplyTo, Text: "hi"}
	for code, permanent := range map[int]bool{451: false, 550: true} {
		r.server.Refusals <- &smtp.SMTPError{Code: code, Message: "no"}
		if _, err := r.Send(t.Context(), message); err == nil || errors.As(err, new(channel.Permanent)) != permanent {
			t.Errorf("%d gave %v", code, err)
		}
	}
}

func TestTLSToASTARTTLSPortNamesTheScheme(t *testing.T) {
	r := newRig(t, mailtest.StartTLS)
	r.imap.TLS, r.smtp.TLS = true, true
	_, sending := r.Send(t.Context(), channel.Message{ID: "m1", To: replyAddress{Version: 1, To: sam}.String(), Text: "hi"})
	for _, err := range []error{sending, r.Listen(t.Context())} {
		if err == nil || !strings.Contains(err.Error(), "write imap:// or smtp://") {
			t.Errorf("got %v", err)
		}
	}
}
