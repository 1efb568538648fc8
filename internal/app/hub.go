// Package app joins Earshot's parts, and does nothing else.
//
// [StartHub] wires the hub, one feature to a function. [Up] adds a runner in the
// same process, through the same interface that the network link implements.
package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"

	"earshot/internal/config"
	"earshot/internal/datadir"
	"earshot/internal/footprint"
	"earshot/internal/hub/access"
	"earshot/internal/hub/agent"
	"earshot/internal/hub/api"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/console"
	"earshot/internal/hub/intake"
	"earshot/internal/hub/model/providers"
	"earshot/internal/hub/ops/storage"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/schedule"
	"earshot/internal/hub/store"
	"earshot/internal/hub/switchboard"
	"earshot/internal/redact"
	"earshot/internal/secret"
)

// Options says how to start.
type Options struct {
	Config *config.Config
	// Load reads Config anew, for a reload.
	Load   func() (*config.Config, error)
	Data   datadir.Dir
	Listen string
	// Database is a postgres:// URL, or empty for SQLite in the data folder.
	Database string
	// Workspace and Model are the flags of those names.
	Workspace, Model string
	// Secrets gains every secret that the process learns, for its log to hide.
	Secrets *redact.Set
	// Models, if set, stands in for the configured providers.
	Models agent.Models
}

// A Hub is a running hub.
type Hub struct {
	// URL is where the API answers, and Token is the owner's.
	URL, Token string

	Options
	// live is the configuration in force. Options.Config stays the one that the hub started with.
	live     *config.Live
	resolver *secret.Resolver
	db       *store.DB
	people   *access.Directory
	catalog  *providers.Catalog
	intake   *intake.Intake
	runners  *runners.Registry
	api      *api.Server
	board    *switchboard.Board
	clock    *schedule.Clock
	reloader *reloader
	agents   agents
	listener *api.Listener
	console  *console.Console

	// tasks run in the background until the hub stops; closers run after them.
	tasks   []func(context.Context) error
	closers []func() error
	stop    context.CancelFunc
	done    chan struct{}
	err     error
}

// StartHub starts a hub with no runner of its own. It is serving when this returns.
func StartHub(ctx context.Context, options Options) (*Hub, error) {
	return start(ctx, options)
}

func start(ctx context.Context, options Options, extra ...func(*Hub, context.Context) error) (*Hub, error) {
	h := &Hub{Options: options, live: config.NewLive(options.Config)}
	steps := append([]func(*Hub, context.Context) error{
		(*Hub).openData, (*Hub).openStore, (*Hub).wireSeal, (*Hub).wireCore, (*Hub).listen,
		(*Hub).wireMemory, (*Hub).wireApprovals, (*Hub).wireChannels, (*Hub).wireSchedules,
		(*Hub).wireCluster, (*Hub).wireMCP, (*Hub).wireConsole, (*Hub).wireVia, (*Hub).wireAgents, (*Hub).wireReload,
	}, extra...)
	takeBack := h.Data.LendRoom()
	for _, step := range append(steps, (*Hub).announce) {
		if err := step(h, ctx); err != nil {
			takeBack()
			return nil, errors.Join(err, h.close())
		}
	}
	takeBack()
	if err := h.db.HoldCheckpoints(ctx, false); err != nil {
		return nil, errors.Join(err, h.close())
	}
	h.background(footprint.TrimAtRest)
	h.runTasks(ctx)
	return h, nil
}

// runTasks starts the tasks. Once one fails or stop is called, the rest end and the hub closes.
func (h *Hub) runTasks(ctx context.Context) {
	h.done = make(chan struct{})
	ctx, h.stop = context.WithCancel(context.WithoutCancel(ctx))
	group, ctx := errgroup.WithContext(ctx)
	for _, task := range h.tasks {
		group.Go(func() error {
			if err := task(ctx); ctx.Err() == nil {
				return err
			}
			return nil
		})
	}
	go func() {
		h.err = errors.Join(group.Wait(), h.close())
		close(h.done)
	}()
}

