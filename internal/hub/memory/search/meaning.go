package search

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/model"
	"earshot/internal/hub/oversight/spend"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

const (
	// embedTokens suits the smallest models in use.
	embedTokens = 256
	// A search waits queryTimeout for its vectors, and after a failure does without for retryAfter.
	queryTimeout, retryAfter = 3 * time.Second, 15 * time.Second
	// retryUnoffered is how long a default model is left alone once its provider has refused it.
	retryUnoffered = time.Hour
)

// Meaning is what an [Index] needs to search by meaning. With the zero value it goes by words alone.
type Meaning struct {
	// Embedding returns the model in force, or nil.
	Embedding func() *model.Embedding
	Meter     *spend.Meter

	lastFailure atomic.Pointer[failure]
}

// A failure is the latest call of a model, if that went wrong.
type failure struct {
	model string
	err   error
	at    time.Time
}

func (m *Meaning) embedding() *model.Embedding {
	if m.Embedding == nil {
		return nil
	}
	return m.Embedding()
}

func (m *Meaning) failureOf(e *model.Embedding) failure {
	if last := m.lastFailure.Load(); last != nil && last.model == e.Name {
		return *last
	}
	return failure{}
}

// unoffered reports whether an error shows that a default model is not to be had. As nobody asked for it, that is no fault.
func unoffered(e *model.Embedding, err error) bool {
	return e.ByDefault && model.FaultOf(err) == model.Setup
}

// embed makes one call. It fails with a refusal while a pause or a cap holds it.
func (ix *Index) embed(ctx context.Context, e *model.Embedding, share spend.Share, texts ...string) ([][]float32, error) {
	timeout, tokens := batchTimeout, 0
	if share == spend.ForQueries {
		timeout = queryTimeout
	}
	for _, text := range texts {
		tokens += window.Tokens(text)
	}
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	vectors, err := ix.Meter.Embed(limited, e, share, texts, tokens)
	if errors.Is(err, context.DeadlineExceeded) {
		err = &model.Error{Fault: model.Outage, Message: e.Name + " did not answer within " + timeout.String()}
	}
	if err == nil {
		ix.lastFailure.Store(nil)
	} else if model.FaultOf(err) != "" {
		ix.lastFailure.Store(&failure{e.Name, err, time.Now()})
	}
	return vectors, err
}

// sendable is the start of a text. Secrets that were learnt after it was stored are hidden too.
func (ix *Index) sendable(text string) string {
	return window.Head(ix.DB.Redact(record.Head(text, headRoom)), embedTokens)
}

// headRoom is far enough beyond embedTokens that no secret which begins in those is cut before it is known for one.
const headRoom = 16 << 10

// byVector returns the nearest documents for each phrasing, or no lists where this search goes by words alone.
// An error says why they are incomplete, and comes with those that it got to.
func (ix *Index) byVector(ctx context.Context, viewer store.Viewer, q Query, phrasings []string) ([][]scored, error) {
	e, r := ix.embedding(), ix.DB.Read(ctx)
	if e == nil || q.Mode == TextOnly {
		return nil, nil
	}
	if e.ByDefault && q.Step != "" {
		// An agent's query may repeat anything that it has read.
		asker, err := store.Optional[string](r, `SELECT model FROM steps WHERE id = $1`, q.Step)
		if err != nil || providerOf(asker) != providerOf(e.Name) {
			return nil, err
		}
	}
	v, targets, err := ix.embedQuery(ctx, e, phrasings)
	if q.Mode != VectorOnly && (unoffered(e, err) || e.ByDefault && errors.Is(err, errNoVectors)) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return v.nearest(r, viewer, q, targets)
}

var errNoVectors = errors.New("the records are not embedded yet")

func (ix *Index) embedQuery(ctx context.Context, e *model.Embedding, phrasings []string) (v vectorState, _ [][]float32, _ error) {
	r, last := ix.DB.Read(ctx), ix.failureOf(e)
	if unoffered(e, last.err) && time.Since(last.at) <= retryUnoffered {
		return v, nil, last.err
	}
	if err := ix.Meter.Allows(r, e, spend.ForQueries, 1); err != nil {
		return v, nil, err
	}
	v, err := vectorsOf(r, e)
	switch {
	case err != nil:
		return v, nil, err
	case v.Dimensions == 0 && e.ByDefault:
		// The endpoint has yet to show that it embeds.
		return v, nil, errNoVectors
	case time.Since(last.at) <= retryAfter:
		return v, nil, last.err
	}
	texts := make([]string, len(phrasings))
	for i, phrasing := range phrasings {
		texts[i] = ix.sendable(phrasing)
	}
	targets, err := ix.embed(ctx, e, spend.ForQueries, texts...)
	if err == nil && len(targets[0]) != v.Dimensions {
		err = errNoVectors
	}
	return v, targets, err
}

func providerOf(name string) string {
	provider, _, _ := strings.Cut(name, "/")
	return provider
}

// A MeaningStatus says how far search by meaning has come.
type MeaningStatus struct {
	Embeddings string `json:"embeddings,omitempty" doc:"The model for vector search."`
	Covers     string `json:"covers,omitempty" enum:"all,shown" doc:"All records, or what agents on the model's provider were shown or wrote."`
	Embedded   int64  `json:"embedded" doc:"Documents that vector search has been through; where it covers what was shown, those that it has."`
	PGVector   bool   `json:"pgvector"`
	Held       string `json:"held,omitempty" doc:"The pause or cap that embedding waits at."`
	Problem    string `json:"problem,omitempty" doc:"Why the embeddings model last failed this hub."`
}

// The values of [MeaningStatus.Covers].
const (
	CoversAll   = "all"
	CoversShown = "shown"
)

func (ix *Index) meaningStatus(r store.Reader, documents int64) (status MeaningStatus, err error) {
	e := ix.embedding()
	if e == nil {
		return status, nil
	}
	status.Embeddings, status.Covers = e.Name, CoversAll
	if e.ByDefault {
		status.Covers = CoversShown
	}
	if last := ix.failureOf(e); last.err != nil {
		status.Problem = last.err.Error()
	}
	v, err := vectorsOf(r, e)
	if err != nil {
		return status, err
	}
	old, err := store.Value[int64](r, `SELECT COUNT(*) FROM search_docs WHERE doc > $1 AND created < $2`, v.OldDoc, v.Began)
	if err != nil {
		return status, err
	}
	share := spend.ForNewRecords
	if old > 0 {
		share = spend.ForOldRecords
	}
	if err := ix.Meter.Allows(r, e, share, embedTokens); record.Refused(err) {
		status.Held = err.Error()
	} else if err != nil {
		return status, err
	}
	if status.PGVector = v.PGVector; v.Dimensions == 0 {
		return status, nil
	}
	if e.ByDefault {
		status.Embedded, err = store.Value[int64](r, `SELECT COUNT(*) FROM `+v.table())
		return status, err
	}
	fresh, err := store.Value[int64](r, `SELECT COUNT(*) FROM search_docs WHERE doc > $1 AND created >= $2`, v.NewDoc, v.Began)
	status.Embedded = max(documents-old-fresh, 0)
	return status, err
}
