// Package tunnel carries many TCP connections in one stream of bytes.
//
// The stream is HTTP/2 without TLS, in which each connection is a CONNECT. That
// gives each its own flow control, and whoever passes the stream on needs to know
// nothing of them. [Serve] is the end that dials, and [Open] the end that asks.
package tunnel

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// maxConnections is the most that a tunnel carries at once. More wait their turn.
const maxConnections = 256

// settings are those of both ends. Pings keep the proxies on the way from taking a tunnel for idle.
func settings() (*http.Protocols, *http.HTTP2Config) {
	const window = 512 << 10
	protocols := new(http.Protocols)
	protocols.SetUnencryptedHTTP2(true)
	return protocols, &http.HTTP2Config{
		MaxConcurrentStreams: maxConnections, StrictMaxConcurrentRequests: true,
		MaxReceiveBufferPerStream: window, MaxReceiveBufferPerConnection: 7 * window,
		SendPingTimeout: 20 * time.Second, PingTimeout: 40 * time.Second,
	}
}

// Serve takes the connections in stream to the ports that they name, until stream ends.
// What comes back from each is read through filter.
func Serve(stream net.Conn, dial func(port int) (net.Conn, error), filter func(io.Reader) io.Reader) {
	listener := make(oneConn, 1)
	listener <- stream
	server := &http.Server{
		ErrorLog: log.New(io.Discard, "", 0),
		Handler:  http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { connect(w, r, dial, filter) }),
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				close(listener)
			}
		},
	}
	server.Protocols, server.HTTP2 = settings()
	_ = server.Serve(listener) // It ends with the stream.
}

func connect(w http.ResponseWriter, r *http.Request, dial func(int) (net.Conn, error), filter func(io.Reader) io.Reader) {
	port, err := strconv.ParseUint(strings.TrimPrefix(r.Host, "localhost:"), 10, 16)
	if r.Method != http.MethodConnect || err != nil {
		http.Error(w, "ask for CONNECT localhost:PORT", http.StatusBadRequest)
		return
	}
	conn, err := dial(int(port))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer conn.Close()
	defer context.AfterFunc(r.Context(), func() { conn.Close() })()
	go func() {
		_, _ = io.Copy(conn, r.Body) // The other direction shows any fault.
		if half, ok := conn.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
	}()
	out := flushing{w}
	if _, err := out.Write(nil); err == nil {
		_, _ = io.Copy(out, filter(conn))
	}
}

type flushing struct{ w http.ResponseWriter }

func (f flushing) Write(data []byte) (int, error) {
	n, err := f.w.Write(data)
	return n, errors.Join(err, http.NewResponseController(f.w).Flush())
}

// oneConn is a listener that gives the connections in it.
type oneConn chan net.Conn

func (l oneConn) Accept() (net.Conn, error) {
	if conn, ok := <-l; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (oneConn) Close() error   { return nil }
func (oneConn) Addr() net.Addr { return &net.TCPAddr{} }

// A Tunnel is the end that asks for connections.
type Tunnel struct {
	// Lost is closed when the stream has ended.
	Lost <-chan struct{}
	conn *http.ClientConn
}

// Open takes a stream whose other end is served by [Serve].
func Open(ctx context.Context, stream net.Conn) (*Tunnel, error) {
	transport := &http.Transport{
		DisableCompression: true, DialContext: func(context.Context, string, string) (net.Conn, error) { return stream, nil },
	}
	transport.Protocols, transport.HTTP2 = settings()
	conn, err := transport.NewClientConn(ctx, "http", "localhost:80")
	if err != nil {
		return nil, err
	}
	alive, lose := context.WithCancel(ctx)
	notice := func(conn *http.ClientConn) {
		if conn.Err() != nil {
			lose()
		}
	}
	conn.SetStateHook(notice)
	notice(conn)
	return &Tunnel{Lost: alive.Done(), conn: conn}, nil
}

// Close ends the stream, and every connection in it.
func (t *Tunnel) Close() error { return t.conn.Close() }

// Dial sends what it reads from sent to a port at the other end, and returns what comes back.
func (t *Tunnel) Dial(ctx context.Context, port int, sent io.ReadCloser) (io.ReadCloser, error) {
	host := "localhost:" + strconv.Itoa(port)
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Scheme: "http", Host: host}, Header: http.Header{}, Body: sent}
	resp, err := t.conn.RoundTrip(request.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	if resp.StatusCode == http.StatusOK {
		return resp.Body, nil
	}
	defer resp.Body.Close()
	why, _ := io.ReadAll(io.LimitReader(resp.Body, 1000))
	return nil, errors.New(strings.TrimSpace(string(why)))
}
