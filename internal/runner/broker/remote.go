package broker

import (
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"earshot/internal/link"
	"earshot/internal/redact"
)

var errorCodes = link.Codes{"no_lease": ErrNoLease, "no_ask": ErrNoAsk, "answered": ErrAnswered, "away": ErrAway}

// MinToken is the fewest characters in a control token.
const MinToken = 16

// ServeControl offers control to each [Client] that has token, until ctx ends.
// Get the listener from [ListenSocket].
func ServeControl(ctx context.Context, listener net.Listener, control Control, token string) error {
	defer listener.Close()
	if len(token) < MinToken {
		return fmt.Errorf("the broker's control token must have at least %d characters", MinToken)
	}
	want := sha256.Sum256([]byte("Bearer " + token))
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var call link.Call
		var outcome link.Outcome
		if got := sha256.Sum256([]byte(r.Header.Get("Authorization"))); subtle.ConstantTimeCompare(got[:], want[:]) != 1 {
			w.WriteHeader(http.StatusUnauthorized)
			outcome.Error = "the broker refused this control token; give the runner the one that the broker was started with"
		} else if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<20)).Decode(&call); err != nil {
			outcome.Error = err.Error()
		} else {
			outcome = errorCodes.Outcome(link.Invoke(r.Context(), control, call))
		}
		_ = json.NewEncoder(w).Encode(outcome) // A client that has left needs no answer.
	})}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

// A Client implements [Control] for a broker in another process.
type Client struct {
	socket, token string
	http          http.Client
}

var _ Control = (*Client)(nil)

// NewClient returns a client of a control socket. It connects on each use, so it
// outlasts a restart of the broker.
func NewClient(socket, token string) *Client {
	return &Client{socket, token, http.Client{Timeout: 2 * WatchLimit, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		},
	}}}
}

func (c *Client) call(ctx context.Context, method string, argument, result any) error {
	body, err := json.Marshal(map[string]any{"method": method, "argument": argument})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://broker/v2", bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	response, err := c.http.Do(request)
	if err != nil {
		return fmt.Errorf("%w; start `earshot broker`, or check the socket in [broker]: %w", ErrAway, errors.Unwrap(err))
	}
	defer response.Body.Close()
	var outcome link.Outcome
	if err := json.NewDecoder(io.LimitReader(response.Body, 64<<20)).Decode(&outcome); err != nil {
		return fmt.Errorf("%s did not answer as a broker's control socket does: %w", c.socket, err)
	}
	return errorCodes.Read(outcome, result)
}

func callFor[T any](ctx context.Context, c *Client, method string, argument any) (result T, err error) {
	err = c.call(ctx, method, argument, &result)
	return result, err
}

func (c *Client) Describe(ctx context.Context) (Info, error) {
	return callFor[Info](ctx, c, "Describe", nil)
}

func (c *Client) Grant(ctx context.Context, terms Terms) (Lease, error) {
	return callFor[Lease](ctx, c, "Grant", terms)
}

func (c *Client) Renew(ctx context.Context, holder string) (time.Time, error) {
	return callFor[time.Time](ctx, c, "Renew", holder)
}

func (c *Client) Revoke(ctx context.Context, holder string) error {
	return c.call(ctx, "Revoke", holder, nil)
}

func (c *Client) MarkOutside(ctx context.Context, holder string) error {
	return c.call(ctx, "MarkOutside", holder, nil)
}

func (c *Client) Exposed(ctx context.Context, holders []string) ([]string, error) {
	return callFor[[]string](ctx, c, "Exposed", holders)
}

func (c *Client) Watch(ctx context.Context, since string) (Snapshot, error) {
	return callFor[Snapshot](ctx, c, "Watch", since)
}

func (c *Client) Answer(ctx context.Context, fingerprint string, approve bool, scope link.Scope) (bool, error) {
	return callFor[bool](ctx, c, "Answer", []any{fingerprint, approve, scope})
}

func (c *Client) ForgetHost(ctx context.Context, host string) error {
	return c.call(ctx, "ForgetHost", host, nil)
}

func (c *Client) Traces(ctx context.Context, since string, wait bool) (redact.Offer, error) {
	return callFor[redact.Offer](ctx, c, "Traces", []any{since, wait})
}

func (c *Client) Audit(ctx context.Context, cursor string, limit int) (link.AuditPage, error) {
	return callFor[link.AuditPage](ctx, c, "Audit", []any{cursor, limit})
}

func (c *Client) Counts(ctx context.Context) (map[string]int64, error) {
	return callFor[map[string]int64](ctx, c, "Counts", nil)
}
