package toolchain

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"earshot/internal/testenv"
)

func put(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o755); err != nil {
		t.Fatal(err)
	}
}

func TestReadableOpensToolsButNotWhatLiesBesideThem(t *testing.T) {
	home, _ := filepath.EvalSymlinks(t.TempDir())
	needed := []string{
		"bin/script", "go/bin/linter", ".cargo/bin/cargo", ".rustup/toolchains/stable/bin/rustc",
		".pyenv/shims/python", ".pyenv/versions/3.13/bin/python", ".pyenv/libexec/pyenv",
		".nvm/versions/node/v22/bin/node", ".nvm/versions/node/v22/lib/node_modules/npm/index.js",
		"conda/bin/conda", "conda/conda-meta/history", "conda/lib/libz.so",
		".asdf/installs/ruby/3/bin/ruby", ".local/share/mise/installs/deno/2/bin/deno",
		".local/pipx/venvs/black/bin/black", ".local/pipx/venvs/black/pyvenv.cfg", ".local/pipx/venvs/black/lib/python3/black.py",
	}
	private := []string{
		".cargo/credentials.toml", ".npmrc", ".m2/settings.xml", ".ssh/id", "go/src/other/main.go", "conda/.condarc",
		".nvm/versions/node/v22/etc/npmrc", ".local/share/keyrings/login", ".local/lib/python3/x.py", "lib/python3/notes",
		".local/pipx/venvs/black/pip.conf", "project/.git/config", "project/.env", "deploy.sh",
	}
	for _, name := range slices.Concat(needed, private) {
		put(t, filepath.Join(home, name), "")
	}
	for link, target := range map[string]string{
		".local/bin/black":                  ".local/pipx/venvs/black/bin/black",
		".local/bin/keys":                   ".ssh",
		"project/node_modules/.bin/planted": "deploy.sh",
	} {
		put(t, filepath.Join(home, filepath.Dir(link), "keep"), "")
		if err := os.Symlink(filepath.Join(home, target), filepath.Join(home, link)); err != nil {
			t.Fatal(err)
		}
	}
	path := ".:/:" + home
	for _, dir := range []string{"bin", "go/bin", ".cargo/bin", ".pyenv/shims", ".nvm/versions/node/v22/bin", "conda/bin", ".local/bin", "project/node_modules/.bin"} {
		path += ":" + filepath.Join(home, dir)
	}

	readable := New([]string{"HOME=" + home, "PATH=" + path}).Readable(t.Context())
	for _, name := range slices.Concat(needed, private) {
		got := slices.ContainsFunc(readable, func(dir string) bool {
			real, _ := filepath.EvalSymlinks(dir)
			return real == "/" || strings.HasPrefix(filepath.Join(home, name)+"/", real+"/")
		})
		if want := slices.Contains(needed, name); got != want {
			t.Errorf("%s is readable: %v, want %v", name, got, want)
		}
	}
}

// realTools returns an environment that finds the machine's tools, with settings
// only from home.
func realTools(t *testing.T, home string) []string {
	for _, name := range []string{"go", "npm", "pip3"} {
		testenv.Program(t, name)
	}
	env := []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "GOENV=" + filepath.Join(home, "go.env")}
	for name, root := range New(os.Environ()).managerRoots() {
		env = append(env, name+"="+root)
	}
	return env
}

func TestSettingsComeFromTheRealToolsWithoutLogins(t *testing.T) {
	password := "made-up-" + "password"
	index := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/simple/pip/" || r.Header.Get("Authorization") != "" {
			t.Errorf("the index got %s with Authorization %q", r.URL, r.Header.Get("Authorization"))
		}
		fmt.Fprint(w, `<a href="https://about.example.test/">About</a> <a href="https://files.example.test/p/pip-1-py3-none-any.whl#sha256=00">pip</a>`)
	}))
	defer index.Close()
	indexHost := index.Listener.Addr().String()
	home, cache := t.TempDir(), t.TempDir()
	put(t, filepath.Join(home, "go.env"), "GOPROXY=https://me:"+password+"@go.example.test|mirror.example.test:8443,direct\nGOSUMDB=sums.example.test+abc\nGOFLAGS=-tags=x\n")
	put(t, filepath.Join(home, "go/pkg/mod/cache/download/keep"), "")
	put(t, filepath.Join(home, ".npmrc"), "strict-ssl=false\nregistry=https://npm.example.test/\n@team:registry=http://team.example.test/\n//npm.example.test/:_authToken="+password+"\n")
	put(t, filepath.Join(home, "pip.conf"), "[global]\nindex-url = http://me:"+password+"@"+indexHost+"/simple\ntrusted-host = a.example.test b.example.test:8443\nfind-links =\n  https://a.example.test/w\n  https://b.example.test/w\n")
	set := New(append(realTools(t, home), "PIP_CONFIG_FILE="+filepath.Join(home, "pip.conf"), "SOME_API_KEY="+password, "TZ=UTC"))

	want := []string{indexHost, "a.example.test:443", "b.example.test:443", "files.example.test:443", "go.example.test:443",
		"mirror.example.test:8443", "npm.example.test:443", "sums.example.test:443", "team.example.test:80"}
	if got := set.Hosts(t.Context()); !slices.Equal(got, want) {
		t.Errorf("hosts are %v, want %v", got, want)
	}
	want = []string{"a.example.test:443", "npm.example.test:443", "team.example.test:80"}
	if got := set.Unverified(t.Context()); !slices.Equal(got, want) {
		t.Errorf("unverified hosts are %v, want %v", got, want)
	}
	env, err := set.Env(t.Context(), cache)
	if err != nil {
		t.Fatal(err)
	}
	for _, pair := range []string{
		"GOPROXY=file://" + home + "/go/pkg/mod/cache/download,https://go.example.test|mirror.example.test:8443,direct",
		"GOFLAGS=-tags=x -modcacherw", "npm_config_@team:registry=http://team.example.test/",
		"PIP_INDEX_URL=http://" + indexHost + "/simple", "HOME=" + cache + "/home", "TZ=UTC", "npm_config_audit=false",
	} {
		if !slices.Contains(env, pair) {
			t.Errorf("%s is missing from %q", pair, env)
		}
	}
	if strings.Contains(strings.Join(env, "\n"), password) {
		t.Errorf("a credential is in %q", env)
	}
}

func TestDefaultsAreAskedOfTheToolsAndLeaveNoTrace(t *testing.T) {
	home := t.TempDir()
	env, err := New(append(realTools(t, home), "PIP_CONFIG_FILE="+os.DevNull)).Env(t.Context(), t.TempDir())
	for _, name := range []string{"GOPROXY", "npm_config_registry", "PIP_INDEX_URL"} {
		if first, _, _ := strings.Cut(byName(env)[name], ","); err != nil || hostOf(first) == "" {
			t.Errorf("the default of %s is %q and %v, want a URL", name, first, err)
		}
	}
	if left, _ := os.ReadDir(home); len(left) > 0 {
		t.Errorf("the tools left %v in the home folder", left)
	}
}

func TestCacheIsNotPreparedThroughASymlink(t *testing.T) {
	cache, outside := t.TempDir(), filepath.Join(t.TempDir(), "made")
	if err := os.Symlink(outside, filepath.Join(cache, "home")); err != nil {
		t.Fatal(err)
	}
	if _, err := New(nil).Env(t.Context(), cache); err == nil || exists(outside) {
		t.Errorf("Env gave %v, and made the target: %v", err, exists(outside))
	}
}
