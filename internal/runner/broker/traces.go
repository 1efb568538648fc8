package broker

import (
	"context"
	"strings"
	"sync"
	"time"

	"earshot/internal/config"
	"earshot/internal/redact"
	"earshot/internal/sleep"
)

// traceWait is the longest that a request waits for the runner to learn of a
// new value.
const traceWait = time.Second

// traceSync is how far a runner in another process has kept up. It has a lock of
// its own, since any use of the secrets may bring news.
type traceSync struct {
	mu sync.Mutex
	// taken is the version that the runner has, and givenUp one that it failed to take.
	taken, givenUp string
	changed        chan struct{}
}

// state also returns a channel that closes at the next news.
func (n *traceSync) state() (taken, givenUp string, changed <-chan struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.changed == nil {
		n.changed = make(chan struct{})
	}
	return n.taken, n.givenUp, n.changed
}

func (n *traceSync) announce(change func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change()
	if n.changed != nil {
		close(n.changed)
		n.changed = nil
	}
}

// Traces implements [Control].
func (b *Broker) Traces(ctx context.Context, since string, wait bool) (redact.Offer, error) {
	if !wait {
		LearnValues(ctx, b.options.Credentials, b.options.Resolve, b.options.Secrets)
		return b.options.Secrets.Offer().Since(since), nil
	}
	b.news.announce(func() { b.news.taken = since })
	for deadline := time.Now().Add(WatchLimit); ; {
		_, _, changed := b.news.state()
		offer := b.options.Secrets.Offer().Since(since)
		if offer.Version != since || time.Now().After(deadline) {
			return offer, nil
		}
		if !sleep.On(ctx, changed, time.Until(deadline)) {
			return offer, ctx.Err()
		}
	}
}

// LearnValues reads the credentials into a set, so that one that was rotated is
// hidden too. 1Password may ask a person, so its values count only once something
// else has needed them.
func LearnValues(ctx context.Context, credentials map[string]config.Credential,
	resolve func(context.Context, string) (string, error), set *redact.Set) {
	for name, credential := range credentials {
		if strings.HasPrefix(credential.Value, "op://") {
			continue
		}
		if value, err := resolve(ctx, credential.Value); err == nil {
			set.Add(name, value)
		}
	}
}

// awaitRunner lets a runner in another process hide a value before its first use,
// after which a job could read it in the service's log.
func (b *Broker) awaitRunner(ctx context.Context) {
	for deadline := time.Now().Add(traceWait); ; {
		taken, givenUp, changed := b.news.state()
		if taken == "" {
			return
		}
		version := b.options.Secrets.Offer().Version
		if version == taken || version == givenUp {
			return
		}
		select {
		case <-changed:
		case <-time.After(time.Until(deadline)):
			b.news.announce(func() { b.news.givenUp = version })
			return
		case <-ctx.Done():
			return
		}
	}
}
