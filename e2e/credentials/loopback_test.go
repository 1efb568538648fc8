package credentials

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"earshot/e2e/rig"
)

func TestAPlainLoopbackURLGoesThroughTheBroker(t *testing.T) {
	eachSandbox(t, func(t *testing.T, top string) {
		key := madeUp()
		pay := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "Bearer "+key || r.URL.Path != "/v1/charges" {
				t.Errorf("%s %s got past the broker", r.Method, r.URL)
			}
			fmt.Fprintln(w, "served", r.URL.RawQuery, key)
		}))
		defer pay.Close()
		w := rig.Start(t, rig.Options{
			Top: top, Env: []string{"PAY_VALUE=" + key},
			Config: fmt.Sprintf("[credentials.PAY]\nvalue = \"env:PAY_VALUE\"\nurl = %q\nallow = [\"GET /v1/charges\"]", pay.URL),
		})
		job := w.AwaitJob(w.StartJob("url=" + pay.URL + `
			curl -sS -H "Authorization: Bearer $PAY" "$url/v1/charges?plain"
			curl -sS -H "Authorization: Bearer $PAY" -x "$HTTPS_PROXY" "$url/v1/charges?proxied"
			curl -sS -H "Authorization: Bearer $PAY" -X DELETE "$url/v1/customers"
			curl -sS -H "Authorization: Bearer earshot_ph_0" "$url/v1/charges"`))
		wantAll(t, w.Output(job.ID), "served plain [redacted:", "served proxied [redacted:", "does not allow DELETE /v1/customers", "send $NAME as the key")
	})
}
