// Package switchboard keeps the channels open as the configuration has them.
//
// Start at [Board.Configure]. A channel is opened anew only when its settings or
// secrets change. One that cannot be opened stops nothing else: it is
// [channel.Unopened], the owner is alerted, and it is tried again.
package switchboard

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"earshot/internal/config"
	"earshot/internal/hub/channel"
	"earshot/internal/hub/intake"
	"earshot/internal/hub/outbox"
	"earshot/internal/hub/store"
	"earshot/internal/record"
	"earshot/internal/secret"
)

const (
	// secretsTime is how long a password manager that waits for a person may hold up a start or a reload.
	secretsTime = 10 * time.Second
	// A password manager may ask a person at each try, so it is tried ever less often.
	retryEvery, slowestRetry = 3 * time.Second, 15 * time.Minute
)

// A Plan is one channel as it is configured.
type Plan struct {
	Name string
	// Settings is never empty, and differs whenever the channel must be opened anew.
	Settings string
	Secrets  []config.Secret
	Open     func() (service any, err error)
}

// A Board fills the Channels of its Intake, and runs those that listen.
type Board struct {
	Intake  *intake.Intake
	Resolve channel.Resolver

	mu    sync.Mutex
	lines map[string]*line
}

// A line is the state of one channel.
type line struct {
	Plan
	// opened is what service was opened with.
	opened  signature
	service any
	// fault, if set, says why it is closed and what mends that.
	fault    string
	failures int
	retryAt  time.Time
	// hangUp, if set, ends its listener and waits for that.
	hangUp func()
}

// A signature has a channel's settings, and stands for the values of its secrets.
type signature struct{ settings, secrets string }

const topic store.Topic = "switchboard"

// Configure makes these the channels, and returns a sentence for each that is closed.
func (b *Board) Configure(ctx context.Context, plans []Plan) (faults []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	earlier := b.lines
	b.lines = map[string]*line{}
	for _, plan := range plans {
		b.lines[plan.Name] = new(line)
		if kept := earlier[plan.Name]; kept != nil {
			b.lines[plan.Name] = kept
		}
		b.lines[plan.Name].Plan = plan
	}
	for name, l := range earlier {
		if b.lines[name] == nil {
			b.put(l, signature{}, nil)
		}
	}
	var opening sync.WaitGroup
	for _, l := range b.lines {
		opening.Go(func() { b.open(ctx, l) })
	}
	opening.Wait()
	b.alert(ctx)
	for _, l := range b.lines {
		if l.fault != "" {
			faults = append(faults, l.fault)
		}
	}
	slices.Sort(faults)
	return faults
}

func (b *Board) open(ctx context.Context, l *line) {
	wanted, err := b.sign(ctx, l.Plan)
	// A locked password manager is no reason to close a channel that works.
	if wanted == l.opened || err != nil && !errors.Is(err, secret.ErrNotSet) && l.opened.settings == l.Settings {
		return
	}
	var service any
	if err == nil {
		service, err = l.Open()
	}
	if err == nil {
		b.put(l, wanted, service)
		l.fault, l.failures = "", 0
		return
	}
	b.put(l, signature{}, channel.Unopened{})
	cause := strings.ReplaceAll(string(b.Intake.Redact([]byte(err.Error()))), "\n", ". ")
	fault := fmt.Sprintf("The channel %s is closed: %s. It opens by itself once that is mended. "+
		"Until then it hears nothing, and its replies wait for up to a day.", l.Name, record.Line(cause, 1000))
	if fault != l.fault {
		slog.Warn(fault)
	}
	l.fault, l.failures, l.retryAt = fault, l.failures+1, time.Time{}
	if slices.ContainsFunc(l.Secrets, func(s config.Secret) bool { return strings.HasPrefix(s.Reference, "op://") }) {
		l.retryAt = time.Now().Add(store.Backoff(l.failures+3, slowestRetry))
	}
}

// sign reads a channel's secrets, which must all be there.
func (b *Board) sign(ctx context.Context, plan Plan) (signature, error) {
	ctx, cancel := context.WithTimeout(ctx, secretsTime)
	defer cancel()
	var values []string
	var problems []error
	for _, s := range plan.Secrets {
		value, err := b.Resolve(ctx, s.Reference)
		if values = append(values, value); err != nil {
			problems = append(problems, fmt.Errorf("%s under [%s]: %w%s", s.Key, s.Section, err, advice(s.Reference, err)))
		}
	}
	return signature{plan.Settings, store.Fingerprint(values...)}, errors.Join(problems...)
}

// advice adds to what the resolver says of a missing secret.
func advice(reference string, err error) string {
	switch scheme, name, _ := strings.Cut(reference, ":"); {
	case !errors.Is(err, secret.ErrNotSet):
	case scheme == "env":
		return fmt.Sprintf(" and restart it, or run `earshot secrets set %s`, write \"vault:%[1]s\" there and run `earshot reload`", name)
	case scheme == "file":
		return "; put the value in that file"
	}
	return ""
}

func (b *Board) put(l *line, opened signature, service any) {
	if l.hangUp != nil {
		l.hangUp()
	}
	l.opened, l.service, l.hangUp = opened, service, nil
	b.Intake.Channels.Put(l.Name, service)
	if opened != (signature{}) {
		b.Intake.DB.Hint(topic)
		b.Intake.DB.Hint(outbox.Topic)
	}
}

// Run keeps the listeners listening and tries the closed channels again, until ctx ends.
func (b *Board) Run(ctx context.Context) {
	var listeners sync.WaitGroup
	defer listeners.Wait()
	b.Intake.DB.Work(ctx, topic, func(ctx context.Context) (time.Duration, error) {
		b.tend(ctx, &listeners)
		return retryEvery, nil
	})
}

func (b *Board) tend(ctx context.Context, listeners *sync.WaitGroup) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, l := range b.lines {
		if listener, ok := l.service.(channel.Listener); ok && l.hangUp == nil {
			l.hangUp = b.listen(ctx, listeners, l.Name, listener)
		}
	}
	retried := false
	for _, l := range b.lines {
		if l.fault != "" && time.Now().After(l.retryAt) {
			b.open(ctx, l)
			retried = true
		}
	}
	if retried {
		b.alert(ctx)
	}
}

func (b *Board) listen(ctx context.Context, listeners *sync.WaitGroup, name string, listener channel.Listener) (hangUp func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	listeners.Go(func() {
		defer close(done)
		b.Intake.DB.Lead(ctx, "listen:"+name, func(ctx context.Context) { b.Intake.Listen(ctx, name, listener) })
	})
	return func() {
		cancel()
		<-done
	}
}
