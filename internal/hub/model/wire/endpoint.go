// Package wire is what the model adapters share: the HTTP call with its
// deadlines and size limits, the sorting of failures by remedy, and the rules
// that keep a conversation acceptable to every provider.
//
// Start at [Endpoint.Complete]. Nothing here follows a redirect or looks for a key by itself,
// only a call whose key has just been rotated is sent again, and no error holds the key.
package wire

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"earshot/internal/config"
	"earshot/internal/hub/model"
)

// The deadlines of an [Endpoint] that sets none. A model may think for minutes
// with nothing to show.
const (
	DefaultIdleTimeout = 5 * time.Minute
	DefaultTimeout     = 20 * time.Minute
)

// DefaultMaxTokens is the output limit where one is needed and none is set. It has to cover the thinking too.
const DefaultMaxTokens = 32000

// A Format describes a wire format.
type Format struct {
	// Name is the value of a provider's format, and Title is for a sentence.
	Name, Title string
	Open        func(Endpoint) model.Client
	// Embeds says that its servers also take OpenAI's calls for embeddings.
	Embeds bool
}

// An Endpoint is one model at one provider.
type Endpoint struct {
	Provider, Model string
	BaseURL         string
	Key             Key
	// Headers go with every call. Key resolves their references.
	Headers config.Headers
	// Transport is nil for direct calls.
	Transport http.RoundTripper
	// Via names the runner that adds the key, if one does.
	Via string
	// IdleTimeout limits the wait for more of the answer; Timeout, the whole call.
	IdleTimeout, Timeout time.Duration
	// MaxOutputTokens and Effort are left to the adapter when they are zero.
	MaxOutputTokens int
	Effort          string
	// Version is that of the API, for a format that sends one.
	Version string
	// OnlyMaxTokens is for a server that knows no other name for the output limit, whatever the model.
	OnlyMaxTokens bool
}

// Name is "provider/model".
func (e *Endpoint) Name() string { return e.Provider + "/" + e.Model }

// A Post is one request to an [Endpoint].
type Post struct {
	// Path follows the base URL.
	Path   string
	Header map[string]string
	// KeyHeader carries the bare key. Without it, the key is a bearer token.
	KeyHeader string
	Body      any
	// pictures says that Body has some.
	pictures bool
}

var direct = sync.OnceValue(func() http.RoundTripper {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	// Every Worker calls the same host.
	transport.MaxIdleConnsPerHost = 32
	return transport
})

// A call is a Post under way.
type call struct {
	*Endpoint
	url, key string
	// secrets are the values of the references in Headers.
	secrets  []string
	pictures bool
	// idle ends the call when it fires, and is put off by progress.
	idle       *time.Timer
	progressed time.Time
}

func (c *call) progress() {
	c.progressed = time.Now()
	c.idle.Reset(cmp.Or(c.IdleTimeout, DefaultIdleTimeout))
}

// do sends post and gives a successful response to read. It returns the error
// of ctx, or a [*model.Error].
func (e *Endpoint) do(parent context.Context, post Post, read func(*call, *http.Response) error) error {
	idle, total := cmp.Or(e.IdleTimeout, DefaultIdleTimeout), cmp.Or(e.Timeout, DefaultTimeout)
	ctx, cancel := context.WithCancelCause(parent)
	defer cancel(nil)
	deadline := time.AfterFunc(total, func() {
		cancel(Fail(model.Outage, "the answer took over %s; if the model is that slow, raise timeout under [providers.%s]", total, e.Provider))
	})
	defer deadline.Stop()
	c := &call{Endpoint: e, url: strings.TrimRight(e.BaseURL, "/") + post.Path, pictures: post.pictures}
	c.idle = time.AfterFunc(idle, func() {
		cancel(Fail(model.Outage, "no progress for %s; if the model is that slow, raise idle_timeout under [providers.%s]", idle, e.Provider))
	})
	defer c.idle.Stop()

	err := c.send(ctx, post, read)
	if failure, ok := errors.AsType[*Failure](err); ok && failure.is(400, 401, 403) && c.explain(err).Fault == model.Setup && c.rotated(ctx) {
		err = c.send(ctx, post, read)
	}
	switch {
	case err == nil:
		return nil
	case parent.Err() != nil:
		return parent.Err()
	}
	return c.explain(cmp.Or(context.Cause(ctx), err))
}

func (c *call) send(ctx context.Context, post Post, read func(*call, *http.Response) error) error {
	body, err := json.Marshal(post.Body)
	if err != nil {
		return Fail(model.Rejected, "the request cannot be written as JSON: %v", err)
	}
	if c.key, err = c.Key.Value(ctx); err != nil {
		return Fail(model.Setup, "no usable key: %v", err)
	}
	configured, secrets, err := c.Headers.Resolved(ctx, c.Key.Resolve)
	if c.secrets = secrets; err != nil {
		return Fail(model.Setup, "%v", err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return Fail(model.Setup, "%v; check base_url under [providers.%s]", err, c.Provider)
	}
	// llama.cpp drops a connection after a stream without saying so, which fails
	// the next call on it. Only a TLS connection is worth that risk.
	request.Close = request.URL.Scheme == "http"
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "earshot")
	for name, value := range post.Header {
		request.Header.Set(name, value)
	}
	maps.Copy(request.Header, configured)
	switch {
	case c.key == "":
	case post.KeyHeader != "":
		request.Header.Set(post.KeyHeader, c.key)
	default:
		request.Header.Set("Authorization", "Bearer "+c.key)
	}
	client := http.Client{
		Transport:     c.Transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	if client.Transport == nil {
		client.Transport = direct()
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return refusal(response)
	}
	return read(c, response)
}

// Fetch sends post and decodes an answer that is not streamed.
func (e *Endpoint) Fetch(ctx context.Context, post Post, answer any) error {
	return e.do(ctx, post, func(c *call, response *http.Response) error {
		body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxFetch))
		if err != nil {
			return err
		}
		if failure := parseFailure(body); failure != nil {
			return failure
		}
		if err := json.Unmarshal(body, answer); err != nil {
			return Fail(model.Setup, "%s gave an answer in another format; check base_url under [providers.%s]", c.url, c.Provider)
		}
		return nil
	})
}
