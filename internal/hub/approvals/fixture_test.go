package approvals

import (
	"context"
	"strings"
	"sync"
	"testing"

	"earshot/internal/hub/access"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/store"
	"earshot/internal/hub/store/storetest"
	"earshot/internal/record"
)

var (
	sam    = access.Principal{Name: "sam", Scopes: []access.Scope{access.Approve}}
	reader = access.Principal{Name: "kim", Scopes: []access.Scope{access.Read, access.Send, access.Jobs}}
	yes    = Verdict{Approve: true}
)

// A fixture is a store with one Worker, in a Thread of its own.
type fixture struct {
	*testing.T
	db     *store.DB
	worker record.Worker
}

func onBoth(t *testing.T, test func(*fixture)) {
	t.Parallel()
	storetest.Both(t, func(t *testing.T, db *store.DB) {
		d := &fixture{T: t, db: db}
		d.worker = d.hire(record.Address{}, "")
		test(d)
	})
}

func (d *fixture) must(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

func (d *fixture) write(change func(*store.Tx) error) {
	d.Helper()
	storetest.Write(d, d.db, change)
}

func (d *fixture) read() store.Reader { return d.db.Read(d.Context()) }

func (d *fixture) hire(replyTo record.Address, privateTo string) (w record.Worker) {
	d.write(func(tx *store.Tx) error {
		thread, err := store.CreateThread(tx, record.Thread{Key: record.ThreadPrefix.New(), PrivateTo: privateTo})
		if err != nil {
			return err
		}
		origin, err := store.AppendTrigger(tx, record.Trigger{ThreadID: thread.ID, Kind: record.KindMessage, ReplyTo: replyTo}, nil)
		if err != nil {
			return err
		}
		if w, _, err = crew.Start(tx, crew.Order{Origin: origin, Task: "Refund."}); err != nil {
			return err
		}
		return tx.Exec(`UPDATE workers SET runner = 'local' WHERE id = $1`, w.ID)
	})
	return w
}

func (d *fixture) finish(w record.Worker, state record.WorkerState) {
	d.write(func(tx *store.Tx) error {
		_, err := crew.Finish(tx, w, crew.Ending{State: state, Text: "Over."})
		return err
	})
}

// request asks about what, which is the fingerprint and the summary.
func (d *fixture) request(w record.Worker, what, group string) Approval {
	d.Helper()
	a, err := store.Write(d.Context(), d.db, func(tx *store.Tx) (Approval, error) {
		return Request(tx, Ask{Worker: w.ID, Fingerprint: what, Summary: what, Group: group})
	})
	d.must(err)
	return a
}

func (d *fixture) answer(who access.Principal, id string, v Verdict) (Approval, error) {
	return store.Write(d.Context(), d.db, func(tx *store.Tx) (Approval, error) { return Answer(tx, who, id, v) })
}

func (d *fixture) mustAnswer(id string, v Verdict) Approval {
	d.Helper()
	a, err := d.answer(sam, id, v)
	d.must(err)
	return a
}

func (d *fixture) use(w record.Worker, what string) bool {
	d.Helper()
	used, err := store.Write(d.Context(), d.db, func(tx *store.Tx) (bool, error) { return Use(tx, w.ID, what) })
	d.must(err)
	return used
}

func (d *fixture) state(id string) State {
	d.Helper()
	a, err := Get(d.read(), id)
	d.must(err)
	return a.State
}

func (d *fixture) questions(who access.Principal) []Approval {
	d.Helper()
	page, err := List(d.read(), who, Pending, store.Span{})
	d.must(err)
	return page.Items
}

func (d *fixture) texts(query string, args ...any) string {
	d.Helper()
	all, err := store.Column[string](d.read(), query, args...)
	d.must(err)
	return strings.Join(all, "\n")
}

// wakings is the text of the outcomes that a Worker was woken with.
func (d *fixture) wakings(w record.Worker) string {
	return d.texts(`SELECT t.text FROM mailbox m JOIN triggers t ON t.id = m.trigger_id
		WHERE m.agent_id = $1 AND m.wake AND t.kind = $2 ORDER BY m.seq`, w.ID, crew.KindApproval)
}

func (d *fixture) chat() string {
	return d.texts(`SELECT t.text FROM triggers t JOIN threads h ON h.id = t.thread_id WHERE h.key = 'chat' ORDER BY t.seq`)
}

func (d *fixture) await(check func() bool) {
	d.Helper()
	d.must(d.db.Await(d.Context(), store.EventsTopic, func() (bool, error) { return check(), nil }))
}

// background runs work until the test ends, or stop is called.
func (d *fixture) background(work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(d.Context())
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	d.Cleanup(stop)
	return stop
}
