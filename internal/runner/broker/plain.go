package broker

import (
	"net/url"

	"earshot/internal/public"
)

// DownloadURL returns a plain HTTP address on the broker that stands for an HTTPS one on a package host,
// for a client that cannot be made to trust the broker's CA. Proxy is a [Lease.ProxyURL]. Other addresses stay.
func DownloadURL(proxy *url.URL, address string) string {
	target, err := url.Parse(address)
	if err != nil || target.Scheme != "https" {
		return address
	}
	key, _ := proxy.User.Password()
	return "http://" + proxy.Host + basePrefix + key + "/" + url.PathEscape(public.HostPort("https", target.Host)) + target.EscapedPath()
}

// packageHost returns the one that a [DownloadURL] names by its label, or nil if the holder has no such host.
func (h *holder) packageHost(label string) *url.URL {
	host, _ := url.PathUnescape(label) // a malformed one is no host
	if !h.downloads[host] {
		return nil
	}
	if portOf(host) == "443" {
		host = host[:len(host)-len(":443")]
	}
	return &url.URL{Scheme: "https", Host: host}
}
