package config

import (
	"strings"
	"testing"
)

func TestMCPPermissions(t *testing.T) {
	listed := MCPServer{Allow: []string{"get_*", "get_key", "drop_all"}, Ask: []string{"*", "get_k*"}, Deny: []string{"drop*"}}
	for tool, want := range map[string]Permission{
		"get_issue": Allowed, "get_key": Allowed, "get_kin": Asked, "a/b": Asked, "drop_all": Denied, "drop/x": Denied,
	} {
		if got := listed.Permission(tool); got != want {
			t.Errorf("%s: %s, want %s", tool, got, want)
		}
	}
	if (MCPServer{}).Permission("x") != Allowed || (MCPServer{Allow: []string{}}).Permission("x") != Denied {
		t.Error("only an allow list should shut out the tools that it does not name")
	}
}

func TestMCPReferencesAreResolvedInACopy(t *testing.T) {
	cfg, err := Parse("c.toml", []byte("[mcp.a]\ncommand = 'x'\nargs = ['file:a.db', '--k={{env:K}}']\nenv = { TOKEN = 'vault:T', MODE = 'fast' }"))
	if err != nil {
		t.Fatal(err)
	}
	got, err := cfg.MCP["a"].Resolved(func(reference string) (string, error) { return "<" + reference + ">", nil })
	if err != nil || strings.Join(got.Args, " ")+got.Env["TOKEN"]+got.Env["MODE"] != "file:a.db --k=<env:K><vault:T>fast" ||
		cfg.MCP["a"].Env["TOKEN"] != "vault:T" || len(cfg.References()) != 2 {
		t.Errorf("got %+v, %v, with the references %q", got, err, cfg.References())
	}
}

func TestMCPMistakesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"": "either command",
		"url = 'https://mcp.example/'\nclient_id = 'a'\nclient_secret = 'pasted'": "must be a reference",
		"url = 'https://mcp.example/'\nclient_secret = 'env:S'":                   "needs client_id",
		"url = 'https://mcp.example/'\nredirect_url = 'http://0.0.0.0:7413/'":     "loopback address with a port",
		"url = 'https://mcp.example/'\nscopes = ['read write']":                   "bad scope",
		"command = 'notes'\nclient_id = 'a'":                                      "earshot mcp login",

		"url = 'http://mcp.example/'":    "unencrypted",
		"command = 'x'\ndeny = ['[a']":   "line 3: mcp.a.deny has the bad pattern",
		"command='x'\ncredentials=['K']": "no [credentials.K]",
		"url = 'https://mcp.example/'\nheaders = { Authorization = 'Bearer pasted' }": "must hold a reference",
	} {
		if _, err := Parse("c.toml", []byte("[mcp.a]\n"+text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "pasted") {
			t.Errorf("%q: %v", text, err)
		}
	}
}
