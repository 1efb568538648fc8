package hostfile

import (
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"earshot/internal/config"
	"earshot/internal/secret"
)

// A credential is what an import sets of a [config.Credential].
type credential struct {
	Preset string   `toml:"preset,omitempty"`
	Value  string   `toml:"value"`
	URL    string   `toml:"url,omitempty"`
	Header string   `toml:"header,omitempty"`
	Allow  []string `toml:"allow,omitempty"`
}

// grant gives a server a new credential, and returns that credential's section.
// It returns "" and changes nothing if there can be no such section.
func (c *converter) grant(server *config.MCPServer, name string, d credential) string {
	heading := "[credentials." + name + "]\n"
	_, taken := c.Config.Credentials[name]
	// A broker of its own reads another file.
	if taken || strings.Contains(c.earlier.TOML, heading) || c.Config.Broker.Socket != "" {
		return ""
	}
	body, err := toml.Marshal(d)
	text := heading + string(body) + "\n"
	if _, bad := config.Parse("as converted", []byte(text)); err != nil || bad != nil {
		return ""
	}
	server.Credentials = append(server.Credentials, name)
	return text
}

// oneReference splits a text that has exactly one.
func oneReference(text string) (before, reference, after string, ok bool) {
	before, rest, _ := strings.Cut(text, "{{")
	reference, after, ok = strings.Cut(rest, "}}")
	return before, reference, after, ok && !strings.Contains(after, "{{")
}

// brokerHeader turns the one key of a server over HTTP into a credential, where
// the broker can do the header's work, and returns that credential's section.
func (c *converter) brokerHeader(server *config.MCPServer) (section string) {
	keyed := slices.DeleteFunc(slices.Collect(maps.Keys(server.Headers)), func(name string) bool {
		return config.MCPLiteral(server.Headers[name])
	})
	if len(keyed) != 1 || !config.MCPLiteral(server.URL) || strings.Contains(server.URL, "?") {
		return ""
	}
	if before, reference, after, ok := oneReference(server.Headers[keyed[0]]); ok {
		section = c.grant(server, c.vaultName(""), credential{
			Value: reference, URL: server.URL, Header: keyed[0] + ": " + before + config.ValueMark + after,
			Allow: []string{"POST /**", "DELETE /**"},
		})
	}
	if section != "" {
		delete(server.Headers, keyed[0])
	}
	return section
}

// supplyKeys decides how a program comes by its keys, and returns the sections of
// those that go to the broker. Only a preset tells which host a key is for.
func (c *converter) supplyKeys(server *config.MCPServer, given map[string]scalar) (sections string) {
	if c.Expose {
		if server.Withheld() {
			server.Expose = "env"
		}
		return ""
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		preset := secret.SuggestPreset(name, string(given[name]))
		before, reference, after, ok := oneReference(server.Env[name])
		if preset == "" || !ok || before+after != "" || namesHost(*server) {
			continue
		}
		if section := c.grant(server, name, credential{Preset: preset, Value: reference}); section != "" {
			delete(server.Env, name)
			sections += section
			c.note("its program gets a placeholder for %s, under the rules of the preset %q, and must heed HTTPS_PROXY", name, preset)
		}
	}
	if server.Withheld() {
		c.note(`it will not start yet, as its program would hold a real value; `+
			`in [mcp.%s], name the key under credentials instead, or set expose = "env"`, c.name)
	}
	return sections
}

// namesHost reports whether a program may be pointed elsewhere than a preset is.
func namesHost(server config.MCPServer) bool {
	texts := slices.Concat(server.Args, slices.Collect(maps.Keys(server.Env)), slices.Collect(maps.Values(server.Env)))
	return slices.ContainsFunc(texts, func(text string) bool {
		text = strings.ToLower(text)
		return strings.Contains(text, "://") || strings.Contains(text, "host") || strings.HasSuffix(text, "url")
	})
}
