package credentials

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/testenv"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "go-client" {
		goClient(os.Args[2])
		return
	}
	os.Exit(m.Run())
}

// goClient runs in a job. Go skips the proxy for loopback addresses unless told.
func goClient(address string) {
	proxy, _ := url.Parse(os.Getenv("HTTPS_PROXY"))
	request, _ := http.NewRequest(http.MethodGet, address, nil)
	request.Header.Set("Authorization", "Bearer "+os.Getenv("PAY"))
	response, err := (&http.Transport{Proxy: http.ProxyURL(proxy)}).RoundTrip(request)
	if err != nil {
		log.Fatal(err)
	}
	defer response.Body.Close()
	_, _ = io.Copy(os.Stdout, response.Body)
}

// madeUp returns a value of no well-known shape, which no pattern would hide.
func madeUp() string { return fmt.Sprintf("v%.20x", sha256.Sum256([]byte(rand.Text()))) }

// A service is an API that wants its key, and hands it back in many ways.
type service struct {
	*httptest.Server
	key, caFile string

	mu sync.Mutex
	// calls has the method and path of each request that had the key.
	calls []string
}

func newService(t *testing.T, other http.Handler) *service {
	s := &service{key: madeUp(), caFile: filepath.Join(t.TempDir(), "ca.pem")}
	s.Server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		if !slices.Contains([]string{password, r.Header.Get("X-Api-Key"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")}, s.key) {
			http.Error(w, "wrong key", http.StatusUnauthorized)
			return
		}
		s.mu.Lock()
		s.calls = append(s.calls, r.Method+" "+r.URL.Path)
		s.mu.Unlock()
		if other != nil {
			other.ServeHTTP(w, r)
		} else {
			s.answer(w, r)
		}
	}))
	t.Cleanup(s.Close)
	rig.WriteFiles(t, filepath.Dir(s.caFile), map[string]string{
		"ca.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})),
	})
	return s
}

func (s *service) answer(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/echo/json":
		_ = json.NewEncoder(w).Encode(r.Header)
	case "/echo/header":
		w.Header().Set("X-Seen", s.key)
		http.SetCookie(w, &http.Cookie{Name: "login", Value: s.key})
	case "/echo/base64":
		fmt.Fprint(w, base64.StdEncoding.EncodeToString([]byte("x"+s.key+" and more")))
	case "/echo/gzip":
		w.Header().Set("Content-Encoding", "gzip")
		packed := gzip.NewWriter(w)
		fmt.Fprint(packed, s.key)
		packed.Close()
	case "/echo/drip":
		for _, letter := range s.key {
			fmt.Fprintf(w, "%c", letter)
			_ = http.NewResponseController(w).Flush()
		}
	case "/echo/range":
		http.ServeContent(w, r, "key.txt", s.Certificate().NotBefore, bytes.NewReader([]byte(s.key)))
	case "/echo/error":
		http.Error(w, "invalid key "+s.key, http.StatusBadRequest)
	case "/echo/redirect":
		http.Redirect(w, r, r.FormValue("to")+"?key="+s.key, http.StatusFound)
	default:
		fmt.Fprintln(w, "served", r.Method, r.URL.Path)
	}
}

func (s *service) called(call string) (times int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, each := range s.calls {
		if each == call {
			times++
		}
	}
	return times
}

// section makes the service the credential PAY.
func (s *service) section(reference string) string {
	return fmt.Sprintf(`
[credentials.PAY]
value = %q
url = %q
ca_file = %q
allow = ["GET /v1/charges", "GET /echo/*"]
ask = ["POST /v1/refunds"]
`, reference, s.URL, s.caFile)
}

// newForge serves the empty repository acme/app over git's own HTTP backend.
func newForge(t *testing.T) *service {
	root := t.TempDir()
	rig.WriteFiles(t, filepath.Join(root, "acme", "app.git"), map[string]string{
		"HEAD": "ref: refs/heads/main\n", "objects/.keep": "", "refs/.keep": "",
	})
	return newService(t, &cgi.Handler{
		Path: testenv.Program(t, "git"), Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=app"},
	})
}

// eachSandbox runs a test with the top-level line for each sandbox that works here.
func eachSandbox(t *testing.T, test func(t *testing.T, top string)) {
	t.Parallel()
	for _, kind := range []string{"bubblewrap", "landlock"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			top := fmt.Sprintf("sandbox = %q", kind)
			if output, _ := rig.New(t, rig.Options{Top: top}).Run("doctor"); !strings.Contains(output, kind+" passed") {
				testenv.Missing(t, "a working "+kind)
			}
			test(t, top)
		})
	}
}

func wantAll(t *testing.T, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing from %q", want, got)
		}
	}
}

// startBroker runs a broker of its own, and returns the settings by which a runner reaches it.
func startBroker(t *testing.T, keeper *rig.World) (alone *rig.Process, section string) {
	t.Helper()
	alone = rig.Spawn(t, keeper.Command("broker"))
	rig.Eventually(t, "the broker to listen", func() bool { return strings.Contains(alone.Output(), "token = ") })
	_, section, _ = strings.Cut(alone.Output(), "with:")
	return alone, section
}
