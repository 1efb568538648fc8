package public

import (
	"net/netip"
	"strings"
	"testing"
)

func TestOnlyPublicHostsArePublic(t *testing.T) {
	for host := range strings.FieldsSeq(`localhost a.localhost db db.internal 2130706433 0x7f.1 127.1 127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1
		192.168.1.1 169.254.1.1 100.64.0.1 :: ::1 fe80::1%eth0 fd00::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: a..com`) {
		if Name(host) {
			t.Errorf("%s counts as public", host)
		}
	}
	if !Name("docs.example.com") || !Address(netip.MustParseAddr("203.0.113.7")) {
		t.Error("a public host does not count as one")
	}
}
