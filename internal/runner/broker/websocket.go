package broker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"

	"github.com/coder/websocket"
	"golang.org/x/net/http/httpguts"

	"earshot/internal/record"
)

const (
	// maxMessage bounds a message, which is scrubbed whole however it was cut into frames.
	maxMessage = 32 << 20
	// maxCloseReason is what the protocol has room for.
	maxCloseReason = 123
)

func (c *call) wantsWebSocket() bool {
	return c.r.Method == http.MethodGet && httpguts.HeaderValuesContainsToken(c.r.Header["Upgrade"], "websocket")
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// dialWebSocket sends out as a handshake. If the service does not take it, the
// connection is nil and the answer is an ordinary one.
func (c *call) dialWebSocket(transport http.RoundTripper, out *http.Request) (*websocket.Conn, *http.Response, error) {
	options := &websocket.DialOptions{HTTPHeader: out.Header, Subprotocols: listIn(out.Header, "Sec-Websocket-Protocol")}
	if strings.Contains(out.Header.Get("Sec-Websocket-Extensions"), "permessage-deflate") {
		options.CompressionMode = websocket.CompressionContextTakeover
	}
	out.Header.Del("Sec-Websocket-Extensions")
	var declined *http.Response
	// The library gets no address with a key to quote in an error, and no redirect to follow.
	options.HTTPClient = &http.Client{Transport: roundTripFunc(func(r *http.Request) (*http.Response, error) {
		r = r.WithContext(r.Context())
		r.URL, r.Host = out.URL, ""
		response, err := transport.RoundTrip(r)
		if err != nil || response.StatusCode == http.StatusSwitchingProtocols {
			return response, err
		}
		declined = response
		return nil, errors.ErrUnsupported
	})}
	far, response, err := websocket.Dial(c.ctx, c.target.Scheme+"://"+c.entry.Host, options)
	if declined != nil {
		return nil, declined, nil
	} else if err != nil {
		return nil, nil, err
	}
	response.Body = http.NoBody
	return far, response, nil
}

// relayWebSocket joins the client to far until either closes or the lease ends.
// The broker is an endpoint to both, so no frame passes as it came: not a
// fragment, a compressed one, a ping or a pong.
func (b *Broker) relayWebSocket(c *call, far *websocket.Conn, handshake *http.Response) {
	dropHopHeaders(handshake.Header)
	maps.DeleteFunc(handshake.Header, func(name string, _ []string) bool { return strings.HasPrefix(name, "Sec-Websocket-") })
	b.answerScrubber().copyHeader(c.w.Header(), handshake.Header, "")
	pinging := make(chan struct{}, 1)
	near, err := websocket.Accept(c.w, c.r, &websocket.AcceptOptions{
		// Only a protocol that the client offered is named to it. The service judges the origin.
		Subprotocols: []string{far.Subprotocol()}, InsecureSkipVerify: true,
		OnPingReceived: func(context.Context, []byte) bool {
			select {
			case pinging <- struct{}{}: // Services drop a client that seems silent.
				go func() { _ = far.Ping(c.ctx); <-pinging }()
			default:
			}
			return true
		},
	})
	if err != nil {
		return // Accept has told the client what is wrong with its handshake.
	}
	defer func() { _ = near.CloseNow() }()
	var sending sync.WaitGroup
	sending.Go(func() {
		relayMessages(c.ctx, far, near, func(message []byte) ([]byte, error) {
			if sendsPlaceholder(message) {
				b.recordRefusal(c, "placeholder")
				return nil, errors.New("no value is put in place of a placeholder in a message; the key goes with the handshake")
			}
			return message, nil
		})
	})
	relayMessages(c.ctx, near, far, func(message []byte) ([]byte, error) {
		message, _ = b.answerScrubber().Bytes(message)
		return message, nil
	})
	sending.Wait()
}

// relayMessages copies one direction, with its close. Each message and the
// close's reason pass through filter. Its end also ends the other direction.
func relayMessages(ctx context.Context, to, from *websocket.Conn, filter func([]byte) ([]byte, error)) {
	from.SetReadLimit(maxMessage)
	for {
		kind, message, err := from.Read(ctx)
		if closed, ok := errors.AsType[websocket.CloseError](err); ok {
			reason, _ := filter([]byte(closed.Reason))
			_ = to.Close(closed.Code, record.Head(string(reason), maxCloseReason))
			return
		} else if errors.Is(err, websocket.ErrMessageTooBig) {
			_ = to.Close(websocket.StatusMessageTooBig, fmt.Sprintf("Earshot's broker: a message can be %d MiB at most", maxMessage>>20))
			return
		} else if err != nil {
			_ = to.CloseNow()
			return
		}
		if message, err = filter(message); err != nil {
			_ = from.Close(websocket.StatusPolicyViolation, "Earshot's broker: "+err.Error())
			_ = to.Close(websocket.StatusGoingAway, "")
			return
		}
		if to.Write(ctx, kind, message) != nil {
			return // The other direction reads why, and passes it on.
		}
	}
}
