package record

import "testing"

func TestLineFoldsAndCuts(t *testing.T) {
	for text, want := range map[string]string{
		"":                  "",
		" a\r\n\tb\u00a0c ": "a b c",
		"one two":           "one two",
		"one two 3":         "one tw…",
		"one two   \n":      "one two",
		"sixsix \n b":       "sixsix…",
		"日本語の長い文章です":        "日本語の長い…",
		"\x1b[0m\u202e\xff": "\uFFFD[0m\uFFFD\uFFFD",
	} {
		if got := Line(text, 7); got != want {
			t.Errorf("%q became %q, not %q", text, got, want)
		}
	}
}
