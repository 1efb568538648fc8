package redact

import (
	"slices"
	"strings"
)

// Knowledge is all that a Scrubber is made from.
type Knowledge struct {
	Secrets []Secret
	// Fixtures are values that a repository has committed. They are hidden like
	// any other, but to find one is no news.
	Fixtures []Secret
	Traces   []Trace
}

// Scrubber returns a Scrubber for all of k, and for all patterns.
func (k Knowledge) Scrubber() *Scrubber {
	values := k.values()
	return &Scrubber{known: newIndex(values), traced: newTraceIndex(k.Traces, values)}
}

// Equal reports whether both have the same, in the same order.
func (k Knowledge) Equal(other Knowledge) bool {
	return slices.Equal(k.Secrets, other.Secrets) && slices.Equal(k.Fixtures, other.Fixtures) && slices.Equal(k.Traces, other.Traces)
}

// A knownValue is a text to look for, and what it means to find it.
type knownValue struct {
	text    string
	finding Finding
}

// values returns, trimmed and each once, those that are worth looking for.
func (k Knowledge) values() (values []knownValue) {
	seen := map[string]bool{}
	for i, secret := range slices.Concat(k.Secrets, k.Fixtures) {
		text := strings.TrimSpace(secret.Value)
		if len(text) < MinLength || seen[text] || strings.HasPrefix(text, placeholderPrefix) {
			continue
		}
		seen[text] = true
		// A fingerprint leaves the machine, and would confirm a guess at a weak value.
		mark := secret.Name
		if strong(text) {
			mark = text
		}
		values = append(values, knownValue{text, Finding{secret.Name, true, i < len(k.Secrets), fingerprint([]byte(mark))}})
	}
	return values
}
