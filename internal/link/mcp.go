package link

import (
	"context"
	"encoding/json"

	"earshot/internal/record"
)

// MCP is the part of [Jobs] that is about the runner's MCP servers. Each use of
// one is a job, so that none can hold up a Worker: see [JobSpec.MCP].
type MCP interface {
	// MCPServers returns the names of the servers, sorted. It starts none.
	MCPServers(ctx context.Context) ([]string, error)
	// LoginsNeeded says, of each server whose calls have shown it since the runner
	// started, whether it needs `earshot mcp login`.
	LoginsNeeded(ctx context.Context) (map[string]bool, error)
	// AnswerJob answers a job's [Question]. The first answer counts, and a
	// repeat is no error.
	AnswerJob(ctx context.Context, answer JobAnswer) error
	// JobFiles returns the files in the result of a job with [JobState.HasFiles].
	// They were one message of its server, and so fit in one answer.
	JobFiles(ctx context.Context, id string) ([]record.File, error)
}

// An MCPCall is a job that calls a tool, and whose output is the result. With no
// Tool, its output describes the tools that match Query.
type MCPCall struct {
	Server    string          `json:"server"`
	Tool      string          `json:"tool,omitempty"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Query     string          `json:"query,omitempty"`
}

// A Question is what a job waits to be told. Its words are in the job's output.
type Question struct {
	// Number counts a job's questions from 1, and Offset is where its words begin.
	Number int   `json:"number"`
	Offset int64 `json:"offset"`
}

// A JobAnswer fills in the form of a [Question], or declines to.
type JobAnswer struct {
	ID       string                     `json:"id"`
	Question int                        `json:"question"`
	Values   map[string]json.RawMessage `json:"values,omitempty"`
	Decline  bool                       `json:"decline,omitempty"`
}

func (r Remote) MCPServers(ctx context.Context) ([]string, error) {
	return ask[[]string](ctx, r, "MCPServers", nil)
}

func (r Remote) LoginsNeeded(ctx context.Context) (map[string]bool, error) {
	return ask[map[string]bool](ctx, r, "LoginsNeeded", nil)
}

func (r Remote) AnswerJob(ctx context.Context, answer JobAnswer) error {
	return tell(ctx, r, "AnswerJob", answer)
}

func (r Remote) JobFiles(ctx context.Context, id string) ([]record.File, error) {
	return ask[[]record.File](ctx, r, "JobFiles", id)
}
