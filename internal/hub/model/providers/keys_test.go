package providers_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"earshot/internal/config"
	"earshot/internal/hub/model/providers"
)

func TestAKeyIsMissingOnlyIfNothingSaysWhereOneIs(t *testing.T) {
	for _, c := range []struct{ settings, override, stored, want string }{
		{want: "anthropic openai deepseek kimi gemini openrouter"},
		{stored: "vault:OPENAI_API_KEY"},
		{override: "kimi/any", stored: "env:OPENAI_API_KEY", want: "kimi"},
		{override: "ollama/any"},
		{override: "kimi/any", settings: "providers.kimi.key = 'env:OTHER'"},
		{settings: local},
	} {
		cfg, err := config.Parse("config.toml", []byte(c.settings))
		if err != nil {
			t.Fatal(err)
		}
		var names []string
		for _, preset := range providers.MissingKey(t.Context(), cfg, c.override, secrets{c.stored: t.Name()}.resolve) {
			names = append(names, preset.Name)
		}
		if got := strings.Join(names, " "); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestProvidersKeysBecomeCredentialsUnlessASectionExposesThem(t *testing.T) {
	catalog := mustLoad(t, `
		providers.my-llm = { base_url = 'http://127.0.0.1:9000/v1/', key = 'env:MINE' }
		providers.anthropic.base_url = 'http://127.0.0.1:9001/v1'
		credentials.OPENAI_API_KEY = { value = 'env:OPENAI_API_KEY', expose = 'env' }`,
		"", secrets{"env:MINE": t.Name(), "vault:ANTHROPIC_API_KEY": t.Name(), "env:OPENAI_API_KEY": t.Name()})
	all := catalog.Credentials(t.Context(), func(provider string, err error) { t.Errorf("%s: %v", provider, err) })
	var got []string
	for _, name := range slices.Sorted(maps.Keys(all)) {
		got = append(got, fmt.Sprint(name, " ", all[name].Value, " ", all[name].URL))
	}
	want := []string{"ANTHROPIC_API_KEY vault:ANTHROPIC_API_KEY http://127.0.0.1:9001", "MY_LLM_API_KEY env:MINE http://127.0.0.1:9000/v1"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
