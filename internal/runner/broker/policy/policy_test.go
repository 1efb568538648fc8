package policy

import (
	"net/url"
	"path"
	"strings"
	"testing"
)

func TestDecide(t *testing.T) {
	rules, err := NewRules(Path{"v1"},
		[]string{"GET /**", "POST /v1/search", "PUT /files/a%2Fb", "PATCH /charges/ch_*", "PUT /both", "PUT /@acme%2F*"},
		[]string{"GET /secrets/*", "GET /p/a%2Fb/variables", "POST /**", "PUT /both"})
	if err != nil {
		t.Fatal(err)
	}
	for request, want := range map[string]Verdict{
		"GET /": Allow, "HEAD /a/b": Allow, "get /a": Deny, "DELETE /a": Deny, "GET /@acme%2futil": Allow,
		"GET /secrets%2Fa": Ask, "GET /secrets/a%2Fb": Ask, "GET /Secrets%2fa": Ask, "POST /search%2Fa": Ask, "PATCH /charges/ch_1%2Frefund": Deny,
		"PUT /@acme%2Futil": Allow, "PUT /@acme%2Futil%2Fdist-tags": Deny, "PUT /@other%2Futil": Deny, "GET /p/a%2Fb%2Fvariables": Ask,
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
	for _, raw := range append([]string{"/open/a", "/open/Secret/", "/open%2Fsecret", "/open/a%2Fb"}, ambiguous...) {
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
