package broker

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"earshot/internal/public"
	"earshot/internal/record"
)

// relayHeader marks a CONNECT that a sandbox sends for a client which knows of no
// proxy, and so expects no answer. See [Lease.Greeting].
const relayHeader = "Earshot-Relay"

// connect answers CONNECT. It reads the traffic to the host of a credential or a login,
// to a package host and to the port of plain HTTP, and tunnels the rest.
func (b *Broker) connect(c *call) error {
	if err := c.checkPlaceholders(nil); err != nil {
		return err
	}
	host := c.entry.Host
	sites, named := b.sites[host], c.holder.named[host]
	ofCredential := len(c.holder.granted(sites)) > 0 || len(sites) > 0 && !named || named && c.holder.Login != ""
	if c.r.Header[relayHeader] != nil || ofCredential || strings.HasSuffix(host, ":80") || b.isDownload(c) {
		return b.intercept(c)
	}
	if err := b.admitHost(c); err != nil {
		return err
	}
	far, err := b.out.open(c.ctx, host, named)
	if err != nil {
		return fmt.Errorf("%s did not answer: %w", host, err)
	}
	defer far.Close()
	if !named {
		if err := b.noteOutside(c); err != nil {
			return err
		}
	}
	near, err := acceptConnect(c)
	if err != nil {
		return err
	}
	defer near.Close()
	defer context.AfterFunc(c.holder.life, func() { near.Close(); far.Close() })()
	go func() {
		hello, name, isTLS := readHello(near.Reader)
		if isTLS && !namesHost(name, host) || !isTLS && named && len(hello) > 0 {
			b.recordRefusal(c, "host_mismatch")
			far.Close()
			return
		}
		_, err := io.Copy(far, io.MultiReader(bytes.NewReader(hello), near))
		if half, ok := far.(interface{ CloseWrite() error }); !ok || err != nil || half.CloseWrite() != nil {
			far.Close()
		}
	}()
	_, _ = io.Copy(near, far) // Either end may hang up.
	return nil
}

// namesHost reports whether a TLS server name is that of host. Clients send none
// for an address. Another name would reach another site behind a shared front end.
func namesHost(name, host string) bool {
	host = hostOf(host)
	return strings.EqualFold(name, host) || name == "" && net.ParseIP(host) != nil
}

// handshakeRecord is the first byte of TLS.
const handshakeRecord = 0x16

// readHello reads the TLS greeting, if the traffic opens with one, and returns
// the bytes that it took.
func readHello(r io.Reader) (taken []byte, name string, isTLS bool) {
	taken = make([]byte, 1)
	if _, err := io.ReadFull(r, taken); err != nil {
		return nil, "", false
	} else if taken[0] != handshakeRecord {
		return taken, "", false
	}
	var rest bytes.Buffer
	listenOnly := &readerConn{silentConn{}, io.MultiReader(bytes.NewReader(taken), io.TeeReader(r, &rest))}
	_ = tls.Server(listenOnly, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		name = hello.ServerName
		return nil, errors.ErrUnsupported
	}}).Handshake() // It is meant to fail.
	return append(taken, rest.Bytes()...), name, true
}

type silentConn struct{ net.Conn }

func (silentConn) Write(p []byte) (int, error) { return len(p), nil }

// intercept returns the connection to the server, to be read request by request.
func (b *Broker) intercept(c *call) error {
	near, err := acceptConnect(c)
	if err != nil {
		return err
	}
	first := make([]byte, 1)
	stop := context.AfterFunc(c.holder.life, func() { near.Close() })
	_, err = io.ReadFull(near, first)
	if stop(); err != nil {
		near.Close()
		return nil
	}
	near.Reader = io.MultiReader(bytes.NewReader(first), near.Reader)
	host := c.entry.Host
	tunnel := &tunnelConn{Conn: near, key: c.holder.key, scheme: "http", host: host, relayed: c.r.Header[relayHeader] != nil}
	var conn net.Conn = tunnel
	if first[0] == handshakeRecord {
		refused := &call{entry: c.entry}
		tunnel.scheme, conn = "https", tls.Server(conn, &tls.Config{
			NextProtos: []string{"h2", "http/1.1"}, SessionTicketsDisabled: true,
			GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
				if name := cmp.Or(hello.ServerName, "127.0.0.1"); tunnel.relayed && sameLoopback(name, hostOf(host)) {
					return b.ca.Leaf(name)
				}
				if hello.ServerName != "" && !namesHost(hello.ServerName, host) {
					b.recordRefusal(refused, "host_mismatch")
					return nil, errors.New("the TLS server name is not the host of CONNECT")
				}
				return b.ca.Leaf(hostOf(host))
			},
		})
	}
	select {
	case b.intercepted.conns <- conn:
	case <-b.life.Done():
		near.Close()
	}
	return nil
}

func acceptConnect(c *call) (*readerConn, error) {
	conn, buffered, err := http.NewResponseController(c.w).Hijack()
	if err != nil {
		return nil, refuse(http.StatusHTTPVersionNotSupported, "bad_connect", "Send CONNECT over HTTP/1.1.")
	}
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	if c.r.Header[relayHeader] == nil {
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n") // The next read fails too.
	}
	return &readerConn{conn, io.MultiReader(bytes.NewReader(early), conn)}, nil
}

// refuseConnect puts the reason in the status line too, because that is all that
// most clients show of a refused CONNECT.
func refuseConnect(c *call, status int, text string) bool {
	conn, _, err := http.NewResponseController(c.w).Hijack()
	if err != nil {
		return false
	}
	defer conn.Close()
	out := bufio.NewWriter(conn)
	fmt.Fprintf(out, "HTTP/1.1 %d %s\r\nConnection: close\r\n", status, record.Line(text, 500))
	_ = c.w.Header().Write(out) // A client that has left needs no answer.
	fmt.Fprintf(out, "\r\n%s", text)
	out.Flush()
	return true
}

// A readerConn reads from Reader, which begins with what was read ahead.
type readerConn struct {
	net.Conn
	Reader io.Reader
}

func (c *readerConn) Read(p []byte) (int, error) { return c.Reader.Read(p) }

// A tunnelConn is an intercepted connection, with what its CONNECT said.
type tunnelConn struct {
	net.Conn
	key, scheme, host string
	relayed           bool
}

// sameLoopback reports whether two hosts are localhost and an address of it.
func sameLoopback(a, b string) bool {
	return a == "localhost" && public.Loopback(b) || b == "localhost" && public.Loopback(a)
}

type tunnelKey struct{}

func rememberTunnel(ctx context.Context, conn net.Conn) context.Context {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	if tunnel, ok := conn.(*tunnelConn); ok {
		return context.WithValue(ctx, tunnelKey{}, tunnel)
	}
	return ctx
}

// A connQueue is a listener for intercepted connections. It ends with the broker.
type connQueue struct {
	conns chan net.Conn
	life  context.Context
}

func (q *connQueue) Accept() (net.Conn, error) {
	select {
	case conn := <-q.conns:
		return conn, nil
	case <-q.life.Done():
		return nil, net.ErrClosed
	}
}

func (*connQueue) Close() error   { return nil }
func (*connQueue) Addr() net.Addr { return &net.UnixAddr{Name: "intercepted"} }
