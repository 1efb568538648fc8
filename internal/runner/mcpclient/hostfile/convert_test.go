package hostfile

import (
	"crypto/rand"
	"reflect"
	"strings"
	"testing"

	"earshot/internal/config"
)

func TestServersWorkAsBeforeWithNoKeyInTheConfiguration(t *testing.T) {
	key := "k" + strings.ToLower(rand.Text()[:11])
	fill := strings.NewReplacer("KEY!", key, "\n", "\r\n").Replace
	file := "\uFEFF" + fill(`{ // saved by an editor
	"mcpServers": {
		"My DB": {"command": "npx", "disabledTools": ["drop"],
			"args": ["-y", "postgres://u:KEY!@db/x", "--api-key", "KEY!", "--token=KEY!",
				"--header", "Authorization: Bearer KEY!", "${userHome}/a", 8080],
			"env": {"DB_PASSWORD": "KEY!", "PORT": 5432, "STORE": "file:./dev.db", "GH_TOKEN": "${env:GH}", "U": "pg://u:KEY!@${HOST}/x"},},
		"web": {"type": "http", "serverUrl": "https://mcp.example/mcp?apiKey=KEY!", "headers": {"Authorization": "Bearer KEY!", "X-Team": "a"}},
		"line": {"command": "uvx notes --secret KEY!"},
		"old": {"type": "sse", "url": "https://mcp.example/sse"}, "odd": {"command": ["a"]}, "off": {"command": "x", "disabled": true},
	}}`)
	vault := map[string]string{"MCP_WEB_AUTHORIZATION": "another value"}
	imported, err := Convert([]byte(file), Surroundings{Config: &config.Config{}, Vault: vault, Home: "/h", Expose: true})
	if err != nil || imported.Failed != 2 || len(imported.Notes) != 4 || imported.Secrets["MCP_WEB_AUTHORIZATION"] != "" {
		t.Fatalf("got %+v, %v", imported, err)
	}
	cfg, err := config.Parse("c.toml", []byte(imported.TOML))
	if err != nil || strings.Contains(imported.TOML+strings.Join(imported.Notes, ""), key) {
		t.Fatalf("%v in %s", err, imported.TOML)
	}
	for name, want := range map[string]config.MCPServer{
		"My-DB": {
			Command: "npx", Expose: "env", Deny: []string{"drop"},
			Args: strings.Split(fill("-y,postgres://u:KEY!@db/x,--api-key,KEY!,--token=KEY!,--header,Authorization: Bearer KEY!,/h/a,8080"), ","),
			Env: map[string]string{
				"DB_PASSWORD": key, "PORT": "5432", "STORE": "file:./dev.db", "GH_TOKEN": "env:GH", "U": fill("pg://u:KEY!@env:HOST/x"),
			},
		},
		"web":  {URL: "https://mcp.example/mcp?apiKey=" + key, Headers: map[string]string{"Authorization": "Bearer " + key, "X-Team": "a"}},
		"line": {Command: "uvx", Expose: "env", Args: []string{"notes", "--secret", key}},
	} {
		got, err := cfg.MCP[name].Resolved(func(reference string) (string, error) {
			if name, stored := strings.CutPrefix(reference, "vault:"); stored {
				return imported.Secrets[name], nil
			}
			return reference, nil
		})
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s is %+v, %v\nwant %+v", name, got, err, want)
		}
	}
}

func TestAHeadersKeyGoesToTheBroker(t *testing.T) {
	const entry = `{"url": "https://mcp.example/mcp", "headers": {"Authorization": "Bearer ${TOKEN}", "X-Team": "a"}}`
	imported, err := Convert([]byte(`{"web_a": `+entry+`, "web-a": `+entry+`}`), Surroundings{Config: &config.Config{}})
	cfg, bad := config.Parse("c.toml", []byte(imported.TOML))
	if err != nil || bad != nil {
		t.Fatal(err, bad)
	}
	want := config.MCPServer{URL: "https://mcp.example/mcp", Headers: map[string]string{"X-Team": "a"}, Credentials: []string{"MCP_WEB_A"}}
	if got := cfg.Credentials["MCP_WEB_A"]; !reflect.DeepEqual(cfg.MCP["web-a"], want) || got.Value != "env:TOKEN" ||
		got.Header != "Authorization: Bearer {{value}}" {
		t.Errorf("got %s", imported.TOML)
	}
	if second := cfg.MCP["web_a"]; second.Credentials != nil || second.Headers["Authorization"] == "" {
		t.Errorf("a server whose credential's name is taken became %+v", second)
	}
}

func TestNoProgramIsGivenARealKeyUnasked(t *testing.T) {
	file := strings.ReplaceAll(`{
		"a": {"command": "x", "env": {"GITHUB_TOKEN": "KEY!", "STRIPE_KEY": "${STRIPE}", "MODE": "fast"}},
		"name-taken": {"command": "x", "env": {"GITHUB_TOKEN": "KEY!"}},
		"other-host": {"command": "x", "env": {"OPENAI_API_KEY": "KEY!", "OPENAI_BASE_URL": "https://gateway.example/v1"}},
		"unknown": {"command": "x", "env": {"NOTES_TOKEN": "KEY!"}},
		"argument": {"command": "x", "args": ["--api-key", "KEY!"]}}`, "KEY!", rand.Text())
	imported, err := Convert([]byte(file), Surroundings{Config: &config.Config{}})
	cfg, bad := config.Parse("c.toml", []byte(imported.TOML))
	if err != nil || bad != nil || len(cfg.MCP) != 5 || len(cfg.Credentials) != 2 {
		t.Fatalf("%v, %v in %s", err, bad, imported.TOML)
	}
	want := config.MCPServer{Command: "x", Env: map[string]string{"MODE": "fast"}, Credentials: []string{"GITHUB_TOKEN", "STRIPE_KEY"}}
	if !reflect.DeepEqual(cfg.MCP["a"], want) || cfg.Credentials["GITHUB_TOKEN"].Preset != "github" ||
		cfg.Credentials["STRIPE_KEY"].Value != "env:STRIPE" {
		t.Errorf("got %s", imported.TOML)
	}
	for name, server := range cfg.MCP {
		noted := strings.Contains(strings.Join(imported.Notes, "\n"), name+": it will not start")
		if server.Withheld() != (name != "a") || noted != server.Withheld() {
			t.Errorf("%s is %+v, with the notes %q", name, server, imported.Notes)
		}
	}
}

func TestEachHostsLayoutIsFound(t *testing.T) {
	const one = `{"a": {"command": "x"}}`
	for _, file := range []string{
		one, `{"servers":` + one + `}`, `{"mcp":{"servers":` + one + `}}`, `{"projects":{"/p":{"mcpServers":` + one + `}}}`,
	} {
		if imported, err := Convert([]byte(file), Surroundings{Config: &config.Config{}}); err != nil || len(imported.Servers) != 1 {
			t.Errorf("%s gave %+v, %v", file, imported, err)
		}
	}
}

func TestBadFilesAreExplainedWithoutQuoting(t *testing.T) {
	for file, want := range map[string]string{
		"{\n\"a\": pasted}": "line 2", "\r\n": "is empty", "[]": "names no server", `{"mcpServers": {}}`: "names no server",
		strings.Repeat("[", 1<<20): "objects",
	} {
		_, err := Convert([]byte(file), Surroundings{})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "pasted") {
			t.Errorf("%.30q: %v", file, err)
		}
	}
}
