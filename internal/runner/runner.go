// Package runner is the side of Earshot that holds the code and runs commands.
//
// Call [Reexec] first in main, then [Open]. A [Runner] implements [link.Runner]:
// its jobs are confined and outlive it, and nothing that it returns holds a known
// secret.
package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"earshot/internal/config"
	"earshot/internal/datadir"
	"earshot/internal/link"
	"earshot/internal/redact"
	"earshot/internal/runner/confine"
	"earshot/internal/runner/fetch"
	"earshot/internal/runner/mcpclient/journal"
	"earshot/internal/runner/sandbox"
	"earshot/internal/runner/supervise"
	"earshot/internal/runner/via"
	"earshot/internal/runner/workspace"
	"earshot/internal/secret"
	"earshot/internal/sleep"
)

// Options is what a [Runner] needs.
type Options struct {
	Config *config.Config
	// DataDir is Earshot's data folder. The runner keeps to "runner" in it.
	DataDir string
	// Workspace is the --workspace flag, and may be empty.
	Workspace string
	// Resolver reads the credentials, so that their values can be hidden.
	Resolver *secret.Resolver
	// Secrets has the values to hide. Those added later count from then on.
	Secrets *redact.Set
	// HubPorts are closed to jobs, as a hub may be on this machine.
	HubPorts []int
	// OwnHub says that the hub is in this process, so that its owner is this
	// runner's user. No other hub can allow a host for good.
	OwnHub bool
	// LeaseLife is how long placeholders last unrenewed, 10 minutes by default.
	LeaseLife time.Duration

	// only is set for a [Trial].
	only *confine.OnlyHost
}

// A Runner serves one data folder.
type Runner struct {
	options Options
	// config follows reloads, and is read for what they change. The rest is read from options.
	config   *config.Live
	editions editions
	// startedIn is the current folder, if that was the workspace for want of any other.
	startedIn string

	lock       *flock.Flock
	workspaces *workspace.Manager
	jobs       *supervise.Spool
	// scripts are the runner's own jobs, which the hub never sees. Their folder is "chores".
	scripts  *supervise.Spool
	confiner *confine.Confiner
	held     *heldJobs
	holders  jobHolders
	leaks    leaks
	previews previews

	// modelCalls are made for the hub. Transports maps a provider's name to its *broker.Transport.
	modelCalls via.Calls
	transports sync.Map

	// calls are the jobs that run on MCP servers, and not in the spool.
	calls   *journal.Journal
	servers serverPool
	// claims orders a call's start, a stop that may come before it, and Close.
	claims sync.Mutex

	life  context.Context
	stop  context.CancelCauseFunc
	tasks sync.WaitGroup
}

var _ link.Runner = (*Runner)(nil)

// Reexec does a helper process's work and exits, if that is what this process
// was started for. Call it first in main and in TestMain.
func Reexec() {
	confine.Reexec()
	supervise.Reexec()
	fetch.Reexec()
	reexecTerminal()
}

// Open starts a runner, and finds the jobs of an earlier one again.
func Open(options Options) (*Runner, error) {
	sources, err := findSources(options.Config, options.Workspace)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Join(options.DataDir, "runner"), 0o700); err != nil {
		return nil, fmt.Errorf("make the data folder: %w", err)
	}
	if options.DataDir, err = realPath(options.DataDir); err != nil {
		return nil, err
	}
	r := &Runner{options: options, config: config.NewLive(options.Config)}
	if options.Workspace == "" && namesNoFolder(options.Config) {
		r.startedIn = sources[0].Path
	}
	if r.lock, err = takeLock(options.DataDir); err != nil {
		return nil, err
	}
	r.life, r.stop = context.WithCancelCause(context.Background())
	r.servers.open = map[string]*openServer{}
	if err := r.open(filepath.Join(options.DataDir, "runner"), sources); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// takeLock waits a little, because a runner that was killed while it forked
// leaves its lock with the child for a moment.
func takeLock(dataDir string) (*flock.Flock, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	lock := flock.New(lockPath(dataDir))
	switch _, err := lock.TryLockContext(ctx, 10*time.Millisecond); {
	case errors.Is(err, context.DeadlineExceeded):
		return nil, fmt.Errorf("another Earshot is using %s; stop it, or choose another folder with --data", dataDir)
	case err != nil:
		return nil, fmt.Errorf("lock the data folder: %w", err)
	}
	return lock, nil
}

func lockPath(dataDir string) string { return filepath.Join(dataDir, "runner", "lock") }

