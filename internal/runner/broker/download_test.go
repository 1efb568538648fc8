package broker

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"earshot/internal/config"
	"earshot/internal/link"
)

const registry = "https://npm.example.com"

func (r *rig) grantDownloads(hosts ...string) {
	r.grant(Terms{Holder: worker, Credentials: []string{"KEY"}, Downloads: hosts, Roots: string(must(os.ReadFile(r.caFile)))})
}

func TestAnUploadToAPackageHostNeedsApproval(t *testing.T) {
	r := newRig(t, nil)
	r.grantDownloads(registry)
	for _, c := range []struct{ method, path, body, header string }{
		{"PUT", "/pkg", "source", "Npm-Session: 1"}, {"POST", "/pkg", "", "A: b"}, {"DELETE", "/pkg", "", "A: b"}, {"GET", "/pkg", "source", "A: b"},
		{"GET", "/pkg", "", "X-HTTP-Method-Override: PUT"}, {"GET", "/pkg?_method=PUT", "", "A: b"},
	} {
		r.want(r.do(c.method, registry+c.path, c.body, c.header), "approval is pending", "upload to a package host with "+c.method)
	}
	r.want(r.shell(t.TempDir(), "curl", "echo source | curl -sS -X GET -T - "+registry+"/chunked"), "approval is pending")
	r.wantHits(0)
	must(r.Answer(t.Context(), r.asks()[0].Fingerprint, true, link.Once))
	r.want(r.do("PUT", registry+"/pkg", "source", "Npm-Session: 2"), " 200 ")
	r.want(r.do("PUT", registry+"/pkg", "source"), "approval is pending")
	r.want(r.do("HEAD", registry+"/pkg", ""), " 200 ")
	r.want(fmt.Sprint(must(r.Audit(t.Context(), "", 0)), r.outside()), "PUT npm.example.com:443 /pkg upload", "HEAD npm.example.com:443 /pkg download", "} []")
}

func TestPackagesPassUnchanged(t *testing.T) {
	fixture := "a-fixture-" + "password"
	file := bytes.Repeat([]byte(fixture), 1<<20)
	r := newRig(t, func(w http.ResponseWriter, request *http.Request) {
		if request.Header.Get("Accept-Encoding") == "br" {
			w.Header().Set("Content-Encoding", "br")
		}
		http.ServeContent(w, request, "pkg.tar", time.Time{}, bytes.NewReader(file))
	})
	r.options.Secrets.Add("FIXTURE", fixture)
	r.grantDownloads(registry)
	response := must(r.transport().RoundTrip(must(http.NewRequest(http.MethodGet, registry+"/pkg", nil)))) //nolint:bodyclose // It is, below.
	defer response.Body.Close()
	if got := must(io.ReadAll(response.Body)); !bytes.Equal(got, file) || response.ContentLength != int64(len(file)) {
		t.Errorf("got %d bytes that begin %.40q", len(got), got)
	}
	r.want(r.do("GET", registry+"/pkg", "", "Range: bytes=2-8", "Accept-Encoding: br"), " 206 ", "Content-Encoding:[br]", "Accept-Ranges", "\nfixture\n")
}

func TestAPackageHostIsTrustedAsTheToolsTrustIt(t *testing.T) {
	r := newRig(t, nil, credential(func(c *config.Credential) { c.CAFile = "" }))
	r.grant(Terms{Holder: worker, Downloads: []string{registry, "pip.example.com"}, Unverified: []string{"pip.example.com:443"}, Roots: "older"})
	r.want(r.do("GET", registry, ""), " 502 ", "cafile")
	r.want(r.do("GET", "https://pip.example.com", ""), " 200 ")
	r.grant(Terms{Holder: worker})
	r.grantDownloads(registry)
	r.restart()
	r.want(r.do("GET", registry, ""), " 200 ")
	r.want(r.do("GET", api+"/v1/charges", ""), " 502 ", "certificate")
	if files := must(os.ReadDir(r.rootsDir())); len(files) != 1 || strings.Count(string(must(os.ReadFile(r.statePath()))), "BEGIN CERTIFICATE") != 1 {
		t.Errorf("the roots are in the state, or in %v", files)
	}
}

func TestARegistryServesScopedAndPublicPackages(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, request *http.Request) {
		fmt.Fprintf(w, "%s with <%s>", request.RequestURI, request.Header.Get("Authorization"))
	}, credential(func(c *config.Credential) { c.URL, c.Allow = registry+"/private", []string{"GET /**"} }))
	r.grantDownloads(registry)
	r.want(r.do("GET", registry+"/private/@acme%2futil", ""), "/private/@acme%2futil with <Bearer [redacted:KEY]>")
	r.want(r.do("GET", registry+"/public/@acme%2futil", ""), "/public/@acme%2futil with <>")
}

func TestARelayGivesNoKeyWithoutItsPlaceholder(t *testing.T) {
	const host = "localhost:4873"
	r := newRig(t, func(w http.ResponseWriter, request *http.Request) {
		fmt.Fprintf(w, "with <%s>", request.Header.Get("Authorization"))
	}, credential(func(c *config.Credential) { c.URL = "https://127.0.0.1:4873" }))
	relayed := func(name, header string) string {
		conn := must(net.Dial("unix", r.info.Socket))
		defer conn.Close()
		must(io.WriteString(conn, r.lease.Greeting(host)))
		secure := tls.Client(conn, &tls.Config{ServerName: hostOf(name), RootCAs: r.transport().TLSClientConfig.RootCAs})
		fmt.Fprintf(secure, "GET /v1/charges HTTP/1.1\r\nHost: %s\r\n%s\r\n\r\n", name, header)
		return string(must(io.ReadAll(must(http.ReadResponse(bufio.NewReader(secure), nil)).Body))) //nolint:bodyclose // The connection is closed.
	}
	r.want(relayed("127.0.0.1:4873", "A: b"), "send $NAME as the key")
	r.want(relayed("127.0.0.1:4873", "Authorization: Bearer "+r.lease.Placeholders["KEY"]), "with <Bearer [redacted:KEY]>")
	r.grant(Terms{Holder: worker, Credentials: []string{"KEY"}, Downloads: []string{host}, Unverified: []string{host}})
	r.want(relayed(host, "A: b"), "with <>")
	r.want(relayed("localhost:4874", "A: b"), "names another host")
}

func TestAPageOnAPackageHostIsOutsideContent(t *testing.T) {
	r := newRig(t, nil)
	r.grantDownloads(registry)
	r.want(r.do("GET", registry+"/simple/pad/", "", "Accept: text/html"), " 200 ")
	if len(r.outside()) > 0 {
		t.Fatal("an index marked the Worker")
	}
	r.want(r.do("GET", registry+"/project/pad/", "", "Accept: "+PageTypes), " 200 ")
	if len(r.outside()) == 0 {
		t.Error("a stranger's README left no mark")
	}
}
