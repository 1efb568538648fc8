// Package githubtest is a strict local stand-in for the part of GitHub that
// Earshot uses.
//
// [New] starts a server with one repository. People and CI act on it through
// methods such as [Server.Comment] and [Server.Run]. Each act, and each write
// through the API, queues the webhooks that GitHub would send; [Server.Deliver]
// and [Server.DeliverTo] send them.
package githubtest

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// The stand-in's repository and accounts.
const (
	Repo          = "octo/widgets"
	DefaultBranch = "main"
	// Owner is the account behind [Server.Token].
	Owner = "octo"
	// Bot is the account of the App whose ID is AppID.
	Bot   = "widget-helper[bot]"
	AppID = 4242
)

// A Server is safe for concurrent use. Set its fields before it is used.
type Server struct {
	// URL is the API's root, which has a path, as on GitHub Enterprise Server.
	URL           string
	Token, Secret string
	// Heads, if set, gives the commit of a branch, as from a real git remote,
	// or "". It is asked when a pull request is opened through the API.
	Heads func(branch string) string
	// PageSize, if set, caps pages below what a request asks for.
	PageSize int
	// NoDrafts refuses draft pull requests, as some plans do.
	NoDrafts bool
	// Denied lists permissions that tokens lack: "actions", "actions_write", "checks", "contents", "issues", "pull_requests", "statuses".
	// "collaborators" stands for the right to list those. A fine-grained token always lacks "checks" in a private repository.
	Denied []string
	// IndexLag is how old the answer is to a list of runs with any filter. It starts at ten minutes.
	IndexLag time.Duration
	// Labels are the repository's, and Assignable are those who can be assigned besides Owner.
	Labels, Assignable []string

	tb      testing.TB
	storage string

	mu         sync.Mutex
	now        time.Time
	lastID     int64
	logins     map[string]string
	appKey     *rsa.PrivateKey
	intercept  func(http.ResponseWriter, *http.Request, http.Handler)
	requests   []string
	deliveries []Delivery

	// These are what has happened in the repository, oldest first.
	topics   []*Topic
	comments []*Comment
	reviews  []object
	pushes   []push
	runs     []*Run
	releases []object
	uploads  map[string]upload
	roles    map[string]string
	diffs    map[string][]File
	statuses map[string][]object
	checks   map[string][]object
}

// New starts a server on loopback, until the test ends.
func New(tb testing.TB) *Server {
	s := &Server{tb: tb, Token: rand.Text(), Secret: rand.Text(), now: time.Now().UTC().Truncate(time.Second), lastID: 1000}
	s.logins, s.uploads = map[string]string{s.Token: Owner}, map[string]upload{}
	s.Labels, s.diffs, s.statuses = []string{"bug", "enhancement", "good first issue"}, map[string][]File{}, map[string][]object{}
	s.IndexLag, s.checks = 10*time.Minute, map[string][]object{}
	routes := s.routes()
	site, stored := http.NewServeMux(), http.NewServeMux()
	site.HandleFunc("GET /user-attachments/", s.serveUpload)
	site.Handle("/", http.StripPrefix("/api/v3", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		intercept := s.intercept
		s.mu.Unlock()
		if intercept != nil {
			intercept(w, r, routes)
		} else {
			routes.ServeHTTP(w, r)
		}
	})))
	stored.HandleFunc("GET /user-attachments/", s.serveStored)
	stored.HandleFunc("/", s.serveLog)
	api, storage := httptest.NewServer(site), httptest.NewServer(stored)
	tb.Cleanup(api.Close)
	tb.Cleanup(storage.Close)
	s.URL, s.storage = api.URL+"/api/v3", storage.URL
	return s
}

// Resolve gives the values of env:GITHUB_TOKEN, env:GITHUB_WEBHOOK_SECRET and env:GITHUB_APP_KEY.
func (s *Server) Resolve(_ context.Context, ref string) (string, error) {
	switch ref {
	case "env:GITHUB_TOKEN":
		return s.Token, nil
	case "env:GITHUB_WEBHOOK_SECRET":
		return s.Secret, nil
	case "env:GITHUB_APP_KEY":
		return s.AppKey(), nil
	}
	return "", fmt.Errorf("%s is not set", ref)
}

// Intercept puts a function in front of the API, to inject faults. Nil removes it.
func (s *Server) Intercept(intercept func(w http.ResponseWriter, r *http.Request, api http.Handler)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = intercept
}

// Requests returns the requests since it was last called, each as "304 GET /path".
func (s *Server) Requests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	requests := s.requests
	s.requests = nil
	return requests
}

