// Package gitlabtest is a strict local stand-in for the part of GitLab that
// Earshot uses.
//
// [New] starts a server with one project. People and CI act on it through
// methods such as [Server.Comment] and [Server.Run]. Each act, and each write
// through the API, queues the webhooks that GitLab would send; [Server.Deliver]
// and [Server.DeliverTo] send them.
//
// Issues and merge requests are numbered apart, so they go by "#1" and "!1" here.
package gitlabtest

import (
	"cmp"
	"context"
	"crypto/rand"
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

// The stand-in's project and accounts.
const (
	Project       = "acme/tools/app"
	DefaultBranch = "main"
	// Owner is the account of a personal token, and Bot that of a project's.
	Owner = "tanuki"
	Bot   = "project_7_bot_c0ffee"
)

// Roles in a project.
const (
	Guest     = 10
	Reporter  = 20
	Developer = 30
)

// A Server is safe for concurrent use. Set its fields before it is used.
type Server struct {
	// URL is the instance's address, with the API under /api/v4.
	URL           string
	Token, Secret string
	// Project is the project's path, and Login the account behind Token.
	Project, Login string
	// Scopes, Expires (a date, or "") and Role are the token's.
	Scopes   []string
	Expires  string
	Role     int
	Archived bool
	// Members can be assigned, and Labels are those that the project has.
	Members, Labels []string
	// Heads, if set, gives the commit of a branch, as from a real git remote,
	// or "". It is asked when a merge request is opened through the API.
	Heads func(branch string) string
	// PageSize, if set, caps pages below what a request asks for.
	PageSize int

	tb testing.TB

	mu         sync.Mutex
	now        time.Time
	lastID     int64
	intercept  func(http.ResponseWriter, *http.Request, http.Handler)
	requests   []string
	deliveries []Delivery

	// These are what has happened in the project, oldest first.
	topics    []*Topic
	notes     []*Note
	pipelines []*Pipeline
	commands  []string
}

// New starts a server on loopback, until the test ends.
func New(tb testing.TB) *Server {
	s := &Server{
		tb: tb, Token: rand.Text(), Secret: rand.Text(), Project: Project, Login: Owner, Scopes: []string{"api"}, Role: Developer,
		Members: []string{Owner, Bot, "sam", "ann"}, Labels: []string{"bug", "docs", "earshot"},
		now: time.Now().UTC().Truncate(time.Second), lastID: 1000,
	}
	routes := s.routes()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		intercept := s.intercept
		s.mu.Unlock()
		if intercept == nil {
			routes.ServeHTTP(w, r)
			return
		}
		intercept(w, r, routes)
	}))
	tb.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Resolve gives the values of env:GITLAB_TOKEN and env:GITLAB_WEBHOOK_SECRET.
func (s *Server) Resolve(_ context.Context, ref string) (string, error) {
	if value, ok := map[string]string{"env:GITLAB_TOKEN": s.Token, "env:GITLAB_WEBHOOK_SECRET": s.Secret}[ref]; ok {
		return value, nil
	}
	return "", fmt.Errorf("%s is not set", ref)
}

// Env sets those two for a program.
func (s *Server) Env() []string {
	return []string{"GITLAB_TOKEN=" + s.Token, "GITLAB_WEBHOOK_SECRET=" + s.Secret}
}

// Config is a [gitlab] section for this server, to which more keys can be added.
func (s *Server) Config() string {
	return fmt.Sprintf("[gitlab]\napi_url = %q\ntoken = \"env:GITLAB_TOKEN\"\nwebhook_secret = \"env:GITLAB_WEBHOOK_SECRET\"\n", s.URL)
}

// Intercept puts a function in front of the API, to inject faults. Nil removes it.
func (s *Server) Intercept(intercept func(w http.ResponseWriter, r *http.Request, api http.Handler)) {
	defer s.lock()()
	s.intercept = intercept
}

// Requests returns the requests since it was last called, each as "201 POST /path".
func (s *Server) Requests() (requests []string) {
	defer s.lock()()
	requests, s.requests = s.requests, nil
	return requests
}

func (s *Server) lock() (unlock func()) {
	s.mu.Lock()
	return s.mu.Unlock
}

// tick returns the time of an act, which is some seconds after the one before.
func (s *Server) tick() time.Time {
	s.now = s.now.Add(3 * time.Second)
	return s.now
}

func (s *Server) newID() int64 {
	s.lastID++
	return s.lastID
}

