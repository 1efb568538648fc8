// Package confine joins the sandbox, the broker and the user's toolchains.
//
// Call [Reexec] first in main, then [Open]. [Confiner.Command] turns a program
// into one that sees only its own folders, holds placeholders in place of keys,
// and has the broker and the listed services as its only ways out.
package confine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"earshot/internal/config"
	"earshot/internal/datadir"
	"earshot/internal/link"
	"earshot/internal/redact"
	"earshot/internal/runner/broker"
	"earshot/internal/runner/oauth"
	"earshot/internal/runner/sandbox"
	"earshot/internal/runner/toolchain"
	"earshot/internal/runner/toolchain/gocache"
	"earshot/internal/secret"
)

// Options is what a [Confiner] needs.
type Options struct {
	Config *config.Config
	// DataDir is hidden from commands. Dir, which lies in it, is this Confiner's own.
	DataDir, Dir string
	// Workspaces are the real paths of the folders that commands may write in place.
	// Open takes what lies in them off this process's PATH, or a command could
	// plant a git there that then runs unconfined.
	Workspaces []string
	// HubPorts are closed to commands, even where other loopback ports are not.
	HubPorts []int
	Resolver *secret.Resolver
	Secrets  *redact.Set
	// Live returns the holders whose commands still run, to renew their leases.
	Live func() []string
	// LeaseLife replaces that of [broker.Options].
	LeaseLife time.Duration
	// Only, if set, is all that the broker reaches, and no tool but Go is asked for its settings.
	Only *OnlyHost
}

// A Confiner is safe for concurrent use.
type Confiner struct {
	// Broker is the one in this process, or the one that [broker] names.
	Broker broker.Control

	options Options
	// sandbox is nil if refusal says why none works.
	sandbox *sandbox.Sandbox
	refusal error
	tools   *toolchain.Set
	hidden  atomic.Pointer[[]string]
	leases  leases
	traces  brokerTraces
	// roots maps a list of certificate files to their content, and bundles that to a file for jobs.
	roots, bundles sync.Map
	seedGo         sync.Once

	life context.Context
	end  context.CancelFunc
}

// Reexec does a helper process's work and exits, if this process is one.
func Reexec() {
	sandbox.Reexec()
	gocache.Reexec()
}

// Open proves the sandbox and starts the broker. It succeeds with no working
// sandbox too, and each command is then refused.
func Open(options Options) (*Confiner, error) {
	c := &Confiner{options: options, tools: toolchain.New(os.Environ())}
	if options.Only != nil {
		c.tools = toolchain.Offline(append(os.Environ(), "GOPROXY=https://"+options.Only.Host, "GOSUMDB=off"))
	}
	c.leases.known, c.leases.kept = map[string]grant{}, map[string]int{}
	c.hidden.Store(new([]string))
	c.Guard(options.Config, options.Workspaces)
	var err error
	if c.Broker, err = openBroker(options); err != nil {
		return nil, err
	}
	c.life, c.end = context.WithCancel(context.Background())
	c.sandbox, c.refusal = sandbox.Choose(c.life, string(options.Config.Sandbox), options.Dir)
	if c.refusal != nil && !errors.Is(c.refusal, sandbox.ErrUnavailable) {
		return nil, errors.Join(c.refusal, c.Close())
	} else if c.refusal != nil {
		slog.Warn(c.refusal.Error())
	}
	if program, err := os.Executable(); err == nil {
		c.tools.ShareGoCache(program, filepath.Join(options.DataDir, "runner", "go-build"))
	}
	c.tools.Remember(filepath.Join(options.DataDir, "runner", "tools"))
	c.tools.Warm()
	go c.keepLeases()
	if options.Config.Broker.Socket != "" {
		c.followBroker()
	}
	return c, nil
}

// Guard hides a configuration's secret files from every later command, and distrusts the programs
// in [Options.Workspaces]. What an earlier call guarded stays so.
func (c *Confiner) Guard(cfg *config.Config, workspaces []string) {
	hidden := slices.Concat(*c.hidden.Load(), hiddenPaths(cfg, c.options.DataDir))
	slices.Sort(hidden)
	c.hidden.Store(new(slices.Compact(hidden)))
	// No command is given a folder that holds the home folder.
	writable := slices.DeleteFunc(slices.Clone(workspaces), func(dir string) bool {
		return strings.HasPrefix(os.Getenv("HOME")+"/", strings.TrimSuffix(dir, "/")+"/")
	})
	_ = os.Setenv("PATH", c.tools.Distrust(writable)) // Its parts come from the environment, so they are valid there.
}

func openBroker(o Options) (broker.Control, error) {
	if remote := o.Config.Broker; remote.Socket != "" {
		token, err := o.Resolver.Resolve(context.Background(), remote.Token)
		if err != nil {
			return nil, fmt.Errorf("read the token in [broker]: %w", err)
		}
		return broker.NewClient(remote.Socket, token), nil
	}
	options := broker.Options{
		Credentials: o.Config.Credentials, StateDir: filepath.Join(o.Dir, "broker"),
		Resolve: o.Resolver.Resolve, Secrets: o.Secrets, LeaseLife: o.LeaseLife, CacheSize: o.Config.Runner.PackageCacheMB << 20,
		Logins: oauth.NewStore(o.Resolver, o.Secrets),
	}
	if o.Only != nil {
		o.Only.restrict(&options)
	}
	return broker.Open(options)
}

// ProxyDir is the folder of the proxy's socket, for a broker whose control socket
// is at this path. Both sides derive it, since a container has paths of its own.
func ProxyDir(controlSocket string) string {
	return filepath.Join(filepath.Dir(controlSocket), "proxy")
}

// Close stops a broker in this process. Commands go on, and so do their leases
// if a Confiner is opened on the same folder in time.
func (c *Confiner) Close() error {
	c.end()
	if own, ok := c.Broker.(*broker.Broker); ok {
		return own.Close()
	}
	return nil
}

// Report says what the sandbox does. Its kind is [link.NoSandbox] if none works.
func (c *Confiner) Report() sandbox.Report {
	if c.sandbox == nil {
		return sandbox.Report{Kind: link.NoSandbox, Gaps: []string{c.refusal.Error()}}
	}
	return c.sandbox.Describe()
}

// Hidden returns the real paths that no command may read, for other ways to
// files to keep to.
func (c *Confiner) Hidden() []string {
	var paths []string
	for _, path := range slices.Concat(*c.hidden.Load(), sandbox.PrivatePaths()) {
		// The file may be made later, so its folder's real path counts too.
		dir, _ := filepath.EvalSymlinks(filepath.Dir(path))
		real, _ := filepath.EvalSymlinks(path)
		paths = append(paths, real, filepath.Join(dir, filepath.Base(path)))
	}
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return !filepath.IsAbs(path) || path == "/" })
}

// hiddenPaths returns Earshot's own files, and each that holds a secret.
func hiddenPaths(c *config.Config, dataDir string) []string {
	given := []string{dataDir, config.DefaultDataDir(), c.Path, config.DefaultPath(), c.Broker.Socket}
	given = append(given, filepath.Join(dataDir, datadir.Annex), datadir.Annexes())
	for _, reference := range c.References() {
		if file, ok := strings.CutPrefix(reference, "file:"); ok {
			if rest, ok := strings.CutPrefix(file, "~/"); ok {
				file = filepath.Join(os.Getenv("HOME"), rest)
			}
			given = append(given, file)
		}
	}
	var paths []string
	for _, path := range given {
		if absolute, err := filepath.Abs(path); err == nil && path != "" {
			paths = append(paths, absolute)
		}
	}
	return paths
}
