package fetch

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"earshot/internal/runner/broker"
)

const site = "http://docs.example.com"

func TestWhatAWorkerIsShown(t *testing.T) {
	// This plays the broker, every site behind it, and the Worker's own server.
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		send := func(kind, body string) { w.Header().Set("Content-Type", kind); fmt.Fprint(w, body) }
		if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
			return
		}
		switch r.URL.Path {
		case "/a/page":
			send("text/html", `<title>Guide</title><a href="next">Next</a>`)
		case "/json":
			send("application/json", `{"a": "<b>"}`)
		case "/latin":
			send("text/plain; charset=iso-8859-1", "Gr\xfc\xdfe")
		case "/meta":
			send("text/html", "<meta charset=gb2312>\xc4\xe3\xba\xc3")
		case "/utf16":
			send("text/plain", "\xff\xfeh\x00e\x00l\x00l\x00o\x00")
		case "/long":
			send("text/plain", strings.Repeat("a", 2001)+strings.Repeat("é", maxBody/2))
		case "/picture":
			send("text/html", "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR\x00\x00\x00\x01")
		case "/app":
			send("text/html", `<div id="root"></div><script src="app.js"></script>`)
		case "/loop":
			http.Redirect(w, r, "/loop", http.StatusFound)
		case "/denied", "":
			w.Header().Set(broker.RefusalHeader, "denied")
			http.Error(w, "An approver denied this.", http.StatusForbidden)
		default:
			http.NotFound(w, r)
		}
	}))
	defer proxy.Close()
	for address, want := range map[string]string{
		site + "/?to=/a/page":                      "Redirected to " + site + "/a/page\nTitle: Guide\n\n[Next](" + site + "/a/next)<nil>",
		site + "/json":                             `{"a": "<b>"}<nil>`,
		site + "/latin":                            "Grüße",
		site + "/meta":                             "你好",
		site + "/utf16":                            "hello<nil>",
		site + "/long":                             "it all.\n" + strings.Repeat("a", 2001) + "é",
		site + "/picture":                          "no text, but text/html of 20 bytes",
		site + "/app":                              "a script may draw it",
		site + "/loop":                             "more than 10 times",
		site + "/gone":                             "404 Not Found. Check the URL",
		site + "/denied":                           "An approver denied this.",
		"https://docs.example.com/":                "An approver denied this.",
		site + "/?to=" + proxy.URL + "/json":       "not a public address",
		site + "/?to=ftp://docs.example.com/":      "not followed",
		proxy.URL + "/?to=" + proxy.URL + "/latin": "Grüße",
		"docs.example.com":                         "must begin with http",
		"http://sam:word@docs.example.com/":        "holds a login",
	} {
		text, err := page(t.Context(), proxy.URL, address)
		if got := text + fmt.Sprint(err); !strings.Contains(got, want) {
			t.Errorf("%s gives %.300q", address, got)
		}
	}
}

func TestAFetchOutlastsAnApprovalAndARestartButNotAFailingHost(t *testing.T) {
	var tries atomic.Int64
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch n := tries.Add(1); {
		case r.URL.Path == "/failing":
			w.Header().Set(broker.RefusalHeader, "failed")
		case n <= maxTries:
			w.Header().Set(broker.RefusalHeader, "approval_pending")
		case n <= 2*maxTries:
			panic(http.ErrAbortHandler)
		}
		fmt.Fprint(w, "words")
	}))
	defer proxy.Close()
	c, _ := newClient(proxy.URL)
	target, _ := url.Parse(site)
	if a, err := c.get(t.Context(), target); err != nil || string(a.body) != "words" {
		t.Errorf("got %q: %v", a.body, err)
	}
	tries.Store(0)
	if _, err := c.get(t.Context(), target.ResolveReference(&url.URL{Path: "/failing"})); err == nil || tries.Load() != maxTries {
		t.Errorf("after %d tries: %v", tries.Load(), err)
	}
}
