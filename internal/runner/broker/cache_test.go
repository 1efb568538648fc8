package broker

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"earshot/internal/config"
)

const archive = registry + "/pad/-/pad-1.0.0.tgz"

func newCachingRig(t *testing.T, handler http.HandlerFunc, changes ...func(*Options)) *rig {
	r := newRig(t, handler, append([]func(*Options){func(o *Options) { o.CacheSize = 1 << 20 }}, changes...)...)
	r.grantDownloads(registry)
	return r
}

// asAnother makes the rig's next requests those of a new Worker, with no credential.
func (r *rig) asAnother(hosts ...string) {
	r.grant(Terms{Holder: "wkr_" + rand.Text(), Downloads: append(hosts, registry), Roots: string(must(os.ReadFile(r.caFile)))})
}

func (r *rig) open(ctx context.Context, address string) io.ReadCloser {
	return must(r.transport().RoundTrip(must(http.NewRequestWithContext(ctx, http.MethodGet, address, nil)))).Body //nolint:bodyclose // The caller does.
}

func TestWhatIsUsedAgain(t *testing.T) {
	const longAgo = "Last-Modified: Mon, 01 Jan 2024 00:00:00 GMT"
	var header atomic.Value
	var sent atomic.Int64
	r := newCachingRig(t, func(w http.ResponseWriter, request *http.Request) {
		if name, value, ok := strings.Cut(header.Load().(string), ": "); ok {
			w.Header().Set(name, value)
		}
		if request.Header.Get("If-None-Match")+request.Header.Get("If-Modified-Since") != "" {
			w.WriteHeader(http.StatusNotModified)
			return
		}
		fmt.Fprint(w, "body ", sent.Add(1))
	})
	// Two requests make this many reach the host, and this many bodies leave it.
	for _, c := range []struct {
		path, header string
		asked, sent  int64
	}{
		{"/@acme/util/-/util-1.0.0-rc.1.tgz", "", 1, 1},
		{"/jest-snapshot/-/jest-snapshot-29.0.0.tgz", "Set-Cookie: visitor=1", 1, 1},
		{"/packages/ab/six-1.16.0-py3-none-any.whl.metadata", "", 1, 1},
		{"/example.com/m/@v/v1.6.0.zip", "", 1, 1},
		{"/example.com/m/@v/v1.6.0.mod", "", 1, 1},
		{"/crates/itoa/1.0.19/download", "", 1, 1},
		{"/org/parent/9/parent-9.pom.sha1", "", 1, 1},
		{"/blob/abc", "Cache-Control: max-age=31536000, immutable", 1, 1},
		{"/pad", `Etag: "1"`, 2, 1},
		{"/org/a/1.0-SNAPSHOT/a-1.0-SNAPSHOT.jar", longAgo, 2, 1},
		{"/org/b/1.0-SNAPSHOT/b-1.0-SNAPSHOT.jar", "", 2, 2},
		{"/org/a/maven-metadata.xml", "Last-Modified: " + time.Now().UTC().Format(http.TimeFormat), 2, 2},
		{"/simple/six/", "Cache-Control: max-age=600", 2, 2},
		{"/example.com/m/@v/list", "", 2, 2},
		{"/example.com/m/@v/master.info", "", 2, 2},
		{"/tool-2-latest.tar.gz", "", 2, 2},
		{"/named-1.zip", "Content-Type: application/json", 2, 2},
		{"/a-1.tgz", "Content-Type: text/html", 2, 2},
		{"/b-1.tgz", "Cache-Control: private", 2, 2},
		{"/c-1.tgz", "Cache-Control: no-store", 2, 2},
		{"/d-1.tgz", "Cache-Control: no-cache", 2, 2},
		{"/e-1.tgz", "Vary: *", 2, 2},
	} {
		header.Store(c.header)
		r.hits.Store(0)
		sent.Store(0)
		r.do("GET", registry+c.path, "")
		second := r.do("GET", registry+c.path, "")
		if r.hits.Load() != c.asked || !strings.Contains(second, fmt.Sprint("\nbody ", c.sent)) || strings.Contains(second, "visitor") {
			t.Errorf("%s with %q was asked for %d times, and then gave:\n%s", c.path, c.header, r.hits.Load(), second)
		}
	}
}

