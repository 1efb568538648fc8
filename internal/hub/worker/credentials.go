package worker

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"earshot/internal/config"
	"earshot/internal/hub/agent/window"
	"earshot/internal/link"
)

//go:embed credentials.md
var credentialsPrompt string

// credentials tells of those that the profile grants, within a share of the budget.
func credentials(profile config.Profile, offered []link.Credential) string {
	granted := slices.DeleteFunc(slices.Clone(offered), func(c link.Credential) bool { return !slices.Contains(profile.Credentials, c.Name) })
	if len(granted) == 0 {
		return ""
	}
	text := "\n" + credentialsPrompt + "\n"
	for _, c := range granted {
		rules := ""
		if len(c.Allow) > 0 {
			rules += " Allowed: " + strings.Join(c.Allow, ", ") + "."
		}
		if len(c.Ask) > 0 {
			rules += " With approval: " + strings.Join(c.Ask, ", ") + "."
		}
		if head := window.Head(rules, profile.ContextTokens/8/len(granted)); head != rules {
			rules = head + "…"
		}
		text += fmt.Sprintf("- $%s and $%[1]s_URL, for %s.%s\n", c.Name, c.URL, rules)
	}
	return text
}
