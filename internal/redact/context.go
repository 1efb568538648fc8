package redact

import "strings"

// These rules know a secret by where it stands. None of their values takes in a
// lone quote or a backslash, so JSON stays valid around the marker.

const (
	assignedName    = "assigned secret"
	headerName      = "authorization"
	urlPasswordName = "URL password"

	minAssigned = 6
	minRandom   = 16
	maxPadding  = 40
)

func contextRules() []rule {
	rules := []rule{
		{anchor: "://", then: printableBut("/"), match: matchURLPassword},
		{anchor: `:\/\/`, match: matchURLPassword},
		{anchor: "identified ", fold: true, match: matchIdentifiedBy},
		{anchor: "machine ", match: matchNetrcMachine},
		{anchor: "default login ", match: func(*cursor, []byte) *hit { return netrcEntry() }},
	}
	for header := range strings.FieldsSeq("authorization api-key auth-token private-token gitlab-token security-token") {
		rules = append(rules, rule{anchor: header, fold: true, match: matchHeader})
	}
	for noun := range strings.FieldsSeq("pass pwd secret token key auth cred _pat _pw") {
		rules = append(rules, rule{anchor: noun, fold: true, then: afterNoun, match: matchName})
	}
	for _, command := range commands() {
		for name := range strings.SplitSeq(command.names, ",") {
			rules = append(rules, rule{anchor: name, match: command.match})
		}
	}
	return rules
}
