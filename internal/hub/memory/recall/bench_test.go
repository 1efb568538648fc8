package recall_test

import (
	"cmp"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"
	"time"

	"earshot/internal/hub/memory/recall"
	rt "earshot/internal/hub/memory/recall/recalltest"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
)

// BenchmarkLookup recalls random Triggers from a small and a large store in
// turn, so that noise falls on both alike.
func BenchmarkLookup(b *testing.B) {
	sizes := [2]int{10_000, rt.Must(strconv.Atoi(cmp.Or(os.Getenv("EARSHOT_BENCH_TRIGGERS"), "1000000")))}
	var readers [2]store.Reader
	for i, size := range sizes {
		db := storetest.Open(b)
		rt.Seed(b, db, size)
		readers[i] = db.Read(b.Context())
	}
	var spent [2]time.Duration
	for b.Loop() {
		for i, size := range sizes {
			q, began := recall.Query{ID: rt.Seeded(rand.IntN(size))}, time.Now()
			rt.Must(recall.Recall(readers[i], "", q))
			spent[i] += time.Since(began)
		}
	}
	b.ReportMetric(float64(spent[0].Microseconds())/float64(b.N), "small-µs")
	b.ReportMetric(float64(spent[1].Microseconds())/float64(b.N), "large-µs")
	b.ReportMetric(float64(spent[1])/float64(spent[0]), "large/small")
}
