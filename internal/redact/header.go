package redact

import (
	"slices"
	"strings"
)

// matchHeader hides the credentials in a header, and leaves their scheme.
func matchHeader(c *cursor, _ []byte) (hit, bool) {
	b, ok := readBinding(c)
	if !ok {
		return hit{}, false
	}
	if !b.listed && c.acceptAny("Digest ", "OAuth ", "AWS4-HMAC-SHA256 ", "Signature ") != "" {
		return matchParameters(c)
	}
	hasScheme := acceptScheme(c)
	h := hit{start: c.pos, name: headerName, chars: bareValue}
	value := string(c.span(bareValue, maxValue))
	switch {
	case !isLiteral(value, b.quoted || hasScheme), isScheme(value), b.listed && (!b.quoted || !hasScheme):
		return h, false
	case hasScheme:
		// Prose goes on after a plain word: "Bearer tokens expire".
		return h, !smalls.all(value) || len(value) >= minRandom || !c.sees(" ")
	case mixed(value):
		return h, len(value) >= minAssigned
	}
	// Only a header line or a whole string tells a word from a variable.
	ends := c.peek() == endOfText || c.sees("\r", "\n", `\`, `"`, "'")
	variable := !b.quoted && identifier.all(value) && smalls[value[0]] && !smalls.all(value)
	return h, len(value) >= minAssigned && ends && !variable
}

func isScheme(word string) bool {
	return slices.Contains([]string{
		"bearer", "basic", "token", "bot", "apikey", "api-key", "key", "negotiate", "ntlm", "ssws", "dpop", "jwt", "splunk",
	}, strings.ToLower(word))
}

// acceptScheme passes a well-known scheme, or any word before a random value.
func acceptScheme(c *cursor) bool {
	start := c.pos
	word := string(c.span(dashed, maxPadding))
	if word != "" && len(c.span(blanks, maxPadding)) > 0 {
		after := c.pos
		value := string(c.span(bareValue, maxValue))
		if c.pos = after; isScheme(word) || !digits.any(word) && len(word) < minRandom && len(value) >= minRandom && mixed(value) {
			return true
		}
	}
	c.pos = start
	return false
}

// matchParameters reads credentials such as: username="a", response="b".
func matchParameters(c *cursor) (hit, bool) {
	h := hit{start: c.pos, name: headerName, chars: quotedValue}
	for c.pos-h.start < maxValue {
		c.span(quotedValue, maxValue)
		end := c.pos
		quote := c.acceptAny(`"`, `\"`)
		if quote == "" || c.text[end-1] != '=' || c.sees(",", ":", "}", "]", " ") {
			c.pos = end
			break
		}
		if c.span(quotedValue, maxValue); !c.accept(quote) {
			c.pos = end
			break
		}
	}
	value := string(c.text[h.start:c.pos])
	return h, mixed(value) && isLiteral(value, true)
}
