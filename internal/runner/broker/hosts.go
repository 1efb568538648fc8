package broker

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"time"

	"earshot/internal/public"
	"earshot/internal/runner/broker/audit"
)

// admitHost decides on a request that uses no credential. It reports whether the
// host is a download host, which alone may have a private address.
func (b *Broker) admitHost(c *call) (download bool, err error) {
	host, connect := c.entry.Host, c.r.Method == http.MethodConnect
	b.awaitDownloads(c)
	if c.holder.downloads[host] != "" {
		if !connect && c.r.Method != http.MethodGet && c.r.Method != http.MethodHead {
			return false, refuse(http.StatusForbidden, "read_only", "%s is a download host, which takes only GET and HEAD.", host)
		}
		return true, b.record(c, audit.Allowed, "download")
	}
	if !public.Name(hostOf(host)) {
		if sites := b.sites[host]; len(sites) > 0 {
			return false, notGranted(c, sites[0])
		}
		return false, privateHost(host)
	}
	if b.scrub(c.target.Host) != c.target.Host {
		return false, refuse(http.StatusForbidden, "secret_in_host", "The name of this host holds a secret.")
	}
	switch {
	case slices.Contains(c.holder.hosts, host):
	case connect:
		err = b.awaitApproval(c, fmt.Sprintf("%s wants to connect to %s, which is not listed", c.holder.Holder, host), host, c.r.Method, host)
	default:
		err = b.askAboutRequest(c, "reach an unlisted host with", nil)
	}
	if err != nil {
		return false, err
	}
	return false, b.record(c, audit.Allowed, "approved_host")
}

// awaitDownloads gives the holder's tools the time to name the request's host.
func (b *Broker) awaitDownloads(c *call) {
	for began := time.Now(); c.holder.Learning && c.holder.downloads[c.entry.Host] == "" && c.ctx.Err() == nil && time.Since(began) < b.options.Hold/2; {
		time.Sleep(20 * time.Millisecond)
		c.holder = cmp.Or(b.holder(c.holder.key), c.holder)
	}
}

func privateHost(host string) error {
	return refuse(http.StatusForbidden, "private_address",
		"%s is not a public address, so it cannot be approved. The owner can name it as a credential's url, or as a service:\n\n[workspace]\nservices = { NAME = %q }", host, host)
}

// passOn forwards a request that uses no credential.
func (b *Broker) passOn(c *call) error {
	download, err := b.admitHost(c)
	if err != nil {
		return err
	}
	response, err := b.out.roundTrip(c.outgoing(), download)
	if err != nil {
		return fmt.Errorf("%s did not answer: %w", c.entry.Host, err)
	}
	defer response.Body.Close()
	if !download || fromCodeHost(c, response) {
		if err := b.noteOutside(c); err != nil {
			return err
		}
	}
	return b.respond(c, response)
}
