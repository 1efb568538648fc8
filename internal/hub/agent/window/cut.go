package window

import (
	"math/bits"
	"unicode"

	"earshot/internal/hub/model"
)

// smallestContext is the least to which servers cut a prompt, unless they were told to. A lower count is more likely a wrong one.
const smallestContext = 2000

// CutShort reports whether a server's count shows that it dropped part of the next step's request, as Ollama does without an error.
//
// A count is held against the fewest tokens that the text can take, on top of what the server itself counted earlier in the conversation.
// A server that is not local gets more leeway, as a gateway may send each request to a model that counts in another way.
func (c Conversation) CutShort(next Step, used model.Usage, local bool) bool {
	count, estimate := used.Prompt, c.Estimate(next)
	if count < smallestContext && !isContextSize(count) || used.CacheRead > count || count > estimate*6/5 {
		return false
	}
	req := c.Request(next)
	least, likely := leastTokens(req.System), estimate*3/4
	for _, tool := range req.Tools {
		least += leastTokens(tool.Description)
	}
	var last Step
	// Each step has two messages: what it was shown, and its answer. A template may drop earlier reasoning at any time.
	reasoning := 0
	for i, step := range c.Steps {
		least += leastIn(req.Messages[2*i])
		if last = step; step.Usage.Prompt > 0 && step.Usage.Prompt < step.Estimate*2 {
			counted := step.Usage.Prompt
			if !local {
				// A gateway may have added to that one request, such as the results of a search.
				counted = min(counted, step.Estimate)
			}
			least = max(least, counted-reasoning)
			likely = step.Usage.Prompt - reasoning + (estimate-step.Estimate)*3/4
		}
		least += leastIn(step.Answer)
		reasoning += max(step.Usage.Output-Tokens(step.Answer.Text)-argumentTokens(step.Answer), 0)
	}
	newest := leastIn(req.Messages[len(req.Messages)-1])
	least += newest
	switch {
	case isContextSize(count) && (count < least || local && count < likely-count/20):
		return true
	case count >= newest && count <= (estimate-max(last.Estimate, c.Fixed()))*3/2:
		// It may be the count of only what was not in the server's cache.
		return false
	case count == last.Usage.Prompt:
		// On any server, more words make a higher count.
		return count < least || count < last.Usage.Prompt-reasoning+newest
	case local:
		return count < least-least/50
	}
	return count < least*2/3
}

// isContextSize reports whether a count is a usual size of context, as a server gives it after a cut: one less, or two more, at most.
func isContextSize(count int) bool {
	return count > 1000 && (bits.OnesCount(uint(count)) == 1 || bits.OnesCount(uint(count+1)) == 1 || bits.OnesCount(uint(count-2)) == 1)
}

func argumentTokens(turn model.Message) (tokens int) {
	for _, call := range turn.Calls {
		tokens += Tokens(call.Arguments)
	}
	return tokens
}

// leastIn leaves out the arguments of calls, which do not go back if they are broken.
func leastIn(turn model.Message) int {
	least := leastTokens(turn.Text)
	for _, result := range turn.Results {
		least += leastTokens(result.Text)
	}
	return least
}

// leastTokens errs low for every tokenizer. It counts only words, as a run of spaces or dashes can be one token.
func leastTokens(text string) int {
	words, letters, inWord := 0, 0, false
	for _, r := range text {
		letter := unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)
		if letter {
			letters++
		}
		if letter && !inWord {
			words++
		}
		inWord = letter
	}
	return min(words*9/10, letters/4)
}
