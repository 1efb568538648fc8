package mcpwire

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"

	"github.com/tmaxmax/go-sse"
)

// The headers that mirror a request's body, for proxies to route by.
const (
	HeaderVersion = "MCP-Protocol-Version"
	HeaderMethod  = "Mcp-Method"
	HeaderName    = "Mcp-Name"
)

// MaxMessage is the most bytes in a message from a server.
const MaxMessage = 8 << 20

// What can be wrong with a server's answer.
var (
	ErrTooLarge = fmt.Errorf("sent a message of over %d MiB; ask for less at a time", MaxMessage>>20)
	ErrJunk     = errors.New("sent something that is not MCP")
)

// Headers returns what a POST of the message needs.
func Headers(m Message) http.Header {
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	p, _ := m.Read() // It is for the server to refuse bad parameters.
	if p.Meta.Version == "" {
		return header
	}
	header.Set(HeaderVersion, EncodeHeader(p.Meta.Version))
	header.Set(HeaderMethod, EncodeHeader(m.Method))
	switch m.Method {
	case "tools/call", "prompts/get":
		header.Set(HeaderName, EncodeHeader(p.Name))
	case "tasks/get", "tasks/update", "tasks/cancel":
		header.Set(HeaderName, EncodeHeader(p.TaskID))
	}
	return header
}

const wrapStart, wrapEnd = "=?base64?", "?="

// EncodeHeader wraps a value that a header could not carry as it is.
func EncodeHeader(value string) string {
	plain := !strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' })
	if plain && value == strings.TrimSpace(value) && (!strings.HasPrefix(value, wrapStart) || !strings.HasSuffix(value, wrapEnd)) {
		return value
	}
	return wrapStart + base64.StdEncoding.EncodeToString([]byte(value)) + wrapEnd
}

// DecodeHeader undoes [EncodeHeader]. A broken wrapping gives "".
func DecodeHeader(value string) string {
	inner, opened := strings.CutPrefix(value, wrapStart)
	inner, closed := strings.CutSuffix(inner, wrapEnd)
	if !opened || !closed {
		return value
	}
	decoded, err := base64.StdEncoding.DecodeString(inner)
	if err != nil {
		return ""
	}
	return string(decoded)
}

// Receive reads the answer to a request, as JSON or as a stream of events. It
// passes on what comes before the response, and returns that.
func Receive(resp *http.Response, heard func(Message)) (Message, error) {
	if kind, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type")); kind == "text/event-stream" {
		return receiveStream(resp.Body, heard)
	}
	data, err := io.ReadAll(io.LimitReader(resp.Body, MaxMessage+1))
	if err != nil {
		return Message{}, err
	}
	if len(data) > MaxMessage {
		return Message{}, ErrTooLarge
	}
	m, bad := Parse(data)
	if bad != nil || m.Method != "" {
		return Message{}, Junk(data)
	}
	return m, nil
}

func receiveStream(body io.Reader, heard func(Message)) (Message, error) {
	for event, err := range sse.Read(body, &sse.ReadConfig{MaxEventSize: MaxMessage}) {
		if errors.Is(err, bufio.ErrTooLong) {
			return Message{}, ErrTooLarge
		} else if err != nil {
			return Message{}, err
		}
		if event.Data == "" || event.Type != "" && event.Type != "message" {
			continue
		}
		m, bad := Parse([]byte(event.Data))
		if bad != nil {
			return Message{}, Junk([]byte(event.Data))
		}
		if m.Method == "" {
			return m, nil
		}
		heard(m)
	}
	return Message{}, io.ErrUnexpectedEOF
}

// Junk returns an [ErrJunk] that quotes the text whole or not at all, since a
// secret that is cut in two would pass redaction.
func Junk(text []byte) error {
	const longestQuote = 600
	if text = bytes.TrimSpace(text); len(text) == 0 || len(text) > longestQuote {
		return fmt.Errorf("%w (%d bytes)", ErrJunk, len(text))
	}
	return fmt.Errorf("%w: %s", ErrJunk, text)
}
