package earlier

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"earshot/internal/digest"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

const (
	// reach is how many of the latest failures of a name, and of the Workers on it, are read.
	reach = 200
	// maxTraced is how many tests that have a history are looked into.
	maxTraced = 10
)

func (s *start) testLines() ([]string, error) {
	var groups []group
	traced := 0
	for _, t := range s.tests {
		failures, err := s.failuresOf(t.Test)
		if err != nil {
			return nil, err
		}
		workers, err := s.workersOn(t.Test, failures)
		if err != nil {
			return nil, err
		}
		history := group{failures: s.tell(failures, t.failed), workers: workers}
		groups = join(groups, maxTestLines, s.name(t), history)
		if history.failures != "" || len(workers) > 0 {
			if traced++; traced == maxTraced {
				break
			}
		}
	}
	return s.lines(groups, "worked on")
}

func (s *start) name(t subject) string {
	if t.outside {
		return "a test of " + t.source
	}
	name := record.Line(t.Name, 80)
	if strings.Contains(name, " ") {
		name = strconv.Quote(name)
	}
	if t.failed && t.source != s.origin.ID {
		name += " (of " + t.source + ")"
	}
	return name
}

// A failure is one Trigger's report that a test has failed.
type failure struct {
	id, thread, scope, repo, workspace string
	time                               time.Time
	// taker is the workspace of a Worker that was given it.
	taker string
}

// failuresOf returns a test's other failures in this Worker's code, latest first.
func (s *start) failuresOf(test digest.Test) ([]failure, error) {
	all, err := store.All(s.r, store.Fields(func(f *failure) []any {
		return []any{&f.id, &f.thread, &f.scope, &f.repo, &f.workspace, store.Time(&f.time), &f.taker}
	}), `SELECT t.id, t.thread_id, f.scope, h.repo, t.workspace, t.created,
			COALESCE((SELECT MIN(w.runner || '/' || w.workspace) FROM links l JOIN workers w ON w.id = l.from_id
				WHERE l.to_id = t.id AND l.relation = $5 AND w.workspace <> ''), '')
		FROM (SELECT trigger_id, scope FROM failed_tests WHERE test = $1 AND created <= $2 ORDER BY created DESC LIMIT $3) f
		JOIN triggers t ON t.id = f.trigger_id JOIN threads h ON h.id = t.thread_id
		WHERE t.private_to IN ('', $4) ORDER BY t.created DESC, t.seq DESC, t.id`, test.Name, s.w.Created.UnixMilli(), reach, s.viewer, store.Given)
	return slices.DeleteFunc(all, func(f failure) bool {
		return s.isOwn(f.id) || !test.Is(digest.Test{Name: test.Name, Scope: f.scope}) || !s.isHere(f.repo, cmp.Or(f.workspace, f.taker))
	}), err
}

// tell names the latest failure in each Thread. If the test has failed in the Worker's own, the rest are other Threads.
func (s *start) tell(failures []failure, failedHere bool) string {
	var seen, threads, parts []string
	here := ""
	for _, f := range failures {
		if slices.Contains(seen, f.thread) {
			continue
		}
		seen = append(seen, f.thread)
		if which := fmt.Sprintf("(%s, %s)", f.id, f.time.Format(day)); f.thread == s.code {
			here = "in " + f.thread + " " + which
		} else {
			threads = append(threads, f.thread+" "+which)
		}
	}
	if len(threads) > 0 {
		count := strconv.Itoa(len(threads))
		if failedHere || here != "" {
			count += " other"
		}
		if count += " Thread"; len(threads) > 1 {
			count += "s"
		}
		parts = append(parts, "in "+count+": "+firstOf(threads, maxThreads))
	}
	if here != "" {
		parts = append(parts, here)
	}
	return strings.Join(parts, "; and ")
}

// workersOn returns the latest Workers that were started on a test, reported on it, or were given one of its failures later.
func (s *start) workersOn(test digest.Test, failures []failure) (ids []string, _ error) {
	type worker struct {
		id, scope, repo, workspace string
		seq                        int64
	}
	all, err := store.All(s.r, store.Fields(func(w *worker) []any { return []any{&w.id, &w.seq, &w.scope, &w.repo, &w.workspace} }),
		`SELECT w.id, w.seq, k.scope, h.repo, w.runner || '/' || w.workspace
		FROM (SELECT worker_id, scope FROM tackled_tests WHERE test = $5 AND started < $2 ORDER BY started DESC LIMIT $6) k
		JOIN workers w ON w.id = k.worker_id JOIN threads h ON h.id = w.thread_id WHERE `+isOther, s.withOther(test.Name, reach)...)
	if err != nil {
		return nil, err
	}
	all = slices.DeleteFunc(all, func(w worker) bool {
		return !test.Is(digest.Test{Name: test.Name, Scope: w.scope}) || !s.isHere(w.repo, w.workspace)
	})
	for _, f := range failures[:min(len(failures), lookBack)] {
		given, err := store.All(s.r, store.Fields(func(w *worker) []any { return []any{&w.id, &w.seq} }),
			`SELECT w.id, w.seq FROM links l JOIN workers w ON w.id = l.from_id WHERE l.to_id = $5 AND l.relation = $6 AND `+isOther,
			s.withOther(f.id, store.Given)...)
		if err != nil {
			return nil, err
		}
		all = append(all, given...)
	}
	slices.SortFunc(all, func(a, b worker) int { return cmp.Compare(b.seq, a.seq) })
	for _, w := range all {
		ids = append(ids, w.id)
	}
	ids = slices.Compact(ids)
	return ids[:min(len(ids), maxWorkers)], nil
}
