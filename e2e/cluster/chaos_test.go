package cluster

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"earshot/e2e/rig"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// witness has the database itself note each time that an agent has two holders:
// when one is claimed under a live lease, or a hub that is not its latest
// claimant writes a step. Each hub's application_name is its number.
const witness = `
CREATE TABLE witness_claims (agent TEXT PRIMARY KEY, hub TEXT);
CREATE TABLE witness_faults (what TEXT);
CREATE FUNCTION witness_claim() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
	INSERT INTO witness_faults SELECT NEW.id || ' was claimed under a live lease' WHERE OLD.lease_until > now_ms();
	INSERT INTO witness_claims VALUES (NEW.id, current_setting('application_name')) ON CONFLICT (agent) DO UPDATE SET hub = excluded.hub;
	RETURN NEW;
END $$;
CREATE TRIGGER witness AFTER UPDATE ON agents FOR EACH ROW WHEN (NEW.epoch > OLD.epoch AND NEW.lease_until > 0) EXECUTE FUNCTION witness_claim();
CREATE FUNCTION witness_step() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
	INSERT INTO witness_faults SELECT NEW.id || ' was written by an old holder' FROM witness_claims
		WHERE agent = NEW.agent_id AND hub <> current_setting('application_name');
	RETURN NEW;
END $$;
CREATE TRIGGER witness AFTER INSERT OR UPDATE OF concluded ON steps FOR EACH ROW EXECUTE FUNCTION witness_step()`

type chaos struct {
	t       *testing.T
	db      *server
	hubs    []*rig.World
	laptops map[string]*laptop
	lines   map[string]*balancer
	// A value in stall makes the Router's next call of the model hang until that
	// value is closed, and stalled says that it has begun to.
	stall   chan chan struct{}
	stalled chan struct{}
}

func newChaos(t *testing.T) *chaos {
	c := &chaos{
		t: t, db: startPostgres(t), laptops: map[string]*laptop{}, lines: map[string]*balancer{},
		stall: make(chan chan struct{}, 1), stalled: make(chan struct{}, 1),
	}
	w := rig.New(t, rig.Options{Script: rig.Roles(c.router, oneJob("sleep 0.3; echo once >> ran.txt"))})
	for n := range 3 {
		c.hubs = append(c.hubs, sibling(t, w))
		c.start(n, "127.0.0.1:0")
	}
	c.db.column(witness)
	for n, name := range []string{"north", "south"} {
		c.lines[name] = newBalancer(t, c.hubs[n].URL)
		c.laptops[name] = newLaptop(t, c.hubs[n], name, rig.Options{Files: map[string]string{".gitignore": "runs\n"}}).dial(c.lines[name].URL)
	}
	return c
}

func (c *chaos) start(n int, listen string) {
	c.hubs[n].Serve("hub", "--listen", listen, "--database", fmt.Sprint(c.db.URL, "&application_name=", n))
}

func (c *chaos) router(ctx context.Context, req modeltest.Request) modeltest.Reply {
	select {
	case release := <-c.stall:
		c.stalled <- struct{}{}
		select {
		case <-release:
		case <-ctx.Done():
		}
	default:
	}
	return workOrReply(ctx, req)
}

// strike sends a signal to the hub that holds the Router in the middle of a
// step, and the runner north too. It returns once both are taken over.
func (c *chaos) strike(signal syscall.Signal) (victim int) {
	release := make(chan struct{})
	c.stall <- release
	<-c.stalled
	victim, _ = strconv.Atoi(c.db.column(`SELECT hub FROM witness_claims WHERE agent = 'router'`)[0])
	survivor, north := c.hubs[(victim+1)%len(c.hubs)], c.laptops["north"]
	before := north.welcomes()
	c.lines["north"].route(c.hubs[victim].URL)
	c.lines["north"].cut()
	rig.Eventually(c.t, "the runner to move", func() bool { return north.welcomes() > before })
	for _, line := range c.lines {
		line.route(survivor.URL)
	}

	_ = c.hubs[victim].Process.Cmd.Process.Signal(signal)
	struck := time.Now()
	// A paused hub finds the model's answer waiting when it wakes.
	close(release)
	job := survivor.StartJob("true", "workspace", "north/default")
	id, chat := survivor.Send("chat", "hello")
	survivor.AwaitJob(job)
	jobAfter := time.Since(struck)
	survivor.AwaitTrigger(chat, record.KindReply, id)
	c.t.Logf("after %q its runner did a job within %.1f s, and the Router answered within %.1f s", signal, jobAfter.Seconds(), time.Since(struck).Seconds())
	time.Sleep(time.Until(struck.Add(store.LeaseTerm)))
	return victim
}

