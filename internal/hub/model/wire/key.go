package wire

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"earshot/internal/secret"
)

// A Key says where a provider's key is kept. The zero Key sends none.
type Key struct {
	// Refs are tried in order, on every call, so a new key needs no restart.
	Refs    []string
	Resolve func(ctx context.Context, ref string) (string, error)
}

// Value returns the first key that is set. The error wraps [secret.ErrNotSet]
// if nothing worse than that is wrong.
func (k Key) Value(ctx context.Context) (string, error) {
	var broken error
	for _, ref := range k.Refs {
		value, err := k.Resolve(ctx, ref)
		switch value = strings.TrimSpace(value); {
		case errors.Is(err, secret.ErrNotSet):
		case err != nil:
			broken = cmp.Or(broken, err)
		case strings.ContainsFunc(value, unicode.IsControl):
			return "", fmt.Errorf("%s holds a line break or a control character; store the key alone", ref)
		case value != "":
			return value, nil
		}
	}
	if len(k.Refs) == 0 {
		return "", nil
	}
	return "", fmt.Errorf("%w; put the key in %s", cmp.Or(broken, secret.ErrNotSet), k.places())
}

// rotated reports whether the key or a header's secret has changed since the provider refused the call.
func (c *call) rotated(ctx context.Context) bool {
	ctx = secret.Refused(ctx)
	key, keyErr := c.Key.Value(ctx)
	_, secrets, err := c.Headers.Resolved(ctx, c.Key.Resolve)
	return cmp.Or(keyErr, err) == nil && (key != c.key || !slices.Equal(secrets, c.secrets))
}

// places says where the key is looked for, and how to store one in the vault.
func (k Key) places() string {
	places := strings.Join(k.Refs, " or ")
	for _, ref := range k.Refs {
		if name, ok := strings.CutPrefix(ref, "vault:"); ok {
			return places + " (`earshot secrets set " + name + "`)"
		}
		if strings.HasPrefix(ref, "op://") {
			return places + " (`earshot reload` reads it anew)"
		}
	}
	return places
}

// starOut hides the call's key, and the secrets in its headers.
func (c *call) starOut(text string) string {
	values := append([]string{c.key}, c.secrets...)
	// The longest goes first, as it may hold another.
	slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) })
	for _, value := range values {
		if value != "" {
			text = strings.ReplaceAll(text, value, "***")
		}
	}
	return text
}
