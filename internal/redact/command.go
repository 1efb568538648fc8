package redact

import (
	"bytes"
	"strings"
)

// A command takes a password after a flag whose name does not say so.
type command struct {
	names    string // how its names start, separated by commas
	flags    []string
	attached bool // after a space comes something else, such as a database
	withUser bool // the argument is user:password
}

func commands() []command {
	return []command{
		{names: "mysql,mariadb", flags: []string{"-p"}, attached: true},
		{names: "sshpass,mongo,docker login,podman login,registry login,az login,oc login,cf login", flags: []string{"-p"}},
		{names: "redis-cli,valkey-cli", flags: []string{"-a"}},
		{names: "sqlcmd,mosquitto_", flags: []string{"-P"}},
		{names: "ldap", flags: []string{"-w"}},
		{names: "curl", flags: []string{"-u", "--user", "-U", "--proxy-user"}, withUser: true},
	}
}

// match starts after one of the names, and awaits the flags.
func (m command) match(c *cursor, before []byte) *hit {
	c.span(dashed, maxPadding)
	c.accept(".exe")
	inPath := bytes.HasSuffix(before, []byte("/")) && !bytes.HasSuffix(before, []byte("bin/"))
	if inPath || !startsWord(before) || !c.sees(" ", `",`, `\",`, "',") {
		return nil
	}
	return &hit{sequel: &sequel{m.matchFlag, []string{" | ", " && ", "; "}, 0}}
}

func (m command) matchFlag(c *cursor, before []byte) *hit {
	if c.peek() != '-' || !hasSuffix(lineBefore(before), " ", "\t", `"`, "'") || c.acceptAny(m.flags...) == "" {
		return nil
	}
	if !m.attached && !passBlanks(c) && c.acceptAny(`",`, `\",`, "',") != "" {
		// In a list of strings, only a string can be the argument.
		if passBlanks(c); !c.sees(`"`, `\"`, "'") {
			return nil
		}
	}
	if m.withUser {
		return matchUserArgument(c)
	}
	h := matchArgument(c)
	if h == nil {
		return nil
	}
	// Docker's -p is followed by ports, and a compiler's -p by more letters.
	value := string(c.text[h.start:c.pos])
	return h.when((!strings.Contains(value, ":") || letters.any(value)) && !isOneOf(value, "thread edantic"))
}

// matchArgument reads a word of a command that is known to be a password.
func matchArgument(c *cursor) *hit {
	quote := acceptQuote(c)
	if quote != "" && c.sees(",", ":", "}", "]", " ") {
		return nil
	}
	return matchPassword(c, quote)
}

func matchUserArgument(c *cursor) *hit {
	quote := acceptQuote(c)
	start := c.pos
	if passUser(c); !c.accept(":") || quote != "" && (c.pos == start+1 || c.text[start] == ',' || c.text[start] == '}') {
		return nil
	}
	return matchPassword(c, quote)
}

func matchPassword(c *cursor, quote string) *hit {
	h := &hit{start: c.pos, name: assignedName, chars: shellValue}
	if quote != "" {
		h.chars, _ = passString(c, quote)
	} else {
		passField(c, "")
	}
	value := string(c.text[h.start:c.pos])
	return h.when(len(value) >= minAssigned && site{name: "password", kind: passwordName}.holdsSecret(value, credential, quote != ""))
}

// matchIdentifiedBy starts inside SQL's IDENTIFIED [WITH plugin] BY 'password'.
func matchIdentifiedBy(c *cursor, before []byte) *hit {
	isSQL := capitals[c.text[c.from]] && capitals[c.text[c.from+1]] || bytes.HasSuffix(before, []byte("' "))
	if c.match("with ", true) {
		c.span(printableBut(" \"\\"), maxPadding)
		c.accept(" ")
	}
	if !c.match("by ", true) {
		return nil
	}
	quoted := c.sees("'", `"`, `\"`)
	h := matchArgument(c)
	if h == nil {
		return nil
	}
	// English has the phrase too.
	isVaried := gradeOf(string(c.text[h.start:c.pos])) > words
	return h.when(isSQL && (quoted || isVaried) || isVaried && c.sees(";", "';", `";`))
}
