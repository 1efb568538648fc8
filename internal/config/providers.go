package config

import (
	"maps"
	"math"
	"slices"
	"strings"
)

// Provider is a [providers.NAME] section. Under a preset's name, it overrides
// only the keys that it sets.
type Provider struct {
	Format  string `toml:"format"`
	BaseURL string `toml:"base_url"`
	Key     string `toml:"key"`
	// Headers may be in a hub's section, in its runner's, or in both.
	Headers Headers `toml:"headers"`
	// Via names the runner that makes the hub's calls. Credential, in that
	// runner's configuration, is the one that it makes them with.
	Via        string `toml:"via"`
	Credential string `toml:"credential"`
	// ModelSettings holds for each of the provider's models, and Models for one.
	ModelSettings
	Models map[string]ModelSettings `toml:"models"`
}

// ModelSettings are the keys of [providers.NAME.models.MODEL]. Zero is not set.
type ModelSettings struct {
	MaxOutputTokens  int      `toml:"max_output_tokens"`
	Effort           string   `toml:"effort"`
	AnthropicVersion string   `toml:"anthropic_version"`
	IdleTimeout      Duration `toml:"idle_timeout"`
	Timeout          Duration `toml:"timeout"`
	Price            *Price   `toml:"price"`
	Vision           *bool    `toml:"vision"`
}

// A Price is in US dollars per million tokens. Once loaded, no field is nil.
type Price struct {
	Input      *float64 `toml:"input"`
	Output     *float64 `toml:"output"`
	CacheRead  *float64 `toml:"cache_read"`
	CacheWrite *float64 `toml:"cache_write"`
}

// minOutputTokens is the least that every format takes.
const minOutputTokens = 16

func (p *Provider) Check(c *Checker) {
	if c.name == "" || strings.Contains(c.name, "/") {
		c.Fail("", `needs a name without "/", since models are written "PROVIDER/NAME"`)
	}
	if c.schema.Formats != nil {
		c.oneOf("format", p.Format, c.schema.Formats...)
	}
	c.Reference("key", &p.Key)
	if p.BaseURL != "" {
		checkProviderURL(c, p.BaseURL)
	}
	p.checkVia(c)
	p.checkHeaders(c)
	p.checkSettings(c, "")
	for _, name := range slices.Sorted(maps.Keys(p.Models)) {
		p.Models[name].checkSettings(c, "models."+name+".")
	}
}

func (p *Provider) checkVia(c *Checker) {
	if p.Via != "" && !plainName.MatchString(p.Via) {
		c.Fail("via", "must be a runner's name: %s", plainNameRule)
	}
	if p.Via != "" && p.Key != "" {
		c.Fail("key", "cannot be combined with via, which keeps the key on the runner; remove it, and set credential there")
	}
	// The name is not quoted, as it might be a pasted key.
	credential, known := c.config.Credentials[p.Credential]
	if p.Credential != "" && (credential.Exposed() || !known && c.config.Broker.Socket == "") {
		c.Fail("credential", `must be the NAME of a [credentials.NAME] section in this file, without expose = "env"`)
	}
}

// checkProviderURL never quotes the address, which might hold a pasted key.
func checkProviderURL(c *Checker, address string) {
	parsed, ok := parseWebURL(address)
	if !ok {
		c.Fail("base_url", `must be an http or https address, such as "http://127.0.0.1:8080/v1"`)
		return
	}
	if parsed.User != nil || strings.ContainsAny(address, "?#") {
		c.Fail("base_url", "must have no user, password, query or fragment; refer to a secret with key")
	}
	for _, call := range []string{"/chat/completions", "/responses", "/messages", "/embeddings"} {
		if strings.HasSuffix(strings.TrimRight(parsed.Path, "/"), call) {
			c.Fail("base_url", "must stop before %s, which is added to it", call)
		}
	}
}

func (s ModelSettings) checkSettings(c *Checker, prefix string) {
	c.atLeast(prefix+"max_output_tokens", &s.MaxOutputTokens, minOutputTokens, 0)
	c.oneOf(prefix+"effort", s.Effort, "none", "minimal", "low", "medium", "high", "xhigh", "max")
	if s.Price != nil {
		s.Price.checkRates(c, prefix+"price")
	}
}

func (p *Price) checkRates(c *Checker, key string) {
	if p.Input == nil || p.Output == nil {
		c.Fail(key, "needs input and output, in US dollars per million tokens")
		return
	}
	for _, rate := range []**float64{&p.Input, &p.Output, &p.CacheRead, &p.CacheWrite} {
		if *rate == nil {
			*rate = p.Input
		} else if value := **rate; value < 0 || math.IsNaN(value) || math.IsInf(value, 0) {
			c.Fail(key, "holds %v; a price is a number from 0 up", value)
		}
	}
}

// Search is the [search] section.
type Search struct {
	// Embeddings is the "provider/model" for search by meaning, or [NoEmbeddings]. Empty leaves it to the provider in use.
	Embeddings string `toml:"embeddings"`
}

// NoEmbeddings turns search by meaning off.
const NoEmbeddings = "off"

func (s *Search) Check(c *Checker) {
	provider, name, _ := strings.Cut(s.Embeddings, "/")
	if s.Embeddings != "" && s.Embeddings != NoEmbeddings && (provider == "" || name == "") {
		c.Fail("embeddings", `is %q; write it as "PROVIDER/NAME", such as "openai/text-embedding-3-small", or as %q`, s.Embeddings, NoEmbeddings)
	}
}
