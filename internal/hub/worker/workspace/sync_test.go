package workspace

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"earshot/internal/config"
	"earshot/internal/hub/agent"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/intake"
	"earshot/internal/hub/jobs"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/link"
	"earshot/internal/record"
)

// A rig is a runner that notes what it is asked, and a hub around it.
type rig struct {
	link.Runner
	*Keeper
	t *testing.T
	// commit is where every request leads.
	commit, news string
	fault        error
	prepared     link.PrepareRequest
	synced       []link.SyncRequest
	calls        []string
}

func onRig(t *testing.T, test func(*testing.T, *rig)) {
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		storetest.Exec(t, db, `INSERT INTO runners (name, connected, seen, info)
			VALUES ('box', TRUE, 0, '{"name": "box", "workspaces": [{"name": "app"}, {"name": "docs"}]}')`)
		g := &rig{t: t}
		g.Keeper = &Keeper{DB: db, Config: config.NewLive(&config.Config{}), Find: func(string) (link.Runner, error) { return g, nil }}
		for _, thread := range []record.Thread{
			{ID: "thr_pr_1", Key: "1", Repo: "acme/app", Head: "aaa", Ref: "refs/pull/1/head", Base: "release"},
			{ID: "thr_pr_2", Key: "2", Repo: "acme/app", Head: "bbb", Ref: "refs/pull/2/head", Outside: true},
			{ID: "thr_commit", Key: "3", Head: "ccc", Ref: "ccc", Outside: true},
		} {
			storetest.Must(t, db, func(tx *store.Tx) (record.Thread, error) { return store.CreateThread(tx, thread) })
		}
		test(t, g)
	})
}

func (g *rig) Prepare(_ context.Context, req link.PrepareRequest) (link.Checkout, error) {
	g.prepared, g.calls = req, append(g.calls, "prepare")
	return link.Checkout{Workspace: req.Workspace, Outside: slices.Contains(req.Strangers, g.commit)}, nil
}

func (g *rig) Sync(_ context.Context, req link.SyncRequest) (link.Synced, error) {
	g.synced, g.calls = append(g.synced, req), append(g.calls, "sync")
	outside := slices.Contains(req.Strangers, g.commit)
	return link.Synced{News: g.news, Outside: outside, Checkout: link.Checkout{Workspace: "app", Refs: "synced"}}, g.fault
}

func (g *rig) Deliver(context.Context, link.DeliverRequest) (link.Branch, error) {
	g.calls = append(g.calls, "deliver")
	return link.Branch{Stat: "1 file changed"}, nil
}

func (g *rig) MarkOutside(context.Context, string) error {
	g.calls = append(g.calls, "mark")
	return nil
}

func (g *rig) HasReadOutside(context.Context, string) (bool, error) { return false, nil }

func agentOf(id string) agent.Agent { return agent.Agent{ID: id, Role: mailbox.WorkerRole} }

func (g *rig) ready(id string) error {
	storetest.Exec(g.t, g.DB, `UPDATE agents SET lease_until = now_ms() + 600000`)
	return g.Ready(g.t.Context(), agentOf(id))
}

func (g *rig) now(id string) *Workspace {
	return storetest.Must(g.t, g.DB, func(tx *store.Tx) (*Workspace, error) { return g.Of(tx, id) })
}

// start makes a Worker and its clone.
func (g *rig) start(origin record.Trigger, order crew.Order) *Workspace {
	order.Origin = storetest.Append(g.t, g.DB, origin)
	w := storetest.Must(g.t, g.DB, func(tx *store.Tx) (record.Worker, error) {
		w, _, err := crew.Start(tx, order)
		return w, err
	})
	if err := g.ready(w.ID); err != nil {
		g.t.Fatal(err)
	}
	return g.now(w.ID)
}

