package supervise

import (
	"io"
	"os"
	"path/filepath"
	"time"

	"earshot/internal/digest"
	"earshot/internal/disk"
	"earshot/internal/record"
	"earshot/internal/runner/sandbox"
)

// formatVersion covers a job's folder and the order sent to a supervisor.
// docs/spool.md describes both.
const formatVersion = 1

// The files of a job's folder.
const (
	headerFile   = "job.json"
	outputFile   = "output"
	progressFile = "progress"
	findingsFile = "findings.json"
	secretsFile  = "secrets.age"
	resultFile   = "result.json"
	reserveFile  = "reserve"
	eventsFIFO   = "events"
	controlFIFO  = "control"
)

// reserveSize fits a result whose whole excerpt needs JSON escapes.
const reserveSize = 32 << 10

// markVariable is in the environment of a job's processes, so that they can be
// found when their supervisor is gone. Unlike a PID, its value is never reused.
const markVariable = "EARSHOT_JOB_MARK"

type header struct {
	Version int    `json:"version"`
	Mark    string `json:"mark"`
	Holder  string `json:"holder,omitempty"`
	// Recipient is the public key with which to tell the supervisor of new secrets.
	Recipient string `json:"recipient,omitempty"`
	// Tag takes the place of Mark for a machine, and for a job in one.
	Tag sandbox.Tag `json:"tag,omitempty"`
}

// A Spec says what a supervisor runs. It travels by pipe.
type Spec struct {
	// Argv begins with the program's path. Env is its whole environment.
	Argv    []string      `json:"argv"`
	Env     []string      `json:"env"`
	Dir     string        `json:"dir"`
	Timeout time.Duration `json:"timeout"`
	// Grace is the time between TERM and KILL.
	Grace time.Duration `json:"grace"`
	// Head and Tail are how many bytes are kept from each end of the output.
	Head int64 `json:"head"`
	Tail int   `json:"tail"`
	// Notice, if set, is the first line of the output.
	Notice string `json:"notice,omitempty"`
	// Holder names the job's lease, and is stored for [Spool.Holder].
	Holder string `json:"-"`
	// Files and Folders are where new secrets may be saved during the job, as for a
	// [keyfile.Watch].
	Files   []string `json:"files,omitempty"`
	Folders []string `json:"folders,omitempty"`

	// Plan, if set, takes the place of Argv, Env and Dir: the job runs in the Holder's
	// machine. One that was made in an earlier Life of the Holder is ended first.
	Plan *sandbox.Plan `json:"-"`
	Life int64         `json:"-"`
}

// Defaults for the zero fields of a [Spec].
const (
	DefaultTimeout = 30 * time.Minute
	DefaultGrace   = 5 * time.Second
	DefaultHead    = 8 << 20
	DefaultTail    = 2 << 20
)

// An order is what a supervisor reads from its standard input.
type order struct {
	header
	Spec Spec `json:"spec"`
	// Known is what to scrub, as [encodeKnown] gives it.
	Known []byte `json:"known"`
	// Identity opens what is sent to the header's Recipient. It is stored nowhere.
	Identity string `json:"identity"`
}

// A result is how a job ended. It has no Reason when the job succeeded.
type result struct {
	Reason   record.JobReason `json:"reason,omitempty"`
	ExitCode int              `json:"exit_code"`
	Summary  string           `json:"summary"`
	Excerpt  string           `json:"excerpt"`
	Ended    time.Time        `json:"ended"`
}

// saveResult digests the output in dir and stores the result. A cause opens the
// summary when the output cannot explain the end.
func saveResult(dir string, reason record.JobReason, exitCode int, cause string) (result, error) {
	r := result{Reason: reason, ExitCode: exitCode, Summary: cause, Ended: time.Now().UTC()}
	if output, err := os.Open(filepath.Join(dir, outputFile)); err == nil {
		defer output.Close()
		r.describe(output)
	}
	r.Summary = record.Line(r.Summary, record.MaxSummary)
	return r, disk.SaveOver(filepath.Join(dir, resultFile), filepath.Join(dir, reserveFile), r)
}

func (r *result) describe(output io.Reader) {
	d, err := digest.Read(output, r.Reason != "")
	if err != nil {
		d.Summary = "its output could not be read"
	}
	r.Excerpt = d.Excerpt
	switch {
	case r.Summary == "":
		r.Summary = d.Summary
	case d.Excerpt != "" && d.Summary != "":
		r.Summary += "; " + d.Summary
	}
}
