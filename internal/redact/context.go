package redact

import "strings"

// These rules know a secret by where it stands. None of their values takes in a
// lone quote or a backslash, so JSON stays valid around the marker.

const (
	assignedName    = "assigned secret"
	headerName      = "authorization"
	urlPasswordName = "URL password"

	minPassword = 4
	minAssigned = 6
	minRandom   = 16
	maxPadding  = 40
)

func contextRules() []rule {
	rules := []rule{
		{anchor: "://", then: printableBut("/"), match: matchURLPassword},
		{anchor: `:\/\/`, match: matchURLPassword},
		{anchor: "PW=", then: printableBut(" "), match: func(c *cursor, before []byte) *hit {
			c.pos-- // the noun alone is too short for an anchor
			return matchName(c, before)
		}},
		{anchor: ":thin:", match: matchOracleLogin},
		{anchor: "sqlplus ", match: matchOracleLogin},
		{anchor: ":5432:", match: matchPgpassLine},
		{anchor: "echo ", match: matchPipedPassword},
		{anchor: "ConvertTo-SecureString ", match: matchSecureString},
		{anchor: "htpasswd -", match: matchHtpasswd},
		{anchor: "SET PASSWORD FOR ", match: matchSetPassword},
		{anchor: "identified ", fold: true, match: matchIdentifiedBy},
		{anchor: "machine ", match: matchNetrcMachine},
		{anchor: "default login ", match: func(*cursor, []byte) *hit { return netrcEntry() }},
	}
	for header := range strings.FieldsSeq("authorization api-key auth-token private-token gitlab-token security-token") {
		rules = append(rules, rule{anchor: header, fold: true, match: matchHeader})
	}
	for noun := range strings.FieldsSeq("pass pwd secret token key auth cred psk _pat _pw rootpw bindpw") {
		rules = append(rules, rule{anchor: noun, fold: true, then: afterNoun, match: matchName})
	}
	for _, command := range commands() {
		for name := range strings.SplitSeq(command.names, ",") {
			rules = append(rules, rule{anchor: name, then: oneOf(" "), match: command.match})
		}
	}
	return rules
}
