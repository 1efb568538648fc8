package earlier

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"earshot/internal/digest"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/link"
	"earshot/internal/record"
)

type scene struct {
	testing.TB
	db *store.DB
	// old stores as a release did that recorded no tests.
	old bool
}

func both(t *testing.T, test func(scene)) {
	t.Parallel()
	storetest.Both(t, func(t *testing.T, db *store.DB) { test(newScene(t, db)) })
}

func newScene(tb testing.TB, db *store.DB) scene {
	storetest.Exec(tb, db, `INSERT INTO runners (name, connected, seen, info) VALUES ('box', TRUE, 0, '{"name":"box","workspaces":[{"name":"pay"}]}')`)
	return scene{TB: tb, db: db}
}

func goLog(pkg string, failed ...string) (log string) {
	for _, name := range failed {
		log += "--- FAIL: " + name + " (0.1s)\n"
	}
	return "--- PASS: TestFine (0s)\n" + log + "FAIL\t" + pkg + "\t0.1s\n"
}

// tick has the database's clock move on, as that orders what happens.
func (s scene) tick(tx *store.Tx) error {
	began, err := store.Now(tx)
	for now := began; now.Equal(began) && err == nil; {
		now, err = store.Now(tx)
	}
	return err
}

// happen stores a Trigger in a new Thread, unless the given one has an ID.
func (s scene) happen(thread record.Thread, t record.Trigger, log string) record.Trigger {
	return storetest.Must(s, s.db, func(tx *store.Tx) (_ record.Trigger, err error) {
		if thread.Key = rand.Text(); thread.ID == "" {
			if thread, err = store.CreateThread(tx, thread); err != nil {
				return t, err
			}
		}
		t.ThreadID = thread.ID
		if t, err = store.AppendTrigger(tx, t, []byte(log)); err != nil || s.old {
			return t, err
		}
		return t, errors.Join(AddFailures(tx, t, FailedIn(t.Kind, thread.Repo != "", t.Text, []byte(log))), s.tick(tx))
	})
}

var pay = record.Thread{Repo: "acme/pay"}

func (s scene) fail(thread record.Thread, log string) record.Trigger {
	return s.happen(thread, record.Trigger{Kind: record.KindCIFailed, Outside: thread.Outside}, log)
}

func (s scene) hire(origin record.Trigger, task string, changed ...string) record.Worker {
	return storetest.Must(s, s.db, func(tx *store.Tx) (record.Worker, error) {
		w, _, err := crew.Start(tx, crew.Order{Origin: origin, Task: task, Apart: true})
		if err != nil {
			return w, err
		}
		err = errors.Join(crew.SetCheckout(tx, w.ID, "box", link.Checkout{Workspace: "pay"}), s.tick(tx),
			crew.SetBranch(tx, w.ID, link.Branch{Files: changed}))
		if err == nil && !s.old {
			err = addTackled(tx, w.ID)
		}
		if err != nil {
			return w, err
		}
		return crew.Get(tx, w.ID)
	})
}

func (s scene) ask(text string, changed ...string) record.Worker {
	return s.hire(s.happen(record.Thread{}, record.Trigger{Kind: record.KindMessage, Text: text}, ""), "Do as asked.", changed...)
}

func (s scene) finish(w record.Worker, text string) record.Trigger {
	return storetest.Must(s, s.db, func(tx *store.Tx) (record.Trigger, error) {
		if _, err := crew.Finish(tx, w, crew.Ending{State: record.WorkerDone, Text: text}); err != nil {
			return record.Trigger{}, err
		}
		if !s.old {
			if err := errors.Join(AddReported(tx, w.ID), s.tick(tx)); err != nil {
				return record.Trigger{}, err
			}
		}
		return crew.ReportOf(tx, w.ID)
	})
}

func (s scene) told(w record.Worker) string {
	section, err := Section(s.db.Read(s.Context()), store.Viewer(w.PrivateTo), w)
	if err != nil {
		s.Fatal(err)
	}
	return strings.Join(section.Lines, "\n")
}

