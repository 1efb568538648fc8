package earlier

import (
	"cmp"
	"errors"
	"slices"

	"earshot/internal/digest"
	"earshot/internal/hub/crew"
	"earshot/internal/hub/runners"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

// A start is what a Worker was started on.
type start struct {
	r      store.Reader
	viewer store.Viewer
	w      record.Worker
	origin record.Trigger
	// code is the Thread whose code it works on, or its own.
	code string
	// repos are those that it works on, and places the workspaces that have them.
	repos  []string
	places []runners.Place
	// sole says that Earshot has no other workspace.
	sole bool
	// failures are the Triggers that report its failing tests.
	failures []record.Trigger
	tests    []subject
	// described are the Workers whose outcome has been told.
	described []string
}

// A subject is a test, and the Trigger or task that names it.
type subject struct {
	digest.Test
	source string
	// outside says that a stranger may have chosen the name.
	outside bool
	// failed says that the source reports it as failed, and aside that nothing asks the Worker to see to that.
	failed, aside bool
}

// lookBack is how many of a Thread's latest Triggers may have the failure that a Worker is started on.
const lookBack = 20

func startOf(r store.Reader, viewer store.Viewer, w record.Worker) (s *start, err error) {
	s = &start{r: r, viewer: viewer, w: w}
	if s.origin, err = store.Trigger(r, w.Origin); err != nil {
		return nil, err
	}
	if err := s.locate(); err != nil {
		return nil, err
	}
	if err := s.findFailures(); err != nil {
		return nil, err
	}
	s.addNamed(w.ID, w.Task)
	s.addNamed(s.origin.ID, s.asked())
	return s, nil
}

// asked is the message of the person who wanted the work. With several Workers for it, each has only its task.
func (s *start) asked() string {
	if s.origin.Kind != record.KindMessage || s.origin.Outside || s.w.Share != "" || s.w.Parent != "" {
		return ""
	}
	return s.origin.Text
}

func (s *start) locate() error {
	from, err := crew.FromOf(s.r, s.w.ID)
	if err != nil {
		return err
	}
	thread, err := crew.CodeThread(s.r, s.w)
	if err != nil {
		return err
	}
	s.code = cmp.Or(from.ThreadID, s.w.ThreadID)
	if repo := cmp.Or(from.Repo, thread.Repo); repo != "" {
		s.repos = []string{repo}
	} else if s.repos, err = runners.Repos(s.r, runners.PlaceOf(s.w)); err != nil && !errors.Is(err, store.ErrNoRows) {
		return err // One that never had a clone has no runner.
	}
	s.places, s.sole = []runners.Place{runners.PlaceOf(s.w)}, true
	all, err := runners.List(s.r)
	for _, runner := range all {
		for _, other := range runner.Workspaces {
			place := runners.Place{Runner: runner.Name, Workspace: other.Name}
			if slices.ContainsFunc(other.Repos, func(repo string) bool { return record.HasName(s.repos, repo) }) {
				s.places = append(s.places, place)
			} else if place != s.places[0] {
				s.sole = false
			}
		}
	}
	return err
}

// isHere reports whether something that is of a repository, a workspace, both or neither is about this Worker's code.
func (s *start) isHere(repo, workspace string) bool {
	switch {
	case repo != "" && len(s.repos) > 0:
		return record.HasName(s.repos, repo)
	case workspace != "":
		return slices.ContainsFunc(s.places, func(p runners.Place) bool { return p.IsNamed(workspace) })
	}
	return s.sole
}

// findFailures takes those that the Worker was pointed to, and in a topic those of the latest run, unless CI has passed since.
func (s *start) findFailures() error {
	named := record.IDsIn(s.w.Task + "\n" + s.asked())
	for _, id := range append([]string{s.origin.ID}, named[:min(len(named), lookBack)]...) {
		if !record.TriggerPrefix.Names(id) {
			continue
		}
		t, err := store.Visible(s.r, s.viewer, record.TriggerPrefix, id, store.Trigger)
		if err == nil {
			err = s.addFailure(t, false)
		}
		if err != nil && !record.Refused(err) {
			return err
		}
	}
	// More of the run may fail while the clone is made.
	until, err := store.Value[int64](s.r, `SELECT COALESCE((SELECT created FROM steps WHERE agent_id = $1 AND seq = 1),
		CASE WHEN $2 THEN now_ms() ELSE $3 END)`, s.w.ID, s.w.State.Live(), s.w.Created.UnixMilli())
	if err != nil {
		return err
	}
	latest, err := store.All(s.r, store.ScanTrigger, `SELECT `+store.TriggerColumns+` FROM triggers t JOIN threads h ON h.id = t.thread_id
		WHERE t.thread_id = $1 AND NOT h.general AND t.private_to IN ('', $2) AND t.created <= $3 ORDER BY t.seq DESC LIMIT $4`,
		s.code, s.viewer, until, lookBack)
	if err != nil {
		return err
	}
	aside := s.origin.Kind != record.KindCIFailed && !aboutFailure().MatchString(s.w.Task+"\n"+s.asked())
	passed := ""
	for _, t := range latest {
		// Each job of a run has a Trigger of its own, and some of them may have passed.
		if t.Kind == record.KindCIPassed {
			passed = cmp.Or(passed, t.Commit)
		}
		if len(s.failures) > 0 && (t.Commit == "" || t.Commit != s.failures[0].Commit) || passed != "" && t.Commit != passed {
			continue
		}
		if err := s.addFailure(t, aside); err != nil {
			return err
		}
	}
	return nil
}

func (s *start) addFailure(t record.Trigger, aside bool) error {
	if s.isOwn(t.ID) {
		return nil
	}
	tests, err := store.All(s.r, store.Fields(func(t *digest.Test) []any { return []any{&t.Name, &t.Scope} }),
		`SELECT test, scope FROM failed_tests WHERE trigger_id = $1 ORDER BY seq`, t.ID)
	// One with no test may still name files.
	if err != nil || len(tests) == 0 && t.Kind != record.KindCIFailed {
		return err
	}
	thread, err := store.Thread(s.r, t.ThreadID)
	s.failures = append(s.failures, t)
	for _, test := range tests {
		s.add(subject{Test: test, source: t.ID, outside: t.Outside || t.SecondHand || thread.Outside, failed: true, aside: aside})
	}
	return err
}

func (s *start) isOwn(triggerID string) bool {
	return slices.ContainsFunc(s.failures, func(t record.Trigger) bool { return t.ID == triggerID })
}

// addNamed passes over a pasted log, most of whose tests have passed.
func (s *start) addNamed(source, text string) {
	if s.isOwn(source) {
		return
	}
	for _, test := range testsNamed(text) {
		s.add(subject{Test: test, source: source})
	}
}

func (s *start) add(next subject) {
	if i := slices.IndexFunc(s.tests, func(t subject) bool { return t.Is(next.Test) }); i >= 0 {
		s.tests[i].outside, s.tests[i].aside = s.tests[i].outside && next.outside, s.tests[i].aside && next.aside
	} else if len(s.tests) < digest.MaxFailures+maxNamed {
		s.tests = append(s.tests, next)
	}
}

// isOther is SQL on workers w: a Worker that the viewer $1 may see, from before $2, and not of the tree $3 or started for the Trigger $4.
const isOther = `NOT w.forgotten AND w.private_to IN ('', $1) AND w.created < $2 AND $3 NOT IN (w.id, w.root) AND w.origin <> $4`

// withOther returns the arguments of [isOther], and then some more.
func (s *start) withOther(more ...any) []any {
	return append([]any{s.viewer, s.w.Created.UnixMilli(), cmp.Or(s.w.Root, s.w.ID), s.w.Origin}, more...)
}