func TestAStoredArchiveServesEveryKindOfRequestUnderTheSameRules(t *testing.T) {
	r := newCachingRig(t, func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Etag", `"1"`)
		w.Header().Set("X-Github-Media-Type", "raw")
		http.ServeContent(w, request, "", time.Time{}, strings.NewReader("0123456789"))
	})
	r.want(r.do("GET", archive, "", "Range: bytes=0-1"), " 206 ", "\n01\n")
	r.want(r.do("HEAD", archive, ""), " 200 ")
	// This stores it. The answer is 304 or the whole archive, by whether that has arrived yet.
	r.do("GET", archive, "", `If-None-Match: "1"`)
	r.restart()
	r.asAnother()
	r.want(r.do("GET", archive, "", "Accept-Encoding: br", "Cache-Control: no-cache"), "Content-Length:[10]", "\n0123456789\n")
	r.want(fmt.Sprint(r.outside(), must(r.Audit(t.Context(), "", 0)).Items[3]), "[wkr_", r.lease.Holder, "pad-1.0.0.tgz download")
	if marked := must(r.Exposed(t.Context(), []string{r.lease.Holder})); len(marked) != 1 {
		t.Error("a stored answer of a code host left no mark")
	}
	r.want(r.do("GET", archive, "", "Range: bytes=2-4"), " 206 ", "\n234\n")
	r.want(r.do("HEAD", archive, ""), "Content-Length:[10]")
	r.want(r.do("GET", archive, "", `If-None-Match: "1"`), " 304 ")
	r.grant(Terms{Holder: "wkr_unlisted"})
	r.want(r.do("GET", archive, ""), "approval is pending")
	r.wantHits(3)
}

func TestNoJobChangesWhatAnotherGets(t *testing.T) {
	r := newCachingRig(t, func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Cache-Control", "max-age=31536000, immutable")
		fmt.Fprint(w, request.RequestURI, request.Header)
	})
	for i, header := range []string{"X-Forwarded-Host", "X-Host", "Accept", "User-Agent", "Cookie", "Authorization", "Referer", "Deploy-Token"} {
		for _, address := range []string{fmt.Sprintf("%s/pad-%d.tgz", registry, i), fmt.Sprintf("%s/index%d", registry, i)} {
			r.want(r.do("GET", address, "", header+": chosen"), " 200 ")
			r.want(r.do("GET", address+"?chosen", ""), " 200 ")
			if got := r.do("GET", address, ""); strings.Contains(got, "chosen") {
				t.Errorf("%s reached another request:\n%s", header, got)
			}
		}
	}
}

func TestWhatNeededAKeyIsNotShared(t *testing.T) {
	r := newCachingRig(t, func(w http.ResponseWriter, request *http.Request) {
		if request.Header.Get("Authorization")+request.Header.Get("Cookie")+request.Header.Get("X-Pass") == "" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		fmt.Fprint(w, "private code")
	}, credential(func(c *config.Credential) { c.URL, c.Allow = registry, []string{"GET /**"} }))
	r.want(r.do("GET", archive, ""), "private code")
	r.asAnother()
	for _, own := range []string{"Authorization: mine", "Cookie: mine", "X-Pass: mine"} {
		r.want(r.do("GET", archive, "", own), "private code")
		r.want(r.do("GET", archive, ""), " 401 ")
	}
}

