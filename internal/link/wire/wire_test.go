package wire

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"earshot/internal/link"
)

// stub answers ReadJob with as many bytes as the offset says, and holds Watch.
type stub struct {
	link.Runner
	watching atomic.Int32
}

func (s *stub) ReadJob(_ context.Context, req link.ReadJobRequest) ([]byte, error) {
	return bytes.Repeat([]byte{0xff}, int(req.Offset)), nil
}

func (s *stub) Watch(ctx context.Context, _ string) (link.State, error) {
	s.watching.Add(1)
	defer s.watching.Add(-1)
	<-ctx.Done()
	return link.State{}, ctx.Err()
}

// A network is a hub and a runner joined in memory, so that time can be fake.
type network struct {
	net.Listener
	runner stub
	dials  chan net.Conn
	links  chan *Conn
	ended  chan error
	// asleep drops whatever is sent, and perKiB slows it.
	asleep atomic.Bool
	perKiB atomic.Int64
}

func (n *network) Accept() (net.Conn, error) {
	if conn, ok := <-n.dials; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}
func (n *network) Close() error   { close(n.dials); return nil }
func (n *network) Addr() net.Addr { return &net.TCPAddr{} }

func (n *network) carry(from, to net.Conn) {
	defer to.Close()
	buffer := make([]byte, 1024)
	for {
		size, err := from.Read(buffer)
		if err != nil {
			return
		}
		time.Sleep(time.Duration(n.perKiB.Load()))
		if !n.asleep.Load() {
			_, _ = to.Write(buffer[:size])
		}
	}
}

func joined(t *testing.T, test func(*testing.T, *network, *Conn)) {
	synctest.Test(t, func(t *testing.T) {
		n := &network{dials: make(chan net.Conn), links: make(chan *Conn, 100), ended: make(chan error, 1)}
		server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if conn, err := Accept(w, r); err == nil && Check(r) == nil {
				conn.Welcome("laptop")
				n.links <- conn
			}
		})}
		go func() { _ = server.Serve(n) }()
		d, _ := NewDialer(Options{Hubs: []string{"http://localhost"}, Identity: strings.Repeat("i", minIdentity)})
		d.client.Transport = &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
			if n.asleep.Load() {
				return nil, errors.New("no network")
			}
			runner, near := net.Pipe()
			far, hub := net.Pipe()
			go n.carry(near, far)
			go n.carry(far, near)
			n.dials <- hub
			return runner, nil
		}}
		ctx, stop := context.WithCancel(t.Context())
		go func() { n.ended <- d.Serve(ctx, &n.runner) }()
		test(t, n, <-n.links)
		stop()
		time.Sleep(time.Minute)
		server.Close()
	})
}

func read(t *testing.T, conn *Conn, size int) error {
	data, err := conn.Runner().ReadJob(t.Context(), link.ReadJobRequest{Offset: int64(size)})
	if err == nil && len(data) != size {
		t.Errorf("got %d bytes, want %d", len(data), size)
	}
	return err
}

func TestCallsRunSideBySideAndAreCancelledAlone(t *testing.T) {
	joined(t, func(t *testing.T, n *network, conn *Conn) {
		ctx, cancel := context.WithCancel(t.Context())
		var calls sync.WaitGroup
		for range MaxCalls - 1 {
			calls.Go(func() { _, _ = conn.Runner().Watch(ctx, "") })
		}
		time.Sleep(time.Hour)
		if err := read(t, conn, 10); err != nil {
			t.Errorf("beside calls that have waited for an hour: %v", err)
		}
		synctest.Wait()
		calls.Go(func() { _, _ = conn.Runner().Watch(ctx, "") })
		synctest.Wait()
		if err := read(t, conn, 10); !errors.Is(err, link.ErrAway) {
			t.Errorf("past the limit of calls: %v", err)
		}
		cancel()
		calls.Wait()
		synctest.Wait()
		if err := read(t, conn, 10); err != nil || n.runner.watching.Load() != 0 {
			t.Errorf("after the cancellation, %d calls go on, and a new one gives %v", n.runner.watching.Load(), err)
		}
	})
}

func TestASleepingLaptopIsNoticedAndComesBack(t *testing.T) {
	joined(t, func(t *testing.T, n *network, conn *Conn) {
		synctest.Wait()
		n.asleep.Store(true)
		slept := time.Now()
		if err := read(t, conn, 1); !errors.Is(err, link.ErrAway) || time.Since(slept) > Silence {
			t.Errorf("after %v: %v", time.Since(slept), err)
		}
		time.Sleep(time.Hour)
		n.asleep.Store(false)
		woke := time.Now()
		if err := read(t, <-n.links, 1); err != nil || time.Since(woke) > longestWait {
			t.Errorf("%v after waking: %v", time.Since(woke), err)
		}
	})
}

func TestASlowLineIsNotSilence(t *testing.T) {
	joined(t, func(t *testing.T, n *network, conn *Conn) {
		n.perKiB.Store(int64(100 * time.Millisecond))
		began := time.Now()
		if err := read(t, conn, link.MaxRead); err != nil || time.Since(began) < 3*Silence {
			t.Errorf("after %v: %v", time.Since(began), err)
		}
	})
}

func TestTooMuchIsRefusedAndTheLinkHolds(t *testing.T) {
	joined(t, func(t *testing.T, _ *network, conn *Conn) {
		for _, err := range []error{read(t, conn, MaxFrame*4/5), conn.Runner().StopJob(t.Context(), strings.Repeat("x", MaxFrame))} {
			if err == nil || errors.Is(err, link.ErrAway) || !strings.Contains(err.Error(), "28 MiB") {
				t.Errorf("got %v", err)
			}
		}
		if err := read(t, conn, 1); err != nil {
			t.Error(err)
		}
	})
}

func TestOnlyAFinalGoodbyeEndsTheRunner(t *testing.T) {
	joined(t, func(t *testing.T, n *network, conn *Conn) {
		conn.Close(Goodbye{Reason: "stopping"})
		(<-n.links).Close(Goodbye{Reason: "revoked", Final: true})
		if err := <-n.ended; err == nil || !strings.Contains(err.Error(), "revoked") {
			t.Errorf("got %v", err)
		}
	})
}

func TestPlainHTTPIsForLoopbackOnly(t *testing.T) {
	for address, allowed := range map[string]bool{
		"http://127.0.0.1:7411": true, "ws://[::1]:1": true, "http://localhost": true, "https://hub.example/earshot/": true,
		"http://hub.example": false, "ws://192.0.2.1": false, "http://localhost.example": false, "hub.example:443": false, "https://sam:word@hub.example": false,
	} {
		if _, err := parseHub(address); (err == nil) != allowed {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestARedirectIsNotFollowedAndAProxysRefusalIsNotFinal(t *testing.T) {
	var tries atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != Path {
			t.Errorf("the runner went to %s", r.URL.Path)
		}
		switch tries.Add(1) {
		case 1:
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		case 2:
			w.WriteHeader(http.StatusForbidden)
		default:
			r.Header.Set(versionHeader, "0")
			w.Header().Set("Content-Type", "application/problem+json")
			w.WriteHeader(http.StatusUnprocessableEntity)
			_, _ = io.WriteString(w, `{"detail": "`+Check(r).Error()+`"}`)
		}
	}))
	defer server.Close()
	d, _ := NewDialer(Options{Hubs: []string{server.URL}, Identity: strings.Repeat("i", minIdentity)})
	if err := d.Serve(t.Context(), nil); tries.Load() != 3 || !strings.Contains(err.Error(), "upgrade the older") {
		t.Errorf("after %d tries: %v", tries.Load(), err)
	}
}
