package search_test

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"testing"
	"time"

	rt "earshot/internal/hub/memory/recall/recalltest"
	"earshot/internal/hub/memory/search"
	"earshot/internal/hub/store/storetest"
)

// BenchmarkSearch times search by words. Of the seeded Triggers, one has each
// ticket, one in 997 each module, one in ten each service, and all have build.
func BenchmarkSearch(b *testing.B) {
	for _, size := range []int{10_000, rt.Must(strconv.Atoi(cmp.Or(os.Getenv("EARSHOT_BENCH_TRIGGERS"), "1000000")))} {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			ix := &search.Index{DB: storetest.Open(b)}
			rt.Seed(b, ix.DB, size)
			began := time.Now()
			must(b, ix.CatchUp(b.Context()))
			indexing := float64(size) / time.Since(began).Seconds()
			for _, kind := range []struct{ name, query string }{
				{"rare", "ticket%d"}, {"common", "build service3 ended %d"}, {"mixed", "why did the build of module%d end in service3"},
			} {
				b.Run(kind.name, func(b *testing.B) {
					for i := 0; b.Loop(); i++ {
						if len(find(b, ix, "", search.Query{Text: fmt.Sprintf(kind.query, i%997)})) == 0 {
							b.Fatal("nothing was found")
						}
					}
					b.ReportMetric(indexing, "indexed/s")
				})
			}
		})
	}
}
