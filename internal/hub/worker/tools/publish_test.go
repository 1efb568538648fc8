package tools

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"earshot/internal/hub/access"
	"earshot/internal/hub/agent"
	"earshot/internal/hub/approvals"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/locate"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/link"
	"earshot/internal/record"
)

// A host is a code host with one pull request.
type host struct {
	channel.Forge
	pull  channel.Pull
	fault error
}

func (h host) DefaultBranch(context.Context, string) (string, error)   { return "main", h.fault }
func (h host) Pull(context.Context, string, int) (channel.Pull, error) { return h.pull, h.fault }

func only(h host) locate.Hosts { return locate.Hosts{{Source: "host", Forge: h}} }

func hire(t *testing.T, db *store.DB, thread record.Thread, kind record.Kind) record.Worker {
	thread.Key, thread.Repo = "host:"+record.ThreadPrefix.New(), "acme/app"
	thread = storetest.Must(t, db, func(tx *store.Tx) (record.Thread, error) { return store.CreateThread(tx, thread) })
	origin := storetest.Append(t, db, record.Trigger{ThreadID: thread.ID, Kind: kind})
	return storetest.Must(t, db, func(tx *store.Tx) (record.Worker, error) {
		w, _, err := crew.Start(tx, crew.Order{Origin: origin, Task: "Work."})
		return w, err
	})
}

func TestCodeChoosesWhereWorkIsPushed(t *testing.T) {
	db := storetest.Open(t)
	onPull, onMain := record.Thread{Head: "abc", Ref: "refs/pull/7/head"}, record.Thread{Head: "abc", Ref: "refs/heads/main", Branch: "main"}
	open, fork, closed := channel.Pull{Branch: "fix", Base: "main"}, channel.Pull{Fork: true}, channel.Pull{Closed: true}
	for name, c := range map[string]struct {
		thread  record.Thread
		kind    record.Kind
		pull    channel.Pull
		inPlace bool
		want    string
	}{
		"failed CI on the default branch": {onMain, record.KindCIFailed, open, false, "own onto main"},
		"failed CI on a person's branch":  {onPull, record.KindCIFailed, open, false, "nobody has asked"},
		"asked on a pull request":         {onPull, record.KindMessage, open, false, "own onto fix"},
		"asked to push in place":          {onPull, record.KindMessage, open, true, "fix onto main"},
		"asked on a fork":                 {onPull, record.KindMessage, fork, false, "own onto main"},
		"in place on a fork":              {onPull, record.KindMessage, fork, true, "never pushes"},
		"in place once closed":            {onPull, record.KindMessage, closed, true, "is closed"},
		"in place with no pull request":   {onMain, record.KindMessage, open, true, "leave in_place out"},
	} {
		w, hosts := hire(t, db, c.thread, c.kind), only(host{pull: c.pull})
		to, err := findTarget(t.Context(), db.Read(t.Context()), hosts, w, publishArgs{InPlace: c.inPlace})
		got := strings.Replace(to.branch, ownBranch(w), "own", 1) + " onto " + to.base
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestARateLimitIsWaitedOut(t *testing.T) {
	db := storetest.Open(t)
	hosts := only(host{fault: channel.RateLimited{Wait: time.Minute}})
	_, err := findTarget(t.Context(), db.Read(t.Context()), hosts, hire(t, db, record.Thread{}, record.KindMessage), publishArgs{})
	if wait, ok := errors.AsType[*agent.Wait](err); !ok || wait.AtLeast != time.Minute {
		t.Errorf("it gives %v", err)
	}
}

func TestAnApprovalCoversOneCommitThroughEveryTry(t *testing.T) {
	db := storetest.Open(t)
	w := hire(t, db, record.Thread{}, record.KindMessage)
	held := func(push link.Push) bool {
		return storetest.Must(t, db, func(tx *store.Tx) (agent.Result, error) { return holdPush(tx, w.ID, target{}, push) }).Text != ""
	}
	plain, ofCI := link.Push{Commit: "aaa"}, link.Push{Commit: "bbb", CI: ".github/workflows/test.yml"}
	if held(plain) || !held(ofCI) {
		t.Fatal("a plain push was held, or a change of CI was not")
	}
	storetest.Must(t, db, func(tx *store.Tx) (approvals.Approval, error) {
		approver := access.Principal{Name: "sam", Scopes: []access.Scope{access.Approve}}
		pending, err := approvals.List(tx, approver, approvals.Pending, store.Span{})
		if err != nil {
			return approvals.Approval{}, err
		}
		return approvals.Answer(tx, approver, pending.Items[0].ID, approvals.Verdict{Approve: true})
	})
	if !held(link.Push{Commit: "ccc", CI: ofCI.CI}) || held(ofCI) || held(ofCI) {
		t.Error("the approval covered another commit, or not each try at its own")
	}
	storetest.Write(t, db, func(tx *store.Tx) error { return crew.Mark(tx, w.ID) })
	if !held(plain) {
		t.Error("a marked Worker's push was not held")
	}
}

func TestWorkGoesBackToWhereItWasStartedFrom(t *testing.T) {
	db := storetest.Open(t)
	storetest.Exec(t, db, `INSERT INTO runners (name, connected, seen, info)
		VALUES ('box', TRUE, 0, '{"name": "box", "workspaces": [{"name": "app", "repos": ["acme/app"]}]}')`)
	start := func(kind record.Kind, from crew.From) record.Worker {
		origin := storetest.Append(t, db, record.Trigger{Kind: kind})
		w := storetest.Must(t, db, func(tx *store.Tx) (record.Worker, error) {
			w, _, err := crew.Start(tx, crew.Order{Origin: origin, From: from})
			return w, err
		})
		w.Runner, w.Workspace = "box", "app"
		return w
	}
	pull := crew.From{ThreadID: hire(t, db, record.Thread{Head: "abc", Ref: "refs/pull/7/head"}, record.KindMessage).ThreadID}
	onBranch := start(record.KindMessage, crew.From{Branch: "origin/release"})
	hosts := only(host{pull: channel.Pull{Branch: "fix", Base: "main"}})
	for _, c := range []struct {
		w       record.Worker
		inPlace bool
		want    string
	}{
		{onBranch, false, "own onto release"},
		{start(record.KindMessage, crew.From{Worker: onBranch.ID}), false, "own onto release"},
		{start(record.KindMessage, pull), false, "own onto fix"},
		{start(record.KindMessage, pull), true, "fix onto main"},
		{start("alert", pull), false, "nobody has asked"},
	} {
		to, err := findTarget(t.Context(), db.Read(t.Context()), hosts, c.w, publishArgs{InPlace: c.inPlace})
		if got := fmt.Sprint(strings.Replace(to.branch, ownBranch(c.w), "own", 1), " onto ", to.base, err); !strings.Contains(got, c.want) {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}
