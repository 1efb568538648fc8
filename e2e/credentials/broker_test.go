package credentials

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"

	"earshot/e2e/rig"
	"earshot/internal/testenv"
)

// A registry is an npm registry in which every name is a package of one file.
type registry struct {
	*httptest.Server
	uploads atomic.Int32
}

// newRegistry wants key, if there is one. The file is not compressed, so a scrubber would see it.
func newRegistry(t *testing.T, start func(http.Handler) *httptest.Server, key, file string) *registry {
	var tarball bytes.Buffer
	packed, _ := gzip.NewWriterLevel(&tarball, gzip.NoCompression)
	archive := tar.NewWriter(packed)
	manifest := fmt.Sprintf(`{"version": "1.2.3", "description": %q}`, file)
	_ = archive.WriteHeader(&tar.Header{Name: "package/package.json", Mode: 0o644, Size: int64(len(manifest))})
	fmt.Fprint(archive, manifest)
	archive.Close()
	packed.Close()
	sum := sha512.Sum512(tarball.Bytes())
	s := &registry{}
	s.Server = start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method != http.MethodGet:
			s.uploads.Add(1)
			fmt.Fprint(w, "stored")
		case strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ") != key:
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/file.tgz":
			_, _ = w.Write(tarball.Bytes())
		default:
			fmt.Fprintf(w, `{"name": %q, "dist-tags": {"latest": "1.2.3"}, "versions": {"1.2.3": {"name": %[1]q, "version": "1.2.3",
				"dist": {"tarball": "%s/file.tgz", "integrity": "sha512-%s"}}}}`, r.URL.Path[1:], s.URL, base64.StdEncoding.EncodeToString(sum[:]))
		}
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *registry) caFile(t *testing.T) string {
	dir := t.TempDir()
	rig.WriteFiles(t, dir, map[string]string{"ca.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw}))})
	return filepath.Join(dir, "ca.pem")
}

func TestABrokerOfItsOwnTrustsWhatTheRunnersToolsTrust(t *testing.T) {
	testenv.Program(t, "curl")
	eachSandbox(t, func(t *testing.T, top string) {
		mirror := newRegistry(t, httptest.NewTLSServer, "", "")
		keeper := rig.New(t, rig.Options{Config: newService(t, nil).section("env:PAY_VALUE"), Env: []string{"PAY_VALUE=" + madeUp()}})
		_, section := startBroker(t, keeper)
		w := rig.New(t, rig.Options{Top: top, Config: section, Env: []string{"PIP_INDEX_URL=" + mirror.URL, "PIP_CERT=" + mirror.caFile(t)}})
		wantAll(t, w.MustRun("exec", "--", "curl", "-sS", mirror.URL+"/six"), "1.2.3")
		wantAll(t, w.MustRun("exec", "--", "curl", "-sS", "-d", "x", mirror.URL), "denied", "--allow-host")
		wantAll(t, w.MustRun("exec", "--allow-host", mirror.Listener.Addr().String(), "--", "curl", "-sS", "-d", "x", mirror.URL), "stored")
	})
}

func TestPackageHostsServeInstallsAndAskBeforeAnUpload(t *testing.T) {
	testenv.Program(t, "npm")
	testenv.Program(t, "curl")
	eachSandbox(t, func(t *testing.T, top string) {
		key, known := madeUp(), madeUp()
		mirror, plain := newRegistry(t, httptest.NewTLSServer, "", known), newRegistry(t, httptest.NewServer, "", "")
		private := newRegistry(t, httptest.NewServer, key, "")
		w := rig.Start(t, rig.Options{
			Top: top, Script: rig.Steps(),
			Files:  map[string]string{"package.json": "{}", ".npmrc": fmt.Sprintf("@acme:registry=%s/\n%s/:_authToken=${NPM_TOKEN}\n", private.URL, private.URL[len("http:"):])},
			Env:    []string{"K=" + key, "KNOWN=" + known, "npm_config_registry=" + mirror.URL, "npm_config_cafile=" + mirror.caFile(t), "PIP_INDEX_URL=" + plain.URL},
			Config: fmt.Sprintf("[credentials.NPM_TOKEN]\nvalue = 'env:K'\nurl = %q\nallow = ['GET /**']\n[credentials.KNOWN]\nvalue = 'env:KNOWN'\nexpose = 'env'", private.URL),
		})
		wantAll(t, w.Output(w.AwaitJob(w.StartJob("cp .npmrc package.json $TMPDIR; cd $TMPDIR; npm install left-pad @acme/util")).ID), "added 2 packages")

		type ask struct{ ID, State string }
		for host, answer := range map[*registry]string{mirror: "approve", plain: "deny"} {
			job := w.StartJob("curl -sS -T package.json " + host.URL + "/pkg")
			var asks []ask
			rig.Eventually(t, "an approval", func() bool {
				asks = slices.DeleteFunc(rig.List[ask](w.API, "/approvals"), func(a ask) bool { return a.State != "pending" })
				return len(asks) > 0
			})
			if host.uploads.Load() != 0 {
				t.Errorf("%s got an upload unasked", host.URL)
			}
			w.MustRun(answer, asks[0].ID)
			wantAll(t, w.Output(w.AwaitJob(job).ID), map[string]string{"approve": "stored", "deny": "denied"}[answer])
		}
		if got := fmt.Sprint(mirror.uploads.Load(), plain.uploads.Load(), private.uploads.Load()); got != "1 0 0" {
			t.Errorf("the registries got %s uploads", got)
		}
	})
}

func TestKeysInURLsAndWebSocketsStayOutOfAJob(t *testing.T) {
	testenv.Program(t, "curl")
	testenv.Program(t, "node")
	testenv.Program(t, "perl")
	eachSandbox(t, func(t *testing.T, top string) {
		maps, bot := madeUp(), madeUp()
		api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if body, _ := io.ReadAll(r.Body); strings.Contains(fmt.Sprint(r.URL, r.Header, string(body)), "earshot_ph_") {
				t.Errorf("a placeholder came with %s", r.URL)
			}
			switch {
			case r.URL.Query().Get("key") != maps && !strings.HasPrefix(r.URL.Path, "/bot"+bot+"/"):
				w.WriteHeader(http.StatusUnauthorized)
			case strings.HasSuffix(r.URL.Path, "/moved"):
				http.Redirect(w, r, strings.Replace(r.RequestURI, "/moved", "/here", 1), http.StatusFound)
			case r.URL.Path == "/live":
				if conn, err := websocket.Accept(w, r, nil); err == nil {
					_ = conn.Write(r.Context(), websocket.MessageText, []byte("frame "+maps))
					_ = conn.Close(4001, "reason "+maps)
				}
			default:
				fmt.Fprintln(w, "served", r.RequestURI)
			}
		}))
		defer api.Close()
		w := rig.Start(t, rig.Options{Top: top, Env: []string{"MAPS=" + maps, "BOT=" + bot}, Config: fmt.Sprintf(`
[credentials.MAPS]
value = "env:MAPS"
url = %q
query = "key"
allow = ["* /**"]
[credentials.BOT]
value = "env:BOT"
url = "%[1]s/bot{{value}}"
allow = ["GET /**"]`, api.URL)})
		const socket = `node --experimental-websocket --no-warnings -e 'const s = new WebSocket(process.argv[1].replace("http", "ws")); s.onmessage = m => console.log(m.data); s.onclose = c => console.log(c.code, c.reason)' `
		const frames = "frame [redacted:MAPS]\n4001 reason [redacted:MAPS]"
		all := []way{
			{`curl -sS "$MAPS_URL/geo?q=1"`, "served /geo?q=1&key=[redacted:MAPS]"},
			{`curl -sSiL "` + api.URL + `/moved?key=$MAPS"`, "served /here?key=[redacted:MAPS]"},
			{`curl -sSiL "$BOT_URL/moved"`, "served /bot[redacted:BOT]/here"},
			{`curl -sSiL --noproxy '' -x "$HTTPS_PROXY" "` + api.URL + `/bot$BOT/moved"`, "served /bot[redacted:BOT]/here"},
			{`curl -sS "$MAPS_URL/geo?token=$MAPS"`, "a placeholder in the query"},
			{`curl -sS "$MAPS_URL/geo" -F "key=$MAPS"`, "a placeholder in the body"},
			{`env`, "BOT_URL=http"},
			{socket + `"$MAPS_URL/live"`, frames},
			{socket + `"` + api.URL + `/live?key=$MAPS"`, frames},
		}
		for _, way := range all {
			// Reversed, the output shows what the job itself got.
			output := []rune(w.Output(w.AwaitJob(w.StartJob(prelude + way.command + " 2>&1 | reverse")).ID))
			slices.Reverse(output)
			if got := string(output); !strings.Contains(got, way.shows) || holds([]byte(got), maps) || holds([]byte(got), bot) {
				t.Errorf("%s\nshows %q, want %q and no key", way.command, got, way.shows)
			}
		}
		for place, content := range storedFiles(t, w) {
			if holds(content, maps) || holds(content, bot) {
				t.Errorf("%s holds a key", place)
			}
		}
	})
}
