package config

import (
	"strings"
)

// Hub is the [hub] section: how the API is served.
type Hub struct {
	// URL is the address by which people reach the hub, for links to it.
	URL     string `toml:"url"`
	TLSCert string `toml:"tls_cert"`
	TLSKey  string `toml:"tls_key"`
	// PlainHTTP allows an address other than loopback without TLS.
	PlainHTTP bool `toml:"plain_http"`
	// Drain is how long a stopping hub goes on serving after /readyz has failed.
	Drain Duration `toml:"drain"`
}

func (h *Hub) Check(c *Checker) {
	h.URL = strings.TrimRight(h.URL, "/")
	if parsed, ok := parseWebURL(h.URL); h.URL != "" && (!ok || h.URL != parsed.Scheme+"://"+parsed.Host) {
		c.Fail("url", "must be a scheme and a host, such as https://earshot.example.com")
	}
	if (h.TLSCert == "") != (h.TLSKey == "") {
		c.Fail("", "needs both tls_cert and tls_key, or neither")
	}
	h.TLSCert, h.TLSKey = c.path(h.TLSCert), c.path(h.TLSKey)
}

// Callbacks is the [callbacks] section.
type Callbacks struct {
	// Secret signs job callbacks. Without it, one is made and kept in the data folder.
	Secret string `toml:"secret"`
}

func (b *Callbacks) Check(c *Checker) { c.Reference("secret", &b.Secret) }
