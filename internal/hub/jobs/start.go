package jobs

import (
	"cmp"
	"encoding/json"
	"net/url"
	"strings"
	"time"

	"earshot/internal/hub/store"
	"earshot/internal/link"
	"earshot/internal/record"
)

// Limits on what is started.
const (
	DefaultTimeout  = 30 * time.Minute
	MaxTimeout      = 7 * 24 * time.Hour
	MaxCommand      = 100 << 10 // within what Linux takes as one argument
	MaxKey          = 255
	MaxDependencies = 100
	MaxCallbackURL  = 2048
	MaxLive         = 1000 // unfinished jobs of one caller
	MaxLiveQuick    = 16   // those from shell and MCP calls, which skip the queue
	MaxLiveServices = 8
)

// noDeadline is the time-out of a service. It is stopped with its Worker.
const noDeadline = 10 * 365 * 24 * time.Hour

// threadKey names the Thread of the jobs that no Worker started.
const threadKey = "jobs"

// A Request asks for a job.
type Request struct {
	// Caller and Key make the start idempotent.
	Caller, Key string
	Viewer      store.Viewer
	// Spec is without its ID. A zero Timeout means [DefaultTimeout].
	Spec link.JobSpec
	// Label is shown in place of the command, if set.
	Label       string
	DependsOn   []string
	CallbackURL string
	// Workspace is as the caller named it, where Spec has the one that was chosen.
	Workspace string
	// Runner may be empty for whichever connects first.
	Runner string
	// ThreadID is the Worker's Thread, if a Worker asks.
	ThreadID string
	// Quick skips the queue, and Awaited is as after [Attach].
	Quick, Awaited bool
	// Service marks a server. It skips the queue too, and by default has no deadline.
	Service bool
}

// ParseTimeout reads a time-out as callers write it. Empty means the default.
func ParseTimeout(text string) (time.Duration, error) {
	if text == "" {
		return 0, nil
	}
	timeout, err := time.ParseDuration(text)
	if err != nil || timeout <= 0 || timeout > MaxTimeout {
		return 0, record.Invalid(`timeout %q is not a length of time up to 168h; write it like "90s" or "20m"`, record.Line(text, 40))
	}
	return timeout, nil
}

// Start stores a job, or returns the one that the caller started earlier with
// the same key and says that it is a repeat.
func Start(tx *store.Tx, req Request) (job record.Job, repeat bool, err error) {
	if req.Service {
		req.Quick, req.Spec.Timeout = true, cmp.Or(req.Spec.Timeout, noDeadline)
	}
	req.Spec.Timeout = cmp.Or(req.Spec.Timeout, DefaultTimeout)
	if err := req.check(); err != nil {
		return job, false, err
	}
	if job, repeat, err = earlier(tx, req); repeat || err != nil {
		return job, repeat, err
	}
	if err := admit(tx, req); err != nil {
		return job, false, err
	}
	id, err := insert(tx, req)
	if err != nil {
		return job, false, err
	}
	if err := awaitDependencies(tx, id, req.DependsOn); err != nil {
		return job, false, err
	}
	job, err = Get(tx, id)
	return job, false, err
}

// Find returns the job that a caller started with a key; its ID is empty if
// there is none.
func Find(r store.Reader, caller, key string) (record.Job, error) {
	id, err := store.Optional[string](r, `SELECT id FROM jobs WHERE caller = $1 AND key = $2`, caller, store.Fingerprint(key))
	if id == "" {
		return record.Job{}, err
	}
	return Get(r, id)
}

// Underway returns the caller's quick job with the same request that, for all it
// knows, still runs; its ID is empty if there is none.
func Underway(tx *store.Tx, req Request) (record.Job, error) {
	req.Spec.Timeout = cmp.Or(req.Spec.Timeout, DefaultTimeout)
	ids, err := store.Column[string](tx, `SELECT j.id FROM jobs j
		WHERE j.worker_id = $1 AND j.quick AND NOT j.service AND NOT j.stopping AND `+isUnheardOf, req.Spec.Worker)
	for _, id := range ids {
		if same, err := req.made(tx, id); err != nil {
			return record.Job{}, err
		} else if same {
			return Get(tx, id)
		}
	}
	return record.Job{}, err
}

