package tools

import (
	"context"
	"strconv"

	"earshot/internal/hub/agent"
	"earshot/internal/link"
)

type namedArgs struct {
	Args []string `json:"args,omitempty" doc:"Passed to the command as arguments."`
	startOptions
}

// startNamed returns the tool start_NAME for each named job.
func (s *Set) startNamed() (tools []agent.Tool) {
	for _, job := range s.NamedJobs {
		named := tool("start_named", func(ctx context.Context, call *agent.Call, args namedArgs) (agent.Result, error) {
			label := job.Command
			for _, arg := range args.Args {
				label += " " + strconv.Quote(arg)
			}
			return s.start(ctx, call, args.startOptions, link.JobSpec{Name: job.Name, Args: args.Args, Timeout: job.Timeout}, label)
		}, "{{description}}", job.Description, "{{command}}", job.Command)[0]
		named.Name = "start_" + job.Name
		tools = append(tools, named)
	}
	return tools
}
