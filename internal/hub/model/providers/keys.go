package providers

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"earshot/internal/config"
	"earshot/internal/hub/model/anthropic"
	"earshot/internal/secret"
)

// Check returns the default models, and what is wrong with them or their keys. It calls neither.
func Check(ctx context.Context, cfg *config.Config, resolver *secret.Resolver) (router, worker string, err error) {
	c, err := New(cfg, "", resolver.Resolve)
	if err != nil {
		return "", "", err
	}
	router, routerErr := c.Router(ctx)
	worker, workerErr := c.Worker(ctx, "")
	if err := cmp.Or(routerErr, workerErr); err != nil {
		return router, worker, err
	}
	return router, worker, cmp.Or(c.checkKey(ctx, router), c.checkKey(ctx, worker))
}

// checkKey says what is wrong with the key or the headers of "provider/model", with no call to it.
func (c *Catalog) checkKey(ctx context.Context, name string) error {
	p, _, err := c.find(name)
	if err != nil {
		return err
	}
	if _, err = p.key.Value(ctx); err != nil {
		return err
	}
	_, _, err = p.headers().Resolved(ctx, p.key.Resolve)
	return err
}

// MissingKey returns the presets of which one's key would give Earshot a model. It
// returns none if there is a key, or if cfg says where one is. Its arguments are those of [New].
func MissingKey(ctx context.Context, cfg *config.Config, override string, resolve func(context.Context, string) (string, error)) []Preset {
	named, _, _ := strings.Cut(cmp.Or(override, cfg.Worker.Model, cfg.Router.Model), "/")
	if section := cfg.Providers[named]; named == "" && len(cfg.Providers) > 0 || section.Key != "" || section.Via != "" {
		return nil
	}
	var missing []Preset
	for _, preset := range Presets() {
		if preset.KeyVariable == "" || named != "" && named != preset.Name {
			continue
		}
		for _, scheme := range []string{"env:", "vault:"} {
			if _, err := resolve(ctx, scheme+preset.KeyVariable); err == nil {
				return nil
			}
		}
		missing = append(missing, preset)
	}
	return missing
}

// KeyReferences returns where in the environment the presets' keys would be.
func KeyReferences() (references []string) {
	for _, preset := range Presets() {
		if preset.KeyVariable != "" {
			references = append(references, "env:"+preset.KeyVariable)
		}
	}
	return references
}

// Credentials makes a credential of each provider's key, under the name that its
// clients look for. A section of that name is the user's own word on its rules,
// and one that exposes its value is left out. skipped hears of a key that makes none.
func (c *Catalog) Credentials(ctx context.Context, skipped func(provider string, err error)) map[string]config.Credential {
	all := map[string]config.Credential{}
	for _, providerName := range slices.Sorted(maps.Keys(c.providers)) {
		p := c.providers[providerName]
		ref := p.keyReference(ctx)
		name := cmp.Or(p.KeyVariable, regexp.MustCompile(`^\d|\W`).ReplaceAllString(strings.ToUpper(p.Name), "_")+"_API_KEY")
		if _, taken := all[name]; taken || ref == "" {
			continue
		}
		if section, configured := c.Config.Now().Credentials[name]; configured {
			all[name] = section
		} else if made, err := p.credential(ref).Checked(name); err != nil {
			skipped(p.Name, err)
		} else {
			all[name] = made
		}
	}
	maps.DeleteFunc(all, func(_ string, credential config.Credential) bool { return credential.Exposed() })
	return all
}

// keyReference returns where the provider's key is, or "". A key that is there
// but cannot be read counts, so that its use explains why.
func (p *provider) keyReference(ctx context.Context) string {
	for _, ref := range p.key.Refs {
		if _, err := p.key.Resolve(ctx, ref); err == nil || p.section.Key != "" && !errors.Is(err, secret.ErrNotSet) {
			return ref
		}
	}
	return ""
}

func (p *provider) credential(ref string) config.Credential {
	credential := config.Credential{Value: ref, URL: strings.TrimRight(p.BaseURL, "/"), Preset: "openai"}
	if p.Format == anthropic.Format {
		credential.URL, credential.Preset = strings.TrimSuffix(credential.URL, "/v1"), "anthropic"
	} else if p.Name == "deepseek" {
		credential.Preset = p.Name
	}
	return credential
}