func (h *Hub) openData(ctx context.Context) (err error) {
	if h.Data, err = h.Data.Abs(); err != nil {
		return err
	}
	unlock, err := h.Data.Lock()
	if err != nil {
		return err
	}
	h.closers = append(h.closers, unlock)
	if h.Token, err = h.Data.OwnerToken(); err != nil {
		return fmt.Errorf("keep the owner's token: %w", err)
	}
	h.Secrets.Add("EARSHOT_TOKEN", h.Token)
	h.resolver = h.learnSecrets(ctx)
	return nil
}

func (h *Hub) openStore(ctx context.Context) (err error) {
	if h.db, err = storage.OpenForHub(ctx, h.Data, h.Database, h.Secrets); err != nil {
		return err
	}
	h.closers = append(h.closers, h.db.Close)
	if err := h.db.HoldCheckpoints(ctx, true); err != nil {
		return err
	}
	return storage.Join(ctx, h.db, h.Data, h.Token, h.Config.Callbacks)
}

// storePeople comes before a configuration is in force. It returns the tokens that lapse by it.
func (h *Hub) storePeople(ctx context.Context, cfg *config.Config) (lapsed []string, err error) {
	return store.Write(ctx, h.db, func(tx *store.Tx) ([]string, error) {
		if err := store.SetNames(tx, cfg.People); err != nil {
			return nil, err
		}
		return access.NotePeople(tx, cfg.People)
	})
}

func (h *Hub) wireCore(ctx context.Context) (err error) {
	if h.catalog, err = providers.New(h.Config, h.Model, h.resolver.Resolve); err != nil {
		return err
	}
	h.catalog.Config = h.live
	if h.Models == nil {
		h.Models = h.catalog
	}
	h.db.CodeHosts = channelNames(func(c channel.Definition) bool { return c.NumberedThreads })
	h.people = access.NewDirectory(h.live)
	// A hub on a full disk must still start.
	if lapsed, err := h.storePeople(ctx, h.Config); err != nil {
		slog.Warn("people keep their earlier names and tokens until the next start or reload", "error", err)
	} else if len(lapsed) > 0 {
		slog.Warn("these tokens are refused, as their holders are no longer under [people]", "tokens", lapsed)
	}
	h.intake = &intake.Intake{DB: h.db, People: h.people, Secrets: h.Secrets, Config: h.live}
	h.runners = &runners.Registry{DB: h.db}
	h.intake.Runner = h.runners.Get
	tokens := &access.Tokens{DB: h.db, People: h.people, OwnerToken: h.Token}
	h.api = api.New(api.Options{
		DB: h.db, Intake: h.intake, Runners: h.runners, Models: h.modelNames, Tokens: tokens,
	})
	return nil
}

// listen takes the port early, so that other features know the hub's address.
func (h *Hub) listen(context.Context) (err error) {
	if h.listener, err = api.Listen(h.Listen, h.Config.Hub); err != nil {
		return err
	}
	h.URL, h.closers = h.listener.URL, append(h.closers, h.listener.Close)
	h.tasks = append(h.tasks, func(ctx context.Context) error { return h.listener.Serve(ctx, h.api) })
	return nil
}

// announce tells clients on this machine where the hub is.
func (h *Hub) announce(context.Context) error {
	h.closers = append(h.closers, func() error { return os.RemoveAll(h.Data.Path(datadir.URL)) })
	return h.Data.Write(datadir.URL, h.URL)
}

// background adds a task that cannot fail.
func (h *Hub) background(task func(context.Context)) {
	h.tasks = append(h.tasks, func(ctx context.Context) error {
		task(ctx)
		return nil
	})
}

// Done closes once the hub has stopped, whether asked to or not.
func (h *Hub) Done() <-chan struct{} { return h.done }

// Stop drains the API, then lets go of every agent and runner, and returns once
// the hub is closed. Jobs go on.
func (h *Hub) Stop() error {
	h.listener.Drain(h.Config.Hub.Drain.Duration, h.done)
	h.stop()
	<-h.done
	return h.err
}

func (h *Hub) close() (err error) {
	for _, closer := range slices.Backward(h.closers) {
		err = errors.Join(err, closer())
	}
	return err
}
