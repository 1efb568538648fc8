package forget

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"earshot/internal/hub/attach"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// A table is read off the schema, so that scrubbing misses none that is added.
type table struct {
	name       string
	key, texts []string
	// packed says that its column data is stored as its column packing says.
	packed bool
}

const packedColumn = `"data"`

// Both queries select a table, a column, its type, and its place in the primary key.
const (
	sqliteColumns = `SELECT t.name, c.name, lower(c.type), c.pk FROM sqlite_schema t, pragma_table_info(t.name) c
		WHERE t.type = 'table' ORDER BY 1, 4`
	postgresColumns = `SELECT t.relname::text, c.attname::text, c.atttypid::regtype::text, COALESCE(array_position(k.conkey, c.attnum), 0)
		FROM pg_constraint k JOIN pg_class t ON t.oid = k.conrelid JOIN pg_attribute c ON c.attrelid = t.oid AND c.attnum > 0
		WHERE k.contype = 'p' AND t.relnamespace = current_schema()::regnamespace ORDER BY 1, 4`
)

// structural columns hold only Earshot's own words, which the code depends on.
var structural = []string{
	"id", "private_to", "kind", "source", "state", "status", "outcome", "reason", "role", "gate", "relation", "action", "part",
	"origin", "report", "waiting_for", "owner", "conversation", "hash", "scopes",
}

func tablesOf(r store.Reader, postgres bool) (tables []table, err error) {
	query := sqliteColumns
	if postgres {
		query = postgresColumns
	}
	err = store.Each(r, func(row store.Row) error {
		var name, column, kind string
		var keyPlace int
		if err := row.Scan(&name, &column, &kind, &keyPlace); err != nil {
			return err
		}
		if len(tables) == 0 || tables[len(tables)-1].name != name {
			tables = append(tables, table{name: name})
		}
		t := &tables[len(tables)-1]
		t.packed = t.packed || column == "packing"
		if keyPlace > 0 {
			t.key = append(t.key, `"`+column+`"`)
		}
		if (kind == "text" || kind == "bytea") && !slices.Contains(structural, column) && !strings.HasSuffix(column, "_id") {
			t.texts = append(t.texts, `"`+column+`"`)
		}
		return nil
	}, query)
	// The index holds no text, and output has a pass of its own.
	return slices.DeleteFunc(tables, func(t table) bool {
		return len(t.key) == 0 || len(t.texts) == 0 || strings.HasPrefix(t.name, "search_") || t.name == "job_output"
	}), err
}

// compare is SQL that compares a row's key with the first arguments.
func (t table) compare(operator string) string {
	places := make([]string, len(t.key))
	for i := range places {
		places[i] = fmt.Sprintf("$%d", i+1)
	}
	return fmt.Sprintf(" WHERE (%s) %s (%s)", strings.Join(t.key, ", "), operator, strings.Join(places, ", "))
}

// each visits rows in order of their keys, holding one at a time, unpacked.
func (t table) each(r store.Reader, where string, args []any, visit func(key, texts []any)) error {
	columns := slices.Concat(t.key, t.texts)
	if t.packed {
		columns = append(columns, "packing")
	}
	return store.Each(r, func(row store.Row) error {
		values, into := make([]any, len(columns)), make([]any, len(columns))
		for i := range values {
			into[i] = &values[i]
		}
		var stored store.Packed
		data := len(t.key) + slices.Index(t.texts, packedColumn)
		if t.packed {
			into[data], into[len(into)-1] = &stored.Data, &stored.Packing
		}
		err := row.Scan(into...)
		if err == nil && t.packed {
			if values[data], err = stored.Unpack(); err != nil {
				return fmt.Errorf("%v: %w", values[0], err)
			}
		}
		visit(values[:len(t.key):len(t.key)], values[len(t.key):][:len(t.texts)])
		return err
	}, fmt.Sprintf(`SELECT %s FROM "%s"%s ORDER BY %s LIMIT 500`,
		strings.Join(columns, ", "), t.name, where, strings.Join(t.key, ", ")), args...)
}

// cleaned returns a column's value without the secret, or nil if it has none.
func (c cleaner) cleaned(value any) any {
	switch value := value.(type) {
	case string:
		if clean := string(c.clean([]byte(value))); clean != value {
			return record.Storable(clean)
		}
	case []byte:
		if clean := attach.EditText(value, c.clean); !bytes.Equal(clean, value) {
			return clean
		}
	}
	return nil
}

// scrubTable searches outside any write, which only the rows that it finds need.
func (e *Eraser) scrubTable(ctx context.Context, t table, c cleaner) (rows int, err error) {
	var after []any
	for where, more := "", true; more; where = t.compare(">") {
		var found [][]any
		more = false
		err := t.each(e.DB.Read(ctx), where, after, func(key, texts []any) {
			if after, more = key, true; slices.ContainsFunc(texts, func(text any) bool { return c.cleaned(text) != nil }) {
				found = append(found, key)
			}
		})
		err = errors.Join(err, store.ForEach(found, func(key []any) error {
			return e.DB.Write(ctx, func(tx *store.Tx) error { return e.scrubRow(tx, t, key, c) })
		}))
		if rows += len(found); err != nil {
			return rows, fmt.Errorf("scrub %s: %w", t.name, err)
		}
	}
	return rows, nil
}

func (e *Eraser) scrubRow(tx *store.Tx, t table, key []any, c cleaner) error {
	var settings []string
	args := key
	set := func(column string, value any) {
		args = append(args, value)
		settings = append(settings, fmt.Sprintf("%s = $%d", column, len(args)))
	}
	err := t.each(tx, t.compare("="), key, func(_, texts []any) {
		for i, text := range texts {
			switch clean := c.cleaned(text); {
			case clean == nil:
			case t.packed && t.texts[i] == packedColumn:
				stored := store.Pack(clean.([]byte))
				set(packedColumn, stored.Data)
				set("packing", stored.Packing)
			default:
				set(t.texts[i], clean)
			}
		}
	})
	if err != nil || settings == nil {
		return err
	}
	err = tx.Try(func() error {
		return tx.Exec(fmt.Sprintf(`UPDATE "%s" SET %s%s`, t.name, strings.Join(settings, ", "), t.compare("=")), args...)
	})
	id, _ := key[0].(string)
	if err != nil && t.name == "thread_keys" {
		// Two keys differed only in what was scrubbed.
		return store.DropKey(tx, id)
	}
	if err != nil {
		return err
	}
	switch t.name {
	case "triggers", "contents":
		return cmp.Or(store.RemeasureTrigger(tx, id), e.Index.Erase(tx, id))
	case "attachments":
		return attach.Remeasure(tx, id)
	case "threads":
		// A title is indexed with the first Trigger.
		first, err := store.Optional[string](tx, `SELECT id FROM triggers WHERE thread_id = $1 AND seq = 1`, id)
		return cmp.Or(err, e.Index.Erase(tx, first))
	case "workers", "jobs", "notes":
		return e.Index.Erase(tx, id)
	}
	return nil
}
