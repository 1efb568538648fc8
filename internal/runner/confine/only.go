package confine

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"

	"earshot/internal/runner/broker"
)

// An OnlyHost is a package host that takes the place of the whole network.
type OnlyHost struct {
	// Host is its name and port, Address where it listens, and Roots the PEM that vouches for it.
	Host, Address, Roots string
}

// restrict makes it the broker's only way out.
func (o *OnlyHost) restrict(options *broker.Options) {
	options.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil }
	options.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		if address != o.Host {
			return nil, fmt.Errorf("only %s can be reached", o.Host)
		}
		return new(net.Dialer).DialContext(ctx, network, o.Address)
	}
}
