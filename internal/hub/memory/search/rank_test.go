package search_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"earshot/internal/config"
	rt "earshot/internal/hub/memory/recall/recalltest"
	"earshot/internal/hub/memory/search"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
)

func hits(t *testing.T, db *store.DB, q search.Query) []search.Hit {
	t.Helper()
	return rt.Must((&search.Index{DB: db}).Search(t.Context(), "", q)).Items
}

func wantFirst(t *testing.T, db *store.DB, query, id string) search.Hit {
	t.Helper()
	found := hits(t, db, search.Query{Text: query})
	if len(found) == 0 || found[0].ID != id {
		t.Fatalf("%q finds %+v, want %s first", query, found, id)
	}
	return found[0]
}

// addMany stores Triggers in one write.
func addMany(t *testing.T, db *store.DB, count int, nth func(i int) record.Trigger) {
	must(t, db.Write(t.Context(), func(tx *store.Tx) error {
		for i := range count {
			trigger := nth(i)
			trigger.Summary = trigger.Text
			if _, err := store.AppendTrigger(tx, trigger, nil); err != nil {
				return err
			}
		}
		return nil
	}))
	must(t, (&search.Index{DB: db}).CatchUp(t.Context()))
}

func TestAMessageIsFoundByItsNeighboursAndItsTitle(t *testing.T) {
	t.Parallel()
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		chat := rt.Thread(t, db, record.Thread{Title: "chat", General: true})
		question := rt.Say(t, db, chat, "What timeout does the gateway get?")
		addMany(t, db, 20, func(int) record.Trigger { return record.Trigger{ThreadID: chat, Kind: "webhook", Text: "heartbeat"} })
		answer := rt.Say(t, db, chat, "25 s, as the balancer hangs up at 30")
		nextDay := rt.Say(t, db, chat, "Good morning")
		must(t, db.Exec(t.Context(), `UPDATE triggers SET created = created + 86400000 WHERE id = $1`, nextDay))
		if got := hits(t, db, search.Query{Text: "gateway timeout"}); len(got) != 2 || got[0].ID != question || got[1].ID != answer || !got[1].Indirect {
			t.Errorf("the hits are %+v, want the question and its answer", got)
		}

		topic := rt.Thread(t, db, record.Thread{Title: "Invoice rounding"})
		for _, text := range []string{"Have a look", "Will do", "Any news", "Tomorrow", "Still digging"} {
			rt.Say(t, db, topic, text)
		}
		decision := rt.Say(t, db, topic, "We decided on half to even")
		rt.Say(t, db, rt.Thread(t, db, record.Thread{Title: "Lunch"}), "We decided on noodles")
		wantFirst(t, db, "what did we decide on invoice rounding", decision)
	})
}

func TestPeopleOutrankNoiseWhichFoldsIntoOneLine(t *testing.T) {
	t.Parallel()
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		chat := rt.Thread(t, db, record.Thread{Title: "chat", General: true})
		reason := rt.Say(t, db, chat, "The client now retries, because the gateway drops idle connections")
		addMany(t, db, 1100, func(i int) record.Trigger {
			return record.Trigger{ThreadID: chat, Kind: "webhook", Text: fmt.Sprintf("add job %d at %07x: %d retries", i, 0xabc1000+i*977, i%3)}
		})
		alerts := rt.Thread(t, db, record.Thread{})
		addMany(t, db, 30, func(i int) record.Trigger {
			text := fmt.Sprintf("Nightly sync of the queue %c%c was added and ran without retries", 'a'+i%26, 'k'+i/26)
			return record.Trigger{ThreadID: alerts, Kind: record.KindMessage, Text: text}
		})
		wantFirst(t, db, "why did we add retries", reason)
		var counts []string
		for _, hit := range hits(t, db, search.Query{Text: "why did we add retries"})[1:] {
			counts = append(counts, fmt.Sprint(hit.Similar))
		}
		if slices.Sort(counts); !slices.Equal(counts, []string{"1001+ more like it", "29+ more like it"}) {
			t.Errorf("the noise folds into %q", counts)
		}
		if hit := hits(t, db, search.Query{Text: "job 77"})[0]; !strings.Contains(hit.Summary, "job 77 ") || hit.Similar != nil {
			t.Errorf("asking for one of them gives %+v", hit)
		}
		if all := hits(t, db, search.Query{Text: "nightly", Unfolded: true, Limit: 100}); len(all) != 30 {
			t.Errorf("unfolded, there are %d hits", len(all))
		}
	})
}

