package search_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	rt "earshot/internal/hub/memory/recall/recalltest"
	"earshot/internal/hub/memory/search"
	"earshot/internal/hub/model/openai"
	"earshot/internal/hub/model/wire"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
)

// TestRecallAtFive measures each ranking with a real embeddings model.
func TestRecallAtFive(t *testing.T) {
	url := os.Getenv("EARSHOT_TEST_EMBEDDINGS")
	if url == "" {
		t.Skip("skipped: set EARSHOT_TEST_EMBEDDINGS to the base URL of an embeddings server")
	}
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		ix := withModel(db, "local/model", &openai.Embedder{Endpoint: wire.Endpoint{Provider: "local", Model: "model", BaseURL: url}})
		thread, answers := rt.Thread(t, db, record.Thread{}), map[string]string{}
		for line := range strings.Lines(string(rt.Must(os.ReadFile("testdata/questions.tsv")))) {
			if message, question, asked := strings.Cut(strings.TrimSpace(line), "\t"); asked {
				answers[question] = rt.Say(t, db, thread, message)
			} else if !strings.HasPrefix(line, "#") {
				rt.Say(t, db, thread, message)
			}
		}
		catchUp(t, ix)
		found := map[search.Mode]int{}
		for question, id := range answers {
			for _, mode := range []search.Mode{search.TextOnly, search.VectorOnly, search.Fused} {
				if slices.Contains(find(t, ix, "", search.Query{Text: question, Mode: mode, Limit: 5}), id) {
					found[mode]++
				}
			}
		}
		t.Logf("of %d: text %d, vector %d, fused %d", len(answers), found[search.TextOnly], found[search.VectorOnly], found[search.Fused])
		if found[search.Fused] <= found[search.TextOnly] {
			t.Error("vectors add nothing to search by words")
		}
	})
}
