package hostfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"earshot/internal/config"
	"earshot/internal/record"
)

// Surroundings is what an import must fit into.
type Surroundings struct {
	Config *config.Config
	// Vault has the values that are stored already, by name.
	Vault map[string]string
	// Home and Workspace fill in the file's variables for those folders.
	Home, Workspace string
	// Expose lets programs hold the real values of their keys.
	Expose bool
}

// An Import is what a file comes to.
type Import struct {
	// Servers names the sections of TOML.
	Servers []string
	TOML    string
	// Secrets must be in the vault, by these names, for the sections to work.
	Secrets map[string]string
	// Notes says what was left out, and what is left to do.
	Notes []string
	// Failed counts the servers that were wanted and could not be converted.
	Failed int
}

// Convert reads a host's file. A server that cannot be converted costs a note,
// and does not hold up the others.
func Convert(data []byte, around Surroundings) (Import, error) {
	found, err := read(data)
	all := Import{Secrets: map[string]string{}}
	for _, given := range slices.Sorted(maps.Keys(found)) {
		c := converter{Surroundings: around, name: sectionName(given), earlier: all, secrets: map[string]string{}}
		var e entry
		misfit := json.Unmarshal(found[given], &e)
		if _, taken := around.Config.MCP[c.name]; taken {
			c.note("left out: the configuration has [mcp.%s] already", c.name)
		} else if e.Disabled {
			c.note("left out: it is disabled")
		} else if text, err := c.section(e, misfit); err != nil {
			c.notes, all.Failed = []string{"not imported: " + err.Error()}, all.Failed+1
		} else {
			all.Servers, all.TOML = append(all.Servers, c.name), all.TOML+"\n"+text
			maps.Copy(all.Secrets, c.secrets)
		}
		for _, note := range c.notes {
			all.Notes = append(all.Notes, record.Line(given, 60)+": "+note)
		}
	}
	return all, err
}

// A converter turns one entry into one section.
type converter struct {
	Surroundings
	name string
	// earlier is what the entries before this one came to.
	earlier Import
	secrets map[string]string
	notes   []string
}

func (c *converter) note(format string, args ...any) {
	c.notes = append(c.notes, fmt.Sprintf(format, args...))
}

func (c *converter) section(e entry, misfit error) (string, error) {
	switch {
	case misfit != nil:
		return "", errors.New("it must be an object in which command and url are text, args is a list, and env and headers are objects")
	case slices.Contains(c.earlier.Servers, c.name):
		return "", fmt.Errorf("another server of the file became [mcp.%s]; rename one", c.name)
	case e.Type == "sse" || e.Type == "ws":
		//nolint:staticcheck // A name.
		return "", fmt.Errorf("Earshot does not speak the transport %q; "+
			"give the server's address for streamable HTTP, which often ends in /mcp", e.Type)
	}
	if e.Cwd+e.EnvFile != "" {
		c.note("cwd and envFile are not carried over; use absolute paths, and `earshot secrets import` for the file")
	}
	server := config.MCPServer{Allow: e.IncludeTools, Deny: slices.Concat(e.DisabledTools, e.ExcludeTools)}
	credential := ""
	if e.url() != "" {
		server.URL, server.Headers = c.url(e.url()), c.table(e.Headers)
		credential = c.brokerHeader(&server)
	} else {
		server.Command, server.Args = c.commandLine(e)
		server.Env = c.table(e.Env)
		credential = c.supplyKeys(&server, e.Env)
		c.noteSandbox(server)
	}
	if !config.MCPLiteral(server.Command) {
		return "", errors.New("its command holds a variable; write the path out")
	}
	body, err := toml.Marshal(server)
	if err != nil {
		return "", err
	}
	text := credential + "[mcp." + c.name + "]\n" + string(body)
	_, err = config.Parse("as converted", []byte(text))
	return text, err
}

func (c *converter) commandLine(e entry) (command string, args []string) {
	command = e.Command
	// Some hosts take the whole line as the command.
	if words := strings.Fields(command); len(e.Args) == 0 && len(words) > 1 && !strings.ContainsAny(words[0], `/\`) {
		for _, word := range words[1:] {
			e.Args = append(e.Args, scalar(word))
		}
		command = words[0]
	}
	for i, arg := range e.Args {
		flag := ""
		if i > 0 && strings.HasPrefix(string(e.Args[i-1]), "-") && !strings.Contains(string(e.Args[i-1]), "=") {
			flag = string(e.Args[i-1])
		}
		args = append(args, c.argument(flag, string(arg)))
	}
	return c.expand(command), args
}

// noteSandbox names what worked under the other host and will not in the sandbox.
func (c *converter) noteSandbox(server config.MCPServer) {
	switch program := filepath.Base(server.Command); {
	case program == "docker" || program == "podman":
		c.note("no container can be started from the sandbox; name the server's own program, or its url")
	case slices.ContainsFunc(server.Args, filepath.IsAbs):
		c.note("its args name a path; add what it must read to read_paths, as the sandbox hides your files")
	}
}

// sectionName keeps what a section's name may have.
func sectionName(given string) string {
	words := strings.FieldsFunc(given, func(r rune) bool { return r != '_' && !isAlphanumeric(r) })
	return record.Head(strings.TrimLeft(strings.Join(words, "-"), "_-"), 40)
}

func isAlphanumeric(r rune) bool {
	return '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
}
