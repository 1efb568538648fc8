package config

import (
	"errors"
	"regexp"
	"strings"

	"earshot/internal/public"
)

// ValueMark stands for the secret in a credential's header, or in the path of its url.
const ValueMark = "{{value}}"

// Credential is a [credentials.NAME] section.
type Credential struct {
	Value  string `toml:"value"`
	Preset string `toml:"preset"`
	// Expose is "broker", the default, or "env" for a value that a named job gets as it is.
	Expose string `toml:"expose"`

	URL    string `toml:"url"`
	Header string `toml:"header"`
	// Query names the query parameter that gets the value, in place of a header.
	Query string `toml:"query"`
	// Username makes the value the password of Basic authentication.
	Username string   `toml:"username"`
	CAFile   string   `toml:"ca_file"`
	Allow    []string `toml:"allow"`
	Ask      []string `toml:"ask"`
	// Trusted says whether its answers are free of outside content. Unset, those
	// of a code host's API are not, and all others are.
	Trusted *bool `toml:"trusted"`

	// With TokenURL, Value is an OAuth client secret.
	TokenURL string   `toml:"token_url"`
	ClientID string   `toml:"client_id"`
	Scopes   []string `toml:"scopes"`
	Audience string   `toml:"audience"`

	// The rest is for the github preset. With AppID, Value is the App's private key.
	GitURL         string   `toml:"git_url"`
	Repos          []string `toml:"repos"`
	AppID          int64    `toml:"app_id"`
	InstallationID int64    `toml:"installation_id"`
}

// Exposed reports whether jobs get the real value, with no broker between.
func (d Credential) Exposed() bool { return d.Expose == "env" }

// Checked checks a credential that was built in code and fills in its preset
// and defaults. It leaves one from [Schema.Load] as it is.
func (d Credential) Checked(name string) (Credential, error) {
	c := &Checker{config: &Config{Path: "configuration"}, table: "credentials." + name, name: name}
	d.Check(c)
	return d, errors.Join(c.problems...)
}

var (
	credentialName   = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	credentialHeader = regexp.MustCompile(`^[A-Za-z0-9_-]+:[ -~]*$`)
	credentialQuery  = regexp.MustCompile(`^[\w.$\[\]-]+$`)
	// takenVariable matches what a job's environment needs for itself.
	takenVariable = regexp.MustCompile(`^(PATH|HOME|SSL_CERT_FILE|GIT_SSL_CAINFO|NODE_EXTRA_CA_CERTS|` +
		`\w+_CA_BUNDLE|(?i:(https?|no|all)_proxy))$`)
)

func (d *Credential) Check(c *Checker) {
	if !credentialName.MatchString(c.name) || takenVariable.MatchString(c.name) {
		c.Fail("", `needs another name: it becomes an environment variable, `+
			`so use letters, digits and "_", and no name that jobs need, such as PATH`)
	}
	if d.Value == "" {
		c.Fail("", `needs a value, such as value = "env:%s"`, c.name)
	}
	c.Reference("value", &d.Value)
	c.oneOf("expose", d.Expose, "broker", "env")
	if d.Exposed() {
		if d.Preset+d.URL+d.Header+d.Query+d.Username+d.TokenURL != "" || len(d.Allow)+len(d.Ask) > 0 {
			c.Fail("expose", `is "env", so the job holds the value and no preset, url, header or rule could be enforced; `+
				`remove them, or remove expose`)
		}
		return
	}
	if _, taken := c.config.Credentials[c.name+"_URL"]; taken {
		c.Fail("", "gives jobs $%s_URL, which is also the name of a credential; rename one of them", c.name)
	}
	d.applyPreset(c)
	if d.URL == "" {
		c.Fail("", `needs a url or a preset; for a secret that is not used over HTTP, set expose = "env"`)
	}
	d.URL, d.GitURL = strings.TrimRight(d.URL, "/"), strings.TrimRight(d.GitURL, "/")
	if d.checkKeyInURL(c) {
		checkSecretURL(c, "url", d.URL)
	}
	checkSecretURL(c, "git_url", d.GitURL)
	checkSecretURL(c, "token_url", d.TokenURL)
	d.CAFile = c.path(d.CAFile)
	d.checkHeader(c)
	checkRules(c, "allow", d.Allow)
	checkRules(c, "ask", d.Ask)
	d.checkMinting(c)
}

