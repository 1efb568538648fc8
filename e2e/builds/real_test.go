package builds

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/lazy"
	"earshot/internal/testenv"
)

const (
	nodeTest = `require("assert").ok(require("is-number")(7)); console.log("it works")`
	javaTest = `public class AppTest {
  @org.junit.Test public void writes() throws Exception {
    java.io.File.createTempFile("app", null);
    new java.io.File(System.getProperty("user.home"), "note").createNewFile();
    System.out.println("it works");
  }
}`
	pom = `<project><modelVersion>4.0.0</modelVersion><groupId>test.app</groupId><artifactId>app</artifactId><version>1</version>
<properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>
<dependencies>
<dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.13.2</version></dependency></dependencies></project>`
	pyproject = "[project]\nname = 'app'\nversion = '1'\nrequires-python = '>=3.9'\ndependencies = ['six']\n"
)

func nodeProject(more string) map[string]string {
	return map[string]string{
		"package.json": `{"name": "app", "license": "MIT", "scripts": {"test": "node test.js"}, ` +
			`"dependencies": {"is-number": "7.0.0"}` + more + `}`,
		"test.js": nodeTest,
	}
}

var pythonProject = map[string]string{"pyproject.toml": pyproject, "check.py": "import six; print('it works')"}

// Each script prints "it works" by way of a dependency that it has to download.
var trials = []struct {
	name, program, script string
	files                 map[string]string
}{
	{"go", "go", "go mod tidy; go test -vet=off -v .", map[string]string{
		"go.mod": "module app\n\nrequire github.com/google/go-cmp v0.5.9\n",
		"app_test.go": `package app; import ("testing"; "github.com/google/go-cmp/cmp")
func TestIt(t *testing.T) { t.Log("it works", cmp.Equal(1, 1)) }`,
	}},
	{"npm", "npm", "npm install; npm test", nodeProject("")},
	{"pnpm", "pnpm", "pnpm install; pnpm test; test ! -e .pnpm-store", nodeProject("")},
	{"yarn", "yarn", "yarn install; yarn test", nodeProject("")},
	{"corepack-pnpm", "corepack", "corepack pnpm install; corepack pnpm test", nodeProject(`, "packageManager": "pnpm@9.15.9"`)},
	{"corepack-berry", "corepack", "corepack yarn install; corepack yarn test", nodeProject(`, "packageManager": "yarn@4.5.3"`)},
	{"pip", "python3", "python3 -m venv .venv; .venv/bin/pip install six; .venv/bin/python check.py", pythonProject},
	{"uv", "uv", "uv sync; uv run check.py", pythonProject},
	{"poetry", "poetry", "poetry install --no-root; poetry run python check.py", pythonProject},
	{"cargo", "cargo", "cargo test -- --nocapture", map[string]string{
		"Cargo.toml": "[package]\nname = 'app'\nversion = '1.0.0'\nedition = '2021'\n[dependencies]\nitoa = '1'\n",
		"src/lib.rs": `#[test] fn formats() { println!("it works {}", itoa::Buffer::new().format(7)); }`,
	}},
	{"maven", "mvn", "mvn -B -q test", map[string]string{"pom.xml": pom, "src/test/java/AppTest.java": javaTest}},
	{"mvnw", "mvn", "mvn -B -q org.apache.maven.plugins:maven-wrapper-plugin:3.3.2:wrapper -Dmaven=3.9.9; ./mvnw -B -q test",
		map[string]string{"pom.xml": pom, "src/test/java/AppTest.java": javaTest}},
	{"gradle", "gradle", "gradle --no-daemon test", map[string]string{
		"settings.gradle": "", "src/test/java/AppTest.java": javaTest,
		"build.gradle": "plugins { id 'java' }\nrepositories { mavenCentral() }\ndependencies { testImplementation 'junit:junit:4.13.2' }\n" +
			"test { testLogging.showStandardStreams = true }\n",
	}},
}

var toolVariable = lazy.Regexp(`(?i)^(HOME=|JAVA_HOME=|SSL_CERT_|NODE_EXTRA_CA|(https?|no)_proxy=|npm_config_|PIP_|UV_|COREPACK_)`)

func optIn(t *testing.T) {
	if os.Getenv("EARSHOT_TEST_BUILDS") == "" {
		t.Skip("skipped: set EARSHOT_TEST_BUILDS, to download from the registries that your tools use")
	}
}