func (r *Runner) open(dir string, sources []workspace.Source) (err error) {
	if r.jobs, err = supervise.Open(filepath.Join(dir, "spool")); err != nil {
		return err
	}
	if r.scripts, err = supervise.Open(filepath.Join(dir, "chores")); err != nil {
		return err
	}
	if err := r.dropOldScripts(); err != nil {
		return err
	}
	if r.calls, err = journal.Open(journal.Options{Dir: filepath.Join(dir, "mcp"), Scrub: r.scrubOutput, Touch: r.jobs.Touch}); err != nil {
		return err
	}
	if r.held, err = openHeld(filepath.Join(dir, "held"), r.jobs, r.started); err != nil {
		return err
	}
	r.confiner, err = confine.Open(confine.Options{
		Workspaces: pathsOf(sources), LeaseLife: r.options.LeaseLife, Only: r.options.only,
		Config: r.options.Config, DataDir: r.options.DataDir, Dir: dir, HubPorts: r.options.HubPorts,
		Resolver: r.options.Resolver, Secrets: r.options.Secrets, Live: r.leaseHolders,
	})
	if err != nil {
		return err
	}
	// Bubblewrap needs no annex: it shows a clone under another path.
	annex, err := datadir.Dir(r.options.DataDir).OpenAnnex(r.confiner.Report().Kind != sandbox.Bubblewrap)
	if err != nil {
		return err
	}
	r.workspaces, err = workspace.Open(workspace.Options{
		Dir: dir, DataDir: r.options.DataDir, Annex: annex, Secrets: r.options.Secrets,
		Run: r.runScript, Found: r.noteLeaks, Busy: r.busy,
	}, workspace.Layout{Sources: sources, Hidden: r.confiner.Hidden()})
	if err != nil {
		return err
	}
	r.noteUse()
	r.followSecrets(r.life)
	r.resumeCalls()
	r.tasks.Go(func() { r.watchBroker(r.life) })
	r.tasks.Go(func() { r.sweepHeld(r.life) })
	return nil
}

// Close lets go of the data folder. Running jobs go on, and so do tasks on remote
// MCP servers.
func (r *Runner) Close() error {
	r.claims.Lock()
	r.stop(journal.ErrSuspended)
	r.claims.Unlock()
	r.tasks.Wait()
	r.servers.closeAll()
	var err error
	if r.workspaces != nil {
		err = r.workspaces.Close()
	}
	for _, spool := range []*supervise.Spool{r.jobs, r.scripts} {
		if spool != nil {
			spool.Close()
		}
	}
	if r.confiner != nil {
		err = errors.Join(err, r.confiner.Close())
	}
	return errors.Join(err, r.lock.Close())
}

// Describe implements [link.Runner].
func (r *Runner) Describe(ctx context.Context) (link.Info, error) {
	c := r.options.Config
	info := link.Info{
		Name: cmp.Or(c.Runner.Name, "local"), Priority: c.Runner.Priority, MaxJobs: c.Runner.MaxJobs,
		Workspaces: r.workspaces.Describe(ctx), NamedJobs: []link.NamedJob{},
	}
	for i, described := range info.Workspaces {
		info.Workspaces[i].Services = r.services(described.Name)
	}
	info.Credentials, _ = r.offered(ctx) // a job is told if the broker is away
	report := r.confiner.Report()
	info.Sandbox = string(report.Kind)
	for _, gap := range report.Gaps {
		info.SandboxGaps = append(info.SandboxGaps, r.workspaces.Sanitize(gap))
	}
	for _, name := range slices.Sorted(maps.Keys(c.Jobs)) {
		job := c.Jobs[name]
		command, _ := r.options.Secrets.Scrubber().String(job.Command)
		info.NamedJobs = append(info.NamedJobs, link.NamedJob{
			Name: name, Description: job.Description, Command: command, Timeout: job.Timeout.Duration, Ask: job.Asks(),
		})
	}
	return info, ctx.Err()
}

// Watch implements [link.Runner]. After Close it answers [link.ErrAway].
func (r *Runner) Watch(ctx context.Context, since string) (link.State, error) {
	state, changed, err := r.state(since)
	if err != nil || state.Version != since {
		return r.withOutside(ctx, state), err
	}
	if !sleep.On(ctx, changed, link.WatchLimit) {
		return link.State{}, ctx.Err()
	}
	state, _, err = r.state(since)
	return r.withOutside(ctx, state), err
}

// refusal readies an error for the hub.
func (r *Runner) refusal(err error) error {
	if err == nil {
		return nil
	}
	known := []error{link.ErrAway, link.ErrFull, link.ErrStale, link.ErrUnknownOutcome, context.Canceled, context.DeadlineExceeded}
	for _, kept := range known {
		if errors.Is(err, kept) {
			return kept
		}
	}
	return errors.New(r.workspaces.Sanitize(err.Error()))
}
