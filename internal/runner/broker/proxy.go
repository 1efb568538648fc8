package broker

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"earshot/internal/link"
	"earshot/internal/public"
	"earshot/internal/record"
	"earshot/internal/runner/broker/audit"
)

// RefusalHeader marks an answer as the broker's own, and gives the reason as one word.
const RefusalHeader = "Earshot-Refusal"

// RefusalPrefix opens the text of such an answer.
const RefusalPrefix = "Earshot's broker: "

// A call is one request on its way through the broker.
type call struct {
	w      http.ResponseWriter
	r      *http.Request
	ctx    context.Context
	holder *holder
	target *url.URL
	// base is the site whose base URL the request came by, if it did.
	base *site
	// body is set once the request's body has been read into memory.
	body []byte
	// relayed says that the sandbox, not the client, named the lease.
	relayed bool
	// scope is that of the [Ask], should the request need one.
	scope link.Scope
	entry link.AuditRecord
}

// A refusal is the broker's own answer to a request.
type refusal struct {
	status       int
	reason, text string
}

func (r *refusal) Error() string { return r.text }

func refuse(status int, reason, format string, args ...any) error {
	return &refusal{status, reason, fmt.Sprintf(format, args...)}
}

var errLeaseEnded = &refusal{http.StatusForbidden, "no_lease",
	"This lease is unknown or has ended. Use the proxy variables and $NAME_URL of the running job; those of another job do not carry over."}

var errNotProxied = &refusal{http.StatusForbidden, "not_proxied",
	"This is the credential broker. Use it as HTTPS_PROXY, or through a credential's $NAME_URL. " +
		"At a credential's own loopback url, send $NAME as the key."}

