package secret

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestParseEnvReadsValuesAsPeopleWriteThem(t *testing.T) {
	block := "-----BEGIN THING-----\nYWJj\nZA==\n-----END THING-----"
	for text, want := range map[string]string{
		"A=plain":                      "plain",
		"  export\tA = spaced out  ":   "spaced out",
		"A: like=yaml":                 "like=yaml",
		"A=a: b=c==":                   "a: b=c==",
		"# note\n\nA=x # note":         "x",
		"A=#x#y":                       "#x#y",
		"A= # note":                    "",
		"A=old\nA=new":                 "new",
		"A=pa$$w0rd$HOME${B}":          "pa$$w0rd$HOME${B}",
		`A="$B \$C"`:                   "$B $C",
		`A="a\n\"b\" # \\ \q" # note`:  "a\n\"b\" # \\ \\q",
		`A='a\n"b"'`:                   `a\n"b"`,
		`A='it'\''s'`:                  "it's",
		"A=`it's \"x\"`":               `it's "x"`,
		`A=it's`:                       "it's",
		`A=C:\new\table`:               `C:\new\table`,
		"A=\"one\r\n  two\"\r\n":       "one\n  two",
		"\ufeffA=é\r":                  "é",
		"A=" + block + "\n":            block,
		`A={"type": "x", "n": [1, 2]}`: `{"type": "x", "n": [1, 2]}`,
	} {
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		for _, saved := range []string{text, wide} {
			if got, err := ParseEnv([]byte(saved)); err != nil || len(got) != 1 || got[0].Name != "A" || got[0].Value != want {
				t.Errorf("%q: got %+v, %v; want %q", saved, got, err, want)
			}
		}
	}
}

func TestParseEnvPointsOutWhatAShellWouldExpand(t *testing.T) {
	got, err := ParseEnv([]byte("A=${HOST}/x\nB='$HOST'\nC=pa$$1"))
	if want := []Variable{{"A", "${HOST}/x", 1, true}, {"B", "$HOST", 2, false}, {"C", "pa$$1", 3, false}}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestParseEnvNamesTheLineAndNeverTheValue(t *testing.T) {
	for text, want := range map[string]string{
		"A=1\nhunter2":                      "line 2: expected NAME=value",
		"A=\"hunter2\nB=1":                  `line 1: the opening " is never closed`,
		`A="hunter2"x`:                      "line 1: text follows",
		"A=“hunter2”":                       "curly quote",
		"A=-----BEGIN X-----\nhunter2":      "no END line",
		"A\x00=\x00":                        "not text",
		strings.Repeat("hunter2\n", 200000): "over 1 MiB",
	} {
		_, err := ParseEnv([]byte(text))
		if wantError(t, err, want); err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the error holds the value: %v", err)
		}
	}
}

func TestNamesOnlyKeepsNothingButNames(t *testing.T) {
	got := NamesOnly([]byte("# old: hunter2\nexport A=hunter2 # hunter2\nB=\"x\nHUNTER2=y\"\nhunter2\nC=aHVu\ndGVyMg==\nlower=hunter2\nEMPTY=\n"))
	if _, names, _ := strings.Cut(string(got), "\n"); names != "A=\nB=\nC=\nlower=\nEMPTY=\n" {
		t.Errorf("got %q", got)
	}
}

func FuzzParseEnv(f *testing.F) {
	f.Add("export A=\"x\\n\" # c\nB='y\nz'\nC: -----BEGIN X\n-----END X")
	f.Fuzz(func(t *testing.T, text string) {
		variables, err := ParseEnv(NamesOnly([]byte(text)))
		if err != nil || slices.ContainsFunc(variables, func(v Variable) bool { return v.Value != "" }) {
			t.Errorf("the names of %q read as %+v, %v", text, variables, err)
		}
	})
}

func TestSuggestPreset(t *testing.T) {
	for _, test := range [][3]string{
		{"CI", "ghp_x", "github"}, {"GH_TOKEN", "x", "github"}, {"STRIPE_SECRET_KEY", "x", "stripe"}, {"MODEL", "sk-ant-x", "anthropic"},
		{"OPENAI_API_KEY", "sk-x", "openai"}, {"DEEPSEEK_API_KEY", "sk-x", "deepseek"}, {"MOONSHOT_API_KEY", "sk-x", "kimi"},
		{"GEMINI_API_KEY", "x", "gemini"}, {"OPENROUTER_CLAUDE_KEY", "x", "openrouter"}, {"OPENAI_API_KEY", "sk-or-v1-x", "openrouter"},
		{"STRIPE_WEBHOOK_SECRET", "x", ""}, {"CLERK_SECRET_KEY", "sk_live_x", ""}, {"AZURE_OPENAI_KEY", "x", ""}, {"OPENAI_MODEL", "x", ""},
	} {
		if got := SuggestPreset(test[0], test[1]); got != test[2] {
			t.Errorf("%s: got %q, want %q", test[0], got, test[2])
		}
	}
}
