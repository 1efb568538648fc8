package search

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"earshot/internal/hub/store"
	"earshot/internal/sleep"
)

const (
	// A batch ends at so many records or terms: intake waits while it is written.
	batchRecords, batchTerms = 128, 20000
	bytesPerTerm             = 256
	// batchDelay is how long changes are left to pile up.
	batchDelay = 300 * time.Millisecond
	// restFactor is how many times as long as it worked the indexer rests while
	// events keep coming.
	restFactor = 20
)

// walks select every record after a position, about in order of age.
var walks = []string{
	`SELECT t.id, h.seq, t.seq FROM threads h JOIN triggers t
		ON t.thread_id = h.id AND t.seq > CASE WHEN h.seq = $1 THEN $2 ELSE CAST(0 AS BIGINT) END
		WHERE h.seq >= $1 ORDER BY h.seq, t.seq LIMIT $3`,
	`SELECT id, seq, seq FROM workers WHERE seq > $1 AND seq > $2 ORDER BY seq LIMIT $3`,
	`SELECT id, seq, seq FROM jobs WHERE seq > $1 AND seq > $2 ORDER BY seq LIMIT $3`,
	`SELECT id, seq, seq FROM notes WHERE seq > $1 AND seq > $2 ORDER BY seq LIMIT $3`,
}

// Run keeps the index up to date, in one hub at a time, until ctx ends.
func (ix *Index) Run(ctx context.Context) {
	ix.DB.Lead(ctx, "search", func(ctx context.Context) {
		var vectors sync.WaitGroup
		vectors.Go(func() { ix.followWithVectors(ctx) })
		ix.DB.Work(ctx, store.EventsTopic, ix.follow)
		vectors.Wait()
	})
}

func (ix *Index) follow(ctx context.Context) (time.Duration, error) {
	for rest := batchDelay; sleep.For(ctx, rest); {
		began, changed := time.Now(), ix.DB.Changed(store.EventsTopic)
		if more, err := ix.step(ctx); !more || err != nil {
			return store.SlowPoll, err
		}
		select {
		case <-changed:
			rest = min(time.Since(began)*restFactor, store.SlowPoll)
		default:
			rest = 0
		}
	}
	return 0, nil
}

// CatchUp indexes the text of all that has been stored so far.
func (ix *Index) CatchUp(ctx context.Context) error { return untilDone(ctx, ix.step) }

func untilDone(ctx context.Context, step func(context.Context) (more bool, err error)) error {
	for {
		if more, err := step(ctx); !more || err != nil {
			return err
		}
	}
}

// A change is a record to look at, and where the index stands after that.
type change struct {
	id    string
	after textState
}

// An entry is a document that differs from what the index has.
type entry struct {
	document
	likeness
	terms  []string
	length int
	known  bool
}

// step indexes one batch, and reports whether there may be more.
func (ix *Index) step(ctx context.Context) (more bool, err error) {
	ix.stepping.Lock()
	defer ix.stepping.Unlock()
	r := ix.DB.Read(ctx)
	before, err := loadState(r)
	if err != nil {
		return false, err
	}
	if before.Format != format {
		return true, ix.Rebuild(ctx)
	}
	changes, more, err := pending(r, before.Text)
	if len(changes) == 0 || err != nil {
		return false, err
	}
	entries, taken, err := ix.prepare(r, changes)
	if err != nil {
		return false, err
	}
	stale := true
	err = ix.amend(ctx, func(tx *store.Tx, s *state) error {
		if stale = s.Text != before.Text; stale {
			return errStale
		}
		s.Text = changes[taken-1].after
		tx.Hint(indexedTopic)
		return store.ForEach(entries, func(e entry) error { return ix.put(tx, s, e) })
	})
	return more || stale || taken < len(changes), err
}

func (ix *Index) amend(ctx context.Context, change func(*store.Tx, *state) error) error {
	return ix.DB.Write(ctx, func(tx *store.Tx) error { return amend(tx, change) })
}

// pending takes what is new before it goes on with a walk.
func pending(r store.Reader, from textState) (changes []change, more bool, err error) {
	changes, err = store.All(r, func(row store.Row) (change, error) {
		c := change{after: from}
		err := row.Scan(&c.id, &c.after.Event)
		return c, err
	}, `SELECT record_id, seq FROM events WHERE seq > $1 ORDER BY seq LIMIT $2`, from.Event, batchRecords)
	switch {
	case err != nil:
		return nil, false, err
	case len(changes) > 0 && changes[0].after.Event > from.Event+1:
		// Events were pruned before they were indexed, so only a walk finds their records.
		from.Event, from.Walk = changes[0].after.Event-1, position{Table: 1}
		return []change{{after: from}}, true, nil
	case len(changes) > 0 || from.Walk.Table == 0:
		return changes, len(changes) == batchRecords || from.Walk.Table > 0, nil
	}
	changes, err = store.All(r, func(row store.Row) (change, error) {
		c := change{after: from}
		err := row.Scan(&c.id, &c.after.Walk.Major, &c.after.Walk.Minor)
		return c, err
	}, walks[from.Walk.Table-1], from.Walk.Major, from.Walk.Minor, batchRecords)
	if len(changes) < batchRecords {
		from.Walk = position{Table: (from.Walk.Table + 1) % (len(walks) + 1)}
		changes = append(changes, change{after: from})
	}
	return changes, true, err
}

