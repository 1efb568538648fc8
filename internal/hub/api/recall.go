package api

import (
	"context"

	"earshot/internal/hub/memory/recall"
)

// AddRecall adds the route that opens any record by its ID.
func (s *Server) AddRecall() {
	handle(s, op{route: "GET /recall/{id}", summary: "Open any record, with its links", scopes: canRead}, s.recall)
}

func (s *Server) recall(ctx context.Context, in *struct {
	ByID
	Cursor string `query:"cursor" doc:"An earlier page's next_cursor or links_cursor, or line:N."`
	Grep   string `query:"grep" doc:"A regular expression; only the lines that match it are returned."`
	Tokens int    `query:"tokens" minimum:"220" maximum:"50000" doc:"About how large a page may be. The default is 4000."`
}) (recall.Result, error) {
	return recall.Recall(s.DB.Read(ctx), viewer(ctx), recall.Query{ID: in.ID, Cursor: in.Cursor, Grep: in.Grep, Tokens: in.Tokens})
}
