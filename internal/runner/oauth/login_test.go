package oauth

import (
	"crypto/rand"
	"net/http"
	"net/url"
	"strings"
	"testing"
)

func TestLoginFindsItsWay(t *testing.T) {
	const home = "https://mcp.example.com"
	for name, c := range map[string]struct {
		arrange         func(*rig)
		resource, scope string
	}{
		"at the well-known path": {func(*rig) {}, serverURL, "read"},
		"by the challenge": {func(r *rig) {
			r.move(resourceDoc, home+"/meta")
			r.challenge = `Basic realm="x", Bearer realm="", scope="a b", resource_metadata="` + home + `/meta"`
		}, serverURL, "a b"},
		"at the root, for the origin": {func(r *rig) {
			r.move(resourceDoc, home+"/.well-known/oauth-protected-resource")["resource"] = home + "/"
		}, home + "/", "read"},
		"by OpenID with the path inserted": {func(r *rig) {
			r.move(issuerDoc, "https://id.example.com/.well-known/openid-configuration/tenant")["scopes_supported"] = []string{offline}
		}, serverURL, "read offline_access"},
		"by OpenID with the path first, past a page": {func(r *rig) {
			r.move(issuerDoc, issuerURL+"/.well-known/openid-configuration")
			r.before = answering("/tenant", http.StatusOK, "<html>")
		}, serverURL, "read"},
		"at the second issuer": {func(r *rig) {
			r.documents[resourceDoc]["authorization_servers"] = []string{"https://gone.example.com", issuerURL + "/"}
		}, serverURL, "read"},
		"at a server of 2025-03-26": {func(r *rig) {
			delete(r.documents, resourceDoc)
			r.move(issuerDoc, home+"/.well-known/oauth-authorization-server")["issuer"] = home
		}, serverURL, ""},
		"with the owner's scopes": {func(r *rig) { r.section.Scopes = []string{"mine"} }, serverURL, "mine"},
		"with the issuer named": {func(r *rig) {
			r.documents[issuerDoc]["authorization_response_iss_parameter_supported"] = true
			r.answer = func(v url.Values) { v.Set("iss", issuerURL) }
		}, serverURL, "read"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			c.arrange(r)
			r.want(r.login(), "")
			r.want(r.call(), "")
			if r.asked.Get("resource") != c.resource || r.asked.Get("scope") != c.scope || r.asked.Get("code_challenge_method") != "S256" {
				t.Errorf("it asked for %v", r.asked)
			}
			if page := <-r.page; !strings.HasPrefix(page, "400") || !strings.Contains(page, "200 text/plain; charset=utf-8 Earshot is logged in") {
				t.Errorf("the browser saw %s", page)
			}
		})
	}
}

func TestLoginRefuses(t *testing.T) {
	set := func(address, key string, value any) func(*rig) {
		return func(r *rig) { r.documents[address][key] = value }
	}
	answer := func(query string) func(*rig) {
		return func(r *rig) {
			r.answer = func(v url.Values) {
				more, _ := url.ParseQuery(query)
				for key := range more {
					v[key] = more[key]
				}
			}
		}
	}
	for phrase, arrange := range map[string]func(*rig){
		"is that of https://other":  set(resourceDoc, "resource", "https://other.example.com/team/mcp"),
		"is that of https://mcp":    set(resourceDoc, "resource", "https://mcp.example.com/te"),
		"names no authorization":    set(resourceDoc, "authorization_servers", nil),
		"is refused: it is not htt": set(resourceDoc, "authorization_servers", []string{"http://id.example.com/off"}),
		"is on loopback":            set(issuerDoc, "token_endpoint", "https://LOCALHOST./off"),
		"is a private address":      set(issuerDoc, "registration_endpoint", "https://id.internal/off"),
		"no plain web address":      set(issuerDoc, "authorization_endpoint", "file:///off"),
		"another issuer":            set(issuerDoc, "issuer", "https://id.example.com"),
		"PKCE with S256":            set(issuerDoc, "code_challenge_methods_supported", []string{"plain"}),
		"set client_id":             set(issuerDoc, "registration_endpoint", ""),
		"over 1 MiB":                set(issuerDoc, "padding", strings.Repeat("a", maxDocument)),
		"as its issuer":             set(issuerDoc, "authorization_response_iss_parameter_supported", true),
		"so it was not used":        answer("iss=" + issuerURL + "/&error=off"),
		"refused: access_denied":    answer("error=access_denied&error_description=%1b[2J<b>%0a"),
		"publishes no OAuth":        func(r *rig) { clear(r.documents) },
		"the address is refused": func(r *rig) {
			r.before = answering("/tenant", http.StatusFound, "", "Location", "http://id.example.com/off")
		},
		"gave no token: HTTP 307": func(r *rig) {
			r.before = answering("/token", http.StatusTemporaryRedirect, "", "Location", "https://id.example.com/off")
		},
	} {
		t.Run(phrase, func(t *testing.T) {
			r := newRig(t)
			arrange(r)
			err := r.login()
			if r.want(err, phrase); strings.ContainsAny(err.Error(), "\x1b\n") || strings.Contains(strings.Join(r.seen, " "), "/off") {
				t.Errorf("it said %q, after requests to %q", err, r.seen)
			}
			r.want(r.call(), "it wants a login; the owner must run `earshot mcp login notes`")
		})
	}
}

