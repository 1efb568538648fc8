package mail

import (
	"context"
	"fmt"

	"earshot/internal/hub/channel"
)

// Probes implements [channel.Prober].
func (c *Channel) Probes() []channel.Probe {
	return []channel.Probe{{Part: "in", Try: c.tryMailbox}, {Part: "out", Try: c.trySending}}
}

func (c *Channel) tryMailbox(ctx context.Context, found *channel.Finding) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	if _, err := (&session{Channel: c}).signIn(ctx); err != nil {
		return fmt.Errorf("read %s at mail.imap, %s: %w", c.mailbox(), c.cfg.IMAP, err)
	}
	found.Summary = fmt.Sprintf("%s at %s opens for %s", c.mailbox(), c.imap.Host, c.username())
	return nil
}

func (c *Channel) trySending(ctx context.Context, found *channel.Finding) error {
	if err := c.tryEnvelope(ctx, c.self.Address); err != nil {
		return err
	}
	found.Summary = fmt.Sprintf("%s takes mail from %s; none was sent", c.smtp.Host, c.self.Address)
	return nil
}

// Reach implements [channel.Reacher].
func (c *Channel) Reach(ctx context.Context, stored string) error {
	to, err := parseAddress(stored)
	if err != nil {
		return err
	}
	return c.tryEnvelope(ctx, to.To)
}

// tryEnvelope goes as far as a server lets one without giving it a mail. Many judge the sender only once they know a recipient.
func (c *Channel) tryEnvelope(ctx context.Context, to string) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	client, err := c.submission(ctx)
	if err != nil {
		return fmt.Errorf("send through mail.smtp, %s: %w", c.cfg.SMTP, err)
	}
	if err = client.Mail(c.self.Address, nil); err == nil {
		err = client.Rcpt(to, nil)
	}
	if refused := blameSignIn(client, err); refused != nil {
		return fmt.Errorf("send through mail.smtp, %s: %w", c.cfg.SMTP, refused)
	} else if err != nil {
		return fmt.Errorf("%s takes no mail from %s to %s: %w; check both addresses, and that the account may send as mail.address",
			c.smtp.Host, c.self.Address, to, err)
	}
	_ = client.Quit() // all is known
	return nil
}
