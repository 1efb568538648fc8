package mcpclient

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"

	"earshot/internal/mcpwire"
	"earshot/internal/runner/broker"
)

const sessionHeader = "Mcp-Session-Id"

var (
	errSessionLost = errors.New("has forgotten the session")
	errDenied      = errors.New("refused access")
)

// A remote is a server over streamable HTTP.
type remote struct {
	Options
	// sessionID is given out by some servers of the earlier revisions.
	sessionID atomic.Pointer[string]
	forgotten atomic.Bool
}

func (r *remote) exchange(ctx context.Context, m mcpwire.Message, header http.Header, heard func(mcpwire.Message)) (answer mcpwire.Message, err error) {
	resp, err := r.send(ctx, http.MethodPost, mcpwire.JSON(m), header)
	if err != nil {
		return answer, cutOff(ctx, err)
	}
	defer resp.Body.Close()
	if id := resp.Header.Get(sessionHeader); id != "" && m.Method == "initialize" {
		r.sessionID.Store(&id)
	}
	switch status := resp.StatusCode; {
	case resp.Header.Get(broker.RefusalHeader) != "":
		return answer, brokerRefusal(resp)
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return answer, fmt.Errorf("%w (HTTP %d); check its headers and credentials in the configuration", errDenied, status)
	case status == http.StatusNotFound && r.sessionID.Load() != nil:
		r.forgotten.Store(true)
		return answer, errSessionLost
	case status/100 == 3:
		return answer, fmt.Errorf("redirects elsewhere (HTTP %d); configure the final address as its url", status)
	case status/100 != 2:
		return answer, refusal(resp)
	case !m.IsRequest():
		return answer, nil
	}
	answer, err = mcpwire.Receive(resp, heard)
	if err != nil && !errors.Is(err, mcpwire.ErrJunk) && !errors.Is(err, mcpwire.ErrTooLarge) {
		err = cutOff(ctx, err)
	}
	return answer, err
}

func refusal(resp *http.Response) error {
	answer, _ := mcpwire.Receive(resp, func(mcpwire.Message) {})
	passing := resp.StatusCode/100 == 5 || resp.StatusCode == http.StatusTooManyRequests
	switch {
	case passing && answer.Error != nil:
		return fmt.Errorf("%w (HTTP %d): %w", ErrUnreachable, resp.StatusCode, answer.Error)
	case passing:
		return fmt.Errorf("%w (HTTP %d)", ErrUnreachable, resp.StatusCode)
	case answer.Error != nil:
		return answer.Error
	}
	return fmt.Errorf("answered HTTP %d; check that its url is one for streamable HTTP, which often ends in /mcp", resp.StatusCode)
}

// brokerRefusal passes on the broker's words, which say how to mend the configuration.
func brokerRefusal(resp *http.Response) error {
	text, _ := io.ReadAll(io.LimitReader(resp.Body, 8<<10)) // What came is better than nothing.
	kind := errDenied
	if resp.StatusCode/100 == 5 || resp.Header.Get(broker.RefusalHeader) == "no_lease" {
		kind = ErrUnreachable
	}
	return fmt.Errorf("%w: %s", kind, bytes.TrimSpace(text))
}

func cutOff(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return fmt.Errorf("%w: %w", ErrUnreachable, err)
}

func (r *remote) send(ctx context.Context, method string, body []byte, header http.Header) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, r.URL, bytes.NewReader(body))
	if err != nil || r.Transport == nil {
		// The parser's error would quote the address, which may hold a key.
		return nil, errors.New("it needs a valid url and a transport")
	}
	for _, each := range []http.Header{r.Header, header} {
		for name, values := range each {
			req.Header[http.CanonicalHeaderKey(name)] = values
		}
	}
	if id := r.sessionID.Load(); id != nil {
		req.Header.Set(sessionHeader, *id)
	}
	return r.Transport.RoundTrip(req)
}

func (r *remote) lost() bool { return r.forgotten.Load() }

func (r *remote) close() {
	if r.sessionID.Load() == nil || r.lost() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), courtesyTime)
	defer cancel()
	if resp, err := r.send(ctx, http.MethodDelete, nil, nil); err == nil {
		resp.Body.Close()
	}
}
