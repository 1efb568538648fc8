package modeltest

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
)

// Bodies are read as plain JSON values, so that a null, a missing field and an
// unknown one can be told apart.
type object = map[string]any

func as[T any](value any) T {
	typed, _ := value.(T)
	return typed
}

func is[T any](value any) bool {
	_, ok := value.(T)
	return ok
}

func str(value any) string { return as[string](value) }
func obj(value any) object { return as[object](value) }
func list(value any) []any { return as[[]any](value) }

func has(o object, field string) bool {
	_, ok := o[field]
	return ok
}

// canonical is the JSON of a value, with its keys in order.
func canonical(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// unknown returns a field of o that is not among the space-separated names.
func unknown(o object, names string) string {
	known := strings.Fields(names)
	for _, field := range slices.Sorted(maps.Keys(o)) {
		if !slices.Contains(known, field) {
			return field
		}
	}
	return ""
}

// plain is the text of content that is a string or a list of parts.
func plain(content any) string {
	text := str(content)
	for _, part := range list(content) {
		text += str(obj(part)["text"])
	}
	return text
}

// identifier reports whether text is 1 to limit letters, digits, "_" and "-".
func identifier(text string, limit int) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	return text != "" && len(text) <= limit && strings.Trim(text, allowed) == ""
}

func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:8])
}

func writeJSON(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, canonical(body))
}
