package window

import (
	"sort"
	"unicode/utf8"

	"earshot/internal/record"
)

// Tokens estimates how many tokens a text takes, erring high. A provider's own
// counts correct it from the first answer on.
func Tokens(text string) int {
	// Counted in tenths. Random IDs, hashes and punctuation split finely, so a
	// count of bytes alone would be far too low for logs and code.
	tenths := 0
	var previous rune
	for _, r := range text {
		switch {
		case r >= 0x10000:
			tenths += 25
		case r >= 0x800:
			tenths += 12
		case r >= utf8.RuneSelf || isDigit(r):
			tenths += 6
		case isLetter(r) && (isDigit(previous) || isUpper(r) && !isUpper(previous)):
			tenths += 7
		case isLetter(r) || r == ' ' || r == previous:
			tenths += 2
		default:
			tenths += 8
		}
		previous = r
	}
	return max((tenths+9)/10, (len(text)+3)/4)
}

func isDigit(r rune) bool  { return '0' <= r && r <= '9' }
func isUpper(r rune) bool  { return 'A' <= r && r <= 'Z' }
func isLetter(r rune) bool { return isUpper(r) || 'a' <= r && r <= 'z' }

// Head returns as much of the start of text as fits in so many tokens, and
// halves no ID.
func Head(text string, tokens int) string {
	return record.Clip(text, len(fit(text, tokens, record.Head)))
}

// Tail returns as much of the end of text as fits in so many tokens.
func Tail(text string, tokens int) string { return fit(text, tokens, record.Tail) }

func fit(text string, tokens int, cut func(string, int) string) string {
	text = cut(text, tokens*4)
	if Tokens(text) <= tokens {
		return text
	}
	return cut(text, sort.Search(len(text), func(n int) bool { return Tokens(cut(text, n)) > tokens })-1)
}
