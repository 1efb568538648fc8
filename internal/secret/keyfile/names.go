// Package keyfile says which files hold secrets, and which values those are.
//
// Start at [Read]. The more a file's name says, the less a value in it has to look
// like a secret. A [Watch] notices when such files change.
package keyfile

import (
	"path"
	"slices"
	"strings"

	"earshot/internal/lazy"
)

// A kind is how much a file's name says.
type kind int

const (
	wordy    kind = iota // logs, translations and manifests, which speak of passwords and tokens
	source               // code, whose tests make passwords up
	plain                // a file of no known kind
	script               // code in which people do keep their settings
	settings             // a format in which passwords are often kept
	likely               // a file for secrets, but one that may have none
	certain              // a file whose whole purpose is secrets
)

// Names are in lower case, and may have a star at one end. One with a slash
// matches the end of a path.
const (
	envNames   = ".env .env.* .env-* .env_* *.env .envrc .envrc.* .dev.vars .dev.vars.*"
	loginNames = ".netrc _netrc .pgpass pgpass.conf .git-credentials .vault-token"
	keyNames   = "id_rsa id_dsa id_ecdsa id_ed25519 master.key *.p12 *.pfx *.jks *.jceks *.keystore *.ppk *.kdbx *.keytab .htpasswd " +
		".mylogin.cnf *.tfstate .aws/credentials passwords.txt passwords.csv secrets.txt credentials.txt *credentials.csv *accesskeys.csv"
	likelyNames = ".npmrc .yarnrc .yarnrc.yml .pypirc .my.cnf .pg_service.conf .s3cfg .boto .dockercfg .docker/config.json .terraformrc " +
		".authinfo .flaskenv .renviron env env.local env.list env.txt kubeconfig *.kubeconfig .kube/config *.tfvars *.tfvars.json " +
		"*.pem *.key *.p8 *.ovpn *.secret *.token .bundle/config gradle.properties local.properties key.properties " +
		"local.settings.json client_secret* cookies.txt"
	settingsNames = "*.json *.jsonc *.yaml *.yml *.toml *.ini *cfg *.conf *.cnf *config *.properties *.xml *.hcl *.plist inventory hosts"
	shellNames    = "*.sh *.bash *.zsh *.fish *.ps1 *.bat"
	sourceNames   = "*.go *.py *.js *.mjs *.cjs *.jsx *.ts *.tsx *.vue *.svelte *.rb *.php *.java *.kt *.kts *.scala *.groovy *.gradle *.rs " +
		"*.c *.h *.cc *.cpp *.hpp *.cs *.swift *.m *.dart *.ex *.exs *.erl *.lua *.pl *.r " +
		"*.sql *.tf *.html *.css *.md *.mdx *.rst *.proto " + shellNames
)

var (
	backupName = lazy.Regexp(`(~|\.(bak|backup|old|orig|save|copy)\d*| copy( \d+)?)+$`)
	// Samples are meant to be shared.
	sampleName  = lazy.Regexp(`(^|[._-])(example|sample|template|tmpl|dist|defaults|schema)(\.[a-z]+)?$`)
	tellingName = lazy.Regexp(`(^|[/._-])(secrets?|credentials?|creds|passwords?|passwd|pass|token|api[_-]?keys?)` +
		`((\.[a-z]+)?\.(txt|csv|jsonc?|ya?ml|toml|ini|cfg|conf|properties|xml|hcl|plist|xcconfig))?$|(^|/)(\.?secrets|credentials)/[^/]+$`)
	scriptName = lazy.Regexp(`(^|[._-])(secrets?|credentials|creds|local_settings|env|config)(\.[a-z]+)?\.[a-z]+$`)
	wordyName  = lazy.Regexp(`\.log(\.\d+)?$|(^|/)(readme|package\.json)$|(^|/)(locales?|langs?|i18n|l10n|translations)/`)
)

// Named reports whether a path's name alone makes it worth reading for secrets.
func Named(name string) bool { return kindOf(name) >= likely }

// Closed reports whether a path's name alone says that it holds secrets.
func Closed(name string) bool { return kindOf(name) == certain }

// Settings reports whether a file is one in which people keep passwords.
func Settings(name string) bool { return kindOf(name) >= script }

// IsSource reports whether a path names source code.
func IsSource(name string) bool {
	return kindOf(name) < settings && matches(sourceNames, original(name))
}

// IsGitFile reports whether git may have written a remote's URL to a file.
func IsGitFile(name string) bool { return strings.Contains("/"+name, "/.git/") }

// Foreign reports whether a folder is not worth a search: it has other people's
// packages, or git's objects.
func Foreign(name string) bool {
	base := path.Base(name)
	return base == "node_modules" || base == "site-packages" || IsGitFile(name) && (base == "objects" || base == "lfs")
}

// Personal has the names that are one person's own, and belong in no commit.
const Personal = ".env .env.local " + loginNames

// IsPersonal reports whether a file has one of the [Personal] names.
func IsPersonal(name string) bool { return slices.Contains(strings.Fields(Personal), path.Base(name)) }

// original returns, in lower case, the name of the file that a backup was made of.
func original(name string) string {
	name = strings.ToLower(name)
	// This is asked about every file of a workspace, and few names could match.
	if !matches("*~ *bak *backup *old *orig *save *copy", strings.TrimRight(name, "0123456789 ")) {
		return name
	}
	return backupName().ReplaceAllString(name, "")
}

func kindOf(name string) kind {
	name = original(name)
	base := path.Base(name)
	if matches(sourceNames, name) {
		if matches(shellNames, name) || isScriptName(base) {
			return script
		}
		return source
	}
	switch sample := sampleName().MatchString(base); {
	case sample:
	case isEnv(name), matches(loginNames, name), matches(keyNames, name):
		return certain
	case matches(likelyNames, name):
		return likely
	case wordyName().MatchString(name):
		return wordy
	case tellingName().MatchString(name) && !IsGitFile(name):
		return likely
	}
	if matches(settingsNames, name) || base[0] == '.' && strings.HasSuffix(base, "rc") {
		return settings
	}
	return plain
}

// isScriptName spares the pattern most names, since most of a workspace is source.
func isScriptName(base string) bool {
	hints := []string{"secret", "cred", "local_settings", "env", "config"}
	return slices.ContainsFunc(hints, func(hint string) bool { return strings.Contains(base, hint) }) && scriptName().MatchString(base)
}

func isEnv(name string) bool { return matches(envNames, original(name)) }

// matches is asked about every file of a workspace, so it does without [path.Match].
func matches(patterns, name string) bool {
	base := path.Base(name)
	for pattern := range strings.SplitSeq(patterns, " ") {
		switch {
		case pattern[0] == '*' && strings.HasSuffix(base, pattern[1:]),
			pattern[len(pattern)-1] == '*' && strings.HasPrefix(base, pattern[:len(pattern)-1]),
			strings.HasSuffix(name, pattern) && (name == pattern || name[len(name)-len(pattern)-1] == '/'):
			return true
		}
	}
	return false
}
