package agent

import (
	"context"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"earshot/internal/hub/model"
)

func TestPlainSlipsOfTypeAreMendedAndOthersNamed(t *testing.T) {
	type options struct {
		Cursor string `json:"cursor,omitempty"`
	}
	type arguments struct {
		options
		Cites []string `json:"cites,omitempty"`
	}
	for given, want := range map[string]string{
		`{"cursor": 0, "cites": "trg_a"}`: "{{0} [trg_a]} <nil>",
		`{"cites": "[\"a\", \"b\"]"}`:     "{{} [a b]} <nil>",
		`{"cursor": null, "cites": null}`: "{{} []} <nil>",
		`{"cursor": true}`:                `"cursor" must be of type string`,
	} {
		args, err := ArgumentsOf[arguments](model.ToolCall{Name: "tool", Arguments: given})
		if got := fmt.Sprint(args, err); !strings.Contains(got, want) {
			t.Errorf("%s gave %s, want %s", given, got, want)
		}
	}
}

func TestASchemaHasOnlyWhatAModelCanGive(t *testing.T) {
	type arguments struct {
		Path string `json:"path"`
		own  bool
	}
	shape := schemaOf(reflect.TypeOf(arguments{own: true}))
	if len(shape.Properties) != 1 || fmt.Sprint(shape.Required) != "[path]" {
		t.Errorf("the schema has %v, and requires %q", shape.Properties, shape.Required)
	}
}

func makes[A any](description string) func() {
	return func() {
		NewTool("act", description, func(context.Context, *Call, A) (Result, error) { return Result{}, nil })
	}
}

func TestAToolThatNoProviderWouldTakeCannotBeMade(t *testing.T) {
	type named struct {
		Name string `json:"name"`
	}
	for fault, makeTool := range map[string]func(){
		"no description": makes[named](" "),
		"no struct":      makes[string]("Act."),
		"no json tag":    makes[struct{ Name string }]("Act."),
		"an odd type": makes[struct {
			When *int `json:"when"`
		}]("Act."),
		"a name twice": makes[struct {
			named
			Other string `json:"name,omitempty"`
		}]("Act."),
	} {
		func() {
			defer func() {
				if recover() == nil {
					t.Errorf("a tool with %s was made", fault)
				}
			}()
			makeTool()
		}()
	}
}
