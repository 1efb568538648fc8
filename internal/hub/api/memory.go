package api

import (
	"context"
	"net/http"
	"time"

	"earshot/internal/hub/memory/forget"
	"earshot/internal/hub/memory/period"
	"earshot/internal/hub/memory/recall"
	"earshot/internal/hub/memory/search"
)

// AddMemory adds the routes that recall, search and forget records, and those of Notes.
func (s *Server) AddMemory(index *search.Index, eraser *forget.Eraser) {
	handle(s, op{route: "GET /recall/{id}", summary: "Open any record, with its links", scopes: canRead}, s.recall)
	s.addAttachments()
	s.addSearch(index)
	s.addNotes()
	s.addForgetting(eraser)
}

func (s *Server) recall(ctx context.Context, in *struct {
	ByID
	Cursor string `query:"cursor" doc:"An earlier page's next_cursor or links_cursor, or line:N."`
	Grep   string `query:"grep" doc:"A regular expression; only the lines that match it are returned."`
	Tokens int    `query:"tokens" minimum:"220" maximum:"50000" doc:"About how large a page may be. The default is 4000."`
}) (recall.Result, error) {
	return recall.Recall(s.DB.Read(ctx), viewer(ctx), recall.Query{ID: in.ID, Cursor: in.Cursor, Grep: in.Grep, Tokens: in.Tokens})
}

type searchInput struct {
	Text   []string `query:"q,explode" doc:"Any text; it has no operators. Give it up to six times, for several phrasings."`
	Since  string   `query:"since" doc:"A day such as yesterday, a date, an RFC 3339 time, or an age such as 7d."`
	Until  string   `query:"until" doc:"As since; the moment itself is left out."`
	Thread string   `query:"thread" doc:"A Thread's ID."`
	Author string   `query:"author"`
	Mode   string   `query:"mode" enum:"text,vector" doc:"One ranking alone. The default fuses both."`
	Cursor string   `query:"cursor" doc:"An earlier page's next_cursor."`
	Limit  int      `query:"limit" minimum:"1" doc:"The default is 20, and a search gives 500 at most."`
	All    bool     `query:"all" doc:"Give each near-duplicate a hit of its own."`
}

func (s *Server) addSearch(index *search.Index) {
	handle(s, op{route: "GET /search", summary: "Search, best first", scopes: canRead},
		func(ctx context.Context, in *searchInput) (_ search.Results, err error) {
			q := search.Query{Thread: in.Thread, Author: in.Author, Mode: search.Mode(in.Mode), Cursor: in.Cursor, Limit: in.Limit, Unfolded: in.All}
			if len(in.Text) > 0 {
				q.Text, q.Also = in.Text[0], in.Text[1:]
			}
			if q.Period, err = period.Parse(in.Since, in.Until, time.Now()); err != nil {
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

// A Leak is the body of POST /secrets/scrub.
type Leak struct {
	Value string `json:"value" doc:"It is neither stored nor logged."`
}

func (s *Server) addForgetting(eraser *forget.Eraser) {
	handle(s, op{route: "DELETE /records/{id}", summary: "Forget a record, and every copy of it", scopes: ownerOnly},
		func(ctx context.Context, in *ByID) (forget.Erasure, error) {
			return eraser.Forget(ctx, viewer(ctx), in.ID)
		})
	handle(s, op{route: "POST /secrets/scrub", summary: "Take a leaked value out of every record", scopes: ownerOnly},
		func(ctx context.Context, in *struct{ Body Leak }) (forget.Scrubbing, error) {
			return eraser.Scrub(ctx, in.Body.Value)
		})
}
