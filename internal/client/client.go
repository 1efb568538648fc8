// Package client calls a hub's HTTP API.
//
// Start at [Find]. [Do], [Get] and [All] reach any route, and [Client.Follow]
// reads the event stream through restarts without missing or repeating an event.
package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"strings"

	"earshot/internal/datadir"
	"earshot/internal/hub/api"
	"earshot/internal/record"
)

// ErrUnreachable means that no hub answered.
var ErrUnreachable = errors.New("no Earshot answers")

// A Client talks to one hub.
type Client struct {
	URL, Token string
}

// Find returns a client for EARSHOT_URL, or else for the hub that uses the data
// folder. The token is EARSHOT_TOKEN, or else the one in that folder.
func Find(dir datadir.Dir) (*Client, error) {
	local, err := dir.Read(datadir.URL)
	if err != nil {
		return nil, err
	}
	c := &Client{URL: strings.TrimRight(cmp.Or(os.Getenv("EARSHOT_URL"), local), "/"), Token: strings.TrimSpace(os.Getenv("EARSHOT_TOKEN"))}
	if c.URL == "" {
		return nil, fmt.Errorf("%w for the data folder %s; start one with `earshot up`, or set EARSHOT_URL", ErrUnreachable, dir)
	}
	if parsed, err := url.Parse(c.URL); err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, errors.New("EARSHOT_URL must be a URL such as http://127.0.0.1:7411")
	}
	if c.Token == "" && onThisMachine(c.URL, local) {
		if c.Token, err = dir.Read(datadir.Token); err != nil {
			return nil, err
		}
	}
	if c.Token == "" {
		return nil, fmt.Errorf("there is no token for %s; set EARSHOT_TOKEN", c.URL)
	}
	return c, nil
}

// onThisMachine keeps the local owner's token from being sent to another hub.
func onThisMachine(address, local string) bool {
	parsed, err := url.Parse(address)
	return address == local || err == nil && (parsed.Hostname() == "localhost" || parsed.Hostname() == "127.0.0.1")
}

// transient reports whether the same call may yet succeed.
func transient(err error) bool {
	problem, answered := errors.AsType[*api.Problem](err)
	return !answered || problem.Status >= 500 || problem.Status == http.StatusTooManyRequests
}

// A Request is one call.
type Request struct {
	Method, Path string
	// Body, if set, is sent as JSON.
	Body   any
	Header http.Header
}

// Open makes a call and returns the answer's body. Any status but 2xx is a [*api.Problem].
func (c *Client) Open(ctx context.Context, r Request) (io.ReadCloser, error) {
	var body io.Reader
	if r.Body != nil {
		encoded, err := json.Marshal(r.Body)
		if err != nil {
			return nil, err
		}
		body = bytes.NewReader(encoded)
	}
	req, err := http.NewRequestWithContext(ctx, r.Method, c.URL+r.Path, body)
	if err != nil {
		return nil, fmt.Errorf("the hub's address must be a URL such as http://127.0.0.1:7411: %w", err)
	}
	maps.Copy(req.Header, r.Header)
	req.Header.Set("Authorization", "Bearer "+c.Token)
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), fmt.Errorf("%w at %s (%w); start it with `earshot up`", ErrUnreachable, c.URL, errors.Unwrap(err)))
	}
	if resp.StatusCode/100 == 2 {
		return resp.Body, nil
	}
	return nil, c.problemOf(resp)
}

func (c *Client) problemOf(resp *http.Response) error {
	defer resp.Body.Close()
	problem := &api.Problem{Status: resp.StatusCode, Detail: c.URL + " answered " + resp.Status}
	// A proxy's error page is no problem document, and the status says enough.
	_ = json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(problem)
	return problem
}

// Do makes a call and reads its JSON answer.
func Do[T any](ctx context.Context, c *Client, r Request) (answer T, err error) {
	body, err := c.Open(ctx, r)
	if err != nil {
		return answer, err
	}
	defer body.Close()
	if err := json.NewDecoder(body).Decode(&answer); err != nil {
		return answer, cmp.Or(ctx.Err(), fmt.Errorf("read the answer of %s: %w; check that it is an Earshot", c.URL, err))
	}
	return answer, nil
}

// Get is [Do] for a GET.
func Get[T any](ctx context.Context, c *Client, path string) (T, error) {
	return Do[T](ctx, c, Request{Method: http.MethodGet, Path: path})
}

// Post is [Do] for a POST. The body may be nil.
func Post[T any](ctx context.Context, c *Client, path string, body any) (T, error) {
	return Do[T](ctx, c, Request{Method: http.MethodPost, Path: path, Body: body})
}

// Delete is [Do] for a DELETE.
func Delete[T any](ctx context.Context, c *Client, path string) (T, error) {
	return Do[T](ctx, c, Request{Method: http.MethodDelete, Path: path})
}

// All returns every item of a list.
func All[T any](ctx context.Context, c *Client, path string) ([]T, error) {
	items, separator := []T{}, "?"
	if strings.Contains(path, "?") {
		separator = "&"
	}
	for page := (record.Page[T]{HasMore: true}); page.HasMore; {
		var err error
		if page, err = Get[record.Page[T]](ctx, c, path+separator+"limit=500&cursor="+url.QueryEscape(page.NextCursor)); err != nil {
			return nil, err
		}
		items = append(items, page.Items...)
	}
	return items, nil
}
