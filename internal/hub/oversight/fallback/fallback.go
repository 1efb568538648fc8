// Package fallback moves an agent to another model while its own stays down.
//
// The change of model starts a fresh conversation from the store, as any does,
// so a task goes on where it was and no provider's blocks reach another.
package fallback

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"earshot/internal/config"
	"earshot/internal/hub/agent"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/model"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
)

// A model is down once this many calls in a row have failed over at least this
// long; many agents hit by one blip do not count. It is tried again after rest.
const (
	failuresToFall = 3
	shortestOutage = 2 * time.Second
	rest           = 5 * time.Minute
)

// longRetry is a Retry-After that is not waited out while another model is up.
const longRetry = 30 * time.Second

// FellBack is the alert that a fall-back model has taken over.
const FellBack outbox.AlertKind = "fell_back"

// A Switch keeps this hub's view of which models are down.
type Switch struct {
	DB     *store.DB
	Config *config.Live
	Models agent.Models

	mu      sync.Mutex
	outages map[string]outage
}

type outage struct {
	failures       int
	began, retryAt time.Time
}

// Wrap is the [agent.Wrapper] that gives an agent the first of its models that is not down.
func (s *Switch) Wrap(ctx context.Context, a agent.Agent, chosen *model.Model) (*model.Model, error) {
	others, err := s.fallbacks(ctx, a)
	if err != nil || len(others) == 0 {
		return chosen, err
	}
	names := append([]string{chosen.Name}, others...)
	if name, _ := s.choose(names); name != chosen.Name {
		if chosen, err = s.Models.Open(ctx, name); err != nil {
			return nil, err
		}
	}
	return s.watched(chosen, names), nil
}

func (s *Switch) fallbacks(ctx context.Context, a agent.Agent) ([]string, error) {
	if !a.IsWorker() {
		return s.Config.Now().Router.Fallback, nil
	}
	w, err := crew.Get(s.DB.Read(ctx), a.ID)
	return s.Config.Now().Profile(w.Profile).Fallback, err
}

// choose takes turns among the models when all of them are down.
func (s *Switch) choose(names []string) (name string, up bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(names, func(name string) bool { return !s.outages[name].retryAt.After(time.Now()) }); i >= 0 {
		return names[i], true
	}
	return slices.MinFunc(names, func(a, b string) int { return s.outages[a].retryAt.Compare(s.outages[b].retryAt) }), false
}

func (s *Switch) watched(inner *model.Model, names []string) *model.Model {
	return inner.Through(func(ctx context.Context, req model.Request) (model.Answer, error) {
		answer, err := inner.Complete(ctx, req)
		if err != nil && model.FaultOf(err) != model.Outage {
			return answer, err
		}
		if began, fell := s.note(inner.Name, err); fell {
			s.tellOwner(ctx, inner.Name, began, err)
		}
		if next, up := s.choose(names); err != nil && up && next != inner.Name {
			// The wait that this provider asked for does not bind the next one.
			return answer, &agent.Wait{For: mailbox.ForFallback, Problem: err.Error(), Until: time.Second}
		}
		return answer, err
	})
}

// note records how a call went, and reports whether the model now counts as down.
func (s *Switch) note(name string, failure error) (began time.Time, down bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if failure == nil {
		delete(s.outages, name)
		return began, false
	}
	o, now := s.outages[name], time.Now()
	if o.failures++; o.failures == 1 {
		o.began = now
	}
	wasDown := o.retryAt.After(now)
	if failed, ok := errors.AsType[*model.Error](failure); ok && failed.RetryAfter >= longRetry {
		o.retryAt = now.Add(max(rest, failed.RetryAfter))
	} else if o.failures >= failuresToFall && now.Sub(o.began) >= shortestOutage {
		o.retryAt = now.Add(rest)
	}
	if s.outages == nil {
		s.outages = map[string]outage{}
	}
	s.outages[name] = o
	return o.began, !wasDown && o.retryAt.After(now)
}

func (s *Switch) tellOwner(ctx context.Context, name string, began time.Time, cause error) {
	err := s.DB.Write(ctx, func(tx *store.Tx) error {
		return outbox.TellOwner(tx, FellBack, name+began.UTC().Format("2006-01-02T15"),
			"%s stays down, so work moves to its fall-back. It is tried again in five minutes, or when its provider allows. "+
				"The last error: %v", name, cause)
	})
	if err != nil {
		slog.Warn("could not tell the owner of a fall-back", "model", name, "error", err)
	}
}
