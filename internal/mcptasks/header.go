package mcptasks

import (
	"encoding/base64"
	"strings"
)

// NameHeader repeats a request's task ID or tool name, for proxies to route by.
// The SDK knows it only for tools, and only unwrapped.
const NameHeader = "Mcp-Name"

const wrapStart, wrapEnd = "=?base64?", "?="

// EncodeHeader wraps a value that a header could not carry as it is.
func EncodeHeader(value string) string {
	plain := !strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' })
	if plain && value == strings.TrimSpace(value) && (!strings.HasPrefix(value, wrapStart) || !strings.HasSuffix(value, wrapEnd)) {
		return value
	}
	return wrapStart + base64.StdEncoding.EncodeToString([]byte(value)) + wrapEnd
}

// DecodeHeader undoes [EncodeHeader]. A broken wrapping gives "".
func DecodeHeader(value string) string {
	inner, opened := strings.CutPrefix(value, wrapStart)
	inner, closed := strings.CutSuffix(inner, wrapEnd)
	if !opened || !closed {
		return value
	}
	decoded, err := base64.StdEncoding.DecodeString(inner)
	if err != nil {
		return ""
	}
	return string(decoded)
}
