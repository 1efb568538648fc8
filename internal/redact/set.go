package redact

import (
	"maps"
	"slices"
	"sync"
)

// valuesPerName bounds a Set whose values rotate, as minted tokens do.
const valuesPerName = 16

// A Set collects secrets as a program meets them. The zero value is empty and
// ready. It is safe for concurrent use.
type Set struct {
	// changing is held through a change and its news, so that nobody goes on to
	// use a value of which a listener has yet to hear.
	changing  sync.Mutex
	listeners []func(Knowledge)

	mu       sync.Mutex
	values   map[string][]string // by name, the most recently added last
	names    []string
	sources  map[string]Knowledge
	polls    []func()
	scrubber *Scrubber // nil after a change
	offer    Offer     // empty after a change
}

// Add records a value. A name keeps its 16 latest values, since a key that was
// rotated out may still work, and still lie in logs.
func (s *Set) Add(name, value string) {
	if value != "" {
		s.change(func() bool { return s.add(name, value) })
	}
}

func (s *Set) add(name, value string) (isNew bool) {
	if s.values == nil {
		s.values = map[string][]string{}
	}
	values, ok := s.values[name]
	if !ok {
		s.names = append(s.names, name)
	}
	i := slices.Index(values, value)
	if i >= 0 {
		values = slices.Delete(values, i, i+1)
	} else if len(values) == valuesPerName {
		values = slices.Delete(values, 0, 1)
	}
	s.values[name] = append(values, value)
	return i < 0
}

// Put records all that one source, such as the vault, has now. A value that it
// had before is kept as a rotated one.
func (s *Set) Put(source string, now Knowledge) {
	s.change(func() bool {
		before := s.sources[source]
		if before.Equal(now) {
			return false
		}
		kept := map[string]bool{}
		for _, secret := range slices.Concat(now.Secrets, now.Fixtures) {
			kept[secret.Value] = true
		}
		for _, secret := range before.Secrets {
			if !kept[secret.Value] {
				s.add(secret.Name, secret.Value)
			}
		}
		if s.sources == nil {
			s.sources = map[string]Knowledge{}
		}
		s.sources[source] = now
		return true
	})
}

func (s *Set) change(apply func() (changed bool)) {
	s.changing.Lock()
	defer s.changing.Unlock()
	s.mu.Lock()
	if !apply() {
		s.mu.Unlock()
		return
	}
	s.scrubber, s.offer = nil, Offer{}
	all := s.knowledge()
	s.mu.Unlock()
	for _, listener := range s.listeners {
		listener(all)
	}
}

// Listen calls listener now, and at each change before that returns. The
// listener must not use the Set, and so must not log.
func (s *Set) Listen(listener func(Knowledge)) {
	s.changing.Lock()
	defer s.changing.Unlock()
	s.listeners = append(s.listeners, listener)
	s.mu.Lock()
	all := s.knowledge()
	s.mu.Unlock()
	listener(all)
}

// Poll has check run before each use of the Set, to bring a source up to date. It
// must be cheap while nothing has changed.
func (s *Set) Poll(check func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.polls = append(s.polls, check)
}

// Scrubber returns a Scrubber for all that is known now. It is built again only
// after a change.
func (s *Set) Scrubber() *Scrubber {
	s.poll()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.scrubber == nil {
		s.scrubber = s.knowledge().Scrubber()
	}
	return s.scrubber
}

// Secrets returns the values, without fixtures.
func (s *Set) Secrets() []Secret {
	s.poll()
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.knowledge().Secrets
}

func (s *Set) poll() {
	s.mu.Lock()
	polls := s.polls
	s.mu.Unlock()
	for _, check := range polls {
		check()
	}
}

func (s *Set) knowledge() (all Knowledge) {
	for _, name := range s.names {
		for _, value := range s.values[name] {
			all.Secrets = append(all.Secrets, Secret{Name: name, Value: value})
		}
	}
	// The vault comes before folders, whose sources are paths.
	for _, source := range slices.Backward(slices.Sorted(maps.Keys(s.sources))) {
		all.Secrets = append(all.Secrets, s.sources[source].Secrets...)
		all.Fixtures = append(all.Fixtures, s.sources[source].Fixtures...)
		all.Traces = append(all.Traces, s.sources[source].Traces...)
	}
	return all
}
