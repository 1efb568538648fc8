package redact

import (
	"bytes"
	"strings"
)

// A command takes a password after a flag whose name does not say so.
type command struct {
	names     string // how its names start, separated by commas
	flags     []string
	attached  bool   // after a space comes something else, such as a database
	afterUser string // what separates the password from a user in the same argument
}

func commands() []command {
	return []command{
		{names: "mysql,mariadb,7z a,7z x,7za a,7za x", flags: []string{"-p"}, attached: true},
		{names: "sshpass,mongo,docker login,podman login,registry login,az login,oc login,cf login", flags: []string{"-p"}},
		{names: "redis-cli,valkey-cli", flags: []string{"-a"}},
		{names: "sqlcmd,mosquitto_,zip,unzip", flags: []string{"-P"}}, //nolint:misspell // the MQTT broker spells it so
		{names: "ldap", flags: []string{"-w"}},
		{names: "curl", flags: []string{"-u", "--user", "-U", "--proxy-user"}, afterUser: ":"},
		{names: "smbclient", flags: []string{"-U"}, afterUser: "%"},
		{names: "lftp", flags: []string{"-u"}, afterUser: ","},
	}
}

// match starts after one of the names, and awaits the flags.
func (m command) match(c *cursor, before []byte) *hit {
	c.span(dashed, maxPadding)
	c.accept(".exe")
	inPath := bytes.HasSuffix(before, []byte("/")) && !bytes.HasSuffix(before, []byte("bin/")) || bytes.HasSuffix(before, []byte("."))
	if inPath || !startsWord(before) || !c.sees(" ", `",`, `\",`, "',") {
		return nil
	}
	return &hit{followUp: &followUp{m.matchFlag, []string{" | ", " && ", "; "}, 0}}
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
	if m.afterUser != "" {
		return matchUserArgument(c, m.afterUser)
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

func matchUserArgument(c *cursor, separator string) *hit {
	quote := acceptQuote(c)
	start := c.pos
	if separator == ":" {
		passUser(c)
	} else {
		c.span(dotted, maxPadding)
	}
	if !c.accept(separator) || quote != "" && (c.pos == start+1 || c.text[start] == ',' || c.text[start] == '}') {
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
	return h.when(site{name: "password", kind: passwordName}.holdsSecret(value, credential, quote != ""))
}

// matchPipedPassword starts after "echo ", and looks at the command that reads it.
func matchPipedPassword(c *cursor, _ []byte) *hit {
	c.accept("-n ")
	start := c.pos
	c.span(pipedText, maxDSNPassword)
	if !c.accept("|") {
		return nil
	}
	passBlanks(c)
	switch c.acceptAny("chpasswd", "sudo chpasswd", "sudo -S", "docker login", "podman login", "passwd --stdin") {
	case "":
		return nil
	case "chpasswd", "sudo chpasswd":
		c.pos = start
		return matchUserArgument(c, ":")
	}
	c.pos = start
	return matchArgument(c)
}

var pipedText = printableBut("|[]")

// matchHtpasswd starts at the flags in `htpasswd -b file user password`.
func matchHtpasswd(c *cursor, _ []byte) *hit {
	flags := string(c.span(letters, maxPadding))
	if !strings.Contains(flags, "b") || strings.Contains(flags, "C") {
		return nil
	}
	operands := 2
	if strings.Contains(flags, "n") {
		operands = 1 // no file
	}
	for range operands {
		if !passBlanks(c) || c.sees("-") || len(c.span(shellValue, maxDSNPassword)) == 0 {
			return nil
		}
	}
	if !passBlanks(c) {
		return nil
	}
	return matchArgument(c)
}

// matchSecureString starts after PowerShell's ConvertTo-SecureString.
func matchSecureString(c *cursor, _ []byte) *hit {
	c.accept("-AsPlainText ")
	if c.accept("-String "); !c.sees(`"`, `\"`, "'") {
		return nil
	}
	return matchArgument(c)
}
