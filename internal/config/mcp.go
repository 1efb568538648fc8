package config

import (
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"earshot/internal/lazy"
	"earshot/internal/public"
)

// MCPServer is an [mcp.NAME] section. In args, env, url and headers,
// {{REFERENCE}} stands for a secret; all but args may also be a bare reference.
type MCPServer struct {
	Command string            `toml:"command,omitempty"`
	Args    []string          `toml:"args,omitempty"`
	Env     map[string]string `toml:"env,omitempty,inline"`
	// Credentials names those that the server may use through the broker.
	Credentials []string `toml:"credentials,omitempty"`
	// Expose is "env" if the command may hold the real values of its references.
	Expose string `toml:"expose,omitempty"`
	// ReadPaths is what a command may read beside that which every job may.
	ReadPaths []string `toml:"read_paths,omitempty"`

	URL     string            `toml:"url,omitempty"`
	Headers map[string]string `toml:"headers,omitempty,inline"`
	// ClientID names a client that the owner registered for the login, and ClientSecret is a reference.
	ClientID     string `toml:"client_id,omitempty"`
	ClientSecret string `toml:"client_secret,omitempty"`
	RedirectURL  string `toml:"redirect_url,omitempty"`
	// Scopes replace those that the server asks for.
	Scopes []string `toml:"scopes,omitempty"`

	// Trusted says that its results are not outside content.
	Trusted bool `toml:"trusted,omitempty"`

	// These are patterns of tool names.
	Allow []string `toml:"allow,omitempty"`
	Ask   []string `toml:"ask,omitempty"`
	Deny  []string `toml:"deny,omitempty"`
}

// A Permission says what happens to the call of a tool.
type Permission string

// The permissions.
const (
	Allowed Permission = "allow"
	Asked   Permission = "ask"
	Denied  Permission = "deny"
)

// Permission decides about a tool. Deny always wins, and between ask and allow
// the more exact pattern does. With no allow list, all else is allowed.
func (s MCPServer) Permission(tool string) Permission {
	allow, ask := exactness(s.Allow, tool), exactness(s.Ask, tool)
	switch {
	case exactness(s.Deny, tool) > 0:
		return Denied
	case ask > 0 && ask >= allow:
		return Asked
	case allow > 0 || s.Allow == nil:
		return Allowed
	}
	return Denied
}

// exactness is 0 if no pattern matches, and grows with the best one's plain characters.
func exactness(patterns []string, tool string) (best int) {
	// To a path's pattern a slash is special, but not in a tool's name.
	flat := strings.NewReplacer("/", "\x00")
	for _, pattern := range patterns {
		if pattern == tool {
			return len(tool) + 2
		}
		if matches, _ := path.Match(flat.Replace(pattern), flat.Replace(tool)); matches {
			best = max(best, 1+len(pattern)-strings.Count(pattern, "*"))
		}
	}
	return best
}

var (
	mcpName      = lazy.Regexp(`^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$`)
	mcpReference = lazy.Regexp(`\{\{((?:env:|file:|vault:|op://)[^{}]+)\}\}`)
	// mcpSecretName matches the variables and headers that surely hold a secret.
	mcpSecretName = lazy.Regexp(`(?i)(^|[_-])(api[_-]?key|token|secret|password|authorization)$`)
)

// withBraces writes a bare reference as {{REFERENCE}}.
func withBraces(value string) string {
	if whole := "{{" + value + "}}"; mcpReference().FindString(whole) == whole {
		return whole
	}
	return value
}

// MCPLiteral reports whether a value of an [MCPServer] would be taken as it is.
func MCPLiteral(value string) bool { return !mcpReference().MatchString(withBraces(value)) }

// Withheld reports whether a command's args or env name a secret that it may not hold.
func (s MCPServer) Withheld() bool {
	named := false
	s.mapTexts(func(key, text string) string {
		named = named || (key == "args" || key == "env") && mcpReference().MatchString(text)
		return text
	})
	return named && s.Expose != "env"
}

// TakesLogin reports whether the server is one over HTTP that is given no key in a login's place.
func (s MCPServer) TakesLogin() bool {
	for name := range s.Headers {
		if strings.EqualFold(name, "Authorization") {
			return false
		}
	}
	return s.URL != "" && len(s.Credentials) == 0
}

// Resolved returns the section with values in place of its references.
func (s MCPServer) Resolved(resolve func(reference string) (string, error)) (MCPServer, error) {
	var problems []error
	s = s.mapTexts(func(_, text string) string {
		return mcpReference().ReplaceAllStringFunc(text, func(mark string) string {
			value, err := resolve(strings.Trim(mark, "{}"))
			problems = append(problems, err)
			return value
		})
	})
	if err := errors.Join(problems...); err != nil {
		return MCPServer{}, err
	}
	c := &Checker{config: &Config{Path: "configuration"}, table: "mcp"}
	s.checkURL(c)
	return s, errors.Join(c.problems...)
}

