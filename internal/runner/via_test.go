package runner_test

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"earshot/internal/link"
)

func TestAModelCallReachesOnlyWhatTheRunnerLends(t *testing.T) {
	t.Setenv("VIA_TEST_KEY", madeUpKey)
	var reached atomic.Int32
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reached.Add(1)
		fmt.Fprint(w, r.Header.Get("Authorization") == "Bearer "+madeUpKey, r.Header.Get("Authorization"))
	})
	provider, shop := httptest.NewServer(echo), httptest.NewServer(echo)
	defer provider.Close()
	defer shop.Close()
	r := newRig(t, t.TempDir(), fmt.Sprintf(`
providers.lent.credential = "MODEL"
credentials.MODEL = { value = "env:VIA_TEST_KEY", preset = "openai", url = "%[1]s/v1" }
credentials.ADMIN = { value = "env:VIA_TEST_KEY", url = "%[1]s/v1", allow = ["POST /**"] }
credentials.SHOP = { value = "env:VIA_TEST_KEY", url = "%[2]s", allow = ["POST /**"] }`, provider.URL, shop.URL))
	call := func(name, url string) string {
		id := rand.Text()
		if err := r.StartModelCall(t.Context(), link.ModelCall{ID: id, Provider: name, URL: url}); err != nil {
			return err.Error()
		}
		defer func() { check(t, r.EndModelCall(t.Context(), id)) }()
		for {
			part, err := r.ReadModelCall(t.Context(), link.ModelRead{ID: id, Gather: time.Second})
			if check(t, err); part.Last {
				return string(part.Data) + part.Refused + part.Broken
			}
		}
	}
	contains(t, call("SHOP", shop.URL+"/charges"), "no credential for this provider")
	for _, url := range []string{shop.URL + "/v1/responses", provider.URL + "/v1x", provider.URL + "@" + strings.TrimPrefix(shop.URL, "http://") + "/v1/responses"} {
		contains(t, call("lent", url), "is for "+provider.URL)
	}
	for _, path := range []string{"/v1/keys", "/v1/../responses", "/v1/responses/%2e%2e/keys"} {
		contains(t, call("lent", provider.URL+path), "Earshot's broker")
	}
	asks, err := r.Asks(t.Context())
	check(t, err)
	equal(t, len(asks)+int(reached.Load()), 0)

	answer := call("lent", provider.URL+"/v1/responses")
	contains(t, answer, "true")
	lacks(t, answer, madeUpKey)
}
