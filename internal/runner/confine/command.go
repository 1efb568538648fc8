package confine

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"earshot/internal/runner/broker"
	"earshot/internal/runner/broker/ca"
	"earshot/internal/runner/sandbox"
)

// A Request says what to run and what it may reach.
type Request struct {
	Argv []string
	// Env replaces variables of the toolchains and the broker.
	Env []string
	// Aliases gives variables the value of one of the broker's, by its name.
	Aliases map[string]string

	// Tree is writable, and Dir is where in it the command starts. InPlace says
	// that it is the user's own folder.
	Tree, Dir string
	InPlace   bool
	// Private is a writable folder for HOME, TMPDIR and the caches.
	Private string
	// Readable, Hidden and Services are added to those that every command has.
	Readable, Hidden []string
	Services         map[string]string

	// Patient waits for the tools' first answers even if Argv names no such tool.
	Patient bool

	// Terms are those of the lease, and gain the tools' download hosts. With no
	// Holder there is no lease, and no network.
	broker.Terms
}

// How long a command waits for the tools' first answers. One that begins without
// them has the settings in Earshot's environment, and gets their hosts later.
const (
	briefPatience = 200 * time.Millisecond
	toolPatience  = 10 * time.Second
)

var packageTool = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\b(np[mx]|pnpm|yarn|pip[3x]?|uvx?|poetry|tox|nox|make)\b`)
})

// Command returns the confined form of a request, and grants or renews its lease.
func (c *Confiner) Command(ctx context.Context, req Request) (sandbox.Command, error) {
	if c.sandbox == nil {
		return sandbox.Command{}, c.refusal
	}
	wait := briefPatience
	if req.Patient || req.Holder != "" && slices.ContainsFunc(req.Argv, packageTool().MatchString) {
		wait = toolPatience
	}
	patience, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	env, err := c.tools.Env(patience, req.Private)
	if err != nil {
		return sandbox.Command{}, err
	}
	env = slices.DeleteFunc(env, func(pair string) bool {
		_, found := c.options.Secrets.Scrubber().String(pair)
		return len(found) > 0
	})
	policy := sandbox.Policy{
		Dir: req.Dir, Writable: []string{req.Tree, req.Private}, InPlace: req.InPlace,
		Readable: slices.Concat(c.tools.Readable(patience), req.Readable), Hidden: slices.Concat(c.hidden, req.Hidden),
	}
	if c.options.HubPort != 0 {
		policy.ClosedPorts = []int{c.options.HubPort}
	}
	if req.Holder != "" {
		cancel() // The indexes are never waited for here: the broker does that, if need be.
		req.Learning = !c.tools.Answered()
		req.Downloads = slices.Concat(c.tools.Hosts(patience), req.Downloads)
		variables, err := c.connect(ctx, req, c.tools.Certificates(patience), &policy)
		if err != nil {
			return sandbox.Command{}, err
		}
		env = append(env, variables...)
	}
	return c.sandbox.Wrap(policy, req.Argv, lastWins(append(env, req.Env...)))
}

// connect opens the ways out in policy, and returns the variables that lead there.
func (c *Confiner) connect(ctx context.Context, req Request, certificates []string, policy *sandbox.Policy) ([]string, error) {
	info, err := c.Broker.Describe(ctx)
	if err != nil {
		return nil, err
	}
	bundle, err := c.bundle(info, certificates)
	if err != nil {
		return nil, fmt.Errorf("write the certificates for jobs: %w", err)
	}
	lease, err := c.grant(ctx, req.Terms)
	if err != nil {
		return nil, err
	}
	policy.BrokerAddr, policy.BrokerSocket = info.Address, info.Socket
	if control := c.options.Config.Broker.Socket; control != "" {
		policy.BrokerSocket = filepath.Join(ProxyDir(control), filepath.Base(info.Socket))
	}
	policy.BrokerAliases = lease.Local
	policy.Readable = append(policy.Readable, bundle)
	policy.Services = map[string]string{}
	for _, host := range req.Downloads {
		if c.isLocalMirror(host) {
			policy.Services["downloads at "+host] = host
		}
	}
	maps.Copy(policy.Services, req.Services)
	env := append(lease.Env(info.Address, bundle), "npm_config_cafile="+bundle)
	for alias, name := range req.Aliases {
		if i := slices.IndexFunc(env, func(pair string) bool { return strings.HasPrefix(pair, name+"=") }); i >= 0 {
			env = append(env, alias+strings.TrimPrefix(env[i], name))
		}
	}
	return env, nil
}

// isLocalMirror reports whether a download host needs a relay, because clients
// reach loopback addresses with no proxy. A sandbox cannot offer a low port.
func (c *Confiner) isLocalMirror(address string) bool {
	host, digits, _ := net.SplitHostPort(address)
	ip, _ := netip.ParseAddr(host)
	port, _ := strconv.Atoi(digits)
	return (host == "localhost" || ip.IsLoopback()) && port > 1023 && port != c.options.HubPort
}

// bundle returns a file of the broker's roots and those that the user's tools
// trust. It is named by its content, so a running job's is never replaced.
func (c *Confiner) bundle(info broker.Info, extra []string) (string, error) {
	key := strings.Join(extra, "\x00") + info.CA
	if path, ok := c.bundles.Load(key); ok {
		return path.(string), nil
	}
	var roots []byte
	for _, file := range extra {
		roots = append(roots, ca.Certificates(file)...)
	}
	roots = withoutRepeats(append(ca.Bundle([]byte(info.CA)), roots...))
	dir := filepath.Join(c.options.Dir, "certificates")
	path := filepath.Join(dir, fmt.Sprintf("%.8x.pem", sha256.Sum256(roots)))
	if stored, _ := os.ReadFile(path); !slices.Equal(stored, roots) {
		draft := filepath.Join(dir, rand.Text())
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return "", err
		}
		if err := os.WriteFile(draft, roots, 0o644); err != nil {
			return "", err
		}
		if err := os.Rename(draft, path); err != nil {
			return "", err
		}
	}
	c.bundles.Store(key, path)
	return path, nil
}

// withoutRepeats matters because each client parses the whole bundle as it starts.
func withoutRepeats(bundle []byte) (unique []byte) {
	seen := map[string]bool{}
	for certificate := range strings.SplitAfterSeq(string(bundle), "-----END CERTIFICATE-----\n") {
		if !seen[certificate] {
			seen[certificate], unique = true, append(unique, certificate...)
		}
	}
	return unique
}

// lastWins keeps the last value of each variable.
func lastWins(env []string) []string {
	pairs := map[string]string{}
	for _, pair := range env {
		name, _, _ := strings.Cut(pair, "=")
		pairs[name] = pair
	}
	return slices.Sorted(maps.Values(pairs))
}

// Foresee readies, in the background, what commands in dir are likely to need.
func (c *Confiner) Foresee(dir string) {
	if _, err := os.Lstat(filepath.Join(dir, "go.mod")); err != nil {
		return
	}
	go c.seedGo.Do(func() {
		if err := c.tools.SeedGoCache(c.life); err != nil && c.life.Err() == nil {
			slog.Warn("each Worker will compile Go's standard library for itself", "error", err)
		}
	})
}
