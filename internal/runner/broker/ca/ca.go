// Package ca is the broker's own certificate authority.
//
// Make one with [Generate] and use it through [Load]. Only jobs trust it, by
// their environment; it is never added to the system's roots.
package ca

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"sync"
	"time"
)

// Name opens the name of every root.
const Name = "Earshot broker"

const (
	day      = 24 * time.Hour
	rootLife = 20 * 365 * day
	leafLife = 30 * day
)

// An Authority signs a certificate for each host that the broker intercepts.
type Authority struct {
	root   tls.Certificate
	mu     sync.Mutex
	leaves map[string]*tls.Certificate
}

// Generate returns a new root certificate and its private key, as PEM.
func Generate() ([]byte, error) {
	root, err := issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: Name + " " + rand.Text()[:8]},
		IsCA:    true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}, rootLife, nil)
	if err != nil {
		return nil, err
	}
	key, err := x509.MarshalPKCS8PrivateKey(root.PrivateKey)
	return append(certificatePEM(root), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), err
}

// Load reads what [Generate] returned.
func Load(text []byte) (*Authority, error) {
	root, err := tls.X509KeyPair(text, text)
	if err != nil {
		return nil, fmt.Errorf("read the broker's certificate authority: %w", err)
	}
	return &Authority{root: root, leaves: map[string]*tls.Certificate{}}, nil
}

// PEM returns the root certificate, without its key.
func (a *Authority) PEM() []byte { return certificatePEM(&a.root) }

func certificatePEM(c *tls.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Certificate[0]})
}

// Leaf returns a certificate for a host name or address.
func (a *Authority) Leaf(host string) (*tls.Certificate, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if leaf := a.leaves[host]; leaf != nil && time.Until(leaf.Leaf.NotAfter) > day {
		return leaf, nil
	}
	template := &x509.Certificate{
		Subject:  pkix.Name{Organization: []string{Name}},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	leaf, err := issue(template, leafLife, &a.root)
	if err != nil {
		return nil, err
	}
	a.leaves[host] = leaf
	return leaf, nil
}

// issue signs template for a new key; with no signer, it signs itself.
func issue(template *x509.Certificate, life time.Duration, signer *tls.Certificate) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	public, err := key.PublicKey.Bytes()
	if err != nil {
		return nil, err
	}
	if signer == nil {
		signer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	// Strict verifiers, such as Python's since 3.13, want both key IDs.
	id := sha256.Sum256(public)
	template.SubjectKeyId = id[:20]
	template.AuthorityKeyId = signer.Leaf.SubjectKeyId
	template.BasicConstraintsValid = true
	template.NotBefore, template.NotAfter = time.Now().Add(-day), time.Now().Add(life)
	der, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, &key.PublicKey, signer.PrivateKey)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}

// Bundle returns the system's roots followed by root. Clients take one file in
// place of their own, and tunnelled hosts must still verify.
func Bundle(root []byte) []byte {
	for _, path := range []string{
		os.Getenv("SSL_CERT_FILE"), "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
		"/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
	} {
		if roots := Certificates(path); len(roots) > 0 {
			return append(roots, root...)
		}
	}
	return root
}

// Certificates returns those in a PEM file, and nothing if it cannot be read.
// Jobs read them, so a private key in the same file is left behind.
func Certificates(path string) (certificates []byte) {
	text, _ := os.ReadFile(path)
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certificates = append(certificates, pem.EncodeToMemory(block)...)
		}
	}
	return certificates
}
