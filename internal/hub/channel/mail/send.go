package mail

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	netmail "net/mail"
	"strings"

	gomail "github.com/emersion/go-message/mail"
	"github.com/emersion/go-smtp"

	"earshot/internal/hub/channel"
	"earshot/internal/record"
)

// maxSubject is the most characters of its first line that a new mail has as its subject.
const maxSubject = 78

// A replyAddress holds all that a reply needs. To is the proven From, never
// Reply-To, which would let a mail send private answers elsewhere.
type replyAddress struct {
	Version    int      `json:"v"`
	To         string   `json:"to"`
	Subject    string   `json:"subject"`
	References []string `json:"references"`
}

// String gives the stored form.
func (a replyAddress) String() string {
	text, _ := json.Marshal(a) // strings always encode
	return string(text)
}

func parseAddress(stored string) (to replyAddress, err error) {
	if err := json.Unmarshal([]byte(stored), &to); err != nil || to.Version != 1 {
		return to, channel.Permanent{Err: fmt.Errorf("mail: %q is not a reply address", stored)}
	}
	return to, nil
}

// Send hands one mail to the SMTP server. SMTP cannot be asked whether an
// earlier try arrived, so a retry sends the same bytes with the same
// Message-ID, by which many mail systems drop the copy.
func (c *Channel) Send(ctx context.Context, message channel.Message) (channel.Sent, error) {
	to, err := parseAddress(message.To)
	if err != nil {
		return channel.Sent{}, err
	}
	id := "earshot." + digest(message.ID) + "@" + domainOf(c.self.Address)
	raw, err := c.compose(to, id, message)
	if err != nil {
		return channel.Sent{}, channel.Permanent{Err: fmt.Errorf("mail: write to %q: %w", to.To, err)}
	}
	if err := c.deliver(ctx, to.To, raw); err != nil {
		err = fmt.Errorf("mail: send to %s through %s: %w", to.To, c.smtp.Host, err)
		if finalRefusal(err) != nil || errors.As(err, new(channel.SignInRefused)) {
			return channel.Sent{}, channel.Permanent{Err: err}
		}
		return channel.Sent{}, err
	}
	return channel.Sent{Claims: []string{personKey(strings.ToLower(to.To), id)}}, nil
}

func (c *Channel) compose(to replyAddress, id string, message channel.Message) ([]byte, error) {
	recipient, err := netmail.ParseAddress(to.To)
	if err != nil {
		return nil, err
	}
	subject, automatic := record.Line(to.Subject, record.MaxSummary), "auto-replied"
	if message.Opens {
		first, _, _ := strings.Cut(strings.TrimSpace(message.Text), "\n")
		subject, automatic = record.Line(strings.Trim(first, "#* "), maxSubject), "auto-generated"
	} else if !strings.HasPrefix(strings.ToLower(subject), "re:") {
		subject = strings.TrimSpace("Re: " + subject)
	}
	var header gomail.Header
	header.SetContentType("text/plain", map[string]string{"charset": "utf-8"})
	header.Set("X-Auto-Response-Suppress", "All")
	header.Set("Auto-Submitted", automatic)
	if n := len(to.References); n > 0 {
		header.SetMsgIDList("References", to.References)
		header.SetMsgIDList("In-Reply-To", to.References[n-1:])
	}
	header.SetMessageID(id)
	header.SetDate(message.Queued.UTC())
	header.SetSubject(subject)
	header.SetAddressList("To", []*netmail.Address{recipient})
	header.SetAddressList("From", []*netmail.Address{c.self})

	text := message.Text
	if message.Approval != "" {
		text += fmt.Sprintf("\n\nA reply by mail does not decide this. Run `earshot approve %[1]s` or `earshot deny %[1]s`.", message.Approval)
	}
	var raw bytes.Buffer
	body, err := gomail.CreateSingleInlineWriter(&raw, header)
	if err != nil {
		return nil, err
	}
	_, err = io.WriteString(body, text+"\n")
	err = errors.Join(err, body.Close())
	return raw.Bytes(), err
}

func (c *Channel) deliver(ctx context.Context, to string, raw []byte) error {
	ctx, hangUp := context.WithTimeout(ctx, exchangeTimeout)
	defer hangUp()
	client, err := c.submission(ctx)
	if err != nil {
		return err
	}
	if err := client.SendMail(c.self.Address, []string{to}, bytes.NewReader(raw)); err != nil {
		return cmp.Or(blameSignIn(client, err), err)
	}
	_ = client.Quit() // the mail is accepted, and an error now would send it twice
	return nil
}

// submission signs in to the SMTP server, on a connection that ends with ctx.
func (c *Channel) submission(ctx context.Context) (client *smtp.Client, err error) {
	conn, err := c.dial(ctx, c.smtp)
	if err != nil {
		return nil, err
	}
	if !c.smtp.StartTLS {
		client = smtp.NewClient(conn)
	} else if client, err = smtp.NewClientStartTLS(conn, c.tlsConfig(c.smtp)); err != nil {
		return nil, fmt.Errorf("start TLS, without which nothing is sent: %w", err)
	}
	if err := client.Hello(domainOf(c.self.Address)); err != nil {
		return nil, err
	}
	return client, c.signInSMTP(ctx, client)
}
