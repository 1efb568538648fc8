package mail

import (
	"cmp"
	"errors"
	"fmt"
	netmail "net/mail"
	"net/netip"
	"net/url"
	"strings"

	"earshot/internal/config"
	"earshot/internal/hub/channel"
	"earshot/internal/public"
	"earshot/internal/record"
)

// Source is the channel's name.
const Source = "mail"

// Definition describes the channel to the hub.
var Definition = channel.Definition{
	Channel:       config.Channel{Name: Source, Section: new(Config), CheckHandle: checkHandle, Target: target},
	WordsInBodies: true,
	Open: func(cfg *config.Config, hub channel.Hub, resolve channel.Resolver) (any, error) {
		section := config.SectionOf[Config](cfg)
		if section.IMAP == "" {
			return nil, nil
		}
		return New(section, hub, resolve)
	},
	Spare: []string{"password", "smtp_password"},
}

// Config is the [mail] section.
type Config struct {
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

// Check implements [config.Section].
func (cfg *Config) Check(c *config.Checker) {
	c.Trust(cfg.Trusted)
	c.Reference("password", &cfg.Password)
	c.Reference("smtp_password", &cfg.SMTPPassword)
	bare := func(key string, addresses []string) {
		for _, text := range addresses {
			if checkHandle(text) != nil {
				c.Fail(key, `has %q; use plain addresses, such as "sam@example.com"`, text)
			}
		}
	}
	if _, err := netip.ParseAddrPort(cfg.DNS); cfg.DNS != "" && err != nil {
		c.Fail("dns", `must be an IP address and a port, such as "127.0.0.1:53"`)
	}
	bare("trusted", cfg.Trusted)
	bare("aliases", cfg.Aliases)
	if cfg.Address+cfg.IMAP+cfg.SMTP+cfg.Password == "" {
		return
	}
	if _, err := netmail.ParseAddress(cfg.Address); err != nil {
		c.Fail("address", `must be the mailbox's own address, such as "earshot@example.com"`)
	}
	if cfg.Password == "" {
		c.Fail("password", `is missing; give a reference, such as "env:MAIL_PASSWORD"`)
	}
	if _, err := parseServer("imap", cfg.IMAP); err != nil {
		c.Fail("imap", "%v", err)
	}
	if _, err := parseServer("smtp", cfg.SMTP); err != nil {
		c.Fail("smtp", "%v", err)
	}
}

func checkHandle(handle string) error {
	if parsed, err := netmail.ParseAddress(handle); err != nil || parsed.Address != handle {
		return errors.New(`must be a plain address, such as "sam@example.com"`)
	}
	return nil
}

// target begins a new chain of mails to an address.
func target(cfg *config.Config, to string) (config.Target, error) {
	if err := checkHandle(to); err != nil {
		return config.Target{}, err
	}
	if config.SectionOf[Config](cfg).SMTP == "" {
		return config.Target{}, errors.New("needs the [mail] section")
	}
	return config.Target{To: record.Address{To: replyAddress{Version: 1, To: to}.String()}, Name: to, Key: Source + ":to", Direct: true}, nil
}

// A server says how to reach an IMAP or SMTP server.
type server struct {
	Host, Port string
	// TLS starts with the connection, and StartTLS after the greeting. Only a
	// loopback address has neither.
	TLS, StartTLS bool
}

// parseServer reads a server's URL. The protocol is "imap" or "smtp".
func parseServer(protocol, text string) (server, error) {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.User != nil || strings.Trim(u.Path, "/") != "" ||
		u.Scheme != protocol && u.Scheme != protocol+"s" {
		return server{}, fmt.Errorf(`must be "%[1]ss://HOST" for TLS or "%[1]s://HOST" for STARTTLS, `+
			`with an optional port and nothing else`, protocol)
	}
	usualPort := map[string]string{"imap": "143", "imaps": "993", "smtp": "587", "smtps": "465"}[u.Scheme]
	return server{
		Host:     u.Hostname(),
		Port:     cmp.Or(u.Port(), usualPort),
		TLS:      u.Scheme != protocol,
		StartTLS: u.Scheme == protocol && !public.Loopback(u.Hostname()),
	}, nil
}