// ownTools returns the variables that leave the tools as this machine's user has set them up.
func ownTools(t *testing.T) []string {
	optIn(t)
	proxy, err := exec.Command("go", "env", "GOPROXY").Output()
	if err != nil {
		t.Fatal(err)
	}
	env := []string{"GOPROXY=" + strings.TrimSpace(string(proxy)), "GOMODCACHE=" + t.TempDir(), "PIP_INDEX_URL=", "npm_config_registry="}
	for _, pair := range os.Environ() {
		if toolVariable().MatchString(pair) {
			env = append(env, pair)
		}
	}
	return env
}

func (s *site) asUser(script string) {
	s.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = s.Workspace, s.Env
	if output, err := cmd.CombinedOutput(); err != nil {
		s.t.Fatalf("%s: %v\n%s", script, err, output)
	}
}

func TestRealProjects(t *testing.T) {
	env := ownTools(t)
	eachSandbox(t, func(t *testing.T, sandbox string) {
		for _, trial := range trials {
			t.Run(trial.name, func(t *testing.T) {
				testenv.Program(t, trial.program)
				s := newSite(t, sandbox, rig.Options{Files: trial.files, Env: env})
				s.start()
				s.expect(trial.script, "it works")
			})
		}
	})
}

func TestRealToolsOverAnActiveVirtualenv(t *testing.T) {
	env := ownTools(t)
	testenv.Program(t, "uv")
	testenv.Program(t, "poetry")
	eachSandbox(t, func(t *testing.T, sandbox string) {
		s := newSite(t, sandbox, rig.Options{Env: env, Files: map[string]string{
			"pyproject.toml": pyproject + "scripts = { app = 'app:main' }\n" +
				"[build-system]\nrequires = ['setuptools']\nbuild-backend = 'setuptools.build_meta'\n",
			"app/__init__.py": "import six\ndef main(): print('old code')", ".gitignore": "*.egg-info\n",
		}})
		s.asUser("uv sync --no-cache")
		s.Env = append(s.Env, "VIRTUAL_ENV="+s.Workspace+"/.venv", "PATH="+s.Workspace+"/.venv/bin:"+os.Getenv("PATH"))
		s.start()
		s.expect("sed -i.bak s/old/fresh/ app/__init__.py; cd /; app", "fresh code")
		s.expect("poetry install; poetry run app", "fresh code")
		s.expect("uv add iniconfig; uv run app; python -c 'import iniconfig'", "fresh code")
	})
}

// The user has one distribution, and the other is on their mirror.
func TestRealGradleWrappersAndMirror(t *testing.T) {
	optIn(t)
	program, _ := filepath.EvalSymlinks(testenv.Program(t, "gradle"))
	dir, password := t.TempDir(), rand.Text()
	pack := exec.Command("sh", "-ec", `cp -RL "$0/.." $1/gradle-1; cd $1; jar c0Mf gradle.zip gradle-1`, filepath.Dir(program), dir)
	if out, err := pack.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	distribution, _ := os.ReadFile(dir + "/gradle.zip")
	env := registries(t, map[string]string{
		"maven.example.com/other.zip": string(distribution), "maven.example.com/repo/test/app/base/1/base-1.jar": "",
		"maven.example.com/repo/test/app/base/1/base-1.pom": "<project><groupId>test.app</groupId>" +
			"<artifactId>base</artifactId><version>1</version></project>",
	})
	eachSandbox(t, func(t *testing.T, sandbox string) {
		s := newSite(t, sandbox, rig.Options{Env: env, Files: map[string]string{
			".gitignore": ".gradle\n", "settings.gradle": "",
			"build.gradle": "repositories { mavenCentral() }\nconfigurations { used }\ndependencies { used 'test.app:base:1' }\n" +
				"tasks.register('show') { doLast { println configurations.used.files*.name } }\n",
		}})
		rig.WriteFiles(t, s.Home, map[string]string{".gradle/init.gradle": "allprojects { repositories { maven { " +
			"url = 'https://maven.example.com/repo'\n" +
			"credentials { username = 'me'; password = '" + password + "' } } } }\n"})
		s.Env = append(s.Env, "GRADLE_USER_HOME="+s.Home+"/.gradle")
		s.asUser("gradle --no-daemon --offline wrapper --gradle-distribution-url file://" + dir + "/gradle.zip; ./gradlew --version")
		s.start()
		s.expect("./gradlew show", "[base-1.jar]")
		s.expect("./gradlew show; ./gradlew --stop", "[base-1.jar]")
		s.expect(`sed -i.bak 's|^distributionUrl=.*|distributionUrl=https://maven.example.com/other.zip|' gradle/wrapper/*.properties
			./gradlew --version`, "Downloading", "Gradle ")
		s.lacks("cat ~/.gradle/init.d/*", password)
	})
}
