// Package api is the hub's HTTP API.
//
// [New] serves the core routes, and each further feature adds its own. A handler
// is a plain function that returns a value or an error; problem.go maps errors
// to statuses, once. /openapi.json is made from the same types.
package api

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"earshot/internal/hub/access"
	"earshot/internal/hub/intake"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/version"
)

// Limits on a request's body.
const (
	MaxEvent = 25 << 20 // a message or a webhook: what GitHub sends at most
	MaxBody  = 1 << 20  // anything else

	bodyTimeout = time.Minute
)

// Options is what the core routes work on.
type Options struct {
	DB      *store.DB
	Tokens  *access.Tokens
	Intake  *intake.Intake
	Runners *runners.Registry
	// Models says which models are in force, or why there are none.
	Models func(context.Context) (router, worker string, err error)
}

// A Server answers the API's requests.
type Server struct {
	Options
	// open has the routes that need no bearer token, and guarded has the rest.
	open, guarded *http.ServeMux
	huma          huma.API
}

// New returns a Server with the core routes.
func New(options Options) *Server {
	s := &Server{Options: options, open: http.NewServeMux(), guarded: http.NewServeMux()}
	config := huma.DefaultConfig("Earshot", version.String())
	// The stock docs page loads scripts from outside, and the hooks add "$schema" to every answer.
	config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", nil
	config.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", schemaNamer())
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	s.huma = humago.New(s.guarded, config)

	s.open.HandleFunc("/", s.serveGuarded)
	s.open.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		writeOK(w, map[string]string{"status": "ok"})
	})
	s.open.HandleFunc("POST /hooks/{name}", s.receiveHook)
	s.addTriggers()
	s.addThreads()
	s.addWorkers()
	s.addPreviews()
	s.addJobs()
	s.addStatus()
	s.addEvents()
	s.addTokens()
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	s.open.ServeHTTP(w, r)
}

// serveGuarded lets a request through if it has a token, or if its context
// already acts for someone, as the console's do.
func (s *Server) serveGuarded(w http.ResponseWriter, r *http.Request) {
	if access.From(r.Context()).Name == "" {
		principal, err := s.authenticate(r)
		if err != nil {
			w.Header().Set("WWW-Authenticate", "Bearer")
			WriteError(w, err)
			return
		}
		r = r.WithContext(access.With(r.Context(), principal))
	}
	if r.Header.Get("Content-Type") == "application/x-www-form-urlencoded" {
		// This is what curl -d says of JSON.
		r.Header.Set("Content-Type", "application/json")
	}
	if _, pattern := s.guarded.Handler(r); pattern == "" {
		w = &plainProblem{ResponseWriter: w, detail: "there is no such route; /openapi.json lists them"}
	}
	s.guarded.ServeHTTP(w, r)
}

func (s *Server) authenticate(r *http.Request) (access.Principal, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return access.Principal{}, newProblem(http.StatusUnauthorized,
			`send "Authorization: Bearer TOKEN"; the owner's token is EARSHOT_TOKEN, or the file "token" in the data folder`)
	}
	principal, err := s.Tokens.Authenticate(r.Context(), strings.TrimSpace(token))
	if errors.Is(err, access.ErrRemoved) {
		err = newProblem(http.StatusUnauthorized, "this token's holder is no longer under [people]; the owner can put them back, or replace it")
	} else if errors.Is(err, access.ErrUnknownToken) {
		err = newProblem(http.StatusUnauthorized, "the token is wrong or was revoked")
	}
	return principal, err
}

// bearer returns the token in an Authorization header that has been accepted.
func bearer(header string) string {
	_, token, _ := strings.Cut(header, " ")
	return strings.TrimSpace(token)
}

// Mount adds a handler for tokens with any of the scopes. [access.From]
// tells it whose the request is.
func (s *Server) Mount(pattern string, handler http.Handler, scopes ...access.Scope) {
	s.guarded.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		if err := access.From(r.Context()).Need(scopes...); err != nil {
			WriteError(w, err)
			return
		}
		handler.ServeHTTP(w, r)
	})
}
