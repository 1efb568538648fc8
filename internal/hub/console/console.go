// Package console is the web console, under /ui/.
//
// [New] returns its handler. Pages are rendered here from bounded reads of the
// store, and work without scripts; one small script keeps them live. Whatever a
// person does goes through the API, with the rights of the token that they
// signed in with. Text from events, logs and models is never taken as markup.
package console

import (
	"context"
	"crypto/subtle"
	"errors"
	"net/http"
	"strconv"
	"sync"

	"earshot/internal/hub/access"
	"earshot/internal/hub/agent"
	"earshot/internal/hub/api"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// Options is what the console works on.
type Options struct {
	// API answers requests whose context acts for someone. Pages are read from its store.
	API *api.Server
	// URL is where the hub listens, and PublicURL where people reach it.
	URL, PublicURL string
	Drafts         *agent.Drafts
	// Vault is nil unless a runner shares the hub's process. Set it before the first request.
	Vault Vault
}

// A Console serves the pages.
type Console struct {
	Options
	routes *http.ServeMux
	// auditCursors has, by runner, a cursor near the end of its audit log.
	auditCursors sync.Map
}

const (
	policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	maxForm = 1 << 20
)

// New returns the console. Mount it at /ui/.
func New(options Options) *Console {
	c := &Console{Options: options, routes: http.NewServeMux()}
	c.routes.HandleFunc("GET /ui/static/{file}", serveStatic)
	c.routes.HandleFunc("GET /ui/sign-in", c.followLink)
	c.routes.HandleFunc("POST /ui/sign-in", c.pasteToken)
	c.handle("POST /ui/sign-out", c.signOut)
	c.handle("POST /ui/do/{action}", act)
	c.handle("GET /ui/live", stream)
	for path, build := range map[string]func(*visit) (view, error){
		"{$}": homePage, "threads": threadsPage, "work": workPage, "watches": standingPage,
		"credentials": credentialsPage, "runners": runnersPage, "cost": costPage, "{id...}": recordPage,
	} {
		c.handle("GET /ui/"+path, page(build))
	}
	c.handle("GET /ui/memory", searchOrOpen)
	c.handle("GET /ui/diff/{id}", page(diffPage))
	c.handle("GET /ui/raw/{id}", download)
	return c
}

func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", policy)
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	switch {
	case !c.knownHost(r):
		http.Error(w, "The console does not answer to this host name. If it is yours, set url under [hub].", http.StatusForbidden)
	case new(http.CrossOriginProtection).Check(r) != nil:
		http.Error(w, "The console takes forms from its own pages only.", http.StatusForbidden)
	default:
		c.routes.ServeHTTP(w, r)
	}
}

// A visit is one request from someone who is signed in.
type visit struct {
	*http.Request
	console *Console
	who     access.Principal
	viewer  store.Viewer
	session pass
	r       store.Reader
}

// handle adds a route for those who are signed in.
func (c *Console) handle(pattern string, serve func(http.ResponseWriter, *visit) error) {
	c.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		v := &visit{Request: r, console: c, r: c.API.DB.Read(r.Context())}
		switch err := v.answer(w, serve); {
		case errors.Is(err, access.ErrUnknownToken):
			askToSignIn(w, http.StatusUnauthorized, signInPage{Next: pageOf(r)})
		case err != nil && !errors.Is(r.Context().Err(), context.Canceled):
			fail(w, r, frame{Who: v.who, FormToken: v.session.formToken()}, err)
		}
	})
}

// answer finds out who the visitor is, and serves them if they may read.
func (v *visit) answer(w http.ResponseWriter, serve func(http.ResponseWriter, *visit) error) (err error) {
	if v.who, v.session, err = v.console.identify(v.Request); err != nil {
		return err
	}
	if err := v.who.Need(access.Read); err != nil {
		return err
	}
	v.Request, v.viewer = v.WithContext(access.With(v.Context(), v.who)), v.who.Viewer()
	if err := v.readForm(w); err != nil {
		return err
	}
	return serve(w, v)
}

// pageOf returns the page that a request is for, or that its form was on.
func pageOf(r *http.Request) string {
	if r.Method == http.MethodPost {
		return ownPage(r.Referer())
	}
	return r.URL.RequestURI()
}

func (v *visit) readForm(w http.ResponseWriter) error {
	if v.Method != http.MethodPost {
		return nil
	}
	v.Body = http.MaxBytesReader(w, v.Body, maxForm)
	if err := v.ParseForm(); err != nil {
		return record.Invalid("the form is damaged or over 1 MiB; send long texts with `earshot send`")
	}
	if v.session.secret != "" && subtle.ConstantTimeCompare([]byte(v.PostForm.Get("csrf")), []byte(v.session.formToken())) != 1 {
		return record.Forbidden("the form is not from this session; reload the page and try again")
	}
	return nil
}

// number returns a position from the query, or otherwise if it has none.
func (v *visit) number(name string, otherwise int64) int64 {
	n, err := strconv.ParseInt(v.FormValue(name), 10, 64)
	if err != nil || n < 0 {
		return otherwise
	}
	return n
}

// recordPage shows whatever an ID names.
func recordPage(v *visit) (view, error) {
	id := v.PathValue("id")
	if record.ApprovalPrefix.Names(id) {
		return approvalPage(v, id)
	}
	if err := store.Check(v.r, v.viewer, id); err != nil {
		return view{}, err
	}
	for prefix, build := range map[record.Prefix]func(*visit, string) (view, error){
		record.ThreadPrefix: threadPage, record.TriggerPrefix: triggerPage, record.WorkerPrefix: workerPage, record.JobPrefix: jobPage,
		record.StepPrefix: stepPage, record.CallPrefix: callPage, record.NotePrefix: notePage, record.AttachmentPrefix: attachmentPage,
		record.WatchPrefix: watchPage,
	} {
		if prefix.Names(id) {
			return build(v, id)
		}
	}
	return view{}, record.NotFound(id)
}
