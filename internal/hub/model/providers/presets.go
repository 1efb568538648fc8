package providers

import (
	"strings"

	"earshot/internal/hub/model"
	"earshot/internal/hub/model/anthropic"
	"earshot/internal/hub/model/openai"
	"earshot/internal/hub/model/responses"
)

// A Preset is a provider that needs no configuration.
type Preset struct {
	Name    string
	Format  string
	BaseURL string
	// AnthropicURL serves the Anthropic format, if BaseURL does not.
	AnthropicURL string
	// KeyVariable is the key's usual name, or "" if no key is needed.
	KeyVariable string
	// Router and Worker are the default models, if there are any.
	Router, Worker string
}

const ollama = "ollama"

// Presets lists the presets, in the order that their keys are looked for.
func Presets() []Preset {
	return []Preset{
		{Name: "anthropic", Format: anthropic.Format, BaseURL: "https://api.anthropic.com",
			KeyVariable: "ANTHROPIC_API_KEY", Router: "claude-haiku-5-5", Worker: "claude-sonnet-5-6"},
		{Name: "openai", Format: responses.Format, BaseURL: "https://api.openai.com/v1",
			KeyVariable: "OPENAI_API_KEY", Router: "gpt-6-luna", Worker: "gpt-6.2-sol"},
		{Name: "deepseek", Format: openai.Format, BaseURL: "https://api.deepseek.com", AnthropicURL: "https://api.deepseek.com/anthropic",
			KeyVariable: "DEEPSEEK_API_KEY", Router: "deepseek-flash", Worker: "deepseek-flash"},
		{Name: "kimi", Format: openai.Format, BaseURL: "https://api.moonshot.ai/v1", AnthropicURL: "https://api.moonshot.ai/anthropic",
			KeyVariable: "MOONSHOT_API_KEY", Router: "kimi-k2.6", Worker: "kimi-k3"},
		{Name: ollama, Format: openai.Format, BaseURL: "http://localhost:11434/v1"},
	}
}

// listPrices are the standard rates of December 2026. docs/models.md gives
// their sources and what they leave out.
var listPrices = map[string]model.Price{
	"anthropic/claude-haiku-4-5":  {Input: 1, Output: 5, CacheRead: 0.10, CacheWrite: 1.25},
	"anthropic/claude-haiku-5-5":  {Input: 0.10, Output: 0.50, CacheRead: 0.01, CacheWrite: 0.125},
	"anthropic/claude-sonnet-4-6": {Input: 3, Output: 15, CacheRead: 0.30, CacheWrite: 3.75},
	"anthropic/claude-sonnet-5":   {Input: 2, Output: 10, CacheRead: 0.20, CacheWrite: 2.50},
	"anthropic/claude-sonnet-5-5": {Input: 2, Output: 10, CacheRead: 0.10, CacheWrite: 2.50},
	"anthropic/claude-sonnet-5-6": {Input: 2, Output: 10, CacheRead: 0.20, CacheWrite: 2.50},
	"anthropic/claude-opus-4-8":   {Input: 5, Output: 25, CacheRead: 0.50, CacheWrite: 6.25},
	"anthropic/claude-opus-5":     {Input: 5, Output: 25, CacheRead: 0.50, CacheWrite: 6.25},
	"anthropic/claude-opus-5-5":   {Input: 4, Output: 20, CacheRead: 0.20, CacheWrite: 5},
	"anthropic/claude-fable-5-1":  {Input: 10, Output: 50, CacheRead: 0.25, CacheWrite: 12.50},
	"openai/gpt-6-luna":           {Input: 0.10, Output: 0.50, CacheRead: 0.01, CacheWrite: 0.125},
	"openai/gpt-6-sol":            {Input: 2, Output: 10, CacheRead: 0.20, CacheWrite: 2.50},
	"openai/gpt-6.2-sol":          {Input: 2, Output: 10, CacheRead: 0.10, CacheWrite: 2.50},
	"deepseek/deepseek-flash":     {Input: 0.30, Output: 1.20, CacheRead: 0.006, CacheWrite: 0.30},
	"deepseek/deepseek-v4-flash":  {Input: 0.30, Output: 1.20, CacheRead: 0.006, CacheWrite: 0.30},
	"kimi/kimi-k2.6":              {Input: 0.95, Output: 4, CacheRead: 0.16, CacheWrite: 0.95},
	"kimi/kimi-k3":                {Input: 3, Output: 15, CacheRead: 0.30, CacheWrite: 3},
}

// listPrice returns the price of a "provider/model", or nil if it is not known.
func listPrice(name string) *model.Price {
	price, known := listPrices[name]
	// Ollama also passes calls on to hosted models, whose names end in "cloud".
	free := strings.HasPrefix(name, ollama+"/") && !strings.HasSuffix(name, "cloud")
	if !known && !free {
		return nil
	}
	return &price
}
