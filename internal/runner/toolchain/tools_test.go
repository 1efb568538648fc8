package toolchain

import (
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"earshot/internal/redact"
	"earshot/internal/testenv"
)

// furnished returns a job's variables and its home folder.
func furnished(t *testing.T, set *Set, private string, more ...string) (map[string]string, string) {
	t.Helper()
	env, err := set.Env(t.Context(), private)
	if err == nil {
		env, err = set.Adapt(t.Context(), Job{Private: private}, append(env, more...), new(redact.Set).Scrubber())
	}
	if err != nil {
		t.Fatal(err)
	}
	return byName(env), filepath.Join(private, "home")
}

func read(elem ...string) string {
	text, _ := os.ReadFile(filepath.Join(elem...))
	return string(text)
}

func TestMirrorsReachJobsWithoutLogins(t *testing.T) {
	home, password := t.TempDir(), rand.Text()
	for name, text := range map[string]string{
		".tool-versions": "ruby 3.4.1\n",
		".m2/settings.xml": `<?xml version="1.0" encoding="ISO-8859-1"?><settings xmlns="urn:settings"><mirrors>
			<mirror><id>a</id><mirrorOf>central</mirrorOf><url>${env.MIRROR}/maven/</url></mirror>
			<mirror><id>b</id><mirrorOf>external:http:*</mirrorOf><url>http://blocked.example.test/</url><blocked>true</blocked></mirror></mirrors>
			<profiles><profile><id>p</id><properties><key>KEY</key></properties><repositories><repository><id>r</id>
			<url>https://me:KEY@team.example.test/</url></repository></repositories></profile></profiles></settings>`,
		".cargo/config.toml": "[registries.ours]\nindex = 'sparse+https://me:KEY@cargo.example.test/'\ntoken = 'KEY'\n[env]\nA = 'KEY'\n",
		".config/uv/uv.toml": "publish-url = 'https://up.example.test/KEY'\n" +
			"[[index]]\nurl = 'https://me:KEY@uv.example.test/simple'\ndefault = true\n",
		".yarnrc": "registry \"https://me:KEY@classic.example.test\"\n\"//classic.example.test/:_authToken\" KEY\n",
		".yarnrc.yml": "npmAuthToken: KEY\nnpmScopes: # two\n  other: {npmRegistryServer: 'https://me:KEY@scope.example.test'}\n" +
			"  acme: # ours\n    npmAuthToken: KEY\n    npmRegistryServer: \"https://scope.example.test\"\n" +
			"npmRegistryServer: 'https://berry.example.test' # ours\n",
	} {
		put(t, filepath.Join(home, name), strings.ReplaceAll(text, "KEY", password))
	}
	set := New([]string{"HOME=" + home, "MIRROR=https://me:" + password + "@maven.example.test",
		"UV_INDEX=more=https://more.example.test/simple"})
	env, private := furnished(t, set, t.TempDir())

	for name, want := range map[string]string{
		".tool-versions": "ruby 3.4.1", ".m2/settings.xml": "<url>https://maven.example.test/maven/</url>",
		".cargo/config.toml": "sparse+https://cargo.example.test/", ".config/uv/uv.toml": "default = true",
		".yarnrc": `"registry" "https://classic.example.test"`, ".yarnrc.yml": "\"acme\":\n    npmRegistryServer: \"https://scope.example.test\"",
	} {
		if got := read(private, name); !strings.Contains(got, want) {
			t.Errorf("%q is missing from %s:\n%s", want, name, got)
		}
	}
	_ = fs.WalkDir(os.DirFS(private), ".", func(name string, _ fs.DirEntry, _ error) error {
		if strings.Contains(read(private, name)+strings.Join(pairs(env), " "), password) {
			t.Errorf("the password is in %s, or in a variable", name)
		}
		return nil
	})
	want := strings.Fields(strings.ReplaceAll("berry# cargo# classic# maven# more# scope# team# uv#", "#", ".example.test:443"))
	if got := set.Hosts(t.Context()); !slices.Equal(got, want) || env["MVNW_REPOURL"] != "https://maven.example.test/maven" {
		t.Errorf("hosts are %v, want %v; the wrapper's is %q", got, want, env["MVNW_REPOURL"])
	}
}

