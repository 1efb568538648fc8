package channel

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestSplitCutsAtTheWidestGap(t *testing.T) {
	for _, tc := range []struct {
		text  string
		limit int
		want  []string
	}{
		{" \n", 10, nil},
		{"one\n\ntwo", 10, []string{"one\n\ntwo"}},
		{"one\n\ntwo\nsix", 10, []string{"one", "two\nsix"}},
		{"one two three", 10, []string{"one two ", "three"}},
		{"ééé", 5, []string{"éé", "é"}},
		{"see:\n```\na\n\nb\n```", 14, []string{"see:", "```\na\n\nb\n```"}},
		{"````md\n```\n````\nafter", 16, []string{"````md\n```\n````", "after"}},
		{"```go\n" + strings.Repeat("0123456789\n", 3) + "```", 32, []string{"```go\n0123456789\n0123456789\n```", "```go\n0123456789\n```"}},
	} {
		if got := Split(tc.text, tc.limit); !slices.Equal(got, tc.want) {
			t.Errorf("Split(%q, %d) = %q, want %q", tc.text, tc.limit, got, tc.want)
		}
	}
}

func TestSplitKeepsEveryWordWithinTheLimit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	tokens := []string{"word", "語", " ", "\n", "\n\n", "\r\n", "\n```\n", "\n  ~~~\n", strings.Repeat("x", 70)}
	letters := strings.NewReplacer(" ", "", "\n", "", "\r", "", "`", "", "~", "")
	for range 2000 {
		var text strings.Builder
		for range random.IntN(60) {
			text.WriteString(tokens[random.IntN(len(tokens))])
		}
		limit := 4 + random.IntN(100)
		parts := Split(text.String(), limit)
		if slices.ContainsFunc(parts, func(part string) bool { return len(part) > limit || !utf8.ValidString(part) }) ||
			letters.Replace(strings.Join(parts, "")) != letters.Replace(text.String()) {
			t.Fatalf("Split(%q, %d) = %q", text.String(), limit, parts)
		}
	}
}
