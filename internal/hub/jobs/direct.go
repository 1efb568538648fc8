package jobs

import (
	"errors"
	"net/url"
	"slices"

	"earshot/internal/hub/access"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

// An Order is a job as the holder of a token asks for it.
type Order struct {
	Command     string   `json:"command" doc:"Shell text. The owner's runs in the workspace itself, and any other token's in its own clone."`
	Timeout     string   `json:"timeout,omitempty" doc:"Such as 90s or 2h. The default is 30m."`
	DependsOn   []string `json:"depends_on,omitempty" doc:"Jobs that must succeed first."`
	CallbackURL string   `json:"callback_url,omitempty" doc:"Gets a signed POST at the job's end."`
	Workspace   string   `json:"workspace,omitempty" doc:"Where there are several."`
}

// StartFor is [Start] for the holder of a token. Only the owner's jobs may use
// credentials, or run in the workspace itself.
func StartFor(tx *store.Tx, who access.Principal, key string, order Order) (record.Job, error) {
	timeout, err := ParseTimeout(order.Timeout)
	if err != nil {
		return record.Job{}, err
	}
	place, err := runners.Pick(tx, order.Workspace, "")
	if errors.Is(err, link.ErrAway) {
		place.Workspace = order.Workspace
	} else if err != nil {
		return record.Job{}, err
	}
	job, repeat, err := Start(tx, Request{
		Caller: who.Caller(), Key: key, Viewer: who.Viewer(), Runner: place.Runner,
		DependsOn: order.DependsOn, CallbackURL: order.CallbackURL, Workspace: order.Workspace,
		Spec: link.JobSpec{Command: order.Command, Timeout: timeout, Workspace: place.Workspace, AllCredentials: who.May(access.Own)},
	})
	if err != nil || repeat || who.May(access.Own) || order.CallbackURL == "" || place.Runner == "" {
		return job, err
	}
	return job, checkCallback(tx, place, order.CallbackURL)
}

// checkCallback refuses now what the job's runner would refuse at its end.
func checkCallback(r store.Reader, place runners.Place, callback string) error {
	runner, err := runners.Named(r, place.Runner)
	if err != nil {
		return err
	}
	target, _ := url.Parse(callback) // Start has checked it.
	i := slices.IndexFunc(runner.Workspaces, func(w link.Workspace) bool { return w.Name == place.Workspace })
	if _, err := link.CallbackRoute(target, runner.Workspaces[i].Services); err != nil {
		return record.Invalid("callback_url: %v", err)
	}
	return nil
}
