package console

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"time"

	"earshot/internal/hub/access"
	"earshot/internal/hub/store"
)

// How long a sign-in link and a session last.
const (
	LinkLife    = 30 * time.Minute
	SessionLife = 30 * 24 * time.Hour
)

// A pass stands for a token. Its row holds that token sealed, so each request
// is authenticated afresh, and a pass dies with its token.
type pass struct {
	// kind keeps a link's secret from serving as a cookie, and versions the row.
	kind, secret string
}

const (
	linkPass    = "link/1"
	sessionPass = "session/1"
)

func (p pass) derive(purpose string) []byte {
	mac := hmac.New(sha256.New, []byte(p.secret))
	mac.Write([]byte(p.kind + " " + purpose))
	return mac.Sum(nil)
}

func (p pass) hash() string { return hex.EncodeToString(p.derive("row")) }

// formToken is what a session's forms carry, to prove that they are its own.
func (p pass) formToken() string { return hex.EncodeToString(p.derive("forms")) }

func (p pass) seal() (cipher.AEAD, error) {
	block, err := aes.NewCipher(p.derive("seal"))
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

func issue(ctx context.Context, db *store.DB, kind, token string, life time.Duration) (pass, error) {
	p := pass{kind, rand.Text()}
	seal, err := p.seal()
	if err != nil {
		return p, err
	}
	sealed := seal.Seal(nil, nil, []byte(token), nil)
	return p, db.Exec(ctx, `INSERT INTO console_passes (hash, token, expires) VALUES ($1, $2, now_ms() + $3)`,
		p.hash(), sealed, life.Milliseconds())
}

// token returns what the pass stands for, or [access.ErrUnknownToken].
func (p pass) token(r store.Reader) (string, error) {
	sealed, err := store.Value[[]byte](r, `SELECT token FROM console_passes WHERE hash = $1 AND expires > now_ms()`, p.hash())
	if errors.Is(err, store.ErrNoRows) {
		return "", access.ErrUnknownToken
	} else if err != nil {
		return "", err
	}
	seal, err := p.seal()
	if err != nil {
		return "", err
	}
	token, err := seal.Open(nil, nil, sealed, nil)
	return string(token), err
}

// redeem is [pass.token] for the last time.
func (p pass) redeem(ctx context.Context, db *store.DB) (string, error) {
	// A wrong guess must not take a turn at the one writer.
	if _, err := p.token(db.Read(ctx)); err != nil {
		return "", err
	}
	return store.Write(ctx, db, func(tx *store.Tx) (string, error) {
		token, err := p.token(tx)
		if err != nil {
			return "", err
		}
		return token, tx.Exec(`DELETE FROM console_passes WHERE hash = $1`, p.hash())
	})
}

// PrunePasses deletes up to so many expired sessions and links, and reports whether there were any.
func PrunePasses(tx *store.Tx, limit int) (bool, error) {
	return tx.Changed(`DELETE FROM console_passes WHERE hash IN (SELECT hash FROM console_passes WHERE expires <= now_ms() LIMIT $1)`, limit)
}
