package broker

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"earshot/internal/public"
)

// basePrefix opens the path of a base URL: /_earshot/KEY/SITE/….
const basePrefix = "/_earshot/"

// A sandbox cannot listen on the ports up to this one.
const lastPrivilegedPort = 1023

// A Lease is what a holder needs to use the broker. It holds no real value,
// and is worthless away from this broker or once it has ended.
type Lease struct {
	Holder  string    `json:"holder"`
	Expires time.Time `json:"expires"`
	// Key identifies the holder to the proxy.
	Key string `json:"key"`
	// Placeholders is by the credential's name.
	Placeholders map[string]string `json:"placeholders"`
	// Paths is the path of each base URL, by the name of its variable.
	Paths map[string]string `json:"paths"`
	// Direct names the loopback hosts that a job reaches without the proxy.
	Direct []string `json:"direct"`
	// Local has the host and port of each credential with a plain loopback url.
	// Clients go there with no proxy, so the sandbox leads them to the broker.
	Local []string `json:"local,omitempty"`
}

func (b *Broker) describeLease(h *holder) Lease {
	lease := Lease{
		Holder: h.Holder, Expires: h.expires, Key: h.key, Placeholders: maps.Clone(h.placeholders),
		Paths: map[string]string{}, Direct: []string{"localhost", "127.0.0.1", "::1"},
	}
	for _, name := range h.Credentials {
		for _, s := range b.named[name] {
			variable := name + "_URL"
			if s.git {
				variable = name + "_GIT_URL"
			}
			lease.Paths[variable] = s.basePath(h)
			if s.url.Scheme == "https" {
				lease.Direct = slices.DeleteFunc(lease.Direct, func(host string) bool { return host == s.url.Hostname() })
			} else if port, _ := strconv.Atoi(s.url.Port()); port > lastPrivilegedPort {
				lease.Local = append(lease.Local, public.HostPort("http", s.url.Host))
			}
		}
	}
	return lease
}

// ProxyURL is the holder's proxy, for a broker reached at address.
func (l Lease) ProxyURL(address string) *url.URL {
	return &url.URL{Scheme: "http", User: url.UserPassword("earshot", l.Key), Host: address}
}

// Greeting is what a relay sends to the proxy ahead of a client's own bytes, to
// lead a connection for the loopback address host through the broker.
func (l Lease) Greeting(host string) string {
	return fmt.Sprintf("CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\nProxy-Authorization: %s\r\n%s: 1\r\n\r\n",
		host, basic("earshot", l.Key), relayHeader)
}

// Env returns a job's variables as NAME=value. Address (host and port) and
// bundle are where the job itself finds the proxy and [Info.Bundle].
func (l Lease) Env(address, bundle string) []string {
	var env []string
	set := func(value string, names ...string) {
		for _, name := range names {
			env = append(env, name+"="+value)
		}
	}
	for name, placeholder := range l.Placeholders {
		set(placeholder, name)
	}
	for name, path := range l.Paths {
		set("http://"+address+path, name)
	}
	set(l.ProxyURL(address).String(), "HTTPS_PROXY", "https_proxy")
	// Where a loopback name must go through the proxy for HTTPS, plain HTTP
	// stays direct, or the job would lose its own servers.
	if slices.Contains(l.Direct, "localhost") && slices.Contains(l.Direct, "127.0.0.1") {
		set(l.ProxyURL(address).String(), "HTTP_PROXY", "http_proxy")
	}
	set(strings.Join(l.Direct, ","), "NO_PROXY", "no_proxy")
	set("1", "NODE_USE_ENV_PROXY")
	set(bundle, "SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS",
		"PIP_CERT", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH")
	slices.Sort(env)
	return env
}
