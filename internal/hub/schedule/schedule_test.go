package schedule

import (
	"errors"
	"strings"
	"sync"
	"testing"

	"earshot/internal/config"
	"earshot/internal/hub/access"
	"earshot/internal/hub/agent"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/intake"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
	"earshot/internal/redact"
)

type scene struct {
	*Clock
	t      *testing.T
	thread string
}

func onBoth(t *testing.T, test func(*testing.T, scene)) {
	t.Parallel()
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		cfg := config.NewLive(new(config.Config))
		in := &intake.Intake{DB: db, Config: cfg, People: access.NewDirectory(cfg), Secrets: new(redact.Set)}
		thread := must(store.Write(t.Context(), db, func(tx *store.Tx) (record.Thread, error) { return in.Named(tx, "", "deploys") }))
		test(t, scene{&Clock{db, in}, t, thread.ID})
	})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (s scene) read() store.Reader { return s.DB.Read(s.t.Context()) }

func (s scene) exec(query string, args ...any) {
	storetest.Write(s.t, s.DB, func(tx *store.Tx) error { return tx.Exec(query, args...) })
}

func (s scene) add(begun Schedule, wish Wish) (Schedule, error) {
	begun.ThreadID = s.thread
	return store.Write(s.t.Context(), s.DB, func(tx *store.Tx) (Schedule, error) { return add(tx, begun, wish) })
}

func (s scene) live() []Schedule { return must(List(s.read(), "", store.Span{})).Items }

// oversleep makes every schedule three days late.
func (s scene) oversleep() {
	s.exec(`UPDATE schedules SET next_at = now_ms() - 259200000 WHERE next_at > 0`)
}

// tick has several hubs look at once, and returns all runs so far.
func (s scene) tick() []record.Trigger {
	var hubs sync.WaitGroup
	for range 4 {
		hubs.Go(func() { must((&Clock{s.DB, s.Intake}).Tick(s.t.Context())) })
	}
	hubs.Wait()
	return must(store.All(s.read(), store.ScanTrigger, `SELECT `+store.TriggerColumns+` FROM triggers t WHERE t.source = 'schedule' ORDER BY t.seq`))
}

func (s scene) readMail() { s.exec(`UPDATE mailbox SET pending = FALSE`) }

func TestMissedRunsFireOnceAndDoNotPileUp(t *testing.T) {
	onBoth(t, func(t *testing.T, s scene) {
		sections := map[string]config.Schedule{
			"hourly": {Cron: "0 * 29 2 *", Text: "Look.", Thread: "deploys", DeliverTo: "standup"},
			"past":   {At: "2001-01-01 09:00", Text: "Never.", Thread: "deploys"},
		}
		configure := func() {
			if err := s.Configure(t.Context(), sections); err != nil {
				t.Fatal(err)
			}
		}
		configure()
		s.oversleep()
		configure()
		if runs := s.tick(); len(runs) != 1 || !strings.Contains(runs[0].Text, "is late") || runs[0].DeliverTo != "standup" {
			t.Fatalf("the runs are %+v", runs)
		}
		if s.oversleep(); len(s.tick()) != 1 {
			t.Error("a run was added while the last one waits")
		}
		if err := s.DB.Write(t.Context(), func(tx *store.Tx) error { _, err := Cancel(tx, "", s.live()[0].ID); return err }); !errors.Is(err, record.ErrConflict) {
			t.Errorf("cancelling a configured one: %v", err)
		}
		delete(sections, "hourly")
		if configure(); len(s.live()) > 0 {
			t.Errorf("left %+v", s.live())
		}
	})
}

func TestOnlyAnAgentsOwnSchedulesCountAsRounds(t *testing.T) {
	onBoth(t, func(t *testing.T, s scene) {
		must(s.add(Schedule{}, Wish{Text: "Look.", Cron: "0 9 29 2 *"}))
		s.oversleep()
		first := s.tick()[0]
		w := must(store.Write(t.Context(), s.DB, func(tx *store.Tx) (record.Worker, error) {
			w, _, err := crew.Start(tx, crew.Order{Origin: first, Task: "Look."})
			return w, err
		}))
		rounds := func() (resumed int) {
			for range 6 {
				s.readMail()
				s.exec(`UPDATE workers SET outcome = 'done' WHERE outcome = ''`)
				s.oversleep()
				if s.tick(); must(crew.Get(s.read(), w.ID)).State.Live() {
					resumed++
				}
			}
			return resumed
		}
		if n := rounds(); n != 6 {
			t.Errorf("a person's cron resumed the Worker %d times", n)
		}
		s.exec(`UPDATE schedules SET next_at = 0`)
		must(s.add(Schedule{Worker: w.ID, depth: 1}, Wish{Text: "Look.", Cron: "0 9 29 2 *"}))
		if n := rounds(); n != crew.MaxRounds || len(s.live()) > 0 {
			t.Errorf("its own cron resumed it %d times, and left %+v", n, s.live())
		}
		must(s.add(Schedule{Worker: w.ID, depth: 1}, Wish{Text: "Look.", In: "1h"}))
		s.exec(`UPDATE workers SET outcome = 'stopped'`)
		if s.tick(); len(s.live()) > 0 {
			t.Error("a schedule outlived its Worker")
		}
	})
}

