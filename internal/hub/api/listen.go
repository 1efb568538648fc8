package api

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"earshot/internal/config"
	"earshot/internal/sleep"
)

// DefaultListen is the API's address unless another is given.
const DefaultListen = "127.0.0.1:7411"

// drainTime is how long requests under way get to finish.
const drainTime = 5 * time.Second

// A Listener is a hub's port.
type Listener struct {
	// URL is where clients on this machine reach it.
	URL string

	socket   net.Listener
	draining atomic.Bool
	// changing counts the requests under way that may change something.
	changing atomic.Int64
}

// Listen takes the port. Requests wait until [Listener.Serve] is called.
func Listen(listen string, settings config.Hub) (*Listener, error) {
	address, err := listenAddress(listen, settings)
	if err != nil {
		return nil, err
	}
	var own *certificate
	if settings.TLSCert != "" || settings.TLSKey != "" {
		if own, err = loadCertificate(settings.TLSCert, settings.TLSKey); err != nil {
			return nil, err
		}
	}
	listener, err := net.Listen("tcp", address.String())
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	scheme, host, port := "http", "127.0.0.1", strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	if address.IP != nil && !address.IP.IsUnspecified() {
		host = address.IP.String()
	}
	if own != nil {
		scheme, host = "https", own.hostFor(host)
		listener = tls.NewListener(listener, &tls.Config{GetCertificate: own.current, NextProtos: []string{"h2", "http/1.1"}})
	}
	return &Listener{URL: scheme + "://" + net.JoinHostPort(host, port), socket: listener}, nil
}

// listenAddress refuses to send tokens in the clear beyond this machine.
func listenAddress(listen string, settings config.Hub) (*net.TCPAddr, error) {
	address, err := net.ResolveTCPAddr("tcp", listen)
	if err != nil {
		return nil, fmt.Errorf("%w; write --listen as HOST:PORT, such as %s", err, DefaultListen)
	}
	if !address.IP.IsLoopback() && settings.TLSCert == "" && !settings.PlainHTTP {
		return nil, fmt.Errorf("%q can be reached from other machines, and plain HTTP would expose tokens; "+
			"set tls_cert and tls_key under [hub], or plain_http = true if a proxy in front of it does TLS", listen)
	}
	return address, nil
}

// Draining reports whether [Listener.Drain] has begun.
func (l *Listener) Draining() bool { return l.draining.Load() }

// Drain is the first step of a stop. The hub says that it is not ready, serves
// on while a load balancer notices, and finishes the changes under way. Streams
// are not waited for: their readers come back with a cursor.
func (l *Listener) Drain(notice time.Duration, stopped <-chan struct{}) {
	if l.draining.Swap(true) {
		return
	}
	sleep.On(context.Background(), stopped, notice)
	ctx, cancel := context.WithTimeout(context.Background(), drainTime)
	defer cancel()
	for l.changing.Load() > 0 && sleep.For(ctx, 10*time.Millisecond) {
	}
}

// Close gives the port back. [Listener.Serve] has done so, if it ever ran.
func (l *Listener) Close() error {
	_ = l.socket.Close()
	return nil
}

// Serve answers requests until ctx ends.
func (l *Listener) Serve(ctx context.Context, handler http.Handler) error {
	counted := func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			l.changing.Add(1)
			defer l.changing.Add(-1)
		}
		handler.ServeHTTP(w, r)
	}
	server := &http.Server{
		Handler: http.HandlerFunc(counted), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		BaseContext: func(net.Listener) context.Context { return ctx },
		ErrorLog:    slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(l.socket) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	// Every request's context has ended, so the handlers are about to return.
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	return errors.Join(server.Shutdown(closing), server.Close())
}

// A certificate is read from its files again whenever they change, so a renewal
// needs no restart.
type certificate struct {
	certFile, keyFile string

	mu     sync.Mutex
	loaded *tls.Certificate
	// stamp describes the files as they were at the last try.
	stamp string
}

func loadCertificate(certFile, keyFile string) (*certificate, error) {
	if certFile == "" || keyFile == "" {
		return nil, errors.New("TLS needs both a certificate and its key")
	}
	c := &certificate{certFile: certFile, keyFile: keyFile}
	return c, c.reload()
}

func (c *certificate) reload() error {
	stamp := "tried"
	for _, file := range []string{c.certFile, c.keyFile} {
		if info, err := os.Stat(file); err == nil {
			stamp += fmt.Sprint(" ", info.ModTime().UnixNano(), info.Size())
		}
	}
	if stamp == c.stamp {
		return nil
	}
	c.stamp = stamp
	pair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
	if err != nil {
		return fmt.Errorf("read the certificate %s and its key %s, both in PEM form: %w", c.certFile, c.keyFile, err)
	}
	c.loaded = &pair
	return nil
}

func (c *certificate) current(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.reload(); err != nil {
		// A renewal may have written one of the two files so far.
		slog.Warn("the earlier certificate stays in use", "error", err)
	}
	return c.loaded, nil
}

// hostFor returns a host by which a client will accept the certificate: the
// address itself if that is covered, else the first plain name.
func (c *certificate) hostFor(address string) string {
	leaf := c.loaded.Leaf
	for _, name := range leaf.DNSNames {
		if leaf.VerifyHostname(address) != nil && !strings.HasPrefix(name, "*") {
			return name
		}
	}
	return address
}
