package store

import (
	"context"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"
)

// The hubs of one database share no file, so each has sealing keys of its own. It
// lists their public halves in seal_keys, and puts every key that it can open
// into seal_shares, encrypted for each of the others.

// SealSuffix, after the name of a SQLite store, names the file of a hub's own key.
const SealSuffix = ".seal"

const (
	sealTopic Topic = "seal"
	// sealMemory is how long a hub that is away is still expected back with its keys.
	sealMemory = 7 * 24 * time.Hour
	// A common secret is used only if it is long, and is stretched, because a
	// backup lets guesses at it be checked.
	minCommonSecret = 20
	stretchRounds   = 200_000
)

type sealKey struct {
	Lockbox
	secret [32]byte
}

// keySources says where a hub's own keys come from. Either may be empty.
type keySources struct {
	common []byte
	file   string
}

// read returns the keys that exist. The first one seals, and the file's is last.
func (s keySources) read() (keys []sealKey, err error) {
	kept, err := os.ReadFile(s.file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read the sealing key: %w", err)
	}
	for _, source := range [][]byte{s.common, kept} {
		if len(source) == 0 {
			continue
		}
		key := sealKey{secret: sha256.Sum256(source)}
		if key.Lockbox, err = NewLockbox(key.secret); err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// ownKeys makes the file on first use. Writes run one at a time, so that cannot race.
func (tx *Tx) ownKeys() ([]sealKey, error) {
	sources := tx.db.keys
	info, err := os.Stat(sources.file)
	if missing := errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0; sources.file == "" || !missing {
		return sources.read()
	}
	file, err := os.OpenFile(sources.file, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("keep the sealing key: %w", err)
	}
	_, err = file.WriteString(rand.Text())
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return nil, fmt.Errorf("keep the sealing key: %w", err)
	}
	return sources.read()
}

// findKey returns one of this hub's own keys, or one that was shared with it.
func (db *DB) findKey(r Reader, own []sealKey, id string) (secret [32]byte, err error) {
	for _, key := range own {
		if key.ID == id {
			return key.secret, nil
		}
	}
	for _, key := range own {
		share, err := Optional[[]byte](r, `SELECT data FROM seal_shares WHERE key_id = $1 AND holder_id = $2`, id, key.ID)
		if err != nil {
			return secret, err
		}
		if opened, err := key.Open(share); err == nil && len(opened) == len(secret) {
			return [32]byte(opened), nil
		}
	}
	held, err := Exists(r, `SELECT 1 FROM seal_keys WHERE id = $1 OR id IN (SELECT holder_id FROM seal_shares WHERE key_id = $1)`, id)
	switch {
	case err != nil:
		return secret, err
	case held && db.Shared():
		return secret, ErrSealElsewhere
	}
	return secret, ErrSealLost
}

// JoinSeal gives a hub on PostgreSQL its keys, before it seals anything: one in a
// file, and one from a secret that the hubs may have in common, which outlives
// the file. The hub then runs [DB.ShareKeys].
func (db *DB) JoinSeal(ctx context.Context, file, common string) (err error) {
	db.keys = keySources{file: file}
	if len(common) >= minCommonSecret {
		if db.keys.common, err = pbkdf2.Key(sha256.New, common, []byte("earshot sealing key"), stretchRounds, sha256.Size); err != nil {
			return err
		}
	}
	return db.Write(ctx, func(tx *Tx) error {
		tx.Hint(sealTopic)
		return tx.shareKeys()
	})
}

// ShareKeys gives this hub's keys to each hub that joins, until ctx ends.
func (db *DB) ShareKeys(ctx context.Context) {
	db.Work(ctx, sealTopic, func(ctx context.Context) (time.Duration, error) {
		return time.Minute, db.Write(ctx, (*Tx).shareKeys)
	})
}

func (tx *Tx) shareKeys() error {
	own, err := tx.ownKeys()
	if err != nil {
		return err
	}
	err = ForEach(own, func(key sealKey) error {
		return tx.Exec(`INSERT INTO seal_keys (id, seen) VALUES ($1, now_ms()) ON CONFLICT (id) DO UPDATE SET seen = excluded.seen`, key.ID)
	})
	if err := errors.Join(err, tx.Exec(`DELETE FROM seal_keys WHERE seen < now_ms() - $1`, sealMemory.Milliseconds())); err != nil {
		return err
	}
	type gap struct{ key, holder string }
	gaps, err := All(tx, Fields(func(g *gap) []any { return []any{&g.key, &g.holder} }), `SELECT held.id, k.id FROM seal_keys k,
			(SELECT id FROM seal_keys WHERE id = $1 UNION SELECT key_id FROM seal_shares WHERE holder_id IN ($1, $2)) AS held
		WHERE k.id <> held.id AND NOT EXISTS (SELECT 1 FROM seal_shares WHERE key_id = held.id AND holder_id = k.id)`,
		own[0].ID, own[len(own)-1].ID)
	if err != nil {
		return err
	}
	return ForEach(gaps, func(g gap) error { return tx.shareKey(own, g.key, g.holder) })
}

func (tx *Tx) shareKey(own []sealKey, id, holder string) error {
	secret, err := tx.db.findKey(tx, own, id)
	if Unopened(err) {
		return nil // a damaged share must not keep the hub from starting
	} else if err != nil {
		return err
	}
	share, err := LockFor(holder, secret[:])
	if err != nil {
		return err
	}
	return tx.Exec(`INSERT INTO seal_shares (key_id, holder_id, data) VALUES ($1, $2, $3)`, id, holder, share)
}
