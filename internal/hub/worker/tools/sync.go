package tools

import (
	"cmp"
	"context"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/locate"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

type syncArgs struct {
	From string `json:"from,omitempty" doc:"Also bring in this branch, pull request (#12), wkr_ ID or thr_ ID."`
}

func (s *Set) sync(ctx context.Context, call *agent.Call, args syncArgs) (agent.Result, error) {
	from, err := s.locate(ctx, args.From)
	if err != nil {
		return agent.Result{}, err
	}
	synced, err := s.Sync(ctx, call.Agent, call.ID, from)
	if err != nil {
		return agent.Result{}, err
	}
	return call.Answer(ctx, cmp.Or(synced.News, "Nothing has moved."), func(tx *store.Tx) error { return s.NoteSynced(tx, synced) })
}

// find resolves what the Worker calls some code, for a clone in a workspace.
func (s *Set) find(ctx context.Context, name, workspace string) (crew.From, error) {
	r, w := s.DB.Read(ctx), s.Worker
	query := locate.Query{Name: name, Viewer: store.Viewer(w.PrivateTo), Workspace: workspace}
	if workspace != s.place() {
		return locate.Find(ctx, s.DB, s.Hosts, query)
	}
	started, err := crew.FromOf(r, w.ID)
	if err != nil {
		return crew.From{}, err
	}
	thread, err := crew.CodeThread(r, w)
	if started.ThreadID != "" {
		thread, err = store.Thread(r, started.ThreadID)
	}
	if err != nil {
		return crew.From{}, err
	}
	query.Repo = started.Repo
	return locate.Find(ctx, s.DB, s.Hosts, query.In(thread))
}

func (s *Set) place() string { return runners.PlaceOf(s.Worker).String() }

// locate finds code that this Worker's clone can be given.
func (s *Set) locate(ctx context.Context, name string) (crew.From, error) {
	r, w := s.DB.Read(ctx), s.Worker
	from, err := s.find(ctx, name, s.place())
	if err != nil || from.Worker == "" {
		return from, err
	}
	other, err := crew.Get(r, from.Worker)
	switch {
	case err != nil:
	case other.ID == w.ID:
		err = record.Invalid(`%s is you; leave "from" out`, w.ID)
	case other.Runner != w.Runner || other.Workspace != w.Workspace:
		err = record.Conflict("%s works in %s/%s, out of your reach; name its pull request if it has one, or say so in your report",
			other.ID, other.Runner, other.Workspace)
	}
	return from, err
}