// wake has a Worker report, and then be written to.
func (g *rig) wake(w record.Worker) {
	storetest.Exec(g.t, g.DB, `UPDATE agents SET read_seq = last_seq WHERE id = $1`, w.ID)
	storetest.Exec(g.t, g.DB, `UPDATE workers SET outcome = 'done' WHERE id = $1`, w.ID)
	w.State = record.WorkerDone
	message := storetest.Append(g.t, g.DB, record.Trigger{ThreadID: w.ThreadID, Kind: record.KindMessage})
	storetest.Write(g.t, g.DB, func(tx *store.Tx) error { return crew.Send(tx, w, message, "Do more.") })
}

func TestAWorkerStartsFromItsThreadOrWhereItIsTold(t *testing.T) {
	onRig(t, func(t *testing.T, g *rig) {
		failed := record.Trigger{ThreadID: "thr_pr_1", Kind: record.KindCIFailed, Commit: "old"}
		for name, c := range map[string]struct {
			origin  record.Trigger
			from    crew.From
			commit  string
			want    link.From
			outside bool
		}{
			"nothing":             {},
			"failed CI":           {origin: failed, want: link.From{Commit: "old", Ref: "refs/pull/1/head", Base: "release"}},
			"a pull request":      {from: crew.From{ThreadID: "thr_pr_1"}, want: link.From{Commit: "aaa", Ref: "refs/pull/1/head", Base: "release"}},
			"a stranger's":        {from: crew.From{ThreadID: "thr_pr_2"}, want: link.From{Commit: "bbb", Ref: "refs/pull/2/head"}, outside: true},
			"an unknown one":      {from: crew.From{Ref: "refs/pull/9/head"}, want: link.From{Ref: "refs/pull/9/head"}, outside: true},
			"a branch":            {from: crew.From{Branch: "fix"}, commit: "aaa", want: link.From{Branch: "fix"}},
			"a stranger's branch": {from: crew.From{Branch: "fix"}, commit: "bbb", want: link.From{Branch: "fix"}, outside: true},
		} {
			g.commit = c.commit
			ws := g.start(c.origin, crew.Order{From: c.from})
			if g.prepared.From != c.want || !slices.Equal(g.prepared.Strangers, []string{"bbb"}) ||
				ws.Outside != c.outside || ws.Worker.Outside != c.outside {
				t.Errorf("from %s: asked %+v, outside %v, marked %v", name, g.prepared, ws.Outside, ws.Worker.Outside)
			}
		}
	})
}

func TestOnlyATaskFromAfarStartsFresh(t *testing.T) {
	onRig(t, func(t *testing.T, g *rig) {
		for source, want := range map[string]bool{intake.LocalSource: false, intake.MCPSource: false, intake.ScheduleSource: true, "forum": true} {
			first := g.start(record.Trigger{Source: source}, crew.Order{})
			fresh := g.prepared.Fresh
			g.start(record.Trigger{Source: outbox.Source, Kind: record.KindReport, Author: first.Worker.ID}, crew.Order{})
			if fresh != want || g.prepared.Fresh != want {
				t.Errorf("from %s it is %v, and for its follow-up %v", source, fresh, g.prepared.Fresh)
			}
		}
	})
}

func TestAStartFromAWorkerTakesItsPlaceItsUnfinishedWorkAndItsMark(t *testing.T) {
	onRig(t, func(t *testing.T, g *rig) {
		first := g.start(record.Trigger{}, crew.Order{Workspace: "docs", SecondHand: true}).Worker
		storetest.Write(t, g.DB, func(tx *store.Tx) error { return crew.Stop(tx, first, "") })
		g.calls = nil
		second := g.start(record.Trigger{}, crew.Order{Workspace: "app", From: crew.From{Worker: first.ID}}).Worker
		if second.Workspace != "docs" || !second.Outside || g.prepared.From.Worker != first.ID || strings.Join(g.calls, " ") != "deliver prepare" {
			t.Errorf("%+v, after %q", second, g.calls)
		}
		if !g.start(record.Trigger{}, crew.Order{From: crew.From{Branch: "earshot/" + first.ID}}).Worker.Outside {
			t.Error("its branch carries no mark")
		}
	})
}

