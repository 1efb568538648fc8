// Package providers turns configuration and presets into models.
//
// Start at [New]. [Catalog.Router] and [Catalog.Worker] say which model is in
// force, and [Catalog.Open] gives its client. Keys are looked up on every call,
// so one that is stored or rotated later takes effect with no restart.
package providers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"earshot/internal/config"
	"earshot/internal/hub/model"
	"earshot/internal/hub/model/anthropic"
	"earshot/internal/hub/model/openai"
	"earshot/internal/hub/model/wire"
	"earshot/internal/public"
)

// A local model on a CPU reads a long prompt for many minutes, in silence.
const (
	localIdleTimeout = 20 * time.Minute
	localTimeout     = time.Hour
)

// A Catalog knows every provider. It is safe for concurrent use.
type Catalog struct {
	// Transports replaces the direct connection for the providers that it
	// names. One with via has no other. Set it before the first call.
	Transports map[string]http.RoundTripper

	// Config names the models. Replace it before the first call to follow reloads, which leave the providers as they are.
	Config *config.Live

	// override is the --model flag.
	override  string
	providers map[string]*provider
	// blind has the names of the models that have refused to take pictures.
	blind sync.Map
}

// A provider is a preset with its section laid over it, or a section alone.
type provider struct {
	Preset
	section config.Provider
	format  wire.Format
	key     wire.Key
}

// New checks that every model in cfg has a provider. override is the --model
// flag, which stands in for [worker] model. resolve looks up a secret.
func New(cfg *config.Config, override string, resolve func(ctx context.Context, ref string) (string, error)) (*Catalog, error) {
	c := &Catalog{Config: config.NewLive(cfg), override: override, providers: map[string]*provider{}}
	for _, preset := range Presets() {
		c.providers[preset.Name] = &provider{Preset: preset}
	}
	for name, section := range cfg.Providers {
		p := cmp.Or(c.providers[name], &provider{Preset: Preset{Name: name, Format: openai.Format}})
		p.section, c.providers[name] = section, p
	}
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(c.providers)) {
		if err := c.providers[name].applySection(resolve); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", cfg.Where("providers."+name), err))
		}
	}
	named := c.namedModels()
	if override != "" {
		named["--model"] = override
	}
	for _, where := range slices.Sorted(maps.Keys(named)) {
		if _, _, err := c.find(named[where]); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", where, err))
		}
	}
	if err := errors.Join(problems...); err != nil {
		return nil, err
	}
	if name := cfg.Search.Embeddings; name != "" && name != config.NoEmbeddings {
		if _, err := c.Embedder(name); err != nil {
			return nil, fmt.Errorf("%s: embeddings under [search]: %w", cfg.Where("search.embeddings"), err)
		}
	}
	return c, nil
}

func (p *provider) applySection(resolve func(context.Context, string) (string, error)) error {
	p.Format = cmp.Or(p.section.Format, p.Format)
	known := slices.Index(Formats(), p.Format)
	if known < 0 {
		return fmt.Errorf("[providers.%s] has the format %q; use one of: %s", p.Name, p.Format, strings.Join(Formats(), ", "))
	}
	p.format = formats[known]
	if p.BaseURL = cmp.Or(p.section.BaseURL, p.OtherURLs[p.Format], p.BaseURL); p.BaseURL == "" {
		return fmt.Errorf("[providers.%s] is not a preset, so it needs a base_url", p.Name)
	}
	p.key.Resolve = resolve
	if p.section.Key != "" {
		p.key.Refs = []string{p.section.Key}
	} else if p.KeyVariable != "" && p.section.Via == "" {
		p.key.Refs = []string{"env:" + p.KeyVariable, "vault:" + p.KeyVariable}
	}
	keyHeader := "Authorization"
	if p.Format == anthropic.Format {
		keyHeader = "X-Api-Key"
	}
	for name := range p.section.Headers {
		if len(p.key.Refs) > 0 && strings.EqualFold(name, keyHeader) {
			return fmt.Errorf("[providers.%s] has %s in headers, which is where its key goes; remove it, and set key", p.Name, name)
		}
	}
	return nil
}

// headers returns those that the hub sends. A file that serves a runner too may have some that only the runner adds.
func (p *provider) headers() config.Headers {
	if p.section.Via != "" {
		return p.section.Headers.ForRunner()
	}
	return p.section.Headers
}

