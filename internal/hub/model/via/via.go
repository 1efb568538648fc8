// Package via sends a provider's calls through a runner, whose broker adds the key.
//
// A [Transport] stands in for the direct connection. Its errors are already
// sorted by remedy: a runner that is away is an outage, and one that refuses
// needs setting up.
package via

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"time"

	"earshot/internal/hub/model"
	"earshot/internal/hub/model/wire"
	"earshot/internal/link"
	"earshot/internal/sleep"
)

const (
	// reconnectWait is how long an answer under way waits for a dropped link, since
	// asking again would be paid for again.
	reconnectWait  = 10 * time.Second
	reconnectEvery = 200 * time.Millisecond
)

// A Transport is an [http.RoundTripper] for one provider's POST requests.
type Transport struct {
	Provider, Runner string
	// Find returns a runner by its name, or [link.ErrAway].
	Find func(name string) (link.Runner, error)
	// Gather is that of [link.ModelRead].
	Gather time.Duration
}

// RoundTrip returns once the provider has begun to answer. Closing the body
// cancels what is left of the call.
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	defer request.Body.Close()
	if request.ContentLength > link.MaxModelRequest {
		return nil, wire.Fail(model.Overflow, "the request is over %d MiB, which is the most that goes through a runner",
			link.MaxModelRequest>>20)
	}
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	runner, err := t.Find(t.Runner)
	if err != nil {
		return nil, t.failure(model.Outage, err)
	}
	a := &answer{Transport: t, ctx: request.Context(), runner: runner, id: rand.Text()}
	call := link.ModelCall{ID: a.id, Provider: t.Provider, URL: request.URL.String(), Header: request.Header, Body: body}
	err = runner.StartModelCall(a.ctx, call)
	if err != nil {
		a.Close()
		return nil, t.failure(model.Setup, err)
	}
	for a.part.Status == 0 {
		if err := a.fetch(); err != nil {
			a.Close()
			return nil, err
		}
	}
	return &http.Response{StatusCode: a.part.Status, Header: a.part.Header, Body: a, ContentLength: -1, Request: request}, nil
}

func (t *Transport) failure(fault model.Fault, err error) error {
	if errors.Is(err, link.ErrAway) {
		return wire.Fail(model.Outage, "its calls go through the runner %q, which is away; they go on when it is back", t.Runner)
	}
	return wire.Fail(fault, "through the runner %q: %v", t.Runner, err)
}

// An answer is the body of a response, read from the runner on demand.
type answer struct {
	*Transport
	ctx    context.Context
	runner link.Runner
	id     string
	// part is the latest, less what has been read. It ends at offset.
	part   link.ModelPart
	offset int64
}

func (a *answer) Read(p []byte) (int, error) {
	for len(a.part.Data) == 0 {
		if err := a.fetch(); err != nil {
			return 0, err
		}
	}
	n := copy(p, a.part.Data)
	a.part.Data = a.part.Data[n:]
	return n, nil
}

// fetch gets the next part, or says how the answer has ended.
func (a *answer) fetch() error {
	switch {
	case !a.part.Last:
	case a.part.Refused != "":
		return a.failure(model.Setup, errors.New(a.part.Refused))
	case a.part.Broken != "":
		return a.failure(model.Outage, errors.New(a.part.Broken))
	default:
		return io.EOF
	}
	read := link.ModelRead{ID: a.id, Offset: a.offset, Gather: a.Gather}
	part, err := a.runner.ReadModelCall(a.ctx, read)
	for dropped := time.Now(); errors.Is(err, link.ErrAway) && time.Since(dropped) < reconnectWait; {
		if !sleep.For(a.ctx, reconnectEvery) {
			return a.ctx.Err()
		}
		if runner, away := a.Find(a.Runner); away == nil {
			a.runner = runner
			part, err = runner.ReadModelCall(a.ctx, read)
		}
	}
	if err != nil {
		return a.failure(model.Outage, err)
	}
	a.part, a.offset = part, a.offset+int64(len(part.Data))
	return nil
}

// Close does not wait for the runner, which ends the call by itself if this is lost.
func (a *answer) Close() error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(a.ctx), link.ModelCallPatience)
	go func(runner link.Runner) {
		defer cancel()
		_ = runner.EndModelCall(ctx, a.id)
	}(a.runner)
	return nil
}