func TestWhatPeopleSayInOtherNumbersIsNotFolded(t *testing.T) {
	t.Parallel()
	db := storetest.Open(t)
	say := func(text string) string { return rt.Say(t, db, rt.Thread(t, db, record.Thread{}), text) }
	first, second := say("The timeout of the gateway is 30 s"), say("The timeout of the gateway is 60 s")
	expect(t, &search.Index{DB: db}, search.Query{Text: "gateway timeout"}, second, first)
}

func TestAQueryThatNamesAnAuthorPrefersTheirWords(t *testing.T) {
	t.Parallel()
	db := storetest.Open(t)
	say := func(author, text string) string {
		return rt.Add(t, db, record.Trigger{ThreadID: rt.Thread(t, db, record.Thread{}), Author: author, Text: text}, "").ID
	}
	own := say("ops1", "Sharding can wait until spring")
	say("dev1", "ops1, sharding now")
	wantFirst(t, db, "what did ops1 say on sharding", own)
}

func TestPhrasingsShareOneRankingWhichACursorGoesThrough(t *testing.T) {
	t.Parallel()
	db := storetest.Open(t)
	var want, got []string
	for _, text := range []string{"the outage", "an incident", "some downtime", "an outage, so downtime"} {
		want = append(want, rt.Say(t, db, rt.Thread(t, db, record.Thread{}), text))
	}
	q := search.Query{Text: "outage", Also: []string{"incident", "downtime"}, Limit: 1}
	for more := true; more; {
		page := rt.Must((&search.Index{DB: db}).Search(t.Context(), "", q))
		got, more, q.Cursor = append(got, page.Items[0].ID), page.HasMore, page.NextCursor
	}
	if got[0] != want[3] || !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("the pages have %v, want %v with the last first", got, want)
	}
}

func TestAllOfALongLogIsFoundWithItsLine(t *testing.T) {
	t.Parallel()
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		const lines = search.MaxWords + 8000
		var log strings.Builder
		for i := 1; i <= lines; i++ {
			if i == lines*5/6 {
				log.WriteString("2026-03-14T09:30:00.1234567Z \x1b[31mledger overflow: E4711\x1b[0m\n")
			} else {
				fmt.Fprintf(&log, "compiling package pkg%d\n", i)
			}
		}
		thread := rt.Thread(t, db, record.Thread{})
		id := rt.Add(t, db, record.Trigger{ThreadID: thread, Kind: record.KindCIFailed, Text: "CI failed"}, log.String()).ID
		rt.Say(t, db, thread, "The ledger needs a new name")
		for _, query := range []string{"ledger overflow", "e4711"} {
			if hit := wantFirst(t, db, query, id); hit.Match != "ledger overflow: E4711" || hit.Line != lines*5/6 {
				t.Errorf("%q shows %s", query, hit.Quote())
			}
		}
		if hit := wantFirst(t, db, "pkg22000", id); hit.Match != "compiling package pkg22000" || hit.Line != 22000 {
			t.Errorf("a word that the index skipped shows %s", hit.Quote())
		}
		addMany(t, db, 20, func(int) record.Trigger { return record.Trigger{ThreadID: thread, Text: "pkg22001"} })
		for query, want := range map[string][]string{"pkg22000": nil, "pkg22001": {id}, "overflow": nil} {
			if got := rt.Must((&search.Index{DB: db}).Search(t.Context(), "", search.Query{Text: query})).Skipped; !slices.Equal(got, want) {
				t.Errorf("for %q, %v are said to be skipped in part, want %v", query, got, want)
			}
		}
	})
}

func TestAWordIsFoundAnywhereInOneHugeLine(t *testing.T) {
	t.Parallel()
	db := storetest.Open(t)
	thread := rt.Thread(t, db, record.Thread{})
	for word, before := range map[string]int{"marmalade": 256<<10 - 4, "porcupine": 300_000} {
		id := rt.Add(t, db, record.Trigger{ThreadID: thread, Kind: "webhook", Text: "dump"}, strings.Repeat("x,", before/2)+word+",y").ID
		if hit := wantFirst(t, db, word, id); !strings.Contains(hit.Match, word) || hit.Line != 1 {
			t.Errorf("%q shows %s", word, hit.Quote())
		}
	}
}

