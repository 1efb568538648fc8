package crew

import (
	"cmp"
	"encoding/json"
	"strings"

	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// A From names some code by what does not move. One of its first four fields is set, or none.
type From struct {
	Worker   string `json:"worker,omitempty"`
	ThreadID string `json:"thread,omitempty"`
	Branch   string `json:"branch,omitempty"`
	// Ref is that of a pull request of which nothing else is known.
	Ref string `json:"ref,omitempty"`
	// Repo is the "owner/name" that has the Thread's code or the Ref, if that is known.
	Repo string `json:"repo,omitempty"`
	// Host is the channel of Repo. It is set for work on Repo, or its Branch, whatever the Worker's Thread is about.
	Host string `json:"host,omitempty"`
}

// String is what a model can name the code by.
func (f From) String() string { return cmp.Or(f.Worker, f.ThreadID, f.Branch, f.Ref) }

// FromOf returns what a Worker was told to start from. It is zero for one that starts from its Thread.
func FromOf(r store.Reader, id string) (from From, err error) {
	stored, err := store.Value[[]byte](r, `SELECT start_from FROM workers WHERE id = $1`, id)
	if err != nil || len(stored) == 0 {
		return from, err
	}
	err = json.Unmarshal(stored, &from)
	return from, err
}

// CodeThread returns the Thread whose code a Worker works on. It is zero for one that was put
// in a workspace without that Thread's repository, although another has it, and has no ID for one with a [From.Host].
func CodeThread(r store.Reader, w record.Worker) (record.Thread, error) {
	from, err := FromOf(r, w.ID)
	if err != nil || from.Host != "" {
		return record.Thread{Key: from.Host + ":" + from.Repo, Repo: from.Repo}, err
	}
	thread, err := store.Thread(r, w.ThreadID)
	if err != nil || thread.Repo == "" || w.Workspace == "" {
		return thread, err
	}
	elsewhere, err := runners.OnlyElsewhere(r, strings.TrimPrefix(runners.PlaceOf(w).String(), "/"), thread.Repo)
	if elsewhere {
		return record.Thread{}, err
	}
	return thread, err
}

// workspaceFor puts a Worker beside the one that it starts from, or else where the sender chose.
func workspaceFor(r store.Reader, order Order) (string, error) {
	if order.From.Worker == "" {
		return cmp.Or(order.Origin.Workspace, order.Workspace), nil
	}
	other, err := Get(r, order.From.Worker)
	if err != nil {
		return "", err
	}
	return runners.PlaceOf(other).String(), checkWorkspace(other, order.Origin)
}

// checkWorkspace keeps a message that is for one workspace from being carried out in another.
func checkWorkspace(w record.Worker, t record.Trigger) error {
	place := runners.PlaceOf(w)
	if t.Workspace == "" || w.Runner == "" || place.IsNamed(t.Workspace) {
		return nil
	}
	return record.Conflict("the message is for the workspace %q, and %s works in %s; it needs a Worker of its own, "+
		"in a Thread that has no owner", t.Workspace, w.ID, place)
}
