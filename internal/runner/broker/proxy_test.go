package broker

import (
	"bufio"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"earshot/internal/config"
)

func TestInjectsByEitherRouteAndFollowsRotation(t *testing.T) {
	r := newRig(t, nil)
	for address, proto := range map[string]string{api: "HTTP/2.0", r.base(): "HTTP/1.1"} {
		r.secret.Store(rand.Text())
		r.want(r.do("GET", address+"/v1/charges?limit=3", "", "Authorization: Bearer "+r.lease.Placeholders["KEY"], "Range: bytes=0-3", "Cookie: a=b"), proto+" 200")
		got := r.last.Load()
		if got.Header.Get("Authorization") != "Bearer "+r.value() || got.RequestURI != "/v1/charges?limit=3" || got.Host != "api.example.com" || got.ProtoMajor != 2 {
			t.Errorf("upstream got %+v", got)
		}
		for _, name := range []string{"Range", "Cookie", "Proxy-Authorization"} {
			if got.Header[name] != nil {
				t.Errorf("%s reached the upstream", name)
			}
		}
	}
	r.do("GET", api+"/v1/charges", "", "Authorization: "+basic(r.lease.Placeholders["KEY"], ""))
	if user, _, _ := r.last.Load().BasicAuth(); user != r.value() {
		t.Error("the value was not put inside Basic authentication")
	}
	r.want(fmt.Sprint(must(r.Audit(t.Context(), "", 0)), must(r.Counts(t.Context()))), "allowed wkr_one KEY GET api.example.com:443 /v1/charges ", "allowed:3")
}

func TestRefusals(t *testing.T) {
	r := newRig(t, nil)
	other := must(r.Grant(t.Context(), Terms{Holder: "wkr_two", Credentials: []string{"KEY"}}))
	own := r.lease.Placeholders["KEY"]
	for _, c := range []struct{ method, path, body, header, want string }{
		{"DELETE", "/v1/customers", "", "A: b", "[credentials.KEY]\n" + `allow = ["GET /v1/charges", "GET /v1/charges/*", "POST /v1/search", "DELETE /v1/customers"]`},
		{"TRACE", "/v1/charges", "", "A: b", "No rule can"},
		{"GET", "/v1/charges/%2e%2e", "", "A: b", "ambiguous_path"},
		{"GET", "/v1/charges/../../v1/charges", "", "A: b", "ambiguous_path"},
		{"GET", "/v1/charges/a%2Fb", "", "A: b", "no_rule"},
		{"GET", "/v1/charges", "", "X-HTTP-Method-Override: DELETE", "[override]"},
		{"GET", "/v1/charges", "", "X_Original_URL: /admin", "[override]"},
		{"GET", "/v1/charges?a=1;%5Fmethod=DELETE", "", "A: b", "[override]"},
		{"POST", "/v1/search", "_method=DELETE", "Content-Type: application/x-www-form-urlencoded", "[override]"},
		{"GET", "/v1/charges", "", "Authorization: Bearer someone-elses", "foreign_key"},
		{"GET", "/v1/charges", "", "X-Api-Key: someone-elses", "foreign_key"},
		{"GET", "/v1/charges", "", "Authorization: Bearer " + other.Placeholders["KEY"], "foreign_key"},
		{"GET", "/v1/charges", "", "Authorization: " + basic(rand.Text(), own), "foreign_key"},
		{"GET", "/v1/charges?api_key=x", "", "A: b", "foreign_key"},
	} {
		for _, address := range []string{api, r.base()} {
			r.want(r.do(c.method, address+c.path, c.body, c.header), " 403 ", c.want)
		}
	}
	r.want(r.do("GET", api+"/v1/charges", "", "Host: other.example.com"), "host_mismatch")
	r.want(r.do("GET", api+":8443/v1/charges", ""), "approval is pending")
	renamed := r.transport()
	renamed.TLSClientConfig.ServerName = "other.example.com"
	if _, err := renamed.RoundTrip(must(http.NewRequest(http.MethodGet, api+"/v1/charges", nil))); err == nil { //nolint:bodyclose // There is none.
		t.Error("another TLS server name was accepted")
	}
	r.grant(Terms{Holder: worker})
	r.want(r.do("GET", api+"/v1/charges", "", "Authorization: Bearer "+own), `credentials = ["KEY"]`)
	r.wantHits(0)
}

func TestNothingIsSentWithoutAuditOrVerifiedTLS(t *testing.T) {
	r := newRig(t, nil)
	check(r.audit.Close())
	r.want(r.do("GET", api+"/v1/charges", ""), "no_audit")
	r.wantHits(0)
	r = newRig(t, nil, credential(func(c *config.Credential) { c.CAFile = "" }))
	r.want(r.do("GET", api+"/v1/charges", ""), " 502 ", "certificate")
	r.wantHits(0)
}