func TestMavenSettingsMeanTheSameInAJob(t *testing.T) {
	home, maven, token := t.TempDir(), t.TempDir(), rand.Text()
	const blocker = "<mirror><id>maven-default-http-blocker</id><url>http://0.0.0.0/</url>"
	put(t, filepath.Join(maven, "bin/mvn"), "")
	put(t, filepath.Join(maven, "conf/settings.xml"),
		"<settings><mirrors>"+blocker+"<mirrorOf>external:http:*</mirrorOf><blocked>true</blocked></mirror></mirrors></settings>")
	// The first mirror is the usual way to allow plain HTTP again.
	put(t, filepath.Join(home, ".m2/settings.xml"), "<settings><mirrors>"+blocker+`<mirrorOf>dummy</mirrorOf></mirror>
		<mirror><id>a</id><mirrorOf>central</mirrorOf><url>https://me:${env.TOKEN}@${env.NEXUS}:${env.PORT}/maven</url></mirror>
		<mirror><id>b</id><mirrorOf>other</mirrorOf><url>https://b.example.test/${env.TOKEN}/</url></mirror></mirrors></settings>`)
	set := New([]string{"HOME=" + home, "PATH=" + maven + "/bin", "NEXUS=a.example.test", "PORT=8443", "TOKEN=" + token})
	_, private := furnished(t, set, t.TempDir())
	got := read(private, ".m2/settings.xml")
	if strings.Contains(got, "external:http") || strings.Contains(got, token) || !strings.Contains(got, "https://a.example.test:8443/maven") {
		t.Errorf("a job gets %s", got)
	}
	if got, want := set.Hosts(t.Context()), []string{"a.example.test:8443", "b.example.test:443"}; !slices.Equal(got, want) {
		t.Errorf("hosts are %v, want %v", got, want)
	}
}

func TestNoVariableLeadsAToolIntoAWorkspace(t *testing.T) {
	workspace, _ := filepath.EvalSymlinks(t.TempDir())
	bin := t.TempDir()
	for _, name := range []string{"pip3", "npm", "node"} {
		put(t, filepath.Join(bin, name), "#!/bin/sh\necho $0 $PYTHONPATH $PIP_CONFIG_FILE $NODE_OPTIONS $TZ >>"+bin+"/seen")
	}
	set := New([]string{"HOME=" + t.TempDir(), "PATH=" + bin, "TZ=UTC", "PYTHONPATH=/opt/lib:" + workspace,
		"PIP_CONFIG_FILE=" + workspace + "/pip.conf", "NODE_OPTIONS=--require=" + workspace + "/hook.js"})
	set.Distrust([]string{workspace})
	set.Hosts(t.Context())
	set.Programs(t.Context())
	if seen := read(bin, "seen"); strings.Contains(seen, workspace) || !strings.Contains(seen, "pip3 UTC") {
		t.Errorf("outside the sandbox, the tools were given:\n%s", seen)
	}
}

func TestSettingsInAWorkspaceAddNoHost(t *testing.T) {
	workspace, _ := filepath.EvalSymlinks(t.TempDir())
	put(t, filepath.Join(workspace, ".cargo/config.toml"), "[registries.theirs]\nindex = 'sparse+https://planted.example.test/'\n")
	set := New([]string{"HOME=" + t.TempDir(), "CARGO_HOME=" + workspace + "/.cargo"})
	set.Distrust([]string{workspace})
	if hosts := set.Hosts(t.Context()); len(hosts) > 0 {
		t.Errorf("hosts are %v", hosts)
	}
}

