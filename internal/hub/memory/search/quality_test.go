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

// talk stores a file's messages, and returns the IDs that answer each of its questions.
func talk(t *testing.T, db *store.DB, file string) map[string][]string {
	chat := rt.Thread(t, db, record.Thread{Title: "chat", General: true})
	thread, ids, answers := chat, map[string]string{}, map[string][]string{}
	for line := range strings.Lines(string(rt.Must(os.ReadFile(file)))) {
		switch fields := strings.Split(strings.TrimSpace(line), "\t"); fields[0] {
		case "T":
			if thread = chat; fields[1] != "chat" {
				thread = rt.Thread(t, db, record.Thread{Title: fields[1]})
			}
		case "M":
			ids[fields[1]] = rt.Add(t, db, record.Trigger{ThreadID: thread, Author: fields[2], Text: fields[3]}, "").ID
		case "Q":
			for name := range strings.SplitSeq(fields[1], ",") {
				answers[fields[2]] = append(answers[fields[2]], ids[name])
			}
		}
	}
	return answers
}

// answered counts the questions that have an answer among the first hits.
func answered(t *testing.T, ix *search.Index, answers map[string][]string, mode search.Mode, first int) (count int) {
	for question, ids := range answers {
		hits := rt.Must(ix.Search(t.Context(), "", search.Query{Text: question, Mode: mode, Limit: first})).Items
		if slices.ContainsFunc(hits, func(hit search.Hit) bool { return slices.Contains(ids, hit.ID) }) {
			count++
		}
	}
	t.Logf("mode %q: %d of %d questions are answered in the first %d hits", mode, count, len(answers), first)
	return count
}

func TestQualityByWords(t *testing.T) {
	t.Parallel()
	for file, least := range map[string]int{"testdata/team.tsv": 36, "testdata/languages.tsv": 48} {
		ix := &search.Index{DB: storetest.Open(t)}
		if got := answered(t, ix, talk(t, ix.DB, file), search.TextOnly, 10); got < least {
			t.Errorf("%s: %d questions are answered, want at least %d", file, got, least)
		}
	}
}

func TestQualityByMeaning(t *testing.T) {
	url := os.Getenv("EARSHOT_TEST_EMBEDDINGS")
	if url == "" {
		t.Skip("skipped: set EARSHOT_TEST_EMBEDDINGS to the base URL of an embeddings server")
	}
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		ix := withModel(db, "local/model", &openai.Embedder{Endpoint: wire.Endpoint{Provider: "local", Model: "model", BaseURL: url}})
		answers := talk(t, db, "testdata/team.tsv")
		catchUp(t, ix)
		answered(t, ix, answers, search.VectorOnly, 10)
		if answered(t, ix, answers, search.Fused, 10) <= answered(t, ix, answers, search.TextOnly, 10) {
			t.Error("vectors add nothing to search by words")
		}
	})
}