func TestJobsThatAskAtOnceShareADownloadThatOutlivesTheFirst(t *testing.T) {
	half, rest := strings.Repeat("a", 64<<10), make(chan struct{})
	r := newCachingRig(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, half)
		w.(http.Flusher).Flush()
		<-rest
		fmt.Fprint(w, half)
	})
	first := r.open(t.Context(), archive)
	r.asAnother()
	second := r.open(t.Context(), archive)
	defer second.Close()
	first.Close()
	close(rest)
	if got := must(io.ReadAll(second)); string(got) != half+half {
		t.Errorf("got %d bytes", len(got))
	}
	r.want(r.do("GET", archive, ""), half+half)
	r.wantHits(1)
}

func TestAPartOrADamagedFileIsNeverServed(t *testing.T) {
	var cut atomic.Bool
	half := strings.Repeat("a", 64<<10)
	r := newCachingRig(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(2*len(half)))
		if fmt.Fprint(w, half); !cut.Swap(true) {
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		}
		fmt.Fprint(w, half)
	})
	if got := r.do("GET", archive, ""); strings.HasSuffix(got, "<nil>") {
		t.Error("a part looked whole")
	}
	r.want(r.do("GET", archive, ""), half+half)
	r.restart()
	check(os.Truncate(must(filepath.Glob(filepath.Join(r.options.StateDir, "packages", "*")))[0], 1000))
	r.want(r.do("GET", archive, ""), half+half)
	r.wantHits(3)
}

func TestTheCacheKeepsToItsSizeAndADownloadNeedsNoRoom(t *testing.T) {
	body := strings.Repeat(rand.Text(), 10_000)
	r := newCachingRig(t, func(w http.ResponseWriter, request *http.Request) {
		if fmt.Fprint(w, body); strings.Contains(request.URL.Path, "large") {
			fmt.Fprint(w, body, body, "end")
		}
	})
	get := func(names ...string) {
		for _, name := range names {
			r.want(r.do("GET", registry+"/"+name+"-1.tgz", ""), body)
			r.restart()
		}
	}
	get("a", "b", "c", "a", "d", "a")
	r.wantHits(4)
	get("b")
	r.wantHits(5)
	if got := r.do("GET", registry+"/large-1.tgz", ""); !strings.Contains(got, "\n"+body+body+body+"end\n") {
		t.Errorf("a file that outgrew the cache came as %d bytes", len(got))
	}
	dir := filepath.Join(r.options.StateDir, "packages")
	r.restart()
	check(os.RemoveAll(dir))
	check(os.WriteFile(dir, nil, 0o600))
	get("a")
}

func TestTheBrokerFollowsAnArchiveToItsPublicHome(t *testing.T) {
	const mirror = "http://mirror.example.com"
	var fetched atomic.Int64
	plain := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		host := map[string]string{"a": "files.example.com", "b": "10.0.0.7", "c": "rebound.example.com", "d": "api.example.com:443"}
		if request.Host == "mirror.example.com" {
			http.Redirect(w, request, "http://"+host[request.URL.Path[1:2]]+"/blob?signature="+rand.Text(), http.StatusFound)
			return
		}
		fmt.Fprint(w, "file ", fetched.Add(1), request.Header["Authorization"])
	}))
	defer plain.Close()
	r := newCachingRig(t, nil, func(o *Options) {
		o.Dial = func(context.Context, string, string) (net.Conn, error) {
			return net.Dial("tcp", plain.Listener.Addr().String())
		}
	})
	r.asAnother(mirror)
	r.want(r.do("GET", mirror+"/a-1.zip", ""), "\nfile 1")
	r.want(r.do("GET", mirror+"/a-1.zip", ""), "\nfile 1")
	r.want(r.do("GET", mirror+"/a-1.zip", "", "Authorization: mine"), "\nfile 2 []")
	for _, path := range []string{"/a", "/a-1.zip?to=elsewhere", "/a/Files.example.com/a-1.zip", "/b-1.zip", "/c-1.zip", "/d-1.zip"} {
		r.want(r.do("GET", mirror+path, ""), " 302 ", "/blob?signature=")
	}
	r.want(fmt.Sprint(must(r.Audit(t.Context(), "", 0)), r.outside()), "files.example.com:80 /blob redirect", "} []")
}
