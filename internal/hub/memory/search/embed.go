package search

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/store"
	"earshot/internal/record"
	"earshot/internal/sleep"
)

// indexedTopic is hinted when there may be new documents to embed.
const indexedTopic store.Topic = "indexed"

const (
	embedBatch = 32
	// embedTokens suits the smallest models in use.
	embedTokens = 256
	// A search waits queryTimeout for its vector, and after a failure does
	// without one for retryAfter.
	queryTimeout, retryAfter = 3 * time.Second, 15 * time.Second
	batchTimeout             = 2 * time.Minute
)

// An attempt is how the latest call of the embeddings model went.
type attempt struct {
	err error
	at  time.Time
}

func (ix *Index) embed(ctx context.Context, timeout time.Duration, texts ...string) ([][]float32, error) {
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	vectors, _, err := ix.Embedder.Embed(limited, texts)
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New(ix.Model + " did not answer within " + timeout.String())
	}
	if ctx.Err() == nil {
		ix.lastEmbed.Store(&attempt{err, time.Now()})
	}
	return vectors, err
}

func (ix *Index) followWithVectors(ctx context.Context) {
	failures := 0
	ix.DB.Work(ctx, indexedTopic, func(ctx context.Context) (time.Duration, error) {
		err := ix.CatchUpVectors(ctx)
		if err == nil || ctx.Err() != nil {
			failures = 0
			return store.SlowPoll, nil
		}
		if failures++; failures == 1 {
			slog.Warn("embedding failed; search goes by words until it works again", "model", ix.Model, "error", err)
		}
		sleep.For(ctx, store.Backoff(failures, time.Minute))
		return 0, nil
	})
}

// CatchUpVectors embeds every document that the index has so far.
func (ix *Index) CatchUpVectors(ctx context.Context) error { return untilDone(ctx, ix.stepVectors) }

// An embedding is a document and its vector, which is nil if the model will not
// take the text.
type embedding struct {
	doc    int64
	id     string
	vector []float32
}

func (ix *Index) stepVectors(ctx context.Context) (more bool, err error) {
	r := ix.DB.Read(ctx)
	before, err := loadState(r)
	if err != nil {
		return false, err
	}
	after := before.Vector.Doc
	if before.Vector.Model != ix.Model {
		after = 0
	}
	scan := store.Fields(func(e *embedding) []any { return []any{&e.doc, &e.id} })
	batch, err := store.All(r, scan, `SELECT doc, record_id FROM search_docs WHERE doc > $1 ORDER BY doc LIMIT $2`, after, embedBatch)
	if len(batch) == 0 || err != nil {
		return false, err
	}
	dimensions, err := ix.embedAll(ctx, batch)
	if err != nil {
		return false, err
	}
	return true, ix.amend(ctx, func(tx *store.Tx, s *state) error {
		if s.Vector != before.Vector {
			return errStale
		}
		// A local server may put another model behind the same name.
		if s.Vector.Model != ix.Model || s.Vector.Dimensions != dimensions {
			if err := ix.resetVectors(tx, s, dimensions); err != nil || after > 0 {
				return err
			}
		}
		s.Vector.Doc = batch[len(batch)-1].doc
		return store.ForEach(batch, func(e embedding) error { return s.Vector.insert(tx, e) })
	})
}

// embedAll fills in a batch's vectors, and returns their length.
func (ix *Index) embedAll(ctx context.Context, batch []embedding) (dimensions int, err error) {
	texts := make([]string, len(batch))
	for i, e := range batch {
		d, err := load(ix.DB.Read(ctx), e.id)
		if err != nil {
			return 0, err
		}
		texts[i] = window.Head(d.text, embedTokens)
	}
	vectors, err := ix.embed(ctx, batchTimeout, texts...)
	if err == nil {
		for i := range batch {
			batch[i].vector = vectors[i]
		}
		return len(vectors[0]), nil
	}
	// Servers report a text that is too long as they do an outage. A short one
	// tells the two apart, so that one bad text cannot hold up all the rest.
	const probe = "hello"
	if vectors, err = ix.embed(ctx, batchTimeout, probe); err != nil {
		return 0, err
	}
	dimensions = len(vectors[0])
	for i, text := range texts {
		for _, shorter := range []string{text, record.Head(text, len(text)/4), probe} {
			if vectors, err = ix.embed(ctx, batchTimeout, shorter); err == nil {
				if shorter != probe && len(vectors[0]) == dimensions {
					batch[i].vector = vectors[0]
				}
				break
			}
		}
		if err != nil {
			return 0, err
		}
	}
	return dimensions, nil
}
