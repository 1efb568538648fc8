package search_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"earshot/internal/config"
	rt "earshot/internal/hub/memory/recall/recalltest"
	"earshot/internal/hub/memory/search"
	"earshot/internal/hub/model"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/hub/oversight/pause"
	"earshot/internal/hub/oversight/spend"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
)

// An embedder knows one synonym, and fails on the word poison as on an outage.
type embedder struct {
	down    bool
	padding int
	sent    []string
}

func (e *embedder) Embed(_ context.Context, texts []string) (vectors [][]float32, _ model.Usage, _ error) {
	e.sent = append(e.sent, texts...)
	for _, text := range texts {
		if e.down || strings.Contains(text, "poison") {
			return nil, model.Usage{}, &model.Error{Fault: model.Outage, Message: "the server failed"}
		}
		vectors = append(vectors, slices.Concat(modeltest.Vector(strings.ReplaceAll(text, "automobile", "car")), make([]float32, e.padding)))
	}
	return vectors, model.Usage{}, nil
}

func withModel(db *store.DB, name string, endpoint model.Embedder) *search.Index {
	ix, e := &search.Index{DB: db}, &model.Embedding{Embedder: endpoint, Name: name, Price: &model.Price{}}
	ix.Embedding, ix.Meter = func() *model.Embedding { return e }, pause.Meter(db, config.NewLive(&config.Config{}))
	return ix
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
		ix, thread := withModel(db, "test/words", endpoint), rt.Thread(t, db, record.Thread{})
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
		catchUp(t, withModel(db, "test/first", &embedder{}))

		endpoint := &embedder{padding: 8}
		ix := withModel(db, "test/second", endpoint)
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
		rt.Say(t, db, rt.Thread(t, db, record.Thread{}), "lunch")
		catchUp(t, ix)
		expect(t, ix, search.Query{Text: "automobile"}, car)
	})
}

func TestOldRecordsLeaveTheCapToAgentsAndNewRecords(t *testing.T) {
	t.Parallel()
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		ix, r := withModel(db, "test/paid", &embedder{}), db.Read(t.Context())
		ix.Embedding().Price.Input = 1000
		ix.Meter.Config.Replace(&config.Config{Limits: config.Limits{CostPerDay: 2, CostTotal: 100}})
		thread := rt.Thread(t, db, record.Thread{})
		for i := range 60 {
			rt.Add(t, db, record.Trigger{ThreadID: thread, Text: fmt.Sprint("minutes of the meeting number ", i)}, "")
		}
		must(t, db.Exec(t.Context(), `UPDATE triggers SET created = $1`, time.Now().Add(-time.Hour).UnixMilli()))
		must(t, ix.CatchUp(t.Context()))
		err := ix.CatchUpVectors(t.Context())
		spent, status := rt.Must(spend.Report(r, 1)), rt.Must(ix.Status(r))
		if !record.Refused(err) || len(spent) != 1 || spent[0].Agent != "search" || spent[0].Cost < 0.15 || spent[0].Cost > 0.2 ||
			status.Embedded == 0 || status.Embedded >= 60 || !strings.Contains(status.Held, "its share") {
			t.Fatalf("%v, having spent %+v: %+v", err, spent, status)
		}

		car := rt.Say(t, db, thread, "red car")
		must(t, ix.CatchUp(t.Context()))
		if err := ix.CatchUpVectors(t.Context()); !record.Refused(err) {
			t.Errorf("the old records go on: %v", err)
		}
		if found := find(t, ix, "", search.Query{Text: "automobile"}); len(found) == 0 || found[0] != car {
			t.Errorf("found %v, want the new record %s first", found, car)
		}

		ix.Meter.Config.Replace(&config.Config{Limits: config.Limits{CostPerDay: 0.1, CostTotal: 100}})
		results := rt.Must(ix.Search(t.Context(), "", search.Query{Text: "car"}))
		if len(results.Items) == 0 || !strings.Contains(results.Degraded, "cost_per_day") {
			t.Errorf("over the cap: %+v", results)
		}
		// The next day.
		ix.Meter.Config.Replace(&config.Config{Limits: config.Limits{CostPerDay: 20, CostTotal: 100}})
		must(t, db.Exec(t.Context(), `UPDATE spend SET day = '2020-01-01'`))
		if catchUp(t, ix); rt.Must(ix.Status(r)).Embedded != 61 {
			t.Errorf("on the next day: %+v", rt.Must(ix.Status(r)))
		}
	})
}

func TestANameThatMovesToAnotherHostHasSeenNothing(t *testing.T) {
	t.Parallel()
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		const text = "the merger is announced on Monday"
		id := rt.Say(t, db, rt.Thread(t, db, record.Thread{}), text)
		must(t, db.Exec(t.Context(), `INSERT INTO steps (id, agent_id, seq, conversation_id, private_to, created, model, batch, latency_ms,
			estimated_tokens, prompt_tokens, cache_read_tokens, cache_write_tokens, output_tokens, cut, opening, input, answer)
			VALUES ('stp_1', 'router', 1, 'c', '', 5, 'main/chat', 1, 0, 0, 0, 0, 0, 0, FALSE, '', $1, '')`, id+"\n> "+text))
		must(t, db.Exec(t.Context(), `INSERT INTO shown (record_id, step_id) VALUES ($1, 'stp_1')`, id))
		for _, at := range []struct {
			host string
			want bool
		}{{"127.0.0.1:8080", true}, {"models.example.com", false}} {
			endpoint := &embedder{}
			ix := withModel(db, "main/embed", endpoint)
			ix.Embedding().ByDefault, ix.Embedding().Host = true, at.host
			must(t, search.NoteHosts(t.Context(), db, map[string]string{"main": at.host}))
			if catchUp(t, ix); slices.Contains(endpoint.sent, text) != at.want {
				t.Errorf("%s was sent %q", at.host, endpoint.sent)
			}
		}
	})
}
