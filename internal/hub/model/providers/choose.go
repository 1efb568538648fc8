package providers

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"earshot/internal/hub/model"
	"earshot/internal/hub/model/wire"
	"earshot/internal/secret"
)

// Router returns the name of the Router's model: the configured one, or else
// the cheap model of the Workers' provider, or else the Workers' own.
func (c *Catalog) Router(ctx context.Context) (string, error) {
	if name := c.Config.Now().Router.Model; name != "" {
		return name, nil
	}
	return c.choose(ctx, c.worker(), func(p *provider) string { return p.Router })
}

// Worker returns the name of a profile's model. The default profile is "", and
// it also serves a profile that names no model or is no longer configured.
func (c *Catalog) Worker(ctx context.Context, profile string) (string, error) {
	if name := cmp.Or(c.Config.Now().Workers[profile].Model, c.worker()); name != "" {
		return name, nil
	}
	return c.choose(ctx, c.Config.Now().Router.Model, func(p *provider) string { return p.Worker })
}

// worker returns the default profile's model, if one is named.
func (c *Catalog) worker() string { return cmp.Or(c.override, c.Config.Now().Worker.Model) }

// choose picks a role's default at the provider of the other role's model, so
// that naming one model never sends anything to a second provider.
func (c *Catalog) choose(ctx context.Context, other string, preferred func(*provider) string) (string, error) {
	if other == "" {
		p, err := c.detect(ctx)
		if err != nil {
			return "", err
		}
		return p.Name + "/" + preferred(p), nil
	}
	p, _, err := c.find(other)
	if err != nil {
		return "", err
	}
	// Another server under a preset's name need not have the preset's models.
	if preferred(p) == "" || p.section.BaseURL != "" {
		return other, nil
	}
	return p.Name + "/" + preferred(p), nil
}

// detect returns the first preset that has a key. A provider that was
// configured for no named model is taken as the one that was meant.
func (c *Catalog) detect(ctx context.Context) (*provider, error) {
	meant := maps.Clone(c.Config.Now().Providers)
	for _, name := range c.namedModels() {
		providerName, _, _ := strings.Cut(name, "/")
		delete(meant, providerName)
	}
	var variables []string
	var keyErr error
	var trouble string
	for _, preset := range Presets() {
		p := c.providers[preset.Name]
		if _, ok := meant[p.Name]; p.Worker == "" || len(meant) > 0 && !ok {
			continue
		}
		if _, keyErr = p.key.Value(ctx); keyErr == nil {
			return p, nil
		}
		if trouble == "" && !errors.Is(keyErr, secret.ErrNotSet) {
			trouble = " (" + keyErr.Error() + ")"
		}
		variables = append(variables, p.KeyVariable)
	}
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case len(meant) == 0:
		return nil, wire.Fail(model.Setup, "no model is set up: put one of %s in the environment or in the vault (`earshot secrets set NAME`), "+
			"or name a local model with --model ollama/NAME%s", strings.Join(variables, ", "), trouble)
	case keyErr != nil:
		return nil, wire.Fail(model.Setup, "no usable key: %v", keyErr)
	}
	name := slices.Min(slices.Collect(maps.Keys(meant)))
	return nil, wire.Fail(model.Setup, `[providers.%s] has no default model: `+
		`set model = "%s/NAME" under [worker], or pass --model %s/NAME`, name, name, name)
}
