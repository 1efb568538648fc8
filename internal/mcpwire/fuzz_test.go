package mcpwire

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
)

func FuzzAnAnswerIsAResponseOrAnError(f *testing.F) {
	const note = `{"jsonrpc":"2.0","method":"notifications/progress","params":{"_meta":{},"name":"a"}}`
	f.Add([]byte(`{"jsonrpc":"2.0","id":1,"error":{"code":-32601,"message":"no"}}`), false)
	f.Add([]byte("event: message\ndata: "+note+"\n\n: ping\r\n\r\ndata: {\"jsonrpc\":\"2.0\",\ndata: \"id\":\"a\",\"result\":{}}\n\n"), true)
	f.Fuzz(func(t *testing.T, body []byte, streamed bool) {
		response := &http.Response{Header: http.Header{}, Body: io.NopCloser(bytes.NewReader(body))}
		if streamed {
			response.Header.Set("Content-Type", "text/event-stream")
		}
		m, err := Receive(response, func(heard Message) {
			if _, _ = heard.Read(); heard.Method == "" {
				t.Errorf("a response was passed on as news: %+v", heard)
			}
		})
		if err != nil {
			return
		}
		again, _ := json.Marshal(m)
		if _, bad := Parse(again); bad != nil || m.Method != "" {
			t.Errorf("it took %s for a response: %v", again, bad)
		}
	})
}

func FuzzAHeaderCarriesAnyValue(f *testing.F) {
	for _, value := range []string{"plain", " é\r\n", wrapStart + "YQ==" + wrapEnd, "=?base64?="} {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		if sent := EncodeHeader(value); DecodeHeader(sent) != value || strings.ContainsAny(sent, "\r\n\x00") {
			t.Errorf("it is sent as %q", sent)
		}
	})
}
