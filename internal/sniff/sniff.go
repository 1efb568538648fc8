// Package sniff keeps binary data out of text, where a model would read it as junk.
package sniff

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"

	"earshot/internal/lazy"
	"earshot/internal/record"
)

const (
	// sample is how much of the data is looked at.
	sample = 8 << 10
	// minEncoded is a little less than the smallest PNG in base64.
	minEncoded = 80
	// maxFiles is more than the store names.
	maxFiles = 60
)

// Binary reports whether data is no text. A log with a few stray control characters is text.
func Binary(data []byte) bool {
	data = data[:min(len(data), sample)]
	controls := 0
	for _, c := range data {
		if isControl(c) {
			controls++
		}
	}
	// Compressed data has about one in ten.
	return controls > 3 && controls*50 > len(data) || bytes.HasPrefix(data, []byte("%PDF-"))
}

// isControl leaves out those that a terminal's text has.
func isControl(c byte) bool { return c < '\a' || '\r' < c && c < ' ' && c != 0x1b }

// Known reports whether data begins as a binary format does, such as PNG, PDF or ZIP.
func Known(data []byte) bool { return Binary(data) && formatOf(data) != "" }

// Name gives data that has no name one, such as "picture.png" for the stem "picture".
func Name(stem string, data []byte) string {
	if format := formatOf(data); format != "" {
		return stem + "." + format
	}
	return stem
}

// formatOf is "" for text, and for a format that is not known.
func formatOf(data []byte) string {
	family, format, _ := strings.Cut(http.DetectContentType(data), "/")
	if family == "text" || format == "octet-stream" {
		return ""
	}
	return strings.TrimPrefix(format, "x-")
}

// Files collects the files that are taken out of texts.
type Files []record.File

// Add keeps a file, unless it has the same bytes already, and returns the words that stand for it.
func (f *Files) Add(name string, data []byte) string {
	for _, file := range *f {
		if bytes.Equal(file.Data, data) {
			return "[attached: " + file.Name + "]"
		}
	}
	if len(*f) >= maxFiles {
		return "[one more file, left out]"
	}
	if name == "" {
		name = Name(fmt.Sprintf("file-%d", len(*f)+1), data)
	}
	*f = append(*f, record.File{Name: name, Data: data})
	return "[attached: " + name + "]"
}

var dataURL = lazy.Regexp(`data:[\w.+/-]*;base64,$`)

// Lift takes the files in base64 out of a text: data URLs, and bare ones of a
// known format. Other base64, such as a signature, stays.
func (f *Files) Lift(text string) string {
	var out strings.Builder
	done := 0
	for start := 0; start < len(text); {
		end := start
		for end < len(text) && inBase64(text[end]) {
			end++
		}
		if end-start >= minEncoded {
			opening := dataURL().FindString(text[max(start-100, done):start])
			if data, err := base64.RawStdEncoding.DecodeString(text[start:end]); err == nil && (Known(data) || opening != "" && Binary(data)) {
				out.WriteString(text[done:start-len(opening)] + f.Add("", data))
				done = len(text) - len(strings.TrimLeft(text[end:], "="))
			}
		}
		start = end + 1
	}
	if done == 0 {
		return text
	}
	return out.String() + text[done:]
}

func inBase64(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '+' || c == '/'
}
