package keyfile

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"earshot/internal/redact"
	"earshot/internal/secret"
)

var forms = sync.OnceValue(func() (f struct{ setting, netrc, pgpass, privateKey, login *regexp.Regexp }) {
	// A line of YAML, TOML, INI, HCL or .npmrc, even one that is commented out.
	f.setting = regexp.MustCompile(`(?m)^[\s#;-]*(?:export )?(?://\S*:)?["']?([\w.-]+)["']?[ \t]*(?:=|:[ \t])[ \t]*(?:"((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'|([^\s"']\S*)(?:[ \t]+#.*|[ \t\r]*)$)`)
	f.netrc = regexp.MustCompile(`\b(?:password|account)\s+(?:"([^"\n]*)"|(\S+))`)
	f.pgpass = regexp.MustCompile(`(?m)^(?:(?:[^:\\\n]|\\.)*:){4}([^\r\n]+)`)
	f.privateKey = regexp.MustCompile(`(?s)-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----.*?-----END [A-Z0-9 ]*-----`)
	f.login = regexp.MustCompile(`(?i)\b(https?://)([^\s/]+)@`)
	return f
})

// valuesIn reads a file by its format. The more its name says, the less a value
// has to look like a secret.
func valuesIn(name string, k kind, text string) (values []redact.Secret) {
	switch base := strings.ToLower(path.Base(name)); {
	case IsGitFile(name):
		return append(logins(text, "remote password"), passwords(text)...)
	case k == settings:
		return passwords(text)
	case k < settings:
		return nil
	case strings.Contains(base, "netrc") || base == ".authinfo":
		return captured(forms().netrc, text, base)
	case strings.Contains(base, "pgpass"):
		return captured(forms().pgpass, text, base)
	case forms().privateKey.MatchString(text) && strings.HasPrefix(strings.TrimSpace(text), "-----"):
		return certainValues(text)
	case strings.Contains(text, "-----BEGIN ") && !strings.ContainsAny(text, "\"'_"):
		return nil // certificates and public keys
	}
	for _, s := range settingsIn(name, text) {
		// State files name every resource by a random ID.
		if !strings.Contains(name, ".tfstate") || redact.SecretName(s.Name) {
			values = append(values, secret.SecretsIn(s.Name, s.Value)...)
		}
	}
	values = slices.Concat(values, logins(text, path.Base(name)), passwords(text), loneValue(name, text))
	return append(values, decodedLogins(values)...)
}

func settingsIn(name, text string) (all []redact.Secret) {
	var document any
	if json.Unmarshal([]byte(text), &document) == nil {
		return members("", document)
	}
	if isEnv(name) {
		variables, _ := secret.ParseEnv([]byte(text)) // the lines that it can read still count
		for _, v := range variables {
			all = append(all, redact.Secret{Name: v.Name, Value: v.Value})
		}
	}
	for _, line := range forms().setting.FindAllStringSubmatch(text, -1) {
		all = append(all, redact.Secret{Name: line[1], Value: line[2] + line[3] + line[4]})
	}
	return all
}

func members(name string, node any) (all []redact.Secret) {
	switch node := node.(type) {
	case string:
		// Words under a name such as "password" are a label.
		if strings.Count(node, " ") == 0 || redact.Random(node) {
			all = append(all, redact.Secret{Name: name, Value: node})
		}
	case []any:
		for _, item := range node {
			all = append(all, members(name, item)...)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(node)) {
			all = append(all, members(key, node[key])...)
		}
	}
	return all
}

// loneValue returns the content of a file that is nothing but a key or a password.
func loneValue(name, text string) []redact.Secret {
	text = strings.TrimSpace(text)
	if strings.ContainsAny(strings.TrimRight(text, "="), " \t\n=\"{[") || strings.Contains(text, "://") || len(secret.SecretsIn("password", text)) == 0 {
		return nil
	}
	return []redact.Secret{{Name: path.Base(name), Value: text}}
}

// captured returns the passwords of a format that has nothing else to hide. One
// that cannot be masked alone is masked with what stands before it.
func captured(format *regexp.Regexp, text, name string) (values []redact.Secret) {
	unescape := strings.NewReplacer(`\:`, ":", `\\`, `\`)
	for _, match := range format.FindAllStringSubmatch(text, -1) {
		value := strings.Join(match[1:], "")
		if len(value) < redact.MinLength || len(secret.SecretsIn("password", value)) == 0 {
			value = match[0]
		}
		values = append(values, redact.Secret{Name: name, Value: value}, redact.Secret{Name: name, Value: unescape.Replace(value)})
	}
	return values
}

// logins returns the passwords in web URLs, and the tokens that stand as a user.
func logins(text, name string) (values []redact.Secret) {
	for _, match := range forms().login.FindAllStringSubmatch(text, -1) {
		user, password, _ := strings.Cut(match[2], ":")
		if redact.Random(user) {
			values = append(values, redact.Secret{Name: name, Value: user})
		}
		// GitHub takes this word as the password beside a token.
		if password != "x-oauth-basic" {
			unescaped, _ := url.PathUnescape(password)
			values = slices.Concat(values, secret.SecretsIn("password", password), secret.SecretsIn("password", unescaped))
		}
	}
	return values
}

// decodedLogins returns the passwords inside values such as npm's _auth and
// Docker's auth, which are user:password in base64.
func decodedLogins(encoded []redact.Secret) (values []redact.Secret) {
	for _, s := range encoded {
		login, err := base64.StdEncoding.DecodeString(s.Value)
		if _, password, ok := strings.Cut(string(login), ":"); ok && err == nil && strings.HasSuffix(s.Name, "auth") {
			values = append(values, secret.SecretsIn(s.Name, password)...)
		}
	}
	return values
}

// passwords returns what the scrubber's patterns find, but for stand-ins and mere words.
func passwords(text string) []redact.Secret {
	return slices.DeleteFunc(redact.Values([]byte(text)), func(s redact.Secret) bool {
		return len(s.Value) < redact.MinLength || !strings.ContainsAny(s.Value, "0123456789!#%&*+@^") || len(secret.SecretsIn("password", s.Value)) == 0
	})
}

// certainValues returns the private keys and the keys of a well-known shape.
func certainValues(text string) (values []redact.Secret) {
	scrubber := redact.New()
	isCertain := func(s redact.Secret) bool {
		_, findings := scrubber.String(s.Value)
		return slices.ContainsFunc(findings, func(found redact.Finding) bool { return found.Certain })
	}
	for _, block := range forms().privateKey.FindAllString(text, maxValues) {
		values = append(values, redact.Secret{Name: "private key", Value: block})
	}
	return slices.DeleteFunc(append(values, redact.Values([]byte(text))...), func(s redact.Secret) bool { return !isCertain(s) })
}
