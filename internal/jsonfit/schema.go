package jsonfit

import (
	"slices"
	"strconv"
	"strings"
)

// maxChoices bounds what is read of a schema for one value. An MCP server's may refer to itself without end.
const maxChoices = 256

// choices are the schemas of which a value may match any. With none, nothing is known of it, and all is allowed.
type choices []map[string]any

// choicesOf follows the references and alternatives of schemas down to those that say something themselves.
func choicesOf(root any, schemas ...any) (c choices) {
	for i := 0; i < len(schemas); i++ {
		if len(schemas) > maxChoices {
			return nil
		}
		schema, _ := schemas[i].(map[string]any)
		before := len(schemas)
		if ref, ok := schema["$ref"].(string); ok {
			schemas = append(schemas, resolve(root, ref))
		}
		schemas = slices.Concat(schemas, list(schema["anyOf"]), list(schema["oneOf"]), list(schema["allOf"]))
		if len(schemas) == before || len(typesOf(schema)) > 0 {
			c = append(c, schema)
		}
	}
	return c
}

var unescape = strings.NewReplacer("~1", "/", "~0", "~")

// resolve follows a reference within the schema. Any other leads to nil.
func resolve(node any, ref string) any {
	path := strings.Split(ref, "/")
	if path[0] != "#" {
		return nil
	}
	for _, step := range path[1:] {
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(list(node)) {
			node = list(node)[i]
			continue
		}
		object, _ := node.(map[string]any)
		node = object[unescape.Replace(step)]
	}
	return node
}

func list(value any) []any {
	items, _ := value.([]any)
	return items
}

// typesOf returns the types that a schema names or implies.
func typesOf(schema map[string]any) (types []any) {
	types = slices.Clone(list(schema["type"]))
	if name, ok := schema["type"].(string); ok {
		types = append(types, name)
	}
	if len(types) > 0 {
		if schema["nullable"] == true {
			types = append(types, "null")
		}
		return types
	}
	if schema["properties"] != nil {
		return []any{"object"}
	}
	for _, value := range list(schema["enum"]) {
		types = append(types, kindOf(encode(value)))
	}
	if value, ok := schema["const"]; ok {
		types = append(types, kindOf(encode(value)))
	}
	return types
}

func allows(schema map[string]any, kind string) bool {
	types := typesOf(schema)
	return len(types) == 0 || slices.Contains(types, any(kind)) || kind == "integer" && slices.Contains(types, "number")
}

func (c choices) allow(kind string) bool {
	return len(c) == 0 || slices.ContainsFunc(c, func(schema map[string]any) bool { return allows(schema, kind) })
}

// listOf reports whether a list of one kind is asked for.
func (c choices) listOf(kind string) bool {
	return slices.ContainsFunc(c, func(schema map[string]any) bool {
		items, _ := schema["items"].(map[string]any)
		return items["type"] == kind
	})
}

func (c choices) field(root any, name string) choices {
	var found []any
	for _, schema := range c {
		properties, _ := schema["properties"].(map[string]any)
		if property, ok := properties[name]; ok {
			found = append(found, property)
		} else if other, ok := schema["additionalProperties"].(map[string]any); ok && schema["patternProperties"] == nil {
			found = append(found, other)
		}
	}
	return choicesOf(root, found...)
}

func (c choices) item(root any, i int) choices {
	var found []any
	for _, schema := range c {
		if tuple := slices.Concat(list(schema["prefixItems"]), list(schema["items"])); i < len(tuple) {
			found = append(found, tuple[i])
		} else if allows(schema, "array") {
			found = append(found, schema["items"])
		}
	}
	return choicesOf(root, found...)
}
