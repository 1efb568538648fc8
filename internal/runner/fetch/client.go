package fetch

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"earshot/internal/runner/broker"
	"earshot/internal/runner/broker/ca"
	"earshot/internal/sleep"
)

const (
	maxBody = 5 << 20
	// tryLimit is for one request and its body. It outlasts the longest that the broker holds one.
	tryLimit = 75 * time.Second
	// waitLimit is for an approval or a broker that is away. It ends before the job's deadline.
	waitLimit = 25 * time.Minute
	// pause is short, since an approval that finds no request waiting costs the Worker a call.
	pause    = 100 * time.Millisecond
	maxTries = 3
)

// An answer has up to maxBody bytes of its body.
type answer struct {
	status int
	header http.Header
	body   []byte
	cut    bool
}

func read(response *http.Response) (answer, error) {
	body, err := io.ReadAll(io.LimitReader(response.Body, maxBody+1))
	return answer{response.StatusCode, response.Header, body[:min(len(body), maxBody)], len(body) > maxBody}, err
}

// A refusal is the broker's own answer.
type refusal struct{ reason, text string }

func (r refusal) Error() string { return r.text }

func (a answer) refusal() error {
	if reason := a.header.Get(broker.RefusalHeader); reason != "" {
		return refusal{reason, strings.TrimSpace(string(a.body))}
	}
	return nil
}

var errBrokerAway = errors.New("the broker does not answer; try again later")

type client struct {
	proxy *url.URL
	// giveUp ends the waiting.
	giveUp time.Time
}

func newClient(proxy string) (*client, error) {
	address, err := url.Parse(proxy)
	if err != nil || address.Host == "" {
		return nil, errors.New("this runs only as a job, with the broker as HTTPS_PROXY")
	}
	return &client{proxy: address, giveUp: time.Now().Add(waitLimit)}, nil
}

// get waits for an approval, and for a broker that restarts, so that the model need not ask twice.
func (c *client) get(ctx context.Context, target *url.URL) (answer, error) {
	for tries := 1; ; sleep.For(ctx, pause) {
		a, err := c.try(ctx, target)
		refused, _ := errors.AsType[refusal](err)
		_, distrusted := errors.AsType[*tls.CertificateVerificationError](err)
		switch {
		case err == nil || ctx.Err() != nil || time.Now().After(c.giveUp):
			return a, err
		case errors.Is(err, context.DeadlineExceeded):
			return a, fmt.Errorf("%s did not answer in full within %.0f seconds; try again later", target.Host, tryLimit.Seconds())
		case isOwn(target):
			return a, fmt.Errorf("%w. Is your server running, and on that port? start_job with service starts one", err)
		case errors.Is(err, errBrokerAway), refused.reason == "approval_pending":
		case refused.reason == "no_lease":
			sleep.For(ctx, 5*time.Second) // The runner renews it, and each try is a line in the audit log.
		case distrusted || refused.reason != "" && refused.reason != "failed" || tries == maxTries:
			return a, err
		default:
			tries++
		}
	}
}

func (c *client) try(ctx context.Context, target *url.URL) (answer, error) {
	ctx, cancel := context.WithTimeout(ctx, tryLimit)
	defer cancel()
	// heard says that a failure is not for want of the broker.
	var heard atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotFirstResponseByte: func() { heard.Store(true) }})
	transport := &http.Transport{DisableKeepAlives: true, ForceAttemptHTTP2: true, MaxResponseHeaderBytes: 1 << 20}
	// On macOS Go would ask the system, which no job can reach and which does not know the broker's CA.
	if runtime.GOOS == "darwin" {
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(ca.Certificates(os.Getenv("SSL_CERT_FILE")))
	}
	if heard.Store(isOwn(target)); !isOwn(target) {
		transport.Proxy = http.ProxyURL(c.proxy)
	}
	transport.OnProxyConnectResponse = func(_ context.Context, _ *url.URL, _ *http.Request, response *http.Response) error {
		if heard.Store(true); response.StatusCode == http.StatusOK {
			return nil
		}
		a, _ := read(response) // Any part of the reason is better than none.
		return a.refusal()
	}
	request := &http.Request{Method: http.MethodGet, URL: target, Header: http.Header{"User-Agent": {"earshot"}, "Accept": {broker.PageTypes}}}
	response, err := transport.RoundTrip(request.WithContext(ctx))
	if err != nil && !heard.Load() && ctx.Err() == nil {
		return answer{}, errBrokerAway
	} else if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	a, err := read(response)
	if err != nil {
		return a, fmt.Errorf("the answer of %s was cut short: %w", target.Host, err)
	}
	// In a tunnel the site itself speaks, and could pose as the broker to keep this waiting.
	if response.TLS != nil && !strings.HasPrefix(response.TLS.PeerCertificates[0].Issuer.CommonName, ca.Name) {
		return a, nil
	}
	return a, a.refusal()
}
