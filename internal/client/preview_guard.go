package client

import (
	"bytes"
	"errors"
	"net"
	"time"

	"earshot/internal/hub/access"
	"earshot/internal/lazy"
)

var errTLS = errors.New("a preview carries no TLS, in which the console's cookie could reach the Worker; have its server speak plain HTTP")

// sessionCookie matches as much of the console's cookie as has arrived.
var sessionCookie = lazy.Regexp(`[:;] ?` + access.SessionCookie + `\d{0,5}=([A-Z2-7]{1,26})`)

// guarded is what a browser sends, without the console's cookie: browsers send that to every port of
// a host. Its value is overwritten where it stands, so no request is parsed and no length changes.
type guarded struct {
	conn    net.Conn
	trouble func(error)
	// recent ends with what was read last, since a cookie can come in pieces.
	recent []byte
}

func (g *guarded) Read(data []byte) (int, error) {
	const remembered = 64
	n, err := g.conn.Read(data)
	start := len(g.recent)
	g.recent = append(g.recent, data[:n]...)
	if start < remembered && bytes.HasPrefix(g.recent, []byte("\x16\x03\x01")) {
		g.trouble(errTLS)
		return 0, errTLS
	}
	if bytes.Contains(g.recent, []byte(access.SessionCookie)) {
		for _, match := range sessionCookie().FindAllSubmatchIndex(g.recent, -1) {
			for i := max(match[2], start); i < match[3]; i++ {
				data[i-start] = 'x'
			}
		}
	}
	g.recent = append(g.recent[:0], g.recent[max(len(g.recent)-remembered, 0):]...)
	return n, err
}

// Close ends a read that waits, and leaves the connection open for the rest of the answer.
func (g *guarded) Close() error { return g.conn.SetReadDeadline(time.Now()) }
