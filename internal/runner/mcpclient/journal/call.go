package journal

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"earshot/internal/disk"
	"earshot/internal/link"
	"earshot/internal/record"
)

// progressEvery keeps a server that floods its client from waking the hub each time.
const progressEvery = 200 * time.Millisecond

// A Record is what is stored of a call. Its arguments are not, as it is never sent again.
type Record struct {
	Version  int       `json:"version"`
	Worker   string    `json:"worker,omitempty"`
	Server   string    `json:"server"`
	Deadline time.Time `json:"deadline"`
	Task     string    `json:"task,omitempty"`
	Stopping bool      `json:"stopping,omitempty"`
	// Trusted says that nothing in its output is outside content.
	Trusted bool `json:"trusted,omitempty"`
	// Output is how much of the output file counts.
	Output int64 `json:"output"`
	// HasFiles says that its result has files, which are stored beside the output.
	HasFiles bool `json:"has_files,omitempty"`
	// Questions counts those put so far, and Open is the latest until it is closed.
	Questions int       `json:"questions,omitempty"`
	Open      *question `json:"open,omitempty"`
	// Answered is the number of the latest question that got an answer.
	Answered int     `json:"answered,omitempty"`
	End      *ending `json:"end,omitempty"`
}

type ending struct {
	Reason   record.JobReason `json:"reason,omitempty"`
	ExitCode int              `json:"exit_code"`
	Summary  string           `json:"summary"`
	Excerpt  string           `json:"excerpt"`
	Time     time.Time        `json:"time"`
}

// Due is when the call's time is up. Its own clock stands still while a question is open.
func (r Record) Due() time.Time {
	if r.Open != nil {
		return r.Open.Asked.Add(questionLife)
	}
	return r.Deadline
}

// Halt returns why the call must be cut short, if it must.
func (r Record) Halt(now time.Time) record.JobReason {
	switch {
	case r.Stopping:
		return record.ReasonCancelled
	case !now.Before(r.Due()):
		return record.ReasonTimedOut
	}
	return ""
}

// A Call is safe for concurrent use.
type Call struct {
	ID      string
	options Options
	// asking is held by the one question that is being put.
	changed, answered, asking chan struct{}

	// writing orders changes, and is held over disk writes, which is why readers use mu.
	writing sync.Mutex

	mu     sync.Mutex
	record Record
	// progress is scrubbed. Heard is not, and is empty once it has become progress.
	progress, heard string
}

var errEnded = errors.New("the call has ended")

func (c *Call) path(suffix string) string { return filepath.Join(c.options.Dir, c.ID+suffix) }

// Record returns the call as it stands.
func (c *Call) Record() Record {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.record
}

// Changed tells its one reader that the record has changed.
func (c *Call) Changed() <-chan struct{} { return c.changed }

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// update stores a change before anyone can see it.
func (c *Call) update(change func(*Record) error) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	next := c.Record()
	if next.End != nil {
		return errEnded
	}
	if err := change(&next); err != nil {
		return err
	}
	if err := disk.Save(c.path(".json"), next); err != nil {
		return err
	}
	c.publish(next)
	return nil
}

func (c *Call) publish(next Record) {
	c.mu.Lock()
	c.record = next
	c.mu.Unlock()
	signal(c.changed)
	c.options.Touch()
}

// print adds scrubbed text to the output, over whatever a crash left past its end.
func (c *Call) print(r *Record, text string) error {
	file, err := os.OpenFile(c.path(".out"), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	n, err := file.WriteAt([]byte(text+"\n"), r.Output)
	r.Output += int64(n)
	return errors.Join(err, file.Sync(), file.Close())
}

// Distrust stores that the server's words from now on are outside content.
func (c *Call) Distrust() error {
	return c.update(func(r *Record) error { r.Trusted = false; return nil })
}

// SetTask stores the ID of the task that the call became.
func (c *Call) SetTask(id string) error {
	return c.update(func(r *Record) error { r.Task = id; return nil })
}

// Stop stores the wish to stop, for whoever runs the call to see.
func (c *Call) Stop() error {
	if err := c.update(func(r *Record) error { r.Stopping = true; return nil }); !errors.Is(err, errEnded) {
		return err
	}
	return nil
}

// Progress takes the server's latest line of status.
func (c *Call) Progress(line string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.heard == "" {
		time.AfterFunc(progressEvery, c.showProgress)
	}
	c.heard = line
}

func (c *Call) showProgress() {
	c.mu.Lock()
	c.progress, c.heard = record.Line(c.options.Scrub(c.ID, c.heard), record.MaxSummary), ""
	c.mu.Unlock()
	c.options.Touch()
}

// End stores the result, or the words that stand for one. With no reason, the call succeeded.
func (c *Call) End(reason record.JobReason, exitCode int, text string) {
	text = c.options.Scrub(c.ID, text)
	end := &ending{reason, exitCode, record.Line(text, record.MaxSummary), record.Head(text, record.MaxExcerpt), time.Now().UTC()}
	err := c.update(func(r *Record) error {
		r.End, r.Open = end, nil
		return c.print(r, text)
	})
	if err == nil || errors.Is(err, errEnded) {
		return
	}
	// On a full disk, the hub still learns of the end.
	slog.Warn("the result of an MCP call could not be stored", "job", c.ID, "error", err)
	c.writing.Lock()
	defer c.writing.Unlock()
	next := c.Record()
	end.Summary = record.Line("only an excerpt could be kept; "+end.Summary, record.MaxSummary)
	next.End, next.Open = end, nil
	c.publish(next)
}

// State returns the call as a job.
func (c *Call) State() link.JobState {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.record
	state := link.JobState{ID: c.ID, Status: record.JobRunning, Output: r.Output, ExitCode: -1}
	state.Progress = cmp.Or(c.progress, "waiting for MCP server "+r.Server)
	state.Outside = !r.Trusted && (c.progress != "" || r.Output > 0 || r.End != nil)
	if r.Open != nil && r.Open.Answer == nil {
		state.Question = &link.Question{Number: r.Questions, Offset: r.Open.Offset}
	}
	if end := r.End; end != nil {
		if state.Status = record.JobDone; end.Reason != "" {
			state.Status = record.JobFailed
		}
		state.Reason, state.ExitCode, state.Summary, state.Excerpt, state.Ended = end.Reason, end.ExitCode, end.Summary, end.Excerpt, end.Time
		state.HasFiles = r.HasFiles
	}
	return state
}

// Read returns up to [link.MaxRead] bytes of the output from an offset.
func (c *Call) Read(offset int64) ([]byte, error) {
	size := c.Record().Output
	if offset < 0 {
		return nil, fmt.Errorf("the offset %d is negative", offset)
	} else if offset >= size {
		return nil, nil
	}
	file, err := os.Open(c.path(".out"))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.NewSectionReader(file, offset, min(size-offset, link.MaxRead)))
}
