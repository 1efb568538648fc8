// Package locate turns what a model calls some code into a [crew.From], for the
// Router's start and a Worker's sync alike. [Hosts] says which code host has it.
package locate

import (
	"context"
	"strings"

	"earshot/internal/hub/crew"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/lazy"
	"earshot/internal/record"
)

// A Query is a name for some code, and where it was used.
type Query struct {
	Name   string
	Viewer store.Viewer
	// Workspace and Repo, where they are known, say whose pull request a bare number is.
	Workspace, Repo string
	// Source is the channel of Repo's host, if that is known.
	Source string
	// NoClone says that the repository is wanted on its host alone, so it need be no workspace's.
	NoClone bool
}

// In returns q as asked in a Thread.
func (q Query) In(thread record.Thread) Query {
	if thread.Repo != "" {
		q.Repo, q.Source = thread.Repo, runners.HostOf(thread).Name
	}
	return q
}

var (
	anID = lazy.Regexp(`^(wkr|thr|trg|job|nte|apr|sch|wch|stp|cal)_\w+$`)
	// notInBranch has what git allows in no branch's name.
	notInBranch = lazy.Regexp(`[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|^[-/.]|[/.]$`)
)

const maxName = 250

// Find may ask a host, so it is never called inside a write. An empty name gives a zero From.
func Find(ctx context.Context, db *store.DB, hosts Hosts, q Query) (crew.From, error) {
	r, name := db.Read(ctx), strings.TrimSpace(q.Name)
	if pull, ok := parseItem(name); ok && !pull.issue {
		return findPull(ctx, db, hosts, q, pull)
	}
	switch {
	case record.WorkerPrefix.Names(name):
		return findWorker(r, q.Viewer, name)
	case record.ThreadPrefix.Names(name):
		thread, err := store.Visible(r, q.Viewer, record.ThreadPrefix, name, store.Thread)
		if err == nil && thread.Head == "" && thread.Ref == "" {
			err = record.Invalid(`%s has no code of its own; leave "from" out, or name a branch, a pull request or a Worker`, name)
		}
		return crew.From{ThreadID: thread.ID, Repo: thread.Repo}, err
	case len(name) > maxName || name != record.Storable(name) || anID().MatchString(name) || notInBranch().MatchString(name):
		return crew.From{}, record.Invalid(`%q names no code; give "from" one branch, pull request (#12), wkr_ ID or thr_ ID`,
			record.Line(name, 60))
	}
	return crew.From{Branch: name}, nil
}

func findWorker(r store.Reader, viewer store.Viewer, id string) (crew.From, error) {
	w, err := store.Visible(r, viewer, record.WorkerPrefix, id, crew.Get)
	switch {
	case err != nil:
	case w.Runner == "":
		err = record.Conflict(`%s has not begun, so it has no code; leave "from" out, or try again after its report`, id)
	case w.State.Live() && !w.HasChanges:
		err = record.Conflict(`%s is at work and has delivered nothing yet; leave "from" out, or try again after its report`, id)
	}
	return crew.From{Worker: w.ID}, err
}
