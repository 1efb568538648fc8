package console

import (
	"io"
	"net/http"
	"net/url"
	"strings"

	"earshot/internal/client"
	"earshot/internal/record"
)

// An action is a form that becomes one call of the API.
type action struct {
	// route is a method and a path, in which {id} and {runner} are fields of the form.
	route string
	// done is what the person is told, unless the page shows it plainly.
	done string
	// fields of the form make up the body.
	fields []string
}

func actionNamed(name string) (action, bool) {
	a, known := map[string]action{
		"send":          {"POST /triggers", "", []string{"thread", "text"}},
		"steer":         {"POST /workers/{id}/messages", "Sent. The Worker reads it at its next step.", []string{"text"}},
		"stop-worker":   {"DELETE /workers/{id}", "Stopped.", nil},
		"resume-worker": {"POST /workers/{id}/resume", "Resumed.", nil},
		"pause-worker":  {"POST /workers/{id}/pause", "Paused.", nil},
		"apply":         {"POST /workers/{id}/apply", "Applied to your files.", nil},
		"stop-job":      {"DELETE /jobs/{id}", "Asked the job to stop.", nil},
		"approve":       {"POST /approvals/{id}/approve", "Approved.", []string{"scope"}},
		"deny":          {"POST /approvals/{id}/deny", "Denied.", nil},
		"dismiss":       {"DELETE /alerts/{id}", "", nil},
		"pause":         {"POST /pause", "Paused. Events are still stored.", nil},
		"resume":        {"POST /resume", "Resumed.", nil},
		"add-note":      {"POST /notes", "Noted.", []string{"text"}},
		"edit-note":     {"PUT /notes/{id}", "Saved.", []string{"text"}},
		"accept-note":   {"POST /notes/{id}/approve", "Accepted.", nil},
		"forget-host":   {"DELETE /allowed-hosts/{id}?runner={runner}", "It will be asked for again.", nil},
		"remove-note":   {"DELETE /notes/{id}", "Removed.", nil},
	}[name]
	return a, known
}

func (a action) request(form url.Values) client.Request {
	method, path, _ := strings.Cut(a.route, " ")
	fill := strings.NewReplacer("{id}", url.PathEscape(form.Get("id")), "{runner}", url.QueryEscape(form.Get("runner")))
	call := client.Request{Method: method, Path: fill.Replace(path)}
	if key := form.Get("key"); key != "" {
		call.Header = http.Header{"Idempotency-Key": {key}}
	}
	if len(a.fields) > 0 {
		body := map[string]string{}
		for _, field := range a.fields {
			// Browsers send each line end of a form as CRLF.
			body[field] = strings.ReplaceAll(form.Get(field), "\r\n", "\n")
		}
		call.Body = body
	}
	return call
}

func act(w http.ResponseWriter, v *visit) (err error) {
	name := v.PathValue("action")
	a, known := actionNamed(name)
	switch {
	case known:
		_, err = v.call(a.request(v.PostForm))
	case name == "set-secret":
		a.done, err = "Stored. It cannot be read back here.", setSecret(v)
	default:
		err = record.Refuse(record.ErrNotFound, "there is no such action; reload the page")
	}
	if err != nil {
		return err
	}
	if !fromScript(v.Request) {
		http.Redirect(w, v.Request, pageOf(v.Request), http.StatusSeeOther)
		return nil
	}
	w.Header().Set("Content-Type", plainText)
	_, _ = io.WriteString(w, a.done)
	return nil
}
