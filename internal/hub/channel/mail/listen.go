package mail

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapclient"
)

const (
	// idleFor is short enough to outlast a router's memory of a quiet connection.
	idleFor = 5 * time.Minute
	// pollEvery is for servers without IDLE, and for mail that was put off.
	pollEvery = time.Minute
)

// A session is one IMAP connection with the mailbox open.
type session struct {
	*Channel
	client *imapclient.Client
	// arrived is signalled when the server announces mail.
	arrived chan struct{}
	// watchdog closes a connection that has gone silent. Reset it at each step.
	watchdog *time.Timer
	cursor   cursor
}

// Listen stores the mail that came since the last run, then waits for more.
func (c *Channel) Listen(ctx context.Context) error {
	connected, hangUp := context.WithCancel(ctx)
	defer hangUp()
	s := &session{Channel: c, arrived: make(chan struct{}, 1), watchdog: time.AfterFunc(exchangeTimeout, hangUp)}
	defer s.watchdog.Stop()
	err := s.run(connected)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if connected.Err() != nil {
		err = errors.New("the server stopped answering")
	}
	return fmt.Errorf("mail: read %s at %s: %w", c.mailbox(), c.imap.Host, err)
}

// run returns only with an error.
func (s *session) run(ctx context.Context) error {
	if err := s.open(ctx); err != nil {
		return err
	}
	for {
		if err := s.collect(ctx); err != nil {
			return err
		}
		if err := s.wait(ctx); err != nil {
			return err
		}
	}
}

func (c *Channel) mailbox() string  { return cmp.Or(c.cfg.Mailbox, "INBOX") }
func (c *Channel) username() string { return cmp.Or(c.cfg.Username, c.self.Address) }

func (s *session) open(ctx context.Context) error {
	box, err := s.signIn(ctx)
	if err != nil {
		return err
	}
	return s.resume(ctx, box)
}

// signIn connects and selects the mailbox, for reading only.
func (s *session) signIn(ctx context.Context) (*imap.SelectData, error) {
	password, err := s.resolve(ctx, s.cfg.Password)
	if err != nil {
		return nil, fmt.Errorf("read mail.password: %w", err)
	}
	conn, err := s.dial(ctx, s.imap)
	if err != nil {
		return nil, err
	}
	options := &imapclient.Options{
		TLSConfig: s.tlsConfig(s.imap),
		UnilateralDataHandler: &imapclient.UnilateralDataHandler{Mailbox: func(data *imapclient.UnilateralDataMailbox) {
			if data.NumMessages == nil {
				return
			}
			select {
			case s.arrived <- struct{}{}:
			default:
			}
		}},
	}
	if !s.imap.StartTLS {
		s.client = imapclient.New(conn, options)
	} else if s.client, err = imapclient.NewStartTLS(conn, options); err != nil {
		return nil, fmt.Errorf("start TLS, without which no password is sent: %w", err)
	}
	if err := s.signInIMAP(password); err != nil {
		return nil, err
	}
	box, err := s.client.Select(s.mailbox(), &imap.SelectOptions{ReadOnly: true}).Wait()
	if err != nil {
		return nil, fmt.Errorf("%w; check mail.mailbox", err)
	}
	return box, nil
}

// wait returns when there may be something to do.
func (s *session) wait(ctx context.Context) error {
	s.watchdog.Reset(idleFor + exchangeTimeout)
	canIdle := s.client.Caps().Has(imap.CapIdle)
	pause := pollEvery
	if canIdle && len(s.cursor.PutOff) == 0 {
		pause = idleFor
	}
	sleep := func() {
		select {
		case <-ctx.Done():
		case <-s.client.Closed():
		case <-s.arrived:
		case <-time.After(pause):
		}
	}
	if !canIdle {
		sleep()
		return nil
	}
	idle, err := s.client.Idle()
	if err != nil {
		return err
	}
	sleep()
	if err := idle.Close(); err != nil {
		return err
	}
	return idle.Wait()
}