func TestAnOwnersClientStaysWithItsIssuerAndItsSecretOutOfTheGrant(t *testing.T) {
	r := newRig(t)
	r.section.ClientID, r.section.ClientSecret = "ours", "env:CLIENT_SECRET"
	r.documents[issuerDoc]["token_endpoint_auth_methods_supported"] = []string{"client_secret_post", "client_secret_basic"}
	r.want(r.login(), "env:CLIENT_SECRET is not set")
	r.clientSecret = rand.Text()
	t.Setenv("CLIENT_SECRET", r.clientSecret)
	r.want(r.login(), "")
	if text, _ := r.store.vault.Get("mcp-login.notes"); strings.Contains(text, r.clientSecret) || r.asked.Get("client_id") != "ours" {
		t.Errorf("it asked for %v, and stored %s", r.asked, text)
	}

	r.access, r.clientSecret = "", rand.Text()
	r.want(r.call(), "refuses its client_id or client_secret")
	t.Setenv("CLIENT_SECRET", r.clientSecret)
	r.want(r.call(), "")

	r.documents[resourceDoc]["authorization_servers"] = []string{"https://new.example.com"}
	r.move(issuerDoc, "https://new.example.com/.well-known/oauth-authorization-server")["issuer"] = "https://new.example.com"
	r.want(r.login(), "`earshot mcp logout notes` first")
}

func TestTheNextLoginAsksForAMissingScope(t *testing.T) {
	r := loggedIn(t)
	r.before = answering("/mcp", http.StatusForbidden, "", "WWW-Authenticate", `Bearer error="insufficient_scope", scope="write"`)
	r.want(r.call(), "more permissions")
	r.before = nil
	if r.want(r.login(), ""); r.asked.Get("scope") != "read write" {
		t.Errorf("it asked for %v", r.asked)
	}
}

func TestACheckClaimsALoginOnlyIfTheServerLetItIn(t *testing.T) {
	r := loggedIn(t)
	for status, want := range map[int]bool{200: true, 400: true, 307: false, 403: false, 404: false, 429: false, 503: false} {
		r.before = answering("/mcp", status, "")
		if in, err := r.store.Check(t.Context(), r, Server{"notes", r.section}); in != want || (err == nil) != want {
			t.Errorf("HTTP %d gave %v, %v", status, in, err)
		}
	}
}

func TestLogoutForgetsWhatItCannotRevoke(t *testing.T) {
	r := loggedIn(t)
	r.want(r.store.Logout(t.Context(), r, "notes"), "offers no revocation")
	r.documents[issuerDoc]["revocation_endpoint"] = issuerURL + "/revoke"
	r.want(r.login(), "")
	r.before = answering("/revoke", http.StatusBadGateway, "")
	r.want(r.store.Logout(t.Context(), r, "notes"), "not revoked: "+issuerURL+" answered HTTP 502")
	r.want(r.call(), "wants a login")
	r.want(r.store.Logout(t.Context(), r, "../notes"), "there is no login")
}
