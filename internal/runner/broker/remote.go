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
	"strings"
	"time"

	"earshot/internal/link"
	"earshot/internal/redact"
)

// controlPath opens the path of each call, and carries the protocol's version.
const controlPath = "/v1/"

// arguments and results have the fields of every control call.
type arguments struct {
	Terms       Terms      `json:"terms,omitzero"`
	Holder      string     `json:"holder,omitempty"`
	Holders     []string   `json:"holders,omitempty"`
	Since       string     `json:"since,omitempty"`
	Wait        bool       `json:"wait,omitempty"`
	Fingerprint string     `json:"fingerprint,omitempty"`
	Approve     bool       `json:"approve,omitempty"`
	Scope       link.Scope `json:"scope,omitempty"`
	Host        string     `json:"host,omitempty"`
	Cursor      string     `json:"cursor,omitempty"`
	Limit       int        `json:"limit,omitempty"`
}

type results struct {
	Info     Info             `json:"info,omitzero"`
	Lease    Lease            `json:"lease,omitzero"`
	Expires  time.Time        `json:"expires,omitzero"`
	Snapshot Snapshot         `json:"snapshot,omitzero"`
	Holders  []string         `json:"holders,omitempty"`
	Late     bool             `json:"late,omitempty"`
	Page     link.AuditPage   `json:"page,omitzero"`
	Counts   map[string]int64 `json:"counts,omitzero"`
	Offer    redact.Offer     `json:"offer,omitzero"`
	Error    string           `json:"error,omitempty"`
	Code     string           `json:"code,omitempty"`
}

var errorCodes = map[string]error{"no_lease": ErrNoLease, "no_ask": ErrNoAsk, "answered": ErrAnswered, "away": ErrAway}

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
	serve := func(w http.ResponseWriter, r *http.Request) (results, error) {
		if got := sha256.Sum256([]byte(r.Header.Get("Authorization"))); subtle.ConstantTimeCompare(got[:], want[:]) != 1 {
			w.WriteHeader(http.StatusUnauthorized)
			return results{}, errors.New("the broker refused this control token; give the runner the one that the broker was started with")
		}
		var in arguments
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<20)).Decode(&in); err != nil {
			return results{}, err
		}
		return dispatch(r.Context(), control, r.URL.Path, in)
	}
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		out, err := serve(w, r)
		if err != nil {
			out = results{Error: err.Error()}
		}
		for code, known := range errorCodes {
			if errors.Is(err, known) {
				out.Code = code
			}
		}
		_ = json.NewEncoder(w).Encode(out) // A client that has left needs no answer.
	})}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

func dispatch(ctx context.Context, control Control, path string, in arguments) (out results, err error) {
	switch strings.TrimPrefix(path, controlPath) {
	case "describe":
		out.Info, err = control.Describe(ctx)
	case "grant":
		out.Lease, err = control.Grant(ctx, in.Terms)
	case "renew":
		out.Expires, err = control.Renew(ctx, in.Holder)
	case "revoke":
		err = control.Revoke(ctx, in.Holder)
	case "mark-outside":
		err = control.MarkOutside(ctx, in.Holder)
	case "exposed":
		out.Holders, err = control.Exposed(ctx, in.Holders)
	case "watch":
		out.Snapshot, err = control.Watch(ctx, in.Since)
	case "answer":
		out.Late, err = control.Answer(ctx, in.Fingerprint, in.Approve, in.Scope)
	case "forget-host":
		err = control.ForgetHost(ctx, in.Host)
	case "traces":
		out.Offer, err = control.Traces(ctx, in.Since, in.Wait)
	case "audit":
		out.Page, err = control.Audit(ctx, in.Cursor, in.Limit)
	case "counts":
		out.Counts, err = control.Counts(ctx)
	default:
		err = errors.New("the broker does not know this call; run the same version of Earshot on both sides")
	}
	return out, err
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

func (c *Client) call(ctx context.Context, name string, in arguments) (out results, err error) {
	body, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://broker"+controlPath+name, bytes.NewReader(body))
	if err != nil {
		return out, err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	response, err := c.http.Do(request)
	if err != nil {
		return out, fmt.Errorf("%w; start `earshot broker`, or check the socket in [broker]: %w", ErrAway, errors.Unwrap(err))
	}
	defer response.Body.Close()
	switch err := json.NewDecoder(io.LimitReader(response.Body, 64<<20)).Decode(&out); {
	case err != nil:
		return out, fmt.Errorf("%s did not answer as a broker's control socket does: %w", c.socket, err)
	case errorCodes[out.Code] != nil:
		return out, errorCodes[out.Code]
	case out.Error != "":
		return out, errors.New(out.Error)
	}
	return out, nil
}

func (c *Client) Describe(ctx context.Context) (Info, error) {
	out, err := c.call(ctx, "describe", arguments{})
	return out.Info, err
}

func (c *Client) Grant(ctx context.Context, terms Terms) (Lease, error) {
	out, err := c.call(ctx, "grant", arguments{Terms: terms})
	return out.Lease, err
}

func (c *Client) Renew(ctx context.Context, holder string) (time.Time, error) {
	out, err := c.call(ctx, "renew", arguments{Holder: holder})
	return out.Expires, err
}

func (c *Client) Revoke(ctx context.Context, holder string) error {
	_, err := c.call(ctx, "revoke", arguments{Holder: holder})
	return err
}

func (c *Client) MarkOutside(ctx context.Context, holder string) error {
	_, err := c.call(ctx, "mark-outside", arguments{Holder: holder})
	return err
}

func (c *Client) Exposed(ctx context.Context, holders []string) ([]string, error) {
	out, err := c.call(ctx, "exposed", arguments{Holders: holders})
	return out.Holders, err
}

func (c *Client) Watch(ctx context.Context, since string) (Snapshot, error) {
	out, err := c.call(ctx, "watch", arguments{Since: since})
	return out.Snapshot, err
}

func (c *Client) Answer(ctx context.Context, fingerprint string, approve bool, scope link.Scope) (bool, error) {
	out, err := c.call(ctx, "answer", arguments{Fingerprint: fingerprint, Approve: approve, Scope: scope})
	return out.Late, err
}

func (c *Client) ForgetHost(ctx context.Context, host string) error {
	_, err := c.call(ctx, "forget-host", arguments{Host: host})
	return err
}

func (c *Client) Traces(ctx context.Context, since string, wait bool) (redact.Offer, error) {
	out, err := c.call(ctx, "traces", arguments{Since: since, Wait: wait})
	return out.Offer, err
}

func (c *Client) Audit(ctx context.Context, cursor string, limit int) (link.AuditPage, error) {
	out, err := c.call(ctx, "audit", arguments{Cursor: cursor, Limit: limit})
	return out.Page, err
}

func (c *Client) Counts(ctx context.Context) (map[string]int64, error) {
	out, err := c.call(ctx, "counts", arguments{})
	return out.Counts, err
}
