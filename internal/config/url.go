package config

import (
	"net/url"

	"earshot/internal/public"
)

// TokenURL checks that a key, if set, is an address that a token may be sent to.
func (c *Checker) TokenURL(key, value string) {
	if value == "" {
		return
	}
	address, err := url.Parse(value)
	if err != nil || address.Host == "" || address.User != nil || address.RawQuery != "" {
		c.Fail(key, "must be a URL with no login or query, such as https://git.example.com/api/v3")
		return
	}
	if address.Scheme != "https" && (address.Scheme != "http" || !public.Loopback(address.Hostname())) {
		c.Fail(key, "must start with https://; plain http is only for a loopback address")
	}
}

func parseWebURL(text string) (*url.URL, bool) {
	parsed, err := url.Parse(text)
	return parsed, err == nil && parsed.Host != "" && (parsed.Scheme == "http" || parsed.Scheme == "https")
}
