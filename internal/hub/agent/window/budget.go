package window

import "fmt"

// MinRoom is the fewest tokens, beside the system prompt and tools, in which an
// agent can work.
const MinRoom = 900

// A Room is the tokens that a budget leaves beside the system prompt and tools.
// An opening and a batch together take at most three quarters of it, so a
// spill makes space, unless a turn that is under way needs that for its results.
type Room int

// Opening is the share of a conversation's first message.
func (r Room) Opening() int { return min(int(r)*45/100, 24000) }

// Reopening is the most that a first message takes in the middle of a turn, beside
// so many tokens of input. A twentieth is kept back, as sizes are only estimates.
func (r Room) Reopening(input int) int { return max(int(r)*95/100-input, r.Opening()) }

// Batch is the share of one step's events.
func (r Room) Batch() int { return min(int(r)*30/100, 12000) }

// Result is the share of one tool result.
func (r Room) Result() int { return min(int(r)/4, 8000) }

// Pictures is the share of one step's pictures. With its input they take half, so they fit beside any opening.
func (r Room) Pictures(input string) int { return min(int(r)/2-Tokens(input), 16000) }

// Excerpt returns text if it fits in so many tokens, and else its start and end
// around a pointer to the record that has it whole.
func Excerpt(text, id string, tokens int) string {
	if Head(text, tokens) == text {
		return text
	}
	pointer := fmt.Sprintf("\n[… cut from %s; recall %s has it whole …]\n", Size(int64(len(text))), id)
	tokens = max(tokens-Tokens(pointer), 0)
	return Head(text, tokens*2/3) + pointer + Tail(text, tokens/3)
}

// Size writes a number of bytes for people and models.
func Size(bytes int64) string {
	switch {
	case bytes < 1000:
		return fmt.Sprintf("%d bytes", bytes)
	case bytes < 1e6:
		return fmt.Sprintf("%d kB", (bytes+500)/1000)
	}
	return fmt.Sprintf("%.1f MB", float64(bytes)/1e6)
}
