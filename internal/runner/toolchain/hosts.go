package toolchain

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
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

// Hosts returns the download hosts that the settings of go, npm and pip name,
// each as "host:port". A Python index may keep its files on another host, which no
// setting names, so Hosts reads one page of each index to learn it.
func (s *Set) Hosts(ctx context.Context) []string {
	tools := s.toolSettings(ctx)
	hosts := map[string]bool{}
	for _, u := range slices.Concat(tools.pipIndexes(), strings.Fields(tools.pip["find-links"]), s.files.get(ctx),
		slices.Collect(maps.Values(tools.npmRegistries())), tools.goURLs()) {
		hosts[hostOf(u)] = true
	}
	delete(hosts, "")
	return slices.Sorted(maps.Keys(hosts))
}

// Unverified returns those of [Set.Hosts] whose certificate the user's settings
// say not to check: pip's trusted-host, and npm's strict-ssl.
func (s *Set) Unverified(ctx context.Context) []string {
	tools := s.toolSettings(ctx)
	trusted := strings.Fields(strings.ToLower(tools.pip["trusted-host"]))
	if tools.npm["strict-ssl"] == "false" {
		for _, registry := range tools.npmRegistries() {
			trusted = append(trusted, hostOf(registry))
		}
	}
	return slices.DeleteFunc(s.Hosts(ctx), func(host string) bool {
		return !slices.Contains(trusted, host) && !slices.Contains(trusted, host[:strings.LastIndex(host, ":")])
	})
}

// Answered reports whether [Set.Hosts] has all that it would wait for.
func (s *Set) Answered() bool {
	select {
	case <-s.files.refresh(): // which waits for the tools
		return true
	default:
		return false
	}
}

func (t settings) pipIndexes() []string {
	return strings.Fields(t.pip["index-url"] + " " + t.pip["extra-index-url"])
}

// askIndexes returns one address on each host that the indexes keep files on.
func (s *Set) askIndexes(ctx context.Context) (urls []string, err error) {
	tools := s.toolSettings(ctx)
	for _, index := range tools.pipIndexes() {
		if hostOf(index) != "" {
			files, failure := s.fileURLs(ctx, index, tools.pip["cert"])
			urls, err = append(urls, files...), errors.Join(err, failure)
		}
	}
	return slices.Clone(slices.CompactFunc(urls, func(a, b string) bool { return hostOf(a) == hostOf(b) })), err
}

// goURLs returns the module proxies and the checksum database.
func (t settings) goURLs() (urls []string) {
	places := strings.FieldsFunc(t.golang["GOPROXY"], func(r rune) bool { return r == ',' || r == '|' })
	if fields := strings.Fields(t.golang["GOSUMDB"]); len(fields) > 1 { // name[+key] [url]
		places = append(places, fields[1])
	} else if len(fields) == 1 {
		name, _, _ := strings.Cut(fields[0], "+")
		places = append(places, name)
	}
	for _, place := range places {
		switch place = strings.TrimSpace(place); {
		case strings.Contains(place, "://"):
			urls = append(urls, place)
		case place != "direct" && place != "off":
			urls = append(urls, "https://"+place)
		}
	}
	return urls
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

// fileURLs returns the links on an index's page for pip itself, the one project
// that nearly every index has. It sends no login, as jobs have none.
func (s *Set) fileURLs(ctx context.Context, index, caFile string) ([]string, error) {
	page := strings.TrimSuffix(withoutLogins(index), "/") + "/pip/"
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, page, nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", "text/html")
	resp, err := s.client(caFile).Do(req)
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
	for tokens := html.NewTokenizer(io.LimitReader(resp.Body, maxIndexPage)); tokens.Next() != html.ErrorToken; {
		for _, attr := range tokens.Token().Attr {
			if link, err := resp.Request.URL.Parse(attr.Val); attr.Key == "href" && err == nil && strings.HasSuffix(link.Path, ".whl") {
				urls = append(urls, link.String())
			}
		}
	}
	return urls, nil
}

// client reaches an index the way the user's pip would.
func (s *Set) client(caFile string) *http.Client {
	either := func(name string) string { return cmp.Or(s.vars[name], s.vars[strings.ToLower(name)]) }
	proxy := (&httpproxy.Config{HTTPProxy: either("HTTP_PROXY"), HTTPSProxy: either("HTTPS_PROXY"), NoProxy: either("NO_PROXY")}).ProxyFunc()
	transport := &http.Transport{
		Proxy:             func(r *http.Request) (*url.URL, error) { return proxy(r.URL) },
		DisableKeepAlives: true,
	}
	if pem, err := os.ReadFile(caFile); err == nil {
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(pem)
		transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	return &http.Client{Transport: transport, Timeout: indexTimeout}
}