// mapTexts returns a copy with each text that may hold references changed.
func (s MCPServer) mapTexts(change func(key, text string) string) MCPServer {
	s.Args, s.Env, s.Headers = slices.Clone(s.Args), maps.Clone(s.Env), maps.Clone(s.Headers)
	s.URL = change("url", withBraces(s.URL))
	for i, arg := range s.Args {
		s.Args[i] = change("args", arg)
	}
	for key, table := range map[string]map[string]string{"env": s.Env, "headers": s.Headers} {
		for name, value := range table {
			table[name] = change(key, withBraces(value))
		}
	}
	return s
}

func (s MCPServer) checkURL(c *Checker) {
	withoutQuery, _, _ := strings.Cut(s.URL, "?")
	checkSecretURL(c, "url", withoutQuery)
}

func (s *MCPServer) Check(c *Checker) {
	if !mcpName().MatchString(c.name) {
		c.Fail("", `needs another name: up to 40 letters, digits, "-" and "_"`)
	}
	switch {
	case (s.Command == "") == (s.URL == ""):
		c.Fail("", "needs either command, for a server on stdio, or url")
	case s.Command != "" && len(s.Headers) > 0:
		c.Fail("headers", "is for a server with a url; give a command its keys by env or credentials")
	case s.URL != "" && len(s.Args)+len(s.Env)+len(s.ReadPaths)+len(s.Expose) > 0:
		c.Fail("url", "cannot be combined with args, env, expose or read_paths; give the server its key by headers or credentials")
	case MCPLiteral(s.URL):
		s.checkURL(c)
	}
	s.checkLogin(c)
	c.oneOf("expose", s.Expose, "broker", "env")
	if strings.Contains(s.Command, "/") {
		s.Command = c.path(s.Command)
	}
	for i, given := range s.ReadPaths {
		s.ReadPaths[i] = c.path(given)
	}
	s.mapTexts(func(key, text string) string {
		for _, mark := range mcpReference().FindAllStringSubmatch(text, -1) {
			c.Reference(key, &mark[1])
		}
		return text
	})
	s.URL = c.absoluteFile(s.URL)
	checkMCPTable(c, "env", s.Env, func(name string) bool { return name != "" && !strings.ContainsAny(name, "=\x00") })
	checkMCPTable(c, "headers", s.Headers, httpguts.ValidHeaderFieldName)
	for _, name := range s.Credentials {
		// A broker of its own has its own sections.
		if credential, known := c.config.Credentials[name]; !known && c.config.Broker.Socket == "" {
			c.Fail("credentials", "names %q, but there is no [credentials.%s]", name, name)
		} else if credential.Exposed() {
			c.Fail("credentials", `names %q, which has expose = "env"; `+
				`to give the server a real value, use headers, or env with expose = "env" here`, name)
		}
	}
	for i, patterns := range [][]string{s.Allow, s.Ask, s.Deny} {
		for _, pattern := range patterns {
			if _, err := path.Match(pattern, ""); err != nil || pattern == "" {
				c.Fail([]string{"allow", "ask", "deny"}[i], `has the bad pattern %q; write a tool's name, or one like "get_*"`, pattern)
			}
		}
	}
}

func (s *MCPServer) checkLogin(c *Checker) {
	switch {
	case s.ClientID+s.ClientSecret+s.RedirectURL == "" && s.Scopes == nil:
		return
	case !s.TakesLogin():
		c.Fail("", "has client_id, client_secret, redirect_url or scopes, which are for `earshot mcp login`; "+
			"that needs a url, with no credentials and no Authorization header")
	case s.ClientSecret != "" && s.ClientID == "":
		c.Fail("client_secret", "needs client_id")
	case !MCPLiteral(s.ClientID):
		c.Fail("client_id", "is no secret; write the ID itself")
	}
	c.Reference("client_secret", &s.ClientSecret)
	if u, ok := parseWebURL(s.RedirectURL); s.RedirectURL != "" && (!ok || u.Scheme != "http" || !public.Loopback(u.Hostname()) ||
		strings.Trim(u.Port(), "0") == "" || u.User != nil || strings.ContainsAny(s.RedirectURL, "?#")) {
		c.Fail("redirect_url", `must be a loopback address with a port, such as "http://127.0.0.1:7413/callback"`)
	}
	for _, scope := range s.Scopes {
		if scope == "" || strings.ContainsFunc(scope, func(r rune) bool { return r < '!' || r > '~' }) {
			c.Fail("scopes", `has the bad scope %q; write each on its own, as in ["read", "write"]`, scope)
		}
	}
}

func checkMCPTable(c *Checker, key string, table map[string]string, validName func(string) bool) {
	for _, name := range slices.Sorted(maps.Keys(table)) {
		if withBraces(table[name]) != table[name] {
			table[name] = c.absoluteFile(table[name])
		}
		if !validName(name) {
			c.Fail(key, "has the bad name %q", name)
		} else if value := table[name]; value != "" && mcpSecretName().MatchString(name) && MCPLiteral(value) {
			c.Fail(key+"."+name, `must hold a reference, not the secret itself, such as "vault:NAME" or "Bearer {{vault:NAME}}"`)
		}
	}
}
