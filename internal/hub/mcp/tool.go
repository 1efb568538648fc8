package mcp

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"earshot/internal/hub/access"
	"earshot/internal/record"
)

// A Spec describes a tool.
type Spec struct {
	Name, Description string
	// More, if set, gives the end of the description each time the tool is listed.
	More func() string
	// Scopes lists those of which a token needs one.
	Scopes   []access.Scope
	ReadOnly bool
}

// An Outcome is what came of a call.
type Outcome struct {
	Result *sdk.CallToolResult
	// Began, if set, is work that goes on. A client with Tasks gets a task for
	// it, in place of Result.
	Began *Work
}

// AddTool adds a tool whose schema comes from the struct of its arguments, with
// the tags that the API uses. A [record.Refusal] from run reaches the client's
// model as a failed result.
func AddTool[Args any](s *Server, spec Spec, run func(context.Context, *sdk.CallToolRequest, Args) (Outcome, error)) {
	s.tools = append(s.tools, spec)
	schema := huma.SchemaFromType(noReferences(), reflect.TypeFor[Args]())
	call := func(ctx context.Context, req *sdk.CallToolRequest) (Outcome, error) {
		if err := access.From(ctx).Need(spec.Scopes...); err != nil {
			return Outcome{}, err
		}
		var args Args
		if err := readArguments(req.Params, schema, &args); err != nil {
			return Outcome{}, err
		}
		return run(ctx, req, args)
	}
	tool := &sdk.Tool{
		Name: spec.Name, Description: spec.Description, InputSchema: schema, Annotations: &sdk.ToolAnnotations{ReadOnlyHint: spec.ReadOnly},
	}
	s.sdk.AddTool(tool, func(ctx context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		outcome, err := call(ctx, req)
		if record.Refused(err) {
			return Text(err.Error(), true), nil
		}
		if err != nil || outcome.Began == nil || NeedTasks(req.Session) != nil {
			return outcome.Result, err
		}
		// A tool of the SDK cannot return a task, so [Server.extend] unpacks it.
		task, err := s.createTask(ctx, req.Session, *outcome.Began)
		return &sdk.CallToolResult{StructuredContent: task}, err
	})
}

// noReferences stays empty, as arguments are flat.
func noReferences() huma.Registry { return huma.NewMapRegistry("#/$defs/", huma.DefaultSchemaNamer) }

// readArguments validates as the API does. The SDK's validator would quote a value, however large.
func readArguments(call *sdk.CallToolParamsRaw, schema *huma.Schema, args any) error {
	given := map[string]any{}
	if call.Arguments != nil && json.Unmarshal(call.Arguments, &given) != nil {
		return record.Invalid("the arguments of %s must be a JSON object", call.Name)
	}
	var check huma.ValidateResult
	huma.Validate(noReferences(), schema, huma.NewPathBuffer(nil, 0), huma.ModeWriteToServer, given, &check)
	var faults []string
	for _, fault := range check.Errors[:min(len(check.Errors), 5)] {
		detail := fault.(*huma.ErrorDetail) //nolint:errorlint // The validator makes no other kind.
		faults = append(faults, record.Line(strings.TrimPrefix(detail.Location+": "+detail.Message, ": "), 200))
	}
	if faults != nil {
		return record.Invalid("%s; call %s again as its schema says", strings.Join(faults, "; "), call.Name)
	}
	checked, _ := json.Marshal(given) // It came as JSON.
	if err := json.Unmarshal(checked, args); err != nil {
		return record.Invalid("the arguments do not fit: %s", record.Line(err.Error(), 200))
	}
	return nil
}

// allowed leaves out the tools that the token could not call, and gives the rest in the order of [AddTool].
func (s *Server) allowed(ctx context.Context, all []*sdk.Tool) []*sdk.Tool {
	tools := []*sdk.Tool{}
	for _, spec := range s.tools {
		if i := slices.IndexFunc(all, func(t *sdk.Tool) bool { return t.Name == spec.Name }); i >= 0 && access.From(ctx).May(spec.Scopes...) {
			tool := *all[i]
			if spec.More != nil {
				tool.Description += spec.More()
			}
			tools = append(tools, &tool)
		}
	}
	return tools
}

// Text makes a result of one text block.
func Text(text string, isError bool) *sdk.CallToolResult {
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}, IsError: isError}
}

// structured gives a value both as text, for a model, and as data, for code.
func structured(value any) *sdk.CallToolResult {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	result := Text(strings.TrimSpace(text.String()), false)
	result.StructuredContent = value
	return result
}
