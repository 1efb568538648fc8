package secret

import (
	"slices"
	"strings"
)

// SuggestPreset returns the credential preset that suits a variable, or "".
// A preset decides where the value is sent, so only clear cases get one.
func SuggestPreset(name, value string) string {
	for _, p := range []struct{ preset, prefixes string }{
		{"github", "ghp_ gho_ ghu_ ghs_ github_pat_"},
		{"anthropic", "sk-ant-"},
		{"openai", "sk-proj- sk-svcacct-"},
		{"openrouter", "sk-or-v1-"},
	} {
		if slices.ContainsFunc(strings.Fields(p.prefixes), func(prefix string) bool { return strings.HasPrefix(value, prefix) }) {
			return p.preset
		}
	}
	// Several services issue keys that start with sk- or sk_live_.
	words := strings.Split(strings.ToUpper(name), "_")
	has := func(list string) bool {
		return slices.ContainsFunc(strings.Fields(list), func(word string) bool { return slices.Contains(words, word) })
	}
	if !has("KEY TOKEN PAT SECRET") || has("WEBHOOK CLIENT PUBLIC PUBLISHABLE PRIVATE SIGNING AZURE ENTERPRISE ID URL FILE PATH") {
		return ""
	}
	for _, p := range []struct{ preset, words string }{
		{"github", "GITHUB GH"},
		{"stripe", "STRIPE"},
		{"openrouter", "OPENROUTER"},
		{"anthropic", "ANTHROPIC CLAUDE"},
		{"openai", "OPENAI"},
		{"deepseek", "DEEPSEEK"},
		{"kimi", "KIMI MOONSHOT"},
		{"gemini", "GEMINI"},
	} {
		if has(p.words) {
			return p.preset
		}
	}
	return ""
}
