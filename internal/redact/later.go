package redact

import (
	"bytes"
	"strings"
)

// laterValue returns the rule that awaits a name's value, if that stands further
// on and not at the cursor. Whole says that the name fills a string or a line.
func laterValue(c *cursor, b binding, before []byte, whole bool) func(site) *hit {
	switch bare := b.quote == ""; {
	case whole && !b.assigns() && labelsName(before):
		return pairValue
	case b.operator == ":" && bare && c.sees("|", ">", `\u003e`):
		return func(s site) *hit { return nextLineValue(s, setting) }
	case b.operator == ">" && seesLineEnd(c):
		return func(s site) *hit { return nextLineValue(s, program).when(s.follows("<")) }
	case b.operator == ":" && bare && seesLineEnd(c):
		return func(s site) *hit { return nextLineValue(s, program).when(!s.inSentence()) }
	case bare && (b.operator == ":" || b.operator == " " && whole) && c.sees("{") && seesFields(c):
		return fieldValueOf
	case bare && b.operator == " " && inTag(before):
		return elementValue
	}
	return nil
}

func seesLineEnd(c *cursor) bool { return c.sees("\r", "\n", `\r`, `\n`) }

// seesFields tells the brace of an object from that of a template.
func seesFields(c *cursor) bool {
	start := c.pos
	c.pos++
	passBlanks(c)
	found := seesLineEnd(c) || c.sees(`"`, `\"`, "value", "default")
	c.pos = start
	return found
}

var tagName = oneOf(alnumChars + "_-.:")

func inTag(before []byte) bool {
	lead := tagName.trimEnd(before)
	return bytes.HasSuffix(lead, []byte("<")) || bytes.HasPrefix(before[max(len(lead)-1, 0):], []byte(`\u003c`))
}

// labelsName reports whether before ends as `name: DB_` and `<key>db.` do.
func labelsName(before []byte) bool {
	front := dotted.trimEnd(before)
	label := labelGap.trimEnd(front)
	// A long name may have pushed its label out of sight.
	if len(before) == lookBehind && len(label) < len("name") && len(front) < lookBehind/2 {
		return true
	}
	isLabel := func(word string) bool { return bytes.EqualFold(label[max(len(label)-len(word), 0):], []byte(word)) }
	return len(label) > 0 && labelEnd[label[len(label)-1]] && (isLabel("name") || isLabel("key")) &&
		bytes.ContainsAny(front[len(label):], `:=>\`)
}

var labelGap, labelEnd = oneOf(` "'\:=>`), oneOf("eyEY")

// pairValue awaits the second half of a pair: `name: DB_PASS`, then `value: x`.
func pairValue(s site) *hit {
	until := []string{"value", "Value", "string", "name:", "name=", "name =", `name"`, `name\"`, "<name", "<key", "}", "/>"}
	return &hit{followUp: &followUp{s.matchValueField, until, 1}}
}

// elementValue awaits the value attribute or the text of `<password type="x">`.
func elementValue(s site) *hit {
	return &hit{followUp: &followUp{s.matchValueField, []string{"value", ">", `\u003e`}, 0}}
}

// fieldValueOf awaits the value in `"password": {"value": x}`, and the default of
// a Terraform variable.
func fieldValueOf(s site) *hit {
	return &hit{followUp: &followUp{s.matchValueField, []string{"value", "default", "}"}, 4}}
}

func (s site) matchValueField(c *cursor, before []byte) *hit {
	s.lead = ""
	switch {
	case c.sees(">", `\u003e`) && hasSuffix(lineBefore(before), `"`), c.accept("string") && hasSuffix(lineBefore(before), "<"):
	case (c.match("value", true) || c.accept("default")) && startsWord(before):
	default:
		return nil
	}
	b, ok := readBinding(c)
	if b.operator == ">" {
		s.lead = "<"
	} else if !ok || !b.assigns() {
		return nil
	}
	return s.matchValue(c, b)
}

// nextLineValue awaits a value that has the next line to itself, as after YAML's
// `password: |`.
func nextLineValue(s site, f form) *hit {
	match := func(c *cursor, before []byte) *hit {
		if !bytes.HasSuffix(before, []byte("  ")) && !bytes.HasSuffix(before, []byte("\t")) || c.sees(" ", "#", "//", "<", `\u003c`) {
			return nil
		}
		quote := c.acceptAny(`"`, `\"`)
		h := &hit{start: c.pos, name: assignedName, chars: shellValue}
		value := string(passText(c, shellValue, maxValue))
		end := c.pos
		isAlone := quote == "" && !strings.Contains(value, ":") || quote != "" && c.accept(quote) && !c.sees(":")
		if quote != "" {
			c.acceptAny(",", "}")
		}
		isAlone = isAlone && (c.peek() == endOfText || seesLineEnd(c) || c.sees(`"`))
		c.pos = end
		isWhole := quote != "" || !hasSuffix(value, ",", ";")
		return h.when(isAlone && len(value) >= minAssigned && isWhole && s.holdsSecret(value, f, quote != ""))
	}
	return &hit{followUp: &followUp{match, nil, 1}}
}

// A followUp is a rule that earlier text has put in force for a while, as the
// word mysql does for -p. It is tried at every position. Looking ahead from the
// earlier text instead would hold back a finished line.
type followUp struct {
	match func(c *cursor, before []byte) *hit
	until []string // the last text at which it is tried
	lines int      // how many ends of lines it outlasts
}

// step tries the followUp at the cursor, and returns what remains of it.
func (s *followUp) step(c *cursor, before []byte) (h *hit, rest *followUp) {
	switch rest = s; {
	case c.sees("\\\n", "\\\r", `\\\n`, `\\\r`) && !bytes.HasSuffix(before, []byte(`\`)):
		rest = &followUp{s.match, s.until, s.lines + 1} // the shell goes on in the next line
	case c.sees("\n", `\n`):
		rest = &followUp{s.match, s.until, s.lines - 1}
	}
	if rest.lines < 0 || c.sees(s.until...) {
		rest = nil
	}
	return s.match(c, before), rest
}
