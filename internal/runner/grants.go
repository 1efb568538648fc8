package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"earshot/internal/link"
	"earshot/internal/record"
	"earshot/internal/redact"
	"earshot/internal/runner/broker"
	"earshot/internal/runner/confine"
)

// offered returns the broker's credentials that a hub may grant.
func (r *Runner) offered(ctx context.Context) ([]link.Credential, error) {
	info, err := r.confiner.Broker.Describe(ctx)
	bound := r.options.Config.Runner.Credentials
	return slices.DeleteFunc(append([]link.Credential{}, info.Credentials...), func(c link.Credential) bool {
		return bound != nil && !slices.Contains(bound, c.Name)
	}), err
}

// terms returns those of a job's lease, which a Worker's jobs share.
func (r *Runner) terms(ctx context.Context, spec link.JobSpec) (confine.Request, error) {
	offered, err := r.offered(ctx)
	if err != nil {
		return confine.Request{}, err
	}
	terms := broker.Terms{Holder: cmp.Or(spec.Worker, spec.ID), Outside: spec.Outside}
	for _, credential := range offered {
		if spec.AllCredentials || slices.Contains(spec.Credentials, credential.Name) {
			terms.Credentials = append(terms.Credentials, credential.Name)
		}
	}
	for _, name := range spec.Credentials {
		// An exposed one goes by the named job's own list.
		if !slices.Contains(terms.Credentials, name) && !r.options.Config.Credentials[name].Exposed() {
			return confine.Request{}, fmt.Errorf("this runner does not offer the credential %.80q; "+
				"its owner can add it under [credentials] and to any list in runner.credentials, or take it out of the Worker's profile", name)
		}
	}
	return confine.Request{Terms: terms, Patient: spec.Name != ""}, nil
}

// exposedValues returns the variables that hold the real values of credentials.
func exposedValues(ctx context.Context, options Options, names []string) (env []string, err error) {
	for _, name := range names {
		value, err := options.Resolver.Resolve(ctx, options.Config.Credentials[name].Value)
		if err != nil {
			return nil, fmt.Errorf("read the credential %s: %w", name, err)
		}
		if len(value) < redact.MinLength {
			return nil, fmt.Errorf("the value of %s has under %d bytes, too few to mask in the job's output; choose a longer one",
				name, redact.MinLength)
		}
		options.Secrets.Add(name, value)
		env = append(env, name+"="+value)
	}
	return env, nil
}

// liveHolders returns the holders of the running jobs.
func (r *Runner) liveHolders() (holders []string) {
	state, _, _ := r.jobs.State() // a closed spool has none
	for _, job := range state.Jobs {
		if job.Status != record.JobRunning {
			continue
		}
		if holder := r.jobs.Holder(job.ID); holder != "" {
			holders = append(holders, holder)
		}
	}
	return holders
}
