// Package via holds the model calls that a runner makes for its hub.
//
// Start at [Calls.Start]. The link only answers questions, so the hub reads an
// answer piece by piece. A provider is read no further ahead than one window,
// and a call that the hub has abandoned is cancelled.
package via

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"earshot/internal/config"
	"earshot/internal/disk"
	"earshot/internal/link"
	"earshot/internal/runner/broker"
)

const (
	// maxCalls leaves half of the link to jobs and files.
	maxCalls  = 128
	window    = 256 << 10
	chunk     = 16 << 10
	maxGather = time.Second
)

// answerHeaders are those that the hub gets. The rest describe the account at the provider.
var answerHeaders = []string{"Content-Type", "Location", "Retry-After", "Retry-After-Ms", "X-Should-Retry"}

// Calls is the calls under way. The zero value is ready.
type Calls struct {
	mu   sync.Mutex
	byID map[string]*call
}

type call struct {
	cancel    context.CancelFunc
	abandoned *time.Timer

	mu sync.Mutex
	// part.Data is what the hub has yet to acknowledge, which begins at offset.
	part    link.ModelPart
	offset  int64
	changed chan struct{}
}

// Start sends a call in the background, unless its ID is under way. own has the runner's headers for the provider.
func (cs *Calls) Start(req link.ModelCall, own http.Header, transport http.RoundTripper) error {
	if err := disk.CheckID(req.ID); err != nil {
		return err
	}
	if len(req.Body) > link.MaxModelRequest {
		return fmt.Errorf("the request is over %d MiB", link.MaxModelRequest>>20)
	}
	request, err := http.NewRequest(http.MethodPost, req.URL, bytes.NewReader(req.Body))
	if err != nil {
		return err
	}
	if request.Header, err = joinHeaders(req, own); err != nil {
		return err
	}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	switch {
	case cs.byID[req.ID] != nil:
		return nil
	case len(cs.byID) >= maxCalls:
		return link.ErrAway // as the link itself answers when it is full
	case cs.byID == nil:
		cs.byID = map[string]*call{}
	}
	ctx, cancel := context.WithCancel(context.Background())
	id := req.ID // the timer must not keep the body alive
	c := &call{cancel: cancel, changed: make(chan struct{}), abandoned: time.AfterFunc(link.ModelCallPatience, func() { cs.End(id) })}
	cs.byID[id] = c
	go func() {
		err := c.receive(ctx, transport, request.WithContext(ctx))
		c.update(func() {
			if c.part.Last = true; err != nil {
				c.part.Broken = err.Error()
			}
		})
	}()
	return nil
}

// joinHeaders lets the runner's word stand over the hub's, and refuses what could send the key elsewhere.
func joinHeaders(req link.ModelCall, own http.Header) (http.Header, error) {
	joined := http.Header{}
	maps.Copy(joined, own)
	for name, values := range req.Header {
		// Some servers read an underscore as a dash.
		if len(values) == 0 || own.Get(name) != "" || own.Get(strings.ReplaceAll(name, "_", "-")) != "" {
			continue
		}
		if !config.HubMaySend(name, values[0]) {
			return nil, fmt.Errorf("it does not take the header %.80q from a hub, as that could send the key elsewhere; "+
				"in its own configuration, set it in headers under [providers.%.80s]", name, req.Provider)
		}
		joined.Set(name, values[0])
	}
	return joined, nil
}

func only(header http.Header, names []string) http.Header {
	kept := http.Header{}
	for _, name := range names {
		if value := header.Get(name); value != "" {
			kept.Set(name, value)
		}
	}
	return kept
}

func (c *call) receive(ctx context.Context, transport http.RoundTripper, request *http.Request) error {
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if reason := response.Header.Get(broker.RefusalHeader); reason != "" {
		body, _ := io.ReadAll(io.LimitReader(response.Body, chunk)) // the status is enough to go on
		text := strings.TrimSpace(string(body))
		if response.StatusCode >= http.StatusInternalServerError || reason == "no_lease" {
			return errors.New(text)
		}
		c.update(func() { c.part.Refused = text })
		return nil
	}
	c.update(func() { c.part.Status, c.part.Header = response.StatusCode, only(response.Header, answerHeaders) })
	buffer := make([]byte, chunk)
	for c.await(ctx, func() bool { return len(c.part.Data) < window }) {
		n, err := response.Body.Read(buffer)
		c.update(func() { c.part.Data = append(c.part.Data, buffer[:n]...) })
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (c *call) update(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	close(c.changed)
	c.changed = make(chan struct{})
}

// await waits until ready holds, and reports false if ctx ended first.
func (c *call) await(ctx context.Context, ready func() bool) bool {
	for {
		c.mu.Lock()
		ok, changed := ready(), c.changed
		c.mu.Unlock()
		if ok {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

func (c *call) awaitFor(ctx context.Context, limit time.Duration, ready func() bool) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	c.await(ctx, ready)
}

// Read implements [link.ModelCalls.ReadModelCall]. The same offset can be read
// again until a later one has been.
func (cs *Calls) Read(ctx context.Context, req link.ModelRead) (link.ModelPart, error) {
	cs.mu.Lock()
	c := cs.byID[req.ID]
	cs.mu.Unlock()
	if c == nil {
		return link.ModelPart{}, errors.New("the call is no longer under way there")
	}
	c.abandoned.Reset(link.ModelCallPatience + link.WatchLimit)
	defer c.abandoned.Reset(link.ModelCallPatience)
	c.update(func() {
		if taken := req.Offset - c.offset; taken > 0 && taken <= int64(len(c.part.Data)) {
			c.part.Data, c.offset = slices.Clone(c.part.Data[taken:]), req.Offset
		}
	})
	c.awaitFor(ctx, link.WatchLimit, func() bool { return c.part.Last || len(c.part.Data) > 0 || c.offset != req.Offset })
	c.awaitFor(ctx, min(req.Gather, maxGather), func() bool { return c.part.Last || len(c.part.Data) >= window })
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.offset != req.Offset {
		return link.ModelPart{}, fmt.Errorf("the answer stands at byte %d, and cannot be read from %d", c.offset, req.Offset)
	}
	return c.part, ctx.Err()
}

// End cancels a call and forgets it.
func (cs *Calls) End(id string) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if c := cs.byID[id]; c != nil {
		c.abandoned.Stop()
		c.cancel()
		delete(cs.byID, id)
	}
}
