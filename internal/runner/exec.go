package runner

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gofrs/flock"

	"earshot/internal/config"
	"earshot/internal/link"
	"earshot/internal/redact"
	"earshot/internal/runner/broker"
	"earshot/internal/runner/confine"
	"earshot/internal/runner/foreground"
	"earshot/internal/runner/workspace"
	"earshot/internal/sleep"
)

// maxExecs is how many programs [Exec] runs at once on one data folder.
const maxExecs = 64

// A Program is what [Exec] runs.
type Program struct {
	Argv []string
	// Env is added to that of a job.
	Env []string
	// Credentials are granted beside the default Worker's, and may name exposed ones too.
	Credentials []string
	// ModelKeys are further credentials, by the names that providers' clients look for.
	ModelKeys map[string]config.Credential
	// Hosts may be reached, and ReadPaths read.
	Hosts, ReadPaths []string
	// Tell shows the user a notice, before the program starts or after its end.
	Tell func(notice string)
}

// Exec runs one program in the workspace itself, confined as a job is, on this
// process's standard streams. It needs no runner and disturbs none. Nobody is
// there to approve, so whatever would be asked is denied.
func Exec(ctx context.Context, options Options, program Program) (exitCode int, err error) {
	var aliases map[string]string
	options.Config, aliases = program.addGrants(*options.Config)
	options.Config.Runner.PackageCacheMB = 0 // Its tools keep their own caches, and each slot would hold another.
	sources, err := findSources(options.Config, cmp.Or(options.Workspace, "."))
	if err != nil {
		return 0, err
	}
	source := sources[0]
	dir, unlock, err := takeExecSlot(&options.DataDir)
	if err != nil {
		return 0, err
	}
	defer func() { _ = unlock() }()
	confiner, err := confine.Open(confine.Options{
		Config: options.Config, DataDir: options.DataDir, Dir: dir, Workspaces: []string{source.Path},
		HubPorts: options.HubPorts, Resolver: options.Resolver, Secrets: options.Secrets,
	})
	if err != nil {
		return 0, err
	}
	defer confiner.Close()

	exposed := func(name string) bool { return options.Config.Credentials[name].Exposed() }
	brokered := func(name string) bool { return !exposed(name) }
	values, err := exposedValues(ctx, options, slices.DeleteFunc(slices.Clone(program.Credentials), brokered))
	if err != nil {
		return 0, err
	}
	learnCredentials(ctx, options, confiner)
	keys := workspace.OpenKeys(source.Path, confiner.Hidden(), options.Secrets)
	masking, err := keys.Masking(ctx)
	if err != nil {
		return 0, err
	}
	holder := "exec_" + strings.ToLower(rand.Text()[:12])
	defer confiner.Keep(holder)()
	command, err := confiner.Command(ctx, confine.Request{
		Argv: program.Argv, Env: slices.Concat(program.Env, values), Aliases: aliases,
		Tree: source.Path, Dir: source.Path, Source: source.Path, InPlace: true, Masks: masking.Masks, Patient: true,
		Private:  filepath.Join(options.DataDir, "exec", "homes", fmt.Sprintf("%.6x", sha256.Sum256([]byte(source.Path)))),
		Readable: slices.Concat(source.ReadPaths, program.ReadPaths), Services: source.Services,
		Terms: broker.Terms{Holder: holder, Credentials: slices.DeleteFunc(slices.Clone(program.Credentials), exposed), Named: program.Hosts},
	})
	if err != nil {
		return 0, err
	}
	if notice := noticeOf(confiner, command, masking); notice != "" {
		program.Tell(notice)
	}
	// A first Ctrl-C ends ctx, and may mean less than that to the program.
	running, ended := context.WithCancel(context.WithoutCancel(ctx))
	denied := make(chan []string)
	go func() { denied <- denyAsks(running, confiner.Broker, holder) }()
	exitCode, err = foreground.Run(command, func() *redact.Scrubber {
		keys.Refresh(running)
		return options.Secrets.Scrubber().KnownOnly()
	})
	ended()
	for _, notice := range <-denied {
		program.Tell(notice)
	}
	return exitCode, err
}

// addGrants completes the program's Credentials. It returns a configuration that
// has them all, and the variables that lead a provider's clients to the broker.
func (p *Program) addGrants(cfg config.Config) (_ *config.Config, aliases map[string]string) {
	all, aliases := map[string]config.Credential{}, map[string]string{}
	maps.Copy(all, cfg.Credentials)
	// A real value is given only to those who ask for it by name.
	names := slices.DeleteFunc(slices.Clone(cfg.Worker.Credentials), func(name string) bool { return all[name].Exposed() })
	for name, key := range p.ModelKeys {
		all[name], names = key, append(names, name)
		aliases[strings.TrimSuffix(name, "_API_KEY")+"_BASE_URL"] = name + "_URL"
	}
	cfg.Credentials, p.Credentials = all, slices.Compact(slices.Sorted(slices.Values(append(names, p.Credentials...))))
	return &cfg, aliases
}

// takeExecSlot returns a folder for a broker that no other process has. Slots are
// used again, so that their audit logs are bounded. It resolves dataDir.
func takeExecSlot(dataDir *string) (dir string, unlock func() error, err error) {
	for slot := range maxExecs {
		if err := os.MkdirAll(filepath.Join(*dataDir, "exec", strconv.Itoa(slot)), 0o700); err != nil {
			return "", nil, fmt.Errorf("make the data folder: %w; choose another with --data", err)
		}
		if *dataDir, err = realPath(*dataDir); err != nil {
			return "", nil, err
		}
		dir = filepath.Join(*dataDir, "exec", strconv.Itoa(slot))
		lock := flock.New(filepath.Join(dir, "lock"))
		if locked, err := lock.TryLock(); locked || err != nil {
			return dir, lock.Unlock, err
		}
	}
	return "", nil, errors.New("64 programs are already running under earshot exec; end one, or choose another folder with --data")
}

// denyAsks returns, once ctx ends, how to allow what it denied.
func denyAsks(ctx context.Context, control broker.Control, holder string) (notices []string) {
	const maxNotices = 20
	for version := ""; ctx.Err() == nil; {
		snapshot, err := control.Watch(ctx, version)
		if err != nil {
			sleep.For(ctx, brokerRetry)
		}
		version = snapshot.Version
		for _, ask := range snapshot.Asks {
			if ask.Holder != holder {
				continue
			}
			notice := fmt.Sprintf("%s was refused; to allow it, add --allow-host %[1]s", ask.Host)
			if ask.Credential != "" {
				notice = fmt.Sprintf("a use of %s needs approval, and was refused; to allow it, move its rule from ask to allow", ask.Credential)
			}
			if len(notices) < maxNotices && !slices.Contains(notices, notice) {
				notices = append(notices, notice)
			}
			_, _ = control.Answer(ctx, ask.Fingerprint, false, link.Once) // unanswered, it is not sent either
		}
	}
	return notices
}
