package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"sync/atomic"
	"time"
)

// A commit takes on no more writes once it has maxGroup, or has had the lock
// for maxTurn: other hubs' leases run down while they wait.
const (
	maxGroup = 64
	maxTurn  = 250 * time.Millisecond
)

// commitWrites gives all the writes that are waiting one transaction, and so
// one flush to disk.
func (db *DB) commitWrites() {
	writer := committer{db: db}
	defer writer.disconnect()
	for {
		select {
		case first := <-db.writes:
			group := []*write{first}
			err := writer.commit(&group)
			if err != nil {
				writer.disconnect()
			}
			for _, w := range group {
				if err != nil {
					w.err = fmt.Errorf("%w: %w", ErrUnavailable, err)
				}
				close(w.done)
			}
		case <-db.stopped:
			return
		}
	}
}

// A committer owns the connection that writes. It uses no caller's context:
// interrupting one statement would undo the whole group.
type committer struct {
	db       *DB
	conn     *sql.Conn
	prepared *statements
}

func (c *committer) commit(group *[]*write) error {
	watch := c.db.newWatchdog()
	defer watch.stop()
	wasOpen := c.conn != nil
	err := c.begin(watch.next())
	if err != nil && wasOpen {
		// The connection may only have gone stale while it was idle.
		c.disconnect()
		err = c.begin(watch.next())
	}
	if err != nil {
		return err
	}
	locked := time.Now()
	tx := &Tx{db: c.db, conn: c.prepared, watch: watch}
	for i := 0; i < len(*group); i++ {
		w := (*group)[i]
		if w.err = tx.Try(func() error { return w.run(tx) }); tx.spoilt != nil {
			return tx.spoilt
		}
		if len(*group) < maxGroup && time.Since(locked) < maxTurn {
			select {
			case next := <-c.db.writes:
				*group = append(*group, next)
			default:
			}
		}
	}
	if err := c.db.dialect.publish(tx, tx.topics); err != nil {
		return err
	}
	if err := tx.Exec("COMMIT"); err != nil {
		return err
	}
	c.db.load.add(len(*group), time.Since(locked))
	c.db.hints.signal(tx.topics...)
	return nil
}

func (c *committer) begin(ctx context.Context) (err error) {
	if c.conn == nil {
		if c.conn, err = c.db.writer.Conn(ctx); err != nil {
			return err
		}
		c.prepared = &statements{on: c.conn}
	}
	return c.db.dialect.begin(ctx, c.conn)
}

// disconnect discards the connection, and with it any open transaction.
func (c *committer) disconnect() {
	if c.conn == nil {
		return
	}
	if !c.db.Shared() {
		// SQLite keeps a connection, its lock and its journal until its last statement is closed.
		for _, stmt := range c.prepared.prepared.Range {
			_ = stmt.(*sql.Stmt).Close()
		}
	}
	_ = c.conn.Raw(func(any) error { return driver.ErrBadConn })
	c.conn = nil
}

// statementLimit is how long a server may leave one statement of a write
// unanswered. TCP alone would take a quarter of an hour to give up on it.
const statementLimit = time.Minute

// A watchdog ends a transaction whose server has gone silent. SQLite has none.
type watchdog struct {
	ctx    context.Context
	cancel context.CancelFunc
	timer  *time.Timer
}

func (db *DB) newWatchdog() *watchdog {
	if !db.Shared() {
		return nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	return &watchdog{ctx, cancel, time.AfterFunc(statementLimit, cancel)}
}

// next returns the context for one more statement.
func (w *watchdog) next() context.Context {
	if w == nil {
		return context.Background()
	}
	w.timer.Reset(statementLimit)
	return w.ctx
}

func (w *watchdog) stop() {
	if w != nil {
		w.timer.Stop()
		w.cancel()
	}
}

type load struct{ writes, commits, locked atomic.Int64 }

func (l *load) add(writes int, locked time.Duration) {
	l.writes.Add(int64(writes))
	l.commits.Add(1)
	l.locked.Add(int64(locked))
}

// Load says how much this process has written, and how long it has held the
// write lock for that.
func (db *DB) Load() (writes, commits int64, locked time.Duration) {
	return db.load.writes.Load(), db.load.commits.Load(), time.Duration(db.load.locked.Load())
}
