package broker

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"sync"
	"time"
)

// A Transport sends a runner's own requests through a broker, under the same
// rules, approvals, audit and scrubbing as a job's. Requests name the real URL
// and bring no key. It keeps its own lease alive.
type Transport struct {
	control Control
	terms   Terms

	mu    sync.Mutex
	proxy *http.Transport
	// route is what proxy was built for.
	route   string
	renewAt time.Time
}

// NewTransport returns a transport for a holder.
func NewTransport(control Control, terms Terms) *Transport {
	return &Transport{control: control, terms: terms}
}

// RoundTrip implements [http.RoundTripper]. A refusal is an answer with a
// [RefusalHeader], or an error if no connection to the host was allowed.
func (t *Transport) RoundTrip(r *http.Request) (*http.Response, error) {
	proxy, err := t.ready(r.Context())
	if err != nil {
		if r.Body != nil {
			r.Body.Close()
		}
		return nil, fmt.Errorf("get a lease from the broker: %w", err)
	}
	response, err := proxy.RoundTrip(r)
	if err != nil || response.Header.Get(RefusalHeader) == errLeaseEnded.reason {
		// The broker may have moved or lost the lease; the next request finds out.
		t.mu.Lock()
		t.renewAt = time.Time{}
		t.mu.Unlock()
	}
	return response, err
}

func (t *Transport) ready(ctx context.Context) (*http.Transport, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Now().Before(t.renewAt) {
		return t.proxy, nil
	}
	info, err := t.control.Describe(ctx)
	if err != nil {
		return nil, err
	}
	lease, err := t.control.Grant(ctx, t.terms)
	if err != nil {
		return nil, err
	}
	t.renewAt = fromNow(time.Until(lease.Expires) / 2)
	if address := lease.ProxyURL(info.Address); address.String() != t.route {
		if t.proxy != nil {
			t.proxy.CloseIdleConnections()
		}
		roots, _ := rootsWith([]byte(info.CA))
		t.route, t.proxy = address.String(), &http.Transport{
			Proxy: http.ProxyURL(address), TLSClientConfig: &tls.Config{RootCAs: roots},
			MaxIdleConnsPerHost: 32, IdleConnTimeout: time.Minute,
		}
	}
	return t.proxy, nil
}
