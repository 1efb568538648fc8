package jobs

import (
	"fmt"
	"testing"

	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/link"
)

func TestAJobsRemarkFollowsItsRunner(t *testing.T) {
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		must := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		connect := func(name string) {
			must(db.Exec(t.Context(), `INSERT INTO runners (name, connected, seen, info, lease_until) VALUES ($1, TRUE, now_ms(), $2, now_ms() + 3600000)`,
				name, fmt.Sprintf(`{"name": %q}`, name)))
		}
		connect("server")
		must(db.Write(t.Context(), func(tx *store.Tx) error {
			_, _, err := Start(tx, Request{Caller: "owner", Key: "one", Runner: "laptop", Spec: link.JobSpec{Command: "true"}})
			return err
		}))
		must(db.Exec(t.Context(), `UPDATE jobs SET progress = 'half way'`))
		expect := func(when, want string) {
			t.Helper()
			if live, err := Live(db.Read(t.Context()), ""); err != nil || live[0].Progress != want {
				t.Errorf("%s, the jobs are %+v (%v)", when, live, err)
			}
		}
		const away = `waiting for the runner "laptop", which is away; before that: half way`
		expect("while its runner is not listed", away)
		connect("laptop")
		expect("with every runner there", "half way")
		must(db.Exec(t.Context(), `UPDATE runners SET connected = FALSE, lease_until = 0 WHERE name = 'laptop'`))
		expect("once it has left", away)
	})
}
