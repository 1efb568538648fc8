package redact

import (
	"bytes"
	"slices"
	"strings"
)

// These rules know a secret by where it stands. None of their values takes in a
// lone quote or a backslash, so JSON stays valid around the marker.

const (
	assignedName    = "assigned secret"
	headerName      = "authorization"
	urlPasswordName = "URL password"

	minAssigned = 6
	minRandom   = 16
	maxPadding  = 40
	// Cloud registries use whole signed tokens as passwords.
	maxUserinfo = 4096
)

var (
	bareValue   = printableBut(" \"'`\\&;,)]}<>|")
	shellValue  = printableBut(" \"'`\\")
	stringValue = printableBut("\"\\")
	quotedValue = printableBut("\"'`\\")
	urlUser     = printableBut(" \"'`\\/?#:[]<>")
	urlPassword = printableBut(" \"'`\\/?<>")
)

func contextRules() []rule {
	rules := []rule{{anchor: "://", then: printableBut("/"), match: matchURLPassword}, {anchor: `:\/\/`, match: matchURLPassword}}
	for _, suffix := range []string{"_key", "_token", "_secret", "_password", "_apikey", "_authtoken"} {
		rules = append(rules, rule{anchor: suffix, fold: true, match: func(c *cursor, before []byte) (hit, bool) {
			return matchAssignment(c, lastWord(before), string(c.text[c.pos-len(suffix):c.pos]))
		}})
	}
	for _, header := range []string{"authorization", "api-key", "auth-token", "private-token", "gitlab-token", "security-token"} {
		rules = append(rules, rule{anchor: header, fold: true, match: matchHeader})
	}
	return rules
}

func lastWord(text []byte) string {
	start := len(text)
	for start > 0 && alphanumeric[text[start-1]] {
		start--
	}
	return strings.ToLower(string(text[start:]))
}

// A binding is what stands between a name and its value.
type binding struct {
	quoted bool // the value is a string
	tight  bool // NAME=value, as in a shell
	listed bool // "name", "value", as in a call
	quote  string
}

func acceptQuote(c *cursor) string { return c.acceptAny(`"`, `'`, "`", `\"`) }

// readBinding passes from the end of a name to the start of its value.
func readBinding(c *cursor) (b binding, ok bool) {
	start := c.pos
	quotedName := acceptQuote(c) != ""
	if quotedName {
		c.accept("]")
	}
	c.acceptAny(": string", ": str", ": &str", " string")
	c.span(blanks, maxPadding)
	operator := c.acceptAny("==", "::", ":-", ":=", "=>", "=", ":", ",")
	if operator == "" || operator == "==" || operator == "::" || operator == ":-" {
		return b, false
	}
	c.span(blanks, maxPadding)
	b.tight, b.listed = operator == "=" && c.pos == start+1, operator == ","
	if c.sees(`["`, `[\"`, "['", `[]string{"`, "[Bearer ", "[Basic ") {
		c.acceptAny("[]string{", "[")
	}
	b.quote = acceptQuote(c)
	b.quoted = b.quote != ""
	// A quote may be the end of the string that holds the name.
	return b, (b.quoted || !quotedName) && !c.sees(",", ":", "}", "]", " ")
}

func matchAssignment(c *cursor, qualifier, suffix string) (hit, bool) {
	b, ok := readBinding(c)
	if !ok || b.listed || namesPublicValue(qualifier) {
		return hit{}, false
	}
	h := hit{start: c.pos, name: assignedName}
	h.chars = passValue(c, b, b.tight && !smalls.any(suffix))
	value := string(c.text[h.start:c.pos])
	if len(value) < minAssigned || !isLiteral(value, b.quoted) || strings.HasPrefix(value, "-----") {
		return h, false
	}
	oneWord := !strings.Contains(value, " ")
	// Programs have many keys that are not secret: of maps, rows and settings.
	anyKey := strings.EqualFold(suffix, "_key") && !namesSecretKey(qualifier)
	switch {
	case smalls.any(suffix):
		return h, !anyKey && oneWord && mixed(value) && (len(value) >= minRandom || suffix == "_password" && b.quoted)
	case b.tight:
		return h, true
	case b.quoted:
		return h, oneWord && (!anyKey || mixed(value))
	}
	return h, mixed(value) && !strings.HasPrefix(value, "0x")
}

// passValue passes an assigned value, and returns what it is made of.
func passValue(c *cursor, b binding, inShell bool) *charset {
	start := c.pos
	switch {
	case b.quote == `"`:
		for c.span(stringValue, maxValue); c.pos-start < maxValue && c.sees(`\`); c.span(stringValue, maxValue) {
			skipCharacter(c)
			if c.text[c.pos-1] == '\n' {
				c.pos--
				break
			}
		}
		return stringValue
	case b.quoted:
		c.span(quotedValue, maxValue)
		return quotedValue
	case inShell:
		// A password in a .env file may hold any punctuation.
		value := string(c.span(shellValue, maxValue))
		if len(value) < maxValue {
			value = strings.TrimRight(value, ",;)]}")
		}
		if c.pos = start + len(value); isLiteral(value, false) {
			return shellValue
		}
		c.pos = start
	}
	c.span(bareValue, maxValue)
	return bareValue
}

func namesPublicValue(qualifier string) bool {
	return slices.Contains([]string{
		"public", "pub", "publishable", "cache", "idempotency", "primary", "foreign", "sort", "partition",
		"page", "next", "continuation",
	}, qualifier)
}

func namesSecretKey(qualifier string) bool {
	return slices.Contains([]string{"api", "secret", "access", "private", "signing", "encryption", "master", "auth"}, qualifier)
}

func matchURLPassword(c *cursor, _ []byte) (hit, bool) {
	// The user may be a known value that has been hidden already.
	if c.accept(markerPrefix) {
		c.span(dotted, maxNameLength)
		c.accept("]")
	}
	if c.span(urlUser, maxUserinfo); !c.accept(":") {
		return hit{}, false
	}
	h := hit{start: c.pos, name: urlPasswordName}
	// A password may hold an @ itself, so the host starts at the last one.
	size := bytes.LastIndexByte(c.span(urlPassword, maxUserinfo), '@')
	if size < 0 {
		return h, false
	}
	c.pos = h.start + size
	return h, isLiteral(string(c.text[h.start:c.pos]), true)
}
