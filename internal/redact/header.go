package redact

import (
	"slices"
	"strings"
)

// matchHeader hides the credentials in a header, and leaves their scheme.
func matchHeader(c *cursor, _ []byte) *hit {
	b, ok := readBinding(c)
	if !ok || b.operator == ">" {
		return nil
	}
	if b.assigns() && c.acceptAny("Digest ", "OAuth ", "AWS4-HMAC-SHA256 ", "Signature ") != "" {
		return matchParameters(c)
	}
	hasScheme, quoted := acceptScheme(c), b.quote != ""
	h := &hit{start: c.pos, name: headerName, chars: bareValue}
	value := string(c.span(bareValue, maxValue))
	switch {
	case !isLiteral(value, quoted || hasScheme), isScheme(value), !b.assigns() && (!quoted || !hasScheme):
		return nil
	case hasScheme:
		// Prose goes on after a plain word: "Bearer tokens expire".
		return h.when(!smalls.all(value) || len(value) >= minRandom || !c.sees(" "))
	case mixed(value):
		return h.when(len(value) >= minAssigned)
	}
	// Only a header line or a whole string tells a word from a variable.
	ends := c.peek() == endOfText || c.sees("\r", "\n", `\`, `"`, "'")
	return h.when(len(value) >= minAssigned && ends && (isRandom(value) || !isLabel(value, gradeOf(value))))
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
func matchParameters(c *cursor) *hit {
	h := &hit{start: c.pos, name: headerName, chars: quotedValue}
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
	return h.when(mixed(value) && isLiteral(value, true))
}
