package mcpclient

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"

	"earshot/internal/mcptasks"
)

// Limits on a server's list of tools.
const (
	maxTools    = 5000
	maxPages    = 500
	maxListSize = 16 << 20
)

// A Tool is one entry of a server's list.
type Tool struct {
	Name, Description string
	InputSchema       json.RawMessage
	// Execution belongs to the experimental tasks of 2025-11-25.
	Execution struct{ TaskSupport string }
}

// A listedTool is what must be known of a tool to call it.
type listedTool struct {
	// mirrored maps a header's name to the path of the argument that it repeats.
	mirrored map[string][]string
	// legacyTask marks one that runs only as an experimental task of 2025-11-25.
	legacyTask bool
	schema     json.RawMessage
}

// Tools returns the server's tools, in its order. One with no name, a repeated
// name or, over HTTP, a bad x-mcp-header is left out.
func (c *Client) Tools(ctx context.Context) (tools []Tool, err error) {
	ctx, release := c.bound(ctx)
	defer release()
	err = c.with(ctx, func(s *session) error {
		tools, err = s.list(ctx)
		return err
	})
	return tools, c.named(err)
}

func (s *session) list(ctx context.Context) (tools []Tool, _ error) {
	listed, cursor, size := map[string]listedTool{}, "", 0
	for range maxPages {
		var page struct {
			Tools      []Tool
			NextCursor string
		}
		if err := s.do(ctx, request{method: "tools/list", params: params{Cursor: cursor}}, &page); err != nil {
			return nil, err
		}
		for _, tool := range page.Tools {
			size += len(tool.Name) + len(tool.Description) + len(tool.InputSchema)
			entry, usable := s.entry(tool)
			if _, repeated := listed[tool.Name]; usable && !repeated {
				listed[tool.Name], tools = entry, append(tools, tool)
			}
		}
		if len(tools) > maxTools || size > maxListSize {
			break
		}
		if cursor = page.NextCursor; cursor == "" {
			s.tools.Store(&listed)
			return tools, nil
		}
	}
	return nil, fmt.Errorf("lists over %d tools, %d pages or %d MiB; have it offer fewer", maxTools, maxPages, maxListSize>>20)
}

func (s *session) entry(tool Tool) (entry listedTool, usable bool) {
	entry = listedTool{mirrored: map[string][]string{}, legacyTask: s.legacy() && tool.Execution.TaskSupport == "required"}
	entry.schema = tool.InputSchema
	if s.legacy() || s.options.Command != nil {
		return entry, tool.Name != ""
	}
	var schema any
	_ = json.Unmarshal(tool.InputSchema, &schema) // It was JSON, or is absent.
	return entry, tool.Name != "" && findMirrored(schema, nil, true, entry.mirrored)
}

// tool looks a tool up, in a fresh list if the last one lacks it.
func (s *session) tool(ctx context.Context, name string) (listedTool, error) {
	for fresh := false; ; fresh = true {
		if listed := s.tools.Load(); listed != nil {
			if tool, found := (*listed)[name]; found {
				return tool, nil
			}
		}
		if fresh {
			return listedTool{}, fmt.Errorf("has no tool %.100q", name)
		}
		if _, err := s.list(ctx); err != nil {
			return listedTool{}, err
		}
	}
}

// findMirrored collects a schema's x-mcp-header annotations, and reports whether
// all are valid. Direct means that only "properties" led here. The SDK misses one
// that is misplaced, and all of them beside a property that has several types.
func findMirrored(node any, path []string, direct bool, found map[string][]string) bool {
	valid := true
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			valid = valid && findMirrored(item, nil, false, found)
		}
	case map[string]any:
		for keyword, value := range node {
			switch keyword {
			case "x-mcp-header":
				name, _ := value.(string)
				header, kind := "Mcp-Param-"+strings.ToLower(name), node["type"]
				valid = valid && direct && path != nil && httpguts.ValidHeaderFieldName(name) && found[header] == nil &&
					(kind == "string" || kind == "integer" || kind == "boolean")
				found[header] = path
			case "properties":
				properties, _ := value.(map[string]any)
				for name, property := range properties {
					valid = valid && findMirrored(property, append(path[:len(path):len(path)], name), direct, found)
				}
			case "default", "const", "enum", "examples": // These hold data, not schemas.
			default:
				valid = valid && findMirrored(value, nil, false, found)
			}
		}
	}
	return valid
}

func (t listedTool) header(arguments json.RawMessage) http.Header {
	header := http.Header{}
	for name, path := range t.mirrored {
		value := arguments
		for _, step := range path {
			var object map[string]json.RawMessage
			_ = json.Unmarshal(value, &object) // Whatever is no object has no such argument.
			value = object[step]
		}
		if text := string(value); text != "" && text != "null" {
			_ = json.Unmarshal(value, &text) // A number or a boolean stays as it is written.
			header.Set(name, mcptasks.EncodeHeader(text))
		}
	}
	return header
}
