package redact

import (
	"bytes"
	"strings"
)

// These rules read logins that give the password no name, or no operator: SQL,
// .netrc and .pgpass.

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

// matchSetPassword starts at the account in SET PASSWORD FOR account = 'password'.
func matchSetPassword(c *cursor, _ []byte) *hit {
	c.span(sqlAccount, maxDSNPassword)
	if passBlanks(c); !c.accept("=") {
		return nil
	}
	if passBlanks(c); !c.sees("'") {
		return nil
	}
	return matchArgument(c)
}

var sqlAccount = oneOf(alnumChars + "_-.@%'`")

// matchOracleLogin starts at user/password@database.
func matchOracleLogin(c *cursor, _ []byte) *hit {
	c.acceptAny("-s ", "-S ")
	if len(c.span(identifier, maxPadding)) == 0 || !c.accept("/") {
		return nil
	}
	start := c.pos
	size := bytes.LastIndexByte(passText(c, urlPassword, maxDSNPassword), '@')
	if size <= 0 {
		return nil
	}
	return passURLPassword(c, start, size)
}

// matchPgpassLine starts after the port in host:5432:database:user:password.
func matchPgpassLine(c *cursor, _ []byte) *hit {
	for range 2 {
		// Numbers here are a compiler's line and column, or an IPv6 address.
		if field := string(c.span(pgpassField, maxPadding)); hexDigits.all(field) && field != "db" || !c.accept(":") {
			return nil
		}
	}
	h := matchPassword(c, "")
	return h.when(endsLine(c))
}

var pgpassField = oneOf(alnumChars + "_-.*")

// matchNetrcMachine starts after "machine ".
func matchNetrcMachine(c *cursor, _ []byte) *hit {
	host := string(c.span(dotted, maxValue))
	isHost := strings.Contains(strings.Trim(host, "."), ".") || host == "localhost"
	return netrcEntry().when(isHost && (endsLine(c) || c.sees(" password ")) || host != "" && c.sees(" login "))
}

func netrcEntry() *hit {
	return &hit{followUp: &followUp{func(c *cursor, _ []byte) *hit {
		if !c.accept("password") || !passBlanks(c) {
			return nil
		}
		return matchArgument(c)
	}, []string{"password"}, 3}}
}
