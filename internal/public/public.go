// Package public tells hosts on the internet at large from all others, for the
// broker, the hub and the configuration alike.
package public

import (
	"cmp"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
)

// reserved is what [netip.Addr] counts as global although it is not, or can
// lead back to a private IPv4 address.
var reserved = sync.OnceValue(func() (prefixes []netip.Prefix) {
	for text := range strings.FieldsSeq(`0.0.0.0/8 100.64.0.0/10 168.63.129.16/32 192.0.0.0/24 198.18.0.0/15 240.0.0.0/4
		::/96 ::ffff:0:0:0/96 64:ff9b:1::/48 2001::/32 2002::/16 fec0::/10`) {
		prefixes = append(prefixes, netip.MustParsePrefix(text))
	}
	return prefixes
})

// Address reports whether an address is on the internet at large.
func Address(address netip.Addr) bool {
	address = address.Unmap().WithZone("")
	if netip.MustParsePrefix("64:ff9b::/96").Contains(address) {
		address = netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	return address.IsGlobalUnicast() && !address.IsPrivate() &&
		!slices.ContainsFunc(reserved(), func(p netip.Prefix) bool { return p.Contains(address) })
}

// Name reports whether a host, in lower case, could be public. It looks
// nothing up, since a look-up alone can carry data out.
func Name(host string) bool {
	if address, err := netip.ParseAddr(host); err == nil {
		return Address(address)
	}
	labels := strings.Split(host, ".")
	last := labels[len(labels)-1]
	if len(host) > 253 || len(labels) < 2 || slices.Contains(labels, "") || strings.Trim(host, "abcdefghijklmnopqrstuvwxyz0123456789-_.") != "" {
		return false
	}
	// A name that ends in a number, such as 0x7f.1, is an address in disguise.
	return last[0] >= 'a' && !slices.Contains([]string{"localhost", "localdomain", "local", "internal", "arpa"}, last)
}

// HostPort is the one spelling of an authority: lower case, no final dot, with its port.
func HostPort(scheme, authority string) string {
	u, usual := url.URL{Host: authority}, "443"
	if scheme == "http" {
		usual = "80"
	}
	return net.JoinHostPort(strings.TrimSuffix(strings.ToLower(u.Hostname()), "."), cmp.Or(strings.TrimLeft(u.Port(), "0"), usual))
}

// Loopback reports whether a host is localhost or a loopback address.
func Loopback(host string) bool {
	address, _ := netip.ParseAddr(host)
	return host == "localhost" || address.IsLoopback()
}
