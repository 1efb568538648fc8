package broker

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/iotest"

	"earshot/internal/config"
)

// echoURL repeats the request's URL wherever a service might.
func echoURL(w http.ResponseWriter, r *http.Request) {
	if strings.HasSuffix(r.URL.Path, "/moved") {
		http.Redirect(w, r, strings.Replace(r.RequestURI, "/moved", "/here", 1), http.StatusFound)
		return
	}
	w.Header().Set("Echo", r.RequestURI)
	fmt.Fprint(w, "no such page: ", r.RequestURI)
}

// wantNoValueKept checks all that the broker tells a runner.
func (r *rig) wantNoValueKept() {
	r.tb.Helper()
	r.want(fmt.Sprint(must(r.Audit(r.tb.Context(), "", 0)), r.asks(), r.info.Credentials, r.lease.Env("", "")))
}

func TestAKeyInTheQuery(t *testing.T) {
	r := newRig(t, echoURL, credential(func(c *config.Credential) { c.Query = "api_key" }))
	r.secret.Store(rand.Text() + "+/&= " + rand.Text())
	own := r.lease.Placeholders["KEY"]
	for _, base := range []string{api, r.base()} {
		for _, query := range []string{"q=a%20b", "api_key=" + own + "&q=a%20b", "q=a%20b&api_key=", "q=a%20b&api_key=[redacted:KEY]"} {
			r.want(r.do("GET", base+"/v1/charges?"+query, ""), "/v1/charges?q=a%20b&api_key=[redacted:KEY]")
			if got := r.last.Load(); got.URL.RawQuery != "q=a%20b&api_key="+url.QueryEscape(r.value()) || got.Header["Authorization"] != nil {
				t.Errorf("the service got %s with %v", got.URL, got.Header)
			}
		}
		r.want(r.do("GET", base+"/v1/charges/moved", ""), "/v1/charges/here?api_key="+own)
		r.want(r.do("POST", base+"/v1/refunds?api_key="+own, "1"), "approval is pending", "/v1/refunds with 1 bytes")
		r.want(r.do("GET", base+"/v1/charges?api_key=someone-elses", ""), "foreign_key", "the query parameter api_key")
		r.want(r.do("GET", base+"/v1/charges", "", "Authorization: Bearer "+own), "[placeholder]", "the query parameter api_key")
	}
	r.wantHits(10)
	r.upstream.Close()
	r.want(r.do("GET", api+"/v1/charges", ""), " 502 ")
	r.wantNoValueKept()
	r.secret.Store("q7")
	if got := r.do("GET", api+"/v1/charges", ""); !strings.Contains(got, "too few to mask") {
		t.Errorf("a short key gives %s", got)
	}
}

func TestAKeyInThePath(t *testing.T) {
	r := newRig(t, echoURL, credential(func(c *config.Credential) { c.URL = api + "/api/bot{{value}}" }), func(o *Options) {
		other := o.Credentials["KEY"]
		other.Allow = nil
		o.Credentials["ANOTHER"] = other
	})
	r.grant(Terms{Holder: worker, Credentials: []string{"ANOTHER", "KEY"}})
	r.secret.Store("123:" + rand.Text() + "?" + rand.Text())
	own := r.lease.Placeholders["KEY"]
	for _, base := range []string{api + "/api/bot" + own, r.base(), r.base() + "/bot" + own, r.base() + "/api/bot" + own} {
		r.want(r.do("GET", base+"/v1/charges/%7B%7Bvalue%7D%7D?a=1", ""), "/api/bot[redacted:KEY]/v1/charges/%7B%7Bvalue%7D%7D?a=1")
		if got := r.last.Load(); got.URL.Path != "/api/bot"+r.value()+"/v1/charges/{{value}}" {
			t.Errorf("the service got %s", got.URL)
		}
		r.want(r.do("POST", base+"/v1/refunds", ""), "approval is pending", "/api/bot{{value}}/v1/refunds")
		r.want(r.do("DELETE", base+"/v1/charges", ""), `"DELETE /v1/charges"]`)
		r.want(r.do("GET", base+"/v1/charges/"+own, ""), "[placeholder]", "/api/bot{{value}}")
	}
	r.want(r.do("GET", api+"/api/botsomeone-elses/v1/charges", ""), "no_rule")
	r.want(r.do("GET", api+"/api/bot"+r.lease.Placeholders["ANOTHER"]+"/v1/charges", ""), "ANOTHER does not allow")
	r.wantHits(4)
	r.want(r.do("GET", api+"/api/bot"+own+"/v1/charges/moved", ""), "Location:[/api/bot"+own+"/v1/charges/here]")
	r.want(r.do("GET", r.base()+"/v1/charges/moved", ""), "Location:["+r.lease.Paths["KEY_URL"]+"/v1/charges/here]")
	r.want(fmt.Sprint(must(r.Audit(t.Context(), "", 0))), "/api/bot{{value}}/v1/charges/moved")
	r.wantNoValueKept()
}

