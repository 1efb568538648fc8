package runners

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/sleep"
)

// A call to another hub's runner is a row of relay. The caller adds it, the hub
// that holds the runner fills in the outcome, and the caller deletes it, which
// also cancels a call that is still under way. A row is addressed to one
// connection, so no other ever performs it a second time. Its request, which
// may hold a command or a file as it was given, is encrypted for that connection.

func relayTopic(id string) store.Topic { return store.Topic("relay:" + id) }

var errConnectionEnded = errors.New("its connection to another hub has ended")

func relayTo(db *store.DB, name string) link.Remote {
	return func(ctx context.Context, call link.Call) (outcome link.Outcome, err error) {
		request, err := json.Marshal(call)
		if err != nil {
			return outcome, err
		}
		holder, err := holderOf(db.Read(ctx), name)
		if err != nil || holder == "" {
			return outcome, errors.Join(err, errConnectionEnded)
		}
		if request, err = store.LockFor(holder, request); err != nil {
			return outcome, err
		}
		id := rand.Text()
		err = db.Write(ctx, func(tx *store.Tx) error {
			tx.Hint(relayTopic(holder))
			return tx.Exec(`INSERT INTO relay (id, holder, updated, request) VALUES ($1, $2, now_ms(), $3)`, id, holder, request)
		})
		if err != nil {
			return outcome, err
		}
		answer, err := awaitOutcome(ctx, db, id, name)
		go func() {
			// Should this fail, the row is swept.
			_ = db.Write(context.WithoutCancel(ctx), func(tx *store.Tx) error {
				if answer == nil {
					tx.Hint(relayTopic(holder))
				}
				return tx.Exec(`DELETE FROM relay WHERE id = $1`, id)
			})
		}()
		if err != nil {
			return outcome, err
		}
		return outcome, json.Unmarshal(answer, &outcome)
	}
}

func awaitOutcome(ctx context.Context, db *store.DB, id, name string) (answer []byte, err error) {
	// A topic is remembered until it is hinted.
	defer db.Hint(relayTopic(id))
	for {
		answered, moved, held := db.Changed(relayTopic(id)), db.Changed(Topic), false
		err := store.Scan(db.Read(ctx), []any{&answer, &held},
			`SELECT outcome, EXISTS (SELECT 1 FROM runners WHERE name = $2 AND holder = relay.holder AND `+isConnected+`)
			FROM relay WHERE id = $1`, id, name)
		if err != nil || answer != nil {
			return answer, err
		}
		if !held {
			return nil, errConnectionEnded
		}
		select {
		case <-answered:
		case <-moved:
		case <-time.After(time.Second):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// serveRelay performs other hubs' calls until ctx ends.
func (c *Connection) serveRelay(ctx context.Context) {
	db := c.registry.DB
	defer db.Hint(relayTopic(c.holder))
	var calls sync.WaitGroup
	defer calls.Wait()
	begun := map[string]context.CancelFunc{}
	db.Work(ctx, relayTopic(c.holder), func(ctx context.Context) (time.Duration, error) {
		open, err := store.Column[string](db.Read(ctx), `SELECT id FROM relay WHERE holder = $1 AND outcome IS NULL ORDER BY updated`, c.holder)
		if err != nil {
			return 0, err
		}
		for id, cancel := range begun {
			if !slices.Contains(open, id) {
				cancel()
				delete(begun, id)
			}
		}
		for _, id := range open {
			if begun[id] == nil {
				ctx, cancel := context.WithCancel(ctx)
				begun[id] = cancel
				calls.Go(func() { c.performRelayed(ctx, id) })
			}
		}
		return store.SlowPoll, nil
	})
}

func (c *Connection) performRelayed(ctx context.Context, id string) {
	db := c.registry.DB
	answer, _ := json.Marshal(c.outcomeOf(ctx, id)) // Its result has been through JSON already.
	record := func(tx *store.Tx) error {
		tx.Hint(relayTopic(id))
		return tx.Exec(`UPDATE relay SET outcome = $2, request = '', updated = now_ms() WHERE id = $1`, id, answer)
	}
	for db.Write(ctx, record) != nil && sleep.For(ctx, time.Second) {
	}
}

// outcomeOf performs a call. One that cannot be read fails as if the runner were away.
func (c *Connection) outcomeOf(ctx context.Context, id string) link.Outcome {
	locked, err := store.Value[[]byte](c.registry.DB.Read(ctx), `SELECT request FROM relay WHERE id = $1`, id)
	if err != nil {
		return link.Failure(link.ErrAway)
	}
	var call link.Call
	if request, err := c.box.Open(locked); err != nil || json.Unmarshal(request, &call) != nil {
		return link.Failure(link.ErrAway)
	}
	return link.Perform(ctx, c.runner, call)
}

// abandoned is how long an outcome waits for a caller that may have died.
const abandoned = time.Minute

// Sweep drops the calls that dead hubs left behind, until ctx ends.
func Sweep(ctx context.Context, db *store.DB) {
	for sleep.For(ctx, abandoned) {
		// The next round tries again.
		_ = db.Exec(ctx, `DELETE FROM relay WHERE updated < now_ms() - $1
			AND (outcome IS NOT NULL OR holder NOT IN (SELECT holder FROM runners WHERE `+isConnected+`))`, abandoned.Milliseconds())
	}
}
