// Package doctor looks at what Earshot needs and what protects it.
//
// [Run] leaves no change behind but a renewed login, posts nothing, calls no model unless it is asked to, and shows no secret.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"earshot/internal/config"
	"earshot/internal/datadir"
	"earshot/internal/redact"
	"earshot/internal/runner/broker"
	"earshot/internal/runner/git"
	"earshot/internal/runner/sandbox"
	"earshot/internal/secret"
)

// The statuses of a [Check].
const (
	OK      = "ok"
	Warning = "warning"
	Failed  = "failed"
)

// A Check is one finding of [Run].
type Check struct {
	Name    string `json:"name"`
	Status  string `json:"status"`
	Summary string `json:"summary"`
	// Details say what is in force, and Advice how to get more.
	Details []string `json:"details,omitempty"`
	Advice  []string `json:"advice,omitempty"`
}

func checked(name, summary string, err error) Check {
	if err != nil {
		return Check{Name: name, Status: Failed, Summary: err.Error()}
	}
	return Check{Name: name, Status: OK, Summary: summary}
}

func (c Check) warn(advice string) Check {
	c.Status, c.Advice = Warning, append(c.Advice, advice)
	return c
}

// Models says which models are in force, or what keeps them from being called.
type Models func(context.Context, *config.Config, *secret.Resolver) (router, worker string, err error)

// Options say what [Run] looks at.
type Options struct {
	Load   func() (*config.Config, error)
	Data   datadir.Dir
	Models Models
	// Search says what search goes by.
	Search   func(context.Context, *config.Config, *secret.Resolver) (summary string, err error)
	Channels func(*config.Config) []Channel
	// Live, if set, has each model called.
	Live Live
	// Limit is the time for all of the channels together, and that for the models.
	Limit time.Duration
}

// Run makes every check that the configuration allows.
func Run(ctx context.Context, o Options) []Check {
	secrets := new(redact.Set)
	resolver := secret.NewResolver(string(o.Data), secrets)
	cfg, err := o.Load()
	data, git := checkData(string(o.Data)), checkGit(ctx)
	checks := []Check{checkConfig(cfg, err), data, git, checkVault(string(o.Data))}
	if err == nil {
		checks = append(checks, checkWorkspaces(cfg))
		router, worker, err := o.Models(ctx, cfg, resolver)
		summary := fmt.Sprintf("%s routes and %s works; no key is missing", router, worker)
		if o.Live == nil {
			summary += ", and none was tried (--live does that)"
		}
		checks = append(checks, checked("model", summary, err))
		checks = append(checks, o.Live.check(ctx, cfg, resolver, o.Limit)...)
		if err == nil {
			summary, err := o.Search(ctx, cfg, resolver)
			checks = append(checks, checked("search", summary, err))
		}
		checks = append(checks, checkCredentials(ctx, cfg, resolver))
		checks = append(checks, checkMCP(cfg)...)
		checks = append(checks, checkLogins(ctx, cfg, resolver, secrets, o.Limit)...)
		checks = append(checks, checkChannels(ctx, o.Channels(cfg), resolver.Resolve, o.Limit)...)
	}
	box := checkSandbox(ctx, cmp.Or(cfg, &config.Config{}).Sandbox)
	// A job would only fail for the same reason.
	if checks = append(checks, box); err == nil && box.Status != Failed && data.Status != Failed && git.Status != Failed {
		checks = append(checks, checkJobs(ctx, cfg, string(o.Data))...)
	}
	// A service may quote the key that it refuses.
	for i, check := range checks {
		checks[i].Summary, _ = secrets.Scrubber().String(check.Summary)
		for _, lines := range [][]string{check.Details, check.Advice} {
			for j, line := range lines {
				lines[j], _ = secrets.Scrubber().String(line)
			}
		}
	}
	return checks
}

func checkConfig(cfg *config.Config, err error) Check {
	if err != nil {
		return checked("config", "", err)
	}
	if _, err := os.Stat(cfg.Path); err != nil {
		return checked("config", "no file at "+cfg.Path+"; the defaults apply", nil)
	}
	return checked("config", cfg.Path, nil)
}

func checkData(dir string) Check {
	info, err := os.Stat(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return checked("data", dir+" will be made at the first start", nil)
	}
	probe, err := os.MkdirTemp(dir, "doctor-")
	if err != nil {
		return checked("data", "", fmt.Errorf("%s cannot be written (%w); choose another folder with --data", dir, errors.Unwrap(err)))
	}
	check := checked("data", dir, os.Remove(probe))
	if info.Mode().Perm()&0o077 != 0 {
		return check.warn("Other users can enter it. Close it: chmod 700 " + dir)
	}
	return check
}

