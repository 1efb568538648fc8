package broker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"earshot/internal/config"
	"earshot/internal/link"
)

func TestLateApprovalIsExactStoredAndUsedOnce(t *testing.T) {
	r := newRig(t, func(w http.ResponseWriter, r *http.Request) { must(io.Copy(w, r.Body)) })
	refund := func(body string) string { return r.do("POST", api+"/v1/refunds", body) }
	for _, body := range []string{"amount=1", "amount=1", "amount=2"} {
		r.want(refund(body), "approval is pending")
	}
	r.restart()
	asks := r.asks()
	if len(asks) != 2 || asks[0].Group != asks[1].Group {
		t.Fatalf("asks: %+v", asks)
	}
	r.want(asks[0].Line, worker, "KEY", "POST "+api+"/v1/refunds", "amount=1")
	r.want(fmt.Sprint(r.Answer(t.Context(), asks[0].Fingerprint, true, link.Always)), "only once")
	r.want(fmt.Sprint(r.Answer(t.Context(), "made-up", true, link.Once)), ErrNoAsk.Error())
	r.want(fmt.Sprint(r.Answer(t.Context(), asks[0].Fingerprint, true, link.Once)), "true <nil>")
	r.want(fmt.Sprint(r.Answer(t.Context(), asks[0].Fingerprint, false, link.Once)), ErrAnswered.Error())
	r.restart()
	r.want(refund("amount=2"), "approval is pending")
	r.want(refund("amount=1"), " 200 ", "amount=1")
	r.want(refund("amount=1"), "approval is pending")
	must(r.Answer(t.Context(), asks[0].Fingerprint, true, link.Once))
	r.want(refund("amount=1"), "approval is pending")
	must(r.Answer(t.Context(), asks[1].Fingerprint, false, link.Once))
	r.want(refund("amount=2"), "[denied]")

	must(r.Answer(t.Context(), r.asks()[0].Fingerprint, true, link.Once))
	check(r.update(func(s *state) error { s.Asks[len(s.Asks)-1].Expires = fromNow(-time.Second); return nil }))
	r.want(refund("amount=1"), "approval is pending")
	r.wantHits(1)
}

func TestHeldRequestGoesOnWhenApprovedOverTheControlSocket(t *testing.T) {
	r := newRig(t, nil, func(o *Options) { o.Hold = time.Hour })
	dir := must(os.MkdirTemp("", "control"))
	defer os.RemoveAll(dir)
	socket, token := filepath.Join(dir, "s"), strings.Repeat("t", 20)
	listener := must(ListenSocket(socket))
	go func() { check(ServeControl(t.Context(), listener, r.Broker, token)) }()
	r.want(fmt.Sprint(NewClient(socket, "wrong").Describe(t.Context())), "refused this control token")
	client := NewClient(socket, token)
	if _, err := client.Renew(t.Context(), "nobody"); !errors.Is(err, ErrNoLease) {
		t.Errorf("renew: %v", err)
	}
	transport := NewTransport(client, Terms{Holder: "model", Credentials: []string{"KEY"}})
	before, done := must(client.Watch(t.Context(), "")), make(chan string)
	go func() {
		response := must(transport.RoundTrip(must(http.NewRequest(http.MethodPost, api+"/v1/refunds", nil)))) //nolint:bodyclose // It is, below.
		response.Body.Close()
		done <- response.Status
	}()
	ask := must(client.Watch(t.Context(), before.Version)).Asks[0]
	r.want(fmt.Sprint(client.Answer(t.Context(), ask.Fingerprint, true, "")), "false <nil>")
	r.want(<-done, "200")
	r.want(fmt.Sprint(must(client.Audit(t.Context(), "", 0)), must(client.Counts(t.Context()))), "allowed:1 approved:1 asked:1")
}

func TestLeaseLife(t *testing.T) {
	r := newRig(t, nil)
	address := r.base() + "/v1/charges"
	r.restart()
	r.want(r.do("GET", address, ""), " 200 ")
	check(r.update(func(s *state) error { s.Leases[worker].Expires = fromNow(-time.Hour); return nil }))
	r.restart()
	r.want(r.do("GET", address, ""), "no_lease")
	must(r.Renew(t.Context(), worker))
	r.want(r.do("GET", address, ""), " 200 ")
	stored := string(must(os.ReadFile(r.statePath())))
	if r.want(stored); strings.Contains(stored, r.lease.Key) || strings.Contains(stored, PlaceholderPrefix) {
		t.Error("the state holds a lease's key")
	}
	r.want(fmt.Sprint(Open(r.options)), "another broker")
	r.want(fmt.Sprint(r.Grant(t.Context(), Terms{Holder: worker, Credentials: []string{"NONE"}})), "[credentials.NONE]")

	check(r.MarkOutside(t.Context(), worker))
	r.want(r.do("GET", address, ""), "approval is pending")
	check(r.Revoke(t.Context(), worker))
	r.want(r.do("GET", address, "")+fmt.Sprint("asks", r.asks()), "no_lease", "asks[]")
	r.grant(Terms{Holder: worker, Credentials: []string{"KEY"}})
	r.want(r.do("GET", address, ""), "no_lease")
	r.want(r.do("GET", api+"/v1/charges", ""), "approval is pending")
}

