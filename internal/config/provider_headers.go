package config

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"earshot/internal/lazy"
)

// Headers are those that a provider gets on every call. Once loaded, each reference in a value is written {{REFERENCE}}.
type Headers map[string]string

var (
	// transportHeader matches those that say where a request goes, or how it and its answer are framed.
	transportHeader = lazy.Regexp(`^(host|content-(type|length|encoding)|accept-encoding|transfer-encoding|connection|keep-alive|` +
		`te|trailer|upgrade|expect|proxy-.*)$`)
	// brokersHeader matches those that a broker replaces or drops.
	brokersHeader = lazy.Regexp(`^(authorization|(x-(goog-)?)?api-?key|(private|job|x-auth|x-access)-token|` +
		`cookie|forwarded|x-forwarded-host)$`)
	// steeringName has the words of headers by which gateways choose an upstream, or an account whose settings do.
	steeringName = lazy.Regexp(`host|url|uri|base|target|upstream|backend|dest|endpoint|origin|server|domain|addr|port$|path|forward|proxy|` +
		`redirect|rewrite|override|method|route|routing|provider|config|fallback|callback|hook|auth|key|token|secret|password|cookie`)
	// plainValue cannot hold an address, or settings in JSON.
	plainValue = lazy.Regexp(`^[\w ,=-]*$`)
)

// foldHeader joins the spellings that servers treat as one name.
func foldHeader(name string) string { return strings.ReplaceAll(strings.ToLower(name), "_", "-") }

// HubMaySend reports whether a runner takes a header from its hub, which must not have a say in where the runner's key goes.
func HubMaySend(name, value string) bool {
	switch name = foldHeader(name); name {
	case "content-type", "user-agent", "anthropic-version", "anthropic-beta", "http-referer", "x-title", "x-openrouter-title":
		return true
	}
	return !transportHeader().MatchString(name) && !steeringName().MatchString(name) && plainValue().MatchString(value)
}

// ForRunner returns those that a hub passes on with via.
func (h Headers) ForRunner() Headers {
	passed := maps.Clone(h)
	maps.DeleteFunc(passed, func(name, value string) bool { return !HubMaySend(name, mcpReference().ReplaceAllString(value, "")) })
	return passed
}

// Resolved returns the headers with values in place of their references, and those values. No error holds one.
func (h Headers) Resolved(
	ctx context.Context, resolve func(ctx context.Context, reference string) (string, error),
) (header http.Header, secrets []string, err error) {
	header = http.Header{}
	for _, name := range slices.Sorted(maps.Keys(h)) {
		header.Set(name, mcpReference().ReplaceAllStringFunc(h[name], func(mark string) string {
			reference := strings.Trim(mark, "{}")
			value, unread := resolve(ctx, reference)
			if value = strings.TrimSpace(value); unread == nil && (value == "" || !httpguts.ValidHeaderFieldValue(value)) {
				unread = fmt.Errorf("%s is blank, or holds a line break or a control character; store the value alone", reference)
			}
			secrets, err = append(secrets, value), cmp.Or(err, unread)
			return value
		}))
		if err != nil {
			return nil, nil, fmt.Errorf("the header %s has no usable value: %w", name, err)
		}
	}
	return header, secrets, nil
}

// checkHeaders quotes no value, and no name that might be a pasted line.
func (p *Provider) checkHeaders(c *Checker) {
	seen := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(p.Headers)) {
		value := mcpReference().ReplaceAllStringFunc(withBraces(strings.Trim(p.Headers[name], " ")), func(mark string) string {
			reference := strings.Trim(mark, "{}")
			c.Reference("headers", &reference)
			return "{{" + reference + "}}"
		})
		p.Headers[name] = value
		if !httpguts.ValidHeaderFieldName(name) {
			c.Fail("headers", `has a name that no header can have; write headers = { x-name = "value" }, with no space or colon in the name`)
		} else if seen[foldHeader(name)] {
			c.Fail("headers", "has %s twice, in two spellings; keep one", name)
		} else if problem := p.headerProblem(foldHeader(name), value); problem != "" {
			c.Fail("headers", "has %s, %s", name, problem)
		}
		seen[foldHeader(name)] = true
	}
}

func (p *Provider) headerProblem(name, value string) string {
	literal := mcpReference().ReplaceAllString(value, "")
	switch {
	case transportHeader().MatchString(name):
		return "which Earshot sets itself; remove it"
	case name == "anthropic-version":
		return "which Earshot sets itself; use anthropic_version"
	case p.Via+p.Credential != "" && brokersHeader().MatchString(name):
		return "which the runner's broker replaces or drops; remove it, and name the key's header in the credential"
	case value == "" || !httpguts.ValidHeaderFieldValue(value):
		return "whose value is empty, or holds a line break or a control character; write it on one line"
	case strings.Contains(literal, "{{"):
		return "whose {{…}} holds no reference; write env:NAME, file:PATH, vault:NAME or op://vault/item/field in it"
	case literal == value && (mcpSecretName().MatchString(name) || strings.HasSuffix(name, "-auth")):
		return `whose value must be a reference, not the secret itself: "vault:NAME", or "Bearer {{vault:NAME}}"`
	case p.Via != "" && p.Credential == "" && !HubMaySend(name, literal):
		return fmt.Sprintf("which a runner does not take from a hub, as it could send the key elsewhere; "+
			"move it to this section in the configuration of the runner %q", p.Via)
	}
	return ""
}
