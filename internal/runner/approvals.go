package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"earshot/internal/config"
	"earshot/internal/link"
	"earshot/internal/public"
	"earshot/internal/record"
	"earshot/internal/runner/broker"
	"earshot/internal/sleep"
)

const (
	// maxAskLine is what an approver is shown of a job, which must be all of it.
	maxAskLine = 2000
	// brokerRetry is the pause after a broker in another process did not answer.
	brokerRetry = time.Second
)

var _ link.Approvals = (*Runner)(nil)

// needsApproval also holds a real value back from a Worker that has read outside content.
func needsApproval(job config.Job, spec link.JobSpec) bool {
	return job.Asks() || len(job.Credentials) > 0 && spec.Outside
}

func definition(job config.Job) string {
	if len(job.Credentials) == 0 {
		return job.Command
	}
	return job.Command + ", with the real value of " + strings.Join(job.Credentials, " and ")
}

// definitionOf is what the configuration makes of a job, for an approver.
func (r *Runner) definitionOf(spec link.JobSpec) string {
	what := definition(r.options.Config.Jobs[spec.Name])
	if spec.MCP != nil {
		what = serverDefinition(r.options.Config.MCP[spec.MCP.Server])
	}
	what, _ = r.options.Secrets.Scrubber().String(what)
	return what
}

func describeRun(spec link.JobSpec) string {
	if len(spec.Args) == 0 {
		return "run the job " + spec.Name
	}
	return fmt.Sprintf("run the job %s with the arguments %+q", spec.Name, spec.Args)
}

// hold keeps a job queued until a person answers.
func (r *Runner) hold(spec link.JobSpec, action string, code review) error {
	line := cmp.Or(spec.Worker, spec.ID) + " wants to " + action
	if len(line) > maxAskLine {
		return fmt.Errorf("this needs approval, and its arguments are too long to show to an approver; keep them under %d bytes", maxAskLine-200)
	}
	if _, found := r.options.Secrets.Scrubber().KnownOnly().String(line); len(found) > 0 {
		return fmt.Errorf("an argument holds the value of %s; leave it out", found[0].Name)
	}
	what := r.definitionOf(spec)
	line, _ = r.options.Secrets.Scrubber().String(line)
	if code.text != "" {
		code.text = ". " + code.text
	}
	return r.held.add(spec, what, code.files, line+": "+record.Line(what, maxAskLine-len(code.text))+code.text)
}

// startOrEndHeld starts or ends a held job if its time has come. It is safe to repeat.
func (r *Runner) startOrEndHeld(ctx context.Context, held heldJob) error {
	id := held.Spec.ID
	if r.started(id) {
		return nil
	}
	switch {
	case held.Approved != nil && !*held.Approved:
		return r.cancel(id, "denied by an approver; do not try it again or another way")
	case r.definitionOf(held.Spec) != held.Definition:
		return r.cancel(id, "its definition changed while it waited for approval; start it again")
	case time.Now().After(held.Ask.Expires):
		return r.cancel(id, "nobody approved it within 24 hours")
	case held.Approved == nil:
		return nil
	}
	code, err := r.reviewOf(ctx, held.Spec)
	switch {
	case r.started(id):
		return nil // by another call meanwhile, so the changes may be its own
	case err != nil:
	case code.files != held.Files:
		return r.cancel(id, "files changed after the approver was asked, and the approval does not cover them; "+
			"start it again, and change nothing while it waits")
	default:
		err = r.startJob(ctx, held.Spec, true)
	}
	err = r.refusal(err)
	if err == nil || ctx.Err() != nil || errors.Is(err, link.ErrAway) {
		return err
	}
	return r.cancel(id, "approved, but could not start: "+err.Error())
}

// sweepHeld ends what has expired, and carries out answers that a crash cut short.
func (r *Runner) sweepHeld(ctx context.Context) {
	for ctx.Err() == nil {
		for _, held := range r.held.waiting() {
			if err := r.startOrEndHeld(ctx, held); err != nil && ctx.Err() == nil {
				slog.Warn("a job that waited for approval could be neither started nor ended", "job", held.Spec.ID, "error", err)
			}
		}
		sleep.For(ctx, time.Minute)
	}
}

// watchBroker gives the runner's state a new version whenever the broker's asks change.
func (r *Runner) watchBroker(ctx context.Context) {
	for version, first := "", true; ctx.Err() == nil; first = false {
		switch snapshot, err := r.confiner.Broker.Watch(ctx, version); {
		case err != nil:
			sleep.For(ctx, brokerRetry)
		case first && len(snapshot.Asks) == 0:
			version = snapshot.Version
		case snapshot.Version != version:
			version = snapshot.Version
			r.jobs.Touch()
		}
	}
}

