// Package metrics writes the hub's figures in Prometheus's text format.
//
// [Metrics.Write] reads them from the store when asked, so they cost nothing
// between scrapes, survive restarts, and are the same on every hub. Only those
// named earshot_hub_* belong to one process. No label holds anyone's text.
package metrics

import (
	"context"
	"io"
	"runtime"
	"sync"
	"time"

	"earshot/internal/hub/jobs"
	"earshot/internal/hub/mailbox"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/version"
)

// runnerTimeout keeps a sleeping runner from failing the whole scrape.
const runnerTimeout = 2 * time.Second

// Metrics gathers one hub's figures.
type Metrics struct {
	DB      *store.DB
	Runners *runners.Registry

	mu          sync.Mutex
	summed      map[usageKey]usage
	summedUntil int64
}

// A tally is a metric whose query selects one label's value and a number.
type tally struct {
	name, help, label, query string
	// always has the label's values that show as zero when there is no row.
	always []string
}

const pendingMail = ` FROM mailbox m JOIN agents a ON a.id = m.agent_id WHERE m.pending GROUP BY a.role`

var roles = []string{mailbox.RouterRole, mailbox.WorkerRole}

var tallies = []tally{
	{"mailbox_pending", "Waking Triggers that no agent has dealt with.", "role", `SELECT a.role, COUNT(*)` + pendingMail, roles},
	{"mailbox_age_seconds", "How long the oldest of them has waited.", "role",
		`SELECT a.role, (now_ms() - MIN(m.created)) / 1000.0` + pendingMail, roles},
	{"agents_running", "Agents that a hub holds now.", "role",
		`SELECT role, COUNT(*) FROM agents a WHERE ` + mailbox.IsRunning + ` GROUP BY role`, roles},
	{"jobs", "Unfinished jobs.", "status",
		`SELECT status, COUNT(*) FROM jobs j WHERE ` + jobs.IsLive + ` GROUP BY status`, []string{"queued", "running"}},
	{"jobs_ended_total", "Jobs that have ended.", "status",
		`SELECT status, COUNT(*) FROM jobs j WHERE NOT ` + jobs.IsLive + ` GROUP BY status`, []string{"done", "failed"}},
	{"outbox_pending", "Replies and callbacks that have yet to leave.", "channel",
		`SELECT channel, COUNT(*) FROM outbox WHERE state = 'pending' GROUP BY channel`, nil},
}

// Write prints every metric.
func (m *Metrics) Write(ctx context.Context, w io.Writer) error {
	r := m.DB.Read(ctx)
	for _, t := range tallies {
		if err := t.write(w, r); err != nil {
			return err
		}
	}
	if err := m.writeSteps(w, r); err != nil {
		return err
	}
	m.writeProcess(w)
	return m.writeRunners(ctx, w)
}

func (t tally) write(w io.Writer, r store.Reader) error {
	values := series{}
	for _, value := range t.always {
		values[labels(t.label, value)] = 0
	}
	err := store.Each(r, func(row store.Row) error {
		var value string
		var number float64
		err := row.Scan(&value, &number)
		values[labels(t.label, value)] = number
		return err
	}, t.query)
	write(w, t.name, t.help, values)
	return err
}

func (m *Metrics) writeProcess(w io.Writer) {
	writes, commits, locked := m.DB.Load()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	write(w, "hub_info", "This hub's version.", series{labels("version", version.String()): 1})
	write(w, "hub_writes_total", "Writes by this hub.", series{"": float64(writes)})
	write(w, "hub_commits_total", "Transactions that those writes shared.", series{"": float64(commits)})
	write(w, "hub_write_lock_seconds_total", "Time with the write lock. The rates of all hubs add up to 1 at most.", series{"": locked.Seconds()})
	write(w, "hub_goroutines", "Goroutines of this hub.", series{"": float64(runtime.NumGoroutine())})
	write(w, "hub_heap_bytes", "Heap in use by this hub.", series{"": float64(memory.HeapInuse)})
}

func (m *Metrics) writeRunners(ctx context.Context, w io.Writer) error {
	known, err := runners.List(m.DB.Read(ctx))
	if err != nil {
		return err
	}
	connected, decisions := series{}, series{}
	counts := make([]map[string]int64, len(known))
	var asking sync.WaitGroup
	for i, runner := range known {
		connected[labels("runner", runner.Name)] = 0
		if runner.Connected {
			connected[labels("runner", runner.Name)] = 1
			asking.Go(func() { counts[i] = m.decisionsOf(ctx, runner.Name) })
		}
	}
	asking.Wait()
	for i, runner := range known {
		for decision, count := range counts[i] {
			decisions[labels("runner", runner.Name, "decision", decision)] = float64(count)
		}
	}
	write(w, "runner_connected", "1 while a runner is connected to any hub.", connected)
	write(w, "broker_decisions_total", "What a connected runner's broker has decided since it started.", decisions)
	return nil
}

// decisionsOf returns nothing for a runner that does not answer.
func (m *Metrics) decisionsOf(ctx context.Context, name string) map[string]int64 {
	ctx, cancel := context.WithTimeout(ctx, runnerTimeout)
	defer cancel()
	runner, err := m.Runners.Get(name)
	if err != nil {
		return nil
	}
	counts, _ := runner.Decisions(ctx)
	return counts
}
