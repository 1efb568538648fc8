package mail

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"earshot/internal/hub/channel/channeltest"
	"earshot/internal/hub/channel/mail/mailtest"
	"earshot/internal/testenv"
)

const (
	mixed  = "Content-Type: multipart/mixed; boundary=b"
	asHTML = "Content-Type: text/html"
)

var letterCases = map[string]struct{ header, body, text, spilled string }{
	"quoted":              {"", "Yes.\n\nOn Mon, 2 Mar 2026, Earshot <\nearshot@agent.example> wrote:\n\n> Shall I?", "Yes.", "Shall I?"},
	"quoted, in German":   {"", "Ja.\n\nAm 2.3.26 schrieb Earshot <earshot@agent.example>:\n> Soll ich?", "Ja.", "Soll ich?"},
	"between quotations":  {"", "> One?\nYes.\n> Two?\nNo, look:\n> error", "Yes.\n\nNo, look:", "Two?"},
	"unmarked history":    {"", "Go.\n\n________________________________\nFrom: Earshot\nSent: Monday\n\nShall I?", "Go.", "Shall I?"},
	"signature":           {"", "Go.\n-- \nSam, Ops", "Go.", "Sam, Ops"},
	"only a subject":      {"", "", "Deploy", ""},
	"Latin-1":             {"Content-Type: text/plain; charset=iso-8859-1\nContent-Transfer-Encoding: quoted-printable", "Gr=FC=DFe", "Grüße", ""},
	"GB2312":              {"Content-Type: text/plain; charset=gb2312", "\xc4\xe3\xba\xc3", "你好", ""},
	"unknown charset":     {"Content-Type: text/plain; charset=martian", "a\xffb", "a\uFFFDb", ""},
	"HTML":                {asHTML, `<style>p{}</style><p>Fix&nbsp;<b>this</b> <a href="https://x.example">bug</a></p><ul><li>a &lt; b</ul><blockquote>old</blockquote>`, "Fix this [bug](https://x.example)\n\n- a < b", "> old"},
	"alternatives":        {"Content-Type: multipart/alternative; boundary=b", "--b\n\nplain\n--b\n" + asHTML + "\n\n<p>rich\n--b--", "plain", ""},
	"a log":               {mixed, "--b\n\nsee\n--b\nContent-Type: application/octet-stream; name=ci.log\n\npanic: nil\n--b--", "see", "ci.log (application/octet-stream, 10 bytes) ---\npanic: nil"},
	"a picture":           {mixed, "--b\n\nsee\n--b\nContent-Type: image/png; name=a.png\nContent-Transfer-Encoding: base64\n\nAAAA\n--b--", "see", "a.png (image/png, 3 bytes)"},
	"cut short":           {mixed, "--b\n\nhalf", "half", "could not be read"},
	"too many parts":      {mixed, "--b\n\nsee\n" + strings.Repeat("--b\n\n\n", 5000) + "--b--", "see", "more than 200 parts"},
	"nested without end":  {mixed, "--b\n\nsee\n--b\n" + nested(5000), "see", "10 levels"},
	"mail in mail in ...": {mixed, "--b\n\nsee\n--b\n" + strings.Repeat("Content-Type: message/rfc822\n\n", 5000) + "\n--b--", "see", "message/rfc822"},
}

func nested(levels int) string {
	var out strings.Builder
	for i := range levels {
		fmt.Fprintf(&out, "Content-Type: multipart/mixed; boundary=n%[1]dn\n\n--n%[1]dn\n", i)
	}
	return out.String()
}

func composeCase(header, body string) []byte {
	return mailtest.Compose(sam, "1@x", "Deploy", body, strings.TrimSpace("MIME-Version: 1.0\n"+header))
}

func TestNewWordsAreTheTextAndTheRestIsSpilled(t *testing.T) {
	r := newRig(t, mailtest.Plain)
	for name, c := range letterCases {
		e, err := r.event(t.Context(), composeCase(c.header, c.body))
		if err != nil || e.Text != c.text || !strings.Contains(string(e.Body), c.spilled) || (c.spilled == "") != (len(e.Body) == 0) {
			t.Errorf("%s: text %q, body %.300q, error %v", name, e.Text, e.Body, err)
		}
	}
}

