package mailtest

import (
	"net"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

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
