package api

import (
	"cmp"
	"context"
	"net/http"
	"path"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"earshot/internal/hub/access"
	"earshot/internal/hub/store"
)

// An op describes one route.
type op struct {
	// route is a method and a path: "GET /jobs/{id}".
	route, summary string
	// scopes lists those of which a token needs one.
	scopes []access.Scope
	// status is that of success; zero means 200.
	status int
	// maxBody is zero for [MaxBody].
	maxBody int64
}

func needs(scopes ...access.Scope) []access.Scope { return scopes }

var (
	canRead, canSend, canRunJobs = needs(access.Read), needs(access.Send), needs(access.Jobs)
	canApprove, ownerOnly        = needs(access.Approve), needs(access.Own)
)

func (o op) operation() huma.Operation {
	method, pattern, _ := strings.Cut(o.route, " ")
	var security []map[string][]string
	for _, scope := range o.scopes {
		security = append(security, map[string][]string{"token": {string(scope)}})
	}
	return huma.Operation{
		OperationID: huma.GenerateOperationID(method, pattern, struct{}{}),
		Method:      method, Path: pattern, Summary: o.summary, Security: security,
		// The library refuses a body that reaches its limit, not one that passes it.
		DefaultStatus: cmp.Or(o.status, http.StatusOK), MaxBodyBytes: cmp.Or(o.maxBody, MaxBody) + 1, BodyReadTimeout: bodyTimeout,
	}
}

// schemaNamer puts the package before the name of a type whose name is taken.
func schemaNamer() func(reflect.Type, string) string {
	owners := map[string]string{}
	return func(t reflect.Type, hint string) string {
		for t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		name := huma.DefaultSchemaNamer(t, hint)
		if owner, taken := owners[name]; taken && owner != t.PkgPath() {
			return path.Base(t.PkgPath()) + name
		}
		owners[name] = t.PkgPath()
		return name
	}
}

// handle adds a route whose answer is the JSON of what the handler returns.
func handle[In, Out any](s *Server, o op, handler func(context.Context, *In) (Out, error)) {
	type answer struct{ Body Out }
	handleFully(s, o, func(ctx context.Context, in *In) (*answer, error) {
		out, err := handler(ctx, in)
		return &answer{out}, err
	})
}

// handleFully adds a route whose handler sets headers too.
func handleFully[In, Out any](s *Server, o op, handler func(context.Context, *In) (*Out, error)) {
	operation := o.operation()
	operation.Middlewares = huma.Middlewares{func(ctx huma.Context, next func(huma.Context)) {
		if err := access.From(ctx.Context()).Need(o.scopes...); err != nil {
			_ = huma.WriteErr(s.huma, ctx, http.StatusForbidden, err.Error())
			return
		}
		next(ctx)
	}}
	huma.Register(s.huma, operation, func(ctx context.Context, in *In) (*Out, error) {
		out, err := handler(ctx, in)
		if err != nil {
			return nil, ProblemOf(err)
		}
		return out, nil
	})
}

// handleRaw adds a route that writes its own answer, of one content type.
func (s *Server) handleRaw(o op, contentType string, handler func(http.ResponseWriter, *http.Request) error) {
	operation := o.operation()
	if strings.Contains(o.route, "{id}") {
		operation.Parameters = []*huma.Param{{Name: "id", In: "path", Required: true, Schema: &huma.Schema{Type: "string"}}}
	}
	operation.Responses = map[string]*huma.Response{"200": {Description: "OK", Content: map[string]*huma.MediaType{contentType: {}}}}
	s.huma.OpenAPI().AddOperation(&operation)
	s.Mount(o.route, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", contentType)
		if err := handler(w, r); err != nil {
			WriteError(w, err)
		}
	}), o.scopes...)
}

// ByID is the input of a route with an ID in its path.
type ByID struct {
	ID string `path:"id"`
}

// Paging is the input of a list.
type Paging struct {
	Cursor string `query:"cursor" doc:"An earlier page's next_cursor."`
	Limit  int    `query:"limit" minimum:"1" doc:"The default is 100, and no page has more than 500."`
}

func (p Paging) span() store.Span { return store.Span{Cursor: p.Cursor, Limit: p.Limit} }

// Keyed is the input of a request that is safe to repeat.
type Keyed struct {
	Key string `header:"Idempotency-Key" maxLength:"255"`
}

// key takes the header bare or, as its specification has it, quoted.
func (k Keyed) key() string { return strings.Trim(k.Key, `"`) }

func viewer(ctx context.Context) store.Viewer { return access.From(ctx).Viewer() }

// A byID handler needs nothing but the ID in its path.
type byID[T any] = func(context.Context, *ByID) (T, error)

// changing makes a handler of a change that the owning package checks against a viewer.
func changing[T any](s *Server, change func(*store.Tx, store.Viewer, string) (T, error)) byID[T] {
	return func(ctx context.Context, in *ByID) (T, error) {
		return store.Write(ctx, s.DB, func(tx *store.Tx) (T, error) { return change(tx, viewer(ctx), in.ID) })
	}
}

// deleting makes a handler of a removal that has nothing to answer.
func (s *Server) deleting(remove func(tx *store.Tx, id string) error) byID[struct{}] {
	return func(ctx context.Context, in *ByID) (struct{}, error) {
		return struct{}{}, s.DB.Write(ctx, func(tx *store.Tx) error { return remove(tx, in.ID) })
	}
}
