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
	return &http.Transport{
		Proxy: http.ProxyURL(lease.ProxyURL(info.Address)), DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", c.proxySocket(info))
		},
	}, nil
}

// proxySocket is where this process finds the broker's proxy.
func (c *Confiner) proxySocket(info broker.Info) string {
	if control := c.options.Config.Broker.Socket; control != "" {
		return filepath.Join(ProxyDir(control), filepath.Base(info.Socket))
	}
	return info.Socket
}
