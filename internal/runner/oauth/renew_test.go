package oauth

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

func due(g *grant) { g.RenewAt = time.Now() }

func expired(g *grant) { g.RenewAt, g.Expires = time.Now(), time.Now() }

func TestManyCallsOfSeveralProcessesShareOneRenewal(t *testing.T) {
	r := loggedIn(t)
	if g, _ := r.store.load("notes"); g.Expires.Sub(g.RenewAt).Round(time.Minute) != 12*time.Minute {
		t.Errorf("a token that ends at %v is renewed at %v", g.Expires, g.RenewAt)
	}
	stores := []*Store{r.store, r.process(), r.process()}
	for round, cause := range []func(){func() { r.change(due) }, func() { r.access = "" }} {
		cause()
		var all sync.WaitGroup
		for i := range 12 {
			all.Go(func() {
				if err := r.send(t.Context(), stores[i%3], serverURL); err != nil {
					t.Error(err)
				}
			})
		}
		all.Wait()
		r.wantRenewals(round + 1)
	}
	if text, _ := r.process().secrets.Scrubber().String(r.access + " " + r.refresh + " " + issuerURL); text !=
		"[redacted:mcp-login.notes.access_token] [redacted:mcp-login.notes.refresh_token] "+issuerURL {
		t.Errorf("a process that only follows the vault shows %s", text)
	}
}

func TestATokensLifeIsReadInAnyForm(t *testing.T) {
	r := loggedIn(t)
	for life, want := range map[any]time.Duration{3599.9: time.Hour, "600": 10 * time.Minute, nil: 0, 0: 0, "never": 0, 1e30: 0} {
		r.life = life
		r.change(expired)
		r.want(r.call(), "")
		if g, _ := r.store.load("notes"); g.Expires.IsZero() != (want == 0) || max(0, time.Until(g.Expires)).Round(time.Minute) != want {
			t.Errorf("with expires_in %v the token ends at %v", life, g.Expires)
		}
	}
}

func TestAnOutageLosesNothing(t *testing.T) {
	r := loggedIn(t)
	for i, status := range []int{http.StatusServiceUnavailable, http.StatusTooManyRequests, http.StatusForbidden, http.StatusTeapot} {
		r.before = answering("/token", status, "<html>")
		r.change(due)
		r.want(r.call(), "")
		r.change(expired)
		r.want(r.call(), "could not be renewed just now")
		r.before = nil
		r.want(r.send(t.Context(), r.process(), serverURL), "")
		r.wantRenewals(i + 1)
	}
}

func TestARenewalOutlastsItsCallerAndAFailedWrite(t *testing.T) {
	r := loggedIn(t)
	ctx, cancel := context.WithCancel(t.Context())
	r.change(expired)
	r.before = func(http.ResponseWriter, *http.Request) bool { cancel(); return false }
	r.want(r.send(ctx, r.store, serverURL), "canceled")
	r.want(r.call(), "")
	r.wantRenewals(1)

	r.change(expired)
	vault := filepath.Join(r.dir, "vault.json")
	good, _ := os.ReadFile(vault)
	r.before = func(http.ResponseWriter, *http.Request) bool {
		good, _ = os.ReadFile(vault)
		return os.WriteFile(vault, nil, 0o600) != nil
	}
	r.seen = nil
	if r.want(r.call(), "could not be renewed just now"); len(r.seen) != 1 {
		t.Errorf("a token was used before it was stored: %q", r.seen)
	}
	r.before = nil
	r.want(os.WriteFile(vault, good, 0o600), "")
	r.want(r.call(), "")
	r.wantRenewals(2)
}

func TestACrashInMidRenewalKeepsATokenThatStillWorks(t *testing.T) {
	r := loggedIn(t)
	r.change(expired)
	vault := filepath.Join(r.dir, "vault.json")
	var atCrash []byte
	r.before = func(w http.ResponseWriter, _ *http.Request) bool {
		atCrash, _ = os.ReadFile(vault)
		w.WriteHeader(http.StatusTeapot)
		return true
	}
	r.want(r.call(), "could not be renewed just now")
	r.before = nil
	r.want(os.WriteFile(vault, atCrash, 0o600), "")
	r.want(r.send(t.Context(), r.process(), serverURL), "")
	r.wantRenewals(1)
}

func TestAnEndedLoginIsTriedOnce(t *testing.T) {
	r := loggedIn(t)
	r.before = answering("/mcp", http.StatusUnauthorized, "")
	r.want(r.call(), "even when that is renewed")
	r.wantRenewals(1)
	r.before, r.access, r.refresh = nil, "", ""
	for range 2 {
		r.want(r.call(), "its login has ended; the owner must run `earshot mcp login notes`")
	}
	if r.reused != 1 {
		t.Errorf("the dead token was sent %d times", r.reused)
	}
}

func TestNoReferenceReadsALogin(t *testing.T) {
	r := loggedIn(t)
	value, err := r.process().resolve(t.Context(), "vault:mcp-login.notes")
	if r.want(err, "which only the broker uses"); value != "" {
		t.Errorf("the reference gave %s", value)
	}
}

func TestATokenGoesToItsAddressAlone(t *testing.T) {
	r := loggedIn(t)
	r.want(r.send(t.Context(), r.store, "https://MCP.example.com:443/team/mcp"), "")
	for _, other := range []string{
		serverURL + "/more", serverURL + "?team=2", strings.Replace(serverURL, ".com", ".com:8443", 1),
		strings.Replace(serverURL, "https", "http", 1), strings.Replace(serverURL, "mcp.", "new.", 1),
	} {
		r.want(r.send(t.Context(), r.store, other), "its url has changed")
	}
}
