package runner

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"earshot/internal/config"
	"earshot/internal/link"
	"earshot/internal/runner/mcpclient/journal"
	"earshot/internal/runner/supervise"
)

// MCPServers implements [link.MCP].
func (r *Runner) MCPServers(context.Context) ([]string, error) {
	return slices.Sorted(maps.Keys(r.options.Config.MCP)), nil
}

// AnswerJob implements [link.MCP].
func (r *Runner) AnswerJob(_ context.Context, answer link.JobAnswer) error {
	call := r.calls.Find(answer.ID)
	if call == nil {
		return fmt.Errorf("%.120q has ended, or is no call of an MCP tool, so it takes no answer", answer.ID)
	}
	return r.refusal(call.Answer(answer))
}

// startCall starts a job on an MCP server, or holds it for approval.
func (r *Runner) startCall(spec link.JobSpec, approved bool) error {
	use := spec.MCP
	server, err := r.mcpServer(use.Server)
	if err != nil {
		return err
	}
	if err := r.calls.CheckUnused(spec.ID); err != nil {
		return err
	}
	if use.Tool != "" {
		switch permission := server.Permission(use.Tool); {
		case permission == config.Denied:
			return fmt.Errorf("the owner does not allow the tool %.100q in [mcp.%s]; do not try another way", use.Tool, use.Server)
		case !approved && (permission == config.Asked || spec.Outside):
			arguments := cmp.Or(string(use.Arguments), "{}")
			return r.hold(spec, fmt.Sprintf("call the MCP tool %+q of %s with %s", use.Tool, use.Server, arguments), review{})
		}
	}
	r.claims.Lock()
	defer r.claims.Unlock()
	if r.life.Err() != nil {
		return link.ErrAway
	}
	if r.started(spec.ID) {
		return nil
	}
	if err := r.jobs.CheckUnused(spec.ID); err != nil {
		return err
	}
	call, err := r.calls.Begin(spec.ID, journal.Record{
		Worker: spec.Worker, Server: use.Server, Trusted: true,
		Deadline: time.Now().Add(cmp.Or(spec.Timeout, supervise.DefaultTimeout)).UTC(),
	})
	if err != nil {
		return err
	}
	r.tasks.Go(func() { r.runCall(call, use) })
	return nil
}

func (r *Runner) mcpServer(name string) (config.MCPServer, error) {
	server, known := r.options.Config.MCP[name]
	if !known {
		names := cmp.Or(strings.Join(slices.Sorted(maps.Keys(r.options.Config.MCP)), ", "), "none")
		return server, fmt.Errorf("this runner has no MCP server named %.80q; it has: %s", name, names)
	}
	return server, nil
}

// serverDefinition is what an approver is told of a server. A query may hold a key.
func serverDefinition(server config.MCPServer) string {
	address, _, _ := strings.Cut(server.URL, "?")
	return "the server is " + cmp.Or(address, strings.Join(append([]string{server.Command}, server.Args...), " "))
}
