package redact

import (
	"slices"
	"strings"
)

// SecretName reports whether the name of a variable, a key or a flag says that
// its value is a secret, as PGPASSWORD, db.password and clientSecret do. It
// reads any case and any separator.
func SecretName(name string) bool { return kindOfName(name) != plainName }

// PasswordName reports whether a name says that a person may have chosen its secret.
func PasswordName(name string) bool { return kindOfName(name) == passwordName }

// A nameKind is how much a name says about its value.
type nameKind int

const (
	plainName    nameKind = iota
	looseName             // a secret in settings, but programs have many that are not: STRIPE_KEY, auth
	tokenName             // a secret that a machine made
	passwordName          // a secret that a person may have chosen
)

func kindOfName(name string) nameKind {
	words := nameWords(name)
	for len(words) > 1 && isNameTail(words[len(words)-2], words[len(words)-1]) {
		words = words[:len(words)-1]
	}
	if len(words) == 0 {
		return plainName
	}
	last, qualifier := words[len(words)-1], ""
	if len(words) > 1 {
		qualifier = words[len(words)-2]
	}
	// Names such as PGPASSWORD and apikey run their words together.
	for _, noun := range []string{"password", "passwd", "passphrase", "secret", "token", "pass", "pwd", "pw", "key"} {
		if front, ok := strings.CutSuffix(last, noun); ok && front != "" && (len(noun) > len("pass") || runsInto(front, noun)) {
			last, qualifier = noun, front
		}
	}
	kind := kindOfNoun(qualifier, last)
	// RESET_PASSWORD and invalidToken are actions, messages and switches.
	if isOneOf(qualifier, "reset forgot change update set get show hide enter confirm check invalid wrong incorrect weak missing "+
		"expired bad no has is use ask with existing pull tls") || last == "secret" && isOneOf(qualifier, "password credentials") {
		return min(kind, looseName)
	}
	return kind
}

func kindOfNoun(qualifier, noun string) nameKind {
	switch noun {
	case "password", "passwd", "passphrase", "passcode", "psk", "masterauth":
		return passwordName
	case "pass", "pw":
		if !isOneOf(qualifier, "first second third last next one two single multi render shadow compiler test tests should must did all by") {
			return passwordName
		}
	case "pwd":
		// Alone, it is the shell's working directory.
		if !isOneOf(qualifier, "old init current") && qualifier != "" {
			return passwordName
		}
	case "secret":
		if qualifier == "" {
			return tokenName
		}
		return passwordName
	case "token":
		if !isOneOf(qualifier, "page next continuation cursor sync max min pad eos bos unk mask sep cls cancel cancellation") {
			return tokenName
		}
	case "key":
		return kindOfKey(qualifier)
	case "auth":
		if isOneOf(qualifier, "basic redis rediscli j proxy") { // the j of NEO4J
			return tokenName
		}
		return looseName
	case "pat", "credential", "credentials", "creds", "authorization", "bearer", "cookie", "dsn":
		return looseName
	}
	return plainName
}

func kindOfKey(qualifier string) nameKind {
	switch {
	case qualifier == "api" || qualifier == "secret":
		return passwordName
	case isOneOf(qualifier, secretKeys):
		return tokenName
	case isOneOf(qualifier, "public pub publishable site cache idempotency primary foreign sort partition page next continuation "+
		"hash range row routing object storage translation i18n"):
		return plainName
	}
	return looseName
}

const secretKeys = "api secret access private priv signing encryption master auth account license subscription shared preshared"

// runsInto tells sshpass and apikey from bypass and monkey.
func runsInto(front, noun string) bool {
	if noun == "key" {
		return slices.ContainsFunc(strings.Fields(secretKeys), func(word string) bool { return strings.HasSuffix(front, word) })
	}
	return isOneOf(front, "db pg sql mysql ssh smtp mail ftp ldap bind proxy root admin user login require store key src dest")
}

// isNameTail recognises the words after which a name means the same, as in
// DB_PASSWORD_PROD, SECRET_KEY_BASE and PASSWORD_ADMIN.
func isNameTail(previous, word string) bool {
	return digits.all(word) || isOneOf(word, "base b v value data hex pem prod production staging stage dev test live old new") ||
		previous == "password" && isOneOf(word, "db admin root ro rw readonly master replica local plain mysql postgres redis smtp")
}

// nameWords cuts a name into lower-case words and numbers.
func nameWords(name string) []string {
	var words []string
	for start, end := 0, 1; start < len(name); start, end = end, end+1 {
		if !alphanumeric[name[start]] {
			continue
		}
		for end < len(name) && continuesWord(name, end) {
			end++
		}
		words = append(words, strings.ToLower(name[start:end]))
	}
	return words
}

func continuesWord(name string, i int) bool {
	last, b := name[i-1], name[i]
	if capitals[b] {
		// The K of APIKey starts a word.
		return capitals[last] && (i+1 == len(name) || !smalls[name[i+1]])
	}
	return digits[b] && digits[last] || smalls[b] && letters[last]
}

// isOneOf reports whether word is in a list that spaces separate.
func isOneOf(word, list string) bool {
	for entry := range strings.SplitSeq(list, " ") {
		if entry == word {
			return true
		}
	}
	return false
}
