package broker

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"earshot/internal/link"
	"earshot/internal/public"
	"earshot/internal/record"
	"earshot/internal/runner/broker/audit"
)

const (
	askLife = 24 * time.Hour
	// answerLife is how long an approval waits for its request, and a denial stands.
	answerLife      = time.Hour
	maxAsksOfHolder = 50

	// What an approver is shown, in characters. The line has room for all its parts.
	maxShownURL     = 500
	maxShownHeaders = 400
	maxShownBody    = 1500
	maxAskLine      = 2800
	// shownInPart opens the line, where no list or preview cuts it off.
	shownInPart = "NOT ALL OF THIS IS SHOWN, and an approval covers the rest too: "
)

type storedAsk struct {
	Ask
	// Request is the digest of the exact request.
	Request string `json:"request"`
	// Decision is audit.Approved, audit.Denied or, while pending, empty.
	Decision string `json:"decision,omitempty"`
	Late     bool   `json:"late,omitempty"`
	Used     bool   `json:"used,omitempty"`
}

func (s *state) pending() []Ask {
	asks := []Ask{}
	for _, a := range s.Asks {
		if a.Decision == "" {
			asks = append(asks, a.Ask)
		}
	}
	return asks
}

func (s *state) findAsk(match func(*storedAsk) bool) *storedAsk {
	for _, a := range s.Asks {
		if match(a) && time.Now().Before(a.Expires) {
			return a
		}
	}
	return nil
}

// awaitApproval holds a request until it is approved, and returns a refusal
// otherwise. Identity is all that the approval is bound to, beside the holder
// and the credential.
func (b *Broker) awaitApproval(c *call, line, group string, identity ...string) error {
	line = record.Line(b.scrub(line), maxAskLine)
	ctx, cancel := context.WithTimeout(c.ctx, b.options.Hold)
	defer cancel()
	b.mu.Lock()
	defer b.mu.Unlock()
	request := b.state.derive(append([]string{"request", c.holder.Holder, c.entry.Credential}, identity...)...)
	for {
		if h := b.holder(c.holder.key); h == nil {
			return errLeaseEnded
		} else if c.entry.Credential == "" && slices.Contains(h.hosts, c.entry.Host) {
			return nil
		}
		ask := b.state.findAsk(func(a *storedAsk) bool { return a.Request == request && !a.Used })
		if ask == nil {
			if err := b.addAsk(c, request, line, group); err != nil {
				return err
			}
			continue
		}
		c.entry.Ask = ask.Fingerprint
		switch {
		case ask.Decision == audit.Approved:
			return b.updateLocked(func(*state) error { ask.Used = true; return nil })
		case ask.Decision == audit.Denied:
			return refuse(http.StatusForbidden, "denied",
				"An approver denied this request. Do not try it again or another way; say in your report that it was denied.")
		case ctx.Err() != nil:
			return refuse(http.StatusForbidden, "approval_pending",
				"This request was not sent: approval is pending (%s). Carry on with other work or wait; "+
					"when you are told that it was approved, send exactly the same request again.", ask.Line)
		}
		b.waitForChange(ctx, ask.Fingerprint)
	}
}

// waitForChange releases b.mu while it waits.
func (b *Broker) waitForChange(ctx context.Context, fingerprint string) {
	changed := b.changed
	b.waiting[fingerprint]++
	b.mu.Unlock()
	select {
	case <-changed:
	case <-ctx.Done():
	}
	b.mu.Lock()
	if b.waiting[fingerprint]--; b.waiting[fingerprint] == 0 {
		delete(b.waiting, fingerprint)
	}
}

func (b *Broker) addAsk(c *call, request, line, group string) error {
	return b.updateLocked(func(s *state) error {
		own := slices.DeleteFunc(s.pending(), func(a Ask) bool { return a.Holder != c.holder.Holder })
		if len(own) >= maxAsksOfHolder {
			return refuse(http.StatusTooManyRequests, "too_many_asks",
				"%d of your requests already wait for approval. Wait for their answers.", len(own))
		}
		c.entry.Ask = request + "-" + strings.ToLower(rand.Text()[:8])
		s.Asks = append(s.Asks, &storedAsk{Request: request, Ask: Ask{
			Fingerprint: c.entry.Ask, Holder: c.holder.Holder, Credential: c.entry.Credential, Host: c.entry.Host, Scope: c.scope,
			Line: line, Group: s.derive("group", c.holder.Holder, c.entry.Credential, group), Asked: fromNow(0), Expires: fromNow(askLife),
		}})
		return b.record(c, audit.Asked, "")
	})
}

// Watch implements [Control].
func (b *Broker) Watch(ctx context.Context, since string) (Snapshot, error) {
	wait, cancel := context.WithTimeout(ctx, WatchLimit)
	defer cancel()
	b.mu.Lock()
	defer b.mu.Unlock()
	if since == b.version {
		b.waitForChange(wait, "")
	}
	if slices.ContainsFunc(b.state.pending(), func(a Ask) bool { return time.Now().After(a.Expires) }) {
		if err := b.updateLocked(func(*state) error { return nil }); err != nil {
			return Snapshot{}, err
		}
	}
	return Snapshot{Version: b.version, Asks: b.state.pending(), Hosts: slices.Clone(b.state.Hosts), Outside: b.state.exposed()}, ctx.Err()
}

// Answer implements [Control].
func (b *Broker) Answer(_ context.Context, fingerprint string, approve bool, scope link.Scope) (late bool, err error) {
	decision, scope := audit.Approved, cmp.Or(scope, link.Once)
	if !approve {
		decision, scope = audit.Denied, link.Once
	}
	err = b.update(func(s *state) error {
		ask := s.findAsk(func(a *storedAsk) bool { return a.Fingerprint == fingerprint })
		switch {
		case ask == nil || s.Leases[ask.Holder] == nil:
			return ErrNoAsk
		case ask.Decision == decision:
			late = ask.Late
			return nil
		case ask.Decision != "":
			return ErrAnswered
		case scope != link.Once && scope != link.ForWorker && scope != link.Always:
			return fmt.Errorf("the scope is %q; use once, worker or always", scope)
		case scope != link.Once && ask.Credential != "":
			return fmt.Errorf("a use of %s can be approved only once; to allow it always, add a rule to its allow list", ask.Credential)
		}
		late = b.waiting[fingerprint] == 0
		// A wider answer lives in the list of hosts, so that forgetting the host ends it.
		ask.Decision, ask.Late, ask.Used, ask.Expires = decision, late, scope != link.Once, fromNow(answerLife)
		s.allowHost(ask.Ask, scope)
		return b.audit.Append(link.AuditRecord{
			Decision: decision, Holder: ask.Holder, Credential: ask.Credential, Host: ask.Host, Reason: string(scope), Ask: fingerprint,
		})
	})
	return late, err
}

func (s *state) allowHost(ask Ask, scope link.Scope) {
	hosts := map[link.Scope]*[]string{link.ForWorker: &s.Leases[ask.Holder].Hosts, link.Always: &s.Hosts}[scope]
	if hosts != nil && !slices.Contains(*hosts, ask.Host) {
		*hosts = append(*hosts, ask.Host)
	}
}

// ForgetHost implements [Control].
func (b *Broker) ForgetHost(_ context.Context, host string) error {
	return b.update(func(s *state) error {
		s.Hosts = slices.DeleteFunc(s.Hosts, func(each string) bool { return each == public.HostPort("https", host) })
		return nil
	})
}
