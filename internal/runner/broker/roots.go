package broker

import (
	"crypto/sha256"
	"crypto/x509"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"

	"earshot/internal/disk"
)

func (b *Broker) rootsDir() string { return filepath.Join(b.options.StateDir, "roots") }

// storeRoots keeps [Terms.Roots] in a file named by its content, since they are
// large and leases share them. It returns that name. The caller holds b.mu.
func (b *Broker) storeRoots(roots string) (string, error) {
	if roots == "" {
		return "", nil
	}
	name := fmt.Sprintf("%.16x.pem", sha256.Sum256([]byte(roots)))
	if _, err := os.Stat(filepath.Join(b.rootsDir(), name)); err == nil {
		return name, nil
	}
	if err := os.MkdirAll(b.rootsDir(), 0o700); err != nil {
		return "", err
	}
	leases := slices.Collect(maps.Values(b.state.Leases))
	older, _ := os.ReadDir(b.rootsDir())
	for _, file := range older {
		if !slices.ContainsFunc(leases, func(l *storedLease) bool { return l.RootsFile == file.Name() }) {
			os.Remove(filepath.Join(b.rootsDir(), file.Name()))
		}
	}
	return name, disk.Replace(filepath.Join(b.rootsDir(), name), []byte(roots), 0o600)
}

// downloadTransport trusts a package host as the holder's own tools would.
func (b *Broker) downloadTransport(c *call) (http.RoundTripper, error) {
	if slices.Contains(c.holder.Unverified, c.entry.Host) {
		return b.out.unverified, nil
	}
	if c.holder.rootsFile == "" {
		return b.out.named, nil
	}
	if transport, ok := b.out.byRoots.Load(c.holder.rootsFile); ok {
		return transport.(http.RoundTripper), nil
	}
	text, err := os.ReadFile(filepath.Join(b.rootsDir(), c.holder.rootsFile))
	if err != nil {
		return nil, fmt.Errorf("read the certificates for package hosts: %w", err)
	}
	roots, _ := rootsWith(text)
	transport, _ := b.out.byRoots.LoadOrStore(c.holder.rootsFile, b.out.transportWith(roots))
	return transport.(http.RoundTripper), nil
}

// readRoots returns the system's roots and a file's, or nil for no file.
func readRoots(path string) (*x509.CertPool, error) {
	if path == "" {
		return nil, nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read its ca_file: %w", err)
	}
	roots, ok := rootsWith(text)
	if !ok {
		return nil, fmt.Errorf("its ca_file, %s, holds no PEM certificate", path)
	}
	return roots, nil
}

func rootsWith(pem []byte) (*x509.CertPool, bool) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	return roots, roots.AppendCertsFromPEM(pem)
}