func TestAPlaceholderIsNeverSentOn(t *testing.T) {
	r := newRig(t, nil, credential(func(c *config.Credential) { c.Allow = []string{"* /**"} }))
	r.grant(Terms{Holder: worker, Credentials: []string{"KEY"}, Downloads: []string{registry}, Hosts: []string{"docs.example.com:80"}})
	own := r.lease.Placeholders["KEY"]
	for _, c := range []struct{ path, body, header, where string }{
		{"/geo?key=" + own, "", "A: b", "the query"},
		{"/geo?%zz&key=" + strings.ReplaceAll(own, "_", "%5F"), "", "A: b", "the query"},
		{"/bot" + own + "/me", "", "A: b", "the path"},
		{"/", "", "X-Token: " + own, "the header X-Token"},
		{"/", "", "X-Token: " + basic("me", own), "the header X-Token"},
		{"/", "", "Cookie: key=" + own, "the header Cookie"},
		{"/", "api_key=" + own, "Content-Type: application/x-www-form-urlencoded", "the body"},
		{"/", `{"auth":{"key":"` + own + `"}}`, "Content-Type: application/json", "the body"},
		{"/", `{"model":"m","api_key":"` + own + `"}`, "Content-Type: application/json", "the body"},
		{"/", "<key>" + own + "</key>", "Content-Type: text/xml", "the body"},
	} {
		for base, fix := range map[string]string{api: `query = "key"`, r.base(): "the Authorization header", registry: "$NAME_URL", "http://docs.example.com": "$NAME_URL"} {
			r.want(r.do("POST", base+c.path, c.body, c.header), "[placeholder]", "a placeholder in "+c.where, fix)
		}
	}
	r.want(r.do("GET", registry, "", "Authorization: Bearer "+own), "[placeholder]")
	r.want(r.do("GET", "https://"+own+".example.com", ""), "the host's name")
	r.want(fmt.Sprint(r.asks()), "[]")
	r.wantHits(0)

	r.want(r.do("POST", api+"/v1/messages", `{"model":"m","messages":[{"role":"user","content":"`+own+`"}]}`, "Content-Type: application/json"), " 200 ")
	r.want(r.do("GET", api+"/next", "", "Referer: "+api+"/?key="+own), " 200 ")
	if referer := r.last.Load().Referer(); referer != "" {
		t.Errorf("the service got the referrer %s", referer)
	}
}

func TestAStreamIsCutOffAtAPlaceholder(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, request *http.Request) {
		if body, _ := io.ReadAll(request.Body); wholePlaceholder().Match(body) {
			t.Errorf("the service got %s", body)
		}
	})
	body := iotest.OneByteReader(strings.NewReader("key: " + r.lease.Placeholders["KEY"]))
	response := must(r.transport().RoundTrip(must(http.NewRequest(http.MethodPost, api+"/v1/search", body)))) //nolint:bodyclose // It is, below.
	defer response.Body.Close()
	r.want(string(must(io.ReadAll(response.Body))), "a placeholder in the body")
}
