package broker

import (
	"fmt"
	"net/http"
	"slices"

	"earshot/internal/link"
	"earshot/internal/public"
	"earshot/internal/runner/broker/audit"
)

// admitHost decides on a request that uses no credential and is for no package host.
func (b *Broker) admitHost(c *call) error {
	host := c.entry.Host
	if c.holder.Learning && c.ctx.Err() != nil {
		return c.ctx.Err() // the client gave up before the host could be known, so nobody is asked
	}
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
	if !slices.Contains(c.holder.hosts, host) {
		if err := b.askAboutHost(c); err != nil {
			return err
		}
	}
	return b.record(c, audit.Allowed, "approved_host")
}

// askAboutHost asks for the host as a whole. An upload that the broker can read is asked for alone.
func (b *Broker) askAboutHost(c *call) error {
	host := c.entry.Host
	action := fmt.Sprintf("connect to %s, which is not listed, and to read and send there for the rest of its task", host)
	if c.r.Method == http.MethodConnect {
		c.scope = link.ForWorker
		return b.awaitApproval(c, c.holder.Holder+" wants to "+action, host, c.r.Method, host)
	}
	upload, err := c.isUpload()
	if err != nil {
		return err
	}
	if upload {
		return b.askAboutRequest(c, "reach an unlisted host with", nil)
	}
	c.scope = link.ForWorker
	return b.askAboutRequest(c, action+", first with", nil)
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
	if c.holder.Login != "" && c.holder.named[c.entry.Host] {
		return b.useLogin(c)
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
