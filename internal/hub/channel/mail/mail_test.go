package mail

import (
	"context"
	"errors"
	"net"
	"testing"

	"earshot/internal/hub/channel/channeltest"
	"earshot/internal/hub/channel/mail/mailtest"
)

const sam = "sam@team.example"

// A rig is the channel between loopback servers and an in-memory hub.
type rig struct {
	*Channel
	t      *testing.T
	server *mailtest.Server
	hub    *channeltest.Hub
}

func sectionFor(server *mailtest.Server) Config {
	return Config{Address: mailtest.Address, IMAP: server.IMAP, SMTP: server.SMTP, Password: "env:" + mailtest.PasswordEnv}
}

func newRig(t *testing.T, security mailtest.Security) *rig {
	r := &rig{t: t, server: mailtest.New(t, security), hub: channeltest.New(sam, "kim@team.example")}
	var err error
	r.Channel, err = New(sectionFor(r.server), r.hub, mailtest.Resolve)
	r.must(err)
	r.LookupTXT, r.RootCAs = mailtest.LookupTXT, r.server.RootCAs
	// Treat loopback as any other host.
	r.imap.StartTLS, r.smtp.StartTLS = security == mailtest.StartTLS, security == mailtest.StartTLS
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// listen runs the listener until stop is called or the test ends.
func (r *rig) listen() (stop func()) {
	ctx, cancel := context.WithCancel(r.t.Context())
	ended := make(chan error, 1)
	go func() {
		ended <- r.Listen(ctx)
		close(ended)
	}()
	stop = func() {
		cancel()
		if err := <-ended; err != nil && !errors.Is(err, context.Canceled) {
			r.t.Errorf("Listen: %v", err)
		}
	}
	r.t.Cleanup(stop)
	return stop
}

// signed is a proven mail from sam.
func (r *rig) signed(id, body string, headers ...string) []byte {
	return mailtest.Sign(r.t, "team.example", mailtest.Compose("Sam <"+sam+">", id, "Deploy", body, headers...))
}

// read stores a mail without IMAP, and returns the last stored event.
func (r *rig) read(raw []byte) channeltest.Stored {
	r.t.Helper()
	r.must(r.store(r.t.Context(), raw, false))
	events := r.hub.Events()
	return events[len(events)-1]
}

func (r *rig) texts(n int) (texts []string) {
	for _, e := range r.hub.Wait(r.t, n) {
		texts = append(texts, e.Text)
	}
	return texts
}

func dnsOutage(context.Context, string) ([]string, error) {
	return nil, &net.DNSError{Err: "server misbehaving", IsTemporary: true}
}
