// Package broker lets jobs use credentials that they never see.
//
// Start at [Open], and drive the result through [Control]. The broker is an
// HTTP proxy that refuses by default. It puts a real value into a request only
// after the holder's lease, the credential's rules and any approval permit it
// and the audit record is written, and it scrubs all that comes back.
package broker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"earshot/internal/config"
	"earshot/internal/disk"
	"earshot/internal/link"
	"earshot/internal/public"
	"earshot/internal/redact"
	"earshot/internal/runner/broker/audit"
	"earshot/internal/runner/broker/ca"
	"earshot/internal/runner/broker/cache"
	"earshot/internal/runner/oauth"
)

const auditFileSize = 8 << 20

// Options configure a broker. The first four are required.
type Options struct {
	// Credentials may include exposed ones, which the broker passes over.
	Credentials map[string]config.Credential
	// StateDir is the broker's own folder. Jobs must not be able to read it.
	StateDir string
	// Resolve turns a reference into its present value. It is called per request.
	Resolve func(ctx context.Context, ref string) (string, error)
	Secrets *redact.Set

	// Logins has those to MCP servers. The broker closes it.
	Logins *oauth.Store
	// Listen is a loopback address to serve on. By default the broker picks a
	// port once and keeps it, because jobs outlive it.
	Listen string
	// SocketDir replaces the folder of the proxy's socket and the CA bundle. Set
	// it when jobs run as another user, who cannot enter the default one.
	SocketDir string
	// LeaseLife is 10 minutes by default.
	LeaseLife time.Duration
	// Hold is how long a request waits for an approval, 45 seconds by default.
	Hold time.Duration
	// CacheSize is how many bytes of downloads are kept in StateDir.
	CacheSize int64

	// Proxy, LookupHost and Dial replace the way out. By default they are the
	// environment's proxy variables and the system's resolver and network.
	Proxy      func(*http.Request) (*url.URL, error)
	LookupHost func(ctx context.Context, host string) ([]netip.Addr, error)
	Dial       func(ctx context.Context, network, address string) (net.Conn, error)
}

// A Broker is a running proxy.
type Broker struct {
	options Options
	info    Info
	lock    *flock.Flock
	ca      *ca.Authority
	audit   *audit.Log
	out     *outbound
	cache   *cache.Cache
	// sites maps a host and port, and named a credential's name, to its sites.
	sites, named map[string][]*site

	server      *http.Server
	listeners   []net.Listener
	intercepted *connQueue
	life        context.Context
	end         context.CancelFunc

	// holders maps a lease's key to its *holder, so that requests never wait for the disk.
	holders      sync.Map
	lastScrubber atomic.Pointer[answerScrubber]
	news         traceSync

	mu      sync.Mutex
	state   state
	saved   []byte
	version string
	changed chan struct{}
	// waiting counts the held requests by fingerprint.
	waiting map[string]int
}

var _ Control = (*Broker)(nil)

