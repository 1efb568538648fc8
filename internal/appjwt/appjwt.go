// Package appjwt signs the tokens by which a GitHub App proves who it is, for the channel and the broker alike.
package appjwt

import (
	"crypto"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"strings"
	"time"
)

// ParseKey returns the RSA key in an App's .pem file, or nil. A key in an
// environment variable often has its line ends written as \n.
func ParseKey(text string) *rsa.PrivateKey {
	block, _ := pem.Decode([]byte(strings.ReplaceAll(text, `\n`, "\n")))
	if block == nil {
		return nil
	}
	if key, err := x509.ParsePKCS1PrivateKey(block.Bytes); err == nil {
		return key
	}
	parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
	key, _ := parsed.(*rsa.PrivateKey)
	return key
}

// Sign returns a token. GitHub allows ten minutes, by a clock that may differ from ours.
func Sign(app int64, key *rsa.PrivateKey) (string, error) {
	now, encode := time.Now().Unix(), base64.RawURLEncoding.EncodeToString
	claims := fmt.Appendf(nil, `{"iat":%d,"exp":%d,"iss":"%d"}`, now-60, now+8*60, app)
	unsigned := encode([]byte(`{"alg":"RS256","typ":"JWT"}`)) + "." + encode(claims)
	sum := sha256.Sum256([]byte(unsigned))
	signature, err := rsa.SignPKCS1v15(nil, key, crypto.SHA256, sum[:])
	return unsigned + "." + encode(signature), err
}
