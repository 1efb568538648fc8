package backup

import (
	"fmt"
	"slices"
	"strings"

	"earshot/internal/hub/jobs"
	"earshot/internal/hub/store"
)

// One statement inserts up to batchRows rows, and fewer once they are large.
const (
	batchRows  = 50
	batchBytes = 1 << 20
)

// leftOut reports whether a table is the database's own, an index that a hub
// builds again, or the passing state of running hubs.
func leftOut(table string) bool {
	return strings.HasPrefix(table, "sqlite_") || strings.HasPrefix(table, "search_") ||
		slices.Contains([]string{"goose_db_version", "leases", "relay"}, table)
}

// copyTables replaces the target's rows with the source's. The tables are those
// of schema, which is whichever of the two is the SQLite file.
func copyTables(schema, source store.Reader, target *store.Tx) (total int64, err error) {
	names, err := store.Column[string](schema, `SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY rowid`)
	if err != nil {
		return 0, err
	}
	for _, name := range slices.DeleteFunc(names, leftOut) {
		t := table{name: quote(name), toBackup: schema == store.Reader(target)}
		scan := store.Fields(func(c *column) []any { return []any{&c.name, &c.kind} })
		t.columns, err = store.All(schema, scan, `SELECT name, upper(type) FROM pragma_table_info($1) ORDER BY cid`, name)
		if err != nil {
			return 0, err
		}
		rows, err := t.copy(source, target)
		if err != nil {
			return 0, fmt.Errorf("copy the table %s: %w", name, err)
		}
		total += rows
	}
	return total, nil
}

type table struct {
	name     string
	columns  []column
	toBackup bool
}

type column struct{ name, kind string }

func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func (t table) columnList() string {
	names := make([]string, len(t.columns))
	for i, c := range t.columns {
		names[i] = quote(c.name)
	}
	return strings.Join(names, ", ")
}

func (t table) insert(rows int) string {
	tuples := make([]string, rows)
	for row := range tuples {
		places := make([]string, len(t.columns))
		for i := range places {
			places[i] = fmt.Sprintf("$%d", row*len(places)+i+1)
		}
		tuples[row] = "(" + strings.Join(places, ", ") + ")"
	}
	return "INSERT INTO " + t.name + " (" + t.columnList() + ") VALUES " + strings.Join(tuples, ", ")
}

func (t table) copy(source store.Reader, target *store.Tx) (rows int64, err error) {
	// A migration may have put rows there.
	if err := target.Exec("DELETE FROM " + t.name); err != nil {
		return 0, err
	}
	one, many := t.insert(1), t.insert(batchRows)
	var batch []any
	size := 0
	flush := func() error {
		defer func() { batch, size = nil, 0 }()
		if len(batch) == batchRows*len(t.columns) {
			return target.Exec(many, batch...)
		}
		for row := range slices.Chunk(batch, len(t.columns)) {
			if err := target.Exec(one, row...); err != nil {
				return err
			}
		}
		return nil
	}
	err = store.Each(source, func(row store.Row) error {
		values, bytes, err := t.scan(row)
		if err != nil {
			return err
		}
		if err := t.sealRow(target, values); err != nil {
			return err
		}
		batch, size, rows = append(batch, values...), size+bytes, rows+1
		if size < batchBytes && len(batch) < batchRows*len(t.columns) {
			return nil
		}
		return flush()
	}, "SELECT "+t.columnList()+" FROM "+t.name)
	if err != nil {
		return 0, err
	}
	return rows, flush()
}

// scan reads a row as the types that its columns declare. SQLite keeps whatever
// it was given, and PostgreSQL takes nothing else.
func (t table) scan(row store.Row) (values []any, size int, err error) {
	values = make([]any, len(t.columns))
	into := make([]any, len(values))
	for i := range values {
		into[i] = &values[i]
	}
	if err := row.Scan(into...); err != nil {
		return nil, 0, err
	}
	for i, c := range t.columns {
		switch value := values[i].(type) {
		case int64:
			if c.kind == "BOOLEAN" {
				values[i] = value != 0
			}
		case string:
			if size += len(value); c.kind == "BYTEA" {
				values[i] = []byte(value)
			}
		case []byte:
			if size += len(value); c.kind == "TEXT" {
				values[i] = string(value)
			} else if len(value) == 0 {
				// Nil would be written as NULL.
				values[i] = []byte{}
			}
		}
	}
	return values, size, nil
}

// sealRow seals what an earlier release left in clear, in a store that no hub has
// upgraded yet. The key is the draft's own, and goes with it.
func (t table) sealRow(draft *store.Tx, values []any) (err error) {
	if !t.toBackup {
		return nil
	}
	place := func(name string) *any {
		return &values[slices.IndexFunc(t.columns, func(c column) bool { return c.name == name })]
	}
	text := func(name string) string {
		value, _ := (*place(name)).(string)
		return value
	}
	switch t.name {
	case quote("jobs"):
		v := jobs.Verbatim{Spec: text("spec"), Fingerprint: text("fingerprint"), CallbackURL: text("callback_url")}
		err = v.Seal(draft, text("command"))
		*place("spec"), *place("fingerprint"), *place("callback_url") = v.Spec, v.Fingerprint, v.CallbackURL
		*place("command") = draft.Redact(text("command"))
	case quote("steps"):
		*place("answer"), err = draft.SealJSON(text("answer"))
	}
	return err
}
