package runners

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
	"earshot/internal/redact"
)

// tradeTopic is hinted when either side may have a new key.
const tradeTopic store.Topic = "traces"

// Traces lets a hub and its runners hide each other's keys. A runner's are
// stored, so that every hub hides them, and while the runner is away too.
type Traces struct {
	DB      *store.DB
	Secrets *redact.Set

	loading sync.Mutex
	loaded  []string // versions
}

// Load brings the stored traces into this hub's secrets.
func (t *Traces) Load(ctx context.Context) error {
	t.loading.Lock()
	defer t.loading.Unlock()
	versions, err := store.Column[string](t.DB.Read(ctx), `SELECT traces_version FROM runners WHERE traces_version <> '' ORDER BY name`)
	if err != nil || slices.Equal(versions, t.loaded) {
		return err
	}
	lists, err := store.Column[string](t.DB.Read(ctx), `SELECT traces FROM runners WHERE traces_version <> '' ORDER BY name`)
	if err != nil {
		return err
	}
	var all []redact.Trace
	for _, list := range lists {
		var traces []redact.Trace
		if err := json.Unmarshal([]byte(list), &traces); err != nil {
			return fmt.Errorf("read the traces of a runner's keys: %w", err)
		}
		all = append(all, traces...)
	}
	t.Secrets.Put("runners", redact.Knowledge{Traces: all})
	t.loaded = versions
	return nil
}

// Follow loads what other hubs store, and drops what a forgotten runner had, until ctx ends.
func (t *Traces) Follow(ctx context.Context) {
	t.Secrets.Listen(func(redact.Knowledge) { t.DB.Hint(tradeTopic) })
	poll := time.Hour // a lone hub misses no hint
	if t.DB.Shared() {
		poll = store.SlowPoll
	}
	t.DB.Work(ctx, Topic, func(ctx context.Context) (time.Duration, error) { return poll, t.Load(ctx) })
}

// A trader makes the trades of one connection.
type trader struct {
	*Traces
	with *Connection
	// given is the version that the runner has of the hub's, and taken the reverse.
	given, taken string
}

func (t *trader) trade(ctx context.Context) error {
	// The offer has no runner's traces, so none is told of another's keys.
	own, trade := t.Secrets.Offer(), link.Trade{Since: t.taken}
	if own.Version != t.given {
		trade.Offer = &own
	}
	theirs, err := t.with.runner.TradeTraces(ctx, trade)
	if err != nil {
		return err
	}
	if t.given = own.Version; theirs.Version == t.taken {
		return nil
	}
	if len(theirs.Traces) > redact.MaxOffered {
		return record.Invalid("a runner may send at most %d traces of keys", redact.MaxOffered)
	}
	list, err := json.Marshal(theirs.Traces)
	if err != nil {
		return err
	}
	err = t.DB.Write(ctx, func(tx *store.Tx) error {
		tx.Hint(Topic)
		return tx.Exec(`UPDATE runners SET traces = $3, traces_version = $4 WHERE name = $1 AND holder = $2`,
			t.with.Name, t.with.holder, string(list), store.Fingerprint(string(list)))
	})
	if err != nil {
		return err
	}
	if err := t.Load(ctx); err != nil {
		return err
	}
	t.taken = theirs.Version
	return nil
}

// keepTrading passes on each side's new keys until ctx ends.
func (t *trader) keepTrading(ctx context.Context) {
	t.DB.Work(ctx, tradeTopic, func(ctx context.Context) (time.Duration, error) { return store.SlowPoll, t.trade(ctx) })
}
