package broker

import (
	"fmt"
	"net/http"
	"slices"

	"earshot/internal/public"
	"earshot/internal/runner/broker/audit"
)

// admitHost decides on a request that uses no credential and is for no package host.
func (b *Broker) admitHost(c *call) (err error) {
	host := c.entry.Host
	if c.holder.named[host] {
		return b.record(c, audit.Allowed, "named_host")
	}
	if !public.Name(hostOf(host)) {
		if sites := b.sites[host]; len(sites) > 0 {
			return notGranted(c, sites[0])
		}
		return privateHost(host)
	}
	if b.scrub(c.target.Host) != c.target.Host {
		return refuse(http.StatusForbidden, "secret_in_host", "The name of this host holds a secret.")
	}
	switch {
	case slices.Contains(c.holder.hosts, host):
	case c.r.Method == http.MethodConnect:
		err = b.awaitApproval(c, fmt.Sprintf("%s wants to connect to %s, which is not listed", c.holder.Holder, host), host, c.r.Method, host)
	default:
		err = b.askAboutRequest(c, "reach an unlisted host with", nil)
	}
	if err != nil {
		return err
	}
	return b.record(c, audit.Allowed, "approved_host")
}

func privateHost(host string) error {
	return refuse(http.StatusForbidden, "private_address",
		"%s is not a public address, so it cannot be approved. "+
			"The owner can name it as a credential's url, or as a service:\n\n[workspace]\nservices = { NAME = %q }", host, host)
}

// passOn forwards a request that uses no credential.
func (b *Broker) passOn(c *call) error {
	if err := c.checkPlaceholders(nil); err != nil {
		return err
	}
	if err := c.refusePush(false); err != nil {
		return err
	}
	if err := c.checkBody(nil); err != nil {
		return err
	}
	if b.isDownload(c) {
		return b.download(c)
	}
	if err := b.admitHost(c); err != nil {
		return err
	}
	named := c.holder.named[c.entry.Host]
	transport := roundTripFunc(func(r *http.Request) (*http.Response, error) { return b.out.roundTrip(r, named) })
	return b.exchange(c, transport, c.outgoing(), b.respond, func(*http.Response) bool { return !named })
}
