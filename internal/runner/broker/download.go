package broker

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"earshot/internal/runner/broker/audit"
	"earshot/internal/runner/broker/cache"
)

// PageTypes is the Accept header of one who fetches a page to read it. On a package host too, anyone may have written that.
const PageTypes = "text/markdown, text/html;q=0.9, */*;q=0.8"

// isDownload reports whether the request is for a package host, and no more than
// that. It gives the holder's tools the time to name the host.
func (b *Broker) isDownload(c *call) bool {
	if c.holder.named[c.entry.Host] {
		return false
	}
	deadline := time.Now().Add(2 * b.options.Hold)
	for c.holder.Learning && !c.holder.downloads[c.entry.Host] && c.ctx.Err() == nil && time.Now().Before(deadline) {
		time.Sleep(20 * time.Millisecond)
		c.holder = cmp.Or(b.holder(c.holder.key), c.holder)
	}
	return c.holder.downloads[c.entry.Host]
}

// download forwards a request to a package host.
func (b *Broker) download(c *call) error {
	upload, err := c.isUpload()
	if err != nil {
		return err
	}
	reason := "download"
	if upload {
		reason = "upload"
	}
	if upload && !slices.Contains(c.holder.hosts, c.entry.Host) {
		if err := b.askAboutRequest(c, "upload to a package host with", nil); err != nil {
			return err
		}
	}
	transport, err := b.downloadTransport(c)
	if err != nil {
		return err
	}
	if err := b.record(c, audit.Allowed, reason); err != nil {
		return err
	}
	out := c.outgoing()
	if !upload {
		// No key is sent, so none could come back in pieces or in an encoding.
		for _, name := range []string{"Accept-Encoding", "Range", "If-Range", "Cookie"} {
			out.Header[name] = c.r.Header[name]
		}
		source := cache.Source{Transport: b.followRedirects(c, transport), Unverified: slices.Contains(c.holder.Unverified, c.entry.Host)}
		transport = roundTripFunc(func(r *http.Request) (*http.Response, error) { return b.cache.Get(r, source) })
	}
	err = b.exchange(c, transport, out, b.respondUnchanged, func(response *http.Response) bool {
		return c.r.Header.Get("Accept") == PageTypes || c.fromCodeHost(response)
	})
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%w. The owner can name its CA in their own settings, outside the project: "+
			"npm's cafile, pip's cert, or SSL_CERT_FILE", err)
	}
	return err
}

// isUpload reports whether a request is anything but a plain GET or HEAD.
func (c *call) isUpload() (bool, error) {
	if c.r.Method != http.MethodGet && c.r.Method != http.MethodHead || c.r.ContentLength > 0 || c.wantsWebSocket() ||
		slices.ContainsFunc(fieldNames(c.target.RawQuery), isOverrideField) {
		return true, nil
	}
	for name := range c.r.Header {
		if isOverrideHeader(name) {
			return true, nil
		}
	}
	if c.r.ContentLength == 0 {
		return false, nil
	}
	err := c.readBody()
	return len(c.body) > 0, err
}

// respondUnchanged hands on a package as it is. Its checksum would not survive
// the masking of a value that a project's fixtures share with it.
func (b *Broker) respondUnchanged(c *call, response *http.Response) error {
	if response.StatusCode < http.StatusOK {
		return fmt.Errorf("%s switched protocols, which the broker cannot check", c.entry.Host)
	}
	dropHopHeaders(response.Header)
	header := c.w.Header()
	header["Content-Type"] = nil // Keeps the server from guessing one.
	for name, values := range response.Header {
		if name != "Alt-Svc" && name != RefusalHeader {
			header[name] = values
		}
	}
	if stored, ok := response.Body.(io.ReadSeeker); ok {
		changed, _ := http.ParseTime(header.Get("Last-Modified")) // The zero time is for none.
		header.Del("Content-Length")
		http.ServeContent(c.w, c.r, "", changed, stored)
		return nil
	}
	c.w.WriteHeader(response.StatusCode)
	if _, err := io.Copy(c.w, response.Body); err != nil {
		panic(http.ErrAbortHandler) // The only way to say that the body is not whole.
	}
	return nil
}
