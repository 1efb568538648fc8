package model

import "context"

// An Embedder turns texts into vectors with one model.
type Embedder interface {
	// Embed returns one vector for each text, in order, all of one length.
	// Unless ctx ended, the error is an [*Error].
	Embed(ctx context.Context, texts []string) ([][]float32, Usage, error)
}

// An Embedding is an [Embedder] and what is known of the model behind it.
type Embedding struct {
	Embedder
	// Name is "provider/model", and Host is where the provider is.
	Name, Host string
	// Price is nil when it is not known.
	Price *Price
	// ByDefault says that nobody named the model, so its provider may be sent only what it has had before.
	ByDefault bool
}
