package config_test

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"earshot/internal/app"
	"earshot/internal/config"
	"earshot/internal/hub/channel/github"

	"golang.org/x/text/encoding/unicode"
)

func sampleText(t *testing.T) []byte {
	t.Helper()
	text, err := os.ReadFile("testdata/example.toml")
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func parsed(t *testing.T, text string) *config.Config {
	t.Helper()
	cfg, err := app.Schema().Parse("/etc/earshot/config.toml", []byte(text))
	if err != nil {
		t.Fatalf("%v\nin:\n%s", err, text)
	}
	return cfg
}

func TestThePublicExampleLoads(t *testing.T) {
	c := parsed(t, string(sampleText(t)))
	if c.Router.Model != "local/small" || c.Workers["deep"].Model != "local/largest" || c.People["sam"].Role != "approver" ||
		c.Jobs["test_run"].Timeout.Duration != 20*time.Minute || c.Workspace.Services["db"] != "127.0.0.1:5432" ||
		len(c.Credentials["STRIPE_KEY"].Allow) != 2 || !slices.Contains(c.References(), "env:GITHUB_WEBHOOK_SECRET") {
		t.Errorf("loaded %+v", c)
	}
}

func TestAFileSavedOnWindowsMeansTheSame(t *testing.T) {
	want := parsed(t, string(sampleText(t)))
	crlf := strings.ReplaceAll(string(sampleText(t)), "\n", "\r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	for name, text := range map[string]string{"CRLF": crlf, "BOM": "\uFEFF" + crlf, "UTF-16": utf16} {
		if got := parsed(t, text); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestEveryExampleOfTheTemplateLoads(t *testing.T) {
	if !reflect.DeepEqual(parsed(t, config.Template), parsed(t, "")) {
		t.Error("the template sets something as it is")
	}
	uncomment := regexp.MustCompile(`(?m)^# `)
	for example := range strings.SplitSeq(config.Template, "\n\n") {
		parsed(t, uncomment.ReplaceAllString(example, ""))
	}
	if all := parsed(t, uncomment.ReplaceAllString(config.Template, "")); all.Jobs["test_run"].Command == "" || all.Sandbox != "auto" {
		t.Errorf("all examples together gave %+v", all)
	}
}

func TestARelativeFileReferenceStartsAtTheConfiguration(t *testing.T) {
	c := parsed(t, "[providers.openai]\nkey = 'file:keys/model'\n[github]\ntoken = 'file:keys/token'\n"+
		"webhook_secret = 'file:/run/hook'\n[jobs.odd]\ncommand = 'file:other'\n")
	const want = "file:/etc/earshot/keys/model"
	if c.Providers["openai"].Key != want || !slices.Contains(c.References(), want) {
		t.Errorf("the key is %q, among %q", c.Providers["openai"].Key, c.References())
	}
	server := parsed(t, "[mcp.a]\ncommand = 'x'\nargs = ['file:a.db']\nenv = { TOKEN = 'file:keys/model' }").MCP["a"]
	if server.Env["TOKEN"] != want || server.Args[0] != "file:a.db" {
		t.Errorf("the server is %+v", server)
	}
	hub := config.SectionOf[github.Config](c)
	if hub.Token != "file:/etc/earshot/keys/token" || hub.WebhookSecret != "file:/run/hook" || c.Jobs["odd"].Command != "file:other" {
		t.Errorf("got %+v and the command %q", hub, c.Jobs["odd"].Command)
	}
}

func TestMistakesAreExplained(t *testing.T) {
	for text, want := range map[string]string{
		"[router]\nmodell = 'a/b'":                         `line 2: unknown key "router.modell"; [router] takes model, `,
		"[rooter]\nmodel = 'a/b'":                          "one of these sections: providers, router, ",
		"[limits]\nsandbox = 'off'":                        "put sandbox above the first section",
		"[providers.a]\napi_key = 'pasted-by-mistake'":     "[providers.a] takes format, base_url, key, ",
		"[[gate.rules]]\ndo = 'tell'":                      "[gate.rules] takes name, ",
		"[router]\ncontext_tokens = '16000'":               "line 2: router.context_tokens must be a whole number",
		"[router]\ncontext_tokens = 1.5":                   "line 2: router.context_tokens must be a whole number",
		"[router]\ncontext_tokens = 10":                    "line 2: router.context_tokens is 10; it must be at least",
		"[router]\npass_through = 'yes'":                   "line 2: router.pass_through must be true or false",
		"[router]\nmodel = 5":                              `line 2: router.model must be text in "quotes"`,
		"[router]\nmodel = local/small":                    `a setting is written key = "text"`,
		"[router]\nmodel = “local/small”":                  "straight quotes",
		"[router]\rmodel = 'a/b'":                          "LF or CRLF",
		"[router]\nmodel =\u00a0'a/b'":                     "line 2: there is a no-break space",
		"router = 'a/b'":                                   "line 1: router must be a section",
		"[[router]]":                                       "line 1: router must be a section",
		"[github]\ntrusted = 'sam'":                        "line 2: github.trusted must be a list",
		"[github]\ntrusted = [\n'sam',\n7]":                "line 4: github.trusted must be a list",
		"[jobs]\ncommand = 'make'":                         "line 2: jobs.command must be a section",
		"[jobs.a]\ncommand = 'make'\ntimeout = 20":         `"20m"`,
		"[jobs.a]\ncommand = 'make'\ntimeout = '20 min'":   `line 3: "20 min" is not a length of time`,
		"[workspace]\npath = \"C:\\Users\\me\"":            "single quotes",
		"[workspace]\nsetup = 'caf\xe9'":                   "save the file as UTF-8",
		"[providers.openai]\nkey = 'pasted-by-mistake'":    "line 2: providers.openai.key must be a reference",
		"[providers.openai]\nkey = ['pasted-by-mistake']":  "line 2: providers.openai.key must be text",
		"[providers.openai]\nkey = pasted-by-mistake":      "line 2: ",
		"[providers.openai]\nmax_output_tokens = 'plenty'": "providers.openai.max_output_tokens must be a whole number",
	} {
		_, err := app.Schema().Parse("config.toml", []byte(text))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "pasted-by-mistake") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestLoadRefusesWhatIsNoConfiguration(t *testing.T) {
	dir := t.TempDir()
	large := filepath.Join(dir, "large")
	if err := os.WriteFile(large, make([]byte, 1<<20+1), 0o600); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{filepath.Join(dir, "absent"): "earshot init", dir: "is a directory", large: "over 1 MiB"} {
		if _, err := app.Schema().Load(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}