func TestEchoesAreScrubbed(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, r *http.Request) {
		key := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		w.Header().Set("Set-Cookie", "session=1")
		w.Header().Set("Echo", key)
		w.Header().Set("X-"+key, "1")
		var packed io.WriteCloser
		mode := filepath.Base(r.URL.Path)
		switch mode {
		case "gzip":
			packed = gzip.NewWriter(w)
		case "deflate":
			packed = zlib.NewWriter(w)
		case "raw":
			mode, packed = "deflate", must(flate.NewWriter(w, 1))
		case "br":
			w.Header().Set("Content-Encoding", mode)
		case "redirect":
			http.Redirect(w, r, "/v1/charges/next?key="+key, http.StatusFound)
		case "split":
			for _, letter := range key {
				fmt.Fprintf(w, "%c", letter)
				w.(http.Flusher).Flush()
			}
			w.Header().Set(http.TrailerPrefix+"Late", key)
		}
		if packed == nil {
			fmt.Fprint(w, "body ", key)
			return
		}
		w.Header().Set("Content-Encoding", mode)
		fmt.Fprint(packed, "body ", key)
		packed.Close()
	})
	for _, address := range []string{api, r.base()} {
		for _, mode := range []string{"plain", "gzip", "deflate", "raw", "split", "redirect"} {
			got := r.do("GET", address+"/v1/charges/"+mode, "")
			if r.want(got, "body [redacted:KEY]", "Echo:[[redacted:KEY]]"); strings.Contains(got, "Cookie") {
				t.Errorf("a cookie reached the client: %s", got)
			}
		}
		r.want(r.do("GET", address+"/v1/charges/split", ""), "Late:[[redacted:KEY]]")
		r.want(r.do("GET", address+"/v1/charges/br", ""), " 502 ")
	}
	r.want(r.do("GET", r.base()+"/v1/charges/redirect", ""), " 302 ", r.lease.Paths["KEY_URL"]+"/v1/charges/next")
	r.wantHits(17)
}

func TestStreamsAtOnceUntilRevoked(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "data: one\n\n")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	response := must(r.transport().RoundTrip(must(http.NewRequest(http.MethodGet, api+"/v1/charges", nil)))) //nolint:bodyclose // It is, below.
	defer response.Body.Close()
	must(io.ReadFull(response.Body, make([]byte, len("data: one\n\n"))))
	check(r.Revoke(t.Context(), worker))
	if _, err := io.ReadAll(response.Body); err == nil {
		t.Error("a stream that was cut looks whole")
	}
}

func TestAnAnswerMayBeginWhileTheRequestIsBeingSent(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		fmt.Fprintf(w, "got %s", must(io.ReadAll(r.Body)))
	})
	// The base URL is HTTP/1.1, whose server by default takes the body away at the first write.
	conn := must(net.Dial("tcp", r.info.Address))
	defer conn.Close()
	check(conn.SetDeadline(time.Now().Add(time.Minute)))
	answers := bufio.NewReader(conn)
	for range 2 {
		fmt.Fprintf(conn, "POST %s/v1/search HTTP/1.1\r\nHost: %s\r\nContent-Length: 9\r\n\r\nboth ", r.lease.Paths["KEY_URL"], r.info.Address)
		response := must(http.ReadResponse(answers, nil)) //nolint:bodyclose // The connection is closed.
		fmt.Fprint(conn, "ways")
		r.want(string(must(io.ReadAll(response.Body))), "got both ways")
	}
}

func TestSocketKeepsTheConnectionAfterAChallenge(t *testing.T) {
	r := newRig(t, nil)
	conn := must(net.Dial("unix", r.info.Socket))
	defer conn.Close()
	answers := bufio.NewReader(conn)
	fmt.Fprint(conn, "CONNECT api.example.com:443 HTTP/1.1\r\nHost: api.example.com:443\r\n\r\n")
	challenge := must(http.ReadResponse(answers, nil)) //nolint:bodyclose // The connection is closed.
	must(io.ReadAll(challenge.Body))
	fmt.Fprintf(conn, "CONNECT api.example.com:443 HTTP/1.1\r\nHost: api.example.com:443\r\nProxy-Authorization: %s\r\n\r\n", basic("earshot", r.lease.Key))
	r.want(challenge.Status+must(answers.ReadString('\n')), "407", "200 OK")
}

func TestTheProxysLoginMayComeAsAuthorization(t *testing.T) {
	r := newRig(t, nil)
	for key, status := range map[string]string{r.lease.Key: "200", "another": "407"} {
		conn := must(net.Dial("unix", r.info.Socket))
		fmt.Fprintf(conn, "CONNECT api.example.com:443 HTTP/1.1\r\nHost: api.example.com:443\r\nAuthorization: %s\r\n\r\n", basic("earshot", key))
		r.want(must(bufio.NewReader(conn).ReadString('\n')), status)
		conn.Close()
	}
}

func TestCurlAndPython(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "got ", r.Header.Get("Authorization")) })
	dir := t.TempDir()
	for _, address := range []string{api, "$KEY_URL"} {
		r.want(r.shell(dir, "curl", `env; curl -sv -H "Authorization: Bearer $KEY" `+address+`/v1/charges`), "got Bearer [redacted:KEY]", "KEY="+PlaceholderPrefix)
		r.want(r.shell(dir, "curl", `curl -si -X DELETE `+address+`/v1/customers`), " 403 ", `"DELETE /v1/customers"]`)
	}
	check(os.WriteFile(filepath.Join(dir, "get.py"), []byte(`import os, ssl, urllib.request as u
strict = ssl.create_default_context()
strict.verify_flags |= ssl.VERIFY_X509_STRICT
for base in "`+api+`", os.environ["KEY_URL"]:
    print(u.urlopen(u.Request(base + "/v1/charges", headers={"Authorization": "Bearer " + os.environ["KEY"]}), context=strict).read())
`), 0o600))
	r.want(r.shell(dir, "python3", "python3 get.py"), "got Bearer [redacted:KEY]", "exit: <nil>")
	r.wantHits(4)
}