// KeyInURL reports whether the value goes in the query or the path, and in no header.
func (d Credential) KeyInURL() bool { return d.Query != "" || strings.Contains(d.URL, ValueMark) }

// checkKeyInURL reports whether the url is worth further checks.
func (d *Credential) checkKeyInURL(c *Checker) bool {
	head, _, inURL := strings.Cut(d.URL, ValueMark)
	switch {
	case inURL && strings.Contains(head, "?"):
		c.Fail("url", `has %s in its query; leave the query out, and name the parameter, as in query = "key"`, ValueMark)
		return false
	case inURL && (strings.Count(head, "/") < 3 || strings.Count(d.URL, ValueMark) > 1):
		c.Fail("url", `can have %s once, in its path, as in "https://api.example.com/bot%[1]s"`, ValueMark)
		return false
	case strings.Contains(d.TokenURL+d.GitURL, ValueMark), d.KeyInURL() && d.Preset == "github":
		c.Fail("", "cannot have its key in token_url or git_url, or in any URL with the github preset; those take it in a header")
	case d.KeyInURL() && d.Header+d.Username != "", inURL && d.Query != "":
		c.Fail("", "names more than one place for its key; keep one of header, username, query, and %s in url", ValueMark)
	case d.Query != "" && !credentialQuery.MatchString(d.Query):
		c.Fail("query", `must be the parameter's name alone, such as "key"`)
	}
	return true
}

func (d *Credential) checkHeader(c *Checker) {
	switch {
	case d.KeyInURL():
	case d.Username != "" && d.Header != "":
		c.Fail("username", "sends Basic authentication, so it cannot be combined with header")
	case strings.Contains(d.Username, ":"):
		c.Fail("username", `must not contain ":"`)
	case d.Username != "":
	case d.Header == "":
		d.Header = "Authorization: Bearer " + ValueMark
	case !credentialHeader.MatchString(d.Header) || strings.Count(d.Header, ValueMark) != 1:
		c.Fail("header", `must be one line with %s once, such as "Authorization: Bearer %[1]s"`, ValueMark)
	}
}

func (d *Credential) checkMinting(c *Checker) {
	if (d.TokenURL == "") != (d.ClientID == "") || d.TokenURL == "" && (len(d.Scopes) > 0 || d.Audience != "") {
		c.Fail("", "needs both token_url and client_id for OAuth")
	}
	if (d.AppID == 0) != (d.InstallationID == 0) {
		c.Fail("", "needs both app_id and installation_id for a GitHub App")
	}
	if d.AppID != 0 && d.TokenURL != "" {
		c.Fail("token_url", "cannot be combined with app_id")
	}
}

func checkRules(c *Checker, key string, rules []string) {
	for _, rule := range rules {
		if _, err := ParseRule(rule); err != nil {
			c.Fail(key, "has the rule %q: %v", rule, err)
		}
	}
}

// checkSecretURL checks an address that a secret is sent to. It never quotes
// the address, which might hold a password.
func checkSecretURL(c *Checker, key, value string) {
	if value == "" {
		return
	}
	u, ok := parseWebURL(value)
	if !ok || u.Hostname() == "" || u.User != nil || strings.ContainsAny(value, "?#*") {
		c.Fail(key, `must look like "https://api.example.com", with no user, query or wildcard; that covers its WebSockets too`)
		return
	}
	if u.Scheme == "http" && !public.Loopback(u.Hostname()) {
		c.Fail(key, "would send the secret unencrypted; use https (plain http is for loopback addresses only)")
	}
}
