package textfile

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"earshot/internal/redact"
)

// maxSearched bounds the values for which a changed file is searched.
const maxSearched = 1000

// AddedMarker returns a marker that a text has more often after a change. Those
// that it had, as a manual or a test may, are mere text.
func AddedMarker(before, after string) string {
	had := map[string]int{}
	for _, marker := range redact.Markers(before) {
		had[marker]++
	}
	for _, marker := range redact.Markers(after) {
		if had[marker]--; had[marker] < 0 {
			return marker
		}
	}
	return ""
}

// MarkerAdvice says what to do in place of writing a marker.
func MarkerAdvice(marker string) string {
	return marker + " only stands for a value that you cannot see; have the code read the value from the environment, " +
		"or move its lines with a command such as sed or git mv"
}

// valuesFor returns what puts the values of shown[from:to] in place of their markers in text. A
// marker that stands for several may only be on a line that is unchanged, and like no other.
func (v *view) valuesFor(from, to int, text string) (*strings.Replacer, error) {
	old := v.shown[from:to]
	if marker := AddedMarker(old, text); marker != "" {
		return nil, errors.New(MarkerAdvice(marker))
	}
	values, counts, unclear := map[string]string{}, map[string]int{}, map[string]bool{}
	for _, secret := range v.secretsIn(from, to) {
		marker, value := v.shown[secret.from:secret.to], v.text[secret.start:secret.end]
		unclear[marker] = unclear[marker] || counts[marker] > 0 && values[marker] != value
		values[marker] = value
		counts[marker]++
	}
	var pairs []string
	lines := v.linesIn(from, to)
	// Markers that touch are one secret, and go before each of them alone.
	for _, marker := range slices.SortedFunc(maps.Keys(values), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		pairs = append(pairs, marker, values[marker])
		if !unclear[marker] && strings.Count(old, marker) == counts[marker] {
			continue
		}
		for line := range strings.Lines(text) {
			if strings.Contains(line, marker) && len(lines[line]) != 1 {
				return nil, errors.New("the redaction marker " + marker + " stands for several values there, and it is not clear which goes where; " +
					"use edit_file with smaller edits that have one of them at most")
			}
		}
	}
	return strings.NewReplacer(pairs...), nil
}

// checkSecrets refuses a change that writes a marker, or after which a value that it keeps would be shown.
func (f *File) checkSecrets(next *File, replacement string) error {
	if marker := AddedMarker(f.text, next.text); marker != "" {
		return errors.New(MarkerAdvice(marker))
	}
	if len(f.secrets) == 0 {
		return nil
	}
	hidden := map[string]bool{}
	for _, secret := range next.secrets {
		hidden[next.text[secret.Start:secret.End]] = true
	}
	gone := slices.DeleteFunc(slices.Clone(f.secrets), func(s redact.Span) bool { return hidden[f.text[s.Start:s.End]] })
	before, after := f.WithoutSecrets(), next.WithoutSecrets()
	for _, secret := range gone[:min(len(gone), maxSearched)] {
		if value := f.text[secret.Start:secret.End]; strings.Contains(after, value) &&
			!strings.Contains(before, value) && !strings.Contains(replacement, value) {
			return errors.New("the value behind " + secret.Shown + " would no longer be known as a secret; " +
				"keep the words that mark it as one, or have the code read it from the environment")
		}
	}
	return nil
}

// spelledOut returns the secrets as they are to one who has written them: each
// that old quotes whole is shown as itself, unless it is one of the user's keys.
func (f *File) spelledOut(old string) []redact.Span {
	secrets := slices.Clone(f.secrets)
	for i, secret := range secrets {
		if value := f.text[secret.Start:secret.End]; strings.Contains(old, value) {
			if _, known := f.scrubber.KnownOnly().String(value); len(known) == 0 {
				secrets[i].Shown = value
			}
		}
	}
	return secrets
}
