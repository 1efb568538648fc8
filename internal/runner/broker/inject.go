package broker

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"

	"earshot/internal/record"
	"earshot/internal/redact"
	"earshot/internal/runner/broker/audit"
	"earshot/internal/runner/broker/policy"
	"earshot/internal/secret"
)

// useCredential is the only way that a real value leaves the broker for a job.
func (b *Broker) useCredential(c *call, granted []*site) error {
	c.entry.Credential = granted[0].name
	if len(granted) > 1 {
		if named := c.named(granted); len(named) > 0 {
			granted = named
		}
	}
	for _, s := range granted {
		s.markPath(c)
	}
	path, err := policy.ParsePath(c.target.RawPath)
	if err != nil {
		return refuse(http.StatusForbidden, "ambiguous_path", "Servers could read this path in more than one way: %v. Send the plain path.", err)
	}
	s, verdict := chooseSite(c, granted, path)
	c.entry.Credential = s.name
	s.dropKeyParameter(c)
	if err := c.checkPlaceholders(s); err != nil {
		return err
	}
	if err := c.refusePush(s.credential.Preset == "github"); err != nil {
		return err
	}
	if verdict == policy.Deny {
		return s.missingRule(c.r.Method, path, c.target.RawQuery)
	}
	if err := b.checkRequest(c, s); err != nil {
		return err
	}
	if err := c.checkBody(s); err != nil {
		return err
	}
	needsApproval := verdict == policy.Ask || c.holder.Outside
	// Nobody is asked about what could not be sent. 1Password may itself ask a person, so it waits its turn.
	if needsApproval && !strings.HasPrefix(s.credential.Value, "op://") {
		if _, err := b.storedValue(c, s); err != nil {
			return b.refuseNoValue(c, err)
		}
	}
	if needsApproval {
		if err := b.askAboutRequest(c, "use "+s.name+" for", s); err != nil {
			return err
		}
	}
	value, err := b.value(c, s)
	if err != nil {
		return b.refuseNoValue(c, err)
	}
	if err := b.record(c, audit.Allowed, ""); err != nil {
		return err
	}
	out, placeholder := c.outgoing(), c.holder.placeholders[s.name]
	out.URL.Host = s.url.Host
	s.inject(out, placeholder, value)
	return b.exchange(c, s.transport, out, b.respond, func(response *http.Response) bool {
		if response.StatusCode == http.StatusUnauthorized && s.source != nil {
			s.source.Rejected(value)
		} else if response.StatusCode == http.StatusUnauthorized {
			_, _ = b.options.Resolve(secret.Refused(c.ctx), s.credential.Value) // It is for the next request.
		}
		s.restoreLinks(response.Header, placeholder, value)
		return s.bringsOutside(c, response)
	})
}

// named returns the sites whose placeholder the request brings.
func (c *call) named(sites []*site) []*site {
	return slices.DeleteFunc(slices.Clone(sites), func(s *site) bool { return !c.mentions(c.holder.placeholders[s.name]) })
}

// chooseSite picks, among the credentials of one host, the one that permits most.
func chooseSite(c *call, sites []*site, path policy.Path) (*site, policy.Verdict) {
	best, most := sites[0], policy.Deny
	for _, s := range sites {
		_, bestFits := path.Under(best.base)
		if verdict := s.decide(c.r.Method, path, c.target.RawQuery); verdict > most || !bestFits {
			best, most = s, verdict
		}
	}
	return best, most
}

func (b *Broker) refuseNoValue(c *call, cause error) error {
	b.recordRefusal(c, "no_value")
	return fmt.Errorf("the value of %s is not to be had, so nothing was sent: %w", c.entry.Credential, cause)
}

func (b *Broker) storedValue(c *call, s *site) (string, error) {
	value, err := b.options.Resolve(c.ctx, s.credential.Value)
	if err != nil || value != "" {
		return value, err
	}
	return "", fmt.Errorf("%s is empty", s.credential.Value)
}

