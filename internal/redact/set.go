package redact

import (
	"slices"
	"sync"
)

// valuesPerName bounds a Set whose values rotate, as minted tokens do.
const valuesPerName = 16

// A Set collects secrets as a program meets them. The zero value is empty and
// ready. It is safe for concurrent use.
type Set struct {
	mu       sync.Mutex
	values   map[string][]string // by name, the most recently added last
	names    []string
	scrubber *Scrubber // nil after a change
}

// Add records a value. A name keeps its 16 latest values, since a key that was
// rotated out may still work, and still lie in logs.
func (s *Set) Add(name, value string) {
	if value == "" {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.values == nil {
		s.values = map[string][]string{}
	}
	values, ok := s.values[name]
	if !ok {
		s.names = append(s.names, name)
	}
	if i := slices.Index(values, value); i >= 0 {
		values = slices.Delete(values, i, i+1)
	} else {
		s.scrubber = nil
		if len(values) == valuesPerName {
			values = slices.Delete(values, 0, 1)
		}
	}
	s.values[name] = append(values, value)
}

// Scrubber returns a Scrubber for the values added so far. It is built again
// only after a new value.
func (s *Set) Scrubber() *Scrubber {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.scrubber == nil {
		s.scrubber = New(s.list()...)
	}
	return s.scrubber
}

// Secrets returns the values, for a Scrubber in another process.
func (s *Set) Secrets() []Secret {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.list()
}

func (s *Set) list() []Secret {
	var secrets []Secret
	for _, name := range s.names {
		for _, value := range s.values[name] {
			secrets = append(secrets, Secret{name, value})
		}
	}
	return secrets
}
