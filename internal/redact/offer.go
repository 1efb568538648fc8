package redact

import (
	"crypto/sha256"
	"fmt"
	"slices"
)

// MaxOffered bounds an offer at about 3 MB, or a thousand keys.
const MaxOffered = 20_000

// An Offer is what one process tells another so that both hide the same values.
type Offer struct {
	// Version is the same for the same traces.
	Version string  `json:"version"`
	Traces  []Trace `json:"traces,omitempty"`
}

// Since leaves out the traces if the other side has that version.
func (o Offer) Since(version string) Offer {
	if o.Version == version {
		o.Traces = nil
	}
	return o
}

// Offer returns the traces of the Set's own secrets, and those that it was given
// with [Set.Relay]. It is made again only after a change.
func (s *Set) Offer() Offer {
	s.poll()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.offer.Version == "" {
		traces := slices.Concat(s.sources[relayed].Traces, s.knowledge().OwnTraces())
		traces = traces[:min(len(traces), MaxOffered)]
		s.offer = Offer{fmt.Sprintf("%.16x", sha256.Sum256(fmt.Append(nil, traces))), traces}
	}
	return s.offer
}

const relayed = "relayed"

// Relay takes an offer that is also to be passed on, as a runner does its broker's.
func (s *Set) Relay(offer Offer) { s.Take(relayed, offer) }

// Take hides what another process has offered, in place of its last offer.
func (s *Set) Take(source string, offer Offer) {
	s.Put(source, Knowledge{Traces: offer.Traces[:min(len(offer.Traces), MaxOffered)]})
}
