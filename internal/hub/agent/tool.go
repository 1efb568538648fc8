package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"strings"

	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/model"
	"earshot/internal/jsonfit"
	"earshot/internal/record"
)

// A Tool is something that an agent can do.
//
// After a crash, Run is called again with the same [Call], so an effect must
// either be made through [Call.Commit] or be keyed by the call's ID. A
// [record.Refusal] goes back to the model; any other error has the call retried.
type Tool struct {
	model.Tool
	Run func(ctx context.Context, call *Call) (Result, error)
	// Hint is set for a [Rare] tool.
	Hint string
}

// A Result is what a tool tells the model.
type Result struct {
	Text    string
	IsError bool
	Turn    window.Turn
	// Pictures are the IDs of attachments to show with it, which Text should name. Any that is no picture is passed over.
	Pictures []string
}

// NewTool makes a tool whose arguments are the fields of A. A field is required
// unless its json tag has omitempty; the tags doc and enum describe it. It panics
// at a tool that no provider would take, so a test that makes the tool finds that.
func NewTool[A any](name, description string, run func(context.Context, *Call, A) (Result, error)) Tool {
	shape := schemaOf(reflect.TypeFor[A]())
	if shape.Type != "object" || strings.TrimSpace(description) == "" {
		panic("the tool " + name + " needs a description, and a struct for its arguments")
	}
	encoded, _ := json.Marshal(shape) // It has only strings.
	return Tool{
		Tool: model.Tool{Name: name, Description: strings.TrimSpace(description), Schema: encoded},
		Run: func(ctx context.Context, call *Call) (Result, error) {
			var args A
			call.Arguments = fitted(encoded, call.Arguments)
			if err := decode(name, call.Arguments, shape, &args); err != nil {
				return Result{}, err
			}
			return run(ctx, call, args)
		},
	}
}

type schema struct {
	Type        string             `json:"type"`
	Description string             `json:"description,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	Properties  map[string]*schema `json:"properties,omitzero"`
	Required    []string           `json:"required,omitempty"`
}

// schemaOf keeps to the plain subset of JSON Schema that every provider takes.
func schemaOf(t reflect.Type) *schema {
	switch t.Kind() {
	case reflect.String:
		return &schema{Type: "string"}
	case reflect.Bool:
		return &schema{Type: "boolean"}
	case reflect.Int:
		return &schema{Type: "integer"}
	case reflect.Slice:
		return &schema{Type: "array", Items: schemaOf(t.Elem())}
	case reflect.Map:
		return &schema{Type: "object"}
	case reflect.Struct:
		return objectOf(t)
	}
	panic("a tool's arguments cannot have the type " + t.String())
}

func objectOf(t reflect.Type) *schema {
	object := &schema{Type: "object", Properties: map[string]*schema{}}
	for _, field := range reflect.VisibleFields(t) {
		if field.Anonymous || !field.IsExported() {
			continue
		}
		name, optional := strings.CutSuffix(field.Tag.Get("json"), ",omitempty")
		if name == "" || strings.Contains(name, ",") || object.Properties[name] != nil {
			panic("the argument " + t.String() + "." + field.Name + " needs a json tag with a name of its own")
		}
		property := schemaOf(field.Type)
		property.Description, property.Enum = field.Tag.Get("doc"), strings.Fields(field.Tag.Get("enum"))
		object.Properties[name] = property
		if !optional {
			object.Required = append(object.Required, name)
		}
	}
	return object
}

// ArgumentsOf reads the arguments of a call as the tool that takes an A does.
func ArgumentsOf[A any](call model.ToolCall) (args A, err error) {
	shape := schemaOf(reflect.TypeFor[A]())
	encoded, _ := json.Marshal(shape) // It has only strings.
	err = decode(call.Name, fitted(encoded, call.Arguments), shape, &args)
	return args, err
}

func fitted(schema json.RawMessage, arguments string) string {
	return string(jsonfit.Fit(schema, []byte(cmp.Or(strings.TrimSpace(arguments), "{}"))))
}

func decode(tool, arguments string, shape *schema, into any) error {
	text := []byte(arguments)
	var given map[string]json.RawMessage
	if err := json.Unmarshal(text, &given); err != nil {
		return record.Invalid("the arguments of %s are not a JSON object (%v); call it again with one", tool, err)
	}
	for _, name := range shape.Required {
		if value := string(given[name]); value == "" || value == "null" {
			return record.Invalid("%s needs %q; call it again with all of: %s", tool, name, strings.Join(shape.Required, ", "))
		}
	}
	err := json.Unmarshal(text, into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		// The path has the names of embedded Go types, which mean nothing to a model.
		field := wrong.Field[strings.LastIndexByte(wrong.Field, '.')+1:]
		return record.Invalid("%q must be of type %s, not %s; call %s again", field, schemaOf(wrong.Type).Type, wrong.Value, tool)
	}
	return err
}
