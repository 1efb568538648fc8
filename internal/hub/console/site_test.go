package console

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"earshot/internal/config"
	"earshot/internal/hub/access"
	"earshot/internal/hub/agent"
	"earshot/internal/hub/api"
	"earshot/internal/hub/intake"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/redact"
)

const localURL = "http://127.0.0.1:7411"

// A site is a console and its API over one database, with no agent running.
type site struct {
	*Console
	tb    testing.TB
	owner string
}

func newSite(tb testing.TB, db *store.DB) *site {
	cfg := config.NewLive(&config.Config{})
	directory := access.NewDirectory(cfg)
	tokens := &access.Tokens{DB: db, People: directory, OwnerToken: rand.Text()}
	models := func(context.Context) (string, string, error) { return "small", "large", nil }
	server := api.New(api.Options{
		DB: db, Tokens: tokens, Models: models, Runners: &runners.Registry{DB: db},
		Intake: &intake.Intake{DB: db, Config: cfg, People: directory, Secrets: new(redact.Set)},
	})
	server.AddOversight(cfg)
	return &site{tb: tb, owner: tokens.OwnerToken, Console: New(Options{
		API: server, URL: localURL, PublicURL: "https://earshot.example", Drafts: new(agent.Drafts),
	})}
}

func (s *site) write(change func(*store.Tx) error) {
	s.tb.Helper()
	if err := s.API.DB.Write(s.tb.Context(), change); err != nil {
		s.tb.Fatal(err)
	}
}

func (s *site) token(name string, scopes ...access.Scope) string {
	var issued access.Issued
	s.write(func(tx *store.Tx) (err error) {
		issued, err = access.Create(tx, access.Order{Name: name, Scopes: scopes})
		return err
	})
	return issued.Value
}

// request posts the form, if there is one. Headers come as name, value pairs.
func (s *site) request(address string, form url.Values, headers ...string) *httptest.ResponseRecorder {
	if strings.HasPrefix(address, "/") {
		address = localURL + address
	}
	req := httptest.NewRequest(http.MethodGet, address, strings.NewReader(form.Encode()))
	if form != nil {
		req.Method = http.MethodPost
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	answer := httptest.NewRecorder()
	s.ServeHTTP(answer, req)
	return answer
}

// A visitor has signed in.
type visitor struct {
	*site
	cookie, csrf string
}

func (s *site) signIn(token string) visitor {
	s.tb.Helper()
	cookie, _, _ := strings.Cut(s.request("/ui/sign-in", url.Values{"token": {token}}).Header().Get("Set-Cookie"), ";")
	v := visitor{site: s, cookie: cookie}
	v.csrf = regexp.MustCompile(`name="csrf" value="(\w+)"`).FindStringSubmatch(v.page("runners", http.StatusOK))[1]
	return v
}

func (v visitor) page(path string, status int) string {
	v.tb.Helper()
	answer := v.request("/ui/"+path, nil, "Cookie", v.cookie)
	if answer.Code != status {
		v.tb.Fatalf("/ui/%s: status %d, want %d: %.3000s", path, answer.Code, status, answer.Body)
	}
	return answer.Body.String()
}

func (v visitor) do(action string, form url.Values, headers ...string) *httptest.ResponseRecorder {
	if !form.Has("csrf") {
		form.Set("csrf", v.csrf)
	}
	return v.request("/ui/do/"+action, form, append(headers, "Cookie", v.cookie)...)
}