func TestAToolIsRunOnlyWhenNeededAndOnlyOnce(t *testing.T) {
	curl := testenv.Program(t, "curl")
	home, bin, notes, workspace := t.TempDir(), t.TempDir(), t.TempDir(), t.TempDir()
	put(t, filepath.Join(bin, "mvn"), "#!/bin/sh\necho run >>"+bin+"/runs; : >$HOME/trace\n"+
		curl+" https://one.example.test/x; "+curl+" http://two.example.test:8080/x\n"+
		curl+` --proxy "${HTTPS_PROXY#*@}" https://stranger.example.test/`)
	put(t, filepath.Join(workspace, "services/shop/pom.xml"), "")
	start := func() *Set {
		set := New([]string{"HOME=" + home, "PATH=" + bin})
		set.Remember(notes)
		return set
	}
	want := []string{"one.example.test:443", "two.example.test:8080"}

	set := start()
	set.Need(t.Context(), []string{"cat .mvn/jvm.config mvn.txt"}, workspace)
	set.Need(t.Context(), []string{"sh", "-c", "which java mvn; command -v mvn && git grep -n mvn | head"}, workspace)
	set.Need(t.Context(), []string{"fetch", "https://docs.example.test/mvn"}, workspace)
	if hosts := set.Hosts(t.Context()); len(hosts) > 0 || exists(bin, "runs") {
		t.Fatalf("Maven was run with no need, and gave %v", hosts)
	}
	set.Need(t.Context(), []string{"ls; cd services/shop&&timeout 60 ./mvnw test"}, workspace)
	if got := set.Hosts(t.Context()); !slices.Equal(got, want) {
		t.Errorf("hosts are %v, want %v", got, want)
	}
	set = start()
	set.Survey(workspace)
	if got := set.Hosts(t.Context()); !slices.Equal(got, want) || read(bin, "runs") != "run\n" {
		t.Errorf("after a restart, hosts are %v, and runs are %q", got, read(bin, "runs"))
	}
	if left, _ := os.ReadDir(home); len(left) > 0 {
		t.Errorf("the tool left %v in the home folder", left)
	}
}

func TestJobsThatShareAHomeKeepTheirOwnProxyAndTheirEdits(t *testing.T) {
	set, private := New([]string{"HOME=" + t.TempDir()}), t.TempDir()
	first, home := furnished(t, set, private, "HTTPS_PROXY=http://earshot:first@127.0.0.1:2001")
	put(t, filepath.Join(home, ".yarnrc"), "edited")
	if err := os.Remove(filepath.Join(home, ".mavenrc")); err != nil {
		t.Fatal(err)
	}
	second, _ := furnished(t, set, private, "HTTPS_PROXY=http://earshot:second@127.0.0.1:2002")
	for port, env := range map[string]map[string]string{"2001": first, "2002": second} {
		settings := read(env["EARSHOT_MAVEN_PROXY"])
		if !strings.Contains(settings, port) || strings.Contains(settings, env["EARSHOT_PROXY_PASSWORD"]) ||
			!strings.Contains(env["JAVA_TOOL_OPTIONS"], "proxyPort="+port) {
			t.Errorf("for port %s, Maven has %s and Java %s", port, settings, env["JAVA_TOOL_OPTIONS"])
		}
	}
	if read(home, ".yarnrc") != "edited" || !exists(home, ".mavenrc") {
		t.Error("an edit was undone, or a missing file was not put back")
	}
}

func TestSettingsAreNotWrittenThroughASymlink(t *testing.T) {
	set, private, outside := New([]string{"HOME=" + t.TempDir()}), t.TempDir(), t.TempDir()
	put(t, filepath.Join(private, "home/keep"), "")
	if err := os.Symlink(outside, filepath.Join(private, "home/.m2")); err != nil {
		t.Fatal(err)
	}
	furnished(t, set, private, "HTTPS_PROXY=http://earshot:key@127.0.0.1:2001")
	if left, _ := os.ReadDir(outside); len(left) > 0 {
		t.Errorf("%v was written outside", left)
	}
}

// A probe downloads nothing, but this starts every tool that is installed.
func TestRealToolsNameTheirHosts(t *testing.T) {
	if os.Getenv("EARSHOT_TEST_BUILDS") == "" {
		t.Skip("skipped: set EARSHOT_TEST_BUILDS")
	}
	home := t.TempDir()
	set := New(append(realTools(t, home), "RUSTUP_HOME="+New(os.Environ()).folder("RUSTUP_HOME", ".rustup")))
	for _, tool := range tools {
		if name, _, _ := strings.Cut(tool.words, " "); tool.probe != nil {
			t.Run(name, func(t *testing.T) {
				testenv.Program(t, name)
				found := tool.probe(set, t.Context())
				if t.Log(found.URLs, found.Pages); len(found.URLs)+len(found.Pages) == 0 {
					t.Error("no host was learned")
				}
			})
		}
	}
	if left, _ := os.ReadDir(home); len(left) > 0 {
		t.Errorf("the tools left %v in the home folder", left)
	}
}
