package api

import (
	"context"
	"net/http"

	"earshot/internal/hub/memory/search"
)

type searchInput struct {
	Text   string `query:"q" doc:"Any text; it has no operators."`
	Since  string `query:"since" doc:"A date, an RFC 3339 time, or an age such as 7d."`
	Until  string `query:"until" doc:"As since; the moment itself is left out."`
	Thread string `query:"thread" doc:"A Thread's ID."`
	Author string `query:"author"`
	Mode   string `query:"mode" enum:"text,vector" doc:"One ranking alone. The default fuses both."`
	Cursor string `query:"cursor" doc:"An earlier page's next_cursor."`
	Limit  int    `query:"limit" minimum:"1" doc:"The default is 20, and a search gives 500 at most."`
}

// AddSearch adds the routes that search the index and look after it.
func (s *Server) AddSearch(index *search.Index) {
	handle(s, op{route: "GET /search", summary: "Search, best first", scopes: canRead},
		func(ctx context.Context, in *searchInput) (search.Results, error) {
			q := search.Query{Text: in.Text, Thread: in.Thread, Author: in.Author, Mode: search.Mode(in.Mode), Cursor: in.Cursor, Limit: in.Limit}
			if err := q.Between(in.Since, in.Until); err != nil {
				return search.Results{}, err
			}
			return index.Search(ctx, viewer(ctx), q)
		})
	status := func(ctx context.Context, _ *struct{}) (search.IndexStatus, error) {
		return index.Status(s.DB.Read(ctx))
	}
	handle(s, op{route: "GET /search/status", summary: "See how far the index has come", scopes: canRead}, status)
	handle(s, op{route: "POST /search/rebuild", summary: "Build the index afresh", scopes: ownerOnly, status: http.StatusAccepted},
		func(ctx context.Context, in *struct{}) (search.IndexStatus, error) {
			if err := index.Rebuild(ctx); err != nil {
				return search.IndexStatus{}, err
			}
			return status(ctx, in)
		})
}