// Advance moves the server's clock, which otherwise moves a second with each act.
func (s *Server) Advance(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.now = s.now.Add(d)
}

// tick returns the time of an act, with none before or after it in the same second.
func (s *Server) tick() time.Time {
	s.now = s.now.Add(2 * time.Second)
	return s.now.Add(-time.Second)
}

func (s *Server) newID() int64 {
	s.lastID++
	return s.lastID
}

type object = map[string]any

// A call is one authenticated request.
type call struct {
	*http.Request
	header http.Header
	login  string
	input  struct {
		Body, Content, Title, Head, Base string
		Draft                            bool
		reviewInput
		triageInput
	}
}

func (c call) number(name string) int64 {
	n, _ := strconv.ParseInt(c.PathValue(name), 10, 64)
	return n
}

func refuse(status int, message string) (int, any) { return status, object{"message": message} }

// forbid answers a token that lacks a permission.
func (c call) forbid(permission string) (int, any) {
	level, holder := "=read", "personal access token"
	if c.Method != http.MethodGet {
		level = "=write"
	}
	if c.login == Bot {
		holder = "integration"
	}
	c.header.Set("X-Accepted-GitHub-Permissions", strings.TrimSuffix(permission, "_write")+level)
	return refuse(http.StatusForbidden, "Resource not accessible by "+holder)
}

// serve wraps a route in what every route does. The permission "app" asks for
// the App's own signature.
func (s *Server) serve(permission string, route func(call) (int, any)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		token, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
		c := call{Request: r, header: w.Header(), login: s.logins[token]}
		var status int
		var answer any
		accept := r.Header.Get("Accept")
		switch {
		case accept != "application/vnd.github+json" && accept != fullType || r.Header.Get("X-GitHub-Api-Version") != "2022-11-28":
			status, answer = refuse(http.StatusBadRequest, "Unsupported media type or API version")
		case permission == "app" && !s.signedByApp(token), permission != "app" && c.login == "":
			status, answer = refuse(http.StatusUnauthorized, "Bad credentials")
		case slices.Contains(s.Denied, permission):
			status, answer = c.forbid(permission)
		case (r.Method == http.MethodPost || r.ContentLength > 0) && json.NewDecoder(r.Body).Decode(&c.input) != nil:
			status, answer = refuse(http.StatusBadRequest, "Problems parsing JSON")
		default:
			status, answer = route(c)
		}
		if one, ok := answer.(object); ok && accept == fullType {
			answer = s.rendered(one)
		}
		body, _ := json.Marshal(answer)
		w.Header().Set("Date", s.now.Format(http.TimeFormat))
		w.Header().Set("Content-Type", "application/json")
		if etag := fmt.Sprintf(`W/"%x"`, sha256.Sum256(body)); status == http.StatusOK {
			if w.Header().Set("ETag", etag); r.Header.Get("If-None-Match") == etag {
				status, body = http.StatusNotModified, nil
			}
		}
		s.requests = append(s.requests, fmt.Sprintf("%d %s %s", status, r.Method, r.URL.Path))
		w.WriteHeader(status)
		_, _ = w.Write(body)
	}
}

// page returns the stretch of a listing that a call asks for, and links the next.
func (s *Server) page(c call, all []object) []object {
	query := c.URL.Query()
	if since := query.Get("since"); since != "" {
		all = slices.DeleteFunc(all, func(o object) bool { return o["updated_at"].(time.Time).Format(time.RFC3339) < since })
	}
	if query.Get("sort") == "updated" {
		slices.SortStableFunc(all, func(a, b object) int { return a["updated_at"].(time.Time).Compare(b["updated_at"].(time.Time)) })
	}
	if query.Get("direction") == "desc" {
		slices.Reverse(all)
	}
	size, err := strconv.Atoi(query.Get("per_page"))
	if err != nil {
		size = 30
	}
	if size = min(size, 100); s.PageSize > 0 {
		size = min(size, s.PageSize)
	}
	number, _ := strconv.Atoi(query.Get("page"))
	start := min((max(number, 1)-1)*size, len(all))
	end := min(start+size, len(all))
	if end < len(all) {
		query.Set("page", strconv.Itoa(max(number, 1)+1))
		c.header.Set("Link", fmt.Sprintf(`<%s%s?%s>; rel="next"`, s.URL, c.URL.Path, query.Encode()))
	}
	return append([]object{}, all[start:end]...)
}

func with(base, more object) object {
	joined := maps.Clone(base)
	maps.Copy(joined, more)
	return joined
}