func checkGit(ctx context.Context) Check {
	version, err := git.Version(ctx)
	return checked("git", version, err)
}

func checkVault(dir string) Check {
	vault := secret.OpenVault(dir)
	place, err := vault.KeyPlace()
	if err != nil || place == "" {
		return checked("vault", "none yet; `earshot secrets set NAME` makes one", err)
	}
	entries, err := vault.List()
	check := checked("vault", fmt.Sprintf("holds %d; its key is in %s", len(entries), place), err)
	if _, missing := os.Stat(place); err == nil && missing == nil {
		check.Details = []string{"Jobs cannot read the key's file. Whoever can read the data folder can open the vault."}
	}
	return check
}

func checkCredentials(ctx context.Context, cfg *config.Config, resolver *secret.Resolver) Check {
	brokered, exposed, err := listCredentials(ctx, cfg, resolver)
	for _, profile := range append(slices.Collect(maps.Values(cfg.Workers)), cfg.Worker) {
		for _, name := range profile.Credentials {
			if !slices.Contains(brokered, name) && !slices.Contains(exposed, name) {
				err = cmp.Or(err, fmt.Errorf("a Worker's profile lists %s, which the broker lacks; add [credentials.%[1]s]", name))
			}
		}
	}
	check := checked("credentials", "behind the broker: "+cmp.Or(strings.Join(brokered, ", "), "none"), err)
	if cfg.Broker.Socket != "" {
		check.Details = []string{"The broker is the process at " + cfg.Broker.Socket + "."}
	}
	if err == nil && len(exposed) > 0 {
		return check.warn("Named jobs get the real value of " + strings.Join(exposed, ", ") +
			", and a Worker can edit the code that they run. Use values that can do little harm, and set ask = true on those jobs.")
	}
	return check
}

// checkMCP has a finding only if a server's program is to hold a key.
func checkMCP(cfg *config.Config) []Check {
	check := checked("mcp", "some servers' programs are to hold real keys", nil)
	for _, name := range slices.Sorted(maps.Keys(cfg.MCP)) {
		if server := cfg.MCP[name]; server.Withheld() {
			check = check.warn("[mcp." + name + "] will not start, as its env or args name a secret. " +
				`Name the key under credentials instead, or set expose = "env".`)
		} else if server.Expose == "env" {
			check = check.warn("[mcp." + name + "] gets real values, and can do as it likes with them. " +
				"For a key that goes over HTTP, prefer credentials.")
		}
	}
	if check.Status == OK {
		return nil
	}
	return []Check{check}
}

// listCredentials also reads each value that this process would need.
func listCredentials(ctx context.Context, cfg *config.Config, resolver *secret.Resolver) (brokered, exposed []string, err error) {
	for _, name := range slices.Sorted(maps.Keys(cfg.Credentials)) {
		switch {
		case cfg.Credentials[name].Exposed():
			exposed = append(exposed, name)
		case cfg.Broker.Socket == "":
			brokered = append(brokered, name)
		default:
			continue
		}
		if _, unread := resolver.Resolve(ctx, cfg.Credentials[name].Value); unread != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", name, unread))
		}
	}
	if err != nil || cfg.Broker.Socket == "" {
		return brokered, exposed, err
	}
	token, err := resolver.Resolve(ctx, cfg.Broker.Token)
	if err != nil {
		return nil, nil, fmt.Errorf("read the token in [broker]: %w", err)
	}
	info, err := broker.NewClient(cfg.Broker.Socket, token).Describe(ctx)
	for _, credential := range info.Credentials {
		brokered = append(brokered, credential.Name)
	}
	return brokered, exposed, err
}

func checkSandbox(ctx context.Context, setting config.Sandbox) Check {
	box, err := sandbox.Choose(ctx, string(setting), os.TempDir())
	if err != nil {
		return checked("sandbox", "", err)
	}
	report := box.Describe()
	check := checked("sandbox", string(report.Kind)+" passed its self-test", nil)
	check.Details, check.Advice = report.InForce, report.Advice
	for _, gap := range report.Gaps {
		check.Details = append(check.Details, "Left open: "+gap)
	}
	if report.Kind == sandbox.Off {
		check.Summary = "off"
	}
	if report.Kind != sandbox.Bubblewrap {
		check.Status = Warning
	}
	return check
}
