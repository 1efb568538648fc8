package worker

import (
	"fmt"
	"slices"
	"strings"

	"earshot/internal/hub/agent/window"
	"earshot/internal/link"
)

// credentials tells of those that the profile grants, within a share of the budget.
func (d *desk) credentials(offered []link.Credential) string {
	granted := slices.DeleteFunc(slices.Clone(offered), func(c link.Credential) bool { return !slices.Contains(d.profile.Credentials, c.Name) })
	if len(granted) == 0 {
		return ""
	}
	text := "\n## Your credentials\n\nIn a command, $NAME is a placeholder to send where the key would go, and $NAME_URL is a base URL to use in place of the credential's address, with no key needed. A request that no rule matches is refused, as is a placeholder in any other place. None can push or write to a repository's branches. Once a command has read a code host's API, each use may need approval, so fetch all that you need in one request.\n\n"
	for _, c := range granted {
		rules := ""
		if len(c.Allow) > 0 {
			rules += " Allowed: " + strings.Join(c.Allow, ", ") + "."
		}
		if len(c.Ask) > 0 {
			rules += " With approval: " + strings.Join(c.Ask, ", ") + "."
		}
		if head := window.Head(rules, d.profile.ContextTokens/8/len(granted)); head != rules {
			rules = head + "…"
		}
		text += fmt.Sprintf("- $%s and $%[1]s_URL, for %s.%s\n", c.Name, c.URL, rules)
	}
	return text
}
