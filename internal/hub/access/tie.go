package access

import (
	"maps"
	"slices"

	"earshot/internal/hub/store"
)

// TieTokens makes each token that has a person's name theirs, so that it counts only while they are under [people].
// It is not deleted when they go, or one start with the wrong file would end everyone's.
func (d *Directory) TieTokens(tx *store.Tx) error {
	return store.ForEach(slices.Sorted(maps.Keys(d.now().byName)), func(name string) error {
		return tx.Exec(`UPDATE tokens SET personal = TRUE WHERE name = $1 AND NOT personal`, name)
	})
}

// Removed reports whether a token's name is that of a person who is no longer under [people].
func (d *Directory) Removed(r store.Reader, tokenName string) (bool, error) {
	personal, err := store.Optional[bool](r, `SELECT personal FROM tokens WHERE name = $1`, tokenName)
	return d.lapsed(Token{Name: tokenName, Personal: personal}), err
}

// lapsed reports whether a token is that of a person who has been removed.
func (d *Directory) lapsed(token Token) bool {
	_, listed := d.now().byName[token.Name]
	return token.Personal && !listed
}
