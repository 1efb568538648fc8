package providers_test

import (
	"fmt"
	"testing"
)

func TestWhichModelEmbeds(t *testing.T) {
	const gateway = "[providers.gw]\nbase_url = 'http://127.0.0.1:9000/v1'\n"
	const small = "openai/text-embedding-3-small by default: true, $0.02"
	for _, c := range []struct{ config, model, want string }{
		{"", "", small},
		{"", "anthropic/m", "none"},
		{"", "ollama/m", "none"},
		{gateway, "gw/m", "none"},
		{"[router]\nmodel = 'anthropic/m'", "openai/m", small},
		{"[providers.openai]\nbase_url = 'http://127.0.0.1:9000/v1'", "openai/m", small},
		{"[providers.openai]\nformat = 'anthropic'", "openai/m", "none"},
		{"[providers.openai]\nprice = { input = 3, output = 9 }", "", "openai/text-embedding-3-small by default: true, $3"},
		{"[providers.openai.models.m]\nprice = { input = 3, output = 9 }", "openai/m", small},
		{"[providers.openai]\nbase_url = 'https://api.mistral.ai/v1'", "openai/m", "openai/mistral-embed by default: true, $0.1"},
		{"[providers.g]\nbase_url = 'https://generativelanguage.googleapis.com/v1beta/openai'", "g/m", "g/gemini-embedding-001 by default: true, $0.15"},
		{"[search]\nembeddings = 'off'", "", "none"},
		{"[search]\nembeddings = 'openai/text-embedding-3-large'", "anthropic/m", "openai/text-embedding-3-large by default: false, $0.13"},
		{gateway + "[search]\nembeddings = 'gw/mini'", "", "gw/mini by default: false"},
	} {
		got := "none"
		if e := mustLoad(t, c.config, c.model, secrets{"env:OPENAI_API_KEY": t.Name()}).Embedding(t.Context()); e != nil {
			if got = fmt.Sprint(e.Name, " by default: ", e.ByDefault); e.Price != nil {
				got += fmt.Sprint(", $", e.Price.Input)
			}
		}
		if got != c.want {
			t.Errorf("%q with --model %q: %s, want %s", c.config, c.model, got, c.want)
		}
	}
}
