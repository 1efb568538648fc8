package search_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	rt "earshot/internal/hub/memory/recall/recalltest"
	"earshot/internal/hub/memory/search"
	"earshot/internal/hub/model"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
)

// An embedder knows one synonym, and fails on the word poison as on an outage.
type embedder struct {
	down    bool
	padding int
}

func (e *embedder) Embed(_ context.Context, texts []string) (vectors [][]float32, _ model.Usage, _ error) {
	for _, text := range texts {
		if e.down || strings.Contains(text, "poison") {
			return nil, model.Usage{}, &model.Error{Fault: model.Outage, Message: "the server failed"}
		}
		vectors = append(vectors, slices.Concat(modeltest.Vector(strings.ReplaceAll(text, "automobile", "car")), make([]float32, e.padding)))
	}
	return vectors, model.Usage{}, nil
}

func catchUp(t testing.TB, ix *search.Index) {
	t.Helper()
	must(t, ix.CatchUp(t.Context()))
	must(t, ix.CatchUpVectors(t.Context()))
}

func TestADeadEndpointLeavesSearchByWords(t *testing.T) {
	t.Parallel()
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		endpoint := &embedder{down: true}
		ix, thread := &search.Index{DB: db, Model: "test/words", Embedder: endpoint}, rt.Thread(t, db, record.Thread{})
		rt.Say(t, db, thread, "poison pill that no server takes, however it is cut")
		car := rt.Say(t, db, thread, "red car")
		results := rt.Must(ix.Search(t.Context(), "", search.Query{Text: "car"}))
		if results.Items[0].ID != car || !strings.Contains(results.Degraded, "the server failed") || ix.CatchUpVectors(t.Context()) == nil {
			t.Errorf("with the endpoint down: %+v", results)
		}
		endpoint.down = false
		catchUp(t, ix)
		expect(t, ix, search.Query{Text: "automobile"}, car)
		expect(t, ix, search.Query{Text: "automobile", Mode: search.TextOnly})
	})
}

func TestAnotherModelEmbedsEverythingAgain(t *testing.T) {
	t.Parallel()
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		thread := rt.Thread(t, db, record.Thread{})
		car := rt.Say(t, db, thread, "red car")
		catchUp(t, &search.Index{DB: db, Model: "test/first", Embedder: &embedder{}})

		endpoint := &embedder{padding: 8}
		ix := &search.Index{DB: db, Model: "test/second", Embedder: endpoint}
		progress := func() search.IndexStatus { return rt.Must(ix.Status(db.Read(t.Context()))) }
		if expect(t, ix, search.Query{Text: "automobile"}); progress().Embedded != 0 {
			t.Errorf("before embedding: %+v", progress())
		}
		catchUp(t, ix)
		if expect(t, ix, search.Query{Text: "automobile"}, car); progress().Embedded != 1 {
			t.Errorf("after embedding: %+v", progress())
		}
		t.Log("pgvector:", progress().PGVector)

		// The same name, and more dimensions than pgvector can index.
		endpoint.padding = 3000
		rt.Say(t, db, thread, "lunch")
		catchUp(t, ix)
		expect(t, ix, search.Query{Text: "automobile"}, car)
	})
}