func TestTheRouterCannotKeepItselfGoing(t *testing.T) {
	onBoth(t, func(t *testing.T, s scene) {
		wish, router := Wish{Text: "Look.", In: "1h"}, agent.Agent{ID: "router"}
		must(s.add(Schedule{}, wish))
		for n := 0; ; n++ {
			s.oversleep()
			run := s.tick()[n]
			if _, err := forTrigger(s.read(), agent.Agent{ID: "router:sam"}, run.ID, wish); !record.Refused(err) {
				t.Errorf("a private Router writing to a shared Thread: %v", err)
			}
			next, err := forTrigger(s.read(), router, run.ID, wish)
			if (err != nil) != (n == crew.MaxRounds) {
				t.Fatalf("reminder %d: %v", n+1, err)
			} else if err != nil {
				return
			}
			must(s.add(next, wish))
		}
	})
}

func TestBadWishesAreRefused(t *testing.T) {
	onBoth(t, func(t *testing.T, s scene) {
		for want, wish := range map[string]Wish{
			"exactly one": {In: "1h", Cron: "0 9 * * *"}, "length of time": {In: "-1h"}, "has passed": {At: "2001-01-01 09:00"},
			"not a time": {At: "noon"}, "five years": {At: "2999-01-01T09:00:00Z"}, "minutes apart": {Cron: "0,30,58 * * * *"},
			"never comes": {Cron: "0 0 30 2 *"}, "five fields": {Cron: "TZ=UTC"}, "time zone": {In: "1h", Zone: "Mars/Olympus"},
		} {
			wish.Text = "Look."
			if _, err := s.add(Schedule{}, wish); !record.Refused(err) || !strings.Contains(err.Error(), want) {
				t.Errorf("%+v: %v, want %q", wish, err, want)
			}
		}
		for i := range MaxPerHour + 1 {
			if _, err := s.add(Schedule{}, Wish{Text: "Look.", In: "1h"}); errors.Is(err, record.ErrTooMany) != (i == MaxPerHour) {
				t.Errorf("schedule %d: %v", i+1, err)
			}
		}
		s.exec(`UPDATE threads SET forgotten = TRUE`)
		if s.tick(); must(store.Exists(s.read(), `SELECT 1 FROM schedules WHERE text <> ''`)) {
			t.Error("a forgotten Thread's schedules keep their text")
		}
	})
}

func TestAScheduleEndsWithTheTrustInWhoAsked(t *testing.T) {
	onBoth(t, func(t *testing.T, s scene) {
		s.Intake.Config.Replace(&config.Config{Trusted: map[string][]string{"slack": {"USAM"}}})
		asked := must(s.Intake.Submit(t.Context(), channel.Event{
			Source: "slack", Kind: record.KindMessage, Author: "USAM", Gate: record.Wake, Thread: channel.Thread{Key: "topic:deploys"},
		}))
		wish := Wish{Text: "Look.", Cron: "0 9 29 2 *"}
		must(s.add(must(forTrigger(s.read(), agent.Agent{ID: "router"}, asked.ID, wish)), wish))
		s.oversleep()
		s.tick()
		s.readMail()
		s.Intake.Config.Replace(new(config.Config))
		if s.oversleep(); len(s.tick()) != 1 || len(s.live()) > 0 {
			t.Errorf("it made %d runs, and left %+v", len(s.tick()), s.live())
		}
	})
}

func TestATokensScheduleEndsWithItsPerson(t *testing.T) {
	onBoth(t, func(t *testing.T, s scene) {
		storetest.Write(t, s.DB, func(tx *store.Tx) error {
			must(access.NotePeople(tx, map[string]config.Person{"sam": {}}))
			for _, name := range []string{"sam", "script"} {
				must(access.Create(tx, access.Order{Name: name, Scopes: []access.Scope{access.Send}}))
			}
			must(access.NotePeople(tx, nil))
			// Tidying up after someone must not bring their schedules back.
			return access.Revoke(tx, "sam")
		})
		for _, name := range []string{"sam", "script"} {
			must(s.add(Schedule{Author: name}, Wish{Text: "Look.", Cron: "0 9 29 2 *"}))
		}
		s.oversleep()
		if runs, live := s.tick(), s.live(); len(runs) != 1 || len(live) != 1 || live[0].Author != "script" {
			t.Errorf("it made %d runs, and left %+v", len(runs), live)
		}
	})
}
