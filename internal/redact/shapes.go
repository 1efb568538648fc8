package redact

import (
	"bytes"
	"slices"
	"strings"
)

// A shape is a kind of key that announces itself by a prefix.
type shape struct {
	name     string
	prefixes string // separated by spaces
	chars    *charset
	least    int // bytes after the prefix
	// check is set where the prefix also occurs in ordinary text. Such a key
	// must start a word too.
	check func(body string) bool
}

const jwtName = "JSON Web Token"

func shapes() []shape {
	return []shape{
		{"Stripe key", "sk_live_ rk_live_", alphanumeric, 24, nil},
		{"Stripe key", "sk_live_ rk_live_", identifier, 10, alphanumeric.any},
		{"Stripe test key", "sk_test_ rk_test_", alphanumeric, 16, mixed},
		{"webhook secret", "whsec_", oneOf(alnumChars + "+/="), 24, nil},
		{"GitHub token", "ghp_ gho_ ghu_ ghr_", alphanumeric, 20, nil},
		{"GitHub token", "ghs_", dotted, 30, mixed},
		{"GitHub token", "ghs_", alphanumeric, 20, nil},
		{"GitHub token", "github_pat_", identifier, 30, nil},
		{"GitLab token", "glpat- glrt- gldt- glptt- glcbt-", dotted, 20, nil},
		{"AWS access key", "AKIA ASIA", alphanumeric, 16, func(body string) bool { return len(body) == 16 && !smalls.any(body) }},
		{"Slack token", "xoxb- xoxp- xoxa- xoxr- xoxs- xoxc- xoxe- xapp-", dashed, 16, digits.any},
		{"Slack webhook", "hooks.slack.com/services/", oneOf(alnumChars + "/"), 40, nil},
		{"Anthropic key", "sk-ant-", dashed, 20, alphanumeric.any},
		{"OpenAI key", "sk-proj- sk-svcacct- sk-admin-", dashed, 24, mixed},
		{"OpenRouter key", "sk-or-v1-", alphanumeric, 32, nil},
		{"model provider key", "sk-", alphanumeric, 32, mixed},
		{"Groq key", "gsk_", alphanumeric, 48, mixed},
		{"Google API key", "AIza", dashed, 35, func(body string) bool { return len(body) == 35 }},
		{"Google API key", "AQ.Ab", dashed, 40, mixed},
		{"Google OAuth secret", "GOCSPX-", dashed, 24, nil},
		{"Google access token", "ya29.", dotted, 40, mixed},
		{"Hugging Face token", "hf_", alphanumeric, 34, func(body string) bool { return len(body) <= 40 && capitals.any(body) }},
		{"npm token", "npm_", alphanumeric, 36, mixed},
		{"PyPI token", "pypi-AgE", dashed, 50, nil},
		{"Docker token", "dckr_pat_", dashed, 24, nil},
		{"SendGrid key", "SG.", dotted, 60, mixed},
		{"Shopify token", "shpat_ shpss_ shpca_", alphanumeric, 32, nil},
		{"DigitalOcean token", "dop_v1_ doo_v1_", alphanumeric, 64, nil},
		{"Linear key", "lin_api_", alphanumeric, 40, nil},
		{"HashiCorp Vault token", "hvs.", dashed, 24, mixed},
		{"1Password token", "ops_eyJ", oneOf(alnumChars + "+/=_-"), 100, nil},
		{"age key", "AGE-SECRET-KEY-1", alphanumeric, 58, nil},
		{"Earshot token", "earshot_", alphanumeric, 26, func(body string) bool { return len(body) == 26 && !capitals.any(body) }},
		{jwtName, "eyJ", dotted, 40, func(body string) bool { return strings.Contains(body, ".eyJ") }},
	}
}

func (s shape) rule(prefix string) rule {
	return rule{anchor: prefix, then: s.chars, match: func(c *cursor, before []byte) *hit {
		if s.check != nil && !startsWord(before) {
			return nil
		}
		start := c.pos - len(prefix)
		body := c.span(s.chars, maxValue)
		if len(body) < maxValue {
			// A full stop at the end belongs to the sentence.
			trimmed := bytes.TrimRight(body, ".")
			c.pos, body = c.pos-len(body)+len(trimmed), trimmed
		}
		if len(body) < s.least || s.check != nil && (!s.check(string(body)) || c.sees(markerPrefix)) {
			return nil
		}
		// A web token soon expires, and an example needs no rotating.
		return &hit{start: start, name: s.name, certain: s.name != jwtName && !isExample(string(body)), chars: s.chars}
	}}
}

// isExample recognises what documents put after a key's prefix.
func isExample(body string) bool {
	isFiller := func(word string) bool { return isOneOf(word, "your here replace changeme") }
	return contains(strings.ToLower(body), "example", "placeholder", "redacted", "xxxxxxxx", "0000000000000000") ||
		slices.ContainsFunc(nameWords(body), isFiller) && !isRandom(body)
}

// startsWord reports whether a word may start after before. An escape such as
// \n, \u003e, %3D or a terminal's colour ends in a letter, but is not a word.
func startsWord(before []byte) bool {
	back := func(n int) int {
		if n > len(before) {
			return endOfText
		}
		return int(before[len(before)-n])
	}
	if !alphanumeric.has(back(1)) || back(2) == '\\' || back(3) == '%' || back(6) == '\\' && back(5) == 'u' {
		return true
	}
	return back(1) == 'm' && bytes.HasSuffix(bytes.TrimRight(before[:len(before)-1], digitChars+";"), []byte("["))
}
