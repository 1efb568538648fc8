package github

import (
	"testing"

	"earshot/internal/config"
)

func TestConnectingKeepsTheFileAsItWas(t *testing.T) {
	schema := config.Schema{Channels: []config.Channel{Definition.Channel}}
	wanted := Config{Token: "env:T", Repos: []string{"acme/app"}}
	for before, want := range map[string]string{
		"":                   "[github]\ntoken = \"env:T\"\nrepos = [\"acme/app\"]\n",
		"# mine\r\n[router]": "# mine\r\n[router]\r\n\r\n[github]\r\ntoken = \"env:T\"\r\nrepos = [\"acme/app\"]\r\n",
		"[github]\ntoken = \"env:U\"\nrepos = [ # few\n\"a/b\"]\n": "[github]\ntoken = \"env:U\"\nrepos = [\"acme/app\",  # few\n\"a/b\"]\n",
		"github = { mention = \"x\" }\n":                           "",
	} {
		if got, err := addToText(schema, "config.toml", []byte(before), wanted); string(got) != want || (err != nil) != (want == "") {
			t.Errorf("%q became %q: %v", before, got, err)
		}
	}
}
