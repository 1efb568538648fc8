package broker

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"earshot/internal/config"
)

func TestMintedTokensAreUsedAndScrubbed(t *testing.T) {
	key, token := must(rsa.GenerateKey(rand.Reader, 1024)), rand.Text()
	var r *rig
	service := func(w http.ResponseWriter, request *http.Request) {
		bearer := strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer ")
		user, password, _ := request.BasicAuth()
		switch path := request.URL.Path; {
		case path == "/token" && user == "app" && password == r.value() && request.PostFormValue("scope") == "a b":
			fmt.Fprintf(w, `{"access_token":%q,"expires_in":3600}`, token)
		case path == "/app/installations/8/access_tokens" && isAppJWT(bearer, &key.PublicKey):
			fmt.Fprintf(w, `{"token":%q,"expires_at":%q}`, token, time.Now().Add(time.Hour).Format(time.RFC3339))
		case bearer == token:
			fmt.Fprint(w, "got ", bearer)
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	}
	for secret, change := range map[string]func(*config.Credential){
		rand.Text(): func(c *config.Credential) { c.TokenURL, c.ClientID, c.Scopes = api+"/token", "app", []string{"a", "b"} },
		string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})): func(c *config.Credential) {
			c.Preset, c.AppID, c.InstallationID, c.Trusted = "github", 7, 8, new(true)
		},
	} {
		r = newRig(t, service, credential(change))
		r.secret.Store(secret)
		for range 2 {
			r.want(r.do("GET", api+"/v1/charges", ""), "got [redacted:KEY]")
		}
		r.wantHits(3)
	}
}

func isAppJWT(jwt string, key *rsa.PublicKey) bool {
	parts := strings.Split(jwt, ".")
	var claims struct {
		Iat, Exp int64
		Iss      string
	}
	check(json.Unmarshal(must(base64.RawURLEncoding.DecodeString(parts[1])), &claims))
	sum, now := sha256.Sum256([]byte(parts[0]+"."+parts[1])), time.Now().Unix()
	return rsa.VerifyPKCS1v15(key, crypto.SHA256, sum[:], must(base64.RawURLEncoding.DecodeString(parts[2]))) == nil &&
		claims.Iss == "7" && claims.Iat <= now && claims.Exp > now && claims.Exp <= now+600
}
