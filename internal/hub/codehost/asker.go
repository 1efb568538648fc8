package codehost

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/locate"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// An asker is the agent behind one call, and what it is dealing with.
type asker struct {
	*Tools
	agent.Agent
	call  *agent.Call
	hosts locate.Hosts
	// worker is zero for a Router.
	worker record.Worker
	// threads are those whose item is meant when none is named, the likeliest first.
	threads []record.Thread
	// cloned is the ID of the Thread whose code a Worker's clone began with, if it began with a Thread's.
	cloned    string
	workspace string
	// deadline ends its waiting for hosts.
	deadline time.Time
}

// A Router has others waiting.
const routerPatience, workerPatience = 30 * time.Second, 3 * time.Minute

func (ts *Tools) asker(r store.Reader, who agent.Agent, step string) (*asker, error) {
	a := &asker{Tools: ts, Agent: who, hosts: ts.hosts(), deadline: time.Now().Add(routerPatience)}
	var ids []string
	var err error
	if who.IsWorker() {
		a.deadline = time.Now().Add(workerPatience)
		ids, err = a.workerThreads(r)
	} else {
		ids, err = a.routerThreads(r, step)
	}
	if err != nil {
		return nil, err
	}
	return a, store.ForEach(slices.DeleteFunc(ids, func(id string) bool { return id == "" }), func(id string) error {
		thread, err := store.Thread(r, id)
		a.threads = append(a.threads, thread)
		return err
	})
}

func (a *asker) workerThreads(r store.Reader) (_ []string, err error) {
	if a.worker, err = crew.Get(r, a.ID); err != nil {
		return nil, err
	}
	a.workspace = runners.PlaceOf(a.worker).String()
	from, err := crew.FromOf(r, a.ID)
	if err != nil {
		return nil, err
	}
	a.cloned = cmp.Or(from, crew.From{ThreadID: a.worker.ThreadID}).ThreadID
	pull, err := crew.PullOf(r, a.ID)
	return []string{from.ThreadID, a.worker.ThreadID, pull.ThreadID}, err
}

// routerThreads gives none for a batch from several Threads.
func (a *asker) routerThreads(r store.Reader, step string) (threads []string, _ error) {
	subjects, err := mailbox.Subjects(r, a.ID, step)
	if err != nil {
		return nil, err
	}
	for _, id := range subjects {
		t, err := store.Trigger(r, id)
		if err != nil {
			return nil, err
		}
		threads, a.workspace = append(threads, t.ThreadID), cmp.Or(a.workspace, t.Workspace)
	}
	if threads = slices.Compact(threads); len(threads) > 1 {
		a.workspace = ""
		return nil, nil
	}
	return threads, nil
}

func (a *asker) query(name string) locate.Query {
	q := locate.Query{Name: name, Viewer: a.Viewer, Workspace: a.workspace, NoClone: true}
	if i := slices.IndexFunc(a.threads, func(t record.Thread) bool { return t.Repo != "" }); i >= 0 {
		return q.In(a.threads[i])
	}
	return q
}

// A target is an item, and the host that it is on.
type target struct {
	host *locate.Host
	channel.Item
}

// String names it in full: "PR #12 in acme/app".
func (t target) String() string { return t.Name + " in " + t.Repo }

// key is that of its Thread, which a listing need not give.
func (t target) key() string {
	return locate.Item{Repo: t.repo(), Number: t.Number, Pull: t.Sort == channel.SortPull}.Key()
}

func (t target) repo() locate.Repo { return locate.Repo{Host: t.host, Name: t.Repo} }

// find looks up the item with a name, or else the asker's own. With pullOnly, an issue will not do.
func (a *asker) find(ctx context.Context, name string, pullOnly bool) (target, error) {
	r := a.DB.Read(ctx)
	name = cmp.Or(strings.TrimSpace(name), a.ownItem(r, pullOnly))
	if name == "" {
		return target{}, record.Invalid(`name it in "item": #12, PR 12, owner/repo#12, a URL or its Thread's ID`)
	}
	named, err := a.hosts.Item(r, a.query(name))
	if err != nil {
		return target{}, err
	}
	// A stranger can make a Thread in any repository whose webhooks come here.
	inRepo := locate.Query{Viewer: a.Viewer, Repo: named.Name, Source: named.Host.Source, NoClone: true}
	if _, err := a.hosts.Repo(r, inRepo); err != nil {
		return target{}, err
	}
	ref := channel.Ref{Repo: named.Name, Number: named.Number}
	if named.Pull || pullOnly && !named.Issue {
		ref.Sort = channel.SortPull
	} else if named.Issue || strings.Contains(name, "#") {
		ref.Sort = channel.SortIssue
	}
	item, err := ask(ctx, a, func(ctx context.Context) (channel.Item, error) { return api(named.Host).Item(ctx, ref) })
	found := target{named.Host, item}
	if err == nil && pullOnly && item.Sort != channel.SortPull {
		err = record.Invalid("%s is no pull request", found)
	}
	return found, err
}

// ownItem returns the ID of the asker's Thread that is an item's, or "".
func (a *asker) ownItem(r store.Reader, pullOnly bool) string {
	for _, thread := range a.threads {
		if item, err := a.hosts.Item(r, a.query(thread.ID)); err == nil && (item.Pull || !pullOnly) {
			return thread.ID
		}
	}
	return ""
}

// ask makes a request of a host. A Worker waits out a rate limit, and any other failure goes to the model.
func ask[T any](ctx context.Context, a *asker, request func(context.Context) (T, error)) (T, error) {
	limited, cancel := context.WithDeadline(ctx, a.deadline)
	defer cancel()
	answer, err := request(limited)
	limit, isLimit := errors.AsType[channel.RateLimited](err)
	switch {
	case err == nil || ctx.Err() != nil:
		return answer, cmp.Or(ctx.Err(), err)
	case isLimit && a.IsWorker():
		return answer, &agent.Wait{For: mailbox.ForCodeHost, Problem: "the code host's rate limit is reached", AtLeast: limit.Wait}
	case errors.As(err, new(channel.Permanent)):
		return answer, hostRefusal{record.Conflict("%v", err)}
	}
	return answer, record.Conflict("the code host failed: %v. Exactly the same call is safe to make again; it does nothing twice", err)
}

// askSome is [ask] for a list whose start is of use if the rest cannot be had.
func askSome[T any](ctx context.Context, a *asker, request func(context.Context) ([]T, error)) (some []T, partial bool, err error) {
	some, err = ask(ctx, a, func(ctx context.Context) ([]T, error) {
		some, err := request(ctx)
		if partial = errors.Is(err, channel.ErrPartial); partial {
			return some, nil
		}
		return some, err
	})
	return some, partial, err
}

// A hostRefusal is a host's no, after which it is known that the request had no effect.
type hostRefusal struct{ error }

func (r hostRefusal) Unwrap() error { return r.error }

// author is who the asker's words are stored under.
func (a *asker) author() string { return cmp.Or(a.worker.ID, mailbox.RouterRole) }
