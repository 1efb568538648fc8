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

// A password manager may ask a person at each try, so it is tried ever less often.
const retryEvery, slowestRetry = 3 * time.Second, 15 * time.Minute

// A Plan is one channel as it is configured.
type Plan struct {
	Name string
	// Settings is never empty, and differs whenever the channel must be opened anew.
	Settings string
	Secrets  []config.Secret
	// Spare is as in [channel.Definition].
	Spare []string
	Open  func() (service any, err error)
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
	// fault, if set, says what it lacks and what mends that. told is the one that the store has had from this hub.
	fault, told string
	failures    int
	// retryAt is zero if another try would be of no use.
	retryAt time.Time
	// hangUp, if set, ends its listener and waits for that.
	hangUp func()
}

// A signature has a channel's settings, and stands for the values of its secrets.
type signature struct{ settings, secrets string }

const topic store.Topic = "switchboard"

// Configure makes these the channels, and returns a sentence for each that has a fault.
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
	b.alert(ctx, true)
	for _, l := range b.lines {
		if l.fault != "" {
			faults = append(faults, l.fault)
		}
	}
	slices.Sort(faults)
	return faults
}

func (b *Board) open(ctx context.Context, l *line) {
	got := b.read(ctx, l.Plan)
	defer l.planRetry(got)
	// A locked password manager is no reason to close a channel that works.
	if got.locked && l.opened.settings == l.Settings {
		return
	}
	var err error
	if !got.usable {
		err = got.lacking
	} else if got.signature != l.opened {
		var service any
		if service, err = l.Open(); err == nil {
			b.put(l, got.signature, service)
		}
	}
	switch {
	case err != nil:
		b.put(l, signature{}, channel.Unopened{})
		b.blame(l, "The channel %s is closed: %s. Until that is mended it hears nothing, and its replies wait for up to a day.", err)
	case got.lacking != nil:
		b.blame(l, "The channel %s lacks a secret: %s. Until that is mended it does what it can without.", got.lacking)
	default:
		l.fault = ""
	}
}

func (b *Board) blame(l *line, format string, err error) {
	cause := strings.ReplaceAll(string(b.Intake.Redact([]byte(err.Error()))), "\n", ". ")
	if fault := fmt.Sprintf(format, l.Name, record.Line(cause, 1000)); fault != l.fault {
		l.fault = fault
		slog.Warn(fault)
	}
}

func (l *line) planRetry(got reading) {
	l.failures, l.retryAt = l.failures+1, time.Now()
	switch {
	case l.fault == "", got.lacking != nil && !got.awaited:
		l.failures, l.retryAt = 0, time.Time{}
	case slices.ContainsFunc(l.Secrets, func(s config.Secret) bool { return strings.HasPrefix(s.Reference, "op://") }):
		l.retryAt = l.retryAt.Add(store.Backoff(l.failures+3, slowestRetry))
	}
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
			if l.fault != "" {
				listener = lacking{listener}
			}
			l.hangUp = b.listen(ctx, listeners, l.Name, listener)
		}
	}
	faulty := false
	for _, l := range b.lines {
		if !l.retryAt.IsZero() && time.Now().After(l.retryAt) {
			b.open(ctx, l)
		}
		faulty = faulty || l.fault+l.told != ""
	}
	if faulty {
		b.alert(ctx, false)
	}
}

// A lacking listener is that of a channel with a secret missing. If it needs that, it waits
// to be replaced, as the owner has had an alert already.
type lacking struct{ channel.Listener }

func (l lacking) Listen(ctx context.Context) error {
	err := l.Listener.Listen(ctx)
	if errors.Is(err, secret.ErrNotSet) {
		<-ctx.Done()
	}
	return err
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
