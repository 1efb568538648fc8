package config

import (
	"cmp"
	"fmt"
	"net"
	"net/mail"
	"net/netip"
	"net/url"
	"strings"
)

// Mail is the [mail] section.
type Mail struct {
	// Address is the agent's own, with or without a display name.
	Address string `toml:"address"`
	// Aliases are other addresses whose mail arrives in the mailbox.
	Aliases []string `toml:"aliases"`
	Trusted []string `toml:"trusted"`

	IMAP     string `toml:"imap"`
	Mailbox  string `toml:"mailbox"`
	Username string `toml:"username"`
	Password string `toml:"password"`

	SMTP         string `toml:"smtp"`
	SMTPUsername string `toml:"smtp_username"`
	SMTPPassword string `toml:"smtp_password"`

	// DNS is the server to ask for DKIM keys, in place of the system's.
	DNS string `toml:"dns"`
}

// Enabled reports whether the channel is configured.
func (m Mail) Enabled() bool { return m.IMAP != "" }

func (m *Mail) Check(c *Checker) {
	c.Reference("password", m.Password)
	c.Reference("smtp_password", m.SMTPPassword)
	bare := func(key string, addresses []string) {
		for _, text := range addresses {
			if parsed, err := mail.ParseAddress(text); err != nil || parsed.Address != text {
				c.Fail(key, `has %q; use plain addresses, such as "sam@example.com"`, text)
			}
		}
	}
	if _, err := netip.ParseAddrPort(m.DNS); m.DNS != "" && err != nil {
		c.Fail("dns", `must be an IP address and a port, such as "127.0.0.1:53"`)
	}
	bare("trusted", m.Trusted)
	bare("aliases", m.Aliases)
	if m.Address+m.IMAP+m.SMTP+m.Password == "" {
		return
	}
	if _, err := mail.ParseAddress(m.Address); err != nil {
		c.Fail("address", `must be the mailbox's own address, such as "earshot@example.com"`)
	}
	if m.Password == "" {
		c.Fail("password", `is missing; give a reference, such as "env:MAIL_PASSWORD"`)
	}
	if _, err := ParseMailServer("imap", m.IMAP); err != nil {
		c.Fail("imap", "%v", err)
	}
	if _, err := ParseMailServer("smtp", m.SMTP); err != nil {
		c.Fail("smtp", "%v", err)
	}
}

// A MailServer says how to reach an IMAP or SMTP server.
type MailServer struct {
	Host, Port string
	// TLS starts with the connection, and StartTLS after the greeting. Only a
	// loopback address has neither.
	TLS, StartTLS bool
}

// ParseMailServer reads a server's URL. The protocol is "imap" or "smtp".
func ParseMailServer(protocol, text string) (MailServer, error) {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.User != nil || strings.Trim(u.Path, "/") != "" ||
		u.Scheme != protocol && u.Scheme != protocol+"s" {
		return MailServer{}, fmt.Errorf(`must be "%[1]ss://HOST" for TLS or "%[1]s://HOST" for STARTTLS, with an optional port and nothing else`, protocol)
	}
	usualPort := map[string]string{"imap": "143", "imaps": "993", "smtp": "587", "smtps": "465"}[u.Scheme]
	return MailServer{
		Host:     u.Hostname(),
		Port:     cmp.Or(u.Port(), usualPort),
		TLS:      u.Scheme != protocol,
		StartTLS: u.Scheme == protocol && !staysOnMachine(u.Hostname()),
	}, nil
}

func staysOnMachine(host string) bool {
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}
