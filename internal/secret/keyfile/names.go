// Package keyfile says which files hold secrets, and which values those are.
//
// Start at [Read]. A file holds secrets by its name alone, by a password in a
// format for settings, or by a key that the scrubber is certain of. A [Watch]
// notices when such files change.
package keyfile

import (
	"path"
	"slices"
	"strings"
)

// A kind is how much a file's name says.
type kind int

const (
	plain    kind = iota
	source        // code, which is still of use without its keys
	settings      // a format in which passwords are often kept
	likely        // a file for secrets, but one that may have none
	certain       // a file whose whole purpose is secrets
)

// Patterns are in lower case. One with a slash matches the end of a path.
const (
	envNames   = ".env .env.* .env-* .env_* *.env .envrc .envrc.* .dev.vars .dev.vars.*"
	loginNames = ".netrc _netrc .pgpass pgpass.conf .git-credentials .vault-token"
	keyNames   = "id_rsa id_dsa id_ecdsa id_ed25519 master.key *.p12 *.pfx *.jks *.jceks *.keystore *.ppk *.kdbx *.keytab " +
		".htpasswd .mylogin.cnf *.tfstate *.tfstate.backup .aws/credentials"
	likelyNames = ".npmrc .yarnrc .yarnrc.yml .pypirc .my.cnf .pg_service.conf .s3cfg .boto .dockercfg .docker/config.json .terraformrc " +
		".authinfo .flaskenv kubeconfig *.kubeconfig .kube/config *.tfvars *.tfvars.json *.pem *.key *.p8 *.ovpn *.secret *.token " +
		".bundle/config gradle.properties local.properties key.properties local.settings.json wp-config.php"
	// likelyStems count with any ending but that of source code.
	likelyStems = "secret secrets credential credentials creds password passwords passwd pass token tokens apikey accesskeys"
	// Samples are meant to be shared, and hold no real values.
	sampleWords = "example sample template tmpl dist defaults schema"

	settingsEndings = ".json .jsonc .yaml .yml .toml .ini .cfg .conf .cnf .config .properties .xml .hcl .plist"
	sourceEndings   = ".go .py .js .mjs .cjs .jsx .ts .tsx .vue .svelte .rb .php .java .kt .kts .scala .groovy .gradle .rs .c .h .cc .cpp .hpp " +
		".cs .swift .m .dart .ex .exs .erl .lua .pl .r .sh .bash .zsh .ps1 .sql .tf .html .css .md .mdx .rst .proto"
)

// Named reports whether a path's name alone makes it worth reading for secrets.
func Named(name string) bool { return kindOf(name) >= likely }

// Settings reports whether a file may hold a value that only its place there
// shows to be a secret.
func Settings(name string) bool {
	return kindOf(name) >= settings || IsGitFile(name) && strings.HasPrefix(path.Base(name), "config")
}

// IsGitFile reports whether git may have written a remote's URL to a file.
func IsGitFile(name string) bool { return strings.Contains("/"+name, "/.git/") }

// Foreign reports whether a folder is not worth a search: it has other people's
// packages, or git's objects.
func Foreign(name string) bool {
	base := path.Base(name)
	return has("node_modules site-packages", base) || IsGitFile(name) && has("objects lfs", base)
}

// Closed reports whether a path's name alone says that it holds secrets.
func Closed(name string) bool { return kindOf(name) == certain }

// Ignores has, as lines of a .gitignore file, the names that are one person's own
// and belong in no commit.
func Ignores() []string {
	lines := strings.Fields(envNames + " " + loginNames)
	for word := range strings.FieldsSeq(sampleWords) {
		lines = append(lines, "!.env*"+word+"*", "!"+word+".env", "!.dev.vars."+word)
	}
	// A folder such as config.env/ is no such file; .env/ is a Python environment.
	return append(lines, "!?*.env/")
}

func kindOf(name string) kind {
	name = strings.ToLower(name)
	base, ending := path.Base(name), path.Ext(name)
	words := strings.FieldsFunc(base, func(r rune) bool { return strings.ContainsRune("._-", r) })
	isSource := has(sourceEndings, ending)
	switch sample := slices.ContainsFunc(words, func(word string) bool { return has(sampleWords, word) }); {
	case sample:
	case matches(envNames, name), matches(loginNames, name), matches(keyNames, name):
		return certain
	case matches(likelyNames, name):
		return likely
	case isSource:
	case slices.ContainsFunc(words, func(word string) bool { return has(likelyStems, word) }),
		has("secrets .secrets credentials", path.Base(path.Dir(name))),
		strings.Contains(base, "api_key"), strings.Contains(base, "api-key"):
		return likely
	}
	switch {
	case isSource:
		return source
	case has(settingsEndings, ending):
		return settings
	}
	return plain
}

func isEnv(name string) bool { return matches(envNames, strings.ToLower(name)) }

func has(list, word string) bool {
	for entry := range strings.FieldsSeq(list) {
		if entry == word {
			return true
		}
	}
	return false
}

// matches takes a star at either end of a pattern. It is asked about every file
// of a workspace, so it does without [path.Match].
func matches(patterns, name string) bool {
	base := path.Base(name)
	for pattern := range strings.FieldsSeq(patterns) {
		switch {
		case pattern[0] == '*' && strings.HasSuffix(base, pattern[1:]),
			pattern[len(pattern)-1] == '*' && strings.HasPrefix(base, pattern[:len(pattern)-1]),
			strings.HasSuffix(name, pattern) && (name == pattern || name[len(name)-len(pattern)-1] == '/'):
			return true
		}
	}
	return false
}
