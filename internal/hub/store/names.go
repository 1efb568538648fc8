package store

import (
	"strings"

	"earshot/internal/config"
)

// personColumn is the name of the sender of a Trigger t. It is for showing: trust is decided at intake, by the handle.
const personColumn = `COALESCE((SELECT n.name FROM names n WHERE n.source = t.source AND n.handle = LOWER(t.author) AND NOT t.outside), '')`

// NameOf is SQL for the name of whoever has a handle on a channel, or NULL. Both are SQL too.
func NameOf(source, handle string) string {
	return `(SELECT n.name FROM names n WHERE n.source = ` + source + ` AND n.handle = LOWER(` + handle + `))`
}

// SetNames records the name behind each handle.
func SetNames(tx *Tx, people map[string]config.Person) error {
	if err := tx.Exec(`DELETE FROM names`); err != nil {
		return err
	}
	for name, person := range people {
		for source, handle := range person.Handles {
			err := tx.Exec(`INSERT INTO names (source, handle, name) VALUES ($1, LOWER($2), $3) ON CONFLICT DO NOTHING`,
				source, strings.TrimPrefix(handle, "@"), name)
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// Aliases returns an author as given and, if that is a person's name or handle, their name and all their handles.
func Aliases(r Reader, author string) ([]string, error) {
	const theirs = ` FROM names WHERE name IN (SELECT name FROM names WHERE LOWER($1) IN (handle, LOWER(name)))`
	author = strings.TrimPrefix(author, "@")
	others, err := Column[string](r, `SELECT handle`+theirs+` UNION SELECT name`+theirs, author)
	return append(others, author), err
}
