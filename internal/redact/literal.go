package redact

import (
	"slices"
	"strings"
)

// isLiteral tells a value from what stands in for one: a variable, a template,
// a call, a path, a reference, a placeholder or a mask.
func isLiteral(value string, quoted bool) bool {
	if value == "" || strings.Contains(value, markerPrefix) {
		return false
	}
	hasPrefix := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(value, prefix) })
	}
	first, last := value[0], value[len(value)-1]
	switch {
	case !alphanumeric.any(value),
		first == '$' && !hasPrefix("$2a$", "$2b$", "$2y$", "$argon2"),
		hasPrefix("{", "<", "[", "(", "#{", "***", "...", "…", "./", "../", "~/", "env:", "file:", "vault:", "op://", placeholderPrefix),
		strings.Contains(value, "${") || strings.Contains(value, "{{") || strings.HasSuffix(value, "..."),
		first == '%' && (len(value) < minAssigned || last == '%' || value[1] == '('),
		first == '/' && (!capitals.any(value) || !digits.any(value)),
		first == last && (first == '+' || first == '.'),
		!quoted && isCall(value):
		return false
	}
	return !isCodeName(value, quoted)
}

// isCall recognises the start of getKey(), keys[0] and Key{}.
func isCall(value string) bool {
	i := strings.IndexAny(value, "([{")
	return i >= 0 && (digits.count(value[:i]) <= 2 || isCodeName(value[:i], false))
}

// isCodeName recognises names such as OTHER_KEY, settings.key and undefined.
func isCodeName(value string, quoted bool) bool {
	switch strings.ToLower(value) {
	case "undefined", "string", "required", "optional", "token", "key", "password", "pass", "redacted":
		return true
	}
	if identifier.all(value) && !smalls.any(value) && strings.Contains(value, "_") {
		return true
	}
	object, field, ok := strings.Cut(value, ".")
	isObject := letters.all(object) || identifier.all(object) && smalls[object[0]] && !capitals.any(object) && len(object) < minRandom
	return ok && !quoted && isObject && dotted.all(field) && digits.count(field) <= len("25519")
}
