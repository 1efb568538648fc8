package broker

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"earshot/internal/config"
	"earshot/internal/redact"
	"earshot/internal/runner/broker/policy"
)

// pathMark stands for the key in an escaped path. A call's target never holds
// the value, which only [site.inject] adds, to a copy.
const pathMark = "%7B%7Bvalue%7D%7D"

// readable writes the mark in a path as the configuration does.
func readable(text string) string { return strings.ReplaceAll(text, pathMark, config.ValueMark) }

func (s *site) keyInPath() bool { return s.header == "" && s.credential.Query == "" }

// replaces reports whether a request's header gives way to the site's own key.
func (s *site) replaces(header string) bool {
	return s.header != "" && (header == s.header || isKeyHeader(header))
}

func (s *site) keyPlace() string {
	switch {
	case s.header != "":
		return "the " + s.header + " header"
	case s.keyInPath():
		return "the path, as in " + s.credential.URL
	}
	return "the query parameter " + s.credential.Query
}

// markPath puts the mark in place of a placeholder that is where the site's key goes.
func (s *site) markPath(c *call) {
	if !s.keyInPath() {
		return
	}
	raw := c.target.RawPath
	if rest, ok := strings.CutPrefix(raw, s.url.EscapedPath()); ok && c.base != nil && strings.Contains(rest, PlaceholderPrefix) {
		// The base URL stands for the key's part too, but many clients add that themselves.
		head, _, _ := strings.Cut(s.url.EscapedPath(), pathMark)
		if raw = rest; !strings.HasPrefix(rest, head) {
			raw = head[:strings.LastIndex(head, "/")] + rest
		}
	}
	raw = strings.Replace(raw, c.holder.placeholders[s.name], pathMark, 1)
	if path, err := policy.ParsePath(raw); err == nil {
		if _, under := path.Under(s.base); under {
			c.setPath(raw)
		}
	}
}

// dropKeyParameter takes the site's own parameter out of the query, if it holds
// no key: a link in a scrubbed answer has a marker there.
func (s *site) dropKeyParameter(c *call) {
	if s.credential.Query == "" {
		return
	}
	c.target.RawQuery = strings.Join(slices.DeleteFunc(strings.Split(c.target.RawQuery, "&"), func(field string) bool {
		name, value, _ := strings.Cut(field, "=")
		value = unescaped(value)
		return unescaped(name) == s.credential.Query && (value == "" || value == c.holder.placeholders[s.name] || redact.HasMarker(value))
	}), "&")
}

func (s *site) inject(out *http.Request, placeholder, value string) {
	user, password, isBasic := parseBasic(out.Header.Get("Authorization"))
	for name := range out.Header {
		if isKeyHeader(name) {
			delete(out.Header, name)
		}
	}
	switch isBasic = isBasic && s.header == "Authorization"; {
	case s.keyInPath():
		// The base is written anew, as the client may have escaped the mark in its own way.
		below := strings.SplitAfterN(out.URL.RawPath, "/", len(s.base)+2)[len(s.base)+1:]
		out.URL.RawPath = strings.Join(append([]string{strings.Replace(s.url.EscapedPath(), pathMark, escapeInPath(value), 1)}, below...), "/")
		out.URL.Path = unescaped(out.URL.RawPath)
	case s.header == "":
		out.URL.RawQuery = strings.TrimPrefix(out.URL.RawQuery+"&"+url.Values{s.credential.Query: {value}}.Encode(), "&")
	case s.username != "":
		out.Header.Set(s.header, basic(s.username, value))
	case isBasic && user == placeholder:
		out.Header.Set(s.header, basic(value, password))
	case isBasic && password == placeholder:
		out.Header.Set(s.header, basic(user, value))
	default:
		out.Header.Set(s.header, strings.Replace(s.template, config.ValueMark, value, 1))
	}
}

// escapeInPath keeps slashes, since the key of a webhook may be several segments.
func escapeInPath(value string) string { return strings.ReplaceAll(url.PathEscape(value), "%2F", "/") }

// restoreLinks puts the placeholder where a redirect or a link has the key, so
// that the client can follow it.
func (s *site) restoreLinks(header http.Header, placeholder, value string) {
	if s.header != "" {
		return
	}
	restore := strings.NewReplacer(url.QueryEscape(value), placeholder, escapeInPath(value), placeholder, value, placeholder)
	for _, name := range []string{"Location", "Content-Location", "Link"} {
		for i, link := range header[name] {
			header[name][i] = restore.Replace(link)
		}
	}
}
