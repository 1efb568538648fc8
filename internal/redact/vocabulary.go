package redact

import (
	"slices"
	"strings"
)

// These functions tell a password made of words from the words of a program.

// isLabel recognises the strings that programs keep under a secret's name:
// messages, captions, and the names of fields, headers and actions.
func isLabel(value string, g grade) bool {
	switch {
	case strings.Contains(value, " "):
		return !isPhrase(value, " ", 4) || capitals.any(value)
	case !digits.any(value) && strings.ContainsFunc(value, func(r rune) bool { return r > 127 }),
		strings.Contains(value, `\u`) && !strings.Contains(value, `\u00`):
		return true
	case g > words:
		// "Password?" is a caption still, and auth#VerifyPassword a name.
		parts := nameWords(value)
		isName := len(parts) > 2 && slices.ContainsFunc(parts, isSecretNoun) && !isWeakSecret(value)
		return !digits.any(value) && !isRandom(value) && (isName || letters.all(strings.TrimRight(value, "?*")))
	case isWeakSecret(value):
		return false
	}
	return hasProgramWord(value) || strings.Contains(value, "/") || isCaption(value)
}

// isCaption knows "password" in other languages that have the Latin alphabet.
func isCaption(value string) bool {
	return isOneOf(strings.ToLower(value), "kennwort wachtwoord wagwoord salasana adgangskode kodeord losenord haslo jelszo "+
		"parola parool parole contrasena contrasenya contrasinal lozinka cyfrinair nenosiri mot-de-passe")
}

// isVariable recognises a value without quotes that is a variable, a type or a
// caption.
func isVariable(value string, g grade, f form) bool {
	parts := nameWords(value)
	switch {
	case len(parts) > 2 && hasSuffix(value, "$1", "$2", "$3"):
		return true // as a bundler renames it
	case !identifier.all(value):
		return g == words && (!dotted.all(value) || hasSuffix(value, ".") || f < setting) || f < setting && isFormula(value)
	case g == random:
		return hasSecretNoun(value)
	case g == words:
		return !isWeakSecret(value) && (hasProgramWord(value) || isCaption(value))
	case value[0] == '_', strings.HasPrefix(value, "0x"), digits.all(value) && f < setting:
		return true
	}
	return f < setting && isNumberedName(value)
}

// isNumberedName recognises password2, which is a field in a program and a
// password in a settings file.
func isNumberedName(value string) bool {
	return identifier.all(value) && chosenDigits(value) <= 1 && hasProgramWord(value)
}

// isFormula recognises first+second.
func isFormula(value string) bool {
	return symbols.any(value) && !strings.ContainsAny(value, digitChars+"@#!") && !isRandom(value)
}

// repeatsName recognises REFRESH_TOKEN=refresh_token and TOKEN=auth/TOKEN.
func repeatsName(value, name string) bool {
	parts, own := nameWords(value), nameWords(name)
	if !slices.ContainsFunc(parts, isSecretNoun) || isWeakSecret(value) {
		return false
	}
	return strings.Contains(value, " ") && capitals[value[0]] || len(parts) > 1 && hasSuffix(strings.Join(parts, ""), strings.Join(own, ""))
}

// isWeakSecret recognises values such as super-secret-key.
func isWeakSecret(value string) bool {
	value = strings.ToLower(value)
	return contains(value, "secret", "secure") &&
		(hasPrefix(value, "super", "very", "top") || hasPrefix(value, "my") && !hasSuffix(value, "secret"))
}

// isObviousPassword recognises rootpass and my-db-password.
func isObviousPassword(value string) bool {
	return smalls.all(strings.ReplaceAll(value, "-", "")) && hasSuffix(value, "pass", "password", "passwd", "pwd") &&
		hasPrefix(value, "my", "root", "admin", "db", "test", "dev", "prod", "staging", "local", "app",
			"postgres", "pg", "redis", "mongo", "strong", "secret")
}

func isSecretNoun(word string) bool {
	return contains(word, "pass", "pwd", "psk", "secret", "token", "credential") || hasSuffix(word, "key", "keys") || hasPrefix(word, "auth")
}

func hasProgramWord(value string) bool { return slices.ContainsFunc(nameWords(value), isProgramWord) }

// isProgramWord knows the words of types, variables and messages.
func isProgramWord(word string) bool {
	return isSecretNoun(word) || isOneOf(word, "str string bytes byte text char int integer number bool boolean object any unknown "+
		"never unicode varchar binary array list buffer option optional type field null none nil true false undefined empty blank "+
		"value val input data arg args argument param params parameter config options flag result response request body header "+
		"current previous existing default given provided supplied stored saved candidate new old user name login "+
		"hash hashed digest plain plaintext encrypted decrypted encoded decoded generated random salt bcrypt "+
		"hidden masked visible enabled disabled inherit prompt ask stdin env environment file keyring "+
		"required missing invalid incorrect wrong expired mismatch error failed must should cannot not too the and "+
		"await lambda function return self this process settings context props state form opts conf cfg answer compat files "+
		"pw cred creds pin code phrase raw line item entry row var local")
}
