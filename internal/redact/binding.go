package redact

import (
	"bytes"
	"strings"
)

var (
	bareValue   = printableBut(" \"'`\\&;,)]}<>|")
	fieldValue  = printableBut(" \"'`\\&;,<")
	shellValue  = printableBut(" \"'`\\")
	stringValue = printableBut("\"\\")
	quotedValue = printableBut("\"'`\\")
	elementText = printableBut("\"\\<")
	bracedValue = printableBut("\"'`\\}")
	fieldName   = oneOf(alnumChars + "_-. ")
)

// A binding is what stands between a name and its value.
type binding struct {
	operator string // one of = : :- || , ( > or a space
	tight    bool   // no blanks surround the operator
	quote    string // what opens the value, if it is a string
}

func (b binding) assigns() bool { return b.operator == "=" || b.operator == ":" }

func acceptQuote(c *cursor) string { return c.acceptAny(`"`, `'`, "`", `\"`, `\\\"`) }

// passBlanks also passes the tabs of text inside JSON.
func passBlanks(c *cursor) bool {
	start := c.pos
	for c.span(blanks, maxPadding); c.pos-start < maxPadding && c.peek() == '\\' && c.accept(`\t`); {
		c.span(blanks, maxPadding)
	}
	return c.pos > start
}

// readBinding passes from the end of a name to the start of its value.
func readBinding(c *cursor) (b binding, ok bool) {
	quotedName := acceptQuote(c) != ""
	if quotedName {
		c.accept("]")
	} else {
		passType(c)
	}
	spaced := passBlanks(c)
	if quotedName && letters.has(c.peek()) {
		return b, false
	}
	switch b.operator = c.acceptAny("==", "::", ":-", ":=", "?=", "=>", `=\u003e`, "=", ":", ",", "(", ">", `\u003e`, "||", "??"); b.operator {
	case "==", "::":
		return b, false
	case ":=", "?=", "=>", `=\u003e`:
		b.operator, spaced = "=", true
	case ":-":
		// Outside ${NAME:-default}, the dash belongs to the value.
		if !inBraces(c) {
			b.operator, c.pos = ":", c.pos-1
		}
	case "??":
		b.operator = "||"
	case ">", `\u003e`:
		b.operator, b.quote = ">", ">"
		c.acceptAny("<![CDATA[", `\u003c![CDATA[`)
		return b, !spaced
	case "":
		if b.operator = " "; !spaced {
			return b, false
		}
	}
	b.tight = !passBlanks(c) && !spaced
	if b.operator == ":" && !b.tight {
		passYAMLProperty(c)
	}
	if triple := c.acceptAny(`"""`, `\"\"\"`, "'''"); triple != "" {
		c.pos -= len(triple) / 3
	}
	if c.sees(`["`, `[\"`, "['", `[]string{"`, "[Bearer ", "[Basic ", `b"`, "b'", `@"`) {
		c.acceptAny("[]string{", "[", "b", "@")
	}
	b.quote = acceptQuote(c)
	// A quote may be the end of the string that holds the name.
	return b, (b.quote != "" || !quotedName) && !c.sees(",", ":", "}", "]", " ")
}

// passType passes the type in a declaration such as `password: string = "x"`.
func passType(c *cursor) {
	start := c.pos
	if c.acceptAny(": ", " ") == "" || c.acceptAny("string", "String", "str", "&str") == "" || !c.sees(" =", "=") {
		c.pos = start
	}
}

func inBraces(c *cursor) bool {
	start := c.pos
	c.span(bracedValue, maxPadding)
	found := c.sees("}", `"`, "'", `\`) || c.pos-start == maxPadding
	c.pos = start
	return found
}

// passYAMLProperty passes an anchor or a tag that stands before a value.
func passYAMLProperty(c *cursor) {
	start := c.pos
	if c.acceptAny("&", `\u0026`, "!!") == "" || len(c.span(dashed, maxPadding)) == 0 || !passBlanks(c) || c.sees("#") {
		c.pos = start
	}
}

// passText is like span, and also passes the & of text that Go put in JSON.
func passText(c *cursor, set *charset, limit int) []byte {
	start := c.pos
	for c.span(set, limit); c.pos-start < limit && c.accept(`\u0026`); {
		c.span(set, limit-(c.pos-start))
	}
	return c.text[start:c.pos]
}

// passString passes a value up to its closing quote or tag, and returns what it
// is made of.
func passString(c *cursor, quote string) (chars *charset, closed bool) {
	start := c.pos
	switch quote {
	case ">":
		text := passText(c, elementText, maxValue)
		closed = c.sees("</", `\u003c/`, `\u003e`)
		if size := bytes.Index(text, []byte("]]")); size >= 0 && closed {
			c.pos = start + size
		}
		return elementText, closed || len(text) >= maxValue
	case `"`:
		for c.span(stringValue, maxValue); c.pos-start < maxValue && c.sees(`\`); c.span(stringValue, maxValue) {
			skipCharacter(c)
			if c.text[c.pos-1] == '\n' {
				c.pos--
				break
			}
		}
		return stringValue, c.sees(`"`) || c.pos-start >= maxValue
	}
	passText(c, quotedValue, maxValue)
	return quotedValue, c.sees(`"`, `'`, "`", `\`) || c.pos-start >= maxValue
}

// passField passes a value without quotes. A password may hold any punctuation,
// so a separator ends it only if it is one of enders, or another field follows.
func passField(c *cursor, enders string) {
	start := c.pos
	for c.span(fieldValue, maxValue); c.pos-start < maxValue; c.span(fieldValue, maxValue) {
		end := c.pos
		separator := c.acceptAny("&amp;", "&", `\u0026`, ";", ",", "<", `\u003c`)
		ends := separator == "" || strings.Contains(enders, strings.Replace(separator, `\u0026`, "&", 1)[:1])
		if ends || c.sees("/") || seesField(c, separator) {
			c.pos = end
			break
		}
	}
	if c.pos-start < maxValue {
		c.pos = start + len(bytes.TrimRight(c.text[start:c.pos], ",;)]}"))
	}
}

func seesField(c *cursor, separator string) bool {
	start, name := c.pos, dotted
	if separator == ";" {
		name = fieldName // as in User ID=sa
	}
	found := len(c.span(name, maxPadding)) > 0 && c.sees("=", ":")
	c.pos = start
	return found
}

// endsLine reports whether only a comment follows on this line, or in the
// string that holds it.
func endsLine(c *cursor) bool {
	start := c.pos
	ends := c.sees(`"`, "'", "`") || passBlanks(c) && c.sees("#", ";", `\`) || c.peek() == endOfText || c.sees("\r", "\n", `\r`, `\n`)
	c.pos = start
	return ends
}
