package openai

import (
	"context"
	"slices"

	"earshot/internal/hub/model"
	"earshot/internal/hub/model/wire"
)

// embedBatch keeps a request within the providers' limit on its total tokens,
// even if every text is as long as a model takes.
const embedBatch = 32

// An Embedder is a [model.Embedder].
type Embedder struct {
	wire.Endpoint
	// Dimensions asks for shorter vectors, unless it is zero.
	Dimensions int
}

// Embed implements [model.Embedder].
func (c *Embedder) Embed(ctx context.Context, texts []string) ([][]float32, model.Usage, error) {
	vectors := make([][]float32, 0, len(texts))
	var usage model.Usage
	for batch := range slices.Chunk(texts, embedBatch) {
		more, tokens, err := c.embed(ctx, batch)
		if usage.Prompt += tokens; err != nil {
			return nil, usage, err
		}
		vectors = append(vectors, more...)
	}
	if slices.ContainsFunc(vectors, func(vector []float32) bool { return len(vector) == 0 || len(vector) != len(vectors[0]) }) {
		return nil, usage, wire.Fail(model.Setup, "%s did not give one vector of one length for each text; "+
			"check that it is an embedding model", c.Name())
	}
	return vectors, usage, nil
}

// embed leaves a vector nil if the server gave none.
func (c *Embedder) embed(ctx context.Context, texts []string) (vectors [][]float32, tokens int, err error) {
	input := slices.Clone(texts)
	for i, text := range input {
		if wire.Blank(text) {
			// One empty text would fail the whole batch.
			input[i] = "(empty)"
		}
	}
	var answer struct {
		Data []struct {
			// Gemini leaves Index out.
			Index     *int
			Embedding []float32
		}
		Usage wire.Counts
	}
	body := map[string]any{"model": c.Model, "input": input}
	if c.Dimensions > 0 {
		body["dimensions"] = c.Dimensions
	}
	if err := c.Fetch(ctx, wire.Post{Path: "/embeddings", Body: body}, &answer); err != nil {
		return nil, 0, err
	}
	vectors = make([][]float32, len(texts))
	for i, each := range answer.Data {
		if each.Index != nil {
			i = *each.Index
		}
		if i >= 0 && i < len(vectors) {
			vectors[i] = each.Embedding
		}
	}
	return vectors, answer.Usage.Prompt, nil
}
