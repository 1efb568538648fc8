package confine

import (
	"context"
	"net"
	"net/http"
	"path/filepath"

	"earshot/internal/runner/broker"
)

// Transport returns one that goes through the broker as a holder with no
// credential and no download host, and grants or renews that lease.
func (c *Confiner) Transport(ctx context.Context, holder string) (*http.Transport, error) {
	info, err := c.Broker.Describe(ctx)
	if err != nil {
		return nil, err
	}
	lease, err := c.grant(ctx, broker.Terms{Holder: holder})
	if err != nil {
		return nil, err
	}
	socket := info.Socket
	if control := c.options.Config.Broker.Socket; control != "" {
		socket = filepath.Join(ProxyDir(control), filepath.Base(socket))
	}
	return &http.Transport{
		Proxy: http.ProxyURL(lease.ProxyURL(info.Address)), DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		},
	}, nil
}
