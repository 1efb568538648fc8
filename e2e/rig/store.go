package rig

import (
	"fmt"
	"os"
	"testing"

	"github.com/jackc/pgx/v5"

	"earshot/internal/datadir"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/mailbox"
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

// AwaitRest waits until no Worker has a step to take or to conclude. A Worker shows as done
// before that, and one that is shut down in between runs again at the next start.
func (w *World) AwaitRest() {
	w.tb.Helper()
	db, err := store.OpenUpTo(w.tb.Context(), w.Database, 0)
	must(w.tb, err)
	defer db.Close()
	Eventually(w.tb, "every Worker to rest", func() bool {
		busy, err := store.Value[int](db.Read(w.tb.Context()),
			`SELECT COUNT(*) FROM `+crew.Tables+` WHERE `+mailbox.StateColumn+` NOT IN ($1, $2)`, mailbox.Idle, mailbox.Paused)
		must(w.tb, err)
		return busy == 0
	})
}

// Unpacked returns all that the store holds compressed, which a search of its files or rows cannot see.
func (w *World) Unpacked() (all []byte) {
	w.tb.Helper()
	db, err := store.OpenUpTo(w.tb.Context(), w.Database, 0)
	must(w.tb, err)
	defer db.Close()
	must(w.tb, store.Each(db.Read(w.tb.Context()), func(row store.Row) error {
		stored, err := store.ScanPacked(row)
		if err != nil {
			return err
		}
		data, err := stored.Unpack()
		all = append(all, data...)
		return err
	}, `SELECT data, packing FROM contents UNION ALL SELECT data, packing FROM job_output UNION ALL SELECT data, packing FROM attachments`))
	return all
}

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
	return append(all, w.Unpacked()...)
}
