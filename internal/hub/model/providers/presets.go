package providers

import (
	"strings"

	"earshot/internal/hub/model"
	"earshot/internal/hub/model/anthropic"
	"earshot/internal/hub/model/openai"
	"earshot/internal/hub/model/responses"
	"earshot/internal/hub/model/wire"
)

// formats lists every wire format. docs/extending.md says how to add one, and a preset.
var formats = []wire.Format{
	openai.Definition,
	responses.Definition,
	anthropic.Definition,
}

// Formats returns the values that a provider's format may have.
func Formats() (names []string) {
	for _, format := range formats {
		names = append(names, format.Name)
	}
	return names
}

// A Preset is a provider that needs no configuration.
type Preset struct {
	Name, Format, BaseURL string
	// OtherURLs has the base URL of each format that BaseURL does not serve.
	OtherURLs map[string]string
	// KeyVariable is the key's usual name, or "" if no key is needed.
	KeyVariable string
	// Router and Worker are the default models, if there are any.
	Router, Worker string
	// Prices are the standard rates of December 2026, by model. docs/models.md
	// gives their sources and what they leave out.
	Prices map[string]model.Price
	// SelfHosted says that it runs on the user's own hardware: slowly, and for free.
	SelfHosted bool
	// OnlyMaxTokens is that of [wire.Endpoint].
	OnlyMaxTokens bool
}

// Presets lists the presets, in the order that their keys are looked for.
func Presets() []Preset {
	return []Preset{
		{Name: "anthropic", Format: anthropic.Format, BaseURL: "https://api.anthropic.com",
			KeyVariable: "ANTHROPIC_API_KEY", Router: "claude-haiku-5-5", Worker: "claude-sonnet-5-6",
			Prices: map[string]model.Price{
				"claude-haiku-4-5":  {Input: 1, Output: 5, CacheRead: 0.10, CacheWrite: 1.25},
				"claude-haiku-5-5":  {Input: 0.10, Output: 0.50, CacheRead: 0.01, CacheWrite: 0.125},
				"claude-sonnet-4-6": {Input: 3, Output: 15, CacheRead: 0.30, CacheWrite: 3.75},
				"claude-sonnet-5":   {Input: 2, Output: 10, CacheRead: 0.20, CacheWrite: 2.50},
				"claude-sonnet-5-5": {Input: 2, Output: 10, CacheRead: 0.10, CacheWrite: 2.50},
				"claude-sonnet-5-6": {Input: 2, Output: 10, CacheRead: 0.20, CacheWrite: 2.50},
				"claude-opus-4-8":   {Input: 5, Output: 25, CacheRead: 0.50, CacheWrite: 6.25},
				"claude-opus-5":     {Input: 5, Output: 25, CacheRead: 0.50, CacheWrite: 6.25},
				"claude-opus-5-5":   {Input: 4, Output: 20, CacheRead: 0.20, CacheWrite: 5},
				"claude-fable-5-1":  {Input: 10, Output: 50, CacheRead: 0.25, CacheWrite: 12.50},
			}},
		{Name: "openai", Format: responses.Format, BaseURL: "https://api.openai.com/v1",
			KeyVariable: "OPENAI_API_KEY", Router: "gpt-6-luna", Worker: "gpt-6.2-sol",
			Prices: map[string]model.Price{
				"gpt-6-luna":  {Input: 0.10, Output: 0.50, CacheRead: 0.01, CacheWrite: 0.125},
				"gpt-6-sol":   {Input: 2, Output: 10, CacheRead: 0.20, CacheWrite: 2.50},
				"gpt-6.2-sol": {Input: 2, Output: 10, CacheRead: 0.10, CacheWrite: 2.50},
			}},
		{Name: "deepseek", Format: openai.Format, BaseURL: "https://api.deepseek.com",
			OtherURLs:   map[string]string{anthropic.Format: "https://api.deepseek.com/anthropic"},
			KeyVariable: "DEEPSEEK_API_KEY", Router: "deepseek-flash", Worker: "deepseek-flash",
			Prices: map[string]model.Price{
				"deepseek-flash":    {Input: 0.30, Output: 1.20, CacheRead: 0.006, CacheWrite: 0.30},
				"deepseek-v4-flash": {Input: 0.30, Output: 1.20, CacheRead: 0.006, CacheWrite: 0.30},
			}},
		{Name: "kimi", Format: openai.Format, BaseURL: "https://api.moonshot.ai/v1",
			OtherURLs:   map[string]string{anthropic.Format: "https://api.moonshot.ai/anthropic"},
			KeyVariable: "MOONSHOT_API_KEY", Router: "kimi-k2.6", Worker: "kimi-k3",
			Prices: map[string]model.Price{
				"kimi-k2.6": {Input: 0.95, Output: 4, CacheRead: 0.16, CacheWrite: 0.95},
				"kimi-k3":   {Input: 3, Output: 15, CacheRead: 0.30, CacheWrite: 3},
			}},
		{Name: "gemini", Format: openai.Format, BaseURL: "https://generativelanguage.googleapis.com/v1beta/openai",
			KeyVariable: "GEMINI_API_KEY", Router: "gemini-3.5-flash-lite", Worker: "gemini-3.8-flash",
			Prices: map[string]model.Price{
				"gemini-3.1-flash-lite":  {Input: 0.25, Output: 1.50, CacheRead: 0.025, CacheWrite: 0.25},
				"gemini-3.5-flash-lite":  {Input: 0.30, Output: 2.50, CacheRead: 0.03, CacheWrite: 0.30},
				"gemini-3.8-flash":       {Input: 1.50, Output: 7.50, CacheRead: 0.15, CacheWrite: 1.50},
				"gemini-3.1-pro-preview": {Input: 2, Output: 12, CacheRead: 0.20, CacheWrite: 2},
			}},
		{Name: "openrouter", Format: openai.Format, BaseURL: "https://openrouter.ai/api/v1",
			KeyVariable: "OPENROUTER_API_KEY", Router: "anthropic/claude-haiku-5.5", Worker: "anthropic/claude-sonnet-5.5",
			Prices: map[string]model.Price{
				"anthropic/claude-haiku-5.5":  {Input: 0.10, Output: 0.50, CacheRead: 0.01, CacheWrite: 0.125},
				"anthropic/claude-sonnet-5.5": {Input: 2, Output: 10, CacheRead: 0.10, CacheWrite: 2.50},
			}},
		{Name: "ollama", Format: openai.Format, BaseURL: "http://localhost:11434/v1", SelfHosted: true, OnlyMaxTokens: true},
	}
}

// listPrice returns the price of a model, or nil if it is not known.
func (p Preset) listPrice(id string) *model.Price {
	price, known := p.Prices[id]
	// Ollama also passes calls on to hosted models, whose names end in "cloud".
	if free := p.SelfHosted && !strings.HasSuffix(id, "cloud"); !known && !free {
		return nil
	}
	return &price
}