// Asks implements [link.Approvals].
func (r *Runner) Asks(ctx context.Context) ([]link.Ask, error) {
	snapshot, err := r.confiner.Broker.Watch(ctx, "")
	if err != nil {
		return nil, r.brokerFailure(err)
	}
	asks := []link.Ask{}
	for _, a := range snapshot.Asks {
		ask := link.Ask{
			Fingerprint: a.Fingerprint, Kind: link.AskCredential, Credential: a.Credential, Host: a.Host,
			Line: a.Line, Group: a.Group, Scope: a.Scope, Expires: a.Expires,
		}
		if a.Credential == "" {
			ask.Kind = link.AskHost
		}
		if user := userOf(a.Holder); record.WorkerPrefix.Names(user) {
			ask.Worker = user
		} else {
			ask.Job = strings.TrimPrefix(user, callbackHolder)
		}
		asks = append(asks, ask)
	}
	for _, held := range r.held.waiting() {
		if held.Approved == nil {
			asks = append(asks, held.Ask)
		}
	}
	// Both kinds stay open for equally long.
	slices.SortStableFunc(asks, func(a, b link.Ask) int { return a.Expires.Compare(b.Expires) })
	return asks, nil
}

// Answer implements [link.Approvals].
func (r *Runner) Answer(ctx context.Context, answer link.Answer) (link.Receipt, error) {
	if held, known, err := r.held.decide(answer.Fingerprint, answer.Approve); err != nil {
		return link.Receipt{}, r.refusal(err)
	} else if known {
		return link.Receipt{}, r.refusal(r.startOrEndHeld(ctx, held))
	}
	ofCallback := func(a broker.Ask) bool {
		return a.Fingerprint == answer.Fingerprint && strings.HasPrefix(a.Holder, callbackHolder)
	}
	// A callback's retries are the same request, so one approval covers them.
	if answer.Scope == link.Always && !r.options.OwnHub || answer.Scope != link.Always && r.brokerAsks(ctx, ofCallback) {
		answer.Scope = link.ForWorker
	}
	late, err := r.confiner.Broker.Answer(ctx, answer.Fingerprint, answer.Approve, answer.Scope)
	if errors.Is(err, broker.ErrNoAsk) {
		return link.Receipt{Gone: true}, nil
	}
	return link.Receipt{Late: late}, r.brokerFailure(err)
}

// MarkOutside implements [link.Approvals].
func (r *Runner) MarkOutside(ctx context.Context, worker string) error {
	return r.brokerFailure(r.confiner.Broker.MarkOutside(ctx, worker))
}

// Retire implements [link.Approvals].
func (r *Runner) Retire(ctx context.Context, worker string) error {
	for _, held := range r.held.waiting() {
		if worker != "" && held.Spec.Worker == worker {
			if err := r.cancel(held.Spec.ID, "its Worker ended while it waited for approval"); err != nil {
				return r.refusal(err)
			}
		}
	}
	r.servers.retire(worker)
	if err := r.jobs.EndMachines(worker); err != nil {
		return err
	}
	return r.brokerFailure(r.confiner.Revoke(ctx, worker))
}

// AllowedHosts implements [link.Approvals].
func (r *Runner) AllowedHosts(ctx context.Context) ([]string, error) {
	snapshot, err := r.confiner.Broker.Watch(ctx, "")
	hosts := slices.Concat(snapshot.Hosts, r.options.Config.Runner.Hosts)
	slices.Sort(hosts)
	return slices.Compact(hosts), r.brokerFailure(err)
}

// ForgetHost implements [link.Approvals].
func (r *Runner) ForgetHost(ctx context.Context, host string) error {
	if slices.Contains(r.options.Config.Runner.Hosts, public.HostPort("https", host)) {
		return fmt.Errorf("%s is in the runner's own configuration; take it out of hosts under [runner] there, and restart the runner", host)
	}
	return r.brokerFailure(r.confiner.Broker.ForgetHost(ctx, host))
}

// Audit implements [link.Approvals].
func (r *Runner) Audit(ctx context.Context, req link.AuditRequest) (link.AuditPage, error) {
	page, err := r.confiner.Broker.Audit(ctx, req.Cursor, req.Limit)
	return page, r.brokerFailure(err)
}

// Decisions implements [link.Approvals].
func (r *Runner) Decisions(ctx context.Context) (map[string]int64, error) {
	counts, err := r.confiner.Broker.Counts(ctx)
	return counts, r.brokerFailure(err)
}

// brokerFailure has the hub try again later if the broker is not running.
func (r *Runner) brokerFailure(err error) error {
	if errors.Is(err, broker.ErrAway) {
		return link.ErrAway
	}
	return r.refusal(err)
}
