package console

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"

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

var actions = map[string]action{
	"send":          {"POST /triggers", "", []string{"thread", "text"}},
	"steer":         {"POST /workers/{id}/messages", "Sent. The Worker reads it at its next step.", []string{"text"}},
	"stop-worker":   {"DELETE /workers/{id}", "Stopped.", nil},
	"resume-worker": {"POST /workers/{id}/resume", "Resumed.", nil},
	"pause-worker":  {"POST /workers/{id}/pause", "Paused.", nil},
	"apply":         {"POST /workers/{id}/apply", "Applied to your files.", []string{"reviewed"}},
	"stop-job":      {"DELETE /jobs/{id}", "Asked the job to stop.", nil},
	"cancel-watch":  {"DELETE /watches/{id}", "Cancelled.", nil},
	"end-schedule":  {"DELETE /schedules/{id}", "Cancelled.", nil},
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
}

func (a action) perform(v *visit) error {
	fields := map[string]string{}
	for _, field := range a.fields {
		// Browsers send each line end of a form as CRLF.
		fields[field] = strings.ReplaceAll(v.PostForm.Get(field), "\r\n", "\n")
	}
	body, _ := json.Marshal(fields) // Strings cannot fail.
	fill := strings.NewReplacer("{id}", url.PathEscape(v.PostForm.Get("id")), "{runner}", url.QueryEscape(v.PostForm.Get("runner")))
	_, err := v.call(fill.Replace(a.route), v.PostForm.Get("key"), body)
	return err
}

func act(w http.ResponseWriter, v *visit) (err error) {
	name := v.PathValue("action")
	a, known := actions[name]
	switch {
	case known:
		err = a.perform(v)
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
