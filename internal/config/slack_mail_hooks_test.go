package config_test

import (
	"strings"
	"testing"

	"earshot/internal/app"
)

func TestChatMailAndHookMistakesNameTheirRemedy(t *testing.T) {
	const mail = "[mail]\naddress = 'e@example.com'\npassword = 'env:P'\n"
	for text, want := range map[string]string{
		"[slack]\nbot_token = 'env:B'":                         "needs app_token",
		"[slack]\napp_token = 'env:A'":                         "needs bot_token",
		"[slack]\nbot_token = 'pasted'":                        "must be a reference",
		"[slack]\ntrusted = ['@sam']":                          "member IDs",
		"[slack]\napi_url = 'http://slack.example/api'":        "https",
		mail + "imap = 'imap.example.com'":                     `"imaps://HOST"`,
		mail + "imap = 'imaps://h'":                            `"smtps://HOST"`,
		mail + "imap = 'imaps://me:pass@h'\nsmtp = 'smtp://h'": "nothing else",
		"[mail]\ntrusted = ['Sam <sam@example.com>']":          "plain addresses",
		"[hooks.github]\ntoken = 'env:T'":                      "built-in source",
		"[hooks.'a:b']\ntoken = 'env:T'":                       "lower-case letters",
		"[hooks.ci]\ngate = 'wake'":                            "either secret",
		"[hooks.ci]\ntoken = 'env:T'\nsummary = '{{a'":         "line 3",
		"[hooks.ci]\ntoken = 'env:T'\ndedupe = 'id'":           "only one event",
	} {
		if _, err := app.Schema().Parse("earshot.toml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngave %v, want %q", text, err, want)
		}
	}
}
