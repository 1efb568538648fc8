package api

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
)

// A certificate is read from its files again whenever they change, so a renewal
// needs no restart.
type certificate struct {
	certFile, keyFile string

	mu     sync.Mutex
	loaded *tls.Certificate
	// stamp describes the files as they were at the last try.
	stamp string
}

func loadCertificate(certFile, keyFile string) (*certificate, error) {
	if certFile == "" || keyFile == "" {
		return nil, errors.New("TLS needs both a certificate and its key")
	}
	c := &certificate{certFile: certFile, keyFile: keyFile}
	return c, c.reload()
}

func (c *certificate) reload() error {
	stamp := "tried"
	for _, file := range []string{c.certFile, c.keyFile} {
		if info, err := os.Stat(file); err == nil {
			stamp += fmt.Sprint(" ", info.ModTime().UnixNano(), info.Size())
		}
	}
	if stamp == c.stamp {
		return nil
	}
	c.stamp = stamp
	pair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
	if err != nil {
		return fmt.Errorf("read the certificate %s and its key %s, both in PEM form: %w", c.certFile, c.keyFile, err)
	}
	c.loaded = &pair
	return nil
}

func (c *certificate) current(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.reload(); err != nil {
		// A renewal may have written one of the two files so far.
		slog.Warn("the earlier certificate stays in use", "error", err)
	}
	return c.loaded, nil
}

// hostFor returns a host by which a client will accept the certificate: the
// address itself if that is covered, else the first plain name.
func (c *certificate) hostFor(address string) string {
	leaf := c.loaded.Leaf
	for _, name := range leaf.DNSNames {
		if leaf.VerifyHostname(address) != nil && !strings.HasPrefix(name, "*") {
			return name
		}
	}
	return address
}
