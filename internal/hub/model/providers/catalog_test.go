package providers_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"earshot/internal/config"
	"earshot/internal/hub/model"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/hub/model/providers"
	"earshot/internal/secret"
)

type secrets map[string]string

func (s secrets) resolve(_ context.Context, ref string) (string, error) {
	switch s[ref] {
	case "":
		return "", secret.ErrNotSet
	case "locked":
		return "", errors.New("the vault is locked")
	}
	return s[ref], nil
}

func load(text, override string, keys secrets) (*providers.Catalog, error) {
	cfg, err := config.Schema{Formats: providers.Formats()}.Parse("config.toml", []byte(text))
	if err != nil {
		return nil, err
	}
	return providers.New(cfg, override, keys.resolve)
}

func mustLoad(t *testing.T, text, override string, keys secrets) *providers.Catalog {
	t.Helper()
	catalog, err := load(text, override, keys)
	if err != nil {
		t.Fatal(err)
	}
	return catalog
}

const local = "[providers.local]\nbase_url = 'http://127.0.0.1:9000/v1'\n"

func TestModelsInForce(t *testing.T) {
	both := secrets{"env:OPENAI_API_KEY": "a", "vault:MOONSHOT_API_KEY": "b"}
	for _, c := range []struct{ config, flag, profile, router, worker string }{
		{"", "", "", "openai/gpt-6-luna", "openai/gpt-6.2-sol"},
		{"[providers.kimi]", "", "", "kimi/kimi-k2.6", "kimi/kimi-k3"},
		{"", "anthropic/claude-opus-5-6", "", "anthropic/claude-haiku-5-5", "anthropic/claude-opus-5-6"},
		{"[worker]\nmodel = 'kimi/kimi-k3'", "ollama/org/qwen3:8b", "", "ollama/org/qwen3:8b", "ollama/org/qwen3:8b"},
		{local + "[worker]\nmodel = 'local/large'", "", "", "local/large", "local/large"},
		{local + "[router]\nmodel = 'local/small'", "", "", "local/small", "local/small"},
		{local + "[router]\nmodel = 'local/small'", "local/large", "", "local/small", "local/large"},
		{"[router]\nmodel = 'kimi/kimi-k2.6'", "", "", "kimi/kimi-k2.6", "kimi/kimi-k3"},
		{"[providers.openai]\nbase_url = 'http://127.0.0.1:9000'", "openai/mine", "", "openai/mine", "openai/mine"},
		{local + "[search]\nembeddings = 'local/mini'", "", "", "openai/gpt-6-luna", "openai/gpt-6.2-sol"},
		{"[workers.deep]\nmodel = 'kimi/kimi-k3'", "ollama/a", "deep", "ollama/a", "kimi/kimi-k3"},
		{"[workers.deep]", "ollama/a", "deep", "ollama/a", "ollama/a"},
		{"", "ollama/a", "removed", "ollama/a", "ollama/a"},
	} {
		catalog := mustLoad(t, c.config, c.flag, both)
		router, routerErr := catalog.Router(t.Context())
		worker, workerErr := catalog.Worker(t.Context(), c.profile)
		if err := errors.Join(routerErr, workerErr); err != nil || router != c.router || worker != c.worker {
			t.Errorf("%+v gave %s and %s, %v", c, router, worker, err)
		}
	}
}

func TestWithNoModelTheErrorSaysWhatToSet(t *testing.T) {
	for _, c := range []struct {
		config string
		keys   secrets
		says   string
	}{
		{"", nil, "ANTHROPIC_API_KEY, OPENAI_API_KEY, DEEPSEEK_API_KEY, MOONSHOT_API_KEY, GEMINI_API_KEY, OPENROUTER_API_KEY"},
		{"", secrets{"vault:OPENAI_API_KEY": "locked"}, "the vault is locked"},
		{"[providers.kimi]\nkey = 'file:/keys/kimi'", nil, "file:/keys/kimi"},
		{"[providers.kimi]", nil, "`earshot secrets set MOONSHOT_API_KEY`"},
		{"[providers.kimi]", secrets{"env:MOONSHOT_API_KEY": "two\nlines"}, "line break"},
		// Whoever set up a local server does not want a stray key to be used.
		{local, secrets{"env:OPENAI_API_KEY": "a"}, "--model local/NAME"},
	} {
		_, err := mustLoad(t, c.config, "", c.keys).Router(t.Context())
		if model.FaultOf(err) != model.Setup || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%+v gave %v", c, err)
		}
	}
}

