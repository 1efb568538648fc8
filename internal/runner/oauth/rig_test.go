package oauth

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"

	"golang.org/x/oauth2"

	"earshot/internal/config"
	"earshot/internal/redact"
	"earshot/internal/secret"
)

const (
	serverURL   = "https://mcp.example.com/team/mcp"
	issuerURL   = "https://id.example.com/tenant"
	resourceDoc = "https://mcp.example.com/.well-known/oauth-protected-resource/team/mcp"
	issuerDoc   = "https://id.example.com/.well-known/oauth-authorization-server/tenant"
)

type document = map[string]any

// A rig is the whole web, in memory: a server and its issuer, both strict.
type rig struct {
	t       *testing.T
	dir     string
	store   *Store
	section config.MCPServer
	// answer changes the query that the browser comes back with.
	answer func(url.Values)
	// before may answer in the issuer's or the server's place.
	before func(w http.ResponseWriter, r *http.Request) bool

	mu        sync.Mutex
	documents map[string]document
	challenge string
	// asked is the last authorization request, and seen has every address.
	asked            url.Values
	seen             []string
	page             chan string
	clientSecret     string
	access, refresh  string
	life             any
	renewals, reused int
}

func newRig(t *testing.T) *rig {
	t.Setenv("EARSHOT_KEY_STORE", "file")
	r := &rig{t: t, dir: t.TempDir(), section: config.MCPServer{URL: serverURL}, life: 3600, page: make(chan string, 5)}
	r.store = r.process()
	r.documents = map[string]document{
		resourceDoc: {"resource": serverURL, "authorization_servers": []string{issuerURL}, "scopes_supported": []string{"read"}},
		issuerDoc: {
			"issuer": issuerURL, "authorization_endpoint": issuerURL + "/authorize", "token_endpoint": issuerURL + "/token",
			"registration_endpoint": issuerURL + "/register", "code_challenge_methods_supported": []string{"S256"},
		},
	}
	return r
}

// process returns a Store that shares only the data folder with others.
func (r *rig) process() *Store {
	secrets := new(redact.Set)
	return NewStore(secret.NewResolver(r.dir, secrets), secrets)
}

func (r *rig) move(from, to string) document {
	r.documents[to] = r.documents[from]
	delete(r.documents, from)
	return r.documents[to]
}

func (r *rig) RoundTrip(req *http.Request) (*http.Response, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.seen = append(r.seen, req.URL.String())
	w := httptest.NewRecorder()
	if w.Header().Set("Content-Type", "application/json"); r.before == nil || !r.before(w, req) {
		r.serve(w, req)
	}
	if w.Code == http.StatusTeapot {
		return nil, io.ErrUnexpectedEOF
	}
	return w.Result(), req.Context().Err()
}

func (r *rig) serve(w http.ResponseWriter, req *http.Request) {
	switch address := req.URL.String(); {
	case r.documents[address] != nil:
		_ = json.NewEncoder(w).Encode(r.documents[address])
	case address == issuerURL+"/register":
		fmt.Fprint(w, `{"client_id_issued_at":1700000000.5,"scope":["read"],"client_id":"made"}`)
	case address == issuerURL+"/token":
		r.token(w, req)
	case req.Method != http.MethodPost:
		w.WriteHeader(http.StatusNotFound)
	case req.Header.Get("Authorization") != "Bearer "+r.access || r.access == "":
		w.Header().Set("WWW-Authenticate", r.challenge)
		w.WriteHeader(http.StatusUnauthorized)
	default:
		_, _ = io.Copy(w, req.Body)
	}
}

func (r *rig) token(w http.ResponseWriter, req *http.Request) {
	_, clientSecret, _ := req.BasicAuth()
	form, problem := req.PostFormValue, ""
	switch {
	case clientSecret != r.clientSecret:
		problem = "invalid_client"
	case form("resource") != r.asked.Get("resource"):
		problem = "invalid_target"
	case form("grant_type") == "refresh_token" && form("refresh_token") == r.refresh:
		r.renewals++
	case form("grant_type") == "refresh_token":
		r.reused, problem = r.reused+1, "invalid_grant"
	case oauth2.S256ChallengeFromVerifier(form("code_verifier")) != r.asked.Get("code_challenge"),
		form("redirect_uri") != r.asked.Get("redirect_uri"), form("code") != "granted":
		problem = "invalid_grant"
	}
	if problem != "" {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, `{"error":%q}`, problem)
		return
	}
	r.access, r.refresh = rand.Text(), rand.Text()
	_ = json.NewEncoder(w).Encode(document{"access_token": r.access, "refresh_token": r.refresh, "expires_in": r.life})
}

// browse sends a forged answer first, and then the real one.
func (r *rig) browse(address string) {
	u, _ := url.Parse(address)
	r.asked = u.Query()
	answer := url.Values{"code": {"granted"}, "state": {r.asked.Get("state")}}
	if r.answer != nil {
		r.answer(answer)
	}
	back := r.asked.Get("redirect_uri")
	go func() {
		var pages string
		for _, query := range []string{"code=forged&state=other", answer.Encode()} {
			if resp, err := http.Get(back + "?" + query); err == nil {
				text, _ := io.ReadAll(resp.Body)
				resp.Body.Close()
				pages += fmt.Sprintln(resp.StatusCode, resp.Header.Get("Content-Type"), string(text))
			}
		}
		r.page <- pages
	}()
}

func (r *rig) login() error {
	person := Person{Open: r.browse, Tell: func(string) {}, Pasted: strings.NewReader("")}
	return r.store.Login(r.t.Context(), r, Server{"notes", r.section}, person)
}

func loggedIn(t *testing.T) *rig {
	r := newRig(t)
	r.want(r.login(), "")
	return r
}

func (r *rig) call() error { return r.send(r.t.Context(), r.store, serverURL) }

func (r *rig) send(ctx context.Context, store *Store, address string) error {
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader("hello"))
	resp, err := store.Send(r, "notes", req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if text, _ := io.ReadAll(resp.Body); string(text) != "hello" {
		return fmt.Errorf("the server got %q", text)
	}
	return nil
}

func (r *rig) change(edit func(*grant)) {
	g, _ := r.store.load("notes")
	edit(g)
	r.want(r.store.save("notes", g), "")
}

// want checks that an error has a phrase or, without one, that there is none.
func (r *rig) want(err error, phrase string) {
	r.t.Helper()
	if (err == nil) != (phrase == "") || err != nil && !strings.Contains(err.Error(), phrase) {
		r.t.Fatalf("got the error %v, want %q", err, phrase)
	}
}

func (r *rig) wantRenewals(count int) {
	r.t.Helper()
	if r.renewals != count || r.reused > 0 {
		r.t.Fatalf("%d renewals and %d with a spent token, want %d and none", r.renewals, r.reused, count)
	}
}

// answering has the addresses that end in suffix give one answer. With a teapot, the connection breaks.
func answering(suffix string, status int, body string, header ...string) func(http.ResponseWriter, *http.Request) bool {
	return func(w http.ResponseWriter, req *http.Request) bool {
		if !strings.HasSuffix(req.URL.String(), suffix) {
			return false
		}
		if len(header) > 0 {
			w.Header().Set(header[0], header[1])
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
		return true
	}
}
