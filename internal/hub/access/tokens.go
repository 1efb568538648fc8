package access

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// Topic is hinted when a token stops being valid.
const Topic store.Topic = "tokens"

// Grantable has the scopes that a named token can be given.
var Grantable = []Scope{Read, Send, Jobs, Approve, Runner}

// A name has no colon, so it cannot pass for a handle on a channel.
var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

const maxName = 64

// A Token is what is kept of a named token.
type Token struct {
	Name    string    `json:"name"`
	Scopes  []Scope   `json:"scopes"`
	Created time.Time `json:"created"`
	Lapsed  bool      `json:"lapsed" doc:"It is refused, as the person of this name has been taken out of [people]."`
}

// An Order asks for a named token.
type Order struct {
	Name    string  `json:"name" doc:"The person, script or runner that will hold it."`
	Scopes  []Scope `json:"scopes" doc:"Any of read, send, jobs, approve and runner."`
	Replace bool    `json:"replace,omitempty" doc:"Revoke the token that has this name now, if there is one."`
}

// Issued is a new token with its value, which is shown this once.
type Issued struct {
	Token
	Value string `json:"token"`
}

// Create makes a named token.
func Create(tx *store.Tx, order Order) (Issued, error) {
	if len(order.Name) > maxName || !validName.MatchString(order.Name) {
		return Issued{}, record.Invalid("%q cannot name a token; use up to %d letters, digits, dots, dashes and underscores, "+
			"and begin with a letter or digit",
			record.Line(order.Name, maxName), maxName)
	}
	unknown := func(scope Scope) bool { return !slices.Contains(Grantable, scope) }
	if len(order.Scopes) == 0 || slices.ContainsFunc(order.Scopes, unknown) {
		return Issued{}, record.Invalid("give the token one or more of these scopes, and no other: %s", Join(Grantable, ", "))
	}
	taken, err := store.Exists(tx, `SELECT 1 FROM tokens WHERE name = $1`, order.Name)
	if err != nil {
		return Issued{}, err
	}
	if taken && !order.Replace {
		return Issued{}, record.Conflict("there is a token named %q already; choose another name, or replace it with --replace", order.Name)
	}
	// The new token is not that of whoever had the name.
	if err := tx.Exec(`DELETE FROM people WHERE name = $1 AND removed`, order.Name); err != nil {
		return Issued{}, err
	}
	value := "earshot_" + strings.ToLower(rand.Text())
	scopes := slices.DeleteFunc(slices.Clone(Grantable), func(scope Scope) bool { return !slices.Contains(order.Scopes, scope) })
	token, err := save(tx, order.Name, value, scopes)
	return Issued{token, value}, err
}

// ShareOwner makes one hub's own owner's token valid on every hub of its
// database, in place of any that had this name. An empty value withdraws it.
func ShareOwner(tx *store.Tx, name, value string) error {
	tx.Hint(Topic)
	if err := tx.Exec(`DELETE FROM tokens WHERE name = $1 OR hash = $2`, name, hash(value)); err != nil || value == "" {
		return err
	}
	_, err := save(tx, name, value, []Scope{Own})
	return err
}

func save(tx *store.Tx, name, value string, scopes []Scope) (Token, error) {
	tx.Hint(Topic)
	return store.One(tx, scanToken, `INSERT INTO tokens (name, hash, scopes, created) VALUES ($1, $2, $3, now_ms())
		ON CONFLICT (name) DO UPDATE SET hash = excluded.hash, scopes = excluded.scopes, created = excluded.created
		RETURNING name, scopes, created, FALSE`, name, hash(value), Join(scopes, " "))
}

// Revoke ends a named token, on every hub.
func Revoke(tx *store.Tx, name string) error {
	tx.Hint(Topic)
	found, err := tx.Changed(`DELETE FROM tokens WHERE name = $1`, record.Storable(name))
	if err == nil && !found {
		err = record.Refuse(record.ErrNotFound, "no token is named %q; `earshot tokens list` shows them", record.Line(name, maxName))
	}
	return err
}

// List returns the named tokens, by name.
func List(r store.Reader) ([]Token, error) {
	return store.All(r, scanToken, selectTokens+` ORDER BY name`)
}

const selectTokens = `SELECT name, scopes, created, EXISTS (SELECT 1 FROM people p WHERE p.name = t.name AND p.removed) FROM tokens t`

func scanToken(row store.Row) (Token, error) {
	var token Token
	var scopes string
	err := row.Scan(&token.Name, &scopes, store.Time(&token.Created), &token.Lapsed)
	for scope := range strings.FieldsSeq(scopes) {
		token.Scopes = append(token.Scopes, Scope(scope))
	}
	return token, err
}

// Join writes scopes in one line.
func Join(scopes []Scope, separator string) string {
	names := make([]string, len(scopes))
	for i, scope := range scopes {
		names[i] = string(scope)
	}
	return strings.Join(names, separator)
}

// hash needs no salt and no stretching, as a token is 130 random bits.
func hash(value string) string {
	sum := sha256.Sum256([]byte(value))
	return hex.EncodeToString(sum[:])
}

// Tokens checks bearer tokens.
type Tokens struct {
	DB         *store.DB
	People     *Directory
	OwnerToken string
}

// Owner is the principal behind the owner's token.
func (t *Tokens) Owner() Principal { return Principal{t.People.Owner().Name, []Scope{Own}} }

// Authenticate returns whose a token is, or [ErrUnknownToken]. Nothing is
// cached, so a revoked token fails its next request on every hub.
func (t *Tokens) Authenticate(ctx context.Context, value string) (Principal, error) {
	given := hash(value)
	if value != "" && subtle.ConstantTimeCompare([]byte(given), []byte(hash(t.OwnerToken))) == 1 {
		return t.Owner(), nil
	}
	token, err := store.One(t.DB.Read(ctx), scanToken, selectTokens+` WHERE hash = $1`, given)
	switch {
	case errors.Is(err, store.ErrNoRows):
		return Principal{}, ErrUnknownToken
	case errors.Is(err, store.ErrUnavailable):
		// Anyone can get this far, and the cause names the database's host.
		return Principal{}, store.ErrUnavailable
	case err != nil:
		return Principal{}, err
	case slices.Contains(token.Scopes, Own):
		return t.Owner(), nil
	case token.Lapsed:
		return Principal{}, ErrRemoved
	}
	return Principal{token.Name, token.Scopes}, nil
}

// WhileValid returns a context that ends, with [ErrUnknownToken] as its cause,
// once the token is revoked on any hub, or lapses. A database outage does not end it.
func (t *Tokens) WhileValid(ctx context.Context, value string) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		var refusal error
		_ = t.DB.Await(ctx, Topic, func() (bool, error) {
			_, refusal = t.Authenticate(ctx, value)
			return errors.Is(refusal, ErrUnknownToken), nil
		})
		cancel(refusal)
	}()
	return ctx, func() { cancel(nil) }
}