func (b *Broker) handle(w http.ResponseWriter, r *http.Request) {
	c := &call{w: w, r: r, entry: link.AuditRecord{Method: record.Head(r.Method, 20)}}
	if err := b.identify(c); err != nil {
		b.writeRefusal(c, err)
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(c.holder.life, cancel)()
	c.ctx = ctx
	if err := b.route(c); err != nil {
		b.writeRefusal(c, err)
	}
}

// identify finds who is asking, and for which address.
func (b *Broker) identify(c *call) error {
	r := c.r
	_, key, _ := parseBasic(r.Header.Get("Proxy-Authorization"))
	tunnel, inTunnel := r.Context().Value(tunnelKey{}).(*tunnelConn)
	// Maven 3.9 sends the proxy's login in this header when it downloads side by side, and gives up if it is challenged.
	if _, misplaced, _ := parseBasic(r.Header.Get("Authorization")); key == "" && !inTunnel && b.holder(misplaced) != nil {
		key = misplaced
		r.Header.Del("Authorization")
	}
	path := r.URL.EscapedPath()
	var label string
	switch {
	case inTunnel:
		key, c.target = tunnel.key, &url.URL{Scheme: tunnel.scheme, Host: strings.TrimSuffix(tunnel.host, ":"+defaultPort(tunnel.scheme))}
	case r.Method == http.MethodConnect:
		c.target = &url.URL{Scheme: "https", Host: r.Host}
	case strings.HasPrefix(path, basePrefix):
		var own string
		own, path, _ = strings.Cut(path[len(basePrefix):], "/")
		if key != "" && key != own {
			return errLeaseEnded
		}
		label, _, _ = strings.Cut(path, "/")
		key, path = own, path[len(label):]
	case r.URL.Scheme == "http" || r.URL.Scheme == "https":
		c.target = &url.URL{Scheme: r.URL.Scheme, Host: r.URL.Host}
	default:
		return errNotProxied
	}
	if key == "" {
		return refuse(http.StatusProxyAuthRequired, "no_key", "Send the user name and password that are part of $HTTPS_PROXY.")
	}
	if c.holder = b.holder(key); c.holder == nil {
		return errLeaseEnded
	}
	if c.entry.Holder = c.holder.Holder; time.Now().After(c.holder.expires) {
		return errLeaseEnded
	}
	if c.target == nil {
		c.target = c.holder.packageHost(label)
	}
	if c.target == nil {
		sites := b.named[strings.TrimSuffix(label, ".git")]
		i := slices.IndexFunc(sites, func(s *site) bool { return s.label() == label })
		if i < 0 {
			return refuse(http.StatusForbidden, "not_granted", "No credential has this base URL. Use $NAME_URL as it is, and add the path after it.")
		}
		c.base = sites[i]
		c.target, path = &url.URL{Scheme: c.base.url.Scheme, Host: c.base.url.Host}, c.base.url.EscapedPath()+path
	}
	c.setPath(path)
	c.target.RawQuery, c.entry.Host = r.URL.RawQuery, public.HostPort(c.target.Scheme, c.target.Host)
	if inTunnel {
		return b.checkHost(c, tunnel)
	}
	return nil
}

// checkHost holds a request to the host of its connection.
func (b *Broker) checkHost(c *call, tunnel *tunnelConn) error {
	c.relayed = tunnel.relayed
	asked := public.HostPort(tunnel.scheme, c.r.Host)
	switch {
	case c.r.Method == http.MethodConnect:
	case asked == tunnel.host:
		return nil
	case c.relayed && sameLoopback(hostOf(asked), hostOf(tunnel.host)) && portOf(asked) == portOf(tunnel.host):
		// One relay serves both spellings, and the settings may use either.
		if b.sites[asked] != nil || c.holder.downloads[asked] {
			c.target.Host, c.entry.Host = asked, asked
		}
		return nil
	}
	return refuse(http.StatusMisdirectedRequest, "host_mismatch",
		"This connection is for %s, and the request names another host.", tunnel.host)
}

func (c *call) setPath(escaped string) {
	c.target.Path, _ = url.PathUnescape(escaped) // EscapedPath gives only valid escapes.
	c.target.RawPath, c.entry.Path = escaped, readable(escaped)
}

func (b *Broker) route(c *call) error {
	if c.r.Method == http.MethodConnect {
		return b.connect(c)
	}
	candidates := b.sites[c.entry.Host]
	if c.base != nil {
		candidates = []*site{c.base}
	}
	granted := slices.DeleteFunc(c.holder.granted(candidates), func(s *site) bool { return s.url.Scheme != c.target.Scheme })
	download := c.base == nil && c.holder.downloads[c.entry.Host]
	switch {
	case c.relayed:
		// Under Landlock, other users of the machine can reach a relay. They have no placeholder.
		if granted = c.named(granted); len(granted) == 0 && !download {
			return errNotProxied
		}
	case download && len(c.named(granted)) == 0:
		// A registry may have public packages beside those under a credential's url.
		granted = slices.DeleteFunc(granted, func(s *site) bool { return !strings.HasPrefix(c.target.Path+"/", s.url.Path+"/") })
	}
	if len(granted) > 0 {
		return b.useCredential(c, granted)
	}
	if c.base != nil || len(candidates) > 0 && c.mentions(PlaceholderPrefix) {
		return notGranted(c, candidates[0])
	}
	return b.passOn(c)
}

func (h *holder) granted(sites []*site) []*site {
	return slices.DeleteFunc(slices.Clone(sites), func(s *site) bool { return h.placeholders[s.name] == "" })
}

func notGranted(c *call, s *site) error {
	c.entry.Credential = s.name
	if c.holder.placeholders[s.name] != "" {
		return refuse(http.StatusForbidden, "no_rule", "%s is only for addresses under %s.", s.name, s.url)
	}
	return refuse(http.StatusForbidden, "not_granted",
		"%s is not granted to you. Its owner can grant it in your profile:\n\n[worker]\ncredentials = [%q]", s.name, s.name)
}

// record writes a decision to the audit log. The query is left out.
func (b *Broker) record(c *call, decision, reason string) error {
	entry := c.entry
	entry.Decision, entry.Reason, entry.Path = decision, reason, record.Head(b.scrub(entry.Path), 1000)
	if entry.Credential == "" {
		entry.Host = record.Head(b.scrub(entry.Host), 300)
	}
	if err := b.audit.Append(entry); err != nil {
		return refuse(http.StatusServiceUnavailable, "no_audit", "The audit log cannot be written, so nothing was sent: %v", err)
	}
	return nil
}

func (b *Broker) writeRefusal(c *call, err error) {
	r, ok := errors.AsType[*refusal](err)
	if !ok {
		r = &refusal{http.StatusBadGateway, "failed", err.Error()}
	}
	if r.status == http.StatusProxyAuthRequired {
		// Not a decision: git, for one, sends its key only once it is challenged.
		c.w.Header().Set("Proxy-Authenticate", `Basic realm="Earshot"`)
	} else if r.status != http.StatusBadGateway {
		b.recordRefusal(c, r.reason)
	}
	text, _ := b.answerScrubber().String(RefusalPrefix + readable(r.text) + "\n")
	header := c.w.Header()
	header.Set(RefusalHeader, r.reason)
	header.Set("Content-Type", "text/plain; charset=utf-8")
	header.Set("Content-Length", strconv.Itoa(len(text)))
	if c.r.Method == http.MethodConnect && r.status != http.StatusProxyAuthRequired && refuseConnect(c, r.status, text) {
		return
	}
	c.w.WriteHeader(r.status)
	_, _ = c.w.Write([]byte(text)) // A client that has left needs no answer.
}

func (b *Broker) recordRefusal(c *call, reason string) {
	if err := b.record(c, audit.Refused, reason); err != nil && b.life.Err() == nil {
		slog.Error("a refusal is missing from the broker's audit log", "error", err)
	}
}

func defaultPort(scheme string) string {
	if scheme == "http" {
		return "80"
	}
	return "443"
}

func hostOf(hostPort string) string { return (&url.URL{Host: hostPort}).Hostname() }

func portOf(hostPort string) string { return (&url.URL{Host: hostPort}).Port() }

func parseBasic(value string) (user, password string, ok bool) {
	scheme, encoded, _ := strings.Cut(value, " ")
	if !strings.EqualFold(scheme, "Basic") {
		return "", "", false
	}
	decoded, err := base64.StdEncoding.DecodeString(strings.TrimSpace(encoded))
	user, password, _ = strings.Cut(string(decoded), ":")
	return user, password, err == nil
}

func basic(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}
