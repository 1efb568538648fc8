// Package mail connects the hub to a mailbox: IMAP in, SMTP out.
//
// Start at [New]. The mailbox is only read, never changed. A sender counts only
// with a DKIM signature that is verified here, and nothing that a machine wrote
// is ever answered.
package mail

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	netmail "net/mail"
	"strings"
	"time"

	"earshot/internal/hub/channel"
)

// exchangeTimeout ends a connection on which one exchange makes no end.
const exchangeTimeout = 3 * time.Minute

// Channel implements [channel.Listener] and [channel.Sender]. Set its fields,
// if at all, before it is used.
type Channel struct {
	// LookupTXT finds DKIM keys. It starts as the system's resolver.
	LookupTXT func(ctx context.Context, name string) ([]string, error)
	// RootCAs vouch for the servers. Nil means the system's.
	RootCAs *x509.CertPool

	cfg        Config
	hub        channel.Hub
	resolve    channel.Resolver
	self       *netmail.Address
	imap, smtp server
}

// New makes the channel. It does not reach a server until it is used.
func New(cfg Config, hub channel.Hub, resolve channel.Resolver) (*Channel, error) {
	c := &Channel{LookupTXT: net.DefaultResolver.LookupTXT, cfg: cfg, hub: hub, resolve: resolve}
	if cfg.DNS != "" {
		resolver := &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, cfg.DNS)
		}}
		c.LookupTXT = resolver.LookupTXT
	}
	var err error
	if c.self, err = netmail.ParseAddress(cfg.Address); err != nil {
		return nil, fmt.Errorf("mail.address: %w", err)
	}
	if c.imap, err = parseServer("imap", cfg.IMAP); err != nil {
		return nil, fmt.Errorf("mail.imap %w", err)
	}
	if c.smtp, err = parseServer("smtp", cfg.SMTP); err != nil {
		return nil, fmt.Errorf("mail.smtp %w", err)
	}
	return c, nil
}

func (c *Channel) tlsConfig(to server) *tls.Config {
	return &tls.Config{ServerName: to.Host, RootCAs: c.RootCAs}
}

// dial gives a connection that closes when ctx ends, which the caller must see to.
func (c *Channel) dial(ctx context.Context, to server) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: 30 * time.Second}
	dial := dialer.DialContext
	if to.TLS {
		dial = (&tls.Dialer{NetDialer: dialer, Config: c.tlsConfig(to)}).DialContext
	}
	conn, err := dial(ctx, "tcp", net.JoinHostPort(to.Host, to.Port))
	if errors.As(err, new(tls.RecordHeaderError)) {
		return nil, fmt.Errorf("port %s does not begin with TLS; for STARTTLS, write imap:// or smtp://, with no s", to.Port)
	} else if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	return conn, nil
}

// isOurs reports whether mail to this address arrives in our mailbox.
func (c *Channel) isOurs(address string) bool {
	local, _, _ := strings.Cut(address, "@")
	untagged, _, _ := strings.Cut(local, "+")
	for _, ours := range append([]string{c.self.Address}, c.cfg.Aliases...) {
		if strings.EqualFold(ours, address) || strings.EqualFold(ours, untagged+"@"+domainOf(address)) {
			return true
		}
	}
	return false
}

func domainOf(address string) string { return address[strings.LastIndex(address, "@")+1:] }
