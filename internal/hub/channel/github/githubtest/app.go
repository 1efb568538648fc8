package githubtest

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// AppKey returns the App's private key, as PEM.
func (s *Server) AppKey() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.appKey == nil {
		var err error
		if s.appKey, err = rsa.GenerateKey(rand.Reader, 2048); err != nil {
			s.tb.Fatal(err)
		}
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(s.appKey)}))
}

// RevokeAppTokens ends the tokens that the App has been given.
func (s *Server) RevokeAppTokens() {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.logins, func(_, login string) bool { return login == Bot })
}

func (s *Server) signedByApp(token string) bool {
	parts := strings.Split(token, ".")
	if len(parts) != 3 || s.appKey == nil {
		return false
	}
	payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
	signature, _ := base64.RawURLEncoding.DecodeString(parts[2])
	var claims struct {
		Iat, Exp int64
		Iss      string
	}
	sum, now := sha256.Sum256([]byte(parts[0]+"."+parts[1])), time.Now().Unix()
	return rsa.VerifyPKCS1v15(&s.appKey.PublicKey, crypto.SHA256, sum[:], signature) == nil &&
		json.Unmarshal(payload, &claims) == nil &&
		claims.Iss == strconv.Itoa(AppID) && claims.Iat <= now && now < claims.Exp && claims.Exp <= now+600
}

func (s *Server) grantToken(call) (int, any) {
	token := rand.Text()
	s.logins[token] = Bot
	return http.StatusCreated, object{"token": token, "expires_at": time.Now().Add(time.Hour).UTC().Truncate(time.Second)}
}
