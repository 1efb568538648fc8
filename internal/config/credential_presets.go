package config

import (
	"cmp"
	"regexp"
	"strings"
)

// credentialPreset returns the keys that a preset stands for.
func (d *Credential) credentialPreset() Credential {
	chat := []string{"POST /chat/completions", "GET /models", "GET /models/*"}
	switch d.Preset {
	case "github":
		return gitHubPreset(d.Repos)
	case "stripe":
		return Credential{URL: "https://api.stripe.com", Allow: []string{"GET /v1/**"}, Ask: []string{"POST /v1/**"}}
	case "anthropic":
		return Credential{URL: "https://api.anthropic.com", Header: "X-Api-Key: " + ValueMark,
			Allow: []string{"POST /v1/messages", "POST /v1/messages/count_tokens", "GET /v1/models", "GET /v1/models/*"}}
	case "openai":
		return Credential{URL: "https://api.openai.com/v1", Allow: append(chat, "POST /responses", "POST /embeddings")}
	case "deepseek":
		return Credential{URL: "https://api.deepseek.com", Allow: append(chat, "POST /v1/chat/completions", "POST /anthropic/v1/messages")}
	case "kimi":
		return Credential{URL: "https://api.moonshot.ai/v1", Allow: chat}
	case "gemini":
		return Credential{URL: "https://generativelanguage.googleapis.com/v1beta/openai", Allow: append(chat, "POST /embeddings")}
	case "openrouter":
		return Credential{URL: "https://openrouter.ai/api/v1", Allow: append(chat, "POST /responses", "POST /messages", "POST /embeddings")}
	}
	return Credential{}
}

// gitHubPreset asks before every write. The broker refuses those to refs and files, whatever the rules say.
func gitHubPreset(repos []string) Credential {
	preset := Credential{URL: "https://api.github.com", Allow: []string{"GET /user", "GET /rate_limit"}, Ask: []string{"POST /graphql"}}
	if len(repos) == 0 {
		repos = []string{"*/*"}
		preset.Allow = append(preset.Allow, "GET /search/*")
	}
	for _, repo := range repos {
		preset.Allow = append(preset.Allow, "GET /repos/"+repo+"/**")
		for _, method := range []string{"POST", "PATCH", "PUT"} {
			preset.Ask = append(preset.Ask, method+" /repos/"+repo+"/**")
		}
	}
	return preset
}

var credentialRepo = regexp.MustCompile(`^[\w.-]+/([\w.-]+|\*)$`)

// applyPreset fills in the keys that the section leaves unset.
func (d *Credential) applyPreset(c *Checker) {
	c.oneOf("preset", d.Preset, "github", "stripe", "anthropic", "openai", "deepseek", "kimi", "gemini", "openrouter")
	for _, repo := range d.Repos {
		if !credentialRepo.MatchString(repo) {
			c.Fail("repos", `has %q; write "owner/name" or "owner/*"`, repo)
			return
		}
	}
	preset := d.credentialPreset()
	d.URL = cmp.Or(strings.TrimRight(d.URL, "/"), preset.URL)
	if d.Username == "" && !d.KeyInURL() {
		d.Header = cmp.Or(d.Header, preset.Header)
	}
	if d.Allow == nil {
		d.Allow = preset.Allow
	}
	if d.Ask == nil {
		d.Ask = preset.Ask
	}
	switch {
	case d.Preset == "github" && d.GitURL == "":
		// Enterprise Server has its API under /api/v3, and the clouds on api.HOST.
		host, isServer := strings.CutSuffix(d.URL, "/api/v3")
		if !isServer {
			host = strings.Replace(host, "://api.", "://", 1)
		}
		d.GitURL = host
	case d.Preset != "github" && (d.GitURL != "" || len(d.Repos) > 0 || d.AppID != 0):
		c.Fail("", `has git_url, repos or app_id, which need preset = "github"`)
	}
}
