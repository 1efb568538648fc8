package secret

import (
	"slices"
	"strings"

	"earshot/internal/lazy"
	"earshot/internal/redact"
)

// stockValues are what people type where a password does not matter.
const stockValues = "password passwd secret changeme change-me change_me changeit example development production staging " +
	"testing localhost postgres postgresql mysql mariadb mongodb rabbitmq redis minioadmin keycloak elastic wordpress " +
	"root admin administrator guest user username test dummy default disabled required optional none null undefined true false " +
	"placeholder database replaceme replace-me replace_me notneeded not-needed not_needed unused"

var (
	standInForm = lazy.Regexp(`(?i)^(\$[{(A-Z_]\w*[^@]*[})]|(?-i:\$[A-Z_][A-Z0-9_]*|\$[a-z_]+)|<.*>|\{\{.*|` +
		`[\[{(|>].{0,1}|(env|file|vault|op):.*|x+|\W*|your[-_ ].*|.*[-_ ]here|ENC\[.*)$`)
	placeForm = lazy.Regexp(`^((\.{1,2}|~)/[\w./-]*|(/[a-z0-9_.-]+)+/?|[\w./-]+\.(json|pem|key|p12|txt|ya?ml))$`)
	wordForm  = lazy.Regexp(`^([A-Z]?[a-z]{1,14}|[A-Z]{1,14}|[\d.:]{1,15}|` +
		`[\w.+-]+@[a-z0-9.-]+\.[a-z]+|([a-z0-9-]+\.)+[a-z]{2,}(:\d+)?)$`)
	ordinaryForm = lazy.Regexp(`^[A-Za-z][a-z]*([-_. ][a-z]+)*$`)
	publicName   = lazy.Regexp(`(?i)public|publishable|(^|[^a-z])(ids?|sid|sha\d*|commit|version|hash|digest|checksum|` +
		`host(name)?|bucket|arn|image|model|name|user(name)?|e?mail|path|dir|file|cert(ificate)?)$|certificate|(?-i:Id$)`)
	cloudIDForm = lazy.Regexp(`^[a-z]+-[0-9a-f]{8,17}$`)
)

// SecretsIn returns what is secret in one setting of a file such as .env: its
// value, the password in its URL, or nothing, as for NODE_ENV=development.
func SecretsIn(name, value string) []redact.Secret {
	value = strings.TrimSpace(value)
	var parts []string
	switch {
	case isStock(value) || standInForm().MatchString(value) || placeForm().MatchString(value):
	case strings.Contains(value, "://") && !strings.Contains(value, "\n"):
		parts = secretsInURL(value)
	case Ordinary(value) && !redact.PasswordName(name): // as in AUTH=kerberos
	case redact.SecretName(name):
		parts = []string{value}
	case strings.Contains(value, "-----BEGIN ") && !strings.Contains(value, "PRIVATE KEY"):
	case redact.Random(value) && !publicName().MatchString(name) && !cloudIDForm().MatchString(value) && !wordForm().MatchString(value):
		parts = []string{value}
	default:
		parts = byPattern(value)
	}
	var secrets []redact.Secret
	for _, part := range parts {
		secrets = append(secrets, redact.Secret{Name: name, Value: part})
	}
	return secrets
}

// Ordinary reports whether a value is a word or two that any text might have too.
func Ordinary(value string) bool {
	const longest = 14
	return len(value) <= longest && ordinaryForm().MatchString(value) && redact.Spellable(value)
}

// Public reports whether a variable's name says that builds put its value in what
// they send to browsers.
func Public(name string) bool {
	prefixes := []string{"VITE_", "NEXT_PUBLIC_", "NUXT_PUBLIC_", "EXPO_PUBLIC_", "REACT_APP_", "VUE_APP_", "GATSBY_", "PUBLIC_"}
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

func isStock(value string) bool {
	return slices.Contains(strings.Fields(stockValues), strings.ToLower(value))
}

func byPattern(text string) (values []string) {
	for _, found := range redact.Values([]byte(text)) {
		if !isStock(found.Value) {
			values = append(values, found.Value)
		}
	}
	return values
}

// secretsInURL also finds a key that stands as the user, or in the path or query.
func secretsInURL(address string) []string {
	values := byPattern(address)
	_, rest, _ := strings.Cut(address, "://")
	authority, path, _ := strings.Cut(rest, "/")
	login := authority[:max(strings.LastIndex(authority, "@"), 0)]
	for part := range strings.FieldsFuncSeq(login+"/"+path, func(r rune) bool { return strings.ContainsRune(":/?&=;#", r) }) {
		if redact.Random(part) && !slices.ContainsFunc(values, func(value string) bool { return strings.Contains(value, part) }) {
			values = append(values, part)
		}
	}
	return values
}

// secretsInVault returns what to hide of a stored value: all of it, unless it
// came in with a .env file as a mere setting, or is plainly one.
func secretsInVault(name string, stored item) []redact.Secret {
	if secrets := secretsInLogin(name, stored.Value); secrets != nil {
		return secrets
	}
	value := string(stored.Value)
	found := SecretsIn(name, value)
	ordinary := isStock(value) || wordForm().MatchString(value) && !redact.Random(value) || strings.Contains(value, "://")
	if whole := (redact.Secret{Name: name, Value: value}); !stored.Imported && !ordinary && !slices.Contains(found, whole) {
		return append(found, whole)
	}
	return found
}
