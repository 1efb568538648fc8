package broker

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"earshot/internal/lazy"
)

// placeholderSize is the length of a whole placeholder.
const placeholderSize = len(PlaceholderPrefix) + 32

var (
	// A body may be source code or prose that names the prefix, so it takes a whole placeholder.
	wholePlaceholder = lazy.Regexp(PlaceholderPrefix + `[0-9a-f]{32}`)
	anyPlaceholder   = lazy.Regexp(PlaceholderPrefix + `[0-9A-Za-z]`)
	percentEscape    = lazy.Regexp(`%[0-9A-Fa-f]{2}`)
)

// unescaped undoes the valid percent escapes. [url.PathUnescape] gives up at a stray "%".
func unescaped(text string) string {
	if !strings.Contains(text, "%") {
		return text
	}
	return percentEscape().ReplaceAllStringFunc(text, func(escape string) string {
		character, _ := url.PathUnescape(escape)
		return character
	})
}

func hasPlaceholder(text string) bool {
	user, password, _ := parseBasic(text)
	return anyPlaceholder().MatchString(unescaped(text) + user + password)
}

// mentions reports whether text is in the URL or a header, be it inside Basic authentication.
func (c *call) mentions(text string) bool {
	for _, values := range c.r.Header {
		user, password, _ := parseBasic(values[0])
		if strings.Contains(values[0], text) || strings.Contains(user, text) || strings.Contains(password, text) {
			return true
		}
	}
	return strings.Contains(c.target.Path, text) || strings.Contains(unescaped(c.target.RawQuery), text)
}

// checkPlaceholders refuses one in the address or in a header that the site does
// not replace. The site is nil where no credential is used.
func (c *call) checkPlaceholders(s *site) error {
	switch {
	case hasPlaceholder(c.entry.Host):
		return misplaced("the host's name", s)
	case hasPlaceholder(c.target.RawPath):
		return misplaced("the path", s)
	case hasPlaceholder(c.target.RawQuery):
		return misplaced("the query", s)
	}
	for name, values := range c.r.Header {
		switch {
		case s != nil && s.replaces(name), !hasPlaceholder(strings.ToLower(name)) && !slices.ContainsFunc(values, hasPlaceholder):
		case name == "Referer":
			// Clients add it by themselves after a redirect.
			delete(c.r.Header, name)
		default:
			return misplaced("the header "+name, s)
		}
	}
	return nil
}

// checkBody refuses a placeholder in the body: before anything is sent, if the
// body can be read ahead, and otherwise by cutting the request off.
func (c *call) checkBody(s *site) error {
	kind, size := strings.ToLower(c.r.Header.Get("Content-Type")), c.r.ContentLength
	isJSON := strings.HasSuffix(strings.TrimSpace(strings.Split(kind, ";")[0]), "/json")
	if size != 0 && c.body == nil && size <= maxHeldBody && (isJSON || size > 0 && kind != "") {
		if err := c.readAhead(); err != nil {
			return err
		}
	}
	switch {
	case sendsPlaceholder(c.body):
		return misplaced("the body", s)
	case c.body == nil && size != 0 && !isJSON: // Long JSON may be a model call, which cannot be told as it streams.
		c.replaceBody(&watchedBody{Reader: c.r.Body, refusal: misplaced("the body", s)})
	}
	return nil
}

// sendsPlaceholder reports whether a body holds a placeholder. The prompt of a
// model call does not count: an agent's transcript quotes what it has printed.
func sendsPlaceholder(body []byte) bool {
	if !bytes.Contains(body, []byte("earshot")) || !wholePlaceholder().MatchString(unescaped(string(body))) {
		return false
	}
	var fields map[string]json.RawMessage
	if json.Unmarshal(body, &fields) != nil || fields["model"] == nil && fields["messages"] == nil && fields["contents"] == nil {
		return true
	}
	prompt := strings.Fields("messages contents input prompt suffix prediction system instructions systemInstruction system_instruction tools")
	for name, value := range fields {
		if !slices.Contains(prompt, name) && wholePlaceholder().Match(value) {
			return true
		}
	}
	return false
}

// A watchedBody fails in place of the read that would complete a placeholder.
type watchedBody struct {
	io.Reader
	refusal error
	seen    []byte
}

func (w *watchedBody) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	w.seen = append(append(w.seen[:0], w.seen[max(len(w.seen)-placeholderSize, 0):]...), p[:n]...)
	if wholePlaceholder().Match(w.seen) {
		return 0, w.refusal
	}
	return n, err
}

func misplaced(where string, s *site) error {
	if s == nil {
		return refuse(http.StatusForbidden, "placeholder",
			"This request has a placeholder in %s, and no credential of yours is for this address. "+
				"A placeholder works only at its credential's url: use $NAME_URL.", where)
	}
	return refuse(http.StatusForbidden, "placeholder",
		"This request has a placeholder in %s, where the broker puts no value. Send $%s in %s, or leave it out. "+
			"If the service wants its key elsewhere, the owner can set one of these under [credentials.%[2]s]:\n\n"+
			"header = \"X-Api-Key: {{value}}\"\nquery = \"key\"\nurl = \"https://api.example.com/bot{{value}}\"", where, s.name, s.keyPlace())
}
