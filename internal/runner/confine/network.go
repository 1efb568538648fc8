package confine

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"earshot/internal/disk"
	"earshot/internal/public"
	"earshot/internal/runner/broker"
	"earshot/internal/runner/broker/ca"
	"earshot/internal/runner/sandbox"
)

// addDownloads gives terms the tools' package hosts, and the trust that the tools put in them.
func (c *Confiner) addDownloads(ctx context.Context, terms *broker.Terms) {
	if only := c.options.Only; only != nil {
		terms.Downloads, terms.Roots = []string{only.Host}, only.Roots
		return
	}
	terms.Downloads, terms.Unverified = c.tools.Hosts(ctx), c.tools.Unverified(ctx)
	files := c.tools.Certificates(ctx)
	key := strings.Join(files, "\x00")
	roots, ok := c.roots.Load(key)
	if !ok {
		var all []byte
		for _, file := range files {
			all = append(all, ca.Certificates(file)...)
		}
		roots, _ = c.roots.LoadOrStore(key, string(withoutRepeats(all)))
	}
	terms.Roots = roots.(string)
}

// connect opens the ways out in policy, and returns the variables that lead there.
func (c *Confiner) connect(ctx context.Context, req Request, policy *sandbox.Policy) ([]string, error) {
	info, err := c.Broker.Describe(ctx)
	if err != nil {
		return nil, err
	}
	bundle, err := c.bundle(info, req.Roots)
	if err != nil {
		return nil, fmt.Errorf("write the certificates for jobs: %w", err)
	}
	lease, err := c.grant(ctx, req.Terms)
	if err != nil {
		return nil, err
	}
	policy.BrokerAddr, policy.BrokerSocket = info.Address, c.proxySocket(info)
	policy.Readable = append(policy.Readable, filepath.Dir(bundle)) // a machine outlasts a bundle
	policy.BrokerAliases, policy.Services = map[string]string{}, map[string]string{}
	relayed := slices.DeleteFunc(slices.Clone(req.Downloads), func(host string) bool { return !c.needsRelay(host) })
	for _, host := range append(relayed, lease.Local...) {
		policy.BrokerAliases[host] = lease.Greeting(host)
	}
	for _, host := range req.Named {
		if c.needsRelay(host) {
			policy.Services["the allowed host "+host] = host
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

// needsRelay reports whether a host is at a loopback address, which clients
// reach with no proxy. A sandbox cannot offer a low port.
func (c *Confiner) needsRelay(address string) bool {
	host, digits, _ := net.SplitHostPort(address)
	port, _ := strconv.Atoi(digits)
	return public.Loopback(host) && port > 1023 && !slices.Contains(c.options.HubPorts, port)
}

// bundle returns a file of the broker's roots and those that the user's tools
// trust. It is named by its content, so a running job's is never replaced.
func (c *Confiner) bundle(info broker.Info, extra string) (string, error) {
	key := [2]string{info.CA, extra}
	if path, ok := c.bundles.Load(key); ok {
		return path.(string), nil
	}
	roots := withoutRepeats(append(ca.Bundle([]byte(info.CA)), extra...))
	dir := filepath.Join(c.options.Dir, "certificates")
	path := filepath.Join(dir, fmt.Sprintf("%.8x.pem", sha256.Sum256(roots)))
	if stored, _ := os.ReadFile(path); !slices.Equal(stored, roots) {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return "", err
		}
		if err := disk.Replace(path, roots, 0o644); err != nil {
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

// Transport returns one that goes through the broker as a holder with no
// credential and no download host, and grants or renews that lease.
func (c *Confiner) Transport(ctx context.Context, holder string) (*http.Transport, error) {
	info, err := c.Broker.Describe(ctx)
	if err != nil {
		return nil, err
	}
	lease, err := c.grant(ctx, broker.Terms{Holder: holder})
	if err != nil {
		return nil, err
	}
	return &http.Transport{
		Proxy: http.ProxyURL(lease.ProxyURL(info.Address)), DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", c.proxySocket(info))
		},
	}, nil
}

// proxySocket is where this process finds the broker's proxy.
func (c *Confiner) proxySocket(info broker.Info) string {
	if control := c.options.Config.Broker.Socket; control != "" {
		return filepath.Join(ProxyDir(control), filepath.Base(info.Socket))
	}
	return info.Socket
}
