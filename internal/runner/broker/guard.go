package broker

import (
	"net/http"
	"net/url"
	"strings"

	"earshot/internal/config"
)

// checkRequest refuses what would make the service act otherwise than the rules
// read the request: as another method, on another path, or for another account.
func (b *Broker) checkRequest(c *call, s *site) error {
	for name, values := range c.r.Header {
		switch plainName(name) {
		case "x-http-method-override", "x-http-method", "x-method-override", "x-original-method", "x-original-url", "x-original-uri", "x-rewrite-url":
			return overridden(name)
		case "upgrade":
			if values[0] != "h2c" {
				return refuse(http.StatusForbidden, "upgrade", "A credential cannot be used for a WebSocket or another upgrade, whose traffic could not be checked.")
			}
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
	// url.ParseQuery would drop fields after a ";", which some servers read.
	for field := range strings.FieldsFuncSeq(fields, func(r rune) bool { return r == '&' || r == ';' }) {
		name, _, _ := strings.Cut(field, "=")
		name, _ = url.QueryUnescape(name)
		switch plainName(name) {
		case "-method", ".method", "x-http-method-override", "$httpmethod":
			return overridden(name)
		case "access-token", "api-key", "apikey", "private-token":
			return foreignKey(name, s)
		}
	}
	return nil
}

// plainName folds the spellings that servers treat as one name.
func plainName(name string) string { return strings.ReplaceAll(strings.ToLower(name), "_", "-") }

func isKeyHeader(name string) bool {
	switch plainName(name) {
	case "authorization", "x-api-key", "api-key", "apikey", "x-goog-api-key", "private-token", "job-token", "x-auth-token", "x-access-token":
		return true
	}
	return false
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
		return (len(other) < 20 || strings.Contains(other, "@")) && b.scrub(other) == other
	}
	words := strings.Fields(value)
	return len(words) == 0 || len(words) <= 2 && words[len(words)-1] == placeholder ||
		value == strings.Replace(s.template, config.ValueMark, placeholder, 1)
}

// mentions reports whether text is in a header, be it inside Basic authentication.
func mentions(header http.Header, text string) bool {
	for _, values := range header {
		user, password, _ := parseBasic(values[0])
		if strings.Contains(values[0], text) || strings.Contains(user, text) || strings.Contains(password, text) {
			return true
		}
	}
	return false
}

func overridden(name string) error {
	return refuse(http.StatusForbidden, "override", "%s would change the method or path after the rules were checked. Leave it out.", name)
}

func foreignKey(where string, s *site) error {
	return refuse(http.StatusForbidden, "foreign_key", "This request brings a key of its own in %s. Send $%s in the %s header, and no other key.", where, s.name, s.header)
}