// recorder answers in place of every provider, with no socket.
type recorder struct {
	*modeltest.Server
	url string
}

func intercept(catalog *providers.Catalog) *recorder {
	r := &recorder{Server: modeltest.New(func(context.Context, modeltest.Request) modeltest.Reply { return modeltest.Reply{Text: "Hi"} })}
	catalog.Transports = map[string]http.RoundTripper{"local": r}
	for _, preset := range providers.Presets() {
		catalog.Transports[preset.Name] = r
	}
	return r
}

func (r *recorder) RoundTrip(request *http.Request) (*http.Response, error) {
	r.url = request.URL.String()
	response := httptest.NewRecorder()
	r.ServeHTTP(response, request)
	return response.Result(), nil
}

func call(t *testing.T, catalog *providers.Catalog, name string) error {
	opened, err := catalog.Open(t.Context(), name)
	if err == nil {
		_, err = opened.Complete(t.Context(), model.Request{Tools: []model.Tool{{Name: "route"}}, Messages: []model.Message{{Role: model.User, Text: "Hi"}}})
	}
	return err
}

func TestKeyStoredOrRotatedLaterTakesEffect(t *testing.T) {
	keys := secrets{}
	catalog := mustLoad(t, "", "", keys)
	server := intercept(catalog)
	const name = "deepseek/deepseek-flash"
	if err := call(t, catalog, name); model.FaultOf(err) != model.Setup || !strings.Contains(err.Error(), "env:DEEPSEEK_API_KEY or vault:DEEPSEEK_API_KEY") {
		t.Errorf("with no key: %v", err)
	}
	for i, ref := range []string{"vault:DEEPSEEK_API_KEY", "vault:DEEPSEEK_API_KEY", "env:DEEPSEEK_API_KEY"} {
		server.Key = fmt.Sprint("key", i)
		keys[ref] = server.Key + "\r\n"
		router, err := catalog.Router(t.Context())
		if err := errors.Join(err, call(t, catalog, router)); err != nil || router != name {
			t.Errorf("with a key in %s: %s, %v", ref, router, err)
		}
	}
}

