package mail

import (
	"bytes"
	"strings"
	"testing"

	"earshot/internal/hub/channel"
	"earshot/internal/hub/channel/mail/mailtest"
	"earshot/internal/record"
)

func TestTrustNeedsAnAlignedSignature(t *testing.T) {
	plain := mailtest.Compose(sam, "1@x", "Deploy", "please")
	sign := func(domain string, fields ...string) []byte { return mailtest.Sign(t, domain, plain, fields...) }
	good := sign("team.example")
	swap := func(raw []byte, old, with string) []byte { return bytes.Replace(raw, []byte(old), []byte(with), 1) }
	add := func(header string, raw []byte) []byte { return append([]byte(header+"\r\n"), raw...) }
	to := func(address string) []byte {
		return mailtest.Sign(t, "team.example", swap(plain, mailtest.Address, address))
	}
	for name, c := range map[string]struct {
		raw   []byte
		doubt string
	}{
		"signed":               {good, ""},
		"signed twice":         {mailtest.Sign(t, "relay.example", good), ""},
		"with bare line feeds": {bytes.ReplaceAll(good, []byte("\r"), nil), ""},
		"To left unsigned":     {sign("team.example", "From", "Subject"), ""},
		"to a tagged address":  {to("Earshot+ops@agent.example"), ""},
		"to an alias":          {to("help@team.example"), ""},
		"unsigned":             {add("Authentication-Results: mx; dkim=pass", plain), "no DKIM signature"},
		"by another domain":    {sign("evil.example"), "no DKIM signature"},
		"by a look-alike":      {sign("eam.example"), "no DKIM signature"},
		"by a subdomain":       {sign("news.team.example"), "no DKIM signature"},
		"body changed":         {swap(good, "please", "delete"), "body hash"},
		"From changed":         {swap(good, "sam@", "kim@"), "did not verify"},
		"From not covered":     {swap(sign("team.example", "From", "Subject"), "h=From:", "h="), "From field not signed"},
		"body length tag":      {swap(good, "v=1;", "v=1; l=8;"), "body length"},
		"second From":          {add("From: kim@team.example", good), "more than one From"},
		"second Subject":       {add("Subject: Delete it all", good), "more than one Subject"},
		"Subject not covered":  {sign("team.example", "From", "To"), "Subject"},
		"to someone else":      {to("x@else.example"), "not written to"},
		"passed on with a Cc":  {add("Cc: "+mailtest.Address, to("x@else.example")), "not written to"},
		"two senders":          {mailtest.Sign(t, "team.example", swap(plain, sam, sam+", x@team.example")), "not listed"},
		"name as a disguise":   {mailtest.Sign(t, "evil.example", swap(plain, sam, `"`+sam+`" <x@evil.example>`)), "not listed"},
		"look-alike letter":    {mailtest.Sign(t, "team.example", swap(plain, "sam@", "\u212Aim@")), "not ASCII"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, mailtest.Plain)
			r.cfg.Aliases = []string{"help@team.example"}
			e, proven := r.read(c.raw), c.doubt == ""
			if (e.Trust != channel.Unproven) != proven || e.Receipt.Woke != proven || (e.ReplyTo != "") != proven || !strings.Contains(e.Why, c.doubt) || !e.Thread.Private {
				t.Errorf("trust %v, reply to %q, because %q", e.Trust, e.ReplyTo, e.Why)
			}
		})
	}
}

func TestAnAlteredCopyOfASignedMailIsADuplicate(t *testing.T) {
	r := newRig(t, mailtest.Plain)
	raw := mailtest.Sign(t, "team.example", mailtest.Compose(sam, "1@x", "Deploy", "do it"), "From", "To", "Subject")
	r.read(raw)
	r.read([]byte(strings.NewReplacer("<1@x>", "<2@x>", "do it", "do   it").Replace(string(raw))))
	if events := r.hub.Events(); len(events) != 1 {
		t.Errorf("stored %+v", events)
	}
}

func TestThreadsFollowHeadersAndCannotBeTakenOver(t *testing.T) {
	r := newRig(t, mailtest.Plain)
	thread := func(raw []byte) string { return r.read(raw).Receipt.ThreadID }
	lyingInWait := thread(mailtest.Compose("Sam <"+sam+">", "1@x", "Deploy", "first"))
	first := thread(r.signed("1@x", "first"))
	claimed := thread(mailtest.Compose("x@evil.example", "1@x", "Deploy", "mine now"))
	if first == lyingInWait || first == claimed {
		t.Error("a stranger's Message-ID led to the Thread")
	}
	if thread(r.signed("2@x", "second", "In-Reply-To: Sam's mail <1@x>")) != first || thread(r.signed("3@x", "third", "References: <lost@x>, <2@x>")) != first {
		t.Error("a reply left the Thread")
	}
	if thread(r.signed("4@x", "same subject")) == first {
		t.Error("a subject joined two Threads")
	}
	if thread(mailtest.Sign(t, "team.example", mailtest.Compose("kim@team.example", "5@x", "Re: Deploy", "what did Sam say?", "References: <1@x>"))) == first {
		t.Error("another person entered a private Thread")
	}
	outsider := r.read(mailtest.Compose("x@evil.example", "6@x", "Re: Deploy", "me too", "References: <1@x>"))
	if outsider.Receipt.ThreadID == first || outsider.ReplyTo != "" || outsider.Receipt.Woke {
		t.Errorf("an outsider's reply: %+v", outsider)
	}
}

func TestMachinesAreNeverAnswered(t *testing.T) {
	r := newRig(t, mailtest.Plain)
	mails := map[string][]byte{"our own": mailtest.Compose(mailtest.Address, "own@x", "Re: Deploy", "done")}
	for _, header := range []string{
		"Auto-Submitted: Auto-Replied (vacation)", "Precedence: bulk", "Precedence: auto_reply", "List-Id: <dev.team.example>",
		"Return-Path: <>", "X-Autoreply: yes", "Content-Type: multipart/report; report-type=disposition-notification; boundary=b",
	} {
		mails[header] = r.signed(digest(header)+"@x", "away", header)
	}
	for name, raw := range mails {
		if e := r.read(raw); e.Gate != record.StoreOnly || e.ReplyTo != "" || e.Kind != KindAutomatic {
			t.Errorf("%s: %+v", name, e)
		}
	}
	if e := r.read(r.signed("no@x", "a person", "Auto-Submitted: no (really)")); !e.Receipt.Woke || e.Kind != record.KindMessage {
		t.Errorf("stored %+v", e)
	}
}
