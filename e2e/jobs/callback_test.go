package jobs

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"earshot/e2e/rig"
	"earshot/internal/datadir"
	"earshot/internal/hub/api"
)

type delivery struct {
	path   string
	header http.Header
	body   []byte
	status int
}

// A receiver records callbacks, and answers each with its present status.
type receiver struct {
	*httptest.Server
	status atomic.Int32

	mu  sync.Mutex
	got []delivery
}

func newReceiver(t *testing.T, status int32) *receiver {
	r := &receiver{}
	r.status.Store(status)
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		d := delivery{path: req.URL.Path, header: req.Header, status: int(r.status.Load())}
		d.body, _ = io.ReadAll(req.Body)
		r.mu.Lock()
		r.got = append(r.got, d)
		r.mu.Unlock()
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(d.status)
	}))
	t.Cleanup(r.Close)
	return r
}

// await returns every delivery, once one has been answered with a status.
func (r *receiver) await(t *testing.T, status int) (got []delivery) {
	t.Helper()
	rig.Eventually(t, "a callback", func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		got = slices.Clone(r.got)
		return slices.ContainsFunc(got, func(d delivery) bool { return d.status == status })
	})
	return got
}

func verify(t *testing.T, secret string, d delivery) (payload map[string]any) {
	t.Helper()
	verifier, err := webhooks.NewWebhook(secret)
	if err == nil {
		err = verifier.Verify(d.body, d.header)
	}
	if err == nil {
		err = json.Unmarshal(d.body, &payload)
	}
	if err != nil {
		t.Fatalf("%v: %s", err, d.body)
	}
	return payload
}

func TestACallbackIsSignedAndRetriedAcrossARestart(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, rig.Options{})
	r := newReceiver(t, http.StatusTemporaryRedirect)
	id := w.StartJob("echo broken; exit 2", "callback_url", r.URL+"/ended")
	r.await(t, http.StatusTemporaryRedirect)
	w.Process.Kill()
	r.status.Store(http.StatusNoContent)
	w.Up()

	secret, err := datadir.Dir(w.Data).Read(datadir.CallbackSecret)
	if err != nil {
		t.Fatal(err)
	}
	got := r.await(t, http.StatusNoContent)
	for _, d := range got {
		payload := verify(t, secret, d)
		if d.path != "/ended" || d.header.Get("webhook-id") != got[0].header.Get("webhook-id") {
			t.Errorf("one try went to %s as %s", d.path, d.header.Get("webhook-id"))
		}
		if payload["job_id"] != id || payload["type"] != "job_failed" || payload["status"] != "failed" || payload["exit_code"] != 2.0 {
			t.Errorf("the payload is %s", d.body)
		}
	}
}

func TestAConfiguredSecretSignsAndGoneEndsTheRetries(t *testing.T) {
	t.Parallel()
	secret := "whsec_" + base64.StdEncoding.EncodeToString([]byte(rand.Text()))
	w := rig.Start(t, rig.Options{Config: "[callbacks]\nsecret = \"env:SIGNING\"", Env: []string{"SIGNING=" + secret}})
	r := newReceiver(t, http.StatusGone)
	id := w.StartJob("true", "callback_url", r.URL+"/private-path")
	if payload := verify(t, secret, r.await(t, http.StatusGone)[0]); payload["type"] != "job_done" {
		t.Errorf("the payload is %v", payload)
	}
	rig.Eventually(t, "the owner to be told", func() bool {
		for _, alert := range rig.Get[api.Status](w.API, "/status").Alerts {
			if strings.Contains(alert.Text, id) {
				return strings.Contains(alert.Text, "410") && !strings.Contains(alert.Text, "private-path")
			}
		}
		return false
	})
}
