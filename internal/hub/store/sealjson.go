package store

import (
	"encoding/json"
	"strings"

	"earshot/internal/redact"
)

// sealedMember opens an object of [Tx.SealJSON] that has a sealed original.
const sealedMember = `{"sealed":`

// SealJSON returns a JSON object as it is, unless it holds a secret. Then it comes
// back redacted, with the sealed original as the further member "sealed".
func (tx *Tx) SealJSON(object string) (string, error) {
	if !strings.HasPrefix(object, `{"`) || strings.HasPrefix(object, sealedMember) {
		return object, nil
	}
	clean := redactJSON(tx.db.secrets.Scrubber(), object)
	if clean == object {
		return object, nil
	}
	sealed, err := tx.Seal(object)
	return sealedMember + `"` + sealed + `",` + clean[1:], err
}

// SealedIn returns the sealed original in an object of [Tx.SealJSON], or "".
func SealedIn(object string) string {
	rest, found := strings.CutPrefix(object, sealedMember+`"`)
	if !found {
		return ""
	}
	sealed, _, _ := strings.Cut(rest, `"`)
	return sealed
}

// redactJSON looks at each string as it reads without escapes, which may be JSON
// again, and then at the whole, where a member's name can give its value away.
func redactJSON(scrubber *redact.Scrubber, text string) string {
	if !strings.HasPrefix(text, "{") || !json.Valid([]byte(text)) {
		clean, _ := scrubber.String(text)
		return clean
	}
	var out strings.Builder
	for {
		start := strings.IndexByte(text, '"')
		if start < 0 {
			break
		}
		end := start + 1
		for ; text[end] != '"'; end++ {
			if text[end] == '\\' {
				end++
			}
		}
		literal, value := []byte(text[start:end+1]), ""
		_ = json.Unmarshal(literal, &value) // the whole is valid
		if clean := redactJSON(scrubber, value); clean != value {
			literal, _ = json.Marshal(clean)
		}
		out.WriteString(text[:start])
		out.Write(literal)
		text = text[end+1:]
	}
	out.WriteString(text)
	if whole, _ := scrubber.String(out.String()); json.Valid([]byte(whole)) {
		return whole
	}
	return out.String()
}
