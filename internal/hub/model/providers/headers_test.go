package providers_test

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"earshot/internal/hub/model"
	"earshot/internal/hub/model/modeltest"
	"earshot/internal/hub/model/providers"
	"earshot/internal/redact"
	"earshot/internal/secret"
)

func TestHeadersGoWithEveryCallAndTheirSecretsStayHidden(t *testing.T) {
	for _, format := range append([]string{"embeddings"}, modeltest.Formats...) {
		keys := secrets{"env:KEY": rand.Text(), "vault:GATE": "q7z"}
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			key := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ") + r.Header.Get("X-Api-Key")
			http.Error(w, fmt.Sprint(r.Header.Get("Anthropic-Workspace-Id"), " ", r.Header.Get("X-Gate"), " ",
				r.Header.Get("X-Gate") == "Bearer "+keys["vault:GATE"], " ", key == keys["env:KEY"]), http.StatusForbidden)
		}))
		defer server.Close()
		catalog := mustLoad(t, fmt.Sprintf("[providers.p]\nbase_url = %q\nformat = %q\nkey = 'env:KEY'\n"+
			"headers = { anthropic-workspace-id = 'wrkspc_1', x-gate = 'Bearer {{vault:GATE}}' }",
			server.URL, strings.Replace(format, "embeddings", "openai", 1)), "", keys)
		try := func() error { return call(t, catalog, "p/m") }
		if format == "embeddings" {
			try = func() error {
				m, _ := catalog.Embedder("p/m")
				_, _, err := m.Embed(t.Context(), []string{"text"})
				return err
			}
		}
		for _, step := range [][2]string{
			{"q7z", "wrkspc_1 Bearer [key] true true"}, {rand.Text(), "wrkspc_1 Bearer [key] true true"},
			{"", "the header x-gate has no usable value"}, {"q7z\nq7z", "line break"},
		} {
			keys["vault:GATE"] = step[0]
			if err := try(); model.FaultOf(err) != model.Setup || !strings.Contains(err.Error(), step[1]) || strings.Contains(err.Error(), "q7z") {
				t.Errorf("%s with %q: %v", format, step[0], err)
			}
		}
	}
}

func TestAKeyRotatedInOnePasswordCostsNoCall(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	store := func(key string) {
		if err := os.WriteFile(dir+"/op", []byte("#!/bin/sh\nprintf "+key), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	old, current, sent := rand.Text(), rand.Text(), make(chan string, 9)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sent <- strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer server.Close()
	resolver := secret.NewResolver(dir, new(redact.Set))
	cfg := mustLoad(t, fmt.Sprintf("[providers.p]\nbase_url = %q\nkey = 'op://a/b/c'", server.URL), "", nil).Config.Now()
	catalog, _ := providers.New(cfg, "", resolver.Resolve)
	store(old)
	_, _ = resolver.Resolve(t.Context(), "op://a/b/c")
	store(current)
	_, _ = call(t, catalog, "p/m"), call(t, catalog, "p/m")
	if len(sent) != 3 || <-sent != old || <-sent != current || <-sent != current {
		t.Error("two refused calls should send the old key once, and the new one twice")
	}
}

func TestHeadersThatCannotWorkAreRefusedAtLoad(t *testing.T) {
	for _, c := range []struct{ section, headers, want string }{
		{"", `"x-a: pasted" = "1"`, "line 2: providers.anthropic.headers has a name that no header can have"},
		{"", `x-a = "pasted\r\nx-b: 1"`, "line break"},
		{"", `x-a = ""`, "empty"},
		{"", `x-a = "1", X_A = "2"`, "twice"},
		{"", `Host = "pasted"`, "sets itself"},
		{"", `content-type = "pasted"`, "sets itself"},
		{"", `anthropic-version = "1"`, "use anthropic_version"},
		{"", `x-api-key = "env:A"`, "line 1: [providers.anthropic] has x-api-key in headers, which is where its key goes"},
		{"format = 'openai'", `Authorization = "Bearer {{env:A}}"`, "where its key goes"},
		{"", `Helicone-Auth = "Bearer pasted"`, "must be a reference"},
		{"", `x-a = "{{pasted}}"`, "holds no reference"},
		{"via = 'laptop'", `authorization = "env:A"`, "broker"},
		{"via = 'laptop'", `x-portkey-api-key = "env:A"`, `the runner "laptop"`},
		{"via = 'laptop'", `x-a = "https://pasted.example"`, `the runner "laptop"`},
		{"via = 'laptop'", `anthropic-workspace-id = "env:A"`, ""},
		{"", `Authorization = "Bearer {{env:A}}", User-Agent = "mine/1.0"`, ""},
	} {
		_, err := load("[providers.anthropic]\nheaders = { "+c.headers+" }\n"+c.section, "", nil)
		if got := fmt.Sprint(err); (err == nil) != (c.want == "") || !strings.Contains(got, c.want) || strings.Contains(got, "pasted") {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
