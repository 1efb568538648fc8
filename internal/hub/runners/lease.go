package runners

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

// isConnected is true of a row of runners whose hub has lately vouched for it.
const isConnected = `(connected AND lease_until > now_ms())`

// endless is the term of a lease on SQLite, where no other hub could take it
// over, so that an idle hub writes nothing.
const endless = int64(1) << 60

// unnamed is what a runner calls itself when its configuration gives no name.
const unnamed = "local"

const maxDescription = 1 << 20

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]*$`)

func (c *Connection) term() int64 {
	if c.registry.DB.Shared() {
		return store.LeaseTerm.Milliseconds()
	}
	return endless
}

// claim makes this connection the holder of the runner's name.
func (c *Connection) claim(tx *store.Tx, caller Caller) error {
	identity := store.Fingerprint(caller.Identity)
	if c.Name == unnamed && caller.Token != "" {
		earlier, err := store.Optional[string](tx, `SELECT name FROM runners WHERE identity = $1 ORDER BY seen DESC`, identity)
		if err != nil {
			return err
		}
		c.Name = cmp.Or(earlier, caller.Token)
	}
	described, err := json.Marshal(c.Info)
	if err != nil {
		return err
	}
	if len(c.Name) > 64 || !validName.MatchString(c.Name) || len(described) > maxDescription {
		return record.Invalid("a runner needs a plain name of up to 64 characters, and at most %d MiB of workspaces and jobs", maxDescription>>20)
	}
	if err := c.mayClaim(tx, identity, caller.Token); err != nil {
		return err
	}
	tx.Hint(Topic)
	return tx.Exec(`INSERT INTO runners (name, connected, seen, info, identity, token, holder, lease_until)
		VALUES ($1, FALSE, now_ms(), $2, $3, $4, $5, now_ms() + $6)
		ON CONFLICT (name) DO UPDATE SET seen = excluded.seen, info = excluded.info, identity = excluded.identity,
			token = excluded.token, holder = excluded.holder, lease_until = excluded.lease_until, connected = FALSE`,
		c.Name, string(described), identity, caller.Token, c.holder, c.term())
}

// update replaces what the runner has said of itself, all but its name.
func (c *Connection) update(tx *store.Tx, info link.Info) error {
	info.Name = c.Name
	described, err := json.Marshal(info)
	if err != nil || len(described) > maxDescription {
		return cmp.Or(err, fmt.Errorf("it has over %d MiB of workspaces and jobs", maxDescription>>20))
	}
	tx.Hint(Topic)
	return tx.Exec(`UPDATE runners SET info = $3 WHERE name = $1 AND holder = $2`, c.Name, c.holder, string(described))
}

// mayClaim keeps a name for its runner, even while that is away: whoever has
// the name is sent its Workers' files and jobs.
func (c *Connection) mayClaim(r store.Reader, identity, token string) error {
	var owner, ownerToken string
	var held bool
	err := store.Scan(r, []any{&owner, &ownerToken, &held},
		`SELECT identity, token, lease_until > now_ms() FROM runners WHERE name = $1`, c.Name)
	switch inProcess := token == ""; {
	case err != nil:
		return err
	case owner != "" && owner != identity && !inProcess:
		return record.Conflict("the name %q belongs to another runner; give this one its own with name under [runner] or, "+
			"if the other is gone for good, free the name with `earshot runners forget %[1]s`", c.Name)
	case held && (owner != identity || token != ownerToken):
		return fmt.Errorf("a runner named %q is connected already", c.Name)
	}
	return nil
}

// open lets work reach the runner.
func (c *Connection) open(tx *store.Tx) error {
	held, err := tx.Changed(`UPDATE runners SET connected = TRUE, lease_until = now_ms() + $3 WHERE name = $1 AND holder = $2`,
		c.Name, c.holder, c.term())
	if err != nil || !held {
		return cmp.Or(err, errLeaseLost)
	}
	// Inside the write, so that connections replace each other in the store's order.
	c.registry.connected.Store(c.Name, c)
	tx.Hint(Topic)
	return mailbox.Hasten(tx, mailbox.ForRunner)
}

func (c *Connection) release(tx *store.Tx) error {
	tx.Hint(Topic)
	return tx.Exec(`UPDATE runners SET connected = FALSE, holder = '', lease_until = 0, seen = now_ms() WHERE name = $1 AND holder = $2`,
		c.Name, c.holder)
}

// keepLease returns once the lease is lost or ctx ends.
func (c *Connection) keepLease(ctx context.Context) {
	held, cancel := store.Keep(ctx, func(ctx context.Context) (bool, error) {
		return store.Write(ctx, c.registry.DB, func(tx *store.Tx) (bool, error) {
			return tx.Changed(`UPDATE runners SET seen = now_ms(), lease_until = now_ms() + $3 WHERE name = $1 AND holder = $2`,
				c.Name, c.holder, c.term())
		})
	})
	defer cancel()
	<-held.Done()
}

// awaitSuccessor returns once another connection holds the name, or ctx ends.
func (c *Connection) awaitSuccessor(ctx context.Context) {
	db := c.registry.DB
	_ = db.Await(ctx, Topic, func() (bool, error) {
		held, err := store.Exists(db.Read(ctx), `SELECT 1 FROM runners WHERE name = $1 AND holder = $2`, c.Name, c.holder)
		return err == nil && !held, nil
	})
}

// holderOf returns the connection that serves a runner, or "" while it is away.
func holderOf(r store.Reader, name string) (string, error) {
	return store.Optional[string](r, `SELECT holder FROM runners WHERE name = $1 AND `+isConnected, name)
}

// Reset ends the holds that no running hub can have. A hub calls it as it starts.
func Reset(ctx context.Context, db *store.DB) error {
	return db.Exec(ctx, `UPDATE runners SET connected = FALSE, holder = '', lease_until = 0 WHERE NOT $1 OR lease_until >= $2`,
		db.Shared(), endless)
}

// Forget drops a runner that is away, which frees its name.
func Forget(tx *store.Tx, name string) error {
	held, err := store.Value[bool](tx, `SELECT lease_until > now_ms() FROM runners WHERE name = $1`, record.Storable(name))
	switch {
	case errors.Is(err, store.ErrNoRows):
		return record.Refuse(record.ErrNotFound, "no runner is named %q; `earshot runners` lists them", record.Line(name, 64))
	case err != nil:
		return err
	case held:
		return record.Conflict("the runner %q is connected; stop it or revoke its token first", name)
	}
	tx.Hint(Topic)
	return tx.Exec(`DELETE FROM runners WHERE name = $1`, name)
}
