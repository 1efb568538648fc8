package console

import (
	"bytes"
	"embed"
	"html/template"
	"io"
	"io/fs"
	"net/http"
	"path"
	"sync"
	"time"

	"earshot/internal/hub/access"
	"earshot/internal/hub/api"
	"earshot/internal/hub/store"
)

//go:embed templates static
var files embed.FS

// A view is a page, ready for its template.
type view struct {
	Template, Title string
	// Section is the part of the navigation that it belongs to.
	Section string
	// Still is set on a page that is not kept up to date.
	Still bool
	Page  any
}

// A frame is a view and what every page has around it.
type frame struct {
	view
	Who       access.Principal
	FormToken string
	// Version is what the event stream's first message is compared with.
	Version string
	Needs   int
}

// May reports whether to offer what needs a scope. The API has the last word.
func (f frame) May(scope access.Scope) bool { return f.Who.May(scope) }

func page(build func(*visit) (view, error)) func(http.ResponseWriter, *visit) error {
	return func(w http.ResponseWriter, v *visit) (err error) {
		f := frame{Who: v.who, FormToken: v.session.formToken()}
		// Read first, so that a change during the build leads to another.
		if f.Version, err = version(v); err != nil {
			return err
		}
		if f.view, err = build(v); err != nil {
			return err
		}
		if f.Needs, err = countNeeds(v); err != nil {
			return err
		}
		render(w, http.StatusOK, f)
		return nil
	}
}

// templates are parsed one page at a time, on first use.
var templates sync.Map

func execute(out io.Writer, f frame) error {
	if parsed, ok := templates.Load(f.Template); ok {
		return parsed.(*template.Template).Execute(out, f)
	}
	parsed, err := template.New("layout.html").Funcs(functions()).
		ParseFS(files, "templates/layout.html", "templates/parts.html", "templates/"+f.Template+".html")
	if err != nil {
		return err
	}
	templates.Store(f.Template, parsed)
	return parsed.Execute(out, f)
}

func render(w http.ResponseWriter, status int, f frame) {
	var out bytes.Buffer
	if err := execute(&out, f); err != nil {
		api.WriteError(w, err)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = out.WriteTo(w)
}

// fail shows an error as the API would word it: as a page, or as bare text for
// the script to show.
func fail(w http.ResponseWriter, r *http.Request, f frame, err error) {
	problem := api.ProblemOf(err)
	if fromScript(r) {
		http.Error(w, problem.Detail, problem.Status)
		return
	}
	f.view = view{Template: "problem", Title: http.StatusText(problem.Status), Still: true, Page: problem.Detail}
	render(w, problem.Status, f)
}

func fromScript(r *http.Request) bool { return r.Header.Get("Accept") == "text/plain" }

// staticVersion changes with the static files, so that browsers may keep them.
var staticVersion = sync.OnceValue(func() string {
	names, _ := fs.Glob(files, "static/*")
	for i, name := range names {
		content, _ := files.ReadFile(name)
		names[i] = string(content)
	}
	return store.Fingerprint(names...)[:12]
})

func serveStatic(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("file")
	content, err := files.ReadFile("static/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	if r.URL.Query().Get("v") == staticVersion() {
		w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	}
	// The type is named here, as a machine's own table may be wrong about it.
	types := map[string]string{".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
	w.Header().Set("Content-Type", types[path.Ext(name)]+"; charset=utf-8")
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}
