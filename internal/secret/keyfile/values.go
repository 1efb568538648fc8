package keyfile

import (
	"encoding/base64"
	"encoding/csv"
	"encoding/json"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/tailscale/hujson"

	"earshot/internal/lazy"
	"earshot/internal/redact"
	"earshot/internal/secret"
)

var (
	// A line of YAML, TOML, INI, HCL or .npmrc, even one that is commented out.
	settingForm = lazy.Regexp(`(?m)^[\s#;-]*(?:export )?(?://\S*:)?["']?([\w.-]+)["']?[ \t]*(?:=|:[ \t])[ \t]*` +
		`(?:"((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'|([^\s"'].*?)(?:[ \t]+#.*|[ \t\r]*)$)`)
	netrcForm      = lazy.Regexp(`\b(?:password|account)\s+(?:"([^"\n]*)"|(\S+))`)
	pgpassForm     = lazy.Regexp(`(?m)^(?:(?:[^:\\\n]|\\.)*:){4}([^\r\n]+)`)
	privateKeyForm = lazy.Regexp(`(?s)-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----.*?-----END [A-Z0-9 ]*-----`)
	loginForm      = lazy.Regexp(`(?i)\b(https?://)([^\s/]+)@`)
)

// valuesIn reads a file by its format.
func valuesIn(name string, k kind, text string) (values []redact.Secret) {
	switch base := path.Base(original(name)); {
	case IsGitFile(name):
		return append(logins(text, "remote password"), byPattern(text, isNoWord)...)
	case k == wordy:
		return nil
	case k == source:
		return byPattern(text, func(value string) bool { return len(value) >= minInSource && redact.Random(value) })
	case k == plain || k == script:
		return byPattern(text, isNoWord)
	case k == settings:
		return byPattern(text, isSought)
	case strings.Contains(base, "netrc") || base == ".authinfo":
		return captured(netrcForm(), text, base)
	case strings.Contains(base, "pgpass"):
		return captured(pgpassForm(), text, base)
	case privateKeyForm().MatchString(text) && strings.HasPrefix(strings.TrimSpace(text), "-----"):
		return certainValues(text)
	case strings.Contains(text, "-----BEGIN ") && !strings.ContainsAny(text, "\"'_"):
		return nil // certificates and public keys
	}
	for _, s := range settingsIn(name, text) {
		// State files name every resource by a random ID.
		if redact.SecretName(s.Name) || !strings.Contains(name, ".tfstate") && !isPhrase(s.Value) {
			values = append(values, secret.SecretsIn(s.Name, s.Value)...)
		}
	}
	values = slices.Concat(values, logins(text, path.Base(name)), byPattern(text, isSought), loneValue(name, text), randomWords(name, text))
	return append(values, decodedLogins(values)...)
}

func settingsIn(name, text string) (all []redact.Secret) {
	var document any
	if standard, err := hujson.Standardize([]byte(text)); err == nil && json.Unmarshal(standard, &document) == nil {
		return members("", document)
	}
	if path.Ext(original(name)) == ".csv" {
		return cells(text)
	}
	if isEnv(name) {
		variables, _ := secret.ParseEnv([]byte(text)) // the lines that it can read still count
		for _, v := range variables {
			all = append(all, redact.Secret{Name: v.Name, Value: v.Value})
		}
	}
	for _, line := range settingForm().FindAllStringSubmatch(text, -1) {
		all = append(all, redact.Secret{Name: line[1], Value: line[2] + line[3] + line[4]})
	}
	return all
}

func members(name string, node any) (all []redact.Secret) {
	switch node := node.(type) {
	case string:
		all = append(all, redact.Secret{Name: name, Value: node})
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

// cells names each cell of a table by its column.
func cells(text string) (all []redact.Secret) {
	reader := csv.NewReader(strings.NewReader(text))
	reader.LazyQuotes, reader.FieldsPerRecord = true, -1
	rows, _ := reader.ReadAll() // with those settings, any text is a table
	for _, row := range rows[min(len(rows), 1):] {
		for i, cell := range row[:min(len(row), len(rows[0]))] {
			all = append(all, redact.Secret{Name: rows[0][i], Value: cell})
		}
	}
	return all
}

// randomWords returns what looks like a key in notes that have no format.
func randomWords(name, text string) (values []redact.Secret) {
	if ending := path.Ext(original(name)); ending != ".txt" && ending != ".csv" {
		return nil
	}
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`,;="'`, r) }) {
		if redact.Random(word) && !strings.Contains(word, "://") {
			values = append(values, redact.Secret{Name: path.Base(name), Value: word})
		}
	}
	return values
}

func isPhrase(value string) bool {
	return strings.Contains(value, " ") && !strings.Contains(value, "=")
}

// loneValue returns the content of a file that is nothing but a key or a password.
func loneValue(name, text string) []redact.Secret {
	text = strings.TrimSpace(text)
	if strings.ContainsAny(strings.TrimRight(text, "="), " \t\n=\"{[") || strings.Contains(text, "://") || isStandIn(text) {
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
		if len(value) < redact.MinLength || isStandIn(value) {
			value = match[0]
		}
		values = append(values, redact.Secret{Name: name, Value: value}, redact.Secret{Name: name, Value: unescape.Replace(value)})
	}
	return values
}

// logins returns the passwords in web URLs, and the tokens that stand as a user.
func logins(text, name string) (values []redact.Secret) {
	for _, match := range loginForm().FindAllStringSubmatch(text, -1) {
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

// byPattern returns what the scrubber's patterns find and counts, but for stand-ins.
func byPattern(text string, counts func(value string) bool) []redact.Secret {
	return slices.DeleteFunc(redact.Values([]byte(text)), func(s redact.Secret) bool {
		return !counts(s.Value) || isStandIn(s.Value)
	})
}

// isStandIn reports whether a value would be no secret even as a password.
func isStandIn(value string) bool { return len(secret.SecretsIn("password", value)) == 0 }

// minInSource keeps a short test password from passing for a random one.
const minInSource = 14

// MinSought is the fewest bytes in a value that is worth a search.
const MinSought = 6

func isSought(value string) bool { return len(value) >= MinSought }

func isNoWord(value string) bool {
	return len(value) >= redact.MinLength && (redact.Random(value) || strings.ContainsAny(value, "0123456789!#%&*+@^"))
}

// certainValues returns the private keys and the keys of a well-known shape.
func certainValues(text string) (values []redact.Secret) {
	scrubber := redact.New()
	isCertain := func(s redact.Secret) bool {
		_, findings := scrubber.String(s.Value)
		return slices.ContainsFunc(findings, func(found redact.Finding) bool { return found.Certain })
	}
	for _, block := range privateKeyForm().FindAllString(text, maxValues) {
		values = append(values, redact.Secret{Name: "private key", Value: block})
	}
	return slices.DeleteFunc(append(values, redact.Values([]byte(text))...), func(s redact.Secret) bool { return !isCertain(s) })
}
