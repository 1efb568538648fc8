package mint

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"earshot/internal/config"
)

type service http.HandlerFunc

func (s service) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	s(w, r)
	return w.Result(), nil
}

func TestTokenIsKeptUntilOldRejectedOrRotated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		minted := 0
		source := OAuth(service(func(w http.ResponseWriter, r *http.Request) {
			if secret := r.PostFormValue("client_secret"); !strings.HasPrefix(secret, "good") {
				http.Error(w, secret, http.StatusUnauthorized)
				return
			}
			minted++
			fmt.Fprintf(w, `{"access_token":"token%d","expires_in":"600"}`, minted)
		}), config.Credential{TokenURL: "https://login.example.com/token", ClientID: "app"})
		want := func(secret, token string) {
			t.Helper()
			if got, err := source.Token(t.Context(), secret); got != token || err != nil {
				t.Errorf("got %q, %v; want %q", got, err, token)
			}
		}
		want("good", "token1")
		time.Sleep(7 * time.Minute)
		want("good", "token1")
		time.Sleep(2 * time.Minute)
		want("good", "token2")
		time.Sleep(time.Minute)
		source.Rejected("token2")
		want("good", "token3")
		want("good again", "token4")
		if _, err := source.Token(t.Context(), "mistyped"); err == nil || strings.Contains(err.Error(), "mistyped") {
			t.Errorf("with a wrong secret: %v", err)
		}
	})
}
