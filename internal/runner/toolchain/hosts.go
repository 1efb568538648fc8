package toolchain

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/html"
	"golang.org/x/net/http/httpproxy"
)

const (
	indexTimeout = 10 * time.Second
	maxIndexPage = 1 << 20
)

// Hosts returns the download hosts, each as "host:port": those that the user's
// settings name, those that the needed tools turn to, and those that their
// indexes keep files on.
func (s *Set) Hosts(ctx context.Context) []string {
	all := s.setup(ctx)
	urls := slices.Concat(all.URLs, all.Pages)
	s.Answered() // so that the tools are learned side by side
	for _, l := range s.learners {
		if l.needed.Load() {
			urls = append(urls, l.further.get(ctx)...)
		}
	}
	hosts := map[string]bool{}
	for _, u := range urls {
		hosts[hostOf(u)] = true
	}
	delete(hosts, "")
	return slices.Sorted(maps.Keys(hosts))
}

// Unverified returns those of [Set.Hosts] whose certificate the user's settings say not to check.
func (s *Set) Unverified(ctx context.Context) []string {
	trusted := s.setup(ctx).Unverified
	if len(trusted) == 0 {
		return nil
	}
	return slices.DeleteFunc(s.Hosts(ctx), func(host string) bool {
		return !slices.Contains(trusted, host) && !slices.Contains(trusted, host[:strings.LastIndex(host, ":")])
	})
}

// Answered reports whether [Set.Hosts] has all that it would wait for.
func (s *Set) Answered() bool {
	answered := true
	for _, l := range s.learners {
		if !l.needed.Load() {
			continue
		}
		select {
		case <-l.further.refresh():
		default:
			answered = false
		}
	}
	return answered
}

// hostOf returns the host and port of a web URL, or "".
func hostOf(rawURL string) string {
	u, err := url.Parse(withoutLogins(rawURL))
	if err != nil || u.Hostname() == "" {
		return ""
	}
	port, web := map[string]string{"http": "80", "https": "443"}[u.Scheme]
	if !web {
		return ""
	}
	return net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), port))
}

// linkedFrom returns an address on each host that the pages of indexes keep files on.
func (s *Set) linkedFrom(ctx context.Context, pages []string) (urls []string, err error) {
	for _, page := range slices.Compact(slices.Sorted(slices.Values(pages))) {
		if hostOf(page) != "" {
			files, failure := s.fileURLs(ctx, page)
			urls, err = append(urls, files...), errors.Join(err, failure)
		}
	}
	return slices.Clone(slices.CompactFunc(urls, func(a, b string) bool { return hostOf(a) == hostOf(b) })), err
}

// fileURLs reads a Python index's page, or a Cargo index's settings. It sends no login, as jobs have none.
func (s *Set) fileURLs(ctx context.Context, page string) ([]string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, page, nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", "text/html")
	resp, err := s.client().Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusInternalServerError {
		return nil, fmt.Errorf("%s answered %s", page, resp.Status)
	}
	if resp.StatusCode != http.StatusOK {
		return nil, nil
	}
	urls := []string{resp.Request.URL.String()}
	body := io.LimitReader(resp.Body, maxIndexPage)
	if strings.HasSuffix(page, cargoPage) {
		var index struct{ DL string }
		_ = json.NewDecoder(body).Decode(&index) // what is no index names no host
		return append(urls, index.DL), nil
	}
	for tokens := html.NewTokenizer(body); tokens.Next() != html.ErrorToken; {
		for _, attr := range tokens.Token().Attr {
			if link, err := resp.Request.URL.Parse(attr.Val); attr.Key == "href" && err == nil && strings.HasSuffix(link.Path, ".whl") {
				urls = append(urls, link.String())
			}
		}
	}
	return urls, nil
}

// client reaches an index the way the user's tools would.
func (s *Set) client() *http.Client {
	either := func(name string) string { return cmp.Or(s.vars[name], s.vars[strings.ToLower(name)]) }
	proxy := (&httpproxy.Config{HTTPProxy: either("HTTP_PROXY"), HTTPSProxy: either("HTTPS_PROXY"), NoProxy: either("NO_PROXY")}).ProxyFunc()
	transport := &http.Transport{
		Proxy:             func(r *http.Request) (*url.URL, error) { return proxy(r.URL) },
		DisableKeepAlives: true,
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	for _, file := range s.Certificates(atOnce()) {
		pem, _ := os.ReadFile(file) // a missing one adds no trust
		roots.AppendCertsFromPEM(pem)
	}
	transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	return &http.Client{Transport: transport, Timeout: indexTimeout}
}
