// Package redact replaces secrets in text with named markers, such as
// [redacted:STRIPE_KEY].
//
// Make a [Scrubber] with [New], or keep a growing [Set]. A Scrubber finds the
// values it was given, their usual encodings, and text that has the shape of a
// secret. Its output does not depend on how the input was cut into writes, and
// scrubbing that output again changes nothing. It cannot find a value that was
// transformed on purpose.
package redact

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
)

// MinLength is the fewest bytes in a value that a Scrubber looks for. Masking a
// shorter one would shred ordinary text, and give the value away by its gaps.
const MinLength = 8

const (
	markerPrefix      = "[redacted:"
	placeholderPrefix = "earshot_ph_"
	maxNameLength     = 64
	maxFindings       = 256
)

// A Secret is a value to hide, and the name to show in its place.
type Secret struct{ Name, Value string }

// A Finding says that a value was hidden. A job's spool stores it under these names.
type Finding struct {
	// Name is the secret's, or the pattern's, such as "GitHub token".
	Name string `json:"name"`
	// Known is true for a value that the Scrubber was given.
	Known bool `json:"known"`
	// Certain is true when the owner should rotate the key: it is known and no
	// fixture, or has a well-known shape. Other findings are a precaution.
	Certain bool `json:"certain"`
	// Fingerprint tells two values apart without revealing them.
	Fingerprint string `json:"fingerprint"`
}

// A Scrubber hides secrets. It is immutable, and safe for concurrent use.
type Scrubber struct {
	known     *index      // nil without values
	traced    *traceIndex // nil without traces
	knownOnly bool
}

// New returns a Scrubber for the given values and for all patterns.
func New(secrets ...Secret) *Scrubber { return Knowledge{Secrets: secrets}.Scrubber() }

// KnownOnly returns a Scrubber for the same values and no patterns. It suits
// data in which a false alarm does harm: binary files, responses, commits.
func (s *Scrubber) KnownOnly() *Scrubber {
	return &Scrubber{known: s.known, traced: s.traced, knownOnly: true}
}

// String returns text without its secrets, and one Finding for each.
func (s *Scrubber) String(text string) (string, []Finding) {
	clean, findings := s.Bytes([]byte(text))
	if len(findings) == 0 {
		return text, nil
	}
	return string(clean), findings
}

// Bytes is like String. It never changes data, and returns data itself when
// there is nothing to hide.
func (s *Scrubber) Bytes(data []byte) ([]byte, []Finding) {
	if len(data) == 0 {
		return data, nil
	}
	w := s.Writer(nil)
	return w.scrub(data, true), w.found
}

// Blank returns data with stars in place of its known values, byte for byte, for
// text whose offsets must stay true.
func (s *Scrubber) Blank(data []byte) []byte {
	w := s.KnownOnly().Writer(nil)
	for i := range w.passes {
		w.passes[i].blank = true
	}
	return w.scrub(data, true)
}

// Markers returns each marker in text. One that is written to a file takes the
// place of the value that it stands for.
func Markers(text string) (found []string) {
	for {
		_, rest, ok := strings.Cut(text, markerPrefix)
		if !ok {
			return found
		}
		text = strings.TrimLeftFunc(rest, isNameRune)
		if name := rest[:len(rest)-len(text)]; name != "" && strings.HasPrefix(text, "]") {
			found = append(found, markerPrefix+name+"]")
		}
	}
}

// HasMarker reports whether text holds a marker.
func HasMarker(text string) bool { return len(Markers(text)) > 0 }

// Unmark returns text with something else in place of each marker.
func Unmark(text, instead string) string {
	for _, m := range unique(Markers(text)) {
		text = strings.ReplaceAll(text, m, instead)
	}
	return text
}

// marker needs no escaping in JSON and holds no space, whatever the name.
func marker(name string) string {
	name = strings.Map(func(r rune) rune {
		if isNameRune(r) {
			return r
		}
		return '-'
	}, name)
	if name == "" {
		name = "secret"
	}
	return markerPrefix + name[:min(len(name), maxNameLength)] + "]"
}

func isNameRune(r rune) bool { return r < 128 && dotted.has(int(r)) }

// fingerprint is short so that it cannot confirm a guess among billions.
func fingerprint(value []byte) string {
	sum := sha256.Sum256(value)
	return hex.EncodeToString(sum[:4])
}

// findings holds each Finding once. Precautions get only half of the room, so
// that a flood of them does not crowd out a key that needs rotating.
type findings []Finding

func (f *findings) add(finding Finding) {
	limit := maxFindings / 2
	if finding.Certain {
		limit = maxFindings
	}
	if (finding.Known || len(*f) < limit) && !slices.Contains(*f, finding) {
		*f = append(*f, finding)
	}
}
