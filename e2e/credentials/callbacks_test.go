package credentials

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"earshot/e2e/rig"
	"earshot/internal/hub/api"
	"earshot/internal/hub/approvals"
	"earshot/internal/record"
)

// A postbox takes callbacks, as their receiver or as the proxy to every other host.
type postbox struct {
	*httptest.Server
	mu  sync.Mutex
	got []string
}

func newPostbox(t *testing.T) *postbox {
	p := &postbox{}
	p.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		p.mu.Lock()
		defer p.mu.Unlock()
		// The first try to each address is sent elsewhere.
		again := slices.ContainsFunc(p.got, func(seen string) bool { return strings.HasPrefix(seen, r.Host+r.URL.Path) })
		p.got = append(p.got, fmt.Sprintf("%s%s signed=%t %s", r.Host, r.URL.Path, r.Header.Get("Webhook-Signature") != "", body))
		if !again {
			http.Redirect(w, r, "/redirected", http.StatusTemporaryRedirect)
		}
	}))
	t.Cleanup(p.Close)
	return p
}

func (p *postbox) count(phrase string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return strings.Count(strings.Join(p.got, "\n"), phrase)
}

func TestATokensCallbackGoesOnlyWhereItsJobCould(t *testing.T) {
	eachSandbox(t, func(t *testing.T, top string) {
		listed, unlisted, proxy := newPostbox(t), newPostbox(t), newPostbox(t)
		// Addresses kept for documentation count as public, and need no look-up.
		const allowed, approved, denied = "203.0.113.1", "203.0.113.2", "203.0.113.3"
		w := rig.Start(t, rig.Options{
			Top: top, Env: []string{"HTTP_PROXY=" + proxy.URL, "HTTPS_PROXY=" + proxy.URL},
			Config: fmt.Sprintf("[workspace]\nservices = { receiver = %q }\n[runner]\nhosts = ['%s:80']", listed.Listener.Addr(), allowed),
		})
		editor := jobsToken(w, "editor")
		for _, target := range []string{unlisted.URL, strings.Replace(unlisted.URL, "127.0.0.1", "LOCALHOST.", 1), strings.Replace(unlisted.URL, "127.0.0.1", "127.1", 1)} {
			answer := editor.Expect(http.StatusUnprocessableEntity, http.MethodPost, "/jobs", rig.Args{"command": "true", "callback_url": target}, "Idempotency-Key", "k")
			wantAll(t, answer.Field("detail"), "services = {")
		}
		if jobs := rig.List[record.Job](w.API, "/jobs"); len(jobs) > 0 {
			t.Errorf("a refused job was stored: %+v", jobs)
		}

		editor.StartJob("true", "callback_url", listed.URL+"/end")
		editor.StartJob("true", "callback_url", "http://"+allowed+"/end")
		yes, no := editor.StartJob("true", "callback_url", "http://"+approved+"/end"), editor.StartJob("true", "callback_url", "https://"+denied+"/end")
		var asked []approvals.Approval
		rig.Eventually(t, "two questions and two callbacks", func() bool {
			asked = rig.List[approvals.Approval](w.API, "/approvals")
			return len(asked) == 2 && listed.count("/end signed=true") == 2 && proxy.count(allowed+"/end signed=true") == 2
		})
		if proxy.count(approved) > 0 {
			t.Error("a callback left before its approval")
		}
		w.Restart()
		for _, a := range asked {
			w.MustRun(map[string]string{yes: "approve", no: "deny"}[a.JobID], a.ID)
		}
		rig.Eventually(t, "the approved callback with its retry, and word of the denied one", func() bool {
			alerts := fmt.Sprint(rig.Get[api.Status](w.API, "/status").Alerts)
			return proxy.count(approved+"/end signed=true") == 2 && strings.Contains(alerts, no+" could not be sent by callback: an approver denied it")
		})
		if unlisted.count("signed")+proxy.count(denied)+proxy.count("/redirected")+listed.count("/redirected") > 0 {
			t.Error("a callback went where it may not")
		}
	})
}
