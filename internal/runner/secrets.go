package runner

import (
	"context"
	"slices"
	"sync"

	"earshot/internal/link"
	"earshot/internal/redact"
	"earshot/internal/runner/broker"
	"earshot/internal/runner/confine"
)

// learnSecrets brings the set up to date before the runner reads or runs anything.
func (r *Runner) learnSecrets(ctx context.Context) {
	learnCredentials(ctx, r.options, r.confiner)
	for _, source := range r.workspaces.Sources() {
		r.workspaces.Keys(source.Path).Refresh(ctx)
	}
}

func learnCredentials(ctx context.Context, options Options, confiner *confine.Confiner) {
	confiner.LearnFromBroker(ctx)
	broker.LearnValues(ctx, options.Config.Credentials, options.Resolver.Resolve, options.Secrets)
}

// followSecrets has running jobs and the hub told of each new value, and searches
// the workspaces in the background.
func (r *Runner) followSecrets(ctx context.Context) {
	r.options.Secrets.Listen(func(known redact.Knowledge) {
		r.jobs.Hide(known)
		r.scripts.Hide(known)
		r.jobs.Touch()
	})
	for _, source := range r.workspaces.Sources() {
		r.tasks.Go(func() { r.workspaces.Keys(source.Path).Learn(ctx) })
	}
}

// TradeTraces implements [link.Runner].
func (r *Runner) TradeTraces(ctx context.Context, trade link.Trade) (redact.Offer, error) {
	if trade.Offer != nil {
		r.options.Secrets.Take("hub", *trade.Offer)
	}
	if trade.Since == "" {
		learnCredentials(ctx, r.options, r.confiner)
	}
	return r.options.Secrets.Offer().Since(trade.Since), ctx.Err()
}

const maxLeaks = 200

// leaks has the latest keys that were scrubbed, each once.
type leaks struct {
	mu   sync.Mutex
	list []link.Leak
}

func (r *Runner) noteLeaks(where string, findings []redact.Finding) {
	r.leaks.mu.Lock()
	defer r.leaks.mu.Unlock()
	for _, found := range findings {
		if found.Certain && !slices.ContainsFunc(r.leaks.list, func(l link.Leak) bool { return l.Fingerprint == found.Fingerprint }) {
			r.leaks.list = append(r.leaks.list, link.Leak{Name: found.Name, Fingerprint: found.Fingerprint, Where: where})
			r.leaks.list = r.leaks.list[max(0, len(r.leaks.list)-maxLeaks):]
			r.jobs.Touch()
		}
	}
}

// scrubOutput hides the secrets in what an MCP server says for a job.
func (r *Runner) scrubOutput(job, text string) string {
	text, findings := r.options.Secrets.Scrubber().String(text)
	r.noteLeaks("the output of "+job, findings)
	return text
}

func (r *Runner) noteLeaksOf(job string) { r.noteLeaks("the output of "+job, r.jobs.Findings(job)) }

// Leaks implements [link.Approvals].
func (r *Runner) Leaks(context.Context) ([]link.Leak, error) {
	state, _, err := r.jobs.State()
	for _, job := range state.Jobs {
		if job.Status.Ended() {
			r.noteLeaksOf(job.ID)
		}
	}
	r.leaks.mu.Lock()
	defer r.leaks.mu.Unlock()
	return slices.Clone(r.leaks.list), err
}
