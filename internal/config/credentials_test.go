package config

import (
	"reflect"
	"strings"
	"testing"
)

func TestCredentialErrorsNameTheLine(t *testing.T) {
	const head = "[credentials.KEY]\nvalue = 'env:KEY'\n"
	for rest, want := range map[string]string{
		"":                               "line 1: credentials.KEY needs a url",
		"url = 'http://api.example.com'": "line 3: credentials.KEY.url would send the secret unencrypted",
		"preset = 'strip'":               "line 3: credentials.KEY.preset is",
		"preset = 'stripe'\nask = ['/v1/refunds']":               "line 4: credentials.KEY.ask has the rule",
		"preset = 'stripe'\nallow = ['GET /**/a']":               "line 4: credentials.KEY.allow has the rule",
		"preset = 'stripe'\nheader = 'X-Key: key'":               "line 4: credentials.KEY.header must",
		"preset = 'stripe'\nexpose = 'env'":                      "line 4: credentials.KEY.expose is",
		"preset = 'github'\napp_id = 1":                          "installation_id",
		"preset = 'stripe'\nquery = 'key={{value}}'":             "line 4: credentials.KEY.query must be the parameter's name",
		"url = 'https://a.example.com/?key={{value}}'":           `query = "key"`,
		"url = 'https://{{value}}.example.com'":                  "once, in its path",
		"url = 'https://a.example.com/{{value}}/{{value}}'":      "once, in its path",
		"url = 'https://a.example.com/{{value}}'\nquery = 'key'": "more than one place",
		"preset = 'stripe'\nquery = 'key'\nusername = 'me'":      "more than one place",
		"preset = 'github'\nquery = 'key'":                       "take it in a header",
	} {
		if _, err := Parse("c.toml", []byte(head+rest)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", rest, err, want)
		}
	}
	if _, err := Parse("c.toml", []byte(head+"expose = 'env'")); err != nil {
		t.Error(err)
	}
}

func TestCredentialPresetsApplyOnce(t *testing.T) {
	for preset := range strings.FieldsSeq("github stripe anthropic openai deepseek kimi gemini openrouter") {
		once, err := Credential{Value: "env:KEY", Preset: preset}.Checked("KEY")
		twice, _ := once.Checked("KEY")
		if err != nil || len(once.Allow) == 0 || !reflect.DeepEqual(once, twice) || preset == "github" && once.GitURL != "https://github.com" {
			t.Errorf("%s: %+v, then %+v: %v", preset, once, twice, err)
		}
	}
}
