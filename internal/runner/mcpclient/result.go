package mcpclient

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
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

// String renders a result for a reader of text. Binary blocks are only named.
func (r Result) String() string {
	var parts []string
	for _, block := range r.Content {
		parts = append(parts, block.String())
	}
	if r.Structured != nil && !slices.ContainsFunc(r.Content, func(c Content) bool { return c.Type == "text" }) {
		parts = append(parts, string(r.Structured))
	}
	return strings.Join(parts, "\n")
}

func (c Content) String() string {
	switch binary := cmp.Or(c.Data, c.Blob); {
	case c.Resource != nil:
		return c.Resource.String()
	case binary != "":
		size := base64.RawStdEncoding.DecodedLen(len(strings.TrimRight(binary, "=")))
		return fmt.Sprintf("[%s, %d bytes, not shown]", strings.TrimSpace(c.URI+" "+cmp.Or(c.MIMEType, c.Type)), size)
	case c.URI != "":
		return strings.TrimSpace("[" + c.URI + "]\n" + c.Text)
	}
	return c.Text
}
