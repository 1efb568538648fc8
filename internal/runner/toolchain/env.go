package toolchain

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// What passes into a job. Everything else in the user's environment stays out.
var (
	plainVariables = []string{
		"LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "TZ", "USER", "LOGNAME",
		"PYENV_VERSION", "RBENV_VERSION", "NODENV_VERSION",
		"JAVA_HOME", "DOTNET_ROOT", "VIRTUAL_ENV", "CONDA_PREFIX", "DEVELOPER_DIR", "SDKROOT",
		"LC_COLLATE", "LC_MESSAGES", "LC_NUMERIC", "LC_TIME",
		"CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "PKG_CONFIG_PATH", "LD_LIBRARY_PATH",
		"GOROOT", "CGO_ENABLED", "CGO_CFLAGS", "CGO_LDFLAGS", "NODE_OPTIONS", "NODE_PATH",
		"PYTHONDONTWRITEBYTECODE", "PIP_DEFAULT_TIMEOUT", "RUSTFLAGS", "RUST_BACKTRACE", "MAVEN_HOME", "ANDROID_HOME",
	}
	certificateVariables = []string{
		"SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS",
	}
)

// quietVariables keep tools from asking questions, and from requests that would wait
// for an approval, such as the POST of npm's audit after an install.
var quietVariables = map[string]string{
	"npm_config_update_notifier": "false", "npm_config_audit": "false", "PIP_DISABLE_PIP_VERSION_CHECK": "1",
	"YARN_ENABLE_TELEMETRY": "0", "COREPACK_ENABLE_DOWNLOAD_PROMPT": "0", "COREPACK_ENABLE_AUTO_PIN": "0",
	"POETRY_KEYRING_ENABLED": "false",
}

// cacheFolders are the variables that keep tools within the private cache.
var cacheFolders = map[string]string{
	"HOME":             "home",
	"TMPDIR":           "tmp",
	"XDG_CACHE_HOME":   "cache",
	"GOCACHE":          "go-build",
	"GOPATH":           "go",
	"COREPACK_HOME":    "home/.corepack",
	"RUSTUP_HOME":      "home/.rustup",
	"CARGO_HOME":       "home/.cargo",
	"npm_config_cache": "npm",
	"PIP_CACHE_DIR":    "pip",
}

// Env returns the environment of a job whose private cache is the folder cache,
// sorted by name, and creates the HOME and TMPDIR that it names there. Variables
// for the broker go after it, to replace the user's certificate files, and then
// [Set.Adapt] completes it.
func (s *Set) Env(ctx context.Context, cache string) ([]string, error) {
	if err := makeFolders(cache); err != nil {
		return nil, fmt.Errorf("prepare the private cache: %w", err)
	}
	env := s.managerRoots()
	maps.Copy(env, s.passed(slices.Concat(plainVariables, certificateVariables)...))
	maps.Copy(env, s.setup(ctx).Env)
	maps.Copy(env, quietVariables)
	env["GOCACHEPROG"] = s.goCacheLayers(s.goEnv())
	for name, folder := range cacheFolders {
		env[name] = filepath.Join(cache, folder)
	}
	env["PATH"] = strings.Join(s.path(), string(filepath.ListSeparator))
	return pairs(env), nil
}

// passed returns the user's variables of these names, without logins.
func (s *Set) passed(names ...string) map[string]string {
	env := map[string]string{}
	for _, name := range names {
		if value := s.vars[name]; value != "" {
			env[name] = withoutLogins(value)
		}
	}
	return env
}

// makeFolders follows no symlink out of the cache, since jobs write there.
func makeFolders(cache string) error {
	if err := os.MkdirAll(cache, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(cache)
	if err != nil {
		return err
	}
	defer root.Close()
	return errors.Join(root.MkdirAll(cacheFolders["HOME"], 0o700), root.MkdirAll(cacheFolders["TMPDIR"], 0o700))
}

// Certificates returns the files of roots that the user's tools are told to trust.
func (s *Set) Certificates(ctx context.Context) []string {
	files := s.setup(ctx).Certificates
	for _, name := range certificateVariables {
		files = append(files, s.vars[name])
	}
	slices.Sort(files)
	return slices.DeleteFunc(slices.Compact(files), func(file string) bool { return !filepath.IsAbs(file) })
}
