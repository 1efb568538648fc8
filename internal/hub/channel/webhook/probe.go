package webhook

import (
	"context"
	"errors"
	"net/http"

	"earshot/internal/hub/channel"
)

// Probes implements [channel.Prober].
func (c *Channel) Probes() []channel.Probe {
	return []channel.Probe{{Try: func(ctx context.Context, found *channel.Finding) error {
		// Only a secret that can be read and used gets as far as refusing a delivery.
		if err := c.authenticate(ctx, http.Header{}, nil); !errors.Is(err, channel.ErrSignature) {
			return err
		}
		found.Summary = "its secret can be read, and guards /hooks/" + c.name
		return nil
	}}}
}