// prepare does the slow part before the write, for as many changes as make a batch.
func (ix *Index) prepare(r store.Reader, changes []change) (entries []entry, taken int, err error) {
	seen := map[string]bool{"": true}
	for terms := 0; taken < len(changes) && terms < batchTerms; taken++ {
		id := changes[taken].id
		if seen[id] {
			continue
		}
		seen[id] = true
		var e entry
		if e.document, err = ix.load(r, id); err != nil {
			return nil, 0, err
		}
		had, err := store.Optional[string](r, `SELECT fingerprint FROM search_docs WHERE record_id = $1`, id)
		if err != nil {
			return nil, 0, err
		}
		if e.known = had != ""; e.fingerprint() == had {
			continue
		}
		words, err := vocabularyOf(e.document)
		if err != nil {
			return nil, 0, err
		}
		e.terms, e.length = words.terms(e.languages())
		e.likeness = words.likeness(e.document)
		// Reading a log takes time too, and a search may be waiting.
		entries, terms = append(entries, e), terms+len(e.terms)+int(e.logSize/bytesPerTerm)
	}
	return entries, taken, nil
}

// put gives a changed document a new number, so that it is embedded again.
func (ix *Index) put(tx *store.Tx, s *state, e entry) error {
	if e.known {
		if err := ix.remove(tx, s, e.id); err != nil {
			return err
		}
	}
	if e.text == "" {
		return nil
	}
	s.LastDoc++
	s.count(e.voice, 1)
	repeats, err := store.Exists(tx, `SELECT 1 FROM search_docs WHERE family = $1 AND NOT repeats`, e.family)
	if err != nil {
		return err
	}
	err = tx.Exec(`INSERT INTO search_docs (doc, record_id, thread_id, private_to, author, created, length, fingerprint,
			voice, seq, asks, repeats, family, sketch_low, sketch_high)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)`,
		s.LastDoc, e.id, e.threadID, e.privateTo, authorTerm(e.author), e.created.UnixMilli(), e.length, e.fingerprint(),
		e.voice, e.seq, e.asks, repeats, e.family, e.sketch[0], e.sketch[1])
	if err != nil {
		return err
	}
	terms := append(slices.Clip(e.terms), threadTerm(e.threadID), authorTerm(e.author))
	if !repeats {
		terms = append(terms, firstTerm(e.voice != machine))
	}
	return tx.Exec(ix.engine().insert, s.LastDoc, strings.Join(terms, " "))
}

func (ix *Index) remove(tx *store.Tx, s *state, id string) error {
	var doc int64
	var v voice
	err := store.Scan(tx, []any{&doc, &v}, `DELETE FROM search_docs WHERE record_id = $1 RETURNING doc, voice`, id)
	if doc == 0 || err != nil {
		return err
	}
	s.count(v, -1)
	return tx.ExecAll([]string{ix.engine().remove, `DELETE FROM ` + s.Vector.table() + ` WHERE doc = $1`}, doc)
}

// Erase takes a record out of the index in the write that erases or scrubs it.
// Whatever is left of the record is indexed afresh.
func (ix *Index) Erase(tx *store.Tx, id string) error {
	var indexed bool
	var threadID, privateTo string
	err := store.Scan(tx, []any{&indexed, &threadID, &privateTo},
		`SELECT TRUE, thread_id, private_to FROM search_docs WHERE record_id = $1`, id)
	if err != nil {
		return err
	}
	if indexed {
		if err := store.Announce(tx, id, threadID, privateTo); err != nil {
			return err
		}
	}
	return amend(tx, func(tx *store.Tx, s *state) error {
		s.Text.Erasures++
		return ix.remove(tx, s, id)
	})
}

// Rebuild empties the index. [Index.Run] then fills it again from the records.
func (ix *Index) Rebuild(ctx context.Context) error {
	return ix.amend(ctx, func(tx *store.Tx, s *state) error {
		last, err := store.LastEvent(tx)
		if err != nil {
			return err
		}
		// Numbers are not used again, so work that is under way cannot land on another document.
		*s = state{Format: format, LastDoc: s.LastDoc, Text: textState{last, position{Table: 1}, s.Text.Erasures + 1}}
		tx.Hint(store.EventsTopic)
		return tx.ExecAll(ix.engine().empty)
	})
}
