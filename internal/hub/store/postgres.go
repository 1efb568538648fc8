package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"time"

	"earshot/internal/sleep"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

type postgres struct{ url string }

const (
	postgresReaders = 8
	// writeLock is an advisory lock's number: "earshot" in ASCII.
	writeLock = "28536143396237172"
)

func (p postgres) config() (*pgx.ConnConfig, error) {
	config, err := pgx.ParseConfig(p.url)
	if err != nil {
		// The library's own message quotes the URL, password and all.
		return nil, errors.New("the URL is malformed, or names a file that cannot be read; write it as postgres://USER:PASSWORD@HOST:PORT/NAME")
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = 5 * time.Second
	}
	dialer := net.Dialer{KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 5 * time.Second, Interval: 2 * time.Second, Count: 3}}
	config.DialFunc = dialer.DialContext
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "earshot"
	}
	return config, nil
}

func (p postgres) connect() (readers, writer *sql.DB, err error) {
	config, err := p.config()
	if err != nil {
		return nil, nil, err
	}
	readers, writer = stdlib.OpenDB(*config), stdlib.OpenDB(*config)
	readers.SetMaxOpenConns(postgresReaders)
	readers.SetMaxIdleConns(postgresReaders)
	writer.SetMaxOpenConns(1)
	return readers, writer, nil
}

// A hub that freezes while it holds the write lock loses it, and its write, in
// one of two ways. Between statements, the server's own time-out ends it. In
// the middle of one, where no such time-out runs, a hub that waits ends it.
// Either takes less than a lease has left between two renewals.
const (
	takeWriteLock = `BEGIN ISOLATION LEVEL READ COMMITTED;
		SET LOCAL idle_in_transaction_session_timeout = '4s'; SET LOCAL lock_timeout = '1s';
		SELECT pg_advisory_xact_lock(` + writeLock + `); SET LOCAL lock_timeout = 0`
	evictFrozen = `ROLLBACK;
		SELECT pg_terminate_backend(a.pid) FROM pg_locks l JOIN pg_stat_activity a ON a.pid = l.pid
		WHERE l.locktype = 'advisory' AND l.granted AND (l.classid::BIGINT << 32 | l.objid::BIGINT) = ` + writeLock + `
			AND a.datname = current_database() AND a.usename = current_user
			AND a.wait_event_type = 'Client' AND a.state_change < clock_timestamp() - INTERVAL '3 seconds'`

	lockNotAvailable = "55P03"
)

func (postgres) begin(ctx context.Context, conn *sql.Conn) error {
	for {
		_, err := conn.ExecContext(ctx, takeWriteLock)
		if refusal, ok := errors.AsType[*pgconn.PgError](err); !ok || refusal.Code != lockNotAvailable {
			return err
		}
		if _, err := conn.ExecContext(ctx, evictFrozen); err != nil {
			return err
		}
	}
}

func (postgres) publish(tx *Tx, topics []Topic) error {
	if len(topics) == 0 {
		return nil
	}
	return tx.Exec(`SELECT pg_notify('earshot', topic) FROM unnest($1::TEXT[]) AS topic`, topics)
}

func (p postgres) listen(ctx context.Context, hints *hints) {
	for failures := 1; ; failures++ {
		err := p.relayHints(ctx, hints, func() { failures = 1 })
		if failures == 1 && ctx.Err() == nil {
			slog.Warn("lost the database's notifications; reconnecting", "error", err)
		}
		if !sleep.For(ctx, time.Second) {
			return
		}
	}
}

func (p postgres) relayHints(ctx context.Context, hints *hints, listening func()) error {
	config, err := p.config()
	if err != nil {
		return err
	}
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer conn.Close(context.WithoutCancel(ctx))
	if _, err := conn.Exec(ctx, "LISTEN earshot"); err != nil {
		return err
	}
	listening()
	hints.signalAll()
	for {
		notification, err := conn.WaitForNotification(ctx)
		if err != nil {
			return err
		}
		hints.signal(Topic(notification.Payload))
	}
}

// markOutage wraps a read's error in [ErrUnavailable] if the server is to
// blame, so that nobody takes it for a fault in what was being worked on.
func markOutage(err error) error {
	if err == nil || errors.Is(err, ErrUnavailable) || !isOutage(err) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}

func isOutage(err error) bool {
	if errors.As(err, new(*pgconn.ConnectError)) {
		return true
	}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		// A connection's failure, a lack of resources, or a shutdown.
		return strings.HasPrefix(refusal.Code, "08") || strings.HasPrefix(refusal.Code, "53") || strings.HasPrefix(refusal.Code, "57P")
	}
	return errors.As(err, new(*net.OpError)) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) ||
		errors.Is(err, driver.ErrBadConn) || errors.Is(err, pgconn.ErrConnClosed)
}
