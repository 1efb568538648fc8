package app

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
	"sync/atomic"
	"time"

	"earshot/internal/config"
	"earshot/internal/datadir"
	"earshot/internal/hub/store"
)

// DefaultListen is the API's address unless another is given.
const DefaultListen = "127.0.0.1:7411"

// drainTime is how long requests under way get to finish.
const drainTime = 5 * time.Second

// front is the state of the hub's HTTP server.
type front struct {
	draining atomic.Bool
	// changing counts the requests under way that may change something.
	changing atomic.Int64
}

// listen takes the port early, so that other features know the hub's address.
func (h *Hub) listen(context.Context) error {
	settings := h.Config.Hub
	address, err := listenAddress(h.Listen, settings)
	if err != nil {
		return err
	}
	var own *certificate
	if settings.TLSCert != "" || settings.TLSKey != "" {
		if own, err = loadCertificate(settings.TLSCert, settings.TLSKey); err != nil {
			return err
		}
	}
	listener, err := net.Listen("tcp", address.String())
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	scheme, host, port := "http", "127.0.0.1", strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	if address.IP != nil && !address.IP.IsUnspecified() {
		host = address.IP.String()
	}
	if own != nil {
		scheme, host = "https", own.hostFor(host)
		listener = tls.NewListener(listener, &tls.Config{GetCertificate: own.current, NextProtos: []string{"h2", "http/1.1"}})
	}
	h.URL = scheme + "://" + net.JoinHostPort(host, port)
	h.closers = append(h.closers, func() error {
		_ = listener.Close() // The server has closed it, if it ever ran.
		return nil
	})
	h.tasks = append(h.tasks, func(ctx context.Context) error { return serveUntil(ctx, listener, h.front.count(h.api)) })
	return nil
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

// serve tells clients on this machine where the hub is.
func (h *Hub) serve(context.Context) error {
	h.closers = append(h.closers, func() error { return os.RemoveAll(h.Data.Path(datadir.URL)) })
	return h.Data.Write(datadir.URL, h.URL)
}

func (f *front) count(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			f.changing.Add(1)
			defer f.changing.Add(-1)
		}
		next.ServeHTTP(w, r)
	})
}

// drain is the first step of a stop. The hub says that it is not ready, serves
// on while a load balancer notices, and finishes the changes under way. Streams
// are not waited for: their readers come back with a cursor.
func (f *front) drain(notice time.Duration, stopped <-chan struct{}) {
	if f.draining.Swap(true) {
		return
	}
	select {
	case <-time.After(notice):
	case <-stopped:
	}
	ctx, cancel := context.WithTimeout(context.Background(), drainTime)
	defer cancel()
	for f.changing.Load() > 0 && store.Sleep(ctx, 10*time.Millisecond) {
	}
}

func serveUntil(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		BaseContext: func(net.Listener) context.Context { return ctx },
		ErrorLog:    slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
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
