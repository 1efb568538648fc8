package schedule

import (
	"cmp"
	"context"
	"time"

	"earshot/internal/config"
	"earshot/internal/hub/access"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/intake"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
)

// A Clock runs the schedules. Any number of hubs may have one.
type Clock struct {
	DB     *store.DB
	Intake *intake.Intake
}

// Run makes each run at its time, until ctx ends.
func (c *Clock) Run(ctx context.Context) {
	c.DB.Work(ctx, Topic, func(ctx context.Context) (time.Duration, error) {
		next, err := c.Tick(ctx)
		// A timer stands still while a laptop sleeps.
		return min(next, store.SlowPoll), err
	})
}

// orphaned holds for a schedule whose Worker cannot resume, or that comes from
// something that was forgotten.
const orphaned = `(EXISTS (SELECT 1 FROM workers w WHERE w.id = s.worker_id AND ` + crew.IsFinal + `)
	OR EXISTS (SELECT 1 FROM triggers t WHERE t.id = s.origin AND t.forgotten)
	OR s.name = '' AND EXISTS (SELECT 1 FROM threads h WHERE h.id = s.thread_id AND h.forgotten))`

// Tick makes the runs that are due, and returns the time until the next.
func (c *Clock) Tick(ctx context.Context) (time.Duration, error) {
	r := c.DB.Read(ctx)
	ids, err := store.Column[string](r, `SELECT s.id FROM schedules s WHERE s.next_at > 0 AND (s.next_at <= now_ms() OR `+orphaned+`)
		ORDER BY s.next_at, s.seq`)
	if err != nil {
		return 0, err
	}
	err = store.ForEach(ids, func(id string) error { return c.DB.Write(ctx, func(tx *store.Tx) error { return c.advance(tx, id) }) })
	if err != nil {
		return 0, err
	}
	ms, err := store.Value[int64](r, `SELECT COALESCE(MIN(next_at) - now_ms(), 60000) FROM schedules WHERE next_at > 0`)
	return time.Duration(ms) * time.Millisecond, err
}

func (c *Clock) advance(tx *store.Tx, id string) error {
	if ended, err := tx.Changed(`UPDATE schedules AS s SET next_at = 0, text = '' WHERE s.id = $1 AND `+orphaned, id); ended || err != nil {
		return err
	}
	// Another hub may have been first.
	still, err := store.All(tx, scan, `SELECT `+columns+` FROM schedules s WHERE s.id = $1 AND s.next_at > 0 AND s.next_at <= now_ms()`, id)
	if err != nil || len(still) == 0 {
		return err
	}
	s := still[0]
	if lapsed, err := c.lapsed(tx, s); lapsed || err != nil {
		return cmp.Or(err, end(tx, id))
	}
	now, err := store.Now(tx)
	if err != nil {
		return err
	}
	if err := c.fire(tx, s, now); err != nil {
		return err
	}
	// A Worker that has run out of rounds waits for a person, not for the clock.
	rounds, err := store.Rounds(tx, s.ThreadID)
	if err != nil {
		return err
	}
	if s.Cron == "" || rounds > crew.MaxRounds && s.Worker != "" {
		return end(tx, id)
	}
	next, fault := config.Timing{Cron: s.Cron, Zone: s.Zone}.Next(now)
	if fault != nil {
		return cmp.Or(end(tx, id), outbox.TellOwner(tx, outbox.NeedsSetup, id,
			"%s has ended, because this hub cannot tell its next run; check that it has tzdata.", id))
	}
	return tx.Exec(`UPDATE schedules SET next_at = $2 WHERE id = $1`, id, due(next))
}

// lapsed reports whether the person who asked for a schedule no longer counts.
func (c *Clock) lapsed(r store.Reader, s Schedule) (bool, error) {
	if s.Name != "" || s.depth > 0 {
		return false, nil
	}
	if s.origin == "" {
		return access.Removed(r, s.Author)
	}
	asked, err := store.Trigger(r, s.origin)
	if err != nil {
		return false, err
	}
	return c.Intake.Lapsed(r, asked)
}

func (c *Clock) fire(tx *store.Tx, s Schedule, now time.Time) error {
	// While no model answers, runs must not pile up.
	unread, err := mailbox.Pending(tx, s.Last)
	if unread || err != nil {
		return err
	}
	run := intake.Run{
		ThreadID: s.ThreadID, Worker: s.Worker, Kind: crew.KindSchedule, Author: s.Author, Text: s.Text, ReplyTo: s.replyTo,
		Why: s.ID + " was due", SecondHand: s.SecondHand, DeliverTo: s.DeliverTo,
	}
	if s.depth > 0 {
		run.Kind = crew.KindReminder
	}
	if late := now.Sub(s.Next); late > time.Minute {
		run.Text += "\n\n(This was due at " + s.Next.Format("2006-01-02 15:04 MST") + ", and is late.)"
	}
	receipt, err := c.Intake.Fire(tx, run)
	if err != nil {
		return err
	}
	return tx.Exec(`UPDATE schedules SET last_trigger = $2 WHERE id = $1`, s.ID, receipt.ID)
}

// Configure makes the named schedules those of the configuration. One whose
// timing is unchanged keeps its due time, so a run that was missed is made up for.
func (c *Clock) Configure(ctx context.Context, sections map[string]config.Schedule) error {
	return c.DB.Write(ctx, func(tx *store.Tx) error {
		names, err := store.Column[string](tx, `SELECT name FROM schedules WHERE name <> ''`)
		if err != nil {
			return err
		}
		err = store.ForEach(names, func(name string) error {
			now := sections[name]
			return tx.Exec(`DELETE FROM schedules WHERE name = $1 AND NOT (cron = $2 AND once_at = $3 AND zone = $4)`,
				name, now.Cron, now.At, now.Zone)
		})
		if err != nil {
			return err
		}
		for name, section := range sections {
			if err := c.configure(tx, name, section); err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *Clock) configure(tx *store.Tx, name string, section config.Schedule) error {
	thread, err := c.Intake.Named(tx, "", section.Thread)
	if err != nil {
		return err
	}
	kept, err := tx.Changed(`UPDATE schedules SET thread_id = $2, reply_channel = '', reply_to = '', deliver_to = $3, text = $4
		WHERE name = $1`, name, thread.ID, section.DeliverTo, tx.Redact(section.Text))
	if kept || err != nil {
		return err
	}
	s := Schedule{
		Name: name, ThreadID: thread.ID, Author: name, Text: section.Text, Cron: section.Cron, Zone: section.Zone, DeliverTo: section.DeliverTo,
	}
	now, err := store.Now(tx)
	if err != nil {
		return err
	}
	if s.Next, err = section.Timing().Next(now); err != nil {
		return err
	}
	_, err = insert(tx, s, section.At)
	return err
}
