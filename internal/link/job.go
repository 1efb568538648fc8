package link

import (
	"context"
	"time"

	"earshot/internal/record"
)

// Jobs is the part of a [Runner] that runs commands. Queueing and dependencies
// are the hub's work; a runner starts what it is given.
type Jobs interface {
	MCP

	// StartJob runs a job at most once per ID, even after the job is released.
	// Once it returns nil, [State] lists the job.
	StartJob(ctx context.Context, spec JobSpec) error
	// StopJob asks the job to stop; [State] shows how it really ended. For an ID
	// that is not known, it makes sure that no such job ever starts.
	StopJob(ctx context.Context, id string) error
	// ReadJob returns a job's redacted output from an offset. Output is only
	// ever appended to, so offsets stay true.
	ReadJob(ctx context.Context, req ReadJobRequest) ([]byte, error)
	// ReleaseJob drops the spool of an ended job that the hub has committed.
	ReleaseJob(ctx context.Context, id string) error
	// PostCallback makes one try. An error means that another may do better.
	PostCallback(ctx context.Context, callback Callback) (CallbackResult, error)
}

// A NamedJob is a command from the runner's configuration.
type NamedJob struct {
	Name        string        `json:"name"`
	Description string        `json:"description,omitempty"`
	Command     string        `json:"command"`
	Timeout     time.Duration `json:"timeout,omitempty"`
	// Ask means that each run needs approval.
	Ask bool `json:"ask,omitempty"`
}

// A JobSpec says what to run.
type JobSpec struct {
	ID string `json:"id"`
	// Worker names the clone to run in. Without one, the job runs in Caller's
	// clone of Workspace, or of the default workspace.
	Worker    string `json:"worker,omitempty"`
	Workspace string `json:"workspace,omitempty"`
	Caller    string `json:"caller,omitempty"`
	// Life grows each time that Worker resumes after it was done. What an earlier one left running is ended.
	Life int64 `json:"life,omitempty"`
	// Chained keeps what Caller's earlier jobs changed there, for a dependant.
	Chained bool `json:"chained,omitempty"`
	// InPlace asks for the user's own folder instead, and is for the owner's jobs.
	InPlace bool `json:"in_place,omitempty"`

	// Command is shell text. It is ignored when Name picks a [NamedJob], which
	// gets Args as arguments, never as shell text.
	Command string   `json:"command,omitempty"`
	Name    string   `json:"name,omitempty"`
	Args    []string `json:"args,omitempty"`
	// MCP, if set, takes the place of all three.
	MCP *MCPCall `json:"mcp,omitempty"`
	// Page, if set, is a URL to print as Markdown, in place of Command.
	Page string `json:"page,omitempty"`

	// Timeout counts from the start of the command.
	Timeout time.Duration `json:"timeout"`

	// Credentials names those that the job may use; AllCredentials is for the
	// owner's own jobs.
	Credentials    []string `json:"credentials,omitempty"`
	AllCredentials bool     `json:"all_credentials,omitempty"`
	// Outside marks a Worker that has read outside content: each use of a
	// credential then needs approval.
	Outside bool `json:"outside,omitempty"`
}

// A JobState is what a runner knows of a job.
type JobState struct {
	ID string `json:"id"`
	// Status is queued only while the job waits for approval.
	Status   record.JobStatus `json:"status"`
	Progress string           `json:"progress,omitempty"`
	// Output is how many bytes [Jobs.ReadJob] can give. It is final at the end.
	Output int64 `json:"output"`
	// Question is set while the job waits for [MCP.AnswerJob].
	Question *Question `json:"question,omitempty"`
	// Outside says that the job could have read outside content. It covers the
	// words of this state and the first Output bytes, and no later ones.
	Outside bool `json:"outside,omitempty"`
	// Withheld says that the runner cannot tell that now, and so shows nothing of the job.
	Withheld bool `json:"withheld,omitempty"`

	// The rest is set once the job has ended. ExitCode is -1 if there is none.
	Reason   record.JobReason `json:"reason,omitempty"`
	ExitCode int              `json:"exit_code"`
	Summary  string           `json:"summary,omitempty"`
	Excerpt  string           `json:"excerpt,omitempty"`
	Ended    time.Time        `json:"ended,omitzero"`
	// HasFiles says that [MCP.JobFiles] has more of its result.
	HasFiles bool `json:"has_files,omitempty"`
}

// MaxRead is the most bytes that one [Jobs.ReadJob] returns.
const MaxRead = 256 << 10

// A ReadJobRequest asks for output from Offset on.
type ReadJobRequest struct {
	ID     string `json:"id"`
	Offset int64  `json:"offset"`
}

func (r Remote) StartJob(ctx context.Context, spec JobSpec) error {
	return tell(ctx, r, "StartJob", spec)
}
func (r Remote) StopJob(ctx context.Context, id string) error { return tell(ctx, r, "StopJob", id) }
func (r Remote) ReleaseJob(ctx context.Context, id string) error {
	return tell(ctx, r, "ReleaseJob", id)
}

func (r Remote) ReadJob(ctx context.Context, req ReadJobRequest) ([]byte, error) {
	return ask[[]byte](ctx, r, "ReadJob", req)
}
