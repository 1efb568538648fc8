package mcpclient

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"earshot/internal/record"
	"earshot/internal/sniff"
)

// A Result is what a tool answers. The SDK's type would round large numbers, and
// lose a whole result over one block of a kind that it does not know.
type Result struct {
	Content    []Content
	Structured json.RawMessage `json:"structuredContent"`
	IsError    bool
}

// Content is one block of a result, or the resource within one.
type Content struct {
	Type, Text, Data, Blob, MIMEType, URI string
	Resource                              *Content
}

// Split parts a result into its text and its files, which the text only names.
func (r Result) Split() (string, []record.File) {
	var parts []string
	var files sniff.Files
	for _, block := range r.Content {
		parts = append(parts, block.render(&files))
	}
	if r.Structured != nil && !slices.ContainsFunc(r.Content, func(c Content) bool { return c.Type == "text" }) {
		// Some encoders escape these two characters of base64.
		parts = append(parts, strings.NewReplacer(`\\`, `\\`, `\/`, "/", `\u002B`, "+").Replace(string(r.Structured)))
	}
	text := files.Lift(strings.Join(parts, "\n"))
	return text, files
}

func (c Content) render(files *sniff.Files) string {
	switch encoded := cmp.Or(c.Data, c.Blob); {
	case c.Resource != nil:
		return c.Resource.render(files)
	case encoded != "":
		data, err := decode(encoded)
		if err != nil {
			return fmt.Sprintf("[%s, left out as it is not base64]", record.Line(c.URI+" "+cmp.Or(c.MIMEType, c.Type), record.MaxSummary))
		}
		return files.Add(c.fileName(), data)
	case sniff.Binary([]byte(c.Text)):
		return files.Add(c.fileName(), []byte(c.Text))
	case c.URI != "":
		return strings.TrimSpace("[" + c.URI + "]\n" + c.Text)
	}
	return c.Text
}

// decode also takes a data URL and the alphabet for URLs, which servers send by mistake.
func decode(encoded string) ([]byte, error) {
	encoded = encoded[strings.IndexByte(encoded, ',')+1:]
	return base64.RawStdEncoding.DecodeString(strings.NewReplacer("-", "+", "_", "/", "=", "").Replace(encoded))
}

func (c Content) fileName() string {
	at, err := url.Parse(c.URI)
	if err != nil || strings.Trim(at.Path, "/") == "" {
		return ""
	}
	return path.Base(at.Path)
}
