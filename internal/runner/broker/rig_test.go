package broker

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"earshot/internal/config"
	"earshot/internal/redact"
	"earshot/internal/testenv"
)

const (
	api    = "https://api.example.com"
	worker = "wkr_one"
)

// A rig is a broker whose every way out leads to the test's own TLS server.
type rig struct {
	*Broker
	tb       testing.TB
	options  Options
	upstream *httptest.Server
	caFile   string
	secret   atomic.Value
	// hits counts the requests that got through; last is the latest of them.
	hits   atomic.Int64
	last   atomic.Pointer[http.Request]
	dialed atomic.Value
	lease  Lease
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func newRig(tb testing.TB, handler http.HandlerFunc, changes ...func(*Options)) *rig {
	r := &rig{tb: tb, caFile: filepath.Join(tb.TempDir(), "upstream.pem")}
	r.secret.Store("made-Up" + rand.Text())
	r.upstream = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.hits.Add(1)
		if r.last.Store(request); handler != nil {
			handler(w, request)
		}
	}))
	_, r.upstream.EnableHTTP2 = tb.(*testing.T)
	r.upstream.Config.ErrorLog = log.New(io.Discard, "", 0)
	r.upstream.StartTLS()
	tb.Cleanup(r.upstream.Close)
	check(os.WriteFile(r.caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.upstream.Certificate().Raw}), 0o600))
	secrets := new(redact.Set)
	r.options = Options{
		StateDir: tb.TempDir(), Secrets: secrets, Hold: time.Millisecond,
		Credentials: map[string]config.Credential{"KEY": {
			Value: "env:KEY", URL: api, CAFile: r.caFile,
			Allow: []string{"GET /v1/charges", "GET /v1/charges/*", "POST /v1/search"}, Ask: []string{"POST /v1/refunds"},
		}},
		Resolve: func(context.Context, string) (string, error) { secrets.Add("KEY", r.value()); return r.value(), nil },
		Proxy:   func(*http.Request) (*url.URL, error) { return nil, nil },
		LookupHost: func(_ context.Context, host string) ([]netip.Addr, error) {
			addresses := []netip.Addr{netip.MustParseAddr("203.0.113.7")}
			if host == "rebound.example.com" {
				addresses = append(addresses, netip.MustParseAddr("10.0.0.7"))
			}
			return addresses, nil
		},
		Dial: func(_ context.Context, _, address string) (net.Conn, error) {
			r.dialed.Store(address)
			return net.Dial("tcp", r.upstream.Listener.Addr().String())
		},
	}
	for _, change := range changes {
		change(&r.options)
	}
	r.restart()
	tb.Cleanup(func() { r.Close() })
	r.grant(Terms{Holder: worker, Credentials: []string{"KEY"}})
	return r
}

func credential(change func(*config.Credential)) func(*Options) {
	return func(o *Options) {
		c := o.Credentials["KEY"]
		change(&c)
		o.Credentials["KEY"] = c
	}
}

func (r *rig) value() string     { return r.secret.Load().(string) }
func (r *rig) grant(terms Terms) { r.lease = must(r.Grant(r.tb.Context(), terms)) }
func (r *rig) base() string      { return "http://" + r.info.Address + r.lease.Paths["KEY_URL"] }
func (r *rig) asks() []Ask       { return must(r.Watch(r.tb.Context(), "")).Asks }

func (r *rig) restart() {
	if r.Broker != nil {
		check(r.Close())
	}
	r.Broker = must(Open(r.options))
}

// transport is set up as a job's would be.
func (r *rig) transport() *http.Transport {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(r.info.CA))
	roots.AddCert(r.upstream.Certificate())
	return &http.Transport{
		Proxy: http.ProxyURL(r.lease.ProxyURL(r.info.Address)), TLSClientConfig: &tls.Config{RootCAs: roots},
		ForceAttemptHTTP2: true, DisableCompression: true, MaxIdleConnsPerHost: 16,
	}
}

// do returns the whole answer as text: status, headers, body and trailers.
func (r *rig) do(method, address, body string, headers ...string) string {
	request := must(http.NewRequest(method, address, strings.NewReader(body)))
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if request.Header.Add(name, value); name == "Host" {
			request.Host = value
		}
	}
	transport := r.transport()
	defer transport.CloseIdleConnections()
	response, err := transport.RoundTrip(request)
	if err != nil {
		return "error: " + err.Error()
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return fmt.Sprint(response.Proto, " ", response.Status, " ", response.Header, "\n", string(text), "\n", response.Trailer, err)
}

// want checks an answer, and that it does not hold the secret.
func (r *rig) want(got string, parts ...string) {
	r.tb.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			r.tb.Errorf("no %q in:\n%s", part, got)
		}
	}
	if strings.Contains(strings.ToLower(got), strings.ToLower(r.value())) {
		r.tb.Errorf("the secret is in:\n%s", got)
	}
}

func (r *rig) wantHits(n int64) {
	r.tb.Helper()
	if got := r.hits.Load(); got != n {
		r.tb.Errorf("%d requests got through, want %d", got, n)
	}
}

// shell runs a script with nothing but a job's environment.
func (r *rig) shell(dir, program, script string) string {
	testenv.Program(r.tb, program)
	command := exec.CommandContext(r.tb.Context(), "sh", "-c", script)
	command.Dir = dir
	command.Env = append(r.lease.Env(r.info.Address, r.info.Bundle), "PATH="+os.Getenv("PATH"), "HOME="+dir, "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0")
	output, err := command.CombinedOutput()
	return fmt.Sprint(string(output), "exit: ", err)
}