func TestEachResumeSyncsOnceAndShowsTheNews(t *testing.T) {
	onRig(t, func(t *testing.T, g *rig) {
		w := g.start(record.Trigger{}, crew.Order{From: crew.From{ThreadID: "thr_pr_1"}}).Worker
		g.wake(w)
		g.news, g.fault = "main moved.", link.ErrAway
		if err := g.ready(w.ID); !errors.As(err, new(*agent.Wait)) {
			t.Fatalf("with the runner away: %v", err)
		}
		g.fault = nil
		if err := errors.Join(g.ready(w.ID), g.ready(w.ID)); err != nil || len(g.synced) != 2 || g.synced[0].Call != g.synced[1].Call {
			t.Fatalf("it asked %+v (%v)", g.synced, err)
		}
		r := g.DB.Read(t.Context())
		status, _ := mailbox.StatusOf(r, w.ID)
		unread, err := mailbox.Unread(r, status, 10)
		if len(unread) != 1 || unread[0].Note != "[Earshot: main moved.]\nDo more." || unread[0].Seq != 2 {
			t.Errorf("it is shown %+v (%v)", unread, err)
		}
		if ws := g.now(w.ID); ws.Refs != "synced" || ws.Worker.Outside {
			t.Errorf("it has %+v, and is marked: %v", ws.Clone, ws.Worker.Outside)
		}
		storetest.Exec(t, g.DB, `UPDATE threads SET outside = TRUE, head = 'new' WHERE id = 'thr_pr_1'`)
		g.wake(w)
		if err := g.ready(w.ID); err != nil {
			t.Fatal(err)
		}
		if last := g.synced[2]; last.Call == g.synced[0].Call || last.Pull.Commit != "new" || !g.now(w.ID).Worker.Outside {
			t.Errorf("after a stranger's push it asked %+v", last)
		}
	})
}

func TestAResumeKeepsWhatTheHubKnowsOfStrangers(t *testing.T) {
	onRig(t, func(t *testing.T, g *rig) {
		onIt, pushed := g.start(record.Trigger{ThreadID: "thr_commit"}, crew.Order{}).Worker, g.start(record.Trigger{}, crew.Order{}).Worker
		storetest.Write(t, g.DB, func(tx *store.Tx) error { return crew.SetPull(tx, pushed.ID, crew.Pull{ThreadID: "thr_pr_2"}) })
		g.wake(onIt)
		g.wake(pushed)
		if err := errors.Join(g.ready(onIt.ID), g.ready(pushed.ID)); err != nil || !g.now(onIt.ID).Outside || !g.now(pushed.ID).Worker.Outside {
			t.Errorf("a checkout is trusted again, or a Worker is not marked (%v)", err)
		}
	})
}

func TestRunningJobsHearOfTheMarkThatASyncEarns(t *testing.T) {
	onRig(t, func(t *testing.T, g *rig) {
		for want, from := range map[string]crew.From{"mark sync": {ThreadID: "thr_pr_2"}, "sync mark": {Branch: "theirs"}} {
			g.commit = ""
			ws := g.start(record.Trigger{}, crew.Order{})
			storetest.Write(t, g.DB, func(tx *store.Tx) error {
				_, _, err := jobs.Start(tx, ws.Job("watch", link.JobSpec{Command: "make watch"}))
				return err
			})
			g.commit, g.calls = "bbb", nil
			_, err := ws.Sync(t.Context(), agentOf(ws.Worker.ID), "cal_1", from)
			if err != nil || !strings.HasPrefix(strings.Join(g.calls, " "), want) || !g.now(ws.Worker.ID).Worker.Outside {
				t.Errorf("from %s: %q (%v)", from, g.calls, err)
			}
		}
	})
}

func TestTheJobsOfAResumedWorkerAreOfALaterLife(t *testing.T) {
	onRig(t, func(t *testing.T, g *rig) {
		w := g.start(record.Trigger{}, crew.Order{}).Worker
		life := func() int64 { return g.now(w.ID).Job("key", link.JobSpec{}).Spec.Life }
		first := life()
		if g.wake(w); life() <= first {
			t.Errorf("its life went from %d to %d", first, life())
		}
	})
}
