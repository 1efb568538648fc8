package confine

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"earshot/internal/runner/broker"
	"earshot/internal/runner/broker/ca"
	"earshot/internal/runner/sandbox"
)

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
