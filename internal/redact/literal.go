package redact

import (
	"path"
	"slices"
	"strings"
)

// isLiteral tells a value from what stands in for one: a variable, a template,
// an expression, a path, a reference, a placeholder or a mask.
func isLiteral(value string, quoted bool) bool {
	switch {
	case !alphanumeric.any(value), strings.Contains(value, markerPrefix), strings.HasPrefix(value, placeholderPrefix),
		isTemplate(value), isReference(value), !quoted && isExpression(value):
		return false
	}
	return isRandom(value) || !isPlaceholder(value) && !isLocation(value) && !isFragment(value)
}

func hasPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

func hasSuffix(text string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(text, suffix) })
}

func contains(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

func isTemplate(value string) bool {
	first, last := value[0], value[len(value)-1]
	switch first {
	case '$':
		// $TOKEN, $(cat x) and $this->key, but not a hash or $tr0ng!Pass.
		isHash := hasPrefix(value, "$2a$", "$2b$", "$2y$", "$argon2")
		return !isHash && (contains(value, "${", "$(") || !mixed(value) || !strings.ContainsAny(value, "!#%^&*"))
	case '%':
		return len(value) < minAssigned || last == '%' || strings.IndexByte("({[", value[1]) >= 0 || !mixed(value)
	case '{', '<', '[', '(':
		return strings.ContainsAny(value, "}>])") || !mixed(value) || !isRandom(value) || isCall(value[1:])
	case '+', '.', '@':
		if first == last {
			return true
		}
	}
	return contains(value, "${", "{{", "#{", "$(", "***", `\x`, `\U`) || hasSuffix(value, "...", "…") || hasPrefix(value, "...", "…", `\u003c`)
}

func isReference(value string) bool {
	return hasPrefix(value, "./", "../", "~/", "env:", "file:", "vault:", "op://", "arn:", "ssm:", "classpath:", "ENC[", "ENC(") ||
		hasPrefix(value, "sha256:", "sha512-") || value[0] == '/' && (!capitals.any(value) || !digits.any(value))
}

// isExpression recognises the start of getKey(), keys[0], !ok and settings.key.
func isExpression(value string) bool {
	// No language goes on with a word right after a bracket closes.
	i := strings.IndexAny(value, ")]}")
	if i >= 0 && i+1 < len(value) && alphanumeric[value[i+1]] && mixed(value) && !strings.Contains(value, "[]") {
		return false
	}
	operand := strings.TrimLeft(value, "!&*@:-+")
	if isCall(operand) {
		return true
	}
	if operand != value && identifier.all(operand) && chosenDigits(operand) == 0 && !isRandom(operand) {
		return true
	}
	for _, operator := range []string{".", "?.", "!.", "->", "::", "||", "&&", "??", "==", "!=", "<"} {
		object, rest, ok := strings.Cut(operand, operator)
		if ok && isIdentifier(object) && (operator != "." || isSelector(rest)) {
			return true
		}
	}
	return false
}

func isIdentifier(text string) bool {
	text = strings.ReplaceAll(text, "$", "_")
	return text != "" && identifier.all(text) && !digits[text[0]] && (isConstant(text) || !isRandom(text) || hasSecretNoun(text))
}

func isConstant(text string) bool { return !smalls.any(text) && strings.Count(text, "_") > 1 }

// hasSecretNoun recognises names such as x509PrivateKey, whatever else they hold.
func hasSecretNoun(text string) bool {
	parts := nameWords(text)
	return len(parts) > 1 && isOneOf(parts[len(parts)-1], "key token secret password") && len(parts) <= 8
}

// isSelector tells the end of req.body.password from that of my.dog.2019.
func isSelector(rest string) bool {
	if i := strings.IndexAny(rest, "?!|&+-*/=<>,;:)]}"); i >= 0 {
		rest = rest[:i]
	}
	return !slices.ContainsFunc(strings.Split(rest, "."), func(field string) bool {
		return !isIdentifier(strings.TrimPrefix(field, "#")) ||
			chosenDigits(field) > 2 && !isConstant(field) && !slices.ContainsFunc(nameWords(field), isSecretNoun)
	})
}

func isCall(value string) bool {
	i := strings.IndexAny(value, "([{")
	if i < 0 || mixed(value) && strings.ContainsAny(value, "#%^@~") {
		return false
	}
	callee := value[:i]
	return i == 0 || isIdentifier(callee) && (digits.count(callee) <= 2 || len(callee) >= minRandom) ||
		strings.Contains(callee, ".") && dotted.all(callee)
}

// isPlaceholder recognises what documents show in place of a secret, and the
// names of constants.
func isPlaceholder(value string) bool {
	if identifier.all(value) && !smalls.any(value) && strings.Contains(value, "_") && chosenDigits(value) <= 1 {
		return true
	}
	parts := nameWords(value)
	whole := strings.Join(parts, "")
	if chosenDigits(value) > 1 && !slices.ContainsFunc(parts, isSecretNoun) && !strings.Contains(whole, "xxxx") {
		return false // Example2024
	}
	return isOneOf(strings.TrimPrefix(whole, "my"), "undefined string required optional token key apikey password passwd passphrase pass") ||
		hasPrefix(whole, "your", "changeme", "changethis", "replaceme") || contains(whole, "xxxx", "placeholder", "redacted") ||
		slices.ContainsFunc(parts, func(word string) bool { return isOneOf(word, "your here example sample dummy fallback todo") })
}

// isLocation recognises paths, addresses and the versions of packages.
func isLocation(value string) bool {
	version, _, _ := strings.Cut(strings.TrimLeft(value, "^~<>=v"), "-")
	isVersion := strings.Contains(version, ".") &&
		(digits.count(version)+max(strings.Count(version, "."), 2) == len(version) || version != value && digits[version[0]])
	return value[0] == '/' || strings.Contains(value, "://") || strings.HasPrefix(value[1:], `:\`) ||
		isOneOf(path.Ext(value), ".pem .key .crt .pub .p12 .pfx .jks .json .txt .yml .yaml .html .js .ts .py .go") ||
		hasPrefix(value, "npm:", "workspace:") || isVersion
}

// isFragment recognises a regular expression, a flag, and the code between two
// strings, as in log("password: "+x);f("y").
func isFragment(value string) bool {
	return strings.IndexByte("),;", value[0]) >= 0 || hasPrefix(value, "+", ".", "-") && !digits.any(value) ||
		contains(value, `\\`, `\d`, `\s`, `\w`, "(?", "a-z", "0-9", "required|")
}