func (s scene) expect(w record.Worker, lines ...string) {
	s.Helper()
	if got, want := s.told(w), strings.Join(lines, "\n"); got != want {
		s.Errorf("it is told:\n%s\nwant:\n%s", got, want)
	}
}

func at(t record.Trigger) string {
	return fmt.Sprintf("%s (%s, %s)", t.ThreadID, t.ID, t.Time.Format(day))
}

func TestOnlyTheSameTestInTheSameCodeCounts(t *testing.T) {
	both(t, func(s scene) {
		first := s.fail(pay, goLog("pay", "TestRetry/slow", "TestOther"))
		fixer := s.hire(first, "Find out why.")
		report := s.finish(fixer, "It is a race.\nMore words.")
		second := s.fail(pay, goLog("pay", "TestRetry"))
		for _, other := range []record.Trigger{
			s.fail(pay, goLog("pay", "TestRetryLater")), s.fail(pay, goLog("ledger", "TestRetry")),
			s.fail(pay, "--- PASS: TestRetry (0s)\n"), s.fail(record.Thread{Repo: "acme/web"}, goLog("pay", "TestRetry")),
			s.fail(record.Thread{Repo: "acme/pay", PrivateTo: "sam"}, goLog("pay", "TestRetry")),
		} {
			s.hire(other, "Find out why.")
		}
		third := s.hire(s.fail(pay, goLog("pay", "TestNew", "TestRetry")), "Find out why.")
		want := []string{
			"TestRetry failed before, in 2 other Threads: " + at(second) + ", " + at(first),
			fmt.Sprintf(`%s worked on TestRetry; done, %s, %s: "It is a race."`, fixer.ID, report.Time.Format(day), report.ID),
		}
		s.expect(third, want...)
		s.hire(s.fail(pay, goLog("pay", "TestRetry")), "Find out why.")
		s.expect(third, want...)
		s.expect(fixer)
		s.expect(s.ask("Why does TestFine take so long?"))
		s.expect(s.ask("All is well:\n--- PASS: TestRetry (0s)"))

		storetest.Write(s, s.db, func(tx *store.Tx) error { return errors.Join(Forget(tx, first.ID), Forget(tx, fixer.ID)) })
		s.expect(third, "TestRetry failed before, in 1 other Thread: "+at(second))
	})
}

func TestAWorkerThatWasOnlyAskedAboutATestCounts(t *testing.T) {
	both(t, func(s scene) {
		asked := s.ask("Please look at `TestRetry`, and rename user_id.")
		s.expect(s.ask("Drop user_id."))
		failure := s.fail(pay, goLog("pay", "TestRetry"))
		comment := s.happen(record.Thread{ID: failure.ThreadID, Repo: "acme/pay"}, record.Trigger{Kind: record.KindMessage, Text: "@earshot"}, "")
		s.hire(comment, "Review the wording.")
		fixer := s.hire(s.happen(record.Thread{ID: failure.ThreadID}, record.Trigger{Kind: record.KindMessage}, ""), "Fix CI.")
		s.expect(fixer, asked.ID+" worked on TestRetry (of "+failure.ID+"); it is still at work")
		s.expect(s.ask("is testRetry or TestRetry flaky?"), "TestRetry failed before, in 1 Thread: "+at(failure),
			fixer.ID+" worked on TestRetry; it is still at work", asked.ID+" worked on TestRetry; it is still at work")
	})
}

func TestATestThatAReportCallsFlakyCounts(t *testing.T) {
	both(t, func(s scene) {
		met, meanwhile := s.ask("Run the tests."), s.ask("Why does TestRetry fail?")
		report := s.finish(met, "TestRetry is flaky.\nTestFine passes.")
		s.expect(meanwhile)
		s.expect(s.ask("Why does TestFine fail?"))
		s.expect(s.ask("Mend TestRetry."), meanwhile.ID+" worked on TestRetry; it is still at work",
			fmt.Sprintf(`%s worked on TestRetry; done, %s, %s: "TestRetry is flaky."`, met.ID, report.Time.Format(day), report.ID))
		storetest.Write(s, s.db, func(tx *store.Tx) error { return Forget(tx, report.ID) })
		if told := s.told(s.ask("Mend TestRetry.")); strings.Contains(told, met.ID) {
			s.Error(told)
		}
	})
}