func (req Request) check() error {
	text := shown(req.Spec) + strings.Join(req.Spec.Args, " ")
	switch {
	case req.Key == "" || len(req.Key) > MaxKey:
		return record.Invalid("a job needs an idempotency key of 1 to %d bytes, new for each fresh run", MaxKey)
	case strings.TrimSpace(shown(req.Spec)) == "" && req.Spec.Name == "":
		return record.Invalid("the command is empty; give the shell text to run")
	case len(text) > MaxCommand && req.Spec.MCP != nil:
		return record.Invalid("the call has %d bytes, over the limit of %d; send less at a time", len(text), MaxCommand)
	case len(text) > MaxCommand:
		return record.Invalid("the command has %d bytes, over the limit of %d; put it in a script and run that", len(text), MaxCommand)
	case strings.ContainsRune(text, 0):
		return record.Invalid("the command holds a NUL byte, which no program can be given; remove it")
	case len(req.DependsOn) > MaxDependencies:
		return record.Invalid("depends_on has more than %d jobs; chain them instead", MaxDependencies)
	case len(req.CallbackURL) > MaxCallbackURL:
		return record.Invalid("callback_url is over %d bytes; use a shorter one", MaxCallbackURL)
	case req.CallbackURL == "":
		return nil
	}
	target, err := url.Parse(req.CallbackURL)
	if err != nil || target.Hostname() == "" || target.Scheme != "http" && target.Scheme != "https" {
		return record.Invalid("callback_url must be an absolute http or https URL")
	}
	return nil
}

func earlier(tx *store.Tx, req Request) (record.Job, bool, error) {
	job, err := Find(tx, req.Caller, req.Key)
	if job.ID == "" || err != nil {
		return job, false, err
	}
	same, err := req.made(tx, job.ID)
	if err == nil && !same {
		err = record.Invalid("this idempotency key belongs to the earlier job %s, which was another request; a fresh run needs a fresh key", job.ID)
	}
	return job, true, err
}

func admit(tx *store.Tx, req Request) error {
	for _, id := range req.DependsOn {
		if err := store.CheckKind(tx, req.Viewer, record.JobPrefix, id); record.Refused(err) {
			return record.Invalid("depends_on names %q, which is no known job; use an ID that a start returned", record.Line(id, 60))
		} else if err != nil {
			return err
		}
		if service, err := store.Value[bool](tx, `SELECT service FROM jobs WHERE id = $1`, id); service || err != nil {
			return cmp.Or(err, record.Invalid("depends_on names the service %s, which is not going to end; leave it out, "+
				"and have the command retry until the server answers", id))
		}
	}
	limit := MaxLive
	if req.Service {
		limit = MaxLiveServices
	} else if req.Quick {
		limit = MaxLiveQuick
	}
	live, err := store.Value[int](tx, `SELECT COUNT(*) FROM jobs WHERE ended IS NULL AND caller = $1 AND quick = $2 AND service = $3`,
		req.Caller, req.Quick, req.Service)
	if err == nil && live >= limit {
		return record.Refuse(record.ErrTooMany, "you have %d such jobs unfinished, which is the limit; stop some or let them end", live)
	}
	return err
}

func insert(tx *store.Tx, req Request) (_ string, err error) {
	if req.ThreadID == "" {
		if req.ThreadID, err = store.LocalThread(tx, threadKey); err != nil {
			return "", err
		}
	}
	req.Spec.ID = record.JobPrefix.New()
	spec, err := json.Marshal(req.Spec)
	if err != nil {
		return "", err
	}
	// A command has to run as it was given, so that is sealed instead of redacted.
	command, given := tx.Redact(req.label()), Verbatim{string(spec), req.fingerprint(), req.CallbackURL}
	if err := given.Seal(tx, command); err != nil {
		return "", err
	}
	err = tx.Exec(`INSERT INTO jobs (id, seq, private_to, caller, key, fingerprint, worker_id, thread_id, runner, quick, awaited,
			created, callback_url, progress, command, spec, by_owner, workspace, service)
		VALUES ($1, (SELECT COALESCE(MAX(seq), 0) + 1 FROM jobs), (SELECT private_to FROM threads WHERE id = $6),
			$2, $3, $4, $5, $6, $7, $8, $9, now_ms(), $10, 'waiting for its turn on the runner', $11, $12, $13, $14, $15)`,
		req.Spec.ID, req.Caller, store.Fingerprint(req.Key), given.Fingerprint, req.Spec.Worker, req.ThreadID, req.Runner,
		req.Quick, req.Awaited, given.CallbackURL, command, given.Spec, req.Spec.AllCredentials, record.Storable(req.Spec.Workspace),
		req.Service)
	if err != nil {
		return "", err
	}
	tx.Hint(Topic)
	return req.Spec.ID, Announce(tx, req.Spec.ID)
}

func awaitDependencies(tx *store.Tx, id string, dependencies []string) error {
	if len(dependencies) == 0 {
		return nil
	}
	if err := store.AddLinks(tx, id, store.DependsOn, dependencies...); err != nil {
		return err
	}
	failed, err := store.Optional[string](tx, `SELECT j.id FROM links l JOIN jobs j ON j.id = l.to_id
		WHERE l.from_id = $1 AND l.relation = $2 AND j.status = 'failed'`, id, store.DependsOn)
	if err != nil {
		return err
	}
	if failed != "" {
		return end(tx, dependencyFailed(id, failed))
	}
	return tx.Exec(`UPDATE jobs SET progress = $2 WHERE id = $1`, id,
		record.Line("waiting for "+strings.Join(dependencies, ", "), record.MaxSummary))
}
