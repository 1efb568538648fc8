package rig

import (
	"fmt"
	"os"
	"testing"

	"github.com/jackc/pgx/v5"

	"earshot/internal/datadir"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
)

// chooseStore gives the World a PostgreSQL database if EARSHOT_TEST_STORE says so.
func (w *World) chooseStore() {
	w.Database = datadir.Dir(w.Data).Path(datadir.Database)
	if os.Getenv("EARSHOT_TEST_STORE") == "postgres" {
		w.Database = storetest.Postgres(w.tb)
		w.Env = append(w.Env, "EARSHOT_DATABASE="+w.Database)
	}
}

// OwnStores runs the tests of a package that chooses its databases itself.
func OwnStores(m *testing.M) {
	os.Unsetenv("EARSHOT_TEST_STORE")
	m.Run()
}

// OnPostgres reports whether the store lies outside the data folder.
func (w *World) OnPostgres() bool { return store.IsURL(w.Database) }

// Stored returns every value in a PostgreSQL database.
func (w *World) Stored() (all []byte) {
	w.tb.Helper()
	ctx := w.tb.Context()
	conn, err := pgx.Connect(ctx, w.Database)
	must(w.tb, err)
	defer conn.Close(ctx)
	// An error of Query comes again from its rows.
	rows, _ := conn.Query(ctx, `SELECT tablename FROM pg_tables WHERE schemaname = 'public'`)
	tables, err := pgx.CollectRows(rows, pgx.RowTo[string])
	must(w.tb, err)
	for _, table := range tables {
		for rows, _ = conn.Query(ctx, `SELECT * FROM `+pgx.Identifier{table}.Sanitize()); rows.Next(); {
			all = fmt.Appendf(all, "%s\n", rows.RawValues())
		}
		must(w.tb, rows.Err())
	}
	return all
}
