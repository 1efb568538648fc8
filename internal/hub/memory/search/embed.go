package search

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"earshot/internal/hub/model"
	"earshot/internal/hub/oversight/spend"
	"earshot/internal/hub/store"
	"earshot/internal/record"
	"earshot/internal/sleep"
)

// indexedTopic is hinted when there may be new documents to embed.
const indexedTopic store.Topic = "indexed"

const (
	embedBatch   = 32
	batchTimeout = 2 * time.Minute
	// probe tries an endpoint with a text that is nobody's.
	probe = "Earshot"
)

// followWithVectors embeds what is due, with whichever model is in force, until ctx ends.
func (ix *Index) followWithVectors(ctx context.Context) {
	var failures int
	var failing model.Embedding
	var retry time.Time
	ix.DB.Work(ctx, indexedTopic, func(ctx context.Context) (time.Duration, error) {
		e := ix.embedding()
		if e != nil && (e.Name != failing.Name || e.ByDefault != failing.ByDefault) {
			failures, failing, retry = 0, *e, time.Time{}
		}
		// The delay lets changes pile up, and the step that reads them end.
		if e == nil || time.Now().Before(retry) || !sleep.For(ctx, batchDelay) {
			return store.SlowPoll, nil
		}
		err := ix.CatchUpVectors(ctx)
		if err == nil {
			failures = 0
		}
		if err == nil || ctx.Err() != nil || record.Refused(err) {
			return store.SlowPoll, nil
		}
		if failures++; failures == 1 && unoffered(e, err) {
			slog.Info("the provider offers no embeddings, so search goes by words", "model", e.Name, "answer", err)
		} else if failures == 1 {
			slog.Warn("embedding failed; search goes by words until it works again", "model", e.Name, "error", err)
		}
		wait := restAfter(ix.DB.Read(ctx), e, err, failures)
		retry = time.Now().Add(wait)
		return min(wait, store.SlowPoll), nil
	})
}

func restAfter(r store.Reader, e *model.Embedding, err error, failures int) time.Duration {
	if unoffered(e, err) {
		return retryUnoffered
	}
	wait := store.Backoff(failures, time.Minute)
	if v, err := vectorsOf(r, e); err == nil && e.ByDefault && v.Dimensions == 0 {
		// It has never worked, and some servers answer an unknown call as they do in an outage.
		wait = store.Backoff(failures, retryUnoffered)
	}
	if failed, ok := errors.AsType[*model.Error](err); ok {
		return max(wait, failed.RetryAfter)
	}
	return wait
}

// CatchUpVectors embeds all that is due. It fails with a refusal if a pause or a cap holds that up.
func (ix *Index) CatchUpVectors(ctx context.Context) error { return untilDone(ctx, ix.stepVectors) }

// stepVectors embeds one batch, and reports whether there may be more.
func (ix *Index) stepVectors(ctx context.Context) (more bool, err error) {
	e, r := ix.embedding(), ix.DB.Read(ctx)
	if e == nil {
		return false, nil
	}
	s, err := loadState(r)
	if err != nil {
		return false, err
	}
	from, err := audienceOf(r, e)
	if err != nil {
		return false, err
	}
	if s.Vector.Key != from.key(e) {
		return true, ix.startOver(ctx, e, s.Vector, from.key(e))
	}
	b, err := ix.nextBatch(r, e, from, s.Vector)
	if err != nil || b.after == s.Vector {
		return false, err
	}
	dimensions, err := ix.embedAll(ctx, e, b)
	if err != nil {
		return false, err
	}
	before := s.Vector
	return true, ix.amend(ctx, func(tx *store.Tx, s *state) error {
		if s.Vector != before {
			return errStale
		}
		if before.Dimensions != dimensions && before.Dimensions > 0 {
			// A local server has put another model behind the same name.
			return ix.resetVectors(tx, s, before.Key)
		}
		if s.Vector = b.after; before.Dimensions != dimensions {
			ix.makeRoom(tx, &s.Vector, dimensions)
		}
		return store.ForEach(b.items, func(item *embedding) error { return s.Vector.insert(tx, item) })
	})
}

// startOver discards the vectors of another model, but not for one that does not work.
func (ix *Index) startOver(ctx context.Context, e *model.Embedding, before vectorState, key string) error {
	if before.Dimensions > 0 {
		if _, err := ix.try(ctx, e, spend.ForNewRecords); err != nil {
			return err
		}
	}
	return ix.amend(ctx, func(tx *store.Tx, s *state) error {
		if s.Vector != before {
			return errStale
		}
		return ix.resetVectors(tx, s, key)
	})
}

// try returns the length of the model's vectors.
func (ix *Index) try(ctx context.Context, e *model.Embedding, share spend.Share) (dimensions int, err error) {
	vectors, err := ix.embed(ctx, e, share, probe)
	if fault := model.FaultOf(err); fault == model.Rejected || fault == model.Refused {
		// It is not the text that the endpoint objects to.
		err = &model.Error{Fault: model.Setup, Message: err.Error()}
		ix.lastFailure.Store(&failure{e.Name, err, time.Now()})
	}
	if err != nil {
		return 0, err
	}
	return len(vectors[0]), nil
}

// embedAll fills in a batch's vectors, and returns their length.
func (ix *Index) embedAll(ctx context.Context, e *model.Embedding, b batch) (dimensions int, err error) {
	if dimensions = b.after.Dimensions; dimensions == 0 && e.ByDefault && len(b.items) > 0 {
		if _, err := ix.try(ctx, e, b.share); err != nil {
			return 0, err
		}
	}
	for items := range slices.Chunk(b.items, embedBatch) {
		texts := make([]string, len(items))
		for i, item := range items {
			texts[i] = item.text
		}
		vectors, err := ix.embed(ctx, e, b.share, texts...)
		if mayBeTheText(err) {
			vectors, dimensions, err = ix.embedEach(ctx, e, b.share, texts)
		} else if err == nil {
			dimensions = len(vectors[0])
		}
		if err != nil {
			return 0, err
		}
		for i, item := range items {
			item.vector = vectors[i]
		}
	}
	return dimensions, nil
}

// mayBeTheText includes outages, as some servers report a text that is too long as one.
func mayBeTheText(err error) bool {
	failed, ok := errors.AsType[*model.Error](err)
	return ok && failed.Fault != model.Setup && !failed.Throttled && failed.RetryAfter == 0
}

// embedEach keeps one bad text from holding up the rest. The probe tells such a text from an outage.
func (ix *Index) embedEach(ctx context.Context, e *model.Embedding, share spend.Share, texts []string) ([][]float32, int, error) {
	dimensions, err := ix.try(ctx, e, share)
	if err != nil {
		return nil, 0, err
	}
	all := make([][]float32, len(texts))
	for i, text := range texts {
		vectors, err := ix.embed(ctx, e, share, text)
		if mayBeTheText(err) {
			vectors, err = ix.embed(ctx, e, share, record.Head(text, len(text)/4))
		}
		if err == nil {
			all[i] = vectors[0]
		} else if mayBeTheText(err) {
			_, err = ix.try(ctx, e, share)
		}
		if err != nil {
			return nil, 0, err
		}
	}
	return all, dimensions, nil
}
