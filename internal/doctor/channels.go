package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"earshot/internal/hub/channel"
)

// A Channel is one that is configured, or a hook.
type Channel struct {
	Name string
	// Open is as in [channel.Definition].
	Open func(channel.Resolver) (any, error)
	// TrustsNobody says that it tells people from strangers, and no person is listed.
	TrustsNobody bool
	// Addresses has where it is to post, by the section that says so.
	Addresses map[string]string
}

// checkChannels tries everything side by side, and gives up on what has not answered within the limit.
func checkChannels(ctx context.Context, channels []Channel, resolve channel.Resolver, limit time.Duration) []Check {
	ctx, cancel := context.WithTimeoutCause(ctx, limit,
		fmt.Errorf("no answer came within %s; check the address and the network, or allow more with --timeout", limit))
	defer cancel()
	return sideBySide(channels, func(c Channel) []Check { return append(c.check(ctx, resolve), c.checkTrust()...) })
}

func (c Channel) check(ctx context.Context, resolve channel.Resolver) []Check {
	service, err := within(ctx, func() (any, error) {
		return c.Open(func(_ context.Context, ref string) (string, error) { return resolve(ctx, ref) })
	})
	if err != nil {
		return []Check{judge(c.Name, channel.Finding{}, err)}
	}
	var probes []channel.Probe
	if prober, ok := service.(channel.Prober); ok {
		for _, probe := range prober.Probes() {
			probes = append(probes, channel.Probe{Part: strings.TrimSpace(c.Name + " " + probe.Part), Try: probe.Try})
		}
	} else {
		probes = append(probes, channel.Probe{Part: c.Name, Try: c.untried(service)})
	}
	if reacher, ok := service.(channel.Reacher); ok {
		for _, section := range slices.Sorted(maps.Keys(c.Addresses)) {
			probes = append(probes, channel.Probe{Part: section, Try: func(ctx context.Context, found *channel.Finding) error {
				found.Summary = "can be reached on " + c.Name
				return reacher.Reach(ctx, c.Addresses[section])
			}})
		}
	}
	return sideBySide(probes, func(probe channel.Probe) []Check {
		found, err := within(ctx, func() (found channel.Finding, err error) {
			err = probe.Try(ctx, &found)
			return found, err
		})
		return []Check{judge(probe.Part, found, err)}
	})
}

func (c Channel) untried(service any) func(context.Context, *channel.Finding) error {
	return func(_ context.Context, found *channel.Finding) error {
		if found.Summary = "is set up; the service was not tried"; service == nil {
			found.Summary = "is off"
			found.Doubt("Its section has no account to use. Complete [%s], or take it out.", c.Name)
		}
		return nil
	}
}

// checkTrust has a finding only if nobody counts. A channel that Earshot posts on has a use even then.
func (c Channel) checkTrust() []Check {
	if !c.TrustsNobody {
		return nil
	}
	check := Check{Name: c.Name + " people", Status: Failed, Summary: "nobody is trusted, so nobody can ask for anything there"}
	check.Advice = []string{fmt.Sprintf("Give someone under [people] the key %s, or list them in trusted under [%[1]s].", c.Name)}
	if len(c.Addresses) > 0 {
		check.Status = Warning
	}
	return []Check{check}
}

func judge(name string, found channel.Finding, err error) Check {
	faults := found.Faults
	if err != nil {
		faults = slices.Insert(faults, 0, err.Error())
	}
	if _, unreached := errors.AsType[*net.OpError](err); unreached {
		faults = append(faults, "Check the service's address in the configuration, and the network.")
	}
	if _, limited := errors.AsType[channel.RateLimited](err); limited {
		faults = append(faults, "Try again after that.")
	}
	if len(faults) > 0 {
		return Check{Name: name, Status: Failed, Summary: faults[0], Advice: append(faults[1:], found.Doubts...)}
	}
	check := checked(name, found.Summary, nil)
	for _, doubt := range found.Doubts {
		check = check.warn(doubt)
	}
	return check
}

// within returns when ctx ends, whether or not f heeds that.
func within[T any](ctx context.Context, f func() (T, error)) (none T, _ error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = f()
		done <- err
	}()
	select {
	case err := <-done:
		if err != nil {
			err = cmp.Or(context.Cause(ctx), err)
		}
		return value, err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

// sideBySide keeps the order of the items.
func sideBySide[T any](items []T, check func(T) []Check) []Check {
	checks := make([][]Check, len(items))
	var running sync.WaitGroup
	for i, item := range items {
		running.Go(func() { checks[i] = check(item) })
	}
	running.Wait()
	return slices.Concat(checks...)
}
