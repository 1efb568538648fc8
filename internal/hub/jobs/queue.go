package jobs

import (
	"cmp"
	"slices"

	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

// An entry is an unfinished job, as the dispatcher sees it.
type entry struct {
	id, caller, progress string
	state                State
	outputSize           int64
	// question is the number of the latest that it has asked.
	question        int
	quick, stopping bool
	// outside is the stored [link.JobState.Outside].
	outside bool
	// ready says that every job it depends on is done.
	ready bool
	// held says that it waits on the runner for approval, and so takes no slot.
	held bool
}

// movedOn reports whether a runner has the job in another state than the stored one.
func (e entry) movedOn(job link.JobState) bool {
	switch {
	case job.Question != nil:
		return job.Question.Number > e.question
	case job.Status == record.JobQueued:
		return e.state != Sent && e.state != Queued
	}
	return job.Status.Ended() || e.state != Running
}

// entries returns a runner's unfinished jobs and those that any runner may take,
// oldest first.
func entries(r store.Reader, runner string) ([]entry, error) {
	return store.All(r, store.Fields(func(e *entry) []any {
		return []any{&e.id, &e.caller, &e.state, &e.progress, &e.outputSize, &e.question, &e.quick, &e.stopping, &e.outside, &e.ready}
	}), `SELECT j.id, j.caller, `+stateColumn+`, j.progress, j.output_size, j.question, j.quick, j.stopping, j.outside,
			NOT EXISTS (SELECT 1 FROM links l JOIN jobs d ON d.id = l.to_id
				WHERE l.from_id = j.id AND l.relation = $2 AND d.status <> 'done')
		FROM jobs j WHERE j.ended IS NULL AND j.runner IN ('', $1) ORDER BY j.seq`, runner, store.DependsOn)
}

// A queue decides which jobs start next.
type queue struct {
	slots int
	// turn counts starts, and lastTurn has each busy caller's latest.
	turn     int
	lastTurn map[string]int
}

// next returns the jobs to start now. Quick ones never wait. A free slot goes
// to the caller with the fewest jobs running and, among those, to the one whose
// last turn is longest ago, so one caller's backlog starves nobody.
func (q *queue) next(all []entry) []entry {
	var start, waiting []entry
	running, lastTurn := map[string]int{}, map[string]int{}
	free := q.slots
	for _, e := range all {
		lastTurn[e.caller] = q.lastTurn[e.caller]
		switch {
		case e.state != Queued && !e.quick && !e.held:
			running[e.caller]++
			free--
		case e.state != Queued || !e.ready:
		case e.quick:
			start = append(start, e)
		default:
			waiting = append(waiting, e)
		}
	}
	for ; free > 0 && len(waiting) > 0; free-- {
		chosen := slices.MinFunc(waiting, func(a, b entry) int {
			return cmp.Or(cmp.Compare(running[a.caller], running[b.caller]), cmp.Compare(lastTurn[a.caller], lastTurn[b.caller]))
		})
		q.turn++
		running[chosen.caller]++
		lastTurn[chosen.caller] = q.turn
		start = append(start, chosen)
		waiting = slices.DeleteFunc(waiting, func(e entry) bool { return e.id == chosen.id })
	}
	q.lastTurn = lastTurn
	return start
}
