package toolchain

import (
	"archive/zip"
	"context"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"

	"earshot/internal/redact"
	"earshot/internal/runner/broker"
	"earshot/internal/testenv"
)

func onMacOS(t *testing.T, private string, environ ...string) []string {
	t.Helper()
	if err := makeFolders(private); err != nil {
		t.Fatal(err)
	}
	own := []string{"PATH=" + os.Getenv("PATH"), "HOME=" + private + "/home", "TMPDIR=" + private + "/tmp"}
	env, err := ForMacOS(private, append(own, environ...))
	if err != nil {
		t.Fatal(err)
	}
	return env
}

// With no SSL_CERT_FILE, Go here trusts the broker no more than it does on macOS.
func TestGoDownloadsWithoutTrustingTheBroker(t *testing.T) {
	mirror := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.Host + r.URL.Path {
		case "example.com/go/example.test/lib/@v/v1.0.0.info":
			fmt.Fprint(w, `{"Version":"v1.0.0"}`)
		case "example.com/go/example.test/lib/@v/v1.0.0.mod":
			fmt.Fprint(w, "module example.test/lib\n")
		case "example.com/go/example.test/lib/@v/v1.0.0.zip":
			archive := zip.NewWriter(w)
			_, _ = archive.Create("example.test/lib@v1.0.0/lib.go")
			archive.Close()
		default:
			http.NotFound(w, r)
		}
	}))
	defer mirror.Close()
	b, err := broker.Open(broker.Options{
		StateDir: t.TempDir(), Secrets: new(redact.Set), Proxy: func(*http.Request) (*url.URL, error) { return nil, nil },
		Dial: func(context.Context, string, string) (net.Conn, error) {
			return net.Dial("tcp", mirror.Listener.Addr().String())
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	roots := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: mirror.Certificate().Raw})
	lease, err := b.Grant(t.Context(), broker.Terms{Holder: "wkr_one", Downloads: []string{"example.com:443"}, Roots: string(roots)})
	if err != nil {
		t.Fatal(err)
	}
	info, _ := b.Describe(t.Context())
	private, proxy := t.TempDir(), lease.ProxyURL(info.Address)
	download := func(env ...string) (string, error) {
		cmd := exec.Command(testenv.Program(t, "go"), "mod", "download", "example.test/lib@v1.0.0")
		cmd.Dir, cmd.Env = private, append(env, "GOSUMDB=off", "GOFLAGS=-modcacherw", "GOTOOLCHAIN=local", noGoTelemetry)
		output, err := cmd.CombinedOutput()
		return string(output), err
	}
	env := onMacOS(t, private, "HTTPS_PROXY="+proxy.String(), "GOPROXY=https://example.com/go")
	if output, err := download(append(env, "GOPROXY=https://example.com/go")...); err == nil || !strings.Contains(output, "x509") {
		t.Errorf("over TLS it gave %v: %s", err, output)
	}
	if output, _ := download(append(env, "GOPROXY="+broker.DownloadURL(proxy, "https://other.test"))...); !strings.Contains(output, "403") {
		t.Errorf("a host that is none for packages gave %s", output)
	}
	if output, err := download(env...); err != nil || !exists(private, "home/go/pkg/mod/example.test/lib@v1.0.0/lib.go") {
		t.Errorf("it gave %v: %s", err, output)
	}
}

func TestGoSettingsForMacOS(t *testing.T) {
	for _, c := range [][4]string{
		{"file:///a%20b,https://proxy.golang.org,direct", "sum.golang.org", "file:///a%20b,@proxy.golang.org:443,direct", "sum.golang.org @sum.golang.org:443"},
		{"mirror.test:8443/go|http://127.0.0.1:3000,off", "sum.golang.org", "@mirror.test:8443/go|http://127.0.0.1:3000,off", "sum.golang.org"},
		{"direct", "sums.test+key https://sums.test/db", "direct", "sums.test+key @sums.test:443/db"},
		{"https://proxy.golang.org", "off", "@proxy.golang.org:443", "off"},
	} {
		env := byName(onMacOS(t, t.TempDir(), "HTTPS_PROXY=http://earshot:k@127.0.0.1:9", "GOPROXY="+c[0], "GOSUMDB="+c[1]))
		if got := strings.ReplaceAll(env["GOPROXY"]+" "+env["GOSUMDB"], "http://127.0.0.1:9/_earshot/k/", "@"); got != c[2]+" "+c[3] {
			t.Errorf("%q gave %q", c, got)
		}
	}
}

func TestToolsOnMacOSKeepToTheJobsFolders(t *testing.T) {
	private := t.TempDir()
	cmd := exec.Command("sh", "-ec", `echo "$xcrun_db $JAVA_TOOL_OPTIONS $GODEBUG"; test -d "$(mktemp -d)"
		{ mktemp; mktemp -d -t own; mktemp -u named.XXXXXXXX; } | sed 's/\.[A-Za-z0-9]*$//'`)
	cmd.Env = onMacOS(t, private, "JAVA_TOOL_OPTIONS=-Da=b", "GODEBUG=c=1")
	output, err := cmd.CombinedOutput()
	want := "/tmp/xcrun_db -Da=b -Djava.net.preferIPv4Stack=true x509sslcertoverrideplatform=1,c=1\n/tmp/tmp\n/tmp/own\nnamed\n"
	if got := string(output); err != nil || got != strings.ReplaceAll(want, "/tmp/", private+"/tmp/") {
		t.Errorf("got %v: %s", err, got)
	}
}
