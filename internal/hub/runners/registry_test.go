package runners

import (
	"context"
	"errors"
	"strings"
	"testing"

	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/link"
	"earshot/internal/record"
)

// stub is a runner whose Diff waits to be cancelled.
type stub struct {
	link.Runner
	info             link.Info
	began, cancelled chan struct{}
}

func newStub(name string) *stub {
	return &stub{info: link.Info{Name: name}, began: make(chan struct{}, 1), cancelled: make(chan struct{}, 1)}
}

func (s *stub) Describe(context.Context) (link.Info, error) { return s.info, nil }
func (s *stub) StopJob(context.Context, string) error       { return link.ErrStale }

func (s *stub) Watch(ctx context.Context, _ string) (link.State, error) {
	<-ctx.Done()
	return link.State{}, ctx.Err()
}

func (s *stub) Diff(ctx context.Context, _ string) (link.Patch, error) {
	s.began <- struct{}{}
	<-ctx.Done()
	s.cancelled <- struct{}{}
	return link.Patch{}, ctx.Err()
}

type served struct {
	*Connection
	ended chan struct{}
	leave func()
}

func connect(t *testing.T, r *Registry, runner link.Runner, caller Caller) served {
	t.Helper()
	c, err := r.Admit(t.Context(), runner, caller)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan struct{})
	go func() {
		_ = c.Serve(ctx)
		close(ended)
	}()
	leave := func() { cancel(); <-ended }
	t.Cleanup(leave)
	return served{c, ended, leave}
}

func TestARunnerReplacesItselfAndNoOther(t *testing.T) {
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		r, own := &Registry{DB: db}, Caller{"secret", "laptop"}
		dead, fresh := connect(t, r, newStub("build"), own), newStub("build")
		live := connect(t, r, fresh, own)
		<-dead.ended
		if got, err := r.Get("build"); got != link.Runner(fresh) {
			t.Errorf("got %v, %v", got, err)
		}
		for _, other := range []Caller{{"other", "laptop"}, {"secret", "other"}, {}} {
			if _, err := r.Admit(t.Context(), newStub("build"), other); err == nil {
				t.Errorf("%v took the name", other)
			}
		}
		live.leave()
		if _, err := r.Admit(t.Context(), newStub("build"), Caller{"other", "laptop"}); !errors.Is(err, record.ErrConflict) {
			t.Errorf("while the runner is away, another gets %v", err)
		}
		if _, err := r.Admit(t.Context(), newStub("a\nb"), own); !errors.Is(err, record.ErrInvalid) {
			t.Errorf("a bad name gets %v", err)
		}
		if again := connect(t, r, newStub(unnamed), Caller{"secret", "rotated"}); again.Name != "build" {
			t.Errorf("with a new token and no name, it is called %q", again.Name)
		}
	})
}

func TestAnotherHubReachesARunnerThroughTheDatabase(t *testing.T) {
	location := storetest.Postgres(t)
	near, far := &Registry{DB: storetest.OpenAt(t, location)}, &Registry{DB: storetest.OpenAt(t, location)}
	runner := newStub("build")
	first := connect(t, far, runner, Caller{"secret", "laptop"})
	remote, err := near.Get("build")
	if err != nil {
		t.Fatal(err)
	}
	if info, err := remote.Describe(t.Context()); info.Name != "build" || !errors.Is(remote.StopJob(t.Context(), ""), link.ErrStale) {
		t.Errorf("got %+v, %v", info, err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		<-runner.began
		stored, err := store.Column[string](near.DB.Read(ctx), `SELECT request FROM relay WHERE outcome IS NULL`)
		if len(stored) != 1 || strings.Contains(stored[0], "an argument") {
			t.Errorf("the database has the requests %q (%v)", stored, err)
		}
	}()
	if _, err := remote.Diff(ctx, "an argument"); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled call gave %v", err)
	}
	<-runner.cancelled

	go func() { <-runner.began; first.leave() }()
	if _, err := remote.Diff(t.Context(), ""); !errors.Is(err, link.ErrAway) {
		t.Errorf("a call that was cut off gave %v", err)
	}
	if _, err := near.Get("build"); !errors.Is(err, link.ErrAway) {
		t.Errorf("after it left: %v", err)
	}
}

func TestARunnerOfADeadHubIsAway(t *testing.T) {
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		for priority, name := range []string{"low", "middle", "high"} {
			runner := newStub(name)
			runner.info.Priority, runner.info.Workspaces = priority, []link.Workspace{{Name: "w", Repos: []string{"Acme/shop"}}}
			if _, err := (&Registry{DB: db}).Admit(t.Context(), runner, Caller{name, name}); err != nil {
				t.Fatal(err)
			}
		}
		if err := db.Exec(t.Context(), `UPDATE runners SET lease_until = now_ms() + CASE WHEN name = 'high' THEN -1 ELSE 600000 END`); err != nil {
			t.Fatal(err)
		}
		if place, err := Pick(db.Read(t.Context()), "", "acme/shop"); place.Runner != "middle" {
			t.Errorf("the work goes to %+v (%v)", place, err)
		}
	})
}

// BenchmarkRelay times a call to a runner that is connected to another hub.
func BenchmarkRelay(b *testing.B) {
	location := storetest.Postgres(b)
	c, err := (&Registry{DB: storetest.OpenAt(b, location)}).Admit(b.Context(), newStub("build"), Caller{})
	if err != nil {
		b.Fatal(err)
	}
	go func() { _ = c.Serve(b.Context()) }()
	remote := relayTo(storetest.OpenAt(b, location), "build")
	for b.Loop() {
		if _, err := remote.Describe(b.Context()); err != nil {
			b.Fatal(err)
		}
	}
}
