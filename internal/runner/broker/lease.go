package broker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"

	"earshot/internal/public"
)

// PlaceholderPrefix opens every placeholder. Letters and digits follow it.
const PlaceholderPrefix = "earshot_ph_"

// Terms say what a holder may do.
type Terms struct {
	// Holder is the ID of a Worker or a job.
	Holder      string   `json:"holder"`
	Credentials []string `json:"credentials,omitempty"`
	// Outside is the same as [Control.MarkOutside]. False leaves a mark in place.
	Outside bool `json:"outside,omitempty"`
	// Downloads are package hosts, as URLs or as host[:port] for HTTPS.
	Downloads []string `json:"downloads,omitempty"`
	// Roots, as PEM, are trusted for Downloads beside the system's. Those in
	// Unverified, each with its port, may show any certificate.
	Roots      string   `json:"roots,omitempty"`
	Unverified []string `json:"unverified,omitempty"`
	// Named hosts are written like Downloads. The user has named them for this
	// holder, so they take any request, and their address may be private.
	Named []string `json:"named,omitempty"`
	// Login names the MCP server whose login goes with the requests to a Named host.
	// It is for the runner's own requests, never for a job's.
	Login string `json:"login,omitempty"`
	// Hosts are those that the runner's user allows for good, each with its port.
	Hosts []string `json:"own_hosts,omitempty"`
	// Learning says that a later Grant will add to Downloads. A request for an
	// unlisted host waits a while for that before anyone is asked.
	Learning bool `json:"learning,omitempty"`
}

// A holder is a lease as requests see it. It is replaced, never changed.
type holder struct {
	Terms
	key     string
	expires time.Time
	// placeholders maps the names of granted credentials to their placeholders.
	placeholders map[string]string
	// downloads and named are by host and port.
	downloads, named map[string]bool
	rootsFile        string
	hosts            []string
	// read says that outside content would add nothing to the state.
	read bool
	// life ends when the lease is revoked.
	life   context.Context
	revoke context.CancelFunc
}

// publishHolders brings b.holders in line with the state.
func (b *Broker) publishHolders() {
	live := map[string]bool{}
	for _, stored := range b.state.Leases {
		h := &holder{
			Terms: stored.Terms, key: b.state.derive("key", stored.Nonce), expires: stored.Expires,
			placeholders: map[string]string{}, hosts: slices.Concat(stored.Hosts, stored.Terms.Hosts, b.state.Hosts),
			downloads: hostSet(stored.Downloads), named: hostSet(stored.Named), rootsFile: stored.RootsFile,
		}
		h.Outside = b.state.Outside[h.Holder]
		h.read = h.Outside || stored.Read
		for _, name := range h.Credentials {
			h.placeholders[name] = PlaceholderPrefix + b.state.derive("placeholder", stored.Nonce, name)
		}
		if old := b.holder(h.key); old != nil {
			h.life, h.revoke = old.life, old.revoke
		} else {
			h.life, h.revoke = context.WithCancel(b.life)
		}
		b.holders.Store(h.key, h)
		live[h.key] = true
	}
	for key, h := range b.holders.Range {
		if !live[key.(string)] {
			b.holders.Delete(key)
			h.(*holder).revoke()
		}
	}
}

func hostSet(origins []string) map[string]bool {
	hosts := map[string]bool{}
	for _, origin := range origins {
		scheme, host, _ := strings.Cut(origin, "://")
		hosts[public.HostPort(scheme, host)] = true
	}
	return hosts
}

func (b *Broker) holder(key string) *holder {
	found, _ := b.holders.Load(key)
	h, _ := found.(*holder)
	return h
}

// Grant implements [Control].
func (b *Broker) Grant(_ context.Context, terms Terms) (Lease, error) {
	terms, err := b.checkTerms(terms)
	if err != nil {
		return Lease{}, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.life.Err() != nil {
		return Lease{}, ErrAway
	}
	rootsFile, err := b.storeRoots(terms.Roots)
	if err != nil {
		return Lease{}, fmt.Errorf("keep the certificates for package hosts: %w", err)
	}
	terms.Roots = ""
	lease := cmp.Or(b.state.Leases[terms.Holder], &storedLease{Nonce: rand.Text()})
	// Saving waits for the disk, which most of a Worker's commands can be spared.
	if lease.RootsFile != rootsFile || !reflect.DeepEqual(lease.Terms, terms) || time.Until(lease.Expires) < b.options.LeaseLife*3/4 {
		err = b.updateLocked(func(s *state) error {
			lease.Terms, lease.Expires, lease.RootsFile = terms, fromNow(b.options.LeaseLife), rootsFile
			s.Leases[terms.Holder] = lease
			if terms.Outside {
				s.Outside[terms.Holder] = true
			}
			return nil
		})
	}
	if err != nil {
		return Lease{}, err
	}
	return b.describeLease(b.holder(b.state.derive("key", lease.Nonce))), nil
}

// checkTerms checks terms, and returns a copy to keep.
func (b *Broker) checkTerms(terms Terms) (_ Terms, err error) {
	if terms.Holder == "" || len(terms.Holder) > 200 {
		return Terms{}, errors.New("a lease needs a holder of 1 to 200 bytes")
	}
	terms.Credentials = slices.Clone(terms.Credentials)
	for _, name := range terms.Credentials {
		if b.options.Credentials[name].Exposed() {
			return Terms{}, fmt.Errorf(`credential %s has expose = "env", so the broker does not serve it`, name)
		}
		if b.named[name] == nil {
			return Terms{}, fmt.Errorf("the broker has no credential %q; add [credentials.%s] to its configuration", name, name)
		}
	}
	if terms.Login != "" && b.options.Logins == nil {
		return Terms{}, errors.New("this broker has no vault for logins")
	}
	terms.Unverified = slices.Clone(terms.Unverified)
	if terms.Downloads, err = origins(terms.Downloads); err != nil {
		return Terms{}, fmt.Errorf("download %w", err)
	}
	if terms.Named, err = origins(terms.Named); err != nil {
		return Terms{}, fmt.Errorf("allowed %w", err)
	}
	return terms, nil
}

// origins cuts each address down to its origin: the rest may hold a password.
func origins(addresses []string) (cut []string, err error) {
	for i, address := range addresses {
		if !strings.Contains(address, "://") {
			address = "https://" + address
		}
		u, err := url.Parse(address)
		if err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http" {
			return nil, fmt.Errorf("host number %d is neither an http(s) URL nor a host", i+1)
		}
		cut = append(cut, u.Scheme+"://"+u.Host)
	}
	return cut, nil
}

// Renew implements [Control].
func (b *Broker) Renew(_ context.Context, holder string) (time.Time, error) {
	expires := fromNow(b.options.LeaseLife)
	return expires, b.update(func(s *state) error {
		if s.Leases[holder] == nil {
			return ErrNoLease
		}
		s.Leases[holder].Expires = expires
		return nil
	})
}

// Revoke implements [Control].
func (b *Broker) Revoke(_ context.Context, holder string) error {
	return b.update(func(s *state) error {
		delete(s.Leases, holder)
		s.Asks = slices.DeleteFunc(s.Asks, func(a *storedAsk) bool { return a.Holder == holder })
		return nil
	})
}

// fromNow goes by the wall clock, which runs on while a laptop sleeps.
func fromNow(d time.Duration) time.Time { return time.Now().Add(d).UTC().Round(0) }
