package broker

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"earshot/internal/config"
)

// checkRequest refuses what would make the service act otherwise than the rules
// read the request: as another method, on another path, or for another account.
func (b *Broker) checkRequest(c *call, s *site) error {
	for name, values := range c.r.Header {
		if isOverrideHeader(name) {
			return overridden(name)
		}
		if name == "Upgrade" && values[0] != "h2c" && !c.wantsWebSocket() {
			return refuse(http.StatusForbidden, "upgrade",
				"A credential can be used for no upgrade but a WebSocket, since the traffic could not be checked.")
		}
		if name != s.header && !isKeyHeader(name) {
			continue
		}
		for _, value := range values {
			if !b.isOwnKey(value, s, c.holder.placeholders[s.name]) {
				return foreignKey(name, s)
			}
		}
	}
	fields := c.target.RawQuery
	if strings.Contains(strings.ToLower(strings.Join(c.r.Header["Content-Type"], ",")), "x-www-form-urlencoded") {
		if err := c.readBody(); err != nil {
			return err
		}
		fields += "&" + string(c.body)
	}
	for _, name := range fieldNames(fields) {
		switch plain := plainName(name); {
		case isOverrideField(name):
			return overridden(name)
		case slices.Contains([]string{"access-token", "api-key", "apikey", "private-token"}, plain),
			s.credential.Query != "" && strings.TrimSuffix(plain, "[]") == plainName(s.credential.Query):
			if sendsPlaceholder(c.body) {
				return misplaced("the body", s)
			}
			return foreignKey(name, s)
		}
	}
	return nil
}

// fieldNames does without url.ParseQuery, which drops fields after a ";" that some servers read.
func fieldNames(fields string) (names []string) {
	for field := range strings.FieldsFuncSeq(fields, func(r rune) bool { return r == '&' || r == ';' }) {
		name, _, _ := strings.Cut(field, "=")
		name, _ = url.QueryUnescape(name)
		names = append(names, name)
	}
	return names
}

func isOverrideHeader(name string) bool {
	return slices.Contains([]string{
		"x-http-method-override", "x-http-method", "x-method-override", "x-original-method", "x-original-url", "x-original-uri", "x-rewrite-url",
	}, plainName(name))
}

func isOverrideField(name string) bool {
	return slices.Contains([]string{"-method", ".method", "x-http-method-override", "$httpmethod"}, plainName(name))
}

// plainName folds the spellings that servers treat as one name.
func plainName(name string) string { return strings.ReplaceAll(strings.ToLower(name), "_", "-") }

func isKeyHeader(name string) bool {
	return slices.Contains([]string{
		"authorization", "x-api-key", "api-key", "apikey", "x-goog-api-key", "private-token", "job-token", "x-auth-token", "x-access-token",
	}, plainName(name))
}

// isOwnKey reports whether a header holds the placeholder and no other key.
func (b *Broker) isOwnKey(value string, s *site, placeholder string) bool {
	if user, password, ok := parseBasic(value); ok {
		other := user
		if user == placeholder {
			other = password
		} else if password != placeholder {
			return false
		}
		// The other half is a user's name. Many services would take a key there too.
		return (len(other) < 20 || strings.Contains(other, "@")) && b.scrub(other) == other && !hasPlaceholder(other)
	}
	words := strings.Fields(value)
	return len(words) == 0 || len(words) <= 2 && words[len(words)-1] == placeholder ||
		value == strings.Replace(s.template, config.ValueMark, placeholder, 1)
}

func overridden(name string) error {
	return refuse(http.StatusForbidden, "override", "%s would change the method or path after the rules were checked. Leave it out.", name)
}

func foreignKey(where string, s *site) error {
	return refuse(http.StatusForbidden, "foreign_key",
		"This request brings a key of its own in %s. Send $%s in %s, and no other key.", where, s.name, s.keyPlace())
}