// Open starts a broker. Leases and approvals in StateDir carry on.
func Open(options Options) (*Broker, error) {
	options.LeaseLife = cmp.Or(options.LeaseLife, 10*time.Minute)
	options.Hold = cmp.Or(options.Hold, 45*time.Second)
	b := &Broker{
		options: options, out: newOutbound(options), sites: map[string][]*site{}, named: map[string][]*site{},
		version: rand.Text(), changed: make(chan struct{}), waiting: map[string]int{},
	}
	b.life, b.end = context.WithCancel(context.Background())
	for _, step := range []func() error{b.addSites, b.openState, b.listenOnPort, b.listenOnSocket} {
		if err := step(); err != nil {
			b.Close()
			return nil, fmt.Errorf("start the broker: %w", err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(b.named)) {
		c := b.named[name][0].credential
		b.info.Credentials = append(b.info.Credentials, link.Credential{Name: name, URL: c.URL, Allow: c.Allow, Ask: c.Ask})
	}
	options.Secrets.Listen(func(redact.Knowledge) { b.news.announce(func() {}) })
	b.serve()
	return b, nil
}

func (b *Broker) listenOnPort() error {
	address := b.options.Listen
	if host, _, _ := net.SplitHostPort(address); address != "" && !public.Loopback(host) {
		return fmt.Errorf("%q is not a loopback address and port; lease keys travel unencrypted, so use one such as 127.0.0.1:7412", address)
	}
	listener, err := net.Listen("tcp", cmp.Or(address, b.state.Address, "127.0.0.1:0"))
	if err != nil && address == "" && b.state.Address != "" {
		slog.Warn("the broker's port is taken; jobs from before the restart that use it are cut off", "address", b.state.Address)
		listener, err = net.Listen("tcp", "127.0.0.1:0")
	}
	if err != nil {
		return err
	}
	b.listeners = append(b.listeners, listener)
	b.info.Address = listener.Addr().String()
	return b.update(func(s *state) error { s.Address = b.info.Address; return nil })
}

// maxSocketPath is what macOS allows, a little less than Linux.
const maxSocketPath = 103

func (b *Broker) listenOnSocket() error {
	dir, err := filepath.Abs(cmp.Or(b.options.SocketDir, filepath.Join(b.options.StateDir, "public")))
	if err != nil {
		return err
	}
	if b.options.SocketDir == "" && len(filepath.Join(dir, "proxy.sock")) > maxSocketPath {
		dir = filepath.Join("/tmp", "earshot-"+b.state.derive("socket")[:16])
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	// Only its owner can chmod a folder, so this refuses one that another user put in /tmp.
	if b.options.SocketDir == "" {
		if err := os.Chmod(dir, 0o700); err != nil {
			return err
		}
	}
	b.info.Socket, b.info.Bundle = filepath.Join(dir, "proxy.sock"), filepath.Join(dir, "ca-bundle.pem")
	if err := disk.Replace(b.info.Bundle, ca.Bundle(b.ca.PEM()), 0o644); err != nil {
		return err
	}
	listener, err := ListenSocket(b.info.Socket)
	if err != nil {
		return err
	}
	b.listeners = append(b.listeners, listener)
	return nil
}

// ListenSocket listens on a unix socket, in place of one that a dead process
// left. Any user who can enter its folder may connect.
func ListenSocket(path string) (net.Listener, error) {
	if len(path) > maxSocketPath {
		return nil, fmt.Errorf("%s is too long for a socket; choose a path of at most %d bytes", path, maxSocketPath)
	}
	if info, err := os.Lstat(path); err == nil && info.Mode().Type() == os.ModeSocket {
		if conn, err := net.Dial("unix", path); err == nil {
			conn.Close()
			return nil, fmt.Errorf("another process is listening on %s; stop it or choose another path", path)
		}
		os.Remove(path)
	}
	listener, err := net.Listen("unix", path)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(path, 0o666); err != nil {
		listener.Close()
		return nil, err
	}
	return listener, nil
}

func (b *Broker) serve() {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	b.server = &http.Server{
		Handler: http.HandlerFunc(b.handle), Protocols: &protocols, ConnContext: rememberTunnel,
		BaseContext:       func(net.Listener) context.Context { return b.life },
		ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
	}
	b.intercepted = &connQueue{conns: make(chan net.Conn), life: b.life}
	for _, listener := range append([]net.Listener{b.intercepted}, b.listeners...) {
		go func() {
			if err := b.server.Serve(listener); b.life.Err() == nil {
				slog.Error("the broker stopped listening", "error", err)
			}
		}()
	}
}

// Close stops the broker and cuts its connections. Leases stay on disk.
func (b *Broker) Close() error {
	b.mu.Lock()
	b.end()
	b.mu.Unlock()
	var problems []error
	if b.server != nil {
		b.server.Close()
	}
	for _, listener := range b.listeners {
		listener.Close()
	}
	if b.cache != nil {
		b.cache.Close()
	}
	if b.options.Logins != nil {
		b.options.Logins.Close()
	}
	b.out.close()
	if b.audit != nil {
		problems = append(problems, b.audit.Close())
	}
	if b.lock != nil {
		problems = append(problems, b.lock.Unlock())
	}
	return errors.Join(problems...)
}

// Describe implements [Control].
func (b *Broker) Describe(context.Context) (Info, error) { return b.info, nil }

// Audit implements [Control].
func (b *Broker) Audit(_ context.Context, cursor string, limit int) (link.AuditPage, error) {
	return b.audit.Read(cursor, limit)
}

// Counts implements [Control].
func (b *Broker) Counts(context.Context) (map[string]int64, error) { return b.audit.Counts(), nil }
