package config_test

import (
	"strings"
	"testing"

	"earshot/internal/app"
)

func TestGitHubAndGitLabMistakesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"[github]\nrepos = ['https://github.com/a/b']":  "line 2: github.repos",
		"[github]\napp_id = 1":                          "needs private_key",
		"[github]\napp_id = 1\ntoken = 'env:T'":         "keep one of them",
		"[github]\nprivate_key = 'env:K'":               "needs app_id",
		"[github]\npoll_every = '5ms'":                  "at least 1s",
		"[github]\napi_url = 'http://git.example.com'":  "https://",
		"[gitlab]\napi_url = 'git.example.com'":         "must be a URL",
		"[gitlab]\nsigning_token = 'the secret itself'": "must be a reference",
	} {
		if _, err := app.Schema().Parse("c.toml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}
