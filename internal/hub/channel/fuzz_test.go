package channel

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzSplitLosesNothingAndKeepsTheLimit(f *testing.F) {
	f.Add("see:\n\n```go\n"+strings.Repeat("a line\n", 9)+"```\nand 語 more", uint8(28))
	f.Add("  ~~~~\r\n```\r\n\r\n"+strings.Repeat("x", 50), uint8(24))
	f.Add("```\n"+strings.Repeat("a line\n", 9)+"```not its end", uint8(28))
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		limit := utf8.UTFMax + int(size)
		parts := Split(text, limit)
		for _, part := range parts {
			if len(part) > limit || strings.TrimSpace(part) == "" || utf8.ValidString(text) && !utf8.ValidString(part) {
				t.Fatalf("at a limit of %d, one part is %q", limit, part)
			}
		}
		// Fences come and go. All else is still there, in order.
		rest := strings.Join(parts, "")
		for _, r := range text {
			if char := string(r); r != utf8.RuneError && strings.Trim(strings.TrimSpace(char), "`~") != "" {
				var found bool
				if _, rest, found = strings.Cut(rest, char); !found {
					t.Fatalf("at a limit of %d, %q is lost from %q", limit, char, parts)
				}
			}
		}
	})
}
