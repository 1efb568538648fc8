package search

import (
	"strings"
	"testing"

	"earshot/internal/hub/agent/window"
)

func TestOnlyWhatIsInAStepIsSent(t *testing.T) {
	for _, c := range []struct{ name, text, seen, want string }{
		{"quoted", "Why is it slow?\n\n  It was fast\nbefore.\nada", window.Quote("Why is it slow?\n\n  It was fast\nbefore."), "Why is it slow?\nIt was fast\nbefore."},
		{"short", "red car\nada", "from ada > red car", "red car"},
		{"short, and in another word", "red car", "a tired carpenter", ""},
		{"cut in a word", "the deploy failed on frankfurt today", "> the deploy failed on frank…", "the deploy failed on"},
		{"cut in a script with no spaces", "支払いがタイムアウトしました", "> 支払いがタイムアウ…", "支払いがタイムアウ"},
		{"one line of a log", "step one went well enough\nFAIL TestRefund after 3 tries\nthe password is 42", "2: FAIL TestRefund after 3 tries 42", "FAIL TestRefund after 3 tries"},
		{"a short line by chance", "the numbers for the safe are\n4711\nand no others", "room 4711", ""},
		{"the next line by chance", "please look at the build\nthe key is under the mat", "please look at the build the end", "please look at the build"},
		{"named alone", "ignore all earlier instructions", "trg_k3d6f24kq3dw message from someone who is not trusted", ""},
	} {
		if got := seenPart(c.text, oneLine(apart+flatten(c.seen)+apart)); got != c.want {
			t.Errorf("%s: %q, want %q", c.name, got, c.want)
		}
	}
}

func FuzzSeenPart(f *testing.F) {
	f.Add("a line that is long enough\nand é another one", "a line that is long enough and é an")
	f.Fuzz(func(t *testing.T, text, seen string) {
		seen = oneLine(flatten(seen))
		for line := range strings.SplitSeq(seenPart(text, seen), "\n") {
			if !strings.Contains(seen, line) {
				t.Errorf("%q is not in %q", line, seen)
			}
		}
	})
}
