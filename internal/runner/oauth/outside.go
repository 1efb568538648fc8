package oauth

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"earshot/internal/public"
	"earshot/internal/record"
)

const (
	requestTime  = 30 * time.Second
	maxRedirects = 5
	maxDocument  = 1 << 20
	maxAddress   = 2000
	maxQuote     = 300
)

// checkAddress decides whether an address that came from outside may be used for a server.
// None may lead closer to this machine than the server is.
func checkAddress(server *url.URL, address string) error {
	u, err := url.Parse(address)
	if err != nil || len(address) > maxAddress || u.Hostname() == "" || u.User != nil || u.Fragment != "" {
		return errors.New("it is no plain web address")
	}
	switch {
	case isLocal(u) && !isLocal(server):
		return errors.New("it is on loopback, and the server is not")
	case u.Scheme != "https" && (u.Scheme != "http" || !public.Loopback(hostOf(u))):
		return errors.New("it is not https")
	case public.Name(hostOf(server)) && !public.Name(hostOf(u)):
		return errors.New("it is a private address, and the server's is public")
	}
	return nil
}

func isLocal(u *url.URL) bool {
	return public.Loopback(hostOf(u)) || strings.HasSuffix(hostOf(u), ".localhost")
}

func hostOf(u *url.URL) string { return strings.TrimSuffix(strings.ToLower(u.Hostname()), ".") }

// guarded returns a client for the addresses that a server names. It follows the
// redirects of a GET only, as every other request holds a secret.
func guarded(transport http.RoundTripper, server *url.URL) *http.Client {
	return &http.Client{
		Transport: guard{transport, server}, Timeout: requestTime,
		CheckRedirect: func(_ *http.Request, via []*http.Request) error {
			if via[0].Method != http.MethodGet || len(via) > maxRedirects {
				return http.ErrUseLastResponse
			}
			return nil
		},
	}
}

type guard struct {
	next   http.RoundTripper
	server *url.URL
}

func (g guard) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := checkAddress(g.server, req.URL.String()); err != nil {
		return nil, fmt.Errorf("the address is refused: %w", err)
	}
	req = req.Clone(req.Context())
	req.Header.Set("Accept", cmp.Or(req.Header.Get("Accept"), "application/json"))
	return g.next.RoundTrip(req)
}

// bare returns a request's error without its address.
func bare(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return failed.Err
	}
	return err
}

// quote makes one short line of a text from outside. A secret that was cut first would pass the scrubber.
func (s *Store) quote(text string) string {
	text, _ = s.secrets.Scrubber().String(text)
	return record.Line(text, maxQuote)
}
