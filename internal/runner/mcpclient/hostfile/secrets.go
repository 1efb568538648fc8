package hostfile

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"earshot/internal/config"
	"earshot/internal/lazy"
	"earshot/internal/record"
	"earshot/internal/redact"
)

var (
	variable = lazy.Regexp(`\$\{(env:|input:)?([\w.-]+)(:-[^}]*)?\}`)
	// labelled matches "--api-key=VALUE", "TOKEN=VALUE" and "Authorization: VALUE".
	labelled = lazy.Regexp(`(?s)^([\w-]+)(=|: ?)(.+)$`)
	// opaque matches what may be a key of no known shape.
	opaque = lazy.Regexp(`[A-Za-z0-9]{24}|[0-9a-f-]{36}`)
)

// holdsSecret errs towards yes: a harmless value works from the vault too.
func holdsSecret(label, value string) bool {
	if variable().MatchString(value) {
		// The label speaks of the variable, so only the text around it is in doubt.
		label, value = "", variable().ReplaceAllString(value, "")
	}
	if value == "" {
		return false
	}
	if _, found := redact.New().String(value); len(found) > 0 || redact.SecretName(label) {
		return true
	}
	if address, err := url.Parse(value); err == nil && address.Host != "" {
		if password, _ := address.User.Password(); password != "" {
			return true
		}
		for name, values := range address.Query() {
			if values[0] != "" && redact.SecretName(name) {
				return true
			}
		}
	}
	return opaque().MatchString(value) && !strings.HasPrefix(value, "/") && strings.ContainsAny(value, "0123456789")
}

// value returns a text with references in place of its variables and its secret.
func (c *converter) value(label, text string) string {
	// A text such as "file:./dev.db" would be taken for a reference.
	mistakable := !config.MCPLiteral(text) && !strings.HasPrefix(text, "op://")
	if !mistakable && (strings.HasPrefix(text, "op://") || !holdsSecret(label, text)) {
		return c.expand(text)
	}
	if at := variable().FindStringIndex(text); at != nil {
		return c.value(label, text[:at[0]]) + c.expand(text[at[0]:at[1]]) + c.value(label, text[at[1]:])
	}
	// Without its scheme, the stored key is also recognised where it appears alone.
	for _, scheme := range []string{"Bearer ", "Basic ", "Token "} {
		if key, found := strings.CutPrefix(text, scheme); found && key != "" {
			return scheme + c.store(label, key)
		}
	}
	return c.store(label, text)
}

func (c *converter) url(text string) string {
	if config.MCPLiteral(text) && !variable().MatchString(text) {
		// Once it is in the vault, only its use would show what is wrong with it.
		if _, err := (config.MCPServer{URL: text}).Resolved(nil); err != nil {
			c.note("its url must be https, or http on a loopback address, with no user in it")
		}
	}
	return c.value("url", text)
}

func (c *converter) table(given map[string]scalar) map[string]string {
	table := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		table[name] = c.value(name, string(given[name]))
	}
	return table
}

func (c *converter) argument(flag, text string) string {
	if parts := labelled().FindStringSubmatch(text); parts != nil && !strings.HasPrefix(parts[3], "//") && !redact.SecretName(flag) {
		if label, value := parts[1], parts[3]; holdsSecret(label, value) && !holdsSecret("", label) {
			return label + parts[2] + c.value(label, value)
		}
	}
	if strings.HasPrefix(text, "-") {
		flag = ""
	}
	if !holdsSecret(flag, text) && !strings.Contains(text, "{{") {
		return c.expand(text)
	}
	return c.value(cmp.Or(flag, "arg"), text)
}

// expand turns the variables that hosts know into paths or references.
func (c *converter) expand(text string) string {
	return variable().ReplaceAllStringFunc(text, func(whole string) string {
		parts := variable().FindStringSubmatch(whole)
		switch kind, name := parts[1], parts[2]; {
		case kind == "input:":
			c.note("it asked for %s at each start; store that once with `earshot secrets set %s`", name, c.vaultName(name))
			return "{{vault:" + c.vaultName(name) + "}}"
		case name == "userHome" || name == "HOME":
			return c.Home
		case name == "workspaceFolder":
			return c.Workspace
		case parts[3] != "":
			c.note("the default for $%s is not carried over; set that variable", name)
		}
		return "{{env:" + parts[2] + "}}"
	})
}

// store never takes a name that holds another value.
func (c *converter) store(label, value string) string {
	name := c.vaultName(label)
	for n := 2; cmp.Or(c.secrets[name], c.earlier.Secrets[name], c.Vault[name], value) != value; n++ {
		name = fmt.Sprintf("%s_%d", c.vaultName(label), n)
	}
	c.secrets[name] = value
	return "{{vault:" + name + "}}"
}

func (c *converter) vaultName(label string) string {
	words := strings.FieldsFunc("MCP "+c.name+" "+label, func(r rune) bool { return !isAlphanumeric(r) })
	return record.Head(strings.ToUpper(strings.Join(words, "_")), 60)
}
