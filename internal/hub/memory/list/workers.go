package list

import (
	"slices"

	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

var (
	atWork       = []string{"queued", "running", "waiting", "paused"}
	ended        = []string{"done", "failed", "stopped"}
	workerStates = slices.Concat([]string{"open"}, atWork, []string{"blocked"}, ended)
)

func listWorkers(f filter, q Query) (Page, error) {
	if kind := word(q.Kind); kind != "" && kind != "all" {
		return Page{}, record.Invalid("a Worker has no kind; leave it out, or give a state")
	}
	states, err := oneOf("state of a Worker", q.State, workerStates, map[string]string{"active": "open", "closed": "done failed stopped"})
	if err != nil {
		return Page{}, err
	}
	if slices.Contains(states, "open") {
		states = slices.Concat(states, atWork, []string{"blocked"})
	}
	return f.workers(states)
}

// workers returns a page of those that began before the period's end, and had not ended by its start.
func (f filter) workers(states []string) (p Page, err error) {
	since, until := f.period.Millis()
	rows := f.workerRows(states).and(`w.created < ?`, until)
	if since > 0 {
		rows = rows.and(`(w.updated >= ? OR NOT (`+crew.HasEnded+`))`, since)
	}
	if err := p.count(f.r, crew.StateColumn, rows, maxCounted); err != nil {
		return p, err
	}
	p.Items, err = all(f.r, scanWorker, sql(`SELECT `+workerColumns+` ? AND w.seq + 0 < ? ORDER BY w.seq DESC LIMIT ?`,
		rows, f.seq, f.limit+1))
	return p, err
}

// workerRows goes by who asked for a Worker, and by the Threads that it was asked in or follows.
func (f filter) workerRows(states []string) clause {
	rows := sql(`FROM `+crew.Tables+` WHERE ?`, f.sees("w"))
	if states != nil {
		rows = rows.and(crew.StateColumn+` IN (?)`, states)
		if !slices.ContainsFunc(states, func(state string) bool { return slices.Contains(ended, state) }) {
			rows = rows.and(crew.IsOpen)
		}
	}
	if f.authors != nil {
		rows = rows.and(`(SELECT LOWER(author) FROM triggers WHERE id = w.origin) IN (?)`, f.authors)
	}
	if f.byThread() {
		rows = rows.and(`(SELECT COUNT(*) FROM (SELECT w.thread_id AS id UNION SELECT thread_id FROM follows WHERE worker_id = w.id) x
			CROSS JOIN threads h WHERE h.id = x.id AND ?) > 0`, f.where())
	}
	return rows
}

var workerColumns = `w.seq, w.id, w.thread_id, ` + crew.StateColumn + `, w.updated, w.task, w.second_hand, w.parent,
	COALESCE((SELECT COALESCE(` + store.NameOf("t.source", "t.author") + `, t.author) FROM triggers t
		WHERE t.id = w.origin AND NOT t.outside), '')`

func scanWorker(row store.Row) (item Item, _ error) {
	var w record.Worker
	err := row.Scan(&item.at.seq, &item.ID, &item.ThreadID, &item.State, store.Time(&item.Time),
		&w.Task, &w.SecondHand, &w.Parent, &item.Author)
	if item.Summary, item.Author = window.Task(w), record.Line(item.Author, 40); w.Parent != "" {
		item.Summary += " (a part of " + w.Parent + ")"
	}
	return item, err
}
