package config

// Search is the [search] section.
type Search struct {
	// Embeddings is the "provider/model" for vector search; empty means none.
	Embeddings string `toml:"embeddings"`
}

func (s *Search) Check(c *Checker) { c.modelName("embeddings", s.Embeddings) }
