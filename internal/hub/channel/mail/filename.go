package mail

import (
	"io"
	"net/url"
	"strings"

	"github.com/emersion/go-message"
	"github.com/emersion/go-message/charset"
	gomail "github.com/emersion/go-message/mail"

	"earshot/internal/lazy"
)

var extendedName = lazy.Regexp(`(?i);\s*(?:file)?name\*(?:\d+\*?)?=\s*("[^"]*"|[^;\s]*)`)

// fileName also reads the names of RFC 2231 in a charset other than UTF-8, which the library drops.
func fileName(header message.Header) string {
	for _, field := range []string{"Content-Disposition", "Content-Type"} {
		var joined string
		for _, piece := range extendedName().FindAllStringSubmatch(header.Get(field), -1) {
			joined += strings.Trim(piece[1], `"`)
		}
		parts := strings.SplitN(joined, "'", 3) // the charset, a language and the name
		if len(parts) < 3 {
			continue
		}
		raw, escapeErr := url.PathUnescape(parts[2])
		if decoder, err := charset.Reader(parts[0], strings.NewReader(raw)); err == nil && escapeErr == nil {
			name, _ := io.ReadAll(decoder) // what it cannot read, it replaces
			return string(name)
		}
	}
	name, _ := (&gomail.AttachmentHeader{Header: header}).Filename()
	return name
}
