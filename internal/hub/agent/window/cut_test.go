package window

import (
	"strings"
	"testing"

	"earshot/internal/hub/model"
)

// words is a text of so many tokens, for a server that counts one a word.
func words(n int) string { return strings.Repeat("word ", n) }

// firstCut plays a conversation with a prompt of 2,900 tokens, and returns the first step that counts as cut, or -1.
func firstCut(local bool, output int, inputs []string, counts ...int) int {
	c := Conversation{System: words(2900)}
	for i, input := range inputs {
		step := Step{Input: input, Answer: model.Message{Role: model.Assistant}, Usage: model.Usage{Prompt: counts[i], Output: output}}
		if c.CutShort(step, step.Usage, local) {
			return i
		}
		step.Estimate = c.Estimate(step)
		c.Steps = append(c.Steps, step)
	}
	return -1
}

func TestACutPromptIsToldFromALowCount(t *testing.T) {
	small, large := []string{words(100), words(400), words(400), words(400)}, []string{words(100), words(5000), words(5000), words(50)}
	rules := []string{words(100), strings.Repeat("-", 30000), strings.Repeat(" ", 30000) + "|", strings.Repeat("=-", 9000)}
	for name, c := range map[string]struct{ got, want int }{
		"whole":                              {firstCut(true, 0, large, 3000, 8000, 13000, 13050), -1},
		"whole, and a power of two":          {firstCut(true, 0, small, 3296, 3696, 4096, 4496), -1},
		"no count":                           {firstCut(true, 0, large, 0, 0, 0, 0), -1},
		"a count that means nothing":         {firstCut(true, 0, large, 1000, 1000, 1000, 1000), -1},
		"only what was not cached":           {firstCut(true, 0, large, 3000, 5000, 5000, 50), -1},
		"text of few tokens":                 {firstCut(true, 0, rules, 3000, 3400, 3650, 4200), -1},
		"reasoning that is dropped":          {firstCut(true, 900, small, 3000, 4300, 5600, 4200), -1},
		"a gateway with other tokenizers":    {firstCut(false, 0, small, 3600, 3400, 4400, 4200), -1},
		"a gateway that adds to one request": {firstCut(false, 0, small, 6000, 3400, 3800, 4200), -1},
		"cut at once":                        {firstCut(true, 0, small, 2050), 0},
		"cut far short":                      {firstCut(false, 0, large, 3000, 4096), 1},
		"cut at an odd size":                 {firstCut(true, 0, large, 3000, 3500), 1},
		"cut a little short":                 {firstCut(true, 0, small, 3000, 3400, 3600), 2},
		"a count that stands still":          {firstCut(false, 0, small, 3000, 3400, 3790, 3790), 3},
		"old messages dropped":               {firstCut(true, 0, small, 3000, 3400, 3800, 3700), 3},
	} {
		if c.got != c.want {
			t.Errorf("%s: the first cut is at step %d, want %d", name, c.got, c.want)
		}
	}
}
