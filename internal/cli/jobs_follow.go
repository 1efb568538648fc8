package cli

import (
	"errors"
	"io"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"earshot/internal/client"
	"earshot/internal/hub/jobs"
	"earshot/internal/record"
	"earshot/internal/sleep"
)

const (
	// exitTimedOut is what timeout(1) gives.
	exitTimedOut = 124
	jobPoll      = 200 * time.Millisecond
)

func exitAs(job record.Job) error {
	switch {
	case job.Status == record.JobDone:
		return nil
	case job.Reason == record.ReasonTimedOut:
		return exitStatus(exitTimedOut)
	case job.Reason == record.ReasonExit && job.ExitCode != nil && *job.ExitCode > 0:
		return exitStatus(*job.ExitCode)
	}
	return exitStatus(exitFailed)
}

func followJob(cmd *cobra.Command, id string) error {
	job, err := (&jobReader{cmd: cmd, id: id}).await(cmd.OutOrStdout())
	if cmd.Context().Err() != nil {
		cmd.PrintErrf("\n%s goes on; `earshot jobs stop %[1]s` stops it.\n", id)
	}
	if err != nil {
		return err
	}
	cmd.PrintErrln(record.Printable(jobs.Line(job)))
	return exitAs(job)
}

// A jobReader keeps its place in a job's output.
type jobReader struct {
	cmd        *cobra.Command
	id, cursor string
}

func (r *jobReader) print(out io.Writer) error {
	for {
		page, err := call[record.Output](r.cmd, "GET "+jobPath(r.id)+"/output?cursor="+url.QueryEscape(r.cursor), nil)
		if err != nil {
			return err
		}
		r.cursor = page.NextCursor
		if _, err := io.WriteString(out, jobs.Plain(page.Text)); err != nil || !page.HasMore {
			return err
		}
	}
}

// await returns the job once it has ended, and meanwhile prints its output to out,
// if there is one. A job outlives a restart of Earshot, and so does the wait.
func (r *jobReader) await(out io.Writer) (record.Job, error) {
	ctx := r.cmd.Context()
	for reached, away := false, false; ; {
		switch job, err := r.poll(out); {
		case err == nil && job.Status.Ended():
			return job, nil
		case err == nil:
			reached, away = true, false
		case !reached || !errors.Is(err, client.ErrUnreachable) && !errors.Is(err, io.ErrUnexpectedEOF):
			return job, err
		case !away:
			away = true
			r.cmd.PrintErrln("Earshot does not answer. The job goes on; waiting for Earshot to come back.")
		}
		if !sleep.For(ctx, jobPoll) {
			return record.Job{}, ctx.Err()
		}
	}
}

// poll reads the job before its output, so that an ended job's is printed whole.
func (r *jobReader) poll(out io.Writer) (record.Job, error) {
	job, err := call[record.Job](r.cmd, "GET "+jobPath(r.id), nil)
	if err != nil || out == nil {
		return job, err
	}
	return job, r.print(out)
}
