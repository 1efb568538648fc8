package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"earshot/internal/redact"
	"earshot/internal/runner/toolchain"
	"earshot/internal/testenv"
)

const goTest = `package app

import (
	"net"
	"testing"
)

func TestOwnServer(t *testing.T) {
	l, err := net.Listen("tcp", "localhost:0")
	if err == nil {
		_, err = net.Dial("tcp", l.Addr().String())
	}
	if err != nil {
		t.Fatal(err)
	}
}
`

const nodeTest = `const server = require("http").createServer((_, res) => res.end("node works")).listen(0, async () => {
  console.log(await (await fetch("http://127.0.0.1:" + server.address().port)).text());
  process.exit();
});`

func TestRealToolsWorkWithNoSetUp(t *testing.T) {
	for _, name := range []string{"go", "npm", "python3", "git"} {
		testenv.Program(t, name)
	}
	tools, cache := toolchain.New(os.Environ()), t.TempDir()
	// The machine's build cache spares this test from compiling the standard library.
	built, err := exec.Command("go", "env", "GOCACHE").Output()
	must(t, err)
	buildCache := strings.TrimSpace(string(built))

	eachKind(t, func(f *fixture) {
		env, err := tools.Env(f.Context(), cache)
		must(f, err)
		env, err = tools.Adapt(f.Context(), toolchain.Job{Private: cache}, env, new(redact.Set).Scrubber())
		must(f, err)
		f.env = append(env, "GOCACHE="+buildCache)
		f.policy.Readable, f.policy.Writable = tools.Readable(f.Context()), []string{cache, buildCache}
		f.write(f.work+"/go.mod", "module app\n")
		f.write(f.work+"/app_test.go", goTest)
		f.write(f.work+"/test.js", nodeTest)
		f.write(f.work+"/package.json", `{"scripts": {"test": "node test.js"}}`)
		out := f.works(`go test -vet=off -count=1 .; npm test
			python3 -m venv --without-pip .venv; .venv/bin/python -c 'import ssl, sqlite3; print("python works")'
			git init -q; git add go.mod; git -c user.name=a -c user.email=a@example.test commit -qm "git works"; git log`)
		if exec.Command("cargo", "--version").Run() == nil {
			f.works("cargo --version") // through rustup, where that installed it
		}
		for _, want := range []string{"ok  \tapp", "node works", "python works", "git works"} {
			if !strings.Contains(out, want) {
				f.Errorf("%q is missing from\n%s", want, out)
			}
		}
	})
}

func TestPostgreSQLIsReachableAsAService(t *testing.T) {
	bin, socketDir, port := testenv.PostgreSQL(t)
	eachKind(t, func(f *fixture) {
		query := func(host string) string {
			return fmt.Sprintf("%s/psql -X -h %s -p %d -U test -Atc 'select 6 * 7' postgres\n", bin, host, port)
		}
		f.blocked(query("127.0.0.1"), query(socketDir))
		f.policy.Services = map[string]string{
			"tcp": fmt.Sprintf("127.0.0.1:%d", port), "socket": fmt.Sprintf("%s/.s.PGSQL.%d", socketDir, port),
		}
		if out := f.works(query("127.0.0.1") + query(socketDir)); out != "42\n42" {
			f.Errorf("psql printed %q", out)
		}
	})
}
