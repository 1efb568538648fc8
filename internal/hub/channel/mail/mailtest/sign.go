package mailtest

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"net"
	"strings"
	"testing"

	"github.com/emersion/go-msgauth/dkim"
	"golang.org/x/net/dns/dnsmessage"
)

const selector = "test"

// Compose writes a mail to [Address]. Each extra header is a whole line.
func Compose(from, id, subject, body string, headers ...string) []byte {
	lines := append([]string{"From: " + from, "To: " + Address, "Message-ID: <" + id + ">", "Subject: " + subject}, headers...)
	return []byte(strings.ReplaceAll(strings.Join(lines, "\n")+"\n\n"+body+"\n", "\n", "\r\n"))
}

// Sign adds a domain's DKIM signature over the named fields, or over all.
func Sign(tb testing.TB, domain string, raw []byte, fields ...string) []byte {
	tb.Helper()
	var signed bytes.Buffer
	err := dkim.Sign(&signed, bytes.NewReader(raw), &dkim.SignOptions{
		Domain: domain, Selector: selector, Signer: key(domain), HeaderKeys: fields,
		HeaderCanonicalization: dkim.CanonicalizationRelaxed, BodyCanonicalization: dkim.CanonicalizationRelaxed,
	})
	if err != nil {
		tb.Fatal(err)
	}
	return signed.Bytes()
}

// LookupTXT stands in for DNS, and publishes the key that [Sign] uses for each domain.
func LookupTXT(_ context.Context, name string) ([]string, error) {
	domain, ok := strings.CutPrefix(strings.TrimSuffix(name, "."), selector+"._domainkey.")
	if !ok {
		return nil, &net.DNSError{Err: "no such host", Name: name, IsNotFound: true}
	}
	public := key(domain).Public().(ed25519.PublicKey)
	return []string{"v=DKIM1; k=ed25519; p=" + base64.StdEncoding.EncodeToString(public)}, nil
}

func key(domain string) ed25519.PrivateKey {
	seed := sha256.Sum256([]byte(domain))
	return ed25519.NewKeyFromSeed(seed[:])
}

// ServeDNS answers as [LookupTXT] does, on loopback, and returns its address.
func ServeDNS(tb testing.TB) string {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = conn.Close() })
	go func() {
		packet := make([]byte, 1500)
		for {
			n, from, err := conn.ReadFrom(packet)
			if err != nil {
				return
			}
			var m dnsmessage.Message
			if m.Unpack(packet[:n]) != nil || len(m.Questions) != 1 {
				continue
			}
			name := m.Questions[0].Name
			m.Response, m.Authoritative, m.Additionals, m.RCode = true, true, nil, dnsmessage.RCodeNameError
			if records, err := LookupTXT(tb.Context(), name.String()); err == nil {
				header := dnsmessage.ResourceHeader{Name: name, Class: dnsmessage.ClassINET}
				m.RCode, m.Answers = dnsmessage.RCodeSuccess, []dnsmessage.Resource{{Header: header, Body: &dnsmessage.TXTResource{TXT: records}}}
			}
			if answer, err := m.Pack(); err == nil {
				_, _ = conn.WriteTo(answer, from)
			}
		}
	}()
	return conn.LocalAddr().String()
}
