package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"earshot/internal/hub/access"
	"earshot/internal/hub/intake"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

const instructions = "Earshot runs shell commands as background jobs, hands tasks to its own agents, called Workers, " +
	"and remembers every event that it has seen. IDs such as job_…, wkr_… and trg_… are exact: pass any of them to recall."

// Options is what Earshot's tools work on.
type Options struct {
	DB     *store.DB
	Intake *intake.Intake
	// API is the hub's own HTTP API, which is called for the request's principal.
	API http.Handler
}

// New returns a Server with Earshot's tools.
func New(o Options) *Server {
	jobs, workers := jobKind{o}, workerKind{o}
	s := NewServer(o.DB, instructions, map[string]Kind{jobTask: jobs, workerTask: workers})
	jobs.addTools(s)
	workers.addTools(s)
	o.addMemoryTools(s)
	return s
}

func needs(scopes ...access.Scope) []access.Scope { return scopes }

func viewer(ctx context.Context) store.Viewer { return access.From(ctx).Viewer() }

// Keyed is the argument of a call that is safe to repeat.
type Keyed struct {
	Key string `json:"idempotency_key,omitempty" maxLength:"255" doc:"A new name for each call. A retry with it does nothing twice."`
}

// Waiting is the argument of a call that can wait for an end.
type Waiting struct {
	Wait int `json:"wait_seconds,omitempty" minimum:"0" maximum:"50" doc:"Wait up to this long for it to end, instead of polling."`
}

// await returns once ended says so, or the caller has waited as long as it asked to.
func (w Waiting) await(ctx context.Context, db *store.DB, ended func() (bool, error)) (err error) {
	limited, cancel := context.WithTimeout(ctx, time.Duration(w.Wait)*time.Second)
	defer cancel()
	_ = db.Await(limited, store.EventsTopic, func() (done bool, _ error) {
		done, err = ended()
		return done, err
	})
	return err
}

type recallArgs struct {
	ID     string `json:"id" minLength:"1"`
	Cursor string `json:"cursor,omitempty" doc:"An earlier answer's next_cursor, to read on."`
	Grep   string `json:"grep,omitempty" doc:"Show only the lines that match."`
}

type searchArgs struct {
	Query string `json:"query" minLength:"1"`
	Limit int    `json:"limit,omitempty" minimum:"1" maximum:"100" doc:"The default is 10."`
}

type listArgs struct {
	What   string `json:"what" enum:"triggers,threads,workers,digest"`
	Since  string `json:"since,omitempty" doc:"today, yesterday, a weekday, a date, or an age such as 7d."`
	Until  string `json:"until,omitempty" doc:"As since, and left out. The same day as since means all of that day."`
	State  string `json:"state,omitempty" doc:"Such as open, merged or blocked."`
	Kind   string `json:"kind,omitempty" doc:"Such as ci_failed for events, pr for Threads, or a section of a digest."`
	Author string `json:"author,omitempty"`
	Repo   string `json:"repo,omitempty"`
	Place  string `json:"place,omitempty"`
	Cursor string `json:"cursor,omitempty" doc:"An earlier answer's next_cursor, with the same filters."`
	Limit  int    `json:"limit,omitempty" minimum:"1" maximum:"100" doc:"The default is 20; in a digest, for each section."`
}

func (o Options) addMemoryTools(s *Server) {
	AddTool(s, Spec{Name: "recall", Scopes: needs(access.Read), ReadOnly: true,
		Description: "Read anything that Earshot has stored, by its exact ID: an event, a Thread, a job's log, a Worker or a Note."}, o.recall)
	AddTool(s, Spec{Name: "search", Scopes: needs(access.Read), ReadOnly: true,
		Description: "Search all that Earshot has seen: chat, GitHub, CI, mail, jobs and reports. " +
			"Gives IDs and summaries, best first."}, o.search)
	AddTool(s, Spec{Name: "list", Scopes: needs(access.Read), ReadOnly: true,
		Description: "List events (triggers), Threads or Workers by filter, newest first, with their total. " +
			"A digest has what was merged, failed and asked in a period, and what is still open."}, o.list)
}

func (o Options) recall(ctx context.Context, _ *sdk.CallToolRequest, args recallArgs) (Outcome, error) {
	if url.PathEscape(args.ID) != args.ID || args.ID[0] == '.' {
		return Outcome{}, record.NotFound(args.ID)
	}
	return o.get(ctx, "/recall/"+args.ID, url.Values{"cursor": {args.Cursor}, "grep": {args.Grep}})
}

func (o Options) search(ctx context.Context, _ *sdk.CallToolRequest, args searchArgs) (Outcome, error) {
	return o.get(ctx, "/search", url.Values{"q": {args.Query}, "limit": {strconv.Itoa(cmp.Or(args.Limit, 10))}})
}

func (o Options) list(ctx context.Context, _ *sdk.CallToolRequest, args listArgs) (Outcome, error) {
	query := url.Values{
		"since": {args.Since}, "until": {args.Until}, "state": {args.State}, "kind": {args.Kind}, "author": {args.Author},
		"repo": {args.Repo}, "place": {args.Place}, "cursor": {args.Cursor}, "limit": {strconv.Itoa(cmp.Or(args.Limit, 20))},
	}
	if args.What == "digest" {
		return o.get(ctx, "/digest", query)
	}
	query.Set("what", args.What)
	return o.get(ctx, "/list", query)
}

// get answers with what a route of the API does, so the two cannot drift apart.
func (o Options) get(ctx context.Context, path string, query url.Values) (Outcome, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, path+"?"+query.Encode(), http.NoBody)
	if err != nil {
		return Outcome{}, err
	}
	answer := httptest.NewRecorder()
	o.API.ServeHTTP(answer, req)
	if answer.Code == http.StatusOK {
		return Outcome{Result: structured(json.RawMessage(answer.Body.Bytes()))}, nil
	}
	var problem struct{ Detail string }
	_ = json.Unmarshal(answer.Body.Bytes(), &problem)
	if answer.Code/100 == 4 {
		return Outcome{}, record.Invalid("%s", problem.Detail)
	}
	return Outcome{}, fmt.Errorf("GET %s answered %d: %s", path, answer.Code, problem.Detail)
}
