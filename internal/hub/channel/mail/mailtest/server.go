// Package mailtest runs real IMAP and SMTP servers on loopback, and signs mail.
//
// Start with [New], give the channel the servers' URLs and [Resolve], and set its
// LookupTXT to the package's [LookupTXT].
package mailtest

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapserver"
	"github.com/emersion/go-imap/v2/imapserver/imapmemserver"
	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
)

// The one account, and the variable that holds its password.
const (
	Address     = "earshot@agent.example"
	Password    = "made-up mail password"
	PasswordEnv = "EARSHOT_TEST_MAIL_PASSWORD"
)

// Security is how the servers protect a connection.
type Security int

// With StartTLS or TLS, the servers refuse to sign anyone in without it.
const (
	Plain Security = iota
	StartTLS
	TLS
)

// A Server is a mailbox and an outgoing server.
type Server struct {
	// IMAP and SMTP are the servers' URLs.
	IMAP, SMTP string
	// RootCAs trusts the servers' certificate.
	RootCAs *x509.CertPool
	// Refusals holds answers to the next mails, in place of accepting them.
	Refusals chan *smtp.SMTPError

	tb     testing.TB
	user   *imapmemserver.User
	sent   chan Sent
	idling chan struct{}
}

// Sent is a mail that the SMTP server accepted.
type Sent struct {
	From string
	To   []string
	Raw  []byte
}

// New starts both servers, until the test ends.
func New(tb testing.TB, security Security) *Server {
	tb.Helper()
	s := &Server{
		RootCAs: x509.NewCertPool(), Refusals: make(chan *smtp.SMTPError, 8),
		tb: tb, user: imapmemserver.NewUser(Address, Password), sent: make(chan Sent, 100), idling: make(chan struct{}, 1),
	}
	s.must(s.user.Create("INBOX", nil))
	var secure *tls.Config
	if security != Plain {
		web := httptest.NewTLSServer(nil) // for its certificate, which names 127.0.0.1
		web.Close()
		secure = &tls.Config{Certificates: web.TLS.Certificates}
		s.RootCAs.AddCert(web.Certificate())
	}
	listen := func(scheme string) (net.Listener, string) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		s.must(err)
		tb.Cleanup(func() { _ = listener.Close() })
		if security == TLS {
			return tls.NewListener(listener, secure), scheme + "s://" + listener.Addr().String()
		}
		return listener, scheme + "://" + listener.Addr().String()
	}
	quiet := log.New(io.Discard, "", 0)

	store := imapmemserver.New()
	store.AddUser(s.user)
	incoming := imapserver.New(&imapserver.Options{
		NewSession: func(*imapserver.Conn) (imapserver.Session, *imapserver.GreetingData, error) {
			return imapSession{store.NewSession(), s}, nil, nil
		},
		Caps: imap.CapSet{imap.CapIMAP4rev1: {}}, TLSConfig: secure, InsecureAuth: security == Plain, Logger: quiet,
	})
	outgoing := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return &smtpSession{server: s}, nil }))
	outgoing.TLSConfig, outgoing.AllowInsecureAuth, outgoing.ErrorLog = secure, security == Plain, quiet

	var imapListener, smtpListener net.Listener
	imapListener, s.IMAP = listen("imap")
	smtpListener, s.SMTP = listen("smtp")
	go func() { _ = incoming.Serve(imapListener) }()
	go func() { _ = outgoing.Serve(smtpListener) }()
	tb.Cleanup(func() { _, _ = incoming.Close(), outgoing.Close() })
	return s
}

func (s *Server) must(err error) {
	s.tb.Helper()
	if err != nil {
		s.tb.Fatal(err)
	}
}

// Resolve resolves a reference to [PasswordEnv].
func Resolve(_ context.Context, ref string) (string, error) {
	if ref != "env:"+PasswordEnv {
		return "", errors.New("no secret at " + ref)
	}
	return Password, nil
}

// Deliver puts a mail in the mailbox.
func (s *Server) Deliver(raw []byte) { s.DeliverAt(raw, time.Now()) }

// DeliverAt is Deliver with a time of arrival.
func (s *Server) DeliverAt(raw []byte, arrived time.Time) {
	_, err := s.user.Append("INBOX", bytes.NewReader(raw), &imap.AppendOptions{Time: arrived})
	s.must(err)
}

// Rebuild empties the mailbox and gives it a new UIDVALIDITY.
func (s *Server) Rebuild() {
	s.must(s.user.Delete("INBOX"))
	s.must(s.user.Create("INBOX", nil))
}

// WaitIdle returns once a client has begun to wait for mail since the last call.
// Mail that is delivered before a channel's first start is never read.
func (s *Server) WaitIdle() { s.tb.Helper(); receive(s.tb, s.idling, "no client began IDLE") }

// WaitSent returns the next mail that the SMTP server accepted.
func (s *Server) WaitSent() Sent { s.tb.Helper(); return receive(s.tb, s.sent, "no mail was sent") }

func receive[T any](tb testing.TB, from <-chan T, complaint string) (value T) {
	tb.Helper()
	select {
	case value = <-from:
	case <-time.After(time.Minute):
		tb.Fatal(complaint)
	}
	return value
}

type imapSession struct {
	imapserver.Session
	server *Server
}

func (s imapSession) Idle(w *imapserver.UpdateWriter, stop <-chan struct{}) error {
	select {
	case s.server.idling <- struct{}{}:
	default:
	}
	// The in-memory server overlooks mail that arrives just as IDLE begins.
	for {
		if err := s.Poll(w, true); err != nil {
			return err
		}
		select {
		case <-stop:
			return nil
		case <-time.After(10 * time.Millisecond):
		}
	}
}

type smtpSession struct {
	server   *Server
	signedIn bool
	mail     Sent
}

func (s *smtpSession) AuthMechanisms() []string { return []string{sasl.Plain} }

func (s *smtpSession) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, username, password string) error {
		if s.signedIn = username == Address && password == Password; !s.signedIn {
			return smtp.ErrAuthFailed
		}
		return nil
	}), nil
}

func (s *smtpSession) Mail(from string, _ *smtp.MailOptions) error {
	if !s.signedIn {
		return smtp.ErrAuthRequired
	}
	s.mail.From = from
	return nil
}

func (s *smtpSession) Rcpt(to string, _ *smtp.RcptOptions) error {
	if err := checkRecipient(to); err != nil {
		return err
	}
	s.mail.To = append(s.mail.To, to)
	return nil
}

func (s *smtpSession) Data(r io.Reader) (err error) {
	if s.mail.Raw, err = io.ReadAll(r); err != nil {
		return err
	}
	select {
	case refusal := <-s.server.Refusals:
		return refusal
	default:
		s.server.sent <- s.mail
		return nil
	}
}

func (s *smtpSession) Reset()        { s.mail = Sent{} }
func (s *smtpSession) Logout() error { return nil }