func TestUnlistedHostScopes(t *testing.T) {
	const host = "https://docs.example.com/"
	r := newRig(t, nil)
	approve := func(scope link.Scope) {
		r.want(r.do("GET", host, ""), "approval is pending")
		must(r.Answer(t.Context(), r.asks()[0].Fingerprint, true, scope))
		r.want(r.do("GET", host, ""), " 200 ")
	}
	approve(link.Once)
	approve(link.ForWorker)
	r.want(r.do("GET", host, "")+r.dialed.Load().(string), " 200 ", "203.0.113.7:443")
	r.grant(Terms{Holder: "wkr_two"})
	approve(link.Always)
	r.restart()
	r.grant(Terms{Holder: "wkr_three"})
	r.want(r.do("GET", host, ""), " 200 ")
	check(r.ForgetHost(t.Context(), "docs.example.com"))
	r.want(r.do("GET", host, ""), "approval is pending")
}

func TestOnlyAQuestionAboutAHostAsksForTheWholeTask(t *testing.T) {
	r := newRig(t, nil)
	r.grantDownloads(registry)
	for i, c := range []struct {
		method, address string
		scope           link.Scope
	}{
		{"GET", "https://docs.example.com/", link.ForWorker}, {"GET", "http://docs.example.com/a", link.ForWorker},
		{"POST", "http://docs.example.com/a", ""}, {"PUT", registry + "/pkg", ""}, {"POST", api + "/v1/refunds", ""},
	} {
		r.want(r.do(c.method, c.address, ""), "approval is pending")
		if ask := r.asks()[i]; ask.Scope != c.scope || strings.Contains(ask.Line, "rest of its task") != (c.scope != "") {
			t.Errorf("%s %s asks %+v", c.method, c.address, ask)
		}
	}
	must(r.Answer(t.Context(), r.asks()[0].Fingerprint, true, link.ForWorker))
	r.restart()
	r.grantDownloads(registry)
	r.want(r.do("GET", "https://docs.example.com/", ""), " 200 ")
	check(r.Revoke(t.Context(), worker))
	r.grantDownloads(registry)
	r.want(r.do("GET", "https://docs.example.com/", ""), "approval is pending")
}

func TestPrivateAddressesCannotBeApproved(t *testing.T) {
	r := newRig(t, nil)
	for _, scheme := range []string{"http://", "https://"} {
		r.want(r.do("GET", scheme+r.upstream.Listener.Addr().String(), ""), "not a public address")
		r.want(r.do("GET", scheme+"rebound.example.com", ""), "approval is pending")
		must(r.Answer(t.Context(), r.asks()[0].Fingerprint, true, link.Always))
		r.want(r.do("GET", scheme+"rebound.example.com", ""), "not a public address")
	}
	if dialed := r.dialed.Load(); dialed != nil {
		t.Errorf("dialed %v", dialed)
	}
}

func TestDownloadsAndTheUsersOwnProxy(t *testing.T) {
	var r *rig
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Header.Get("Proxy-Authorization") != basic("me", "pw") {
			w.WriteHeader(http.StatusProxyAuthRequired)
		} else if request.Method != http.MethodConnect {
			fmt.Fprint(w, "proxied ", request.URL)
		} else {
			near, _, _ := w.(http.Hijacker).Hijack()
			far := must(net.Dial("tcp", r.upstream.Listener.Addr().String()))
			fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
			go func() { _, _ = io.Copy(near, far); near.Close() }()
			_, _ = io.Copy(far, near)
			far.Close()
		}
	}))
	defer proxy.Close()
	own := proxy.Listener.Addr().String()
	r = newRig(t, nil, func(o *Options) {
		o.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: own, User: url.UserPassword("me", "pw")})
		o.Dial = func(_ context.Context, _, address string) (net.Conn, error) {
			if address != own {
				return nil, errors.New("went around the proxy")
			}
			return net.Dial("tcp", own)
		}
	})
	r.grant(Terms{Holder: worker, Credentials: []string{"KEY"}, Downloads: []string{"npm.example.com", "http://pip.example.com/simple"},
		Roots: string(must(os.ReadFile(r.caFile))), Named: []string{"named.example.com"}})
	r.want(r.do("GET", api+"/v1/charges", ""), " 200 ")
	r.want(r.do("GET", "https://npm.example.com/left-pad", ""), " 200 ")
	r.want(r.do("GET", "http://pip.example.com/simple/six", ""), "proxied http://pip.example.com/simple/six")
	r.want(r.do("PUT", "http://pip.example.com/upload", "x"), "approval is pending")
	r.want(r.do("PUT", "https://named.example.com/upload", "x"), " 200 ")
	fronted := r.transport()
	fronted.TLSClientConfig.ServerName = "other.example.com"
	for _, address := range []string{"https://npm.example.com/", "https://named.example.com/"} {
		r.want(fmt.Sprint(fronted.RoundTrip(must(http.NewRequest(http.MethodGet, address, nil)))), "<nil> ") //nolint:bodyclose // There is none.
	}
	r.wantHits(3)
}

