package fetch

import (
	"bytes"
	"cmp"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"

	"earshot/internal/htmltext"
	"earshot/internal/record"
	"earshot/internal/sniff"
)

// maxErrorText is how much is shown of the page that comes with an error.
const maxErrorText = 1500

const useCurl = "With shell, `curl -fLo $TMPDIR/NAME URL` saves"

// show gives what the model reads.
func (a answer) show(address *url.URL) (string, error) {
	text, err := a.text(address)
	switch {
	case a.status/100 != 2:
		advice := map[int]string{
			http.StatusNotFound:        " Check the URL, or look for a link to it on a page above.",
			http.StatusUnauthorized:    " It needs a login, which only a credential of yours can give.",
			http.StatusTooManyRequests: " Try again later.",
		}[a.status]
		text = record.Head(text, maxErrorText)
		return "", fmt.Errorf("%s answered %d %s.%s\n%s", address.Host, a.status, http.StatusText(a.status), advice, text)
	case err != nil:
		return "", err
	case a.cut:
		return fmt.Sprintf("Only the first %d MiB were read. %s it all.\n%s", maxBody>>20, useCurl, text), nil
	case strings.TrimSpace(text) == "":
		return fmt.Sprintf("The answer is %d %s, with no text.", a.status, http.StatusText(a.status)), nil
	}
	return text, nil
}

func (a answer) text(address *url.URL) (string, error) {
	kind, _, _ := mime.ParseMediaType(cmp.Or(a.header.Get("Content-Type"), http.DetectContentType(a.body))) // A bad parameter leaves the type.
	body := a.decode()
	// The type is often wrong, so the bytes decide. A small picture may have too few to tell.
	if sniff.Binary(body) || strings.HasPrefix(kind, "image/") && !utf8.Valid(a.body) {
		size := fmt.Sprintf("%d bytes", len(a.body))
		if a.cut {
			size = "over " + size
		}
		return "", fmt.Errorf("this is no text, but %s of %s. %s it, and read_file shows a picture",
			record.Line(cmp.Or(kind, "a file"), 100), size, useCurl)
	}
	if kind != "text/html" && kind != "application/xhtml+xml" {
		return string(body), nil
	}
	title, text := htmltext.Page(string(body), address)
	if text == "" && len(body) > 0 {
		text = "The page has no text; a script may draw it. " + useCurl + " its source, and a headless browser shows it."
	}
	if title == "" || strings.HasPrefix(text, "# "+title) {
		return text, nil
	}
	return "Title: " + record.Line(title, 200) + "\n\n" + text, nil
}

// decode gives UTF-8.
func (a answer) decode() []byte {
	body := a.body
	if a.cut {
		body = bytes.TrimRightFunc(body, func(r rune) bool { return r == utf8.RuneError })
	}
	// Where nothing declares the charset, the library would guess it from the first kilobyte alone.
	if encoding, _, certain := charset.DetermineEncoding(body, a.header.Get("Content-Type")); certain || !utf8.Valid(body) {
		body, _ = encoding.NewDecoder().Bytes(body) // Bad bytes are replaced, and are no error.
	}
	return bytes.TrimPrefix(body, []byte("\ufeff"))
}
