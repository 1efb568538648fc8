package link

import (
	"context"
	"net/http"
	"time"
)

// ModelCalls is the part of a [Runner] that calls a model provider for the hub,
// with a key that only the runner's broker has.
type ModelCalls interface {
	// StartModelCall begins a call, unless one with its ID is under way.
	StartModelCall(ctx context.Context, call ModelCall) error
	// ReadModelCall waits for more of the answer, and for [WatchLimit] at most.
	ReadModelCall(ctx context.Context, req ModelRead) (ModelPart, error)
	// EndModelCall cancels a call, or drops one that has been read. A call that
	// nobody reads for [ModelCallPatience] ends by itself.
	EndModelCall(ctx context.Context, id string) error
}

const (
	// MaxModelRequest is the most bytes in the body of a [ModelCall].
	MaxModelRequest = 8 << 20
	// ModelCallPatience is how long a call outlasts its link.
	ModelCallPatience = 30 * time.Second
)

// A ModelCall is one POST to a provider. It names no credential: the runner's
// configuration says which one serves the provider, and so where URL may lead.
type ModelCall struct {
	ID       string      `json:"id"`
	Provider string      `json:"provider"`
	URL      string      `json:"url"`
	Header   http.Header `json:"header"`
	Body     []byte      `json:"body"`
}

// A ModelRead asks for an answer from Offset on. What lies before is dropped.
type ModelRead struct {
	ID     string `json:"id"`
	Offset int64  `json:"offset"`
	// Gather, up to a second, is how long the first new bytes wait for more.
	Gather time.Duration `json:"gather"`
}

// A ModelPart is a piece of an answer, which may be empty.
type ModelPart struct {
	// Status is zero until the provider has begun to answer.
	Status int         `json:"status,omitempty"`
	Header http.Header `json:"header,omitempty"`
	Data   []byte      `json:"data,omitempty"`
	// Last says that nothing follows. Broken then says why, if the answer is not whole.
	Last   bool   `json:"last,omitempty"`
	Broken string `json:"broken,omitempty"`
	// Refused, with Last, says what the runner's owner must change.
	Refused string `json:"refused,omitempty"`
}

func (r Remote) StartModelCall(ctx context.Context, call ModelCall) error {
	return tell(ctx, r, "StartModelCall", call)
}

func (r Remote) ReadModelCall(ctx context.Context, req ModelRead) (ModelPart, error) {
	return ask[ModelPart](ctx, r, "ReadModelCall", req)
}

func (r Remote) EndModelCall(ctx context.Context, id string) error {
	return tell(ctx, r, "EndModelCall", id)
}
