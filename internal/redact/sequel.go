package redact

import (
	"bytes"
	"strings"
)

// A sequel is a rule that earlier text has put in force for a while, as the
// word mysql does for -p. It is tried at every position. Looking ahead from the
// earlier text instead would hold back a finished line.
type sequel struct {
	match func(c *cursor, before []byte) *hit
	until []string // the last text at which it is tried
	lines int      // how many ends of lines it outlasts
}

// step tries the sequel at the cursor, and returns what remains of it.
func (s *sequel) step(c *cursor, before []byte) (h *hit, rest *sequel) {
	switch rest = s; {
	case c.sees("\\\n", "\\\r", `\\\n`, `\\\r`) && !bytes.HasSuffix(before, []byte(`\`)):
		rest = &sequel{s.match, s.until, s.lines + 1} // the shell goes on in the next line
	case c.sees("\n", `\n`):
		rest = &sequel{s.match, s.until, s.lines - 1}
	}
	if rest.lines < 0 || c.sees(s.until...) {
		rest = nil
	}
	return s.match(c, before), rest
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
	return len(label) > 0 && labelEnd[label[len(label)-1]] && (isLabel("name") || isLabel("key")) && bytes.ContainsAny(front[len(label):], `:=>\`)
}

var labelGap, labelEnd = oneOf(` "'\:=>`), oneOf("eyEY")

// pairValue awaits the second half of a pair: `name: DB_PASS`, then `value: x`.
func pairValue(s site) *hit {
	s.lead = ""
	match := func(c *cursor, before []byte) *hit {
		lead := func() string { return lineBefore(before) }
		switch {
		case c.sees(">", `\u003e`) && hasSuffix(lead(), `"`), c.accept("string") && hasSuffix(lead(), "<"):
		case c.match("value", true) && startsWord(before):
		default:
			return nil
		}
		b, ok := readBinding(c)
		if b.operator == ">" {
			return site{s.name, s.kind, "<"}.matchValue(c, b)
		}
		if !ok || !b.assigns() {
			return nil
		}
		return s.matchValue(c, b)
	}
	until := []string{"value", "Value", "string", "name:", "name=", "name =", `name"`, `name\"`, "<name", "<key", "}", "/>"}
	return &hit{sequel: &sequel{match, until, 1}}
}

// blockValue awaits the line after YAML's `password: |`.
func blockValue(s site) *hit {
	match := func(c *cursor, before []byte) *hit {
		if !bytes.HasSuffix(before, []byte("  ")) || !shellValue.has(c.peek()) {
			return nil
		}
		h := &hit{start: c.pos, name: assignedName, chars: shellValue}
		value := string(passText(c, shellValue, maxValue))
		return h.when(len(value) >= minAssigned && endsLine(c) && s.holdsSecret(value, program, false))
	}
	return &hit{sequel: &sequel{match, nil, 1}}
}

// matchNetrcMachine starts after "machine ".
func matchNetrcMachine(c *cursor, _ []byte) *hit {
	host := string(c.span(dotted, maxValue))
	isHost := strings.Contains(strings.Trim(host, "."), ".") || host == "localhost"
	return netrcEntry().when(isHost && (endsLine(c) || c.sees(" password ")) || host != "" && c.sees(" login "))
}

func netrcEntry() *hit {
	return &hit{sequel: &sequel{func(c *cursor, _ []byte) *hit {
		if !c.accept("password") || !passBlanks(c) {
			return nil
		}
		return matchArgument(c)
	}, []string{"password"}, 3}}
}
