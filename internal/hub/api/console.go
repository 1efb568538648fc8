package api

import (
	"context"
	"net/http"
	"strings"
)

// A ConsoleLink signs one browser in to the console.
type ConsoleLink struct {
	URL string `json:"url" doc:"It works once, and gives the rights of the token that asked for it."`
}

// A Console is the web console, which does its own authentication.
type Console interface {
	http.Handler
	SignInLink(ctx context.Context, token string) (string, error)
}

// AddConsole serves the console at /ui/, and sends a browser there from /.
func (s *Server) AddConsole(console Console) {
	s.open.Handle("/ui/", console)
	s.open.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.Header.Get("Accept"), "text/html") {
			http.Redirect(w, r, "/ui/", http.StatusSeeOther)
		} else {
			s.serveGuarded(w, r)
		}
	})
	handle(s, op{route: "POST /console/links", summary: "Make a one-time sign-in link", scopes: canRead, status: http.StatusCreated},
		func(ctx context.Context, in *struct {
			Authorization string `header:"Authorization" hidden:"true"`
		}) (ConsoleLink, error) {
			link, err := console.SignInLink(ctx, bearer(in.Authorization))
			return ConsoleLink{link}, err
		})
}
