package api

import (
	"context"

	"earshot/internal/hub/memory/list"
)

// Filters is the input that lists and digests share.
type Filters struct {
	Since  string `query:"since" doc:"today, yesterday, a weekday, a date in UTC, an RFC 3339 time, or an age such as 7d."`
	Until  string `query:"until" doc:"As since; the moment itself is left out. The same day as since means all of that day."`
	State  string `query:"state" doc:"open, closed or merged for Threads; open or a Worker's state for Workers; open for a digest."`
	Kind   string `query:"kind" doc:"A Trigger's kind; pr, issue, commit, topic or general for Threads; a digest's section."`
	Author string `query:"author" doc:"A person's name, or any handle."`
	Repo   string `query:"repo" doc:"owner/name, or the name alone."`
	Place  string `query:"place" doc:"A place, a channel, a hook, a topic's name or a Thread's ID."`
	Paging
}

func (f Filters) query(what string) list.Query {
	return list.Query{
		What: what, Since: f.Since, Until: f.Until, State: f.State, Kind: f.Kind, Author: f.Author,
		Repo: f.Repo, Place: f.Place, Cursor: f.Cursor,
	}
}

// AddList adds the routes that list records by filter, and fold a period.
func (s *Server) AddList(lister *list.Lister) {
	handle(s, op{route: "GET /list", summary: "List Triggers, Threads or Workers, newest first, with their total", scopes: canRead},
		func(ctx context.Context, in *struct {
			What string `query:"what" default:"triggers" enum:"triggers,threads,workers"`
			Filters
		}) (list.Listing, error) {
			return lister.List(ctx, viewer(ctx), in.query(in.What), in.Limit)
		})
	handle(s, op{route: "GET /digest", summary: "See what happened in a period, and what is still open", scopes: canRead},
		func(ctx context.Context, in *Filters) (list.Digest, error) {
			return lister.Digest(ctx, viewer(ctx), in.query(list.Digested), in.Limit)
		})
}
