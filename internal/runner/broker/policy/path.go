// Package policy decides what a request may do. It opens no connection.
//
// Read a path with [ParsePath], then ask [Rules.Decide]. Whatever two servers
// could read in two ways is refused, never normalised, so the path that was
// checked is the path that is sent.
package policy

import (
	"errors"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// maxPath is where common servers give up too.
const maxPath = 8 << 10

// A Path is the decoded segments of a URL's path. Only the last may be empty.
type Path []string

// ParsePath reads a path as it is written in a request.
func ParsePath(escaped string) (Path, error) {
	if len(escaped) > maxPath {
		return nil, errors.New("it is over 8 KiB")
	}
	if escaped != "" && escaped[0] != '/' {
		return nil, errors.New(`it does not begin with "/"`)
	}
	path := strings.Split(strings.TrimPrefix(escaped, "/"), "/")
	for i, raw := range path {
		if raw == "" && i == len(path)-1 {
			break
		}
		segment, err := url.PathUnescape(raw)
		if err != nil || !utf8.ValidString(segment) {
			return nil, errors.New("its encoding is not valid")
		}
		// Some servers fold look-alikes, such as a full-width dot, to ASCII.
		folded := norm.NFKC.String(segment)
		if strings.ContainsAny(folded, `\;%?#`) || strings.ContainsFunc(folded, unicode.IsControl) ||
			strings.Count(folded, "/") != strings.Count(segment, "/") {
			return nil, errors.New(`it has a backslash, ";", a control character, or an encoded "%", "?" or "#"`)
		}
		for part := range strings.SplitSeq(folded, "/") {
			if strings.Trim(part, ". ") == "" {
				return nil, errors.New(`it has "//", "." or ".."`)
			}
		}
		path[i] = segment
	}
	return path, nil
}

// Under returns the rest of p if it lies at or below base.
func (p Path) Under(base Path) (Path, bool) {
	base = base.trimmed()
	if len(p) < len(base) || !slices.Equal(p[:len(base)], base) {
		return nil, false
	}
	if len(p) == len(base) {
		return Path{""}, true
	}
	return p[len(base):], true
}

// split reads each encoded slash as a slash.
func (p Path) split() Path { return strings.Split(strings.Join(p, "/"), "/") }

// trimmed drops a final slash.
func (p Path) trimmed() Path {
	if len(p) > 0 && p[len(p)-1] == "" {
		return p[:len(p)-1]
	}
	return p
}

// String writes the path as a rule would.
func (p Path) String() string {
	var text strings.Builder
	for _, segment := range p {
		text.WriteString("/" + url.PathEscape(segment))
	}
	return text.String()
}
