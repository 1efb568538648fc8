package workspace

import (
	"context"
	"slices"
	"testing"
	"time"

	"earshot/internal/config"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/link"
	"earshot/internal/record"
)

// A ledger is a runner that notes what it is asked to drop.
type ledger struct {
	link.Runner
	jobs    []link.JobState
	dropped []string
}

func (l *ledger) RemoveClone(_ context.Context, req link.DeliverRequest) (link.Branch, error) {
	l.dropped = append(l.dropped, req.Worker)
	return link.Branch{}, nil
}

func (l *ledger) ReleaseJob(_ context.Context, id string) error {
	l.dropped = append(l.dropped, id)
	return nil
}

func (l *ledger) Watch(context.Context, string) (link.State, error) {
	return link.State{Jobs: l.jobs}, nil
}
func (l *ledger) Tidy(context.Context) error { return nil }

func post(t *testing.T, db *store.DB, topic, text string) (posted record.Trigger) {
	storetest.Write(t, db, func(tx *store.Tx) error {
		thread, err := store.LocalThread(tx, topic)
		if err == nil {
			posted, err = outbox.Post(tx, outbox.Message{ThreadID: thread, Kind: record.KindMessage, Text: text, To: record.Address{Channel: "mail"}})
		}
		return err
	})
	return posted
}

func TestOnlyClonesThatNothingNeedsAreRemoved(t *testing.T) {
	const worker, thread = `UPDATE workers SET `, ` WHERE owner = $1`
	const pull = `INSERT INTO pulls SELECT id, thread_id, '', '', '', '', FALSE, 0 FROM workers WHERE id = $1`
	const job = `INSERT INTO jobs (id, seq, private_to, caller, key, fingerprint, worker_id, thread_id, runner, quick, awaited, created, callback_url, progress, command, spec)
		VALUES ('job_known', 1, '', '', '', '', $1, '', 'box', FALSE, FALSE, 0, '', '', '', '')`
	cases := map[string]struct {
		goes    bool
		changes []string
	}{
		"done":              {true, nil},
		"failed":            {true, []string{worker + `outcome = 'failed' WHERE id = $1`}},
		"merged":            {true, []string{pull, `UPDATE threads SET closed = TRUE, ref = 'refs/pull/1/head'` + thread}},
		"on a branch":       {true, []string{`UPDATE threads SET ref = 'refs/heads/main'` + thread}},
		"six days old":      {false, []string{worker + `updated = now_ms() - 518400000 WHERE id = $1`}},
		"at work":           {false, []string{worker + `outcome = '' WHERE id = $1`}},
		"blocked":           {false, []string{worker + `outcome = 'blocked' WHERE id = $1`}},
		"on another runner": {false, []string{worker + `runner = 'other' WHERE id = $1`}},
		"in its last step":  {false, []string{`UPDATE agents SET lease_until = now_ms() + 600000 WHERE id = $1`}},
		"with a job":        {false, []string{job}},
		"with its own pull": {false, []string{pull}},
		"owning a pull":     {false, []string{`UPDATE threads SET ref = 'refs/pull/2/head'` + thread}},
	}
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		c, err := config.Parse("config.toml", nil)
		if err != nil {
			t.Fatal(err)
		}
		ids := map[string]string{}
		for name, c := range cases {
			origin := post(t, db, name, "work")
			storetest.Exec(t, db, `UPDATE threads SET general = FALSE`)
			storetest.Write(t, db, func(tx *store.Tx) error {
				w, _, err := crew.Start(tx, crew.Order{Origin: origin, Task: name})
				ids[name] = w.ID
				return err
			})
			for _, change := range append([]string{worker + `runner = 'box', outcome = 'done', updated = 1 WHERE id = $1`}, c.changes...) {
				storetest.Exec(t, db, change, ids[name])
			}
		}
		runner := &ledger{}
		sweep := func() []string {
			runner.dropped = nil
			if err := (&Keeper{DB: db, Config: config.NewLive(c)}).Sweep(t.Context(), "box", runner); err != nil {
				t.Fatal(err)
			}
			return runner.dropped
		}
		dropped := sweep()
		for name, c := range cases {
			if slices.Contains(dropped, ids[name]) != c.goes {
				t.Errorf("%s: want removal to be %v", name, c.goes)
			}
		}
		runner.jobs = []link.JobState{
			{ID: "job_stray", Status: record.JobDone}, {ID: "job_known", Status: record.JobDone},
			{ID: "job_recent", Status: record.JobDone, Ended: time.Now()}, {ID: "job_running", Status: record.JobRunning},
		}
		if dropped := sweep(); !slices.Equal(dropped, []string{"job_stray"}) {
			t.Errorf("the second sweep dropped %q", dropped)
		}
	})
}
