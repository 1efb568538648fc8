package store_test

import (
	"slices"
	"testing"

	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
)

func TestStatesThatWereStoredAsSentencesAreMigrated(t *testing.T) {
	const agent = `INSERT INTO agents (id, role, private_to, waiting_for, problem, nudge, conversation) VALUES ($1, 'worker', '', $2, $3, $4, 'cnv')`
	const job = `INSERT INTO jobs (id, seq, private_to, caller, key, fingerprint, worker_id, thread_id, runner, quick, awaited, created,
		callback_url, progress, command, spec) VALUES ($1, (SELECT COUNT(*) FROM jobs), '', '', $1, '', '', '', '', FALSE, FALSE, 0, '', $2, '', '')`
	const away = `waiting for the runner "box", which is away`
	storetest.BothLocations(t, func(t *testing.T, location string) {
		old, err := store.OpenUpTo(t.Context(), location, 14)
		if err != nil {
			t.Fatal(err)
		}
		for _, row := range [][]any{
			{agent, "a", "paused:all", "", ""}, {agent, "b", "paused:cap:b", "", ""}, {agent, "c", "paused:cap:2030-01-31", "", ""},
			{agent, "d", "paused:cap:total", "", ""}, {agent, "e", "runner", away, "Go on."}, {agent, "f", "", away, "The Note nte_x ended."},
			{job, "job_asks", "waiting for the answer to question 1"}, {job, "job_prints", "waiting for the answer to question 1"},
			{job, "job_stranded", away + "; before that: 10%"}, {job, "job_unplaced", "waiting for a runner to connect; before that: queued"},
			{`INSERT INTO links VALUES ('trg_q', 'mentions', 'job_asks', 0)`},
			{`INSERT INTO triggers (id, thread_id, seq, kind, source, author, outside, private_to, created, gate, gate_reason, reply_channel, reply_to,
				url, commit_sha, text_size, attached_size, summary, text) VALUES ('trg_q', '', 1, 'job_question', '', '', FALSE, '', 0, '', '', '', '', '', '', 0, 0, '', '')`},
		} {
			storetest.Write(t, old, func(tx *store.Tx) error { return tx.Exec(row[0].(string), row[1:]...) })
		}
		_ = old.Close()
		r := storetest.OpenAt(t, location).Read(t.Context())
		for query, want := range map[string][]string{
			`SELECT waiting_for FROM agents ORDER BY id`:                       {"pause", "worker cap", "day cap", "total cap", "runner", ""},
			`SELECT id FROM agents WHERE problem <> '' OR nudge <> ''`:         {"e"},
			`SELECT id FROM agents WHERE conversation = ''`:                    {"f"},
			`SELECT id FROM jobs WHERE asking AND question = 1`:                {"job_asks"},
			`SELECT id FROM jobs WHERE progress LIKE '%its turn%' ORDER BY id`: {"job_stranded", "job_unplaced"},
		} {
			if got, err := store.Column[string](r, query); !slices.Equal(got, want) {
				t.Errorf("%s gives %q (%v)", query, got, err)
			}
		}
	})
}

func TestAWorkerThatHadABranchHasChanges(t *testing.T) {
	storetest.BothLocations(t, func(t *testing.T, location string) {
		old, err := store.OpenUpTo(t.Context(), location, 15)
		if err != nil {
			t.Fatal(err)
		}
		for seq, branch := range []string{"", "earshot/a"} {
			storetest.Exec(t, old, `INSERT INTO workers (id, seq, private_to, profile, thread_id, origin, reply_channel, reply_to, follow_up,
				outside, workspace, branch, created, updated, task) VALUES ($1, $2, '', '', '', '', '', '', FALSE, FALSE, '', $1, 0, 0, '')`, branch, seq)
		}
		_ = old.Close()
		got, err := store.Column[string](storetest.OpenAt(t, location).Read(t.Context()), `SELECT id FROM workers WHERE has_changes`)
		if !slices.Equal(got, []string{"earshot/a"}) {
			t.Errorf("got %q (%v)", got, err)
		}
	})
}
