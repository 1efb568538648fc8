package broker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"earshot/internal/config"
	"earshot/internal/link"
)

// talk is a service that echoes its key in the way that each message names.
func talk(w http.ResponseWriter, r *http.Request) {
	key := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ") + r.FormValue("key")
	if strings.HasSuffix(r.URL.Path, "/declined") {
		http.Error(w, "not with "+key, http.StatusUnauthorized)
		return
	}
	w.Header().Set("Echo", key)
	conn := must(websocket.Accept(w, r, &websocket.AcceptOptions{
		Subprotocols: []string{"chat"}, CompressionMode: websocket.CompressionContextTakeover, CompressionThreshold: 200,
	}))
	defer func() { _ = conn.CloseNow() }()
	for ctx := context.Background(); ; {
		_, way, err := conn.Read(ctx)
		switch string(way) {
		case "fragments":
			message := must(conn.Writer(ctx, websocket.MessageBinary))
			for _, letter := range key {
				fmt.Fprintf(message, "%c", letter)
			}
			err = message.Close()
		case "compressed":
			err = conn.Write(ctx, websocket.MessageText, []byte(r.Header.Get("Sec-Websocket-Extensions")+strings.Repeat(" "+key, 2000)))
		case "ping":
			go func() { check(conn.Ping(ctx)); check(conn.Write(ctx, websocket.MessageText, []byte("answered"))) }()
		case "close":
			err = conn.Close(4001, "bad key "+key)
		}
		if err != nil {
			return
		}
	}
}

func (r *rig) openSocket(address string) (*websocket.Conn, string) {
	conn, response, err := websocket.Dial(r.tb.Context(), address, &websocket.DialOptions{ //nolint:bodyclose // The library closes it.
		HTTPClient: &http.Client{Transport: r.transport()}, Subprotocols: []string{"other", "chat"}, CompressionMode: websocket.CompressionContextTakeover,
		OnPingReceived: func(_ context.Context, payload []byte) bool {
			r.tb.Errorf("the ping %q got through", payload)
			return true
		},
	})
	if response == nil {
		r.tb.Fatal(err)
	} else if err != nil {
		return nil, response.Status + string(must(io.ReadAll(response.Body)))
	}
	conn.SetReadLimit(-1)
	r.tb.Cleanup(func() { _ = conn.CloseNow() })
	return conn, fmt.Sprint(response.Header)
}

func (r *rig) say(conn *websocket.Conn, message string) string {
	check(conn.Write(r.tb.Context(), websocket.MessageText, []byte(message)))
	kind, answer, err := conn.Read(r.tb.Context())
	return fmt.Sprint(kind, " ", string(answer), " ", err)
}

func TestWebSocketsAreScrubbed(t *testing.T) {
	for _, query := range []string{"", "key"} {
		r := newRig(t, talk, credential(func(c *config.Credential) { c.Query = query }))
		for _, base := range []string{api, r.base()} {
			conn, head := r.openSocket(base + "/v1/charges")
			r.want(head, "Echo:[[redacted:KEY]]", "Protocol:[chat]")
			r.want(r.say(conn, "fragments"), "MessageBinary [redacted:KEY] <nil>")
			r.want(r.say(conn, "compressed"), "MessageText permessage-deflate [redacted:KEY] [redacted:KEY]")
			r.want(r.say(conn, "ping"), "answered")
			r.want(r.say(conn, "close"), "4001", "bad key [redacted:KEY]")
			_, head = r.openSocket(base + "/v1/charges/declined")
			r.want(head, "401", "not with [redacted:KEY]")
			conn, _ = r.openSocket(base + "/v1/charges")
			r.want(r.say(conn, `{"auth":"`+r.lease.Placeholders["KEY"]+`"}`), "StatusPolicyViolation", "the key goes with the handshake")
		}
	}
}

func TestWebSocketsObeyRulesApprovalsAndTheLease(t *testing.T) {
	r := newRig(t, talk, credential(func(c *config.Credential) { c.Ask, c.Trusted = []string{"GET /live"}, new(false) }))
	_, refusal := r.openSocket(api + "/other")
	r.want(refusal, "403", "does not allow GET /other")
	_, refusal = r.openSocket(api + "/live")
	r.want(refusal, "approval is pending", "use KEY for a WebSocket to "+api+"/live")
	r.want(r.do("GET", r.base()+"/v1/charges", "", "Connection: Upgrade", "Upgrade: SPDY/3.1"), "[upgrade]")
	r.wantHits(0)
	must(r.Answer(t.Context(), r.asks()[0].Fingerprint, true, link.Once))
	conn, _ := r.openSocket(api + "/live")
	r.want(fmt.Sprint(r.outside(), must(r.Audit(t.Context(), "", 0))), "[wkr_one]", "allowed wkr_one KEY GET api.example.com:443 /live")
	check(r.Revoke(t.Context(), worker))
	if _, _, err := conn.Read(t.Context()); !errors.Is(err, io.EOF) {
		t.Errorf("after its lease, the socket reads %v", err)
	}
}
