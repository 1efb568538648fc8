package providers

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"

	"earshot/internal/config"
	"earshot/internal/hub/model"
	"earshot/internal/hub/model/openai"
	"earshot/internal/hub/model/wire"
	"earshot/internal/secret"
)

// A knownEmbedding is a model of the provider with this name, or at this host.
type knownEmbedding struct {
	provider, host, model string
	// price is in US dollars per million tokens.
	price float64
	// dimensions is what to ask for, or zero if the model takes no such parameter.
	dimensions int
}

// knownEmbeddings has each provider's default model before its others. docs/search-by-meaning.md lists them.
var knownEmbeddings = []knownEmbedding{
	{"openai", "api.openai.com", "text-embedding-3-small", 0.02, 512},
	{"openai", "api.openai.com", "text-embedding-3-large", 0.13, 1024},
	{"openai", "api.openai.com", "text-embedding-ada-002", 0.10, 0},
	{"gemini", "generativelanguage.googleapis.com", "gemini-embedding-001", 0.15, 768},
	{"mistral", "api.mistral.ai", "mistral-embed", 0.10, 0},
}

// embeddings returns the models that the provider is known to offer. Its host says more than the name that it was given.
func (p *provider) embeddings() []knownEmbedding {
	if !p.format.Embeds {
		return nil
	}
	host := hostOf(p.BaseURL)
	differs := func(k knownEmbedding) bool { return k.provider != p.Name }
	if slices.ContainsFunc(knownEmbeddings, func(k knownEmbedding) bool { return k.host == host }) {
		differs = func(k knownEmbedding) bool { return k.host != host }
	}
	return slices.DeleteFunc(slices.Clone(knownEmbeddings), differs)
}

func hostOf(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return parsed.Host
}

// Hosts returns where each provider is, by its name.
func (c *Catalog) Hosts() map[string]string {
	hosts := map[string]string{}
	for name, p := range c.providers {
		hosts[name] = hostOf(p.BaseURL)
	}
	return hosts
}

// Embedding returns the model for search by meaning: the configured one, or else that of
// the Router's provider, or else that of the Workers'. It is nil if there is none.
func (c *Catalog) Embedding(ctx context.Context) *model.Embedding {
	if name := c.Config.Now().Search.Embeddings; name != "" {
		// What cannot be opened is "off": New refuses any other such name.
		named, _ := c.Embedder(name)
		return named
	}
	// With no model for the agents there is no provider in use, which they report themselves.
	router, _ := c.Router(ctx)
	worker, _ := c.Worker(ctx, "")
	for _, name := range []string{router, worker} {
		if p, _, err := c.find(name); err == nil && len(p.embeddings()) > 0 {
			chosen := c.embedding(p, p.embeddings()[0].model)
			chosen.ByDefault = true
			return chosen
		}
	}
	return nil
}

// Embedder returns the embedding model called "provider/model".
func (c *Catalog) Embedder(name string) (*model.Embedding, error) {
	p, id, err := c.find(name)
	if err != nil {
		return nil, err
	}
	if !p.format.Embeds {
		return nil, wire.Fail(model.Setup, "%s: the %s format has no embeddings; use a provider in an OpenAI format, such as openai or ollama",
			name, p.format.Title)
	}
	return c.embedding(p, id), nil
}

func (c *Catalog) embedding(p *provider, id string) *model.Embedding {
	client, price := &openai.Embedder{Endpoint: c.endpoint(p, id)}, p.listPrice(id)
	for _, known := range p.embeddings() {
		if known.model == id {
			client.Dimensions, price = known.dimensions, &model.Price{Input: known.price}
		}
	}
	return &model.Embedding{Embedder: client, Name: p.Name + "/" + id, Host: hostOf(p.BaseURL), Price: cmp.Or(p.ownPrice(id), price)}
}

// CheckEmbedding says which model search by meaning has and what that covers, with no call to it.
func CheckEmbedding(ctx context.Context, cfg *config.Config, resolver *secret.Resolver) (summary string, err error) {
	c, err := New(cfg, "", resolver.Resolve)
	if err != nil {
		return "", err
	}
	switch m := c.Embedding(ctx); {
	case cfg.Search.Embeddings == config.NoEmbeddings:
		return "by words alone, as embeddings is off", nil
	case m == nil:
		return "by words alone, as no provider in use is known to offer embeddings; name a model with embeddings under [search]", nil
	case m.ByDefault:
		return fmt.Sprintf("by words, and by meaning with %s for what agents on that provider were shown or wrote", m.Name), nil
	default:
		return fmt.Sprintf("by words, and by meaning with %s for all records", m.Name), c.checkKey(ctx, m.Name)
	}
}
