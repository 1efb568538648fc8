package runner

import (
	"context"

	"earshot/internal/link"
	"earshot/internal/redact"
	"earshot/internal/runner/broker"
	"earshot/internal/runner/confine"
)

// learnSecrets brings the set up to date before the runner reads or runs anything.
func (r *Runner) learnSecrets(ctx context.Context) {
	learnCredentials(ctx, r.options, r.confiner)
	for _, source := range r.workspaces.Sources {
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
	for _, source := range r.workspaces.Sources {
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
