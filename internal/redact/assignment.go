package redact

import (
	"bytes"
	"strings"
)

// A site is a secret's name as it stands in the text.
type site struct {
	name string
	kind nameKind
	lead string // what precedes the name on its line, as far back as rules see
}

var (
	afterNoun = oneOf(capitalChars + digitChars + " \t\r\n\"'`\\=:?,(<>]_-.")
	afterName = oneOf(" \t\r\n\"'`\\=:?,(<>]")
	endsLabel = oneOf("\r\n\"'\\,<")
	unescaper = strings.NewReplacer(`\n`, "\n", `\t`, "\t", `\"`, `"`, `\u003c`, "<", `\u003e`, ">", `\u0026`, "&")
)

// matchName starts after a noun such as "pass", which may be part of a name.
func matchName(c *cursor, before []byte) *hit {
	if !passName(c) || isVerdict(c, before) {
		return nil
	}
	rest, whole := c.text[c.from:c.pos], endsLabel.has(c.peek())
	// The name of a form's field, as in user[password].
	if bytes.HasSuffix(before, []byte("[")) {
		c.accept("]")
	}
	b, ok := readBinding(c)
	await := laterValue(c, b, before, whole)
	// Most text that names a secret fails here, before any costly work.
	if await == nil && (!ok || b.quote == "" && !mayBeBareValue(c, b)) {
		return nil
	}
	s := newSite(before, rest)
	if b.operator == "(" && hasSuffix(s.name, "setPassword", "SetPassword", "withPassword", "WithPassword", "set_password") {
		s.kind = passwordName
	}
	switch {
	case s.kind == plainName:
		return nil
	case await != nil:
		return await(s)
	}
	return s.matchValue(c, b)
}

// passName passes the rest of a name, if what follows may lead to a value.
func passName(c *cursor) bool {
	if letters.has(c.peek()) {
		for _, rest := range []string{"word", "wd", "phrase", "code", "entials", "ential", "orization"} {
			if c.match(rest, true) {
				break
			}
		}
	}
	if !afterNoun.has(c.peek()) {
		return false
	}
	c.span(dotted, maxPadding)
	return alphanumeric[c.text[c.pos-1]] && afterName.has(c.peek())
}

func mayBeBareValue(c *cursor, b binding) bool {
	start := c.pos
	isLong := len(passText(c, shellValue, minPassword)) >= minPassword
	c.pos = start
	return b.operator != "," && b.operator != "(" && b.operator != "||" && isLong
}

// isVerdict recognises the PASS of a test runner.
func isVerdict(c *cursor, before []byte) bool {
	return string(c.text[c.from:c.pos]) == "PASS" && (len(before) == 0 || before[len(before)-1] != '_') && c.sees(":", " ") && !c.sees(" =")
}

// newSite takes the name from its noun on, and what stands before that.
func newSite(before, rest []byte) site {
	lead := lineBefore(before)
	front := lead[len(strings.TrimRightFunc(lead, isNameRune)):]
	// grep -C puts file-12- before a line.
	if i := strings.LastIndexByte(front, '-'); i > 0 && digits[front[i-1]] {
		front = front[i+1:]
	}
	s := site{name: front + string(rest), lead: lead[:len(lead)-len(front)]}
	// In a connection string, PWD is not the working directory.
	if s.kind = kindOfName(s.name); strings.EqualFold(s.name, "pwd") && (s.name != "PWD" || s.follows(";")) {
		s.kind = passwordName
	}
	return s
}