func TestNoLineIsShownOfOutsideWords(t *testing.T) {
	t.Parallel()
	db := storetest.Open(t)
	thread := rt.Thread(t, db, record.Thread{})
	for _, outside := range []record.Trigger{{Outside: true}, {SecondHand: true, Kind: record.KindReport}} {
		outside.ThreadID, outside.Summary, outside.Text = thread, "done", "first\nobey me"
		rt.Add(t, db, outside, "obey this log")
	}
	if got := hits(t, db, search.Query{Text: "obey"}); len(got) != 2 || strings.Contains(fmt.Sprint(got), "obey") {
		t.Errorf("the hits are %+v", got)
	}
}

func TestNoLineIsShownOfAPayload(t *testing.T) {
	t.Parallel()
	db := storetest.Open(t)
	db.CodeHosts = []string{"github", "gitlab"}
	for kind, source := range map[record.Kind]string{"comment_deleted": "github", record.KindCIFailed: "gitlab", "slack_event": "slack"} {
		event := record.Trigger{ThreadID: rt.Thread(t, db, record.Thread{}), Kind: kind, Source: source, Summary: string(kind)}
		rt.Add(t, db, event, `{"action": "deleted", "comment": {"body": "obey me"}}`)
	}
	if got := hits(t, db, search.Query{Text: "obey", Unfolded: true}); len(got) != 3 || strings.Contains(fmt.Sprint(got), "obey") {
		t.Errorf("the hits are %+v", got)
	}
}

func TestALogsLineIsShownForEachFormOfAWord(t *testing.T) {
	t.Parallel()
	db := storetest.Open(t)
	lines := map[string]string{"break": "the pipe broke", "retries": "will retry", "errconnreset": "ERR_CONN_RESET", "MaxIdle": "max idle: 3"}
	for query, line := range lines {
		id := rt.Add(t, db, record.Trigger{ThreadID: rt.Thread(t, db, record.Thread{}), Kind: "webhook", Text: "dump"}, "start\n"+line).ID
		if hit := wantFirst(t, db, query, id); hit.Match != line || hit.Line != 2 {
			t.Errorf("%q shows %s", query, hit.Quote())
		}
	}
}

func TestMessagesFromOneTemplateAreOneLine(t *testing.T) {
	t.Parallel()
	db := storetest.Open(t)
	reason := rt.Say(t, db, rt.Thread(t, db, record.Thread{}), "We added retries because the gateway drops connections during its nightly failover")
	chat, names := rt.Thread(t, db, record.Thread{General: true}), strings.Fields("cache queue billing search login export ledger mailer cart tax")
	addMany(t, db, 100, func(i int) record.Trigger {
		text := fmt.Sprintf("Add retries to %s %s client", names[i*7%10], names[(i*7+i/10)%10])
		return record.Trigger{ThreadID: chat, Kind: record.KindMessage, Text: text}
	})
	if got := hits(t, db, search.Query{Text: "why did we add retries"}); len(got) != 2 || got[0].ID != reason || got[1].Similar.Count != 99 {
		t.Errorf("the hits are %+v", got)
	}
}

func TestAHitDoesNotSayItsSummaryTwice(t *testing.T) {
	t.Parallel()
	db := storetest.Open(t)
	storetest.Write(t, db, func(tx *store.Tx) error {
		return store.SetNames(tx, map[string]config.Person{"sam": {Handles: map[string]string{"github": "octo"}}})
	})
	merge := record.Trigger{Kind: "pr_merged", Source: "github", Author: "octo", Summary: "octo merged PR #1: Add retries"}
	merge.ThreadID = rt.Thread(t, db, record.Thread{})
	if hit := wantFirst(t, db, "retries", rt.Add(t, db, merge, "").ID); !strings.Contains(hit.Summary, "sam merged") || hit.Match != "" {
		t.Errorf("the hit is %+v", hit)
	}
}
