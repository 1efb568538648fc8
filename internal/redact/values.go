package redact

import "slices"

// Values returns each value that the patterns find in text, once, as it is
// written there and under the pattern's name. Private keys are left out.
func Values(text []byte) []Secret {
	var values []Secret
	scanner := &patternScanner{collect: func(value Secret) { values = append(values, value) }}
	p := pass{scanner: scanner, found: new(findings), floor: -1}
	p.run(text, true)

	seen := map[string]bool{}
	return slices.DeleteFunc(values, func(s Secret) bool {
		repeated := seen[s.Value]
		seen[s.Value] = true
		return repeated
	})
}