func TestAnApproverIsToldWhenARequestIsShownInPart(t *testing.T) {
	r := newRig(t, nil)
	long := strings.Repeat("x", maxShownBody)
	for i, c := range []struct {
		name, query, body string
		inPart            bool
	}{
		{"a short body", "", "charge=1&amount=9", false},
		{"a body that just fits", "", long[9:] + "&amount=9", false},
		{"padding", "", "charge=1" + strings.Repeat(" ", 100_000) + "&amount=9", false},
		{"a long body", "", long + "&amount=9", true},
		{"a long query", "?note=" + long + "&amount=9", "", true},
		{"a mask over other fields", "", "NOTE_TOKEN=abcd1234efgh&amount=9", true},
	} {
		r.want(r.do("POST", api+"/v1/refunds"+c.query, c.body), "approval is pending")
		line := r.asks()[i].Line
		if strings.HasPrefix(line, shownInPart) != c.inPart || !c.inPart && !strings.HasSuffix(line, "&amount=9") {
			t.Errorf("%s is shown as %q", c.name, line)
		}
	}
}

func TestAnApprovalShowsAndBindsHeaders(t *testing.T) {
	r := newRig(t, nil)
	refund := func(headers ...string) string { return r.do("POST", api+"/v1/refunds", "amount=1", headers...) }
	r.want(refund("Stripe-Account: acct_1", "Idempotency-Key: a"), "approval is pending", `/v1/refunds [Stripe-Account: "acct_1"] with 8 bytes`)
	must(r.Answer(t.Context(), r.asks()[0].Fingerprint, true, link.Once))
	for _, other := range [][]string{
		nil, {"Stripe-Account: acct_2"}, {"Stripe-Account: acct_1", "Stripe-Account: acct_2"},
		{"Stripe-Account: acct_1", "Content-Type: application/json"},
	} {
		r.want(refund(other...), "approval is pending")
	}
	r.want(refund("A-Note: "+strings.Repeat("x", maxShownHeaders), "Stripe-Account: acct_1"), shownInPart, "amount=1")
	r.want(refund("Stripe-Account: acct_1", "Idempotency-Key: b", "User-Agent: another"), " 200 ")
	r.wantHits(1)
	r.want(r.do("POST", "http://docs.example.com/", "", "X-HTTP-Method-Override: DELETE"), "approval is pending", `Override: "DELETE"`)
}

func TestACredentialWithNoValueIsLoggedAsRefused(t *testing.T) {
	unset := func(o *Options) {
		o.Resolve = func(context.Context, string) (string, error) { return "", errors.New("it is not set") }
	}
	decisions := func(r *rig) (all []string) {
		for _, line := range must(r.Audit(t.Context(), "", 0)).Items {
			all = append(all, strings.TrimSpace(line.Decision+" "+line.Reason))
		}
		return all
	}
	r := newRig(t, nil, unset)
	r.want(r.do("GET", api+"/v1/charges", ""), " 502 ", "nothing was sent")
	r.want(r.do("POST", api+"/v1/refunds", "amount=1"), " 502 ", "nothing was sent")
	r.want(fmt.Sprint(decisions(r), r.asks()), "[refused no_value refused no_value] []")
	r.wantHits(0)

	r = newRig(t, nil, unset, credential(func(c *config.Credential) { c.Value = "op://vault/item/field" }))
	r.want(r.do("POST", api+"/v1/refunds", "amount=1"), "approval is pending")
	must(r.Answer(t.Context(), r.asks()[0].Fingerprint, true, link.Once))
	r.want(r.do("POST", api+"/v1/refunds", "amount=1"), " 502 ", "nothing was sent")
	r.want(fmt.Sprint(decisions(r)), "[asked refused approval_pending approved once refused no_value]")
	r.wantHits(0)
}
