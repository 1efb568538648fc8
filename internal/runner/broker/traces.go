package broker

import (
	"context"
	"strings"
	"sync"
	"time"

	"earshot/internal/redact"
)

// tracePatience is the longest that a request waits for the runner to learn of a
// new value.
const tracePatience = time.Second

// traceNews is how far a runner in another process has kept up. It has a lock of
// its own, since any use of the secrets may bring news.
type traceNews struct {
	mu sync.Mutex
	// taken is the version that the runner has, and givenUp one that it failed to take.
	taken, givenUp string
	changed        chan struct{}
}

// next returns a channel that closes at the next news.
func (n *traceNews) next() <-chan struct{} {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.changed == nil {
		n.changed = make(chan struct{})
	}
	return n.changed
}

func (n *traceNews) announce(change func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change()
	if n.changed != nil {
		close(n.changed)
		n.changed = nil
	}
}

func (n *traceNews) state() (taken, givenUp string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.taken, n.givenUp
}

// Traces implements [Control].
func (b *Broker) Traces(ctx context.Context, since string, wait bool) (redact.Offer, error) {
	if !wait {
		b.learnRotated(ctx)
		return b.options.Secrets.Offer().Since(since), nil
	}
	b.news.announce(func() { b.news.taken = since })
	for limit := time.After(WatchLimit); ; {
		changed := b.news.next()
		offer := b.options.Secrets.Offer().Since(since)
		if offer.Version != since {
			return offer, nil
		}
		select {
		case <-changed:
		case <-limit:
			return offer, nil
		case <-ctx.Done():
			return offer, ctx.Err()
		}
	}
}

// learnRotated passes over 1Password, which may ask a person.
func (b *Broker) learnRotated(ctx context.Context) {
	for name, credential := range b.options.Credentials {
		if strings.HasPrefix(credential.Value, "op://") {
			continue
		}
		if value, err := b.options.Resolve(ctx, credential.Value); err == nil {
			b.options.Secrets.Add(name, value)
		}
	}
}

// awaitRunner lets a runner in another process hide a value before its first use,
// after which a job could read it in the service's log.
func (b *Broker) awaitRunner(ctx context.Context) {
	for deadline := time.Now().Add(tracePatience); ; {
		taken, givenUp := b.news.state()
		if taken == "" {
			return
		}
		changed, version := b.news.next(), b.options.Secrets.Offer().Version
		if taken, _ = b.news.state(); version == taken || version == givenUp {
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