// value is what is sent: the stored value, or a token minted from it.
func (b *Broker) value(c *call, s *site) (string, error) {
	defer b.awaitRunner(c.ctx)
	value, err := b.storedValue(c, s)
	if err != nil {
		return "", err
	}
	if s.source != nil {
		if value, err = s.source.Token(c.ctx, value); err != nil {
			return "", err
		}
		b.options.Secrets.Add(s.name, value)
	}
	if value == "" || !httpguts.ValidHeaderFieldValue(value) {
		return "", fmt.Errorf("%s is empty or has a line break", s.credential.Value)
	}
	if s.header != "" {
		return value, nil
	}
	// Services quote a URL in redirects and errors.
	if b.options.Secrets.Add(s.name, value); len(value) < redact.MinLength {
		return "", fmt.Errorf("it has under %d bytes, too few to mask where the service repeats the URL; choose a longer one", redact.MinLength)
	}
	if escaped := escapeInPath(value); s.keyInPath() && escaped != value {
		b.options.Secrets.Add(s.name, escaped)
	}
	return value, nil
}

// askAboutRequest binds an approval to the method, the URL, the headers that may
// change its meaning, and the body. The site is nil where no credential is used.
func (b *Broker) askAboutRequest(c *call, action string, s *site) error {
	if err := c.readBody(); err != nil {
		return err
	}
	if sendsPlaceholder(c.body) {
		return misplaced("the body", s)
	}
	method := c.r.Method
	if c.wantsWebSocket() {
		method = "a WebSocket to"
	}
	// Each part is cut on its own, so that a long one cannot push another out of sight.
	address, wholeAddress := b.show(readable(c.target.String()), maxShownURL)
	bound := boundHeaders(c.outgoing().Header, s)
	headers, wholeHeaders := b.show(bound, maxShownHeaders)
	body, wholeBody := b.show(string(c.body), maxShownBody)
	line := fmt.Sprintf("%s wants to %s %s %s", c.holder.Holder, action, record.Head(method, 20), address)
	if bound != "" {
		line += " [" + headers + "]"
	}
	if len(c.body) > 0 {
		line += fmt.Sprintf(" with %d bytes: %s", len(c.body), body)
	}
	if !wholeAddress || !wholeHeaders || !wholeBody {
		line = shownInPart + line
	}
	group := c.entry.Host
	if c.entry.Credential != "" {
		group = c.r.Method + " " + c.entry.Host + withoutIDs(c.target.RawPath)
	}
	bodySum := fmt.Sprintf("%x", sha256.Sum256(c.body))
	return b.awaitApproval(c, line, group, method, c.target.Scheme, c.entry.Host, c.target.RequestURI(), bound, bodySum)
}

// boundHeaders lists the headers that an approval covers. A service may give any
// header a meaning, so it leaves out only those known to have none, and the keys
// that the site replaces.
func boundHeaders(header http.Header, s *site) string {
	var bound []string
	for _, name := range slices.Sorted(maps.Keys(header)) {
		if incidental(strings.ToLower(name)) || s != nil && s.replaces(name) {
			continue
		}
		for _, value := range header[name] {
			bound = append(bound, fmt.Sprintf("%s: %q", name, value))
		}
	}
	return strings.Join(bound, ", ")
}

// incidental reports whether a header only describes the client, the answer's
// form or this one try. Clients change those when they send a request again.
func incidental(name string) bool {
	switch name {
	case "accept", "accept-encoding", "accept-language", "content-length", "te", "user-agent", "date", "cache-control", "pragma",
		"idempotency-key", "x-request-id", "traceparent", "tracestate", "baggage", "sentry-trace", "webhook-timestamp", "webhook-signature",
		"npm-session", "sec-websocket-key":
		return true
	}
	return strings.HasPrefix(name, "x-stainless-") || strings.HasPrefix(name, "x-stripe-client-") || strings.HasPrefix(name, "sec-fetch-")
}

// show returns text as one line for an approver, and whether that is all of it.
// A mask counts as a gap, since it can swallow the fields after a made-up key.
func (b *Broker) show(text string, limit int) (line string, whole bool) {
	masked := b.scrub(text)
	// Spaces are folded before the cut, so that padding cannot hide what follows it.
	var folded strings.Builder
	for word := range strings.FieldsSeq(masked) {
		if folded.WriteString(word + " "); folded.Len() > limit*(utf8.UTFMax+1) {
			break
		}
	}
	words := strings.TrimSpace(folded.String())
	line = record.Line(words, limit)
	return line, masked == text && line == words
}

// withoutIDs makes /charges/ch_1/refund and /charges/ch_2/refund alike.
func withoutIDs(path string) string {
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		if strings.ContainsAny(segment, "0123456789") {
			segments[i] = "*"
		}
	}
	return strings.Join(segments, "/")
}
