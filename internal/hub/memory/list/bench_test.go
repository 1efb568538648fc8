package list

import (
	"cmp"
	"os"
	"strconv"
	"testing"
	"time"

	rt "earshot/internal/hub/memory/recall/recalltest"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
)

// BenchmarkList asks a small and a large store the same in turn, so that noise falls on both alike. The large one has
// either a longer history at the same daily rate, or all its Triggers in one day.
func BenchmarkList(b *testing.B) {
	sizes := [2]int{10_000, rt.Must(strconv.Atoi(cmp.Or(os.Getenv("EARSHOT_BENCH_TRIGGERS"), "1000000")))}
	const perDay = 2000
	end := time.Now().UTC().Truncate(24 * time.Hour)
	lastDay := end.AddDate(0, 0, -1).Format(time.DateOnly)
	for _, shape := range []string{"history", "one-day"} {
		b.Run(shape, func(b *testing.B) {
			var listers [2]*Lister
			for i, size := range sizes {
				days := map[string]int{"history": size / perDay, "one-day": 1}[shape]
				listers[i] = newLister(seeded(b, size, end.AddDate(0, 0, -days), end))
			}
			for _, c := range []struct {
				name string
				Query
			}{
				{"all", Query{What: Triggers}},
				{"day", Query{What: Triggers, Since: lastDay, Until: lastDay}},
				{"kind", Query{What: Triggers, Kind: "ci_failed"}},
				{"author", Query{What: Triggers, Author: "dev3"}},
				{"repo", Query{What: Triggers, Repo: "pay"}},
				{"rare-kind", Query{What: Triggers, Kind: "merged"}},
				{"rare-author", Query{What: Triggers, Author: "ada"}},
				{"rare-repo", Query{What: Triggers, Repo: "docs"}},
				{"rare-place", Query{What: Triggers, Place: "incidents"}},
				{"threads", Query{What: Threads}},
				{"open-threads", Query{What: Threads, State: "open"}},
				{"digest", Query{What: Digested, Since: lastDay, Until: lastDay}},
			} {
				b.Run(c.name, func(b *testing.B) { compare(b, listers, c.Query) })
			}
		})
	}
}

// seeded returns a store of noise in which the oldest records are the rare ones.
func seeded(b *testing.B, size int, since, until time.Time) *store.DB {
	var db *store.DB
	if os.Getenv("EARSHOT_TEST_STORE") == "postgres" {
		db = storetest.OpenAt(b, storetest.Postgres(b))
	} else {
		db = storetest.Open(b)
	}
	for _, h := range []record.Thread{{Repo: "acme/docs", Base: "main"}, {Key: "slack:C1:1"}} {
		id := rt.Thread(b, db, h)
		for _, kind := range []record.Kind{"pr_opened", "message", "pr_merged"} {
			rt.Add(b, db, record.Trigger{ThreadID: id, Kind: kind, Text: "A rare thing."}, "")
		}
	}
	storetest.Exec(b, db, `UPDATE triggers SET created = $1`, since.UnixMilli())
	rt.Noise(b, db, 0, size, since, until)
	if db.Shared() {
		// The server does this by itself within a minute.
		storetest.Exec(b, db, `ANALYZE`)
	}
	return db
}

func compare(b *testing.B, listers [2]*Lister, q Query) {
	var spent [2]time.Duration
	for b.Loop() {
		for i, l := range listers {
			began := time.Now()
			if q.What == Digested {
				rt.Must(l.Digest(b.Context(), "", q, 0))
			} else {
				rt.Must(l.List(b.Context(), "", q, 0))
			}
			spent[i] += time.Since(began)
		}
	}
	b.ReportMetric(float64(spent[0].Microseconds())/float64(b.N), "small-µs")
	b.ReportMetric(float64(spent[1].Microseconds())/float64(b.N), "large-µs")
	b.ReportMetric(float64(spent[1])/float64(spent[0]), "large/small")
}
