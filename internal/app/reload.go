package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"earshot/internal/config"
	"earshot/internal/hub/api"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/model/providers"
	"earshot/internal/hub/oversight/spend"
	"earshot/internal/hub/store"
	"earshot/internal/record"
	"earshot/internal/runner"
	"earshot/internal/secret"
)

// The tables that a reload does not simply apply. All others are the hub's, which reads them at each use.
var (
	// A hub and a runner read these once, as they start.
	hubFixed    = []string{"providers", "callbacks", "hub"}
	runnerFixed = []string{"providers", "sandbox", "broker", "runner", "jobs", "credentials", "mcp"}
	// A runner follows these, and a hub does not read the first two.
	runnerLive = []string{"workspace", "workspaces", "limits"}
)

// A reloader puts the configuration's file in force again, in a process that has a hub, a runner or both.
type reloader struct {
	Options
	live     *config.Live
	resolver *secret.Resolver
	hub      *Hub
	runner   *runner.Runner
	mu       sync.Mutex
}

func (h *Hub) wireReload(context.Context) error {
	h.reloader = &reloader{Options: h.Options, live: h.live, resolver: h.resolver, hub: h}
	h.api.AddReload(h.reloader.reload)
	return nil
}

// reload does all that can fail before it changes anything.
func (r *reloader) reload(ctx context.Context, onlyFile string) (done api.Reloaded, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	ctx, before := context.WithoutCancel(ctx), r.live.Now()
	if done.File, err = filepath.Abs(before.Path); err != nil {
		return done, err
	}
	if onlyFile != "" && !config.SameFile(onlyFile, done.File) {
		return done, record.Conflict("it reads another file, %s", done.File)
	}
	written, err := r.read(ctx, before)
	if err != nil {
		return done, r.refuse(err)
	}
	next := written.Keeping(before, r.fixed())
	var workspaces runner.Reload
	if r.runner != nil {
		if workspaces, err = r.runner.PlanReload(next); err != nil {
			return done, r.refuse(err)
		}
	}
	if r.hub != nil {
		if err := r.checkModels(written, next); err != nil {
			return done, r.refuse(err)
		}
		if done.Notes, err = r.hub.storeAhead(ctx, next); record.Refused(err) {
			return done, r.refuse(fmt.Errorf("%s: a schedule cannot be stored: %w", next.Path, err))
		} else if err != nil {
			return done, err
		}
	}

	if r.runner != nil {
		workspaces.Apply(ctx)
	}
	r.live.Replace(next)
	if done.Notes = append(done.Notes, workspaces.Notes...); r.hub != nil {
		done.Notes = append(done.Notes, r.hub.follow(ctx, before, next)...)
	}
	r.sort(&done, before, written)
	slog.Info("reloaded the configuration", "applied", done.Applied, "needs_restart", done.Restart)
	return done, nil
}

// read loads the file, and has its secrets hidden whether or not it comes into force.
func (r *reloader) read(ctx context.Context, before *config.Config) (*config.Config, error) {
	// Either would pass for an empty file, and so remove everything.
	if info, err := os.Stat(before.Path); err == nil && !info.Mode().IsRegular() || err != nil && len(before.Lines) > 0 {
		return nil, fmt.Errorf("%s is gone, or is no plain file; put it back, or write an empty one to remove all that it set", before.Path)
	}
	if r.Load == nil {
		return nil, errors.New("this Earshot reads no configuration")
	}
	written, err := r.Load()
	if err == nil {
		r.resolver.Relearn(ctx, written.References())
	}
	return written, err
}

func (r *reloader) refuse(cause error) error {
	text, _ := r.Secrets.Scrubber().String(cause.Error())
	slog.Warn("the configuration was not reloaded", "error", text)
	return record.Invalid("%s\nNothing was applied, and the earlier configuration stays in force.", text)
}

func (r *reloader) checkModels(written, next *config.Config) error {
	if _, err := providers.New(written, r.Model, r.resolver.Resolve); err != nil {
		return err
	}
	if _, err := providers.New(next, r.Model, r.resolver.Resolve); err != nil {
		return fmt.Errorf("a model is named whose provider is new in %s, and a change to [providers] needs a restart", written.Where("providers"))
	}
	return nil
}

func (r *reloader) fixed() (tables []string) {
	if r.hub != nil {
		tables = append(tables, hubFixed...)
	}
	if r.runner != nil {
		tables = append(tables, runnerFixed...)
	}
	return tables
}

// sort says what became of each section that changed.
func (r *reloader) sort(done *api.Reloaded, before, written *config.Config) {
	done.Applied, done.Restart, done.Elsewhere, done.Notes = []string{}, []string{}, []string{}, append([]string{}, done.Notes...)
	for _, section := range before.Changed(written) {
		list := &done.Applied
		switch {
		case config.Under(section, r.fixed()):
			list = &done.Restart
		case r.runner != nil && !slices.Equal(before.PushBranches[section], written.PushBranches[section]):
		case r.hub == nil && !config.Under(section, runnerLive),
			r.runner == nil && config.Under(section, slices.Concat(runnerFixed, runnerLive[:2])):
			list = &done.Elsewhere
		}
		*list = append(*list, section)
	}
}

// storeAhead writes what must be in the store before a configuration comes into force, and returns notes for the owner.
func (h *Hub) storeAhead(ctx context.Context, next *config.Config) (notes []string, err error) {
	if err := h.clock.Configure(ctx, next.Schedules); err != nil {
		return nil, err
	}
	lapsed, err := h.storePeople(ctx, next)
	for _, name := range lapsed {
		notes = append(notes, fmt.Sprintf("The token %s is refused until people.%[1]s is back, or the token is replaced.", name))
	}
	return notes, err
}

// follow brings along what does not read the configuration at each use, and returns notes for the owner.
func (h *Hub) follow(ctx context.Context, before, now *config.Config) (notes []string) {
	notes = h.board.Configure(ctx, h.channelPlans(now))
	err := h.db.Write(ctx, func(tx *store.Tx) error {
		err := mailbox.Hasten(tx, mailbox.ForProvider)
		if before.Limits == now.Limits {
			return err
		}
		return errors.Join(err, spend.Recheck(tx))
	})
	if err != nil {
		notes = append(notes, "Work that waits at a cap could not be woken; `earshot resume` does that.")
	}
	if h.db.Shared() {
		notes = append(notes, "Each other hub of this database keeps its configuration until it is reloaded too.")
	}
	return notes
}
