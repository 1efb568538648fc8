package approvals

import (
	"cmp"
	"time"

	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

// Limits on what is asked.
const (
	// MaxSummary is the most characters that are shown of one request.
	MaxSummary = 4000
	// MaxPending is how many of the hub's asks one agent can have waiting.
	MaxPending = 50

	askLife = 24 * time.Hour
	// answerLife is how long an approval waits to be used, and a denial stands.
	answerLife = time.Hour

	// A question stays short enough to be read, and to fit in a Trigger's own text.
	maxBundle     = 10
	maxBundleText = 3000
	// A question waits this long for like requests, and longer while one like it is open.
	gatherFirst = 300 * time.Millisecond
	gatherMore  = 30 * time.Second
)

// An Ask is something that the hub will not do for an agent without approval.
type Ask struct {
	// Kind defaults to [Action].
	Kind   link.AskKind
	Worker string
	// Trigger stands in for Worker when a Router asks: the one that it is dealing with.
	Trigger string
	// Place makes it a request to post Trigger there. The answer then wakes nobody.
	Place string
	// ThreadID defaults to that of the Worker or the Trigger.
	ThreadID string
	// Fingerprint must change with anything that the approver would care about.
	Fingerprint string
	// Summary says what is asked, for people.
	Summary string
	// Group is the same for like requests. Without one, the request is asked alone.
	Group string
}

// Request returns the approval for this request that is pending, approved and
// not yet used, or lately denied. If there is none, it asks. The agent is woken
// with the outcome, and should then make the same request again.
func Request(tx *store.Tx, ask Ask) (Approval, error) {
	id, err := store.Optional[string](tx, `SELECT id FROM approvals WHERE runner = '' AND fingerprint = $1 AND worker_id = $2
		AND NOT used AND (state = 'pending' OR state <> 'expired' AND expires > now_ms())`, store.Fingerprint(ask.Fingerprint), ask.Worker)
	if err != nil {
		return Approval{}, err
	}
	if id == "" {
		if id, err = raise(tx, ask); err != nil {
			return Approval{}, err
		}
	}
	return Get(tx, id)
}

func raise(tx *store.Tx, ask Ask) (string, error) {
	a := Approval{
		Kind: cmp.Or(ask.Kind, Action), Fingerprint: store.Fingerprint(ask.Fingerprint), Summary: ask.Summary,
		WorkerID: ask.Worker, trigger: ask.Trigger, place: ask.Place,
	}
	err := store.Scan(tx, []any{&a.ThreadID, &a.privateTo}, `SELECT thread_id, private_to FROM workers WHERE id = $1
		UNION ALL SELECT thread_id, private_to FROM triggers WHERE id = $2`, ask.Worker, ask.Trigger)
	if err != nil || a.ThreadID == "" {
		return "", cmp.Or(err, record.NotFound(cmp.Or(ask.Worker, ask.Trigger)))
	}
	waiting, err := store.Value[int](tx, `SELECT COUNT(*) FROM approvals
		WHERE worker_id = $1 AND private_to = $2 AND state = 'pending' AND runner = ''`, a.WorkerID, a.privateTo)
	if err != nil {
		return "", err
	}
	if waiting >= MaxPending {
		return "", record.Refuse(record.ErrTooMany, "%d of your requests already wait for approval; wait for their answers", waiting)
	}
	a.ThreadID = cmp.Or(ask.ThreadID, a.ThreadID)
	return insert(tx, a, ask.Group)
}

// Use spends a Worker's approval for a request, and reports whether there was one.
func Use(tx *store.Tx, worker, fingerprint string) (bool, error) {
	return tx.Changed(`UPDATE approvals SET used = TRUE WHERE runner = '' AND fingerprint = $1 AND worker_id = $2
		AND state = 'approved' AND NOT used AND expires > now_ms()`, store.Fingerprint(fingerprint), worker)
}

// mirror stores a runner's ask, unless it is known.
func mirror(tx *store.Tx, runner string, ask link.Ask) error {
	a := Approval{Runner: runner, Kind: ask.Kind, Fingerprint: ask.Fingerprint, Summary: ask.Line, Expires: ask.Expires}
	if ask.Kind.Scoped() && ask.Scope == link.ForWorker {
		a.DefaultScope = link.ForWorker
	}
	known, err := store.Exists(tx, `SELECT 1 FROM approvals WHERE runner = $1 AND fingerprint = $2`, runner, ask.Fingerprint)
	if known || err != nil {
		return err
	}
	// A runner speaks only for its own Workers and jobs.
	err = store.Scan(tx, []any{&a.WorkerID, &a.JobID, &a.ThreadID, &a.privateTo},
		`SELECT worker_id, id, thread_id, private_to FROM jobs WHERE id = $2 AND runner = $1
		UNION ALL SELECT id, '', thread_id, private_to FROM workers WHERE id = $3 AND runner = $1
			AND NOT EXISTS (SELECT 1 FROM jobs WHERE id = $2 AND runner = $1)`, runner, ask.Job, ask.Worker)
	if err != nil {
		return err
	}
	if a.ThreadID == "" {
		if a.ThreadID, err = store.LocalThread(tx, store.ChatKey); err != nil {
			return err
		}
	}
	_, err = insert(tx, a, ask.Group)
	return err
}

func insert(tx *store.Tx, a Approval, group string) (string, error) {
	a.ID, a.Summary = record.ApprovalPrefix.New(), record.Line(tx.Redact(a.Summary), MaxSummary)
	likeness := store.Fingerprint(a.Runner, string(a.Kind), cmp.Or(a.WorkerID, a.JobID), a.ThreadID, cmp.Or(group, a.ID))
	b, err := bundleFor(tx, a, likeness)
	if err != nil {
		return "", err
	}
	life := askLife
	if !a.Expires.IsZero() {
		life = min(life, time.Until(a.Expires))
	}
	err = tx.Exec(`INSERT INTO approvals (id, seq, private_to, runner, fingerprint, kind, worker_id, job_id, thread_id,
			likeness, bundle, summary, post_at, created, expires, default_scope, trigger_id, place)
		VALUES ($1, (SELECT COALESCE(MAX(seq), 0) + 1 FROM approvals), $2, $3, $4, $5, $6, $7, $8, $9, $10, $11,
			now_ms() + $12, now_ms(), now_ms() + $13, $14, $15, $16)`,
		a.ID, a.privateTo, a.Runner, a.Fingerprint, a.Kind, a.WorkerID, a.JobID, a.ThreadID,
		likeness, b.id, a.Summary, b.gather.Milliseconds(), life.Milliseconds(), cmp.Or(a.DefaultScope, link.Once), a.trigger, a.place)
	if err != nil {
		return "", err
	}
	return a.ID, announce(tx, a)
}

type bundle struct {
	id     string
	gather time.Duration
}

// bundleFor joins the newest question of like requests, if that has room.
func bundleFor(r store.Reader, a Approval, likeness string) (bundle, error) {
	var count, size, posted int
	var id string
	err := store.Scan(r, []any{&id, &count, &size, &posted},
		`SELECT bundle, COUNT(*), SUM(LENGTH(summary)), COUNT(*) - COUNT(post_at) FROM approvals
		WHERE state = 'pending' AND likeness = $1 GROUP BY bundle ORDER BY MAX(seq) DESC LIMIT 1`, likeness)
	switch {
	case id == "" || count >= maxBundle || size+len(a.Summary) > maxBundleText:
		return bundle{a.ID, gatherFirst}, err
	case posted > 0:
		return bundle{id, gatherMore}, nil
	}
	return bundle{id, gatherFirst}, nil
}
