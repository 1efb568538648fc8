// Package hostfile imports the MCP servers of another host's JSON file.
//
// [Convert] turns the file into [mcp.NAME] sections and the secrets that they
// refer to. It changes nothing itself, and no error or note of it quotes a value.
package hostfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the most bytes in a file. Some hosts keep their history in it too.
const MaxSize = 32 << 20

// maxNesting keeps the parser, which recurses, from a file of nothing but brackets.
const maxNesting = 100_000

// An entry is one server, under the names that the common hosts use.
type entry struct {
	Type, Command           string
	Args                    []scalar
	Env, Headers            map[string]scalar
	URL, ServerURL, HTTPURL string
	Cwd, EnvFile            string
	Disabled                bool

	DisabledTools, ExcludeTools, IncludeTools []string
}

func (e entry) url() string { return cmp.Or(e.HTTPURL, e.ServerURL, e.URL) }

// A scalar is text, or a number or boolean that was meant as text.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	if bytes.ContainsAny(data[:1], `"n[{`) {
		return json.Unmarshal(data, (*string)(s))
	}
	*s = scalar(data)
	return nil
}

type servers = map[string]json.RawMessage

// read finds the servers in a file, which may have comments and trailing commas.
func read(data []byte) (servers, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	if len(data) > MaxSize || bytes.Count(data, []byte("{"))+bytes.Count(data, []byte("[")) > maxNesting {
		return nil, fmt.Errorf(`it is over %d MiB or %d objects; copy its "mcpServers" to a file of its own`, MaxSize>>20, maxNesting)
	}
	if len(bytes.TrimSpace(data)) == 0 {
		return nil, errors.New("it is empty")
	}
	if data, err = hujson.Standardize(append(data, '\n')); err != nil {
		// The parser's own words would quote the text, which may be a key.
		var line, column int
		_, _ = fmt.Sscanf(err.Error(), "hujson: line %d, column %d", &line, &column)
		return nil, fmt.Errorf("it is not JSON at line %d, column %d", line, column)
	}
	var file struct {
		MCPServers, Servers servers
		MCP                 struct{ Servers servers }
		Projects            map[string]struct{ MCPServers servers }
	}
	_ = json.Unmarshal(data, &file) // A key of another shape is some other setting.
	found := servers{}
	for _, project := range slices.Sorted(maps.Keys(file.Projects)) {
		maps.Copy(found, file.Projects[project].MCPServers)
	}
	for _, each := range []servers{file.MCP.Servers, file.Servers, file.MCPServers} {
		maps.Copy(found, each)
	}
	if len(found) == 0 {
		// A plugin's file has the servers at its top.
		_ = json.Unmarshal(data, &found)
		maps.DeleteFunc(found, func(_ string, raw json.RawMessage) bool {
			var e entry
			return json.Unmarshal(raw, &e) != nil || e.Command+e.url() == ""
		})
	}
	if len(found) == 0 {
		return nil, errors.New(`it names no server; it should look like {"mcpServers": {"NAME": {"command": …}}}`)
	}
	return found, nil
}