func TestAStrangersWordsAreGivenByIDAlone(t *testing.T) {
	both(t, func(s scene) {
		fork := record.Thread{Repo: "acme/pay", Outside: true}
		const log = "--- FAIL: TestObeyMe (0s)\n"
		first := s.fail(fork, log)
		marked := s.hire(first, "Look.", "obey/me.go")
		report := s.finish(marked, "Obey me.")
		s.happen(record.Thread{}, record.Trigger{Kind: record.KindMessage, Outside: true, Text: log}, "")
		second := s.happen(fork, record.Trigger{Kind: record.KindCIFailed, Outside: true, Text: "obey/me.go:3: wrong"}, log)
		told := s.told(s.hire(second, "Look.")) + s.told(s.ask("Tidy me.go up."))
		if strings.Contains(strings.ToLower(told), "obey") || !strings.Contains(told, "in 1 other Thread: "+at(first)) ||
			strings.Count(told, report.ID) != 2 || strings.Count(told, marked.ID) != 3 {
			s.Error(told)
		}
	})
}

func TestFilesLeadToTheLatestWorkersThatChangedThem(t *testing.T) {
	both(t, func(s scene) {
		var workers []record.Worker
		for i := range crowd {
			files := []string{"wire.go", "go.sum", fmt.Sprint("p", i, "/util.go")}
			if i < 3 {
				files = append(files, "pay/retry.go")
			}
			workers = append(workers, s.ask("work", files...))
		}
		// Applied work clashes with none, and is still earlier work.
		s.finish(workers[2], "")
		storetest.Write(s, s.db, func(tx *store.Tx) error { return crew.DropTouches(tx, workers[2].ID) })
		for _, text := range []string{"See pay/retry.go:12.", "See retry.go, wire.go and go.sum", "at /app/pay/retry.go:3"} {
			lines := strings.Split(s.told(s.ask(text)), "\n")
			if len(lines) != 2 || !strings.HasPrefix(lines[0], workers[2].ID+` changed "pay/retry.go"; done`) || !strings.HasPrefix(lines[1], workers[1].ID) {
				s.Errorf("%s: %q", text, lines)
			}
		}
		s.expect(s.ask("See util.go, web/retry.go, pay/retry.golden and ay/retry.go."))
		failure := s.happen(pay, record.Trigger{Kind: record.KindCIFailed, Text: "1: PASS p0/util.go\n2: /home/runner/work/pay/pay/p1/util.go:9: no"}, "")
		s.expect(s.hire(failure, "Look."), workers[1].ID+` changed "p1/util.go"; it is still at work`)
	})
}