type object = map[string]any

func with(base, more object) object {
	joined := maps.Clone(base)
	maps.Copy(joined, more)
	return joined
}

func each[T, U any](all []T, convert func(T) U) []U {
	converted := []U{}
	for _, one := range all {
		converted = append(converted, convert(one))
	}
	return converted
}

// A call is one authenticated request.
type call struct {
	*http.Request
	header http.Header
	input  input
	// topic is the one that the path names, if it names one.
	topic *Topic
}

// input has every parameter that a write may carry. Another is refused, where GitLab would pass over it.
type input struct {
	Body, Name, Title, Description string
	SourceBranch                   string   `json:"source_branch"`
	TargetBranch                   string   `json:"target_branch"`
	AddLabels                      string   `json:"add_labels"`
	RemoveLabels                   string   `json:"remove_labels"`
	AssigneeIDs                    *[]int64 `json:"assignee_ids"`
	StateEvent                     string   `json:"state_event"`
	Position                       *position
}

func (c call) id(name string) int64 {
	n, _ := strconv.ParseInt(c.PathValue(name), 10, 64)
	return n
}

func refuse(status int, message any) (int, any) { return status, object{"message": message} }

func notFound(what string) (int, any) { return refuse(http.StatusNotFound, "404 "+what+" Not Found") }

// text is an answer that is not JSON.
type text string

// serve wraps a route in what every route does.
func (s *Server) serve(role int, route func(call) (int, any)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		defer s.lock()()
		status, answer := s.answer(call{Request: r, header: w.Header()}, role, route)
		s.requests = append(s.requests, fmt.Sprintf("%d %s %s", status, r.Method, strings.TrimPrefix(r.URL.Path, "/api/v4")))
		w.Header().Set("Date", s.now.Format(http.TimeFormat))
		w.WriteHeader(status)
		if plain, ok := answer.(text); ok {
			fmt.Fprint(w, plain)
		} else {
			_ = json.NewEncoder(w).Encode(answer)
		}
	}
}

func (s *Server) answer(c call, role int, route func(call) (int, any)) (int, any) {
	token := cmp.Or(c.Header.Get("Private-Token"), strings.TrimPrefix(c.Header.Get("Authorization"), "Bearer "))
	project, write := c.PathValue("project"), c.Method != http.MethodGet
	body := json.NewDecoder(c.Body)
	body.DisallowUnknownFields()
	c.topic = s.find(map[string]string{"issues": "#", "merge_requests": "!"}[c.PathValue("sort")] + c.PathValue("iid"))
	switch {
	case token != s.Token:
		return refuse(http.StatusUnauthorized, "401 Unauthorized")
	case !slices.Contains(s.Scopes, "api") && (write || !slices.Contains(s.Scopes, "read_api")) && !strings.HasSuffix(c.URL.Path, "/self"):
		return http.StatusForbidden, object{"error": "insufficient_scope", "scope": "api read_api"}
	case project != "" && !strings.EqualFold(project, s.Project) && project != fmt.Sprint(projectID("")):
		return notFound("Project")
	case c.PathValue("iid") != "" && c.topic == nil:
		return refuse(http.StatusNotFound, "404 Not found")
	case s.Role < role || write && s.Archived:
		return refuse(http.StatusForbidden, "403 Forbidden")
	case write && c.ContentLength != 0 && (c.Header.Get("Content-Type") != "application/json" || body.Decode(&c.input) != nil):
		return http.StatusBadRequest, object{"error": "the parameters are invalid"}
	}
	return route(c)
}

// page returns the stretch of a listing that a call asks for, and links the next.
func (s *Server) page(c call, all []object) (int, any) {
	query := c.URL.Query()
	size, _ := strconv.Atoi(query.Get("per_page"))
	size = min(cmp.Or(size, 20), cmp.Or(s.PageSize, 100))
	number, _ := strconv.Atoi(cmp.Or(query.Get("page"), "1"))
	rest := all[min((number-1)*size, len(all)):]
	if len(rest) > size {
		query.Set("page", strconv.Itoa(number+1))
		c.header.Set("X-Next-Page", query.Get("page"))
		c.header.Set("Link", fmt.Sprintf(`<%s%s?%s>; rel="next"`, s.URL, c.URL.EscapedPath(), query.Encode()))
	}
	return http.StatusOK, append([]object{}, rest[:min(size, len(rest))]...)
}
