package wire

import (
	"cmp"

	"earshot/internal/hub/model"
)

// Counts is the usage in either of OpenAI's formats, as their many servers write it.
type Counts struct {
	Prompt        int    `json:"prompt_tokens"`
	Input         int    `json:"input_tokens"`
	Completion    int    `json:"completion_tokens"`
	Output        int    `json:"output_tokens"`
	Total         int    `json:"total_tokens"`
	CacheHit      int    `json:"prompt_cache_hit_tokens"`
	Cached        int    `json:"cached_tokens"`
	PromptDetails cached `json:"prompt_tokens_details"`
	InputDetails  cached `json:"input_tokens_details"`
	// Gateways pass these on from Claude.
	CacheRead  int `json:"cache_read_input_tokens"`
	CacheWrite int `json:"cache_creation_input_tokens"`

	// Cost is OpenRouter's. With the user's own key at a provider, that one bills the rest.
	Cost        float64
	OwnKey      bool `json:"is_byok"`
	CostDetails struct {
		Upstream float64 `json:"upstream_inference_cost"`
	} `json:"cost_details"`
	// Ticks is xAI's.
	Ticks float64 `json:"cost_in_usd_ticks"`
}

type cached struct {
	Read  int `json:"cached_tokens"`
	Write int `json:"cache_write_tokens"`
}

const ticksPerDollar = 1e10

// Usage takes the first of the names for each count that is there.
func (c Counts) Usage() model.Usage {
	u := model.Usage{
		Prompt: cmp.Or(c.Prompt, c.Input), Output: cmp.Or(c.Completion, c.Output),
		CacheRead:  cmp.Or(c.Cached, c.CacheHit, c.PromptDetails.Read, c.InputDetails.Read, c.CacheRead),
		CacheWrite: cmp.Or(c.PromptDetails.Write, c.InputDetails.Write, c.CacheWrite),
		USD:        cmp.Or(c.Cost, c.Ticks/ticksPerDollar),
	}
	// Some count the prompt as Claude does, without what was cached. In the total, that would pass for reasoning.
	if inCache := u.CacheRead + u.CacheWrite; u.CacheRead > u.Prompt || c.CacheWrite > u.Prompt || c.Total == u.Prompt+inCache+u.Output {
		u.Prompt += inCache
	}
	if u.Prompt > 0 {
		// xAI and Gemini count reasoning only in the total.
		u.Output = max(u.Output, c.Total-u.Prompt)
	}
	if c.OwnKey {
		u.USD += c.CostDetails.Upstream
	}
	u.USD = max(u.USD, 0)
	return u
}