func FuzzEveryMailGivesAnEvent(f *testing.F) {
	for _, c := range letterCases {
		if len(c.body) < 1000 {
			f.Add(mailtest.Sign(f, "team.example", composeCase(c.header, c.body)))
		}
	}
	c, err := New(sectionFor(mailtest.New(f, mailtest.Plain)), channeltest.New(sam), mailtest.Resolve)
	if err != nil {
		f.Fatal(err)
	}
	c.LookupTXT = mailtest.LookupTXT
	f.Fuzz(func(t *testing.T, raw []byte) {
		e, err := c.event(t.Context(), raw)
		if err != nil || e.Key == "" || e.Thread.Key == "" || e.Summary == "" || !utf8.ValidString(e.Summary+e.Text+e.Author+e.Thread.Key) {
			t.Errorf("%+v, %v", e, err)
		}
	})
}

func TestSamples(t *testing.T) {
	dir := testenv.Samples(t, "email")
	r := newRig(t, mailtest.Plain)
	threads := map[string]string{}
	for _, c := range []struct{ file, chain, summary string }{
		{"attachment_emails/attachment_message_rfc822", "", "testing [broken.pdf, ForwardedMessage.eml]: This is the first part."},
		{"attachment_emails/attachment_only_email", "", "this message JUST contains an attachment [blah.gz]"},
		{"attachment_emails/attachment_with_encoded_name", "", "We should not include these files or vcards as attachments."},
		{"mime_emails/raw_email_with_nested_attachment", "", "Testing attachments [truncated.png, smime.p7s]: Here is a test"},
		{"multi_charset/japanese_iso_2022", "", "まみむめも: すみません。"},
		{"multi_charset/japanese_shift_jis", "", "test: あいうえお"},
		{"multi_charset/ks_c_5601-1987", "", "test: 스티해"},
		{"multipart_report_emails/report_422", "", "Mail to fraser@oooooooo.com.au delayed 452 4.2.2"},
		{"multipart_report_emails/report_530", "", "Mail to edwin@zzzzzzz.com failed 553 5.3.0"},
		{"plain_emails/basic_email", "basic", "Testing 123: Plain email."},
		{"plain_emails/basic_email_lf", "basic", "Testing 123: Plain email."},
		{"plain_emails/raw_email_reply", "", "Re: Test reply email: Message body"},
		{"plain_emails/raw_email_with_partially_quoted_subject", "", `Re: Test: "漢字" mid "漢字" tail: 대부분의`},
		{"rfc2822/example05", "hello", "Saying Hello: This is a message just to say hello."},
		{"rfc2822/example06", "hello", "Re: Saying Hello: This is a reply to your hello."},
		{"rfc2822/example07", "hello", "Re: Saying Hello: This is a reply to your reply."},
		{"rfc6532/utf8_headers", "", "Säying Hello: body"},
	} {
		raw, err := os.ReadFile(filepath.Join(dir, c.file+".eml"))
		r.must(err)
		e := r.read(raw)
		t.Log(e.Author, e.Summary)
		if !strings.Contains(e.Summary, c.summary) || e.Author == "" || (e.Kind == KindBounce) != strings.Contains(c.file, "report") {
			t.Errorf("%s: %s by %q: %q", c.file, e.Kind, e.Author, e.Summary)
		}
		if c.chain == "" {
			c.chain = c.file
		}
		if id, known := threads[c.chain]; known && id != e.Receipt.ThreadID {
			t.Errorf("%s left its Thread", c.file)
		}
		threads[c.chain] = e.Receipt.ThreadID
	}
	distinct := map[string]bool{}
	for _, id := range threads {
		distinct[id] = true
	}
	if len(distinct) != len(threads) {
		t.Errorf("separate chains share a Thread: %v", threads)
	}
}
