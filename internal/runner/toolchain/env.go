package toolchain

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// What passes into a job. Everything else in the user's environment stays out.
var (
	plainVariables = []string{
		"LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "TZ", "USER", "LOGNAME",
		"PYENV_VERSION", "RBENV_VERSION", "NODENV_VERSION", "RUSTUP_TOOLCHAIN",
		"JAVA_HOME", "DOTNET_ROOT", "VIRTUAL_ENV", "CONDA_PREFIX", "DEVELOPER_DIR", "SDKROOT",
		"LC_COLLATE", "LC_MESSAGES", "LC_NUMERIC", "LC_TIME",
		"CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "PKG_CONFIG_PATH", "LD_LIBRARY_PATH",
		"GOROOT", "CGO_ENABLED", "CGO_CFLAGS", "CGO_LDFLAGS", "NODE_OPTIONS", "NODE_PATH",
		"PYTHONDONTWRITEBYTECODE", "PIP_DEFAULT_TIMEOUT", "RUSTFLAGS", "RUST_BACKTRACE", "MAVEN_HOME", "ANDROID_HOME",
	}
	certificateVariables = []string{
		"SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS",
	}
	goSettings  = []string{"GOPROXY", "GOSUMDB", "GOFLAGS", "GOPRIVATE", "GONOPROXY", "GONOSUMDB", "GOTOOLCHAIN", "GOEXPERIMENT", "GOINSECURE"}
	pipSettings = []string{"index-url", "extra-index-url", "find-links", "trusted-host", "cert"}
)

// cacheFolders are the variables that keep tools within the private cache.
var cacheFolders = map[string]string{
	"HOME":             "home",
	"TMPDIR":           "tmp",
	"XDG_CACHE_HOME":   "cache",
	"GOCACHE":          "go-build",
	"GOPATH":           "go",
	"CARGO_HOME":       "cargo",
	"npm_config_cache": "npm",
	"PIP_CACHE_DIR":    "pip",
}

// Env returns the environment of a job whose private cache is the folder cache,
// sorted by name, and creates the HOME and TMPDIR that it names there. Variables
// for the broker go after it, to replace the user's certificate files.
func (s *Set) Env(ctx context.Context, cache string) ([]string, error) {
	if err := s.prepare(cache); err != nil {
		return nil, fmt.Errorf("prepare the private cache: %w", err)
	}
	tools := s.toolSettings(ctx)
	env := s.managerRoots()
	for _, name := range slices.Concat(plainVariables, certificateVariables) {
		env[name] = withoutLogins(s.vars[name])
	}
	for _, name := range goSettings {
		env[name] = withoutLogins(tools.golang[name])
	}
	if tools.golang != nil {
		env["GOFLAGS"] = strings.TrimSpace(env["GOFLAGS"] + " -modcacherw") // so that the cache can be removed
	}
	if downloads := tools.goDownloads(); downloads != "" {
		env["GOPROXY"] = (&url.URL{Scheme: "file", Path: downloads}).String() + "," + env["GOPROXY"]
	}
	for name, registry := range tools.npmRegistries() {
		env["npm_config_"+name] = withoutLogins(registry)
	}
	env["GOCACHEPROG"] = s.goCacheLayers(tools)
	env["npm_config_cafile"] = tools.npm["cafile"]
	for _, name := range pipSettings {
		env["PIP_"+strings.ToUpper(strings.ReplaceAll(name, "-", "_"))] = withoutLogins(tools.pip[name])
	}
	for name, folder := range cacheFolders {
		env[name] = filepath.Join(cache, folder)
	}
	env["PATH"] = strings.Join(s.path(), string(filepath.ListSeparator))
	env["npm_config_update_notifier"], env["PIP_DISABLE_PIP_VERSION_CHECK"] = "false", "1"
	// The audit after an install is a POST, which would hold the install for an approval.
	env["npm_config_audit"] = "false"

	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if env[name] != "" {
			pairs = append(pairs, name+"="+env[name])
		}
	}
	return pairs, nil
}

// prepare follows no symlink out of the cache, since jobs write there.
func (s *Set) prepare(cache string) error {
	if err := os.MkdirAll(cache, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(cache)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range []string{"HOME", "TMPDIR"} {
		if err := root.MkdirAll(cacheFolders[name], 0o700); err != nil {
			return err
		}
	}
	// asdf and mise look for their default versions in HOME.
	versions, err := os.ReadFile(filepath.Join("/", s.vars["HOME"], ".tool-versions"))
	if err != nil {
		return nil // most users have none
	}
	fresh := filepath.Join(cacheFolders["TMPDIR"], rand.Text())
	if err := root.WriteFile(fresh, versions, 0o600); err != nil {
		return err
	}
	return root.Rename(fresh, filepath.Join(cacheFolders["HOME"], ".tool-versions"))
}

// Certificates returns the files of roots that the user's tools are told to trust.
func (s *Set) Certificates(ctx context.Context) []string {
	tools := s.toolSettings(ctx)
	files := []string{tools.pip["cert"], tools.npm["cafile"]}
	for _, name := range certificateVariables {
		files = append(files, s.vars[name])
	}
	slices.Sort(files)
	return slices.DeleteFunc(slices.Compact(files), func(file string) bool { return !filepath.IsAbs(file) })
}

// goDownloads returns the part of the user's module cache that can serve as a proxy.
func (t settings) goDownloads() string {
	if dir := filepath.Join(t.golang["GOMODCACHE"], "cache", "download"); filepath.IsAbs(dir) && exists(dir) {
		return dir
	}
	return ""
}