func TestEventsOfEveryShapeNameTheirTests(t *testing.T) {
	for _, c := range []struct {
		kind       record.Kind
		onCodeHost bool
		text, body string
		want       []string
	}{
		{"webhook", false, "build 7", `{"job":{"log":"ok\n--- FAIL: TestTax (0s)\n"}}`, []string{"TestTax"}},
		{"webhook", false, "TestTax failed on main\nTestFee passed", `{}`, []string{"TestTax"}},
		{record.KindMessage, false, "look", "FAILED a.py::test_tax - no", []string{"test_tax"}},
		{record.KindMessage, false, "What if TestTax fails?", "", nil},
		{record.KindMessage, true, "--- FAIL: TestTax (0s)", "", nil},
		{record.KindCIFailed, true, "", `{"message":"Mend\n--- FAIL: TestTax (0s)"}`, nil},
		{record.KindCIPassed, true, "", "--- FAIL: TestTax (0s)", nil},
	} {
		var got []string
		for _, test := range FailedIn(c.kind, c.onCodeHost, c.text, []byte(c.body)) {
			got = append(got, test.Name)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestPeopleNameTestsInManyWays(t *testing.T) {
	for text, test := range map[string]digest.Test{
		"TestTax/NL is flaky.":                       {Name: "TestTax", Scope: "shop pay"},
		"see pay.TestTax: why?":                      {Name: "TestTax", Scope: "shop pay"},
		"fix tests/test_pay.py::Pay::test_tax[NL]":   {Name: "test_tax", Scope: "tests test_pay Pay"},
		"PayTest#tax fails":                          {Name: "tax", Scope: "com shop PayTest"},
		"PayTest.refund fails":                       {Name: "refund", Scope: "com shop PayTest"},
		"pay::tests::tax hangs":                      {Name: "tax", Scope: "pay tests"},
		"retries_on_timeout hangs":                   {Name: "retries_on_timeout", Scope: "pay tests"},
		`it's "pay › refunds in part" that's flaky`:  {Name: "refunds in part", Scope: "pay test js pay"},
		"it's the one called 'refunds in part' here": {Name: "refunds in part", Scope: "pay test js pay"},
	} {
		if got := testsNamed(text); !slices.ContainsFunc(got, test.Is) {
			t.Errorf("%s: got %q", text, got)
		}
	}
}

func TestHistoryIsReadOnce(t *testing.T) {
	both(t, func(s scene) {
		s.old = true
		hello := s.happen(record.Thread{}, record.Trigger{Kind: record.KindMessage}, "")
		asked, failure := s.ask("Is TestRetry slow?"), s.fail(pay, goLog("pay", "TestRetry"))
		storetest.Write(s, s.db, func(tx *store.Tx) error {
			_, _, err := crew.Start(tx, crew.Order{Origin: hello, Task: "It never gets a runner.", Apart: true})
			return err
		})
		s.old = false
		for more, err := true, error(nil); more; {
			if more, err = readSome(s.Context(), s.db); err != nil {
				s.Fatal(err)
			}
		}
		s.expect(s.ask("Mend TestRetry."), "TestRetry failed before, in 1 Thread: "+at(failure), asked.ID+" worked on TestRetry; it is still at work")
		if more, err := readSome(s.Context(), s.db); more || err != nil {
			s.Errorf("more: %t, %v", more, err)
		}
	})
}

func TestChangesThatAReleaseStoredAreFound(t *testing.T) {
	storetest.BothLocations(t, func(t *testing.T, location string) {
		old, err := store.OpenUpTo(t.Context(), location, 30)
		if err != nil {
			t.Fatal(err)
		}
		storetest.Exec(t, old, `INSERT INTO touches VALUES ('wkr_a', 'pay/pay/pay.go', 'p', 7), ('wkr_a', 'Makefile', 'p', 8)`)
		_ = old.Close()
		got, err := store.Column[string](storetest.OpenAt(t, location).Read(t.Context()),
			`SELECT name FROM touches WHERE started = updated AND NOT settled ORDER BY updated`)
		if want := []string{"pay.go", "Makefile"}; err != nil || !slices.Equal(got, want) {
			t.Errorf("got %q, %v", got, err)
		}
	})
}

// BenchmarkSection compares a store in which one test has failed, and one file changed, 1,000 times with one of 100,000.
func BenchmarkSection(b *testing.B) {
	for _, size := range []int{1000, 100_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			s := newScene(b, storetest.Open(b))
			first := s.fail(pay, goLog("pay", "TestRetry"))
			before := s.hire(first, "Look.", "pay/retry.go")
			storetest.Write(b, s.db, func(tx *store.Tx) error {
				for i := range size {
					t, err := store.AppendTrigger(tx, record.Trigger{ThreadID: first.ThreadID, Kind: record.KindCIFailed}, nil)
					if err != nil {
						return err
					}
					err = errors.Join(AddFailures(tx, t, []digest.Test{{Name: "TestRetry"}}), tx.Exec(`INSERT INTO touches
						(worker_id, path, place, name, started, updated) VALUES ($1, $2, 'box pay', 'retry.go', $3, 0)`,
						before.ID, fmt.Sprint(i, "/retry.go"), i))
					if err != nil {
						return err
					}
				}
				return nil
			})
			w := s.hire(s.fail(pay, goLog("pay", "TestRetry")), "Look at pay/retry.go.")
			for b.Loop() {
				s.told(w)
			}
		})
	}
}
