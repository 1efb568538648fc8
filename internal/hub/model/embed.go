package model

import "context"

// An Embedder turns texts into vectors with one model.
type Embedder interface {
	// Embed returns one vector for each text, in order, all of one length.
	// Unless ctx ended, the error is an [*Error].
	Embed(ctx context.Context, texts []string) ([][]float32, Usage, error)
}
