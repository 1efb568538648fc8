package secret

import (
	"path"
	"slices"
	"strings"
)

var (
	envFiles = []string{".env", ".env.*", "*.env", ".envrc", ".envrc.*"}
	// envSamples are meant to be shared, and hold no real values.
	envSamples = []string{
		".env*.example", ".env*.sample", ".env*.template", ".env*.dist", ".env*.defaults", ".env*.schema",
		"example.env", "sample.env", "template.env",
	}
)

// IsEnvFile reports whether the file at a path is taken to hold secrets: .env and
// its variants, but not the templates that projects commit.
func IsEnvFile(name string) bool {
	name = strings.ToLower(path.Base(name))
	matches := func(pattern string) bool {
		ok, _ := path.Match(pattern, name)
		return ok
	}
	return strings.Contains(name, ".env") && slices.ContainsFunc(envFiles, matches) && !slices.ContainsFunc(envSamples, matches)
}

// EnvFileIgnores says the same in the lines of a .gitignore file.
func EnvFileIgnores() []string {
	lines := slices.Clone(envFiles)
	for _, sample := range envSamples {
		lines = append(lines, "!"+sample)
	}
	// A folder such as config.env/ is no such file; .env/ is a Python environment.
	return append(lines, "!?*.env/")
}
