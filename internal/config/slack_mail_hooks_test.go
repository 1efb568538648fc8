package config_test

import (
	"strings"
	"testing"

	"earshot/internal/config"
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
		if _, err := config.Parse("earshot.toml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngave %v, want %q", text, err, want)
		}
	}
}

func TestOnlyLoopbackMailServersGoWithoutTLS(t *testing.T) {
	for url, want := range map[string]config.MailServer{
		"smtps://mail.example":       {Host: "mail.example", Port: "465", TLS: true},
		"smtp://mail.example":        {Host: "mail.example", Port: "587", StartTLS: true},
		"smtp://localhost.example:2": {Host: "localhost.example", Port: "2", StartTLS: true},
		"smtp://[::1]:1025":          {Host: "::1", Port: "1025"},
	} {
		if got, err := config.ParseMailServer("smtp", url); err != nil || got != want {
			t.Errorf("%s gave %+v, %v", url, got, err)
		}
	}
}