// namedModels maps each place in the configuration that names a model to it.
func (c *Catalog) namedModels() map[string]string {
	cfg, named := c.Config.Now(), map[string]string{}
	add := func(table, key, name string) {
		named[fmt.Sprintf("%s: [%s] %s", cfg.Where(table+"."+key), table, key)] = name
	}
	add("router", "model", cfg.Router.Model)
	add("worker", "model", cfg.Worker.Model)
	if cfg.Search.Embeddings != config.NoEmbeddings {
		add("search", "embeddings", cfg.Search.Embeddings)
	}
	for name, profile := range cfg.Workers {
		add("workers."+name, "model", profile.Model)
	}
	maps.DeleteFunc(named, func(_, name string) bool { return name == "" })
	return named
}

// find splits "provider/model" at the first slash; a model's name may hold more.
func (c *Catalog) find(name string) (*provider, string, error) {
	providerName, id, _ := strings.Cut(name, "/")
	if providerName == "" || id == "" {
		return nil, "", wire.Fail(model.Setup, `%q is not a model; write it as "PROVIDER/NAME", such as "anthropic/claude-sonnet-5-6"`, name)
	}
	p := c.providers[providerName]
	if p == nil {
		return nil, "", wire.Fail(model.Setup, "there is no provider %q; use one of %s, or add [providers.%s] with its base_url",
			providerName, strings.Join(slices.Sorted(maps.Keys(c.providers)), ", "), providerName)
	}
	return p, id, nil
}

// Open returns the model called "provider/model". It does no I/O: a missing key
// is the error of the first call.
func (c *Catalog) Open(_ context.Context, name string) (*model.Model, error) {
	p, id, err := c.find(name)
	if err != nil {
		return nil, err
	}
	endpoint := c.endpoint(p, id)
	opened := &model.Model{
		Client: p.format.Open(endpoint), Name: name, Format: p.Format, Price: cmp.Or(p.ownPrice(id), p.listPrice(id)),
		MaxOutput: cmp.Or(endpoint.MaxOutputTokens, wire.DefaultMaxTokens), Local: p.local(),
	}
	opened.Restater, _ = opened.Client.(model.Restater)
	return c.withVision(opened, p, id), nil
}

// ownPrice returns the price that the configuration gives a model, or nil.
func (p *provider) ownPrice(id string) *model.Price {
	price := cmp.Or(p.section.Models[id].Price, p.section.Price)
	if price == nil {
		return nil
	}
	return &model.Price{Input: *price.Input, Output: *price.Output, CacheRead: *price.CacheRead, CacheWrite: *price.CacheWrite}
}

func (c *Catalog) endpoint(p *provider, id string) wire.Endpoint {
	own, all := p.section.Models[id], p.section.ModelSettings
	endpoint := wire.Endpoint{
		Provider: p.Name, Model: id, BaseURL: p.BaseURL, Key: p.key, Transport: c.Transports[p.Name], OnlyMaxTokens: p.OnlyMaxTokens,
		Headers:         p.headers(),
		Version:         cmp.Or(own.AnthropicVersion, all.AnthropicVersion),
		MaxOutputTokens: cmp.Or(own.MaxOutputTokens, all.MaxOutputTokens),
		Effort:          cmp.Or(own.Effort, all.Effort),
		IdleTimeout:     cmp.Or(own.IdleTimeout, all.IdleTimeout).Duration,
		Timeout:         cmp.Or(own.Timeout, all.Timeout).Duration,
	}
	if p.section.Via != "" {
		endpoint.Via, endpoint.Transport = p.section.Via, viaTransport{c, p}
	}
	if p.local() {
		endpoint.IdleTimeout, endpoint.Timeout = cmp.Or(endpoint.IdleTimeout, localIdleTimeout), cmp.Or(endpoint.Timeout, localTimeout)
	}
	return endpoint
}

// A viaTransport finds its way at each call, so a model may be opened before
// [Catalog.Transports] is set, and never falls back on a direct connection.
type viaTransport struct {
	catalog  *Catalog
	provider *provider
}

func (v viaTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if transport := v.catalog.Transports[v.provider.Name]; transport != nil {
		return transport.RoundTrip(request)
	}
	request.Body.Close()
	return nil, wire.Fail(model.Setup, "its calls go through the runner %q, which only a running hub can reach; "+
		"use a configuration with key in place of via", v.provider.section.Via)
}

// local reports whether the provider is on this machine or its private network.
func (p *provider) local() bool {
	address, err := url.Parse(p.BaseURL)
	if err != nil {
		return false
	}
	ip, _ := netip.ParseAddr(address.Hostname())
	return p.SelfHosted || public.Loopback(address.Hostname()) || ip.IsPrivate()
}
