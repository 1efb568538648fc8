package broker

import (
	"net/http"
	"net/url"
	"strings"

	"earshot/internal/public"
	"earshot/internal/runner/broker/audit"
	"earshot/internal/runner/broker/cache"
)

const maxRedirects = 5

// followRedirects fetches an archive from where its package host keeps it. No setting
// names that place, and its address is often signed for one use, so it could not be cached.
func (b *Broker) followRedirects(c *call, transport http.RoundTripper) http.RoundTripper {
	if !cache.IsArchive(c.target) {
		return transport
	}
	return roundTripFunc(func(r *http.Request) (*http.Response, error) {
		response, err := transport.RoundTrip(r)
		for hops := 0; err == nil && response.StatusCode/100 == 3 && hops < maxRedirects; hops++ {
			location := response.Header.Get("Location")
			target, badLocation := r.URL.Parse(location)
			if location == "" || badLocation != nil {
				break
			}
			r = redirected(r, target)
			next := b.follow(c, r)
			if response.Body.Close(); next == nil {
				// The client can follow it, under the rules for that host.
				return &http.Response{StatusCode: response.StatusCode, Header: http.Header{"Location": {target.String()}}, Body: http.NoBody}, nil
			}
			response = next
		}
		return response, err
	})
}

func redirected(r *http.Request, target *url.URL) *http.Request {
	next := r.WithContext(r.Context())
	if next.URL = target; target.Scheme != r.URL.Scheme || target.Host != r.URL.Host {
		next.Header = http.Header{"Accept": {"*/*"}, "Accept-Encoding": {"identity"}, "User-Agent": {"earshot"}, "Range": r.Header["Range"]}
	}
	return next
}

// follow returns nil if the broker may not go there by itself, or fails to.
func (b *Broker) follow(c *call, r *http.Request) *http.Response {
	hop := &call{holder: c.holder, target: r.URL, entry: c.entry}
	host := public.HostPort(r.URL.Scheme, r.URL.Host)
	hop.entry.Host, hop.entry.Path = host, readable(r.URL.EscapedPath())
	if r.URL.User != nil || r.URL.Scheme != "https" && r.URL.Scheme != c.target.Scheme || b.sites[host] != nil || hop.namesCodeHostAPI() {
		return nil
	}
	transport, err := b.downloadTransport(hop)
	if !c.holder.downloads[host] {
		// A host that the job has spelled out is the job's choice, and not the registry's.
		if !public.Name(hostOf(host)) || strings.Contains(strings.ToLower(unescaped(c.target.Path)), hostOf(host)) {
			return nil
		}
		transport = roundTripFunc(func(r *http.Request) (*http.Response, error) { return b.out.roundTrip(r, false) })
	}
	if err != nil || b.record(hop, audit.Allowed, "redirect") != nil {
		return nil
	}
	response, _ := transport.RoundTrip(r) // The client's own try tells why.
	return response
}
