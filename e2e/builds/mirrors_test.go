package builds

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/testenv"
)

// registries serves files by host and path, as the only world beyond the proxy that
// the returned variables name. Its certificate is for the hosts under example.com.
func registries(t *testing.T, files map[string]string) (env []string) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Errorf("%s%s was sent a login", r.Host, r.URL)
		}
		if text, ok := files[r.Host+r.URL.Path]; ok {
			fmt.Fprint(w, text)
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		far, err := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil {
			return
		}
		defer far.Close()
		near, _, _ := http.NewResponseController(w).Hijack()
		defer near.Close()
		fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(far, near); far.Close() }()
		_, _ = io.Copy(near, far)
	}))
	t.Cleanup(proxy.Close)
	dir := t.TempDir()
	root := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	rig.WriteFiles(t, dir, map[string]string{"ca.pem": string(root)})
	return []string{"HTTPS_PROXY=" + proxy.URL, "HTTP_PROXY=" + proxy.URL, "SSL_CERT_FILE=" + filepath.Join(dir, "ca.pem")}
}

func TestMavenUsesTheUsersMirrorWithoutItsLogin(t *testing.T) {
	testenv.Program(t, "mvn")
	const base = "<groupId>test.app</groupId><artifactId>base</artifactId><version>1</version>"
	password := rand.Text()
	env := registries(t, map[string]string{
		"maven.example.com/repo/test/app/base/1/base-1.pom": "<project><modelVersion>4.0.0</modelVersion>" +
			base + "<packaging>pom</packaging></project>",
	})
	// Landlock is the harder case, as it closes /tmp.
	s := newSite(t, sandboxes()[len(sandboxes())-1], rig.Options{Env: env, Files: map[string]string{
		"pom.xml": "<project><modelVersion>4.0.0</modelVersion><artifactId>app</artifactId><parent>" +
			base + "<relativePath/></parent></project>",
		"Temp.java": `class Temp { public static void main(String[] a) throws Exception { java.io.File.createTempFile("app", null); } }`,
	}})
	rig.WriteFiles(t, s.Home, map[string]string{".m2/settings.xml": `<settings xmlns="urn:settings">
<mirrors><mirror><id>ours</id><mirrorOf>*</mirrorOf><url>https://me:` + password + `@maven.example.com/repo</url></mirror></mirrors>
<servers><server><id>ours</id><username>me</username><password>` + password + `</password></server></servers></settings>`})
	s.start()
	s.expect("mvn -B validate", "Downloaded from ours", "BUILD SUCCESS")
	if output := s.run("java Temp.java"); output != "" {
		t.Errorf("Java printed %q", output)
	}
	s.lacks("cat ~/.m2/*.xml; env", password)
}

func TestCargoGetsCratesFromTheHostThatItsIndexNames(t *testing.T) {
	testenv.Program(t, "cargo")
	var crate bytes.Buffer
	zipped := gzip.NewWriter(&crate)
	archive := tar.NewWriter(zipped)
	for name, text := range map[string]string{"Cargo.toml": "[package]\nname = 'four'\nversion = '1.0.0'\n", "src/lib.rs": ""} {
		_ = archive.WriteHeader(&tar.Header{Name: "four-1.0.0/" + name, Mode: 0o644, Size: int64(len(text))})
		fmt.Fprint(archive, text)
	}
	archive.Close()
	zipped.Close()
	env := registries(t, map[string]string{
		"index.example.com/crates/config.json": `{"dl": "https://files.example.com"}`,
		"index.example.com/crates/fo/ur/four": fmt.Sprintf(`{"name": "four", "vers": "1.0.0", "deps": [], "features": {}, "cksum": "%x"}`,
			sha256.Sum256(crate.Bytes())),
		"files.example.com/four/1.0.0/download": crate.String(),
	})
	s := newSite(t, "auto", rig.Options{Env: env, Files: map[string]string{
		"rust/Cargo.toml": "[package]\nname = 'app'\nversion = '1.0.0'\n[dependencies]\nfour = '1'\n", "rust/src/lib.rs": "",
		"fetch.sh": "cd rust; cargo fetch",
	}})
	token := rand.Text()
	rig.WriteFiles(t, s.Home, map[string]string{".cargo/config.toml": "[source.crates-io]\nreplace-with = 'ours'\n" +
		"[registries.ours]\nindex = 'sparse+https://index.example.com/crates/'\ntoken = '" + token + "'\n"})
	s.start()
	s.expect("sh fetch.sh", "Downloaded four")
	s.lacks("cat ~/.cargo/config.toml", token)
}
