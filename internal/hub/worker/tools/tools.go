// Package tools is what a Worker can do.
//
// Each tool is one .go file with its arguments and code, one .md file with what
// the model is told of it, and one line in [Set.All].
package tools

import (
	"context"
	"embed"
	"slices"
	"strings"

	"earshot/internal/hub/agent"
	"earshot/internal/hub/locate"
	"earshot/internal/hub/worker/workspace"
	"earshot/internal/link"
)

//go:embed *.md
var descriptions embed.FS

// A Set is the tools of one Worker, for one step.
type Set struct {
	*workspace.Workspace
	// NamedJobs are those of its runner, and Servers the MCP servers that it may use.
	NamedJobs []link.NamedJob
	Servers   []string
	// Hosts are where pull requests can be opened.
	Hosts locate.Hosts
}

// All returns the tools that the Worker is offered.
func (s *Set) All() []agent.Tool {
	return slices.Concat(
		tool("read_file", s.readFile),
		tool("grep", s.grep),
		tool("write_file", s.writeFile),
		tool("edit_file", s.editFile),
		tool("shell", s.shell),
		tool("start_job", s.startJob),
		s.startNamed(),
		tool("wait", s.wait),
		tool("get_job_status", s.getJobStatus),
		tool("get_job_result", s.getJobResult),
		tool("stop_job", s.stopJob),
		// These are the same three however many tools the servers have, and whatever those are called.
		when(len(s.Servers) > 0, tool("find_tools", s.findTools, "{{servers}}", strings.Join(s.Servers, ", "))),
		when(len(s.Servers) > 0, tool("call_tool", s.callTool)),
		when(len(s.Servers) > 0, tool("answer_job", s.answerJob)),
		tool("plan", s.plan),
		when(len(s.Guidance.Skills) > 0, tool("skill", s.skill)),
		tool("sync", s.sync),
		tool("report", s.report),
		tool("fetch_url", s.fetchURL),
		rare("write an attachment to a file", tool("save_attachment", s.saveAttachment)),
		rare("split large work among Workers; tasks: [{task, workspace?}]", tool("delegate", s.delegate)),
		rare("hear later events of another Thread", tool("follow", s.follow)),
		rare("return a message that is not about your task", tool("hand_back", s.handBack)),
		when(len(s.Hosts) > 0, tool("publish", s.publish)),
	)
}

// tool reads the description from NAME.md. Fills are pairs of a placeholder in it and a value.
func tool[A any](name string, run func(context.Context, *agent.Call, A) (agent.Result, error), fills ...string) []agent.Tool {
	description, _ := descriptions.ReadFile(name + ".md") // NewTool refuses an empty one.
	return []agent.Tool{agent.NewTool(name, strings.NewReplacer(fills...).Replace(string(description)), run)}
}

// rare has a tool loaded on demand. The hint is all that the model is told of it until then.
func rare(hint string, tools []agent.Tool) []agent.Tool {
	return []agent.Tool{agent.Rare(hint, tools[0])}
}

// when takes tools that are made whether or not they are offered, so that any test finds a bad one.
func when(offered bool, tools []agent.Tool) []agent.Tool {
	if !offered {
		return nil
	}
	return tools
}