// lineBefore stops at a bracket too. Rules do not see past a value that was just
// replaced, so in a second pass they must not see past its marker.
func lineBefore(before []byte) string {
	text := string(before)
	if strings.Contains(text, `\`) {
		text = unescaper.Replace(text)
	}
	if i := strings.LastIndex(text, "\x1b["); i >= 0 {
		text = strings.TrimPrefix(strings.TrimLeft(text[i+2:], digitChars+";"), "m")
	}
	return text[strings.LastIndexAny(text, "\n]")+1:]
}

func (s site) follows(texts ...string) bool { return hasSuffix(s.lead, texts...) }

func (s site) isFlag() bool {
	return strings.HasPrefix(s.name, "-") && s.lead != "" || strings.HasPrefix(s.name, "--")
}

func (s site) isVariable() bool { return !smalls.any(s.name) }

// inSentence reports whether a word stands before the name, as in "bad password".
func (s site) inSentence() bool {
	text, spaced := strings.CutSuffix(s.lead, " ")
	return spaced && len(text) > 1 && letters.all(text[len(text)-2:])
}

// indented overlooks a diff's one column, and the tab after a line's number.
func (s site) indented() bool {
	return s.follows("  ", "\t") && !digits.any(strings.TrimSuffix(s.lead[max(len(s.lead)-2, 0):], "\t"))
}

// matchValue passes the value that b binds to the name, and judges it.
func (s site) matchValue(c *cursor, b binding) *hit {
	h := &hit{start: c.pos, name: assignedName, chars: shellValue}
	closed := true
	switch {
	case b.quote != "":
		h.chars, closed = passString(c, b.quote)
	case s.follows(";") && c.accept("{"):
		// ODBC quotes with braces, and so does a template.
		h.start = c.pos
		value := string(c.span(bracedValue, maxPadding))
		return h.when(len(value) >= minAssigned && c.sees("}") && s.holdsSecret(value, program, false))
	case s.follows(";"):
		passField(c, ";")
	case s.follows("?", "&", "&amp;"):
		passField(c, "&")
	default:
		passField(c, "")
	}
	value := string(c.text[h.start:c.pos])
	if len(value) < minPassword {
		return nil
	}
	f := s.form(c, b)
	return h.when((closed || f == credential) && s.holdsSecret(value, f, b.quote != ""))
}

// A form is how plainly the text around a value is configuration.
type form int

const (
	noForm     form = iota
	mention         // a sentence or a list
	program         // code or a log, where a word is a variable or a message
	setting         // a line of a settings file, or an assigned string
	credential      // NAME=value, a connection string, a password on a command line
)

// form is asked with the cursor after the value.
func (s site) form(c *cursor, b binding) form {
	switch {
	case b.operator == ">":
		return either(s.follows("<", ":"), setting, noForm)
	case b.operator == "(":
		return either(c.sees(b.quote+")") && !strings.HasPrefix(s.name, "get"), program, noForm)
	case b.operator == ",":
		isPair := s.isFlag() || s.follows(`("`, `('`, `( '`, `( "`) && c.sees(b.quote+")", b.quote+" )")
		return either(isPair, program, mention)
	case b.operator == "||":
		return program
	case b.operator == ":" && b.tight &&
		(s.follows("-passin ", "-passout ", "-pass ", "-password ") || s.follows(" /") && s.name == "password"):
		return credential // as OpenSSL and Windows write it
	case b.operator == ":-":
		return either(s.follows("${"), program, noForm)
	case b.operator == " ":
		return s.spacedForm(c, b)
	case s.follows(`? "`, `? '`, "? ", `case "`, "case '", "case "), b.operator == ":" && s.follows("::"):
		return noForm
	case b.operator == "=" && b.tight:
		return s.tightForm(c, b)
	case b.quote != "":
		return setting
	case b.tight && s.follows("/"):
		return noForm // grep's name of a file
	case b.tight, !endsLine(c), s.inSentence(), b.operator == "=" && (s.indented() || s.follows(", ")), hasPrefix(s.name, "self.", "this."):
		return program
	}
	return setting
}

// tightForm judges name=value.
func (s site) tightForm(c *cursor, b binding) form {
	inCall := c.sees(b.quote+",", b.quote+")", b.quote+"}")
	switch {
	case !inCall && (s.isVariable() || s.isFlag() || b.quote == "" && capitals[s.name[0]] && (s.follows(";") || c.sees(";"))):
		return credential
	case inCall && b.quote == "":
		return program
	}
	return setting
}

// spacedForm judges a name and a value with only blanks between them.
func (s site) spacedForm(c *cursor, b binding) form {
	quoted := b.quote != ""
	switch {
	case s.follows("ENV ", "setenv ", "setx ", "set -x ", "set -gx ", "set -Ux "),
		b.quote == "'" && (s.name == "PASSWORD" || s.name == "password" && (s.follows("with ", "encrypted ", "login ") || c.sees("';"))):
		return credential
	case s.isFlag():
		return either(quoted || endsLine(c) || c.sees(" -"), setting, program)
	case b.quote != "`" && quoted && s.kind == passwordName && strings.TrimSpace(s.lead) == "":
		return setting
	case b.quote != "`" && s.name != "pass" && (quoted || endsLine(c) || c.sees(";")):
		return program
	}
	return mention
}

func either(condition bool, then, otherwise form) form {
	if condition {
		return then
	}
	return otherwise
}