func TestNothingIsLostOrDoneTwiceWhileEverythingFails(t *testing.T) {
	t.Parallel()
	c := newChaos(t)
	var urls []string
	for _, hub := range c.hubs {
		urls = append(urls, hub.URL)
	}
	l, stopLoad := startLoad(t, c.hubs[0].Token, urls, []string{"north/default", "south/default"})
	underLoad := func() { time.Sleep(5 * loadPace) }

	underLoad()
	killed := c.strike(syscall.SIGKILL)
	c.start(killed, strings.TrimPrefix(urls[killed], "http://"))
	underLoad()
	paused := c.strike(syscall.SIGSTOP)
	_ = c.hubs[paused].Process.Cmd.Process.Signal(syscall.SIGCONT)
	for n := range 4 {
		time.Sleep(2 * loadPace)
		line := c.lines[[]string{"north", "south"}[n%2]]
		line.route(urls[n%len(urls)])
		line.cut()
	}
	underLoad()
	c.db.crash()
	underLoad()
	c.db.start()
	underLoad()
	stopLoad()

	c.checkTriggers(l)
	c.checkJobs(l)
	if faults := c.db.column(`SELECT what FROM witness_faults`); len(faults) > 0 {
		t.Errorf("an agent had two holders: %q", faults)
	}
	for n, hub := range c.hubs {
		if hub.Process.Exited() {
			t.Errorf("hub %d has ended", n)
		}
	}
	t.Logf("%d messages, %d Workers and %d jobs were acknowledged", len(l.messages), len(l.tasks), len(l.jobs))
}

func (c *chaos) checkTriggers(l *load) {
	hub := c.hubs[0]
	defer func() {
		if c.t.Failed() {
			c.t.Logf("agents with work left: %q\nrefused calls: %q",
				c.db.column(`SELECT id || ' ' || waiting_for || ' ' || problem FROM agents WHERE mid_turn OR wake_seq > read_seq`),
				c.db.column(`SELECT DISTINCT result FROM calls WHERE is_error`))
		}
	}()
	for id, thread := range l.messages {
		hub.AwaitTrigger(thread, record.KindReply, id)
	}
	for _, thread := range l.tasks {
		hub.AwaitTrigger(thread, record.KindReport, "")
	}
	for _, threads := range []map[string]string{l.messages, l.tasks} {
		for id, thread := range threads {
			if all := hub.Triggers(thread, record.KindMessage, record.KindReply, record.KindReport); len(all) != 2 || all[0].ID != id {
				c.t.Errorf("%s should have %s and one answer, and has %+v", thread, id, all)
			}
		}
	}
	workers := rig.List[record.Worker](hub.API, "/workers")
	if len(workers) != len(l.tasks) {
		c.t.Errorf("%d tasks have %d Workers", len(l.tasks), len(workers))
	}
	for _, w := range workers {
		if w.State != record.WorkerDone || len(w.Jobs) != 1 || c.laptops[w.Runner].Git("show", w.Branch+":ran.txt") != "once" {
			c.t.Errorf("a Worker did not run its job once: %+v\nits report: %+v", w, w.Report)
		}
	}
}

func (c *chaos) checkJobs(l *load) {
	var want, ran []string
	for line, id := range l.jobs {
		want = append(want, line)
		if job, callbacks := c.hubs[1].AwaitJob(id), l.callbacksFor(id); job.Status != record.JobDone || callbacks != 1 {
			c.t.Errorf("%+v had %d callbacks", job, callbacks)
		}
	}
	for _, home := range c.laptops {
		ran = append(ran, strings.Fields(home.ReadFile("runs"))...)
	}
	slices.Sort(want)
	slices.Sort(ran)
	if !slices.Equal(ran, want) {
		c.t.Errorf("these jobs ran:\n%q\nand these were acknowledged:\n%q", ran, want)
	}
}
