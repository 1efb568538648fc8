package policy

import (
	"net/netip"
	"net/url"
	"path"
	"strings"
	"testing"
)

func TestDecide(t *testing.T) {
	rules, err := NewRules(Path{"v1"},
		[]string{"GET /**", "POST /v1/search", "PUT /files/a%2Fb", "PATCH /charges/ch_*", "PUT /both"},
		[]string{"GET /secrets/*", "POST /**", "PUT /both"})
	if err != nil {
		t.Fatal(err)
	}
	for request, want := range map[string]Verdict{
		"GET /": Allow, "HEAD /a/b": Allow, "get /a": Deny, "DELETE /a": Deny, "GET /a%2Fb": Deny,
		"GET /secrets/a": Ask, "GET /SECRETS/a/": Ask, "GET /%73ecrets/a": Ask, "HEAD /secrets/a": Ask,
		"POST /search": Allow, "POST /refunds": Ask, "PUT /both": Ask, "PUT /files/a%2Fb": Allow, "PUT /files/a/b": Deny,
		"PATCH /charges/ch_1": Allow, "PATCH /charges/ch_1/refund": Deny, "PATCH /charges/re_1": Deny,
	} {
		method, raw, _ := strings.Cut(request, " ")
		if p, err := ParsePath(raw); err != nil || rules.Decide(method, p) != want {
			t.Errorf("%s: verdict %d, error %v; want %d", request, rules.Decide(method, p), err, want)
		}
	}
}

var ambiguous = []string{"a", "/a/..", "/a/%2e%2E/b", "/a//b", "/a/./b", "/a/..;/b", `/a\b`, "/%252e", "/a%2F..%2Fb", "/a%00", "/%c0%ae", "/．．/b", "/a／b", "/a/.. ", "/a%3Fb", "/%zz"}

func TestAmbiguousPathsAreRefused(t *testing.T) {
	for _, raw := range ambiguous {
		if p, err := ParsePath(raw); err == nil {
			t.Errorf("%q was read as %q", raw, p)
		}
	}
}

// FuzzPathPolicy checks that a lenient server reads an allowed path within the rules too.
func FuzzPathPolicy(f *testing.F) {
	for _, raw := range append([]string{"/open/a", "/open/Secret/"}, ambiguous...) {
		f.Add(raw)
		f.Add("/open" + raw)
	}
	rules, _ := NewRules(nil, []string{"GET /open/**"}, []string{"GET /open/secret"})
	f.Fuzz(func(t *testing.T, raw string) {
		p, err := ParsePath(raw)
		if err != nil || rules.Decide("GET", p) != Allow {
			return
		}
		read := raw
		for range 3 {
			if decoded, err := url.PathUnescape(read); err == nil {
				read = decoded
			}
		}
		read, _, _ = strings.Cut(strings.ReplaceAll(read, `\`, "/"), ";")
		if read = strings.ToLower(path.Clean(read)); !strings.HasPrefix(read+"/", "/open/") || read == "/open/secret" {
			t.Errorf("%q is allowed, and can be read as %q", raw, read)
		}
	})
}

func TestOnlyPublicHostsArePublic(t *testing.T) {
	for host := range strings.FieldsSeq(`localhost a.localhost db db.internal 2130706433 0x7f.1 127.1 127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1
		192.168.1.1 169.254.1.1 100.64.0.1 :: ::1 fe80::1%eth0 fd00::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: a..com`) {
		if PublicName(host) {
			t.Errorf("%s counts as public", host)
		}
	}
	if !PublicName("docs.example.com") || !PublicAddress(netip.MustParseAddr("203.0.113.7")) {
		t.Error("a public host does not count as one")
	}
}