func TestDefaultModelsAreAcceptedAndPriced(t *testing.T) {
	for _, preset := range providers.Presets() {
		if preset.Router == "" {
			continue
		}
		catalog := mustLoad(t, "", "", secrets{"env:" + preset.KeyVariable: "key"})
		intercept(catalog).Key = "key"
		for _, name := range []string{preset.Name + "/" + preset.Router, preset.Name + "/" + preset.Worker} {
			if opened, _ := catalog.Open(t.Context(), name); opened.Price == nil {
				t.Errorf("%s has no price", name)
			}
			if err := call(t, catalog, name); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestSettingsReachTheWire(t *testing.T) {
	keys := secrets{"env:ANTHROPIC_API_KEY": "a", "env:OPENAI_API_KEY": "b", "env:MOONSHOT_API_KEY": "c", "env:GEMINI_API_KEY": "d", "env:OPENROUTER_API_KEY": "e"}
	for _, c := range []struct{ config, name, want string }{
		{"", "gemini/m", "https://generativelanguage.googleapis.com/v1beta/openai/chat/completions"},
		{"", "openrouter/maker/m", `https://openrouter.ai/api/v1/chat/completions  {"model":"maker/m"`},
		{"", "anthropic/m", "https://api.anthropic.com/v1/messages 2023-06-01"},
		{"[providers.anthropic.models.m]\nanthropic_version = '2026-10-21'", "anthropic/m", "2026-10-21"},
		{"[providers.anthropic]\neffort = 'low'\nmax_output_tokens = 50\nmodels.m.effort = 'max'", "anthropic/m", `"max_tokens":50,"stream":true,"output_config":{"effort":"max"}`},
		{"[providers.openai]\neffort = 'low'\nmax_output_tokens = 50", "openai/m", `"max_output_tokens":50,"reasoning":{"effort":"low"}`},
		{"[providers.kimi]\nformat = 'anthropic'", "kimi/m", "https://api.moonshot.ai/anthropic/v1/messages"},
		{"[providers.kimi]\nmax_output_tokens = 50", "kimi/kimi-k3", `"max_completion_tokens":50`},
		{"[providers.ollama]\nmax_output_tokens = 50", "ollama/kimi-k3", `"max_tokens":50`},
		{local + "format = 'anthropic'", "local/m", "http://127.0.0.1:9000/v1/messages"},
	} {
		catalog := mustLoad(t, c.config, "", keys)
		server := intercept(catalog)
		if err := call(t, catalog, c.name); err != nil {
			t.Fatal(err)
		}
		sent := server.Requests()[0]
		if got := fmt.Sprintf("%s %s %s", server.url, sent.Header.Get("Anthropic-Version"), sent.Body); !strings.Contains(got, c.want) {
			t.Errorf("%+v sent %s", c, got)
		}
		if strings.HasPrefix(c.name, "local/") && sent.Header.Get("X-Api-Key")+sent.Header.Get("Authorization") != "" {
			t.Errorf("a provider with no key was sent %v", sent.Header)
		}
	}
}

func TestPrices(t *testing.T) {
	catalog := mustLoad(t, local+"[providers.kimi.models.'kimi-k2.6']\nprice = { input = 2, output = 7.5, cache_read = 0 }", "", nil)
	for name, want := range map[string]*model.Price{
		"kimi/kimi-k2.6":  {Input: 2, Output: 7.5, CacheWrite: 2},
		"ollama/qwen3":    {},
		"ollama/x:cloud":  nil,
		"openai/gpt-next": nil,
		"local/kimi-k3":   nil,
	} {
		if opened, err := catalog.Open(t.Context(), name); err != nil || !reflect.DeepEqual(opened.Price, want) {
			t.Errorf("%s gave %+v, %v", name, opened, err)
		}
	}
}

func TestMistakesAreNamedAtStart(t *testing.T) {
	for _, c := range [][3]string{
		{"", "sonnet", `--model: "sonnet" is not a model`},
		{"[workers.deep]\nmodel = 'claude/opus'", "", `[workers.deep] model: there is no provider "claude"; use one of anthropic,`},
		{"[providers.mine]", "", "needs a base_url"},
		{"[providers.'a/b']", "", `without "/"`},
		{"[providers.mine]\nbase_url = 'localhost:8080'", "", "line 2: providers.mine.base_url must be an http or https address"},
		{"[providers.mine]\nbase_url = 'https://me:hunter2@example.com'", "", "no user, password"},
		{"[providers.mine]\nbase_url = 'https://example.com/v1/chat/completions'", "", "must stop before /chat/completions"},
		{"[providers.kimi.models.m]\neffort = 'hard'", "", "line 2: providers.kimi.models.m.effort"},
		{"[providers.kimi]\nmax_output_tokens = -1", "", "at least 16"},
		{"[providers.kimi]\nprice = { input = 1 }", "", "needs input and output"},
		{"[providers.kimi]\nprice = { input = 1, output = nan }", "", "a number from 0 up"},
	} {
		if _, err := load(c[0], c[1], nil); err == nil || !strings.Contains(err.Error(), c[2]) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gave %v", c, err)
		}
	}
	if _, err := mustLoad(t, "", "", nil).Embedder("anthropic/m"); model.FaultOf(err) != model.Setup {
		t.Errorf("embeddings from Anthropic gave %v", err)
	}
}
