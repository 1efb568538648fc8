package switchboard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"earshot/internal/hub/store"
	"earshot/internal/secret"
)

// secretsTime is how long a password manager that waits for a person may hold up a start or a reload.
const secretsTime = 10 * time.Second

// A reading is what came of asking for a channel's secrets.
type reading struct {
	signature
	// lacking names each that could not be read, with the fix.
	lacking error
	// usable says that the channel can work with the rest.
	usable bool
	// locked says that one may be there all the same, and awaited that one can come with no restart.
	locked, awaited bool
}

func (b *Board) read(ctx context.Context, plan Plan) reading {
	ctx, cancel := context.WithTimeout(ctx, secretsTime)
	defer cancel()
	got := reading{usable: true}
	var values []string
	var problems []error
	for _, s := range plan.Secrets {
		value, err := b.Resolve(ctx, s.Reference)
		if values = append(values, value); err == nil {
			continue
		}
		problems = append(problems, fmt.Errorf("%s under [%s]: %w%s", s.Key, s.Section, err, advice(s.Reference, err)))
		got.usable = got.usable && slices.Contains(plan.Spare, s.Key) && len(problems) < len(plan.Secrets)
		got.locked = got.locked || !errors.Is(err, secret.ErrNotSet)
		got.awaited = got.awaited || !strings.HasPrefix(s.Reference, "env:")
	}
	got.signature, got.lacking = signature{plan.Settings, store.Fingerprint(values...)}, errors.Join(problems...)
	return got
}

// advice adds to what the resolver says of a missing secret.
func advice(reference string, err error) string {
	switch scheme, name, _ := strings.Cut(reference, ":"); {
	case !errors.Is(err, secret.ErrNotSet):
	case scheme == "env":
		return fmt.Sprintf(" and restart it, or run `earshot secrets set %s`, write \"vault:%[1]s\" there and run `earshot reload`", name)
	case scheme == "file":
		return "; put the value in that file"
	}
	return ""
}
