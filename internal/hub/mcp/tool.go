package mcp

import (
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"

	"earshot/internal/hub/access"
	"earshot/internal/mcpwire"
	"earshot/internal/record"
)

// A Tool is one thing that a client may call. Make it with [NewTool].
type Tool struct {
	Spec
	schema func() *huma.Schema
	run    func(context.Context, Call, []byte) (Outcome, error)
}

// A Spec describes a tool.
type Spec struct {
	Name, Description string
	// Scopes lists those of which a token needs one.
	Scopes   []access.Scope
	ReadOnly bool
}

// A Call is what a tool knows beside its arguments.
type Call struct {
	Client mcpwire.Capabilities
	// Answers are to the questions of an earlier [Outcome] of the same call.
	Answers map[string]mcpwire.InputResponse
}

// An Outcome is what came of a call.
type Outcome struct {
	Result mcpwire.ToolResult
	// Began, if set, is work that goes on. A client with Tasks gets a task for
	// it, in place of Result.
	Began *Work
	// Questions, if set, has the client repeat the call with answers.
	Questions map[string]mcpwire.InputRequest
}

// NewTool makes a tool whose schema comes from the struct of its arguments. A
// [record.Refusal] from run reaches the client's model as a failed result.
func NewTool[Args any](spec Spec, run func(context.Context, Call, Args) (Outcome, error)) Tool {
	return Tool{
		Spec:   spec,
		schema: sync.OnceValue(func() *huma.Schema { return huma.SchemaFromType(noReferences(), reflect.TypeFor[Args]()) }),
		run: func(ctx context.Context, call Call, arguments []byte) (Outcome, error) {
			var args Args
			if err := json.Unmarshal(arguments, &args); err != nil {
				return Outcome{}, record.Refuse(record.ErrInvalid, "the arguments do not fit: %s", record.Line(err.Error(), 200))
			}
			return run(ctx, call, args)
		},
	}
}

// noReferences stays empty, as arguments are flat.
func noReferences() huma.Registry { return huma.NewMapRegistry("#/$defs/", huma.DefaultSchemaNamer) }

// list leaves out what the token could not call.
func (s *Server) list(ctx context.Context) []mcpwire.Tool {
	listed := []mcpwire.Tool{}
	for _, tool := range s.Tools {
		if access.From(ctx).May(tool.Scopes...) {
			listed = append(listed, mcpwire.Tool{
				Name: tool.Name, Description: tool.Description, InputSchema: mcpwire.JSON(tool.schema()),
				Annotations: mcpwire.Annotations{ReadOnly: tool.ReadOnly},
			})
		}
	}
	return listed
}

func (s *Server) call(ctx context.Context, req request) (any, error) {
	i := slices.IndexFunc(s.Tools, func(tool Tool) bool { return tool.Name == req.Name })
	if i < 0 {
		return nil, mcpwire.Errorf(mcpwire.CodeInvalidParams, "there is no tool %q; tools/list has the names", record.Line(req.Name, 60))
	}
	outcome, err := s.Tools[i].call(ctx, req)
	switch {
	case record.Refused(err):
		return failed(err), nil
	case err != nil:
		return nil, err
	case outcome.Questions != nil:
		return fields{"resultType": mcpwire.ResultInput, "inputRequests": outcome.Questions}, nil
	case outcome.Began != nil && req.client.Tasks():
		return s.createTask(ctx, req, *outcome.Began)
	}
	return outcome.Result, nil
}

func (t Tool) call(ctx context.Context, req request) (Outcome, error) {
	if err := access.From(ctx).Need(t.Scopes...); err != nil {
		return Outcome{}, err
	}
	given := fields{}
	if req.Arguments != nil && json.Unmarshal(req.Arguments, &given) != nil {
		return Outcome{}, record.Refuse(record.ErrInvalid, "the arguments of %s must be a JSON object", t.Name)
	}
	var check huma.ValidateResult
	huma.Validate(noReferences(), t.schema(), huma.NewPathBuffer(nil, 0), huma.ModeWriteToServer, given, &check)
	var faults []string
	for _, fault := range check.Errors[:min(len(check.Errors), 5)] {
		// The error's own text would quote the value, however large.
		detail := fault.(*huma.ErrorDetail) //nolint:errorlint // The validator makes no other kind.
		faults = append(faults, record.Line(strings.TrimPrefix(detail.Location+": "+detail.Message, ": "), 200))
	}
	if faults != nil {
		return Outcome{}, record.Refuse(record.ErrInvalid, "%s; call %s again as its schema says", strings.Join(faults, "; "), t.Name)
	}
	return t.run(ctx, Call{Client: req.client, Answers: req.InputResponses}, mcpwire.JSON(given))
}

func failed(refusal error) mcpwire.ToolResult {
	result := mcpwire.Text(refusal.Error())
	result.IsError = true
	return result
}

// structured gives a value both as text, for a model, and as data, for code.
func structured(value any) mcpwire.ToolResult {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value)
	result := mcpwire.Text(strings.TrimSpace(text.String()))
	result.Structured = json.RawMessage(result.Content[0].Text)
	return result
}
