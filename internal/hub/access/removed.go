package access

import (
	"fmt"

	"earshot/internal/config"
	"earshot/internal/hub/store"
)

// ErrRemoved is the [ErrUnknownToken] of a token whose person has been taken out of [people].
var ErrRemoved = fmt.Errorf("%w: its holder is no longer under [people]", ErrUnknownToken)

// NotePeople records who is under [people], for every hub, and returns those who have just gone and leave a token.
// That is not deleted, or one start with the wrong file would end everyone's.
func NotePeople(tx *store.Tx, people map[string]config.Person) (lapsed []string, err error) {
	tx.Hint(Topic)
	listed, err := store.Column[string](tx, `SELECT name FROM people WHERE NOT removed ORDER BY name`)
	if err != nil {
		return nil, err
	}
	for _, name := range listed {
		if _, still := people[name]; still {
			continue
		}
		hasToken, err := tx.Changed(`UPDATE people SET removed = TRUE WHERE name = $1 AND name IN (SELECT name FROM tokens)`, name)
		if err != nil {
			return nil, err
		}
		if hasToken {
			lapsed = append(lapsed, name)
		}
	}
	if err := tx.Exec(`DELETE FROM people WHERE NOT removed`); err != nil {
		return nil, err
	}
	for name := range people {
		err := tx.Exec(`INSERT INTO people (name, removed) VALUES ($1, FALSE) ON CONFLICT (name) DO UPDATE SET removed = FALSE`, name)
		if err != nil {
			return nil, err
		}
	}
	return lapsed, nil
}

// Removed reports whether a token's name is that of a person who is no longer under [people], be the token revoked or not.
func Removed(r store.Reader, tokenName string) (bool, error) {
	return store.Exists(r, `SELECT 1 FROM people WHERE name = $1 AND removed`, tokenName)
}
