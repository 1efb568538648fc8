package providers

import (
	"context"
	"errors"
	"maps"
	"slices"

	"earshot/internal/secret"
)

// An Access is how another program reaches a provider.
type Access struct {
	Preset
	// Key is the reference that holds its key.
	Key string
}

// Keyed returns the providers that have a key, by name. A key that is there but
// cannot be read counts, so that its use explains why.
func (c *Catalog) Keyed(ctx context.Context) (all []Access) {
	for _, name := range slices.Sorted(maps.Keys(c.providers)) {
		p := c.providers[name]
		for _, ref := range p.key.Refs {
			if _, err := p.key.Resolve(ctx, ref); err == nil || p.section.Key != "" && !errors.Is(err, secret.ErrNotSet) {
				all = append(all, Access{p.Preset, ref})
				break
			}
		}
	}
	return all
}

// CheckKey says what is wrong with the key of "provider/model", with no call to it.
func (c *Catalog) CheckKey(ctx context.Context, name string) error {
	p, _, err := c.find(name)
	if err != nil {
		return err
	}
	_, err = p.key.Value(ctx)
	return err
}
