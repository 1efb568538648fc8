package agent

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"earshot/internal/hub/agent/window"
	"earshot/internal/record"
)

//go:embed use_tool.md
var useToolDescription string

// Rare returns a tool that is only named to the model, with a hint of a few words,
// until the model asks for it. Its required arguments are named too, and so are
// the optional ones that are given here. See [OnDemand].
func Rare(hint string, tool Tool, optional ...string) Tool {
	var shape schema
	_ = json.Unmarshal(tool.Schema, &shape) // NewTool made it.
	for _, name := range optional {
		shape.Required = append(shape.Required, name+"?")
	}
	tool.Hint = strings.TrimSuffix(fmt.Sprintf("%s(%s): %s", tool.Name, strings.Join(shape.Required, ", "), hint), ": ")
	return tool
}

// Fitted returns the brief with its rare tools on demand. While its budget leaves
// little room, the largest tool that is not kept becomes a rare one too.
func (b Brief) Fitted(keep ...string) Brief {
	const enough = window.MinRoom * 4 / 3
	size := func(t Tool) int {
		if t.Hint != "" || slices.Contains(keep, t.Name) {
			return 0
		}
		return len(t.Description) + len(t.Schema)
	}
	tools := slices.Clone(b.Tools)
	for {
		b.Tools = OnDemand(tools)
		largest := slices.MaxFunc(tools, func(x, y Tool) int { return size(x) - size(y) })
		if size(largest) == 0 || b.Budget-b.opens().Fixed() >= enough {
			return b
		}
		tools[slices.IndexFunc(tools, func(t Tool) bool { return t.Name == largest.Name })] = Rare("", largest)
	}
}

// opens returns a conversation that has only the prompt, and the tools that are offered.
func (b Brief) opens() window.Conversation {
	c := window.Conversation{System: b.System}
	for _, tool := range b.Tools {
		if tool.Hint == "" {
			c.Tools = append(c.Tools, tool.Tool)
		}
	}
	return c
}

type useArgs struct {
	Name      string                     `json:"name"`
	Arguments map[string]json.RawMessage `json:"arguments,omitempty"`
}

// OnDemand adds the one tool that describes and runs the rare ones. Offering them
// once they are loaded would change the request's start, and lose the provider's cache.
func OnDemand(tools []Tool) []Tool {
	rare := slices.DeleteFunc(slices.Clone(tools), func(t Tool) bool { return t.Hint == "" })
	if len(rare) == 0 {
		return tools
	}
	description, names := useToolDescription, []string{}
	for _, tool := range rare {
		description += "- " + tool.Hint + "\n"
		names = append(names, tool.Name)
	}
	return append(tools, NewTool("use_tool", description, func(ctx context.Context, call *Call, args useArgs) (Result, error) {
		i := slices.IndexFunc(tools, func(t Tool) bool { return t.Name == args.Name })
		if i < 0 {
			return Result{}, record.Invalid("there is no tool %q; use one of: %s", record.Line(args.Name, 64), strings.Join(names, ", "))
		}
		manual := fmt.Sprintf("%s: %s\nIts arguments: %s", args.Name, tools[i].Description, tools[i].Schema)
		if len(args.Arguments) == 0 {
			return Result{Text: manual}, nil
		}
		arguments, _ := json.Marshal(args.Arguments) // They were JSON.
		call.Arguments = string(arguments)
		result, err := tools[i].Run(ctx, call)
		if record.Refused(err) {
			err = fmt.Errorf("%w\n%s", err, manual)
		}
		return result, err
	}))
}
