package broker

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"sync"
	"time"

	"earshot/internal/public"
)

const dialTimeout = 30 * time.Second

// outbound is the broker's way out.
type outbound struct {
	proxy  func(*http.Request) (*url.URL, error)
	lookup func(ctx context.Context, host string) ([]netip.Addr, error)
	dial   func(ctx context.Context, network, address string) (net.Conn, error)
	// named is for hosts that the user's settings name, and public for the rest.
	named, public *http.Transport
	// unverified and byRoots are for package hosts. The latter is by the name of a file of roots.
	unverified *http.Transport
	byRoots    sync.Map
	all        sync.Map
}

func newOutbound(options Options) *outbound {
	o := &outbound{proxy: options.Proxy, lookup: options.LookupHost, dial: options.Dial}
	if o.proxy == nil {
		o.proxy = http.ProxyFromEnvironment
	}
	if o.lookup == nil {
		o.lookup = func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		}
	}
	if o.dial == nil {
		o.dial = (&net.Dialer{Timeout: dialTimeout}).DialContext
	}
	o.named, o.public = o.transportWith(nil), o.transportWith(nil)
	o.public.Proxy, o.public.DialContext = nil, o.dialPublic
	o.unverified = o.transportWith(nil)
	o.unverified.TLSClientConfig.InsecureSkipVerify = true
	return o
}

// transportWith returns a transport that trusts roots, or the system's if nil.
func (o *outbound) transportWith(roots *x509.CertPool) *http.Transport {
	transport := &http.Transport{
		Proxy: o.proxy, DialContext: o.dial, TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true,
		DisableCompression: true, MaxIdleConns: 256, MaxIdleConnsPerHost: 128, MaxResponseHeaderBytes: 1 << 20,
		IdleConnTimeout: time.Minute, TLSHandshakeTimeout: dialTimeout,
		HTTP2: &http.HTTP2Config{SendPingTimeout: time.Minute},
	}
	o.all.Store(transport, nil)
	return transport
}

func (o *outbound) close() {
	for transport := range o.all.Range {
		transport.(*http.Transport).CloseIdleConnections()
	}
}

func (o *outbound) roundTrip(r *http.Request, named bool) (*http.Response, error) {
	proxy, err := o.proxyFor(r, named)
	switch {
	case err != nil:
		return nil, err
	case named || proxy != nil:
		return o.named.RoundTrip(r)
	}
	return o.public.RoundTrip(r)
}

// proxyFor returns the user's own proxy for a request, if there is one. Behind
// such a proxy, outside names often resolve only there, so one that does not
// resolve here is left to it.
func (o *outbound) proxyFor(r *http.Request, named bool) (*url.URL, error) {
	proxy, err := o.proxy(r)
	if err != nil {
		return nil, errors.New("the broker's own proxy variable is not a valid URL")
	}
	if proxy != nil && !named {
		_, err := o.resolvePublic(r.Context(), r.URL.Host)
		if refused, ok := errors.AsType[*refusal](err); ok {
			return nil, refused
		}
	}
	return proxy, nil
}

func (o *outbound) resolvePublic(ctx context.Context, host string) ([]netip.Addr, error) {
	addresses, err := o.lookup(ctx, hostOf(host))
	for _, address := range addresses {
		if !public.Address(address) {
			return nil, privateHost(host)
		}
	}
	return addresses, err
}

// dialPublic connects to the very address that it checked, so a name cannot
// change in between.
func (o *outbound) dialPublic(ctx context.Context, network, host string) (net.Conn, error) {
	addresses, err := o.resolvePublic(ctx, host)
	if err != nil {
		return nil, err
	}
	_, port, _ := net.SplitHostPort(host)
	err = fmt.Errorf("%s has no address", host)
	for _, address := range addresses {
		attempt, cancel := context.WithTimeout(ctx, dialTimeout/3)
		var conn net.Conn
		conn, err = o.dial(attempt, network, net.JoinHostPort(address.Unmap().String(), port))
		cancel()
		if err == nil {
			return conn, nil
		}
	}
	return nil, err
}

// open returns the far end of a tunnel.
func (o *outbound) open(ctx context.Context, host string, named bool) (net.Conn, error) {
	proxy, err := o.proxyFor((&http.Request{URL: &url.URL{Scheme: "https", Host: host}}).WithContext(ctx), named)
	switch {
	case err != nil:
		return nil, err
	case proxy != nil:
		return o.openThrough(ctx, proxy, host)
	case named:
		return o.dial(ctx, "tcp", host)
	}
	return o.dialPublic(ctx, "tcp", host)
}

func (o *outbound) openThrough(ctx context.Context, proxy *url.URL, host string) (_ net.Conn, err error) {
	if proxy.Scheme != "http" && proxy.Scheme != "https" {
		return nil, fmt.Errorf("the broker's own HTTPS_PROXY is %s, and it tunnels only through http and https proxies", proxy.Scheme)
	}
	conn, err := o.dial(ctx, "tcp", public.HostPort(proxy.Scheme, proxy.Host))
	if err != nil {
		return nil, err
	}
	if proxy.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: proxy.Hostname()})
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	defer func() {
		if err != nil {
			conn.Close()
		}
	}()
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: host}, Host: host, Header: http.Header{}}
	if password, _ := proxy.User.Password(); proxy.User != nil {
		request.Header.Set("Proxy-Authorization", basic(proxy.User.Username(), password))
	}
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	reader := bufio.NewReader(conn)
	response, err := http.ReadResponse(reader, request) //nolint:bodyclose // The body is the tunnel.
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the proxy at %s answered %d", proxy.Host, response.StatusCode)
	}
	return &readerConn{conn, reader}, nil
}
