package record

import "time"

// A JobStatus is where a job stands.
type JobStatus string

// A job is queued, then running, then done or failed.
const (
	JobQueued  JobStatus = "queued"
	JobRunning JobStatus = "running"
	JobDone    JobStatus = "done"
	JobFailed  JobStatus = "failed"
)

// Ended reports whether the status is final.
func (s JobStatus) Ended() bool { return s == JobDone || s == JobFailed }

// A JobReason says why a job failed.
type JobReason string

// The ways in which a job fails.
const (
	ReasonExit             JobReason = "exit"
	ReasonCancelled        JobReason = "cancelled"
	ReasonTimedOut         JobReason = "timed_out"
	ReasonDependencyFailed JobReason = "dependency_failed"
	ReasonInterrupted      JobReason = "interrupted"
)

// MaxExcerpt is the most bytes in the excerpt of a log.
const MaxExcerpt = 4096

// A Job is one command, run in the background.
type Job struct {
	ID        string     `json:"job_id"`
	Status    JobStatus  `json:"status"`
	Progress  string     `json:"progress" doc:"The latest line of output, or what it waits for."`
	Summary   string     `json:"summary,omitempty"`
	ExitCode  *int       `json:"exit_code,omitempty" doc:"Set once it has ended; -1 when the command gave none."`
	Reason    JobReason  `json:"reason,omitempty"`
	Command   string     `json:"command"`
	WorkerID  string     `json:"worker_id,omitempty"`
	ThreadID  string     `json:"thread_id"`
	Runner    string     `json:"runner,omitempty"`
	Service   bool       `json:"service,omitempty" doc:"A server, which its Worker does not wait for."`
	Stopping  bool       `json:"stop_requested"`
	Outside   bool       `json:"outside" doc:"Its output may have the words of someone who is not trusted."`
	Output    int64      `json:"output_size"`
	Created   time.Time  `json:"created"`
	Started   *time.Time `json:"started,omitempty"`
	Ended     *time.Time `json:"ended,omitempty"`
	Forgotten bool       `json:"forgotten,omitempty"`

	Shrunk *time.Time `json:"shrunk,omitempty" doc:"When keep_bodies dropped all of its output but a digest. output_size stays as it was."`

	Excerpt string `json:"-"`
	// Awaited says that an open call of its Worker is to answer with its end.
	Awaited bool `json:"-"`
}

// Output is one stretch of a job's output.
type Output struct {
	Text       string `json:"text"`
	NextCursor string `json:"next_cursor"`
	HasMore    bool   `json:"has_more" doc:"More can be read now. A running job may print more later."`
}
