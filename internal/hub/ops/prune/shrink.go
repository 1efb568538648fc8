package prune

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"earshot/internal/digest"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// Both queries select an ID and a time, after the pair $2, $1 and over $3 ms ago, and leave out what is in use.
const (
	oldBodies = `SELECT t.id, t.created FROM triggers t WHERE t.attached_size > 4096 AND t.shrunk IS NULL
		AND t.created >= $2 AND (t.created > $2 OR t.id > $1) AND t.created < now_ms() - $3
		AND t.id NOT IN ` + mailbox.Outstanding + ` AND t.id NOT IN (SELECT trigger_id FROM held_triggers)
		AND t.id NOT IN (SELECT trigger_id FROM mailbox WHERE agent_id IN ` + crew.Unfinished + `
			UNION ALL SELECT to_id FROM links WHERE from_id IN ` + crew.Unfinished + `)
		ORDER BY t.created, t.id LIMIT $4`
	oldOutput = `SELECT j.id, j.ended FROM jobs j WHERE ` + jobs.IsShrinkable + `
		AND j.ended >= $2 AND (j.ended > $2 OR j.id > $1) AND j.ended < now_ms() - $3 AND j.worker_id NOT IN ` + crew.Unfinished + `
		AND j.id NOT IN (SELECT to_id FROM links WHERE from_id IN ` + mailbox.Outstanding + `)
		ORDER BY j.ended, j.id LIMIT $4`
)

// Shrink leaves only the digest of each body and each job's output that is older
// than keep, which is asked before each: a mistaken setting can be taken back
// while it runs. Zero keeps everything. Bodies from the spared channels stay whole.
func Shrink(ctx context.Context, db *store.DB, keep func() time.Duration, spared ...string) error {
	body := func(ctx context.Context, db *store.DB, id string) error { return shrinkBody(ctx, db, id, spared) }
	return errors.Join(shrinkAll(ctx, db, keep, oldBodies, body), shrinkAll(ctx, db, keep, oldOutput, jobs.Shrink))
}

type shrinker func(ctx context.Context, db *store.DB, id string) error

// shrinkAll goes on past a record that it cannot read, and returns the last such fault.
func shrinkAll(ctx context.Context, db *store.DB, keep func() time.Duration, query string, shrink shrinker) (fault error) {
	type old struct {
		id   string
		time int64
	}
	scan := store.Fields(func(o *old) []any { return []any{&o.id, &o.time} })
	for last, age := (old{time: -1}), keep(); age > 0; {
		page, err := store.All(db.Read(ctx), scan, query, last.id, last.time, age.Milliseconds(), store.TidyRows)
		if err != nil || len(page) == 0 {
			return errors.Join(fault, err)
		}
		for _, last = range page {
			if keep() != age {
				return fault
			}
			if err := politely(ctx, db, func() error { return shrink(ctx, db, last.id) }); err != nil {
				fault = fmt.Errorf("shrink %s: %w", last.id, err)
			}
			if ctx.Err() != nil || errors.Is(fault, store.ErrUnavailable) {
				return fault
			}
		}
	}
	return nil
}

func shrinkBody(ctx context.Context, db *store.DB, id string, spared []string) error {
	t, err := store.Trigger(db.Read(ctx), id)
	if err != nil || slices.Contains(spared, t.Source) {
		return err
	}
	return store.ShrinkBody(ctx, db, t, func(body []byte) string {
		if fields, ok := digest.Payload(body, slices.Contains(db.CodeHosts, t.Source)); ok {
			return fields
		}
		// Reading from memory cannot fail.
		d, _ := digest.Read(bytes.NewReader(body), t.Kind == record.KindCIFailed)
		return d.Summary + "\n" + d.Excerpt
	})
}
